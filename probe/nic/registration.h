#pragma once

#include <liburing.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>

#include "ferrings/probe/kernel/abi.h"
#include "ferrings/probe/kernel/mapping.h"
#include "ferrings/probe/kernel/result.h"

namespace ferrings {

inline constexpr unsigned kZcrxRingFlags =
    IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN | IORING_SETUP_CQE32;

// Larger areas are open to CVE-2026-99266.
inline constexpr size_t kZcrxAreaBytesMax = size_t{4} << 30;

struct ZcrxBinding {
  uint32_t interface_index = 0;  // 0 is device-less mode, in which the kernel copies every byte.
  uint32_t rx_queue = 0;
  uint32_t rx_buffer_size = 0;  // 0 is one page, which is also used if the kernel refuses this.
  uint32_t rx_ring_entries = 0;
  uint32_t mtu = 0;
  size_t area_bytes = 0;   // Raised to hold the driver's ring several times over,
  size_t spare_bytes = 0;  // and to leave this much beside the ring.
  size_t lease_bytes = 0;  // On top of that.

  // The size of the area with chunks of this size.
  [[nodiscard]] size_t area_bytes_for(size_t chunk_bytes) const;
};

// The memory of one ZCRX instance. There is no call to unregister: the kernel releases the queue
// some time after the ring closes, and keeps the pages pinned until then.
struct ZcrxRegistration {
  Mapping area;
  Mapping refill_region;
  uint32_t id = 0;
  uint32_t chunk_bytes = 0;
  uint64_t area_token = 0;

  // These point into `refill_region`.
  uint32_t* refill_head = nullptr;
  uint32_t* refill_tail = nullptr;
  std::span<abi::ZcrxRqe> refill_entries;
  abi::ZcrxStats* statistics = nullptr;  // Null before Linux 7.2.

  bool can_flush = false;  // From Linux 6.19.
};

// io_uring_register on a ring made with kZcrxRingFlags. Returns -errno on failure.
using RegisterCall = std::function<int(unsigned opcode, const void* argument, unsigned count)>;

// Binds the queue, which restarts it. Call it on the ring's own thread.
Result<ZcrxRegistration> register_zcrx(const RegisterCall& call, const ZcrxBinding& binding);

}  // namespace ferrings
