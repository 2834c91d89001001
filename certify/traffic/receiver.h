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

  void add(const Tally& other);
};

// The side under test: for each port a server of the shared transport, on its own thread, that
// checks every byte where the kernel put it.
class Receiver {
 public:
  using SourceFactory =
      std::function<Result<std::unique_ptr<ReceiveSource>>(Loop&, size_t port_index)>;

  // Without a factory it receives into provided buffers.
  static Result<std::unique_ptr<Receiver>> start(const Plan& plan, const std::string& host,
                                                 const std::vector<uint16_t>& ports,
                                                 const SourceFactory& make_source = {});

  Receiver();
  ~Receiver();

  // Forgets the last job, and takes connections from the host of `dialer` only.
  void expect(const Job& job, const SocketAddress& dialer);
  // Of all threads together.
  Tally tally();

  // Has the first thread read `count` bytes from a socket and close it. Ready when they have come.
  std::future<std::string> read_from(Fd socket, size_t count);

  // As bound.
  [[nodiscard]] const std::vector<uint16_t>& ports() const { return ports_; }
  // What is in force, which can be less than was asked for.
  [[nodiscard]] const Plan& plan() const { return plan_; }

 private:
  class Verifier;
  class Collector;
  struct Thread;

  std::vector<std::unique_ptr<Thread>> threads_;
  std::vector<uint16_t> ports_;
  Plan plan_;
};

}  // namespace ferrings::certify
