#pragma once

#include <cerrno>
#include <expected>
#include <string>
#include <utility>

#include "ferrings/probe/kernel/names.h"

namespace ferrings {

// A failure that the world caused. Our own bugs assert instead.
struct Error {
  int code = 0;        // A positive errno.
  std::string step;    // The system call or operation that failed, such as "bind".
  std::string detail;  // What a person needs beyond the errno: the cause and its fix, if known.

  // "bind: EADDRINUSE (Address already in use)", then the detail.
  [[nodiscard]] std::string message() const;
};

template <typename T = void>
using Result = std::expected<T, Error>;

inline std::unexpected<Error> failure(std::string step, int code, std::string detail = {}) {
  return std::unexpected(Error{code, std::move(step), std::move(detail)});
}

// For a call that has just failed and set errno.
inline std::unexpected<Error> errno_failure(const char* step) {
  const int code = errno;
  return failure(step, code);
}

// Returns the error of a failed Result from the enclosing function.
#define FERRINGS_TRY(result)                                  \
  do {                                                        \
    if (const auto& tried_result = (result); !tried_result) { \
      return std::unexpected(tried_result.error());           \
    }                                                         \
  } while (false)

}  // namespace ferrings
