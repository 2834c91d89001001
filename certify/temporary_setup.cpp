#include "ferrings/certify/temporary_setup.h"

#include <fmt/core.h>

#include <set>

#include "ferrings/reports/text.h"
#include "ferrings/zcrx/journal.h"
#include "ferrings/zcrx/setup.h"

namespace ferrings::certify {

TemporarySetup::TemporarySetup(std::string interface, std::chrono::milliseconds carrier_timeout)
    : interface_(std::move(interface)),
      carrier_timeout_(carrier_timeout),
      journal_(default_journal_path(interface_).replace_extension(".certify.json")) {}

Result<std::string> TemporarySetup::apply(const std::vector<reports::Lane>& lanes,
                                          const std::function<void(const std::string&)>& on_notice,
                                          const Watch& watch) const {
  std::set<std::string> told;
  const auto announce = [&](const SetupPlan& plan) -> Result<> {
    std::vector<std::string> notices = plan.warnings;
    if (!plan.changes.empty()) {
      notices.push_back("should this run be killed, restore the NIC with: " + revert_command());
    }
    for (const std::string& notice : notices) {
      if (told.insert(notice).second) on_notice(notice);
    }
    return {};
  };
  std::vector<std::string> changes;
  for (const reports::Lane& lane : lanes) {
    const auto plan = apply_nic_setup({interface_, {lane.port}, lane.rx_queue, carrier_timeout_},
                                      journal_, {.on_plan = announce, .on_wait = watch});
    FERRINGS_TRY(plan);
    for (const NicChange& change : plan->changes) changes.push_back(describe(change));
  }
  return changes.empty() ? "the NIC was already set up" : reports::joined(changes, "; ");
}

Result<std::string> TemporarySetup::revert() const {
  const auto lines = revert_nic_setup(interface_, journal_, carrier_timeout_);
  if (!lines) return failure(lines.error().message(), 0, "try again with: " + revert_command());
  return lines->empty() ? "there was nothing to undo" : reports::joined(*lines, "; ");
}

std::string TemporarySetup::revert_command() const {
  return fmt::format("ferrings zcrx-setup --interface {} --revert --journal {}",
                     reports::shell_word(interface_), reports::shell_word(journal_.string()));
}

}  // namespace ferrings::certify
