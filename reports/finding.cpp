#include "ferrings/reports/finding.h"

#include <fmt/core.h>

#include <array>

namespace ferrings::reports {

std::string_view status_name(Status status) {
  constexpr std::array kNames{"pass", "skipped", "unknown", "warn", "fail"};
  return kNames.at(static_cast<size_t>(status));
}

std::string Finding::message() const {
  return fmt::format("{}{}{} [{}]", evidence, fix.text.empty() ? "" : "; fix: ", fix.text, id);
}

}  // namespace ferrings::reports
