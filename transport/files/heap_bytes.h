#pragma once

#include <cstddef>
#include <cstdlib>
#include <memory>

namespace ferrings {

struct FreeBytes {
  void operator()(std::byte* bytes) const { std::free(bytes); }
};

// Memory from malloc, which can be aligned, and can grow without a copy.
using HeapBytes = std::unique_ptr<std::byte, FreeBytes>;

}  // namespace ferrings
