#pragma once

#include <functional>
#include <set>
#include <unordered_map>

#include "ferrings/certify/traffic/stream.h"
#include "ferrings/transport/server.h"
#include "ferrings/transport/threaded_driver.h"

namespace ferrings::certify {

// What the receiver has seen of the current job.
struct Tally {
  std::string error;       // The first thing that went wrong.
  bool corrupted = false;  // That was a wrong byte.
  uint64_t verified_bytes = 0;
  uint32_t completed_connections = 0;
  uint32_t strangers = 0;  // Connections from other hosts, which were reset unread.
  std::set<uint32_t> napi_ids;
  // These two count from the receiver's start.
  Counters counters;
  std::chrono::nanoseconds thread_cpu{};
};

// The side under test: a server of the shared transport, on its own thread, that checks every byte
// where the kernel put it.
class Receiver {
 public:
  using SourceFactory = std::function<Result<std::unique_ptr<ReceiveSource>>(Loop&)>;

  // Without a factory it receives into provided buffers.
  static Result<std::unique_ptr<Receiver>> start(const Plan& plan, const SocketAddress& address,
                                                 const SourceFactory& make_source = {});

  explicit Receiver(std::unique_ptr<ThreadedDriver> driver);
  ~Receiver();

  // Forgets the last job, and takes connections from the host of `dialer` only.
  void expect(const Job& job, const SocketAddress& dialer);
  Tally tally();

  [[nodiscard]] const SocketAddress& address() const { return address_; }
  // What is in force, which can be less than was asked for.
  [[nodiscard]] const Plan& plan() const { return plan_; }

 private:
  class Verifier;

  std::unique_ptr<ThreadedDriver> driver_;
  std::shared_ptr<Verifier> verifier_;  // This and the server belong to the driver's thread.
  std::unique_ptr<Server> server_;
  SocketAddress address_;
  Plan plan_;
};

}  // namespace ferrings::certify
