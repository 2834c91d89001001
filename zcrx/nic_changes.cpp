#include "ferrings/zcrx/nic_changes.h"

#include <fmt/core.h>

#include <algorithm>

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

bool is_active(const OffloadFacts& offloads, std::string_view name) {
  return (name == kNtupleOffload ? offloads.ntuple : offloads.hardware_gro).active;
}

Result<> switch_offload(Nic& nic, std::string_view name, bool on) {
  FERRINGS_TRY(set_offload(nic, name, on));
  return read_back(nic.offloads(), [&](const auto& now) { return is_active(now, name) == on; });
}

Result<> write_rss(Nic& nic, const RssTable& table) {
  FERRINGS_TRY(set_rss(nic, table));
  return read_back(nic.rss(), [&](const RssTable& now) { return now == table; });
}

Result<> write_split(Nic& nic, HeaderSplit split, bool on, std::optional<uint32_t> threshold) {
  FERRINGS_TRY(set_header_split(nic, split, threshold));
  return read_back(nic.rings(), [&](const RingFacts& now) {
    return now.header_split.value_or(false) == on && now.split_threshold == threshold;
  });
}

bool is_round_robin(const RssTable& table) {
  const size_t queues = table.empty() ? 1 : size_t{std::ranges::max(table)} + 1;
  for (size_t slot = 0; slot < table.size(); ++slot) {
    if (table[slot] != slot % queues) return false;
  }
  return true;
}

Result<> make(Nic& nic, const EnableOffload& change) {
  return switch_offload(nic, change.name(), true);
}

Result<> make(Nic& nic, const DivertRss& change) {
  return write_rss(nic, change.after);
}

Result<> make(Nic& nic, const EnableHeaderSplit& change) {
  // A driver without a threshold refuses the whole request if it names one.
  const auto threshold = change.old_threshold ? std::optional(0U) : std::nullopt;
  return write_split(nic, HeaderSplit::on, true, threshold);
}

Result<> make(Nic& nic, const AddSteeringRule& change) {
  FERRINGS_TRY(insert_rule(nic, change.flow, change.port, change.queue));
  return read_back(nic.rules(), [&](const auto& now) {
    return std::ranges::any_of(now, [&](const SteeringRule& rule) { return change.is(rule); });
  });
}

Result<std::string> undo(Nic& nic, const EnableOffload& change) {
  const auto offloads = nic.offloads();
  FERRINGS_TRY(offloads);
  if (!is_active(*offloads, change.name())) return {};
  if (change.name() == kNtupleOffload) {
    // Many drivers forget every rule when the feature goes off.
    const auto rules = nic.rules();
    if (!rules && rules.error().code != EOPNOTSUPP) return std::unexpected(rules.error());
    if (rules && !rules->empty())
      return fmt::format("left {} on: other rules need it", change.name());
  }
  FERRINGS_TRY(switch_offload(nic, change.name(), false));
  return fmt::format("turned {} off", change.name());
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

Result<std::string> undo(Nic& nic, const EnableHeaderSplit& change) {
  const auto rings = nic.rings();
  FERRINGS_TRY(rings);
  const bool on = rings->header_split.value_or(false);
  if (on == change.was_on && rings->split_threshold == change.old_threshold) return {};

  // A threshold that is no longer ours stays.
  const auto threshold =
      rings->split_threshold == 0U ? change.old_threshold : rings->split_threshold;
  if (change.was_on && on) {
    FERRINGS_TRY(write_split(nic, HeaderSplit::on, true, threshold));
  } else if (!write_split(nic, HeaderSplit::driver_default, false, threshold)) {
    // The kernel reports the state and not the setting, which is most often the default.
    FERRINGS_TRY(write_split(nic, HeaderSplit::off, false, threshold));
  }
  return threshold ? "restored tcp-data-split and hds-thresh" : "restored tcp-data-split";
}

Result<std::string> undo(Nic& nic, const AddSteeringRule& change) {
  const auto rules = nic.rules();
  // Some drivers list no rules at all while the feature is off.
  if (!rules && rules.error().code == EOPNOTSUPP) return {};
  FERRINGS_TRY(rules);
  const auto ours = std::ranges::find_if(*rules, [&](const auto& rule) { return change.is(rule); });
  if (ours == rules->end()) return {};
  FERRINGS_TRY(delete_rule(nic, ours->location));
  FERRINGS_TRY(
      read_back(nic.rules(), [&](const auto& now) { return std::ranges::count(now, *ours) == 0; }));
  return fmt::format("deleted the rule for {} port {}", flow_type_name(change.flow), change.port);
}

}  // namespace

Result<> apply_change(Nic& nic, const NicChange& change) {
  return std::visit([&](const auto& one) { return make(nic, one); }, change);
}

Result<std::string> undo_change(Nic& nic, const NicChange& change) {
  return std::visit([&](const auto& one) { return undo(nic, one); }, change);
}

}  // namespace ferrings
