#pragma once

#include <bitset>
#include <cstdint>
#include <set>
#include <span>

#include "ferrings/probe/kernel/result.h"
#include "ferrings/transport/kernel_queue.h"

namespace ferrings {

// Hands out what the users of one ring must share: buffer group ids and registered buffer slots.
class RingResources {
 public:
  explicit RingResources(KernelQueue& queue) : queue_(queue) {}

  Result<uint16_t> acquire_buffer_group();
  void release_buffer_group(uint16_t group) { buffer_groups_.erase(group); }

  // Pins `memory`, which counts against RLIMIT_MEMLOCK, and returns its `buf_index`.
  Result<uint16_t> register_buffer(std::span<std::byte> memory);
  void unregister_buffer(uint16_t index);

 private:
  static constexpr uint16_t kRegisteredBuffers = 256;

  int update_buffer(uint16_t index, std::span<std::byte> memory);

  KernelQueue& queue_;
  std::set<uint16_t> buffer_groups_;
  // Ids go round, since a classic group is removed by a request that may not be submitted yet.
  uint16_t next_buffer_group_ = 0;
  bool has_buffer_table_ = false;
  std::bitset<kRegisteredBuffers> registered_;
};

}  // namespace ferrings
