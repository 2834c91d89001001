#include "ferrings/probe/kernel/result.h"

#include <fmt/core.h>

#include <system_error>

namespace ferrings {

std::string Error::message() const {
  std::string text = step;
  if (code != 0) {
    text += fmt::format(": {} ({})", errno_name(code), std::generic_category().message(code));
  }
  if (!detail.empty()) text += fmt::format(": {}", detail);
  return text;
}

}  // namespace ferrings
