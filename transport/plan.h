#pragma once

#include "ferrings/probe/capabilities.h"
#include "ferrings/transport/options.h"

namespace ferrings {

// Who waits for the ring: another event loop that polls its descriptor, or a thread of its own.
enum class DriverKind : uint8_t { inline_polled, threaded };

// What a server runs with: the requested options, cut down to what this host proved.
struct Plan {
  TransportOptions options;
  unsigned ring_flags = 0;  // IORING_SETUP_*.
  bool multishot_accept = false;
  bool multishot_recv = false;
  bool buffer_ring = false;
  bool classic_buffers = false;  // Whether provided buffers may stand in for the ring.
  bool recv_bundle = false;
  bool registered_send = false;
  ZeroCopySend zero_copy_send = ZeroCopySend::off;
  bool zero_copy_report = false;
  bool socket_commands = false;
};

// Fails with the probe's reason for the first of `features` that it did not prove.
Result<> require(const Capabilities& capabilities, std::initializer_list<Feature> features);

// The features that make_plan() looks at for these options. A server probes only these.
FeatureSet features_wanted(const TransportOptions& options, DriverKind driver);

// Fails only on a bad option, or when the host lacks something that has no substitute.
Result<Plan> make_plan(const Capabilities& capabilities, const TransportOptions& options,
                       DriverKind driver);

}  // namespace ferrings
