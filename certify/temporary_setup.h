#pragma once

#include <filesystem>

#include "ferrings/certify/peer/client.h"
#include "ferrings/zcrx/setup_plan.h"

namespace ferrings::certify {

// The NIC's set-up for the length of one run. Its journal is apart from that of `zcrx-setup`, so
// the revert leaves an operator's own set-up in place.
class TemporarySetup {
 public:
  explicit TemporarySetup(SetupRequest request);

  // Both return what they changed.
  Result<std::string> apply(const std::function<void(const std::string&)>& on_notice) const;
  [[nodiscard]] Result<std::string> revert() const;

  // Many drivers take the link down to change their rings.
  [[nodiscard]] Result<> wait_for_carrier(std::chrono::milliseconds timeout,
                                          const Watch& watch) const;

 private:
  [[nodiscard]] std::string revert_command() const;

  SetupRequest request_;
  std::filesystem::path journal_;
};

}  // namespace ferrings::certify
