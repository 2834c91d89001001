#pragma once

// Prepares a NIC for zero-copy receive, and puts it back.

#include <csignal>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "ferrings/zcrx/setup_plan.h"

namespace ferrings {

// An error from any call ends the set-up and restores the NIC.
struct SetupObserver {
  std::function<Result<>(const SetupPlan&)> on_plan;    // Before anything changes.
  std::function<Result<>(const NicChange&)> on_change;  // After each change was read back.
  std::function<Result<>()> on_wait;  // Ten times a second, while the link has no carrier.
};

// Holds back the signals that end a process, on this thread, until it is destroyed.
class HeldSignals {
 public:
  HeldSignals();
  HeldSignals(const HeldSignals&) = delete;
  HeldSignals& operator=(const HeldSignals&) = delete;
  ~HeldSignals();

  // EINTR once one has arrived.
  [[nodiscard]] static Result<> check();

 private:
  sigset_t before_{};
};

// Waits for the carrier, plans, adds the plan to the journal, carries it out, and waits for the
// carrier again. After a failure or a signal it undoes
// what this call did, and a signal then takes its course. An empty path is default_journal_path().
Result<SetupPlan> apply_nic_setup(const SetupRequest& request,
                                  const std::filesystem::path& journal_path = {},
                                  const SetupObserver& observer = {});

// Undoes everything in the journal, newest first, and removes it. It first waits for the queue's
// release, and changes nothing if that does not come. Returns one line for each thing it did or
// left, and none if there is no journal.
Result<std::vector<std::string>> revert_nic_setup(
    const std::string& interface, const std::filesystem::path& journal_path = {},
    std::chrono::milliseconds carrier_timeout = kCarrierTimeout);

}  // namespace ferrings
