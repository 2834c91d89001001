#pragma once

// What has to change on a NIC before one of its queues can do zero-copy receive. No system calls.

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include <chrono>
#include "ferrings/probe/kernel/result.h"
#include "ferrings/probe/nic/facts.h"

namespace ferrings {

// Each change holds what its undoing needs.

enum class OffloadKind : uint8_t { ntuple, hardware_gro };

struct EnableOffload {
  OffloadKind offload = OffloadKind::ntuple;
  std::optional<bool> was_wanted;  // By someone else, whom the driver had refused.

  [[nodiscard]] std::string_view name() const {
    return offload == OffloadKind::ntuple ? kNtupleOffload : kHardwareGroOffload;
  }
};

// Keeps accelerated RFS from moving flows to the queue.
struct ClearFlowTable {
  uint32_t queue = 0;
  uint32_t old_entries = 0;
};

struct DivertRss {
  uint32_t queue = 0;
  RssTable before;
  RssTable after;
};

struct EnableHeaderSplit {
  uint32_t queue = 0;
  bool was_on = false;
  std::optional<uint32_t> old_threshold;
  std::optional<bool> was_unreported;  // Neither on nor off, as on a fresh mlx5.
};

using NicChange =
    std::variant<EnableOffload, ClearFlowTable, DivertRss, EnableHeaderSplit, SteeredPort>;

// Such as "steer tcp4 port 5000 to queue 3".
std::string describe(const NicChange& change);

// Copper links can take ten seconds to train, and a 100G link with FEC longer.
inline constexpr std::chrono::milliseconds kCarrierTimeout{30'000};

struct SetupRequest {
  std::string interface;
  std::vector<uint16_t> ports;
  std::optional<uint32_t> rx_queue;  // The last one by default.
  std::chrono::milliseconds carrier_timeout = kCarrierTimeout;
};

struct SetupPlan {
  std::string interface;
  uint32_t rx_queue = 0;
  std::vector<NicChange> changes;  // In order. Empty when the NIC is already set up.
  std::vector<std::string> warnings;
};

// Whether a failed readiness check with this id is about a setting that set-up changes.
bool setup_mends(std::string_view check_id);

// Fails, with the cause and its fix, when no set-up could make this queue ready.
Result<SetupPlan> plan_nic_setup(const NicFacts& nic, const SetupRequest& request);

}  // namespace ferrings
