#pragma once

#include <chrono>

#include "ferrings/certify/peer/client.h"
#include "ferrings/probe/capabilities.h"
#include "ferrings/reports/certificate.h"

namespace ferrings::certify {

inline constexpr uint16_t kDefaultDataPort = 9471;

// What the operator asks of a run.
struct Request {
  reports::Path profile = reports::Path::zcrx;
  std::string interface;
  HostAndPort peer;
  Result<Token> token;
  std::vector<uint32_t> rx_queues;  // Empty for the default.
  uint32_t rx_buffer_size = 0;
  std::vector<uint16_t> ports;  // Empty for the defaults, or else one for each queue.
  bool setup = false;
  bool allow_virtual = false;
  uint32_t mebibytes = 1024;
  uint32_t seed = 0;
  // For the peer's answer, and for any wait in which no byte moves.
  std::chrono::milliseconds timeout{20'000};
  std::chrono::seconds turn_patience = Turn().patience;
  FeatureSet disabled;
};

}  // namespace ferrings::certify
