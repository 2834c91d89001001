#include "ferrings/transport/ring_resources.h"

#include <limits>

namespace ferrings {

Result<uint16_t> RingResources::acquire_buffer_group() {
  if (buffer_groups_.size() > std::numeric_limits<uint16_t>::max()) {
    return failure("io_uring_register", ENOSPC, "every buffer group of the ring is in use");
  }
  while (!buffer_groups_.insert(next_buffer_group_).second) ++next_buffer_group_;
  return next_buffer_group_++;
}

Result<uint16_t> RingResources::register_buffer(std::span<std::byte> memory) {
  if (!has_buffer_table_) {
    const io_uring_rsrc_register table{.nr = kRegisteredBuffers,
                                       .flags = IORING_RSRC_REGISTER_SPARSE};
    const int rc = queue_.register_resource(IORING_REGISTER_BUFFERS2, &table, sizeof table);
    if (rc < 0) return failure("io_uring_register", -rc);
    has_buffer_table_ = true;
  }
  for (uint16_t index = 0; index < kRegisteredBuffers; ++index) {
    if (registered_[index]) continue;
    if (const int rc = update_buffer(index, memory); rc < 0) {
      return failure("io_uring_register", -rc);
    }
    registered_.set(index);
    return index;
  }
  return failure("io_uring_register", ENOSPC, "every registered buffer of the ring is in use");
}

void RingResources::unregister_buffer(uint16_t index) {
  update_buffer(index, {});
  registered_.reset(index);
}

int RingResources::update_buffer(uint16_t index, std::span<std::byte> memory) {
  const iovec buffer{memory.data(), memory.size()};
  const io_uring_rsrc_update2 update{
      .offset = index, .data = reinterpret_cast<uintptr_t>(&buffer), .nr = 1};
  return queue_.register_resource(IORING_REGISTER_BUFFERS_UPDATE, &update, sizeof update);
}

}  // namespace ferrings
