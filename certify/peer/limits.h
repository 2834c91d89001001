#pragma once

#include <chrono>

#include "ferrings/certify/traffic/job.h"
#include "ferrings/probe/kernel/result.h"

namespace ferrings::certify {

// What one session may ask of the peer.
struct PeerLimits {
  static constexpr uint32_t kConcurrencyMax = 256;
  static constexpr uint64_t kRoundsMax = 1'000'000;  // Of one job; each leaves a latency sample.

  uint64_t bytes = uint64_t{64} << 30;  // Sent and received.
  uint32_t connections = 20'000;
  std::chrono::seconds time{900};
};

// What is left of a session's limits.
class Allowance {
 public:
  explicit Allowance(const PeerLimits& limits) : limits_(limits) {}

  // Charges the job in full, or refuses it and names the limit.
  Result<> admit(const Job& job);

 private:
  PeerLimits limits_;
  uint64_t bytes_ = 0;
  uint32_t connections_ = 0;
};

}  // namespace ferrings::certify
