#pragma once

#include <cstddef>
#include <span>
#include <utility>

#include "ferrings/probe/kernel/result.h"

namespace ferrings {

size_t page_size();
size_t round_up_to_pages(size_t bytes);

// Owns zeroed, page-aligned memory that is shared with the kernel.
class Mapping {
 public:
  // The size is rounded up to whole pages. `extra_flags` are MAP_* flags.
  static Result<Mapping> anonymous(size_t bytes, int extra_flags = 0);

  Mapping() = default;
  Mapping(Mapping&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
  Mapping& operator=(Mapping&& other) noexcept {
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Mapping();

  [[nodiscard]] std::byte* data() const { return bytes_.data(); }
  [[nodiscard]] size_t size() const { return bytes_.size(); }
  [[nodiscard]] std::span<std::byte> bytes() const { return bytes_; }

 private:
  explicit Mapping(std::span<std::byte> bytes) : bytes_(bytes) {}

  std::span<std::byte> bytes_;
};

}  // namespace ferrings
