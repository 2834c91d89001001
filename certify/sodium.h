#pragma once

#include <sodium.h>

#include <cstdlib>

namespace ferrings::certify {

inline void start_sodium() {
  // It fails only when it cannot take its own mutex.
  if (sodium_init() < 0) std::abort();
}

}  // namespace ferrings::certify
