#pragma once

// What a certificate claims, and whether that holds for a host.

#include "ferrings/reports/certificate.h"
#include "ferrings/reports/policy.h"

namespace ferrings::certify {

// A certificate without its evidence, which has been judged again.
struct Claim {
  std::string objection;   // Why it holds for no host; empty if it is a sound pass.
  bool is_signed = false;  // By a trusted key.
  std::string headline;
  int64_t time = 0;
  reports::Path profile = reports::Path::zcrx;
  bool physical = false;
  std::string interface;
  std::vector<uint32_t> rx_queues;
  reports::Fingerprint fingerprint;
  std::optional<reports::Fingerprint> reverted_fingerprint;

  // Empty if the fingerprint has no such setting.
  [[nodiscard]] std::string setting(std::string_view name) const;
};

Claim claim_of(const reports::Certificate& certificate);

struct ClaimCheck {
  bool holds = false;
  std::string evidence;  // For a failure: why it is no pass, or each thing that differs.
};

// It holds if it is of the kind that the rules ask for, and the host is as tested or as the run
// left it. `physical` is about the host's NIC.
ClaimCheck check_claim(const Claim& claim, const reports::Fingerprint& host, bool physical,
                       const reports::CertificateRules& rules, int64_t now);

}  // namespace ferrings::certify
