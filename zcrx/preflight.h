#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "ferrings/zcrx/gather.h"

namespace ferrings {

struct ZcrxOptions {
  std::string interface;             // By default, the first that `zcrx-setup` has prepared.
  std::optional<uint32_t> rx_queue;  // By default, the one that is set up.
  uint32_t rx_buffer_size = 0;       // 0 is one page.
  // 0 is enough that loss cannot stall a flow. Any other is raised to four times the driver's ring.
  size_t area_bytes = 0;
  size_t lease_bytes = 0;  // What leases may hold at one time. The area grows by it.
  // Binds no queue, and the kernel copies every byte: for trying the receive path without a NIC.
  bool deviceless = false;
};

// Says that the gate was passed, and for what.
struct ZcrxClearance {
  ZcrxFacts facts;
  ZcrxBinding binding;
};

// The step of every error that refuses zero-copy receive.
inline constexpr const char* kZcrxRefused = "zero-copy receive";

// The gate before a registration. A refusal names every blocker with its fix. It gives a ring that
// has just closed some time to release the queue. `capabilities` must cover zcrx_features(). The
// server's `port` helps to find the default queue.
Result<ZcrxClearance> zcrx_preflight(const ZcrxOptions& options, const Capabilities& capabilities,
                                     const ZcrxAdvisories& advisories,
                                     std::optional<uint16_t> port = {});

}  // namespace ferrings
