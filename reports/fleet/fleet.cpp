#include "ferrings/reports/fleet/fleet.h"

#include <fmt/core.h>

#include <algorithm>

namespace ferrings::reports {

void Fleet::add(FleetHost host, std::span<const Finding* const> causes) {
  for (const Finding* finding : causes) {
    Cause*& cause = by_id_and_fix_[{finding->id, finding->fix.text}];
    if (cause == nullptr) cause = &causes_.emplace_back(*finding);
    const std::string* evidence = &*evidence_.insert(finding->evidence).first;
    cause->cases.push_back({hosts_.size(), evidence});
    host.causes.emplace_back(cause, evidence);
  }
  hosts_.push_back(std::move(host));
}

void Fleet::tell_names_apart() {
  std::map<std::string, size_t> uses;
  for (const FleetHost& host : hosts_) ++uses[host.name];
  for (FleetHost& host : hosts_) {
    if (uses[host.name] > 1 && host.name != host.source) host.name += " (" + host.source + ")";
  }
}

size_t Fleet::failing() const {
  return static_cast<size_t>(std::ranges::count_if(hosts_, &FleetHost::fails));
}

std::string Fleet::headline() const {
  const size_t count = failing();
  return fmt::format("{} of {} fail{}", count, hosts_text(hosts_.size()), count == 1 ? "s" : "");
}

std::vector<CauseGroup> Fleet::groups() const {
  std::vector<CauseGroup> all;
  std::map<std::vector<size_t>, size_t> by_hosts;
  for (const Cause& cause : causes_) {
    std::vector<size_t> indexes(cause.cases.size());
    std::ranges::transform(cause.cases, indexes.begin(), &Cause::Case::host);
    const auto [position, is_new] = by_hosts.try_emplace(std::move(indexes), all.size());
    if (is_new) {
      all.emplace_back();
      for (const size_t index : position->first) all.back().hosts.push_back(hosts_[index].name);
    }
    all[position->second].causes.push_back(&cause);
  }
  for (CauseGroup& group : all) {
    std::ranges::stable_sort(group.causes, std::greater(), [](const Cause* cause) {
      return std::pair(cause->finding.status, cause->finding.cvss);
    });
  }
  std::ranges::stable_sort(all, std::greater(),
                           [](const CauseGroup& group) { return group.hosts.size(); });
  return all;
}

std::string hosts_text(size_t count) {
  return fmt::format("{} host{}", count, count == 1 ? "" : "s");
}

}  // namespace ferrings::reports
