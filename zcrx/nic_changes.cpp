#include "ferrings/zcrx/nic_changes.h"

#include <fmt/core.h>

#include <algorithm>

#include "ferrings/probe/kernel/file.h"
#include "ferrings/probe/nic/drivers.h"
#include "ferrings/reports/text.h"
#include "ferrings/zcrx/nic_settings.h"

namespace ferrings {
namespace {

// Drivers can accept a request and ignore it.
template <typename T, typename Holds>
Result<> read_back(const Result<T>& state, Holds holds) {
  FERRINGS_TRY(state);
  if (holds(*state)) return {};
  return failure("read back", 0, "the driver accepted the request, but the setting differs");
}

const Offload& state_of(const OffloadFacts& offloads, const EnableOffload& change) {
  return change.offload == OffloadKind::ntuple ? offloads.ntuple : offloads.hardware_gro;
}

// The kernel takes a request for a feature even if the driver then leaves it off.
std::string why_refused(Nic& nic, const EnableOffload& change) {
  const NicFacts facts = read_nic_facts(nic.link().name);
  const std::string word = reports::shell_word(facts.name);
  std::string look = fmt::format("its reason is in: dmesg | grep {}", word);
  if (change.offload != OffloadKind::hardware_gro) return look;
  // netdev_fix_features, for every driver.
  for (const auto& [name, on] : {std::pair{"rx-checksum", true}, {"rx-fcs", false}}) {
    const auto other = nic.offload(name);
    if (!other || other->active == on) continue;
    return fmt::format("{} is {}; fix: ethtool -K {} {} {}", name, on ? "off" : "on", word, name,
                       on ? "on" : "off");
  }
  for (const PrivateFlag& flag : traits_of(facts).hardware_gro_needs) {
    if (nic.private_flag(flag.name).value_or(flag.on) == flag.on) continue;
    return fmt::format("{} is {}; fix: ethtool --set-priv-flags {} {} {}", flag.name,
                       flag.on ? "off" : "on", word, flag.name, flag.on ? "on" : "off");
  }
  if (facts.queues &&
      std::ranges::count(*facts.queues, QueueOwner::af_xdp, &RxQueueFacts::owner) != 0) {
    return "an AF_XDP socket is open on it; fix: stop the program that `ss --xdp -p` names";
  }
  return fmt::format(
      "{}; if the NIC is in switchdev mode, fix: devlink dev eswitch set pci/{} mode legacy", look,
      reports::shell_word(facts.driver ? facts.driver->bus_address : "ADDRESS"));
}

Result<> unless_unsupported(const Result<>& set, const Nic& nic) {
  if (set || set.error().code != EOPNOTSUPP) return set;
  const std::string_view fix = traits_of(read_nic_facts(nic.link().name)).no_split_fix;
  return failure("RINGS_SET", EOPNOTSUPP,
                 fmt::format("the driver does not offer header split; fix: {}",
                             fix.empty() ? kUseCapableNic : fix));
}

Result<> write_rss(Nic& nic, const RssTable& table) {
  FERRINGS_TRY(set_rss(nic, table));
  return read_back(nic.rss(), [&](const RssTable& now) { return now == table; });
}

bool is_round_robin(const RssTable& table) {
  const size_t queues = table.empty() ? 1 : size_t{std::ranges::max(table)} + 1;
  for (size_t slot = 0; slot < table.size(); ++slot) {
    if (table[slot] != slot % queues) return false;
  }
  return true;
}

Result<> make(Nic& nic, const EnableOffload& change) {
  FERRINGS_TRY(set_offload(nic, change.name(), true));
  const auto now = nic.offloads();
  FERRINGS_TRY(now);
  if (state_of(*now, change).active) return {};
  return failure("the driver leaves it off", 0, why_refused(nic, change));
}

Result<> make(Nic& nic, const ClearFlowTable& change) {
  return set_flow_table(nic, change.queue, 0);
}

Result<> make(Nic& nic, const DivertRss& change) {
  return write_rss(nic, change.after);
}

Result<> make(Nic& nic, const EnableHeaderSplit& change) {
  // A driver without a threshold refuses the whole request if it names one.
  const auto threshold = change.old_threshold ? std::optional(0U) : std::nullopt;
  FERRINGS_TRY(unless_unsupported(set_header_split(nic, HeaderSplit::on, threshold), nic));
  return read_back(nic.rings(), [&](const RingFacts& now) {
    return now.header_split == true && now.split_threshold == threshold;
  });
}

Result<> make(Nic& nic, const SteeredPort& change) {
  FERRINGS_TRY(insert_rule(nic, change.flow, change.port, change.queue));
  return read_back(nic.rules(), [&](const auto& now) {
    return std::ranges::any_of(now, [&](const SteeringRule& rule) { return change.is(rule); });
  });
}

Result<std::string> undo(Nic& nic, const EnableOffload& change) {
  const auto offloads = nic.offloads();
  FERRINGS_TRY(offloads);
  const Offload& state = state_of(*offloads, change);
  if (change.was_wanted == true || (!state.active && state.wanted != true)) return {};
  if (change.offload == OffloadKind::ntuple && state.active) {
    // Many drivers forget every rule when the feature goes off.
    const auto rules = nic.rules();
    if (!rules && rules.error().code != EOPNOTSUPP) return std::unexpected(rules.error());
    if (rules && !rules->empty())
      return fmt::format("left {} on: other rules need it", change.name());
  }
  FERRINGS_TRY(set_offload(nic, change.name(), false));
  const auto now = nic.offloads();
  FERRINGS_TRY(now);
  // mlx5 keeps hardware GRO for as long as someone else has the split set.
  if (state_of(*now, change).active)
    return fmt::format("left {} on: the driver needs it", change.name());
  return fmt::format("turned {} off", change.name());
}

Result<std::string> undo(Nic& nic, const ClearFlowTable& change) {
  const auto path = nic.flow_table_path(change.queue);
  FERRINGS_TRY(path);
  if (read_number(*path) != 0U) return {};
  FERRINGS_TRY(set_flow_table(nic, change.queue, change.old_entries));
  return fmt::format("restored rps_flow_cnt of queue {}", change.queue);
}

Result<std::string> undo(Nic& nic, const DivertRss& change) {
  const auto table = nic.rss();
  FERRINGS_TRY(table);
  if (*table == change.before) return {};
  if (*table != change.after) return "left the RSS table: someone has changed it since";

  // A written table is pinned, and no longer follows the channel count as the driver's own does.
  // So one that looked like the driver's is reset, and written only if that gives another.
  const auto channels = nic.channels();
  const bool fits = !channels || std::ranges::all_of(change.before, [&](uint32_t queue) {
    return queue < channels->rx_queues;
  });
  if (is_round_robin(change.before) && set_rss(nic, {})) {
    if (const auto now = nic.rss(); now && (*now == change.before || !fits)) {
      return "gave the RSS table back to the driver";
    }
  }
  if (!fits) return "left the RSS table: the old one names queues that are gone";
  FERRINGS_TRY(write_rss(nic, change.before));
  return "restored the RSS table";
}

bool another_queue_is_set_apart(const NicFacts& nic, uint32_t queue) {
  return nic.rules && std::ranges::any_of(*nic.rules, [&](const SteeringRule& rule) {
           return rule.queue && rule.queue != queue && nic.rss_avoids(*rule.queue);
         });
}

// Where the split follows hardware GRO or is always on, "off" is invalid, and "auto" is enough.
Result<> ask_for_split(Nic& nic, bool on, std::optional<uint32_t> threshold) {
  auto set = set_header_split(nic, on ? HeaderSplit::on : HeaderSplit::off, threshold);
  return !on && !set && set.error().code == EINVAL ? Result<>{} : set;
}

// Most drivers report the state and not the setting, and a split that stays set keeps XDP programs
// off the NIC. So it goes back to "auto", and is set only if it then reads otherwise than before.
Result<std::string> undo(Nic& nic, const EnableHeaderSplit& change) {
  const NicFacts facts = read_nic_facts(nic.link().name);
  FERRINGS_TRY(facts.rings);
  const RingFacts& rings = *facts.rings;
  const bool was_reported = change.was_unreported != true;
  const auto reads_as_before = [&](const RingFacts& now) {
    return was_reported ? now.header_split == change.was_on : !now.header_split;
  };
  // A threshold that is no longer ours stays.
  const auto threshold = rings.split_threshold == 0U ? change.old_threshold : rings.split_threshold;
  if (reads_as_before(rings) && rings.split_threshold == threshold &&
      (!change.was_on || threshold > 0U || another_queue_is_set_apart(facts, change.queue))) {
    return {};
  }

  // "auto" leaves gve as it is.
  Result<> set = was_reported && !change.was_on ? ask_for_split(nic, false, threshold) : Result<>{};
  if (set) set = set_header_split(nic, HeaderSplit::driver_default, threshold);
  // Before Linux 6.17, mlx5 reports a split that nobody can set, so there is nothing to undo.
  if (!set && set.error().code == EOPNOTSUPP) return {};
  FERRINGS_TRY(set);
  const auto by_default = nic.rings();
  FERRINGS_TRY(by_default);
  if (was_reported && !reads_as_before(*by_default)) {
    FERRINGS_TRY(ask_for_split(nic, change.was_on, threshold));
  }
  FERRINGS_TRY(read_back(nic.rings(), [&](auto& now) { return now.split_threshold == threshold; }));
  return threshold > 0U ? "restored tcp-data-split and hds-thresh" : "restored tcp-data-split";
}

Result<std::string> undo(Nic& nic, const SteeredPort& change) {
  const auto rules = nic.rules();
  // Some drivers list no rules at all while the feature is off.
  if (!rules && rules.error().code == EOPNOTSUPP) return {};
  FERRINGS_TRY(rules);
  const auto ours = std::ranges::find_if(*rules, [&](const auto& rule) { return change.is(rule); });
  // fbnic lists no rules while it is down, and brings them back when it comes up.
  if (ours == rules->end() && !nic.link().up) return failure("list the rules", ENETDOWN);
  if (ours == rules->end()) return {};
  FERRINGS_TRY(delete_rule(nic, ours->location));
  FERRINGS_TRY(
      read_back(nic.rules(), [&](const auto& now) { return std::ranges::count(now, *ours) == 0; }));
  return fmt::format("deleted the rule for {} port {}", flow_type_name(change.flow), change.port);
}

}  // namespace

Result<> try_header_split(Nic& nic, const NicFacts& facts) {
  if (facts.rings->header_split) return {};
  // That is the setting already, so the kernel only checks that the driver has it.
  return unless_unsupported(set_header_split(nic, HeaderSplit::driver_default, std::nullopt), nic);
}

Result<> apply_change(Nic& nic, const NicChange& change) {
  return std::visit([&](const auto& one) { return make(nic, one); }, change);
}

Result<std::string> undo_change(Nic& nic, const NicChange& change) {
  return std::visit([&](const auto& one) { return undo(nic, one); }, change);
}

}  // namespace ferrings
