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
std::string description(const ClearFlowTable& change) {
  return fmt::format("lower rps_flow_cnt of queue {} from {} to 0", change.queue,
                     change.old_entries);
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
std::string description(const SteeredPort& change) {
  return fmt::format("steer {} port {} to queue {}", flow_type_name(change.flow), change.port,
                     change.queue);
}

template <typename... Arguments>
std::unexpected<Error> refuse(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  return failure(kStep, 0, fmt::format(format, std::forward<Arguments>(arguments)...));
}

// Refuses for the blockers that set-up cannot remove, and warns of those that can wait.
Result<> judge_nic(const NicFacts& nic, SetupPlan& plan) {
  constexpr std::array<std::string_view, 6> kNotMended{
      "zcrx.interface", "zcrx.device", "zcrx.xdp", "zcrx.queue", "zcrx.driver", "zcrx.rss-context"};
  for (const ZcrxCheck& check :
       judge_zcrx({.request = {.rx_queue = plan.rx_queue}, .nic = nic}, {})) {
    const bool not_mended = std::ranges::count(kNotMended, check.id) != 0;
    if (check.status == ZcrxStatus::unknown || (not_mended && check.rules_out_an_attempt())) {
      return failure(kStep, 0, check.message());
    }
    const bool troubles = check.blocks()
                              ? not_mended || check.id == "zcrx.link"
                              : check.status == ZcrxStatus::warn && check.id == "zcrx.queue";
    if (troubles) plan.warnings.push_back(check.message());
  }
  FERRINGS_TRY(nic.offloads);
  const Offload ntuple = nic.offloads->ntuple;
  const bool needs_ntuple = traits_of(nic).rules_need_ntuple;
  if (needs_ntuple && !ntuple.active && !ntuple.changeable) {
    return refuse("{} has no flow steering (ntuple-filters); fix: {}", nic.name, kUseCapableNic);
  }
  if (!nic.rss) {
    return refuse("{} has no RSS table to keep other traffic off the queue; fix: {}", nic.name,
                  kUseCapableNic);
  }
  // Some drivers list their rules only while the feature is on.
  if (!nic.rules && (ntuple.active || !needs_ntuple)) return std::unexpected(nic.rules.error());
  return {};
}

// Only the queue's own slots change. They go to the others in turn, which keeps their weights.
Result<RssTable> without_queue(const NicFacts& nic, uint32_t queue) {
  RssTable table = *nic.rss;
  RssTable others = table;
  std::erase(others, queue);
  if (others.empty()) {
    for (uint32_t other = 0; other < nic.rx_queue_count(); ++other) {
      if (other != queue && !nic.is_set_apart(other)) others.push_back(other);
    }
  }
  if (others.empty()) {
    return refuse(
        "queue {} is the last one that {} has for other traffic; fix: add queues with "
        "`ethtool -L`, or share a queue that is set up already",
        queue, nic.name);
  }
  size_t next = 0;
  for (uint32_t& slot : table) {
    if (slot == queue) slot = others[next++ % others.size()];
  }
  return table;
}

void plan_offloads(const NicFacts& nic, SetupPlan& plan) {
  const DriverTraits& traits = traits_of(nic);
  const auto& [ntuple, hardware_gro] = *nic.offloads;
  if (traits.splits_by_hardware_gro && !hardware_gro.active) {
    plan.changes.emplace_back(EnableOffload{OffloadKind::hardware_gro, hardware_gro.wanted});
  }
  const uint32_t queue = plan.rx_queue;
  const uint32_t entries =
      nic.queues && queue < nic.queues->size() ? (*nic.queues)[queue].flow_table.value_or(0) : 0;
  if (entries != 0 && traits.has_arfs && (ntuple.active || traits.rules_need_ntuple)) {
    plan.changes.emplace_back(ClearFlowTable{queue, entries});
  }
  if (traits.rules_need_ntuple && !ntuple.active) {
    plan.changes.emplace_back(EnableOffload{OffloadKind::ntuple, ntuple.wanted});
  }
}

Result<> plan_queue(const NicFacts& nic, SetupPlan& plan) {
  const uint32_t queue = plan.rx_queue;
  // Before the split, so that the queue can never be bound while other flows still reach it.
  if (!nic.rss_avoids(queue)) {
    auto table = without_queue(nic, queue);
    FERRINGS_TRY(table);
    plan.changes.emplace_back(DivertRss{queue, *nic.rss, std::move(*table)});
  }
  // A split that is on by the driver's default reads as on, but the kernel wants it set. So it is
  // set for every queue that has no rule yet, which a set-up adds last.
  const RingFacts& rings = *nic.rings;
  const bool split_on = rings.header_split == true;
  if (!split_on || rings.split_threshold.value_or(0) != 0 || !nic.is_set_apart(queue)) {
    plan.changes.emplace_back(
        EnableHeaderSplit{queue, split_on, rings.split_threshold, !rings.header_split});
  }
  return {};
}

Result<> plan_rule(const NicFacts& nic, const SteeredPort& wanted, SetupPlan& plan) {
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
  constexpr std::array<std::string_view, 7> kMended{
      "zcrx.header-split", "zcrx.split-threshold", "zcrx.ntuple", "zcrx.rss",
      "zcrx.arfs",         "zcrx.steering-rule",   "zcrx.setup"};
  return std::ranges::count(kMended, check_id) != 0;
}

Result<SetupPlan> plan_nic_setup(const NicFacts& nic, const SetupRequest& request) {
  std::vector<uint16_t> ports = request.ports;
  std::ranges::sort(ports);
  ports.erase(std::ranges::unique(ports).begin(), ports.end());
  if (ports.empty() || ports.front() == 0) return refuse("a port from 1 to 65535 is needed");

  SetupPlan plan{.interface = nic.name, .rx_queue = request.rx_queue.value_or(nic.last_queue())};
  FERRINGS_TRY(judge_nic(nic, plan));
  if (nic.last_queue() == 0) return refuse("{} does not report its RX queues", nic.name);
  plan_offloads(nic, plan);
  FERRINGS_TRY(plan_queue(nic, plan));
  for (const uint16_t port : ports) {
    for (const FlowType flow : {FlowType::tcp4, FlowType::tcp6}) {
      FERRINGS_TRY(plan_rule(nic, {flow, port, plan.rx_queue}, plan));
    }
  }
  warn_of_bystanders(nic, ports, plan);
  return plan;
}

}  // namespace ferrings
