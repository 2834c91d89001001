#pragma once

#include <cstdint>
#include <deque>
#include <span>

#include "ferrings/probe/kernel/abi.h"

namespace ferrings {

// Our side of the ring through which pieces of the area go back to the kernel.
class RefillRing {
 public:
  // The count of `entries` is a power of two.
  RefillRing(uint32_t* head, uint32_t* tail, std::span<abi::ZcrxRqe> entries)
      : head_(head), tail_(tail), entries_(entries), local_tail_(*tail) {}

  // The kernel counts a reference for each completion, so each must come back by itself.
  void give_back(abi::ZcrxRqe piece);
  // Moves spilled pieces into the ring as far as they fit, and shows the kernel all that are in it.
  void publish();

  // Pieces that found the ring full. There are never more than the area has bytes in use.
  [[nodiscard]] size_t spilled() const { return spill_.size(); }
  // Pieces in the ring that the kernel has not taken yet.
  [[nodiscard]] uint32_t waiting() const;
  [[nodiscard]] size_t capacity() const { return entries_.size(); }

 private:
  void push(abi::ZcrxRqe piece) { entries_[local_tail_++ & (entries_.size() - 1)] = piece; }

  uint32_t* head_;
  uint32_t* tail_;
  std::span<abi::ZcrxRqe> entries_;
  uint32_t local_tail_;
  std::deque<abi::ZcrxRqe> spill_;
};

}  // namespace ferrings
