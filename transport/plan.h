#pragma once

#include <vector>

#include "ferrings/probe/capabilities.h"
#include "ferrings/transport/options.h"

namespace ferrings {

// Who waits for the backend: another event loop that polls its descriptor, or a thread of its own.
enum class DriverKind : uint8_t { inline_polled, threaded };

enum class BackendKind : uint8_t { io_uring, epoll };

// When the ring finishes requests that have become ready.
enum class TaskWork : uint8_t { interrupting, cooperative, deferred, kernel_thread };

// What a server runs with: the requested options, cut down to what this host proved.
struct Plan {
  struct LeftOut {
    Feature feature;
    std::string reason;
  };

  TransportOptions options;
  BackendKind backend = BackendKind::io_uring;
  Error why_not_ring;             // Only on epoll, where none of the rest applies.
  std::vector<LeftOut> left_out;  // Of features_wanted().
  TaskWork task_work = TaskWork::interrupting;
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

// Fails with the reason for the first of `features` that was not proved, or that has an advisory.
Result<> require(const Capabilities& capabilities, std::initializer_list<Feature> features);

// The features that make_plan() looks at for these options. A server probes only these. Where epoll
// is chosen there are none, and so no io_uring call is made.
FeatureSet features_wanted(const TransportOptions& options, DriverKind driver);

// Picks io_uring, and then epoll. Fails only on a bad option, or when the options demand io_uring
// and the host lacks a part of it that has no substitute.
Result<Plan> make_plan(const Capabilities& capabilities, const TransportOptions& options,
                       DriverKind driver);

Plan epoll_plan(const TransportOptions& options, Error why_not_ring);

// Reads a value of FERRINGS_BACKEND. `node` keeps off io_uring, which here means epoll.
Result<BackendChoice> parse_backend_choice(std::string_view name);

// As a server's info() names them.
std::vector<std::pair<const char*, bool>> modes_of(const Plan& plan);

}  // namespace ferrings
