#include "ferrings/zcrx/refill_ring.h"

#include <atomic>

namespace ferrings {

uint32_t RefillRing::waiting() const {
  return local_tail_ - std::atomic_ref(*head_).load(std::memory_order_acquire);
}

void RefillRing::give_back(abi::ZcrxRqe piece) {
  if (waiting() < capacity()) {
    push(piece);
  } else {
    spill_.push_back(piece);
  }
}

void RefillRing::publish() {
  for (size_t room = capacity() - waiting(); room > 0 && !spill_.empty(); --room) {
    push(spill_.front());
    spill_.pop_front();
  }
  std::atomic_ref(*tail_).store(local_tail_, std::memory_order_release);
}

}  // namespace ferrings
