// Checks that the queue gets the server's traffic, and nobody else's.

#include <algorithm>
#include <map>
#include <set>

#include "ferrings/probe/nic/checks.h"

namespace ferrings::zcrx_checks {
namespace {

// What of a set-up is no longer in effect.
std::vector<std::string> losses(const NicFacts& nic, const RecordedSetup& setup) {
  std::vector<std::string> lost;
  std::set<uint32_t> queues;
  for (const SteeredPort& steered : setup.ports) {
    if (queues.insert(steered.queue).second && nic.rss && !nic.rss_avoids(steered.queue)) {
      lost.push_back(fmt::format("queue {} is back in RSS", steered.queue));
    }
    if (std::ranges::none_of(*nic.rules, [&](const auto& rule) { return steered.is(rule); })) {
      lost.push_back(fmt::format("the rule for {} port {} is gone", flow_type_name(steered.flow),
                                 steered.port));
    }
  }
  if (nic.rings && (nic.rings->header_split != true || nic.rings->split_threshold > 0U)) {
    lost.emplace_back("header split is not as it was set");
  }
  return lost;
}

std::string setup_again(const Host& host, const RecordedSetup& setup) {
  std::map<uint32_t, std::set<std::string>> ports;
  for (const SteeredPort& one : setup.ports) ports[one.queue].insert(std::to_string(one.port));
  std::vector<std::string> commands;
  for (const auto& [queue, numbers] : ports) {
    const std::vector<std::string> list(numbers.begin(), numbers.end());
    commands.push_back(host.setup(reports::joined(list, ","), queue));
  }
  return reports::joined(commands, " && ");
}

}  // namespace

ZcrxCheck check_ntuple(const Host& host) {
  if (!host.nic.offloads) return unreadable("the features", host.nic.offloads.error());
  const Offload ntuple = host.nic.offloads->ntuple;
  if (ntuple.active) return pass("ntuple-filters is on");
  if (!host.traits.rules_need_ntuple) return pass("this driver's rules need no ntuple-filters");
  if (!ntuple.changeable) {
    return fail(fmt::format("{} has no flow steering (ntuple-filters)", host.nic.name),
                kUseCapableNic);
  }
  return fail(fmt::format("flow steering (ntuple-filters) is off on {}", host.nic.name),
              host.setup());
}

ZcrxCheck check_rss(const Host& host) {
  const auto& table = host.nic.rss;
  if (!table && table.error().code == EOPNOTSUPP) {
    return fail(
        fmt::format("{} cannot keep other traffic off a queue: it has no RSS table", host.nic.name),
        kUseCapableNic);
  }
  if (!table) return unreadable("the RSS table", table.error());
  const auto slots = std::ranges::count(*table, host.queue);
  if (slots == 0) return pass(fmt::format("RSS leads nothing to queue {}", host.queue));

  std::string fix = host.setup();
  const std::set<uint32_t> used(table->begin(), table->end());
  const uint32_t count = host.nic.rx_queue_count();
  for (uint32_t other = count; other-- > 0;) {
    if (used.contains(other)) continue;
    fix = fmt::format("use RX queue {}, which RSS already avoids", other);
    break;
  }
  return fail(fmt::format("{} of {} RSS slots lead other connections to queue {}, where their "
                          "reads would fail",
                          slots, table->size(), host.queue),
              fix);
}

ZcrxCheck check_rss_contexts(const Host& host) {
  if (!host.nic.rss_contexts || !host.nic.rss) return skip("the RSS contexts were not read");
  const std::set<uint32_t> ordinary(host.nic.rss->begin(), host.nic.rss->end());
  for (const RssContext& context : *host.nic.rss_contexts) {
    if (std::ranges::count(context.queues, host.queue) == 0) continue;
    std::vector<uint32_t> others = context.queues;
    std::erase(others, host.queue);
    // One that has only queues which are set apart was made for them.
    if (std::ranges::none_of(others, [&](uint32_t other) { return ordinary.contains(other); })) {
      continue;
    }
    std::string weights;
    for (uint32_t queue = 0; queue < host.nic.rx_queue_count() && queue <= others.back(); ++queue) {
      weights += std::ranges::binary_search(others, queue) ? " 1" : " 0";
    }
    return fail(fmt::format("RSS context {} leads other connections to queue {}, where their reads "
                            "would fail",
                            context.id, host.queue),
                fmt::format("ethtool -X {} context {} weight{}", host.word(), context.id, weights));
  }
  return pass(fmt::format("no further RSS context leads others to queue {}", host.queue));
}

ZcrxCheck check_arfs(const Host& host) {
  if (!host.traits.has_arfs) return pass("the driver has no accelerated RFS");
  if (host.nic.offloads && !host.nic.offloads->ntuple.active) {
    return pass("accelerated RFS is off with ntuple-filters");
  }
  const auto& queues = host.nic.queues;
  const auto entries =
      queues && host.queue < queues->size() ? (*queues)[host.queue].flow_table : std::nullopt;
  if (!entries) return skip("the queue's rps_flow_cnt was not read");
  if (*entries == 0) return pass(fmt::format("queue {} has no flow table", host.queue));
  return fail(fmt::format("rps_flow_cnt is {} on queue {}, so accelerated RFS can move other "
                          "connections there, where their reads would fail",
                          *entries, host.queue),
              host.setup());
}

ZcrxCheck check_steering_rule(const Host& host) {
  if (!host.nic.rules) {
    return warn(
        fmt::format("the steering rules could not be read: {}", host.nic.rules.error().message()),
        host.setup());
  }
  std::vector<std::string> matches;
  for (const SteeringRule& rule : *host.nic.rules) {
    if (rule.queue != host.queue) continue;
    matches.push_back(rule.port ? fmt::format("{} port {}", flow_type_name(rule.flow), *rule.port)
                                : fmt::format("rule {}", rule.location));
  }
  if (matches.empty()) {
    return warn(fmt::format("no rule steers traffic to queue {}, so every byte would be copied",
                            host.queue),
                host.setup());
  }
  return pass(fmt::format("steered to queue {}: {}", host.queue, reports::joined(matches, ", ")));
}

ZcrxCheck check_setup(const Host& host) {
  const auto& setup = host.facts.setup;
  if (!setup) return pass("no set-up is on record to be undone");
  // fbnic lists none while it is down.
  if (!host.nic.link->up || !host.nic.rules) return skip("the steering rules cannot be read");
  const std::vector<std::string> lost = losses(host.nic, *setup);
  if (lost.empty()) return pass("the recorded set-up is in effect");

  using enum RecordedSetup::Since;
  const char* cause =
      setup->since == reboot ? "a reboot has undone the set-up"
      : setup->since == driver_reload
          ? "a reload of the driver has undone the set-up"
          : "the set-up was cut short, or undone by a link flap, a driver reset or another tool";
  return worth_trying(
      fail(fmt::format("{}: {}; if it is no longer wanted, zcrx-setup --revert forgets it", cause,
                       reports::joined(lost, ", ")),
           setup_again(host, *setup)));
}

}  // namespace ferrings::zcrx_checks
