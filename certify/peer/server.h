#pragma once

#include <functional>
#include <memory>

#include "ferrings/certify/peer/limits.h"
#include "ferrings/certify/peer/token.h"
#include "ferrings/probe/capabilities.h"
#include "ferrings/probe/kernel/socket_address.h"

namespace ferrings::certify {

struct PeerOptions {
  SocketAddress address;
  PeerLimits limits;
  std::chrono::milliseconds handshake_timeout{10'000};
  // Between jobs. It covers a NIC that restarts, and frees the peer from a client that vanished.
  std::chrono::milliseconds idle_timeout{120'000};

  std::function<void(const SocketAddress&)> on_listening;
  std::function<void(const std::string&)> log;
  std::function<bool()> should_stop;
};

// The second machine: serves one session at a time, in the order of arrival, on this thread, until
// it should stop.
Result<> serve_as_peer(const Token& token, const FeatureSet& disabled, const PeerOptions& options);

}  // namespace ferrings::certify
