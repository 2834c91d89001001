#pragma once

// Whether one RX queue can do zero-copy receive: facts first, then a pure judgement.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ferrings/probe/kernel/result.h"
#include "ferrings/probe/nic/drivers.h"
#include "ferrings/probe/nic/facts.h"
#include "ferrings/probe/nic/registration.h"

namespace ferrings {

struct ZcrxRequest {
  std::string interface;             // Empty for the default.
  std::optional<uint32_t> rx_queue;  // By default, ZcrxFacts::queue().
  uint32_t rx_buffer_size = 0;       // 0 is one page.
  bool active = false;  // Register on the queue and release it, which restarts the queue.
  // A server's own choices, which are not stored in reports.
  std::optional<uint16_t> port;
  size_t area_bytes = 0;  // 0 is enough that loss cannot stall a flow.
  size_t lease_bytes = 0;
};

// What the advisories say about ZCRX on the kernel that is being judged, one line each.
struct ZcrxAdvisories {
  std::vector<std::string> blocking;
  std::vector<std::string> warnings;
  bool risk_accepted = false;  // FERRINGS_ZCRX_ALLOW_KERNEL_SECURITY_RISK covers all that block.
  std::string fix = "update the kernel";

  [[nodiscard]] bool block() const { return !blocking.empty() && !risk_accepted; }
};

struct ZcrxRegistrationFacts {
  enum class Outcome : uint8_t { not_requested, not_attempted, failed, succeeded };

  Outcome outcome = Outcome::not_requested;
  Error why;                    // When not attempted or failed.
  uint32_t rx_buffer_size = 0;  // What the kernel accepted.
};

// What the journal of `zcrx-setup` says was done to the NIC.
struct RecordedSetup {
  enum class Since : uint8_t { nothing, driver_reload, reboot };

  Since since = Since::nothing;
  std::vector<SteeredPort> ports;
};

// A saved report may lack what is optional.
struct ZcrxFacts {
  ZcrxRequest request;
  Result<> kernel = not_read();  // The kernel has RECV_ZC and the kind of ring that it needs.
  std::optional<std::string> kernel_release;
  bool net_admin = false;  // CAP_NET_ADMIN, in the initial user namespace.
  uint32_t page_size = 0;
  std::optional<uint64_t> lockable_bytes;      // Absent if there is no limit.
  std::optional<uint64_t> receive_window_max;  // The last value of tcp_rmem.
  NicFacts nic;
  std::optional<RecordedSetup> setup;
  ZcrxRegistrationFacts registration;

  // The one that was named, or that the port is steered to, or that was set up last. Any other
  // queue that is set apart may be another program's.
  [[nodiscard]] std::optional<uint32_t> own_queue() const {
    if (request.rx_queue) return request.rx_queue;
    if (const auto steered = request.port ? nic.queue_of_port(*request.port) : std::nullopt) {
      return steered;
    }
    if (setup && !setup->ports.empty()) return setup->ports.back().queue;
    return std::nullopt;
  }
  // Otherwise the last, since queue 0 also gets the frames that are not IP.
  [[nodiscard]] uint32_t queue() const { return own_queue().value_or(nic.last_queue()); }
  // What a registration would ask for.
  [[nodiscard]] ZcrxBinding binding() const;
};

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
  // A blocker that only the attempt can confirm, so it stops no server, set-up or certification.
  bool worth_trying = false;

  [[nodiscard]] bool blocks() const {
    return status == ZcrxStatus::fail || status == ZcrxStatus::unknown;
  }
  [[nodiscard]] bool rules_out_an_attempt() const { return blocks() && !worth_trying; }
  // The cause, the fix and the id, on one line.
  [[nodiscard]] std::string message() const;
};

struct ZcrxCheckKind {
  std::string_view id;  // Stable, such as "zcrx.header-split".
  std::string_view title;
  std::string_view explanation;
};

std::span<const ZcrxCheckKind> zcrx_check_kinds();

// One check for each kind, in that order. The queue is ready if none of them blocks.
std::vector<ZcrxCheck> judge_zcrx(const ZcrxFacts& facts, const ZcrxAdvisories& advisories);

bool zcrx_ready(std::span<const ZcrxCheck> checks);

// Whether binding the queue would break other programs' connections.
bool would_break_other_flows(const ZcrxFacts& facts);

// The kernel drops its own explanation of a refused registration, so this finds it in the facts.
ZcrxCheck explain_registration_failure(const ZcrxFacts& facts, const Error& error);

}  // namespace ferrings
