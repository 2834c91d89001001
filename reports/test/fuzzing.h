#pragma once

#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace ferrings::fuzzing {

// Ends the run, so that libFuzzer saves the input.
inline void require(bool held, const char* promise, std::string_view detail = "") {
  if (held) return;
  std::fprintf(stderr, "broken: %s\n%.*s\n", promise, static_cast<int>(detail.size()),
               detail.data());
  std::abort();
}

}  // namespace ferrings::fuzzing
