#pragma once

#include <filesystem>

#include "ferrings/certify/peer/client.h"
#include "ferrings/reports/certificate.h"

namespace ferrings::certify {

// The NIC's set-up for the length of one run. Its journal is apart from that of `zcrx-setup`, so
// the revert leaves an operator's own set-up in place.
class TemporarySetup {
 public:
  TemporarySetup(std::string interface, std::chrono::milliseconds carrier_timeout);

  // Both return what they changed.
  Result<std::string> apply(const std::vector<reports::Lane>& lanes,
                            const std::function<void(const std::string&)>& on_notice,
                            const Watch& watch) const;
  [[nodiscard]] Result<std::string> revert() const;

 private:
  [[nodiscard]] std::string revert_command() const;

  std::string interface_;
  std::chrono::milliseconds carrier_timeout_;
  std::filesystem::path journal_;
};

}  // namespace ferrings::certify
