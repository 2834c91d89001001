#pragma once

// What has to change on a NIC before one of its queues can do zero-copy receive. No system calls.

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "ferrings/probe/kernel/result.h"
#include "ferrings/probe/nic/facts.h"

namespace ferrings {

// Each change holds what its undoing needs.

enum class OffloadKind : uint8_t { ntuple, hardware_gro };

struct EnableOffload {
  OffloadKind offload = OffloadKind::ntuple;

  [[nodiscard]] std::string_view name() const {
    return offload == OffloadKind::ntuple ? kNtupleOffload : kHardwareGroOffload;
  }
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
};

struct AddSteeringRule {
  FlowType flow = FlowType::tcp4;
  uint16_t port = 0;
  uint32_t queue = 0;

  [[nodiscard]] bool is(const SteeringRule& rule) const {
    return rule.flow == flow && rule.port == port && rule.port_only && rule.queue == queue;
  }
};

using NicChange = std::variant<EnableOffload, DivertRss, EnableHeaderSplit, AddSteeringRule>;

// Such as "steer tcp4 port 5000 to queue 3".
std::string describe(const NicChange& change);

struct SetupRequest {
  std::string interface;
  std::vector<uint16_t> ports;
  std::optional<uint32_t> rx_queue;  // The last one by default.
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
