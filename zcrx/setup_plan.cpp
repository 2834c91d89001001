#include "ferrings/zcrx/setup_plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "ferrings/probe/nic/readiness.h"
#include "ferrings/reports/text.h"

namespace ferrings {
namespace {

constexpr const char* kStep = "plan the set-up";

std::string description(const EnableOffload& change) {
  return fmt::format("turn {} on", change.name());
}
std::string description(const DivertRss& change) {
  return fmt::format("move {} of {} RSS slots off queue {}",
                     std::ranges::count(change.before, change.queue), change.before.size(),
                     change.queue);
}
std::string description(const EnableHeaderSplit& change) {
  if (change.old_threshold.value_or(0) == 0) return "turn tcp-data-split on";
  return fmt::format("turn tcp-data-split on, and lower hds-thresh from {} to 0",
                     *change.old_threshold);
}
std::string description(const AddSteeringRule& change) {
  return fmt::format("steer {} port {} to queue {}", flow_type_name(change.flow), change.port,
                     change.queue);
}

template <typename... Arguments>
std::unexpected<Error> refuse(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  return failure(kStep, 0, fmt::format(format, std::forward<Arguments>(arguments)...));
}

// Refuses for the blockers that set-up cannot remove, and warns of those that can wait.
Result<> judge_nic(const NicFacts& nic, SetupPlan& plan) {
  constexpr std::array<std::string_view, 5> kHopeless{"zcrx.interface", "zcrx.device", "zcrx.xdp",
                                                      "zcrx.queue", "zcrx.driver"};
  for (const ZcrxCheck& check :
       judge_zcrx({.request = {.rx_queue = plan.rx_queue}, .nic = nic}, {})) {
    if (!check.blocks()) continue;
    if (check.status == ZcrxStatus::unknown || std::ranges::count(kHopeless, check.id) != 0) {
      return failure(kStep, 0, check.message());
    }
    if (check.id == "zcrx.link") plan.warnings.push_back(check.message());
  }
  if (!nic.offloads->ntuple.active && !nic.offloads->ntuple.changeable) {
    return refuse("{} has no flow steering (ntuple-filters)", nic.name);
  }
  if (!nic.rss) return refuse("{} has no RSS table to keep other traffic off the queue", nic.name);
  // Some drivers list their rules only while the feature is on.
  if (!nic.rules && nic.offloads->ntuple.active) return std::unexpected(nic.rules.error());
  return {};
}

// Only the queue's own slots change. They go to the others in turn, which keeps their weights.
RssTable without_queue(RssTable table, uint32_t queue, uint32_t queue_count) {
  RssTable others = table;
  std::erase(others, queue);
  if (others.empty()) {
    for (uint32_t other = 0; other < queue_count; ++other) {
      if (other != queue) others.push_back(other);
    }
  }
  size_t next = 0;
  for (uint32_t& slot : table) {
    if (slot == queue) slot = others[next++ % others.size()];
  }
  return table;
}

void plan_settings(const NicFacts& nic, SetupPlan& plan) {
  const uint32_t queue = plan.rx_queue;
  // mlx5 splits headers only as part of its hardware GRO.
  if (nic.driver && nic.driver->name == "mlx5_core" && !nic.offloads->hardware_gro.active) {
    plan.changes.emplace_back(EnableOffload{OffloadKind::hardware_gro});
  }
  if (!nic.offloads->ntuple.active) {
    plan.changes.emplace_back(EnableOffload{OffloadKind::ntuple});
  }
  // Before the split, so that the queue can never be bound while other flows still reach it.
  const bool in_rss = std::ranges::count(*nic.rss, queue) != 0;
  if (in_rss) {
    plan.changes.emplace_back(
        DivertRss{queue, *nic.rss, without_queue(*nic.rss, queue, nic.rx_queue_count())});
  }
  // A split that is on by the driver's default reads as on, but the kernel wants it set. So it is
  // set on every queue that has not been prepared before.
  const bool split_on = nic.rings->header_split == true;
  if (!split_on || nic.rings->split_threshold.value_or(0) != 0 || in_rss) {
    plan.changes.emplace_back(EnableHeaderSplit{queue, split_on, nic.rings->split_threshold});
  }
}

Result<> plan_rule(const NicFacts& nic, const AddSteeringRule& wanted, SetupPlan& plan) {
  bool exists = false;
  for (const SteeringRule& rule : nic.rules.value_or(std::vector<SteeringRule>{})) {
    exists |= wanted.is(rule);
    if (rule.flow != wanted.flow || rule.port != wanted.port || rule.queue == wanted.queue)
      continue;
    const std::string conflict = fmt::format("rule {} already sends {} port {} elsewhere",
                                             rule.location, flow_type_name(rule.flow), wanted.port);
    if (rule.port_only) {
      return refuse("{}; fix: use another port, or: ethtool -N {} delete {}", conflict,
                    reports::shell_word(nic.name), rule.location);
    }
    plan.warnings.push_back(conflict + " for some connections, whose bytes will be copied");
  }
  if (!exists) plan.changes.emplace_back(wanted);
  return {};
}

void warn_of_bystanders(const NicFacts& nic, const std::vector<uint16_t>& ports, SetupPlan& plan) {
  for (const SteeringRule& rule : nic.rules.value_or(std::vector<SteeringRule>{})) {
    if (rule.queue != plan.rx_queue || std::ranges::count(ports, rule.port.value_or(0)) != 0)
      continue;
    plan.warnings.push_back(
        fmt::format("rule {} also leads to queue {}: while the queue is bound, only the program "
                    "that bound it can read that traffic",
                    rule.location, plan.rx_queue));
  }
  if (nic.default_route) {
    plan.warnings.push_back(
        fmt::format("{} carries the default route: changing its settings and binding a queue "
                    "restart its queues, which can interrupt remote logins",
                    nic.name));
  }
}

}  // namespace

std::string describe(const NicChange& change) {
  return std::visit([](const auto& one) { return description(one); }, change);
}

bool setup_mends(std::string_view check_id) {
  constexpr std::array<std::string_view, 5> kMended{
      "zcrx.header-split", "zcrx.split-threshold", "zcrx.ntuple", "zcrx.rss", "zcrx.steering-rule"};
  return std::ranges::count(kMended, check_id) != 0;
}

Result<SetupPlan> plan_nic_setup(const NicFacts& nic, const SetupRequest& request) {
  std::vector<uint16_t> ports = request.ports;
  std::ranges::sort(ports);
  ports.erase(std::ranges::unique(ports).begin(), ports.end());
  if (ports.empty() || ports.front() == 0) return refuse("a port from 1 to 65535 is needed");

  const uint32_t last_queue = std::max(nic.rx_queue_count(), 1U) - 1;
  SetupPlan plan{.interface = nic.name, .rx_queue = request.rx_queue.value_or(last_queue)};
  FERRINGS_TRY(judge_nic(nic, plan));
  if (last_queue == 0) return refuse("{} does not report its RX queues", nic.name);
  plan_settings(nic, plan);
  for (const uint16_t port : ports) {
    for (const FlowType flow : {FlowType::tcp4, FlowType::tcp6}) {
      FERRINGS_TRY(plan_rule(nic, {flow, port, plan.rx_queue}, plan));
    }
  }
  warn_of_bystanders(nic, ports, plan);
  return plan;
}

}  // namespace ferrings
