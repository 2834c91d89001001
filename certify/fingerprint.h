#pragma once

// What a certificate is valid for, and whether a host still is that.

#include <string>
#include <vector>

#include "ferrings/probe/advisories/kernel_version.h"
#include "ferrings/probe/nic/facts.h"
#include "ferrings/reports/certificate.h"

namespace ferrings::certify {

// Steering counts by protocol and not by port, so that a service's own rule matches too.
reports::Fingerprint fingerprint_of(const std::string& host, const KernelNames& kernel,
                                    const NicFacts& nic, const std::vector<uint32_t>& rx_queues);

// The same for this host, now.
reports::Fingerprint read_fingerprint(const std::string& interface,
                                      const std::vector<uint32_t>& rx_queues);

struct CertificateCheck {
  bool holds = false;
  std::string evidence;  // For a failure: why it is no pass, or each thing that changed.
};

// It holds if its evidence still earns `certified`, and the host is as tested or as the run left
// it.
CertificateCheck check_certificate(const reports::Certificate& certificate,
                                   const reports::Fingerprint& host);

}  // namespace ferrings::certify
