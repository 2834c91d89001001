#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "ferrings/probe/capabilities.h"
#include "ferrings/probe/nic/readiness.h"
#include "ferrings/probe/nic/registration.h"

namespace ferrings {

struct ZcrxOptions {
  std::string interface;  // Empty selects default_interface().
  uint32_t rx_queue = 0;
  uint32_t rx_buffer_size = 0;           // 0 is one page.
  size_t area_bytes = size_t{64} << 20;  // Raised to four times the driver's ring.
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
// has just closed some time to release the queue. `capabilities` must cover zcrx_features().
Result<ZcrxClearance> zcrx_preflight(const ZcrxOptions& options, const Capabilities& capabilities,
                                     const ZcrxAdvisories& advisories);

}  // namespace ferrings
