#pragma once

// Whether one RX queue can do zero-copy receive: facts first, then a pure judgement.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ferrings/probe/capabilities.h"
#include "ferrings/probe/kernel/result.h"
#include "ferrings/probe/nic/facts.h"

namespace ferrings {

struct ZcrxRequest {
  std::string interface;  // Empty selects default_interface().
  uint32_t rx_queue = 0;
  uint32_t rx_buffer_size = 0;  // 0 is one page.
  bool active = false;          // Register on the queue and release it, which restarts the queue.
};

// What the advisories say about ZCRX on the kernel that is being judged, one line each.
struct ZcrxAdvisories {
  std::vector<std::string> blocking;
  std::vector<std::string> warnings;
  bool risk_accepted = false;  // FERRINGS_ZCRX_ALLOW_KERNEL_SECURITY_RISK is set.

  [[nodiscard]] bool block() const { return !blocking.empty() && !risk_accepted; }
};

struct ZcrxRegistrationFacts {
  enum class Outcome : uint8_t { not_requested, not_attempted, failed, succeeded };

  Outcome outcome = Outcome::not_requested;
  Error why;                    // When not attempted or failed.
  uint32_t rx_buffer_size = 0;  // What the kernel accepted.
};

struct ZcrxFacts {
  ZcrxRequest request;
  Result<> kernel = not_read();  // The kernel has RECV_ZC and the kind of ring that it needs.
  bool net_admin = false;        // CAP_NET_ADMIN, in the initial user namespace.
  uint32_t page_size = 0;
  NicFacts nic;
  ZcrxRegistrationFacts registration;
};

// The features that `capabilities` must have been probed for.
FeatureSet zcrx_features();

// Makes no io_uring call and changes nothing unless `request.active`. Even then it does not
// register under a blocking advisory, or where that would break other programs' connections.
ZcrxFacts gather_zcrx_facts(const ZcrxRequest& request, const Capabilities& capabilities,
                            const ZcrxAdvisories& advisories);

enum class ZcrxStatus : uint8_t {
  pass,
  warn,
  fail,     // A blocker.
  unknown,  // Also a blocker: the fact that decides could not be read.
  skipped,  // Not asked for, or pointless after an earlier failure.
};

struct ZcrxCheck {
  std::string_view id;  // One of zcrx_check_kinds().
  ZcrxStatus status = ZcrxStatus::skipped;
  std::string evidence;  // What was seen; for a blocker, the cause.
  std::string fix;       // A command or setting. Empty for a pass or a skip.

  [[nodiscard]] bool blocks() const {
    return status == ZcrxStatus::fail || status == ZcrxStatus::unknown;
  }
  // The cause, the fix and the id, on one line.
  [[nodiscard]] std::string message() const;
};

inline constexpr const char* kUseCapableNic =
    "use a NIC whose driver is bnxt_en, mlx5_core, gve or fbnic, and name it with --interface";

struct ZcrxCheckKind {
  std::string_view id;  // Stable, such as "zcrx.header-split".
  std::string_view title;
  std::string_view explanation;
};

std::span<const ZcrxCheckKind> zcrx_check_kinds();

// One check for each kind, in that order. The queue is ready if none of them blocks.
std::vector<ZcrxCheck> judge_zcrx(const ZcrxFacts& facts, const ZcrxAdvisories& advisories);

bool zcrx_ready(std::span<const ZcrxCheck> checks);

// The kernel drops its own explanation of a refused registration, so this finds it in the facts.
ZcrxCheck explain_registration_failure(const ZcrxFacts& facts, const Error& error);

}  // namespace ferrings
