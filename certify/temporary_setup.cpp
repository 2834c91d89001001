#include "ferrings/certify/temporary_setup.h"

#include <fmt/core.h>

#include <thread>

#include "ferrings/probe/nic/links.h"
#include "ferrings/probe/nic/readiness.h"
#include "ferrings/reports/text.h"
#include "ferrings/zcrx/journal.h"
#include "ferrings/zcrx/setup.h"

namespace ferrings::certify {

TemporarySetup::TemporarySetup(SetupRequest request)
    : request_(std::move(request)),
      journal_(default_journal_path(request_.interface).replace_extension(".certify.json")) {}

Result<std::string> TemporarySetup::apply(
    const std::function<void(const std::string&)>& on_notice) const {
  const auto announce = [&](const SetupPlan& plan) -> Result<> {
    for (const std::string& warning : plan.warnings) on_notice(warning);
    if (!plan.changes.empty()) {
      on_notice("should this run be killed, restore the NIC with: " + revert_command());
    }
    return {};
  };
  const auto plan = apply_nic_setup(request_, journal_, {.on_plan = announce});
  FERRINGS_TRY(plan);
  std::vector<std::string> changes;
  changes.reserve(plan->changes.size());
  for (const NicChange& change : plan->changes) changes.push_back(describe(change));
  return changes.empty() ? "the NIC was already set up" : reports::joined(changes, "; ");
}

Result<std::string> TemporarySetup::revert() const {
  const auto lines = revert_nic_setup(request_.interface, journal_);
  if (!lines) return failure(lines.error().message(), 0, "try again with: " + revert_command());
  return lines->empty() ? "there was nothing to undo" : reports::joined(*lines, "; ");
}

Result<> TemporarySetup::wait_for_carrier(std::chrono::milliseconds timeout,
                                          const Watch& watch) const {
  using Clock = std::chrono::steady_clock;
  for (const auto deadline = Clock::now() + timeout; Clock::now() < deadline;) {
    const auto link = read_link(request_.interface);
    FERRINGS_TRY(link);
    if (link->operstate == "up" || link->operstate == "unknown") return {};
    FERRINGS_TRY(watch());
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
  return failure("the link did not come back after the set-up", 0);
}

std::string TemporarySetup::revert_command() const {
  return fmt::format("ferrings zcrx-setup --interface {} --revert --journal {}",
                     reports::shell_word(request_.interface),
                     reports::shell_word(journal_.string()));
}

}  // namespace ferrings::certify
