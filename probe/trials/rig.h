#pragma once

// The parts that every trial is built from: loopback connections, and a ring whose waits end.

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "ferrings/probe/kernel/fd.h"
#include "ferrings/probe/kernel/mapping.h"
#include "ferrings/probe/kernel/result.h"
#include "ferrings/probe/kernel/ring.h"
#include "ferrings/probe/kernel/socket_address.h"

namespace ferrings::trials {

// The ring drives `near`; plain system calls drive `far`, as an independent witness.
struct Connection {
  Fd near;
  Fd far;
};

class Loopback {
 public:
  static Result<Loopback> listen();

  [[nodiscard]] int listener() const { return listener_.get(); }
  // A connected client that is still waiting in the listener's queue.
  [[nodiscard]] Result<Fd> dial() const;
  [[nodiscard]] Result<Connection> connect() const;

 private:
  Fd listener_;
  SocketAddress address_;
};

// Text in which no stretch repeats, so that misplaced bytes cannot pass for the right ones.
std::string pattern(size_t size, uint32_t seed);
Result<> send_plain(int fd, std::string_view bytes);
Result<> expect_plain(int fd, std::string_view expected, const char* step);
Result<> expect_bytes(std::string_view actual, std::string_view expected, const char* step);

struct Completion {
  uint64_t tag = 0;
  int result = 0;
  unsigned flags = 0;

  [[nodiscard]] bool more() const { return (flags & IORING_CQE_F_MORE) != 0; }
  [[nodiscard]] bool has_buffer() const { return (flags & IORING_CQE_F_BUFFER) != 0; }
  [[nodiscard]] uint16_t buffer() const {
    return static_cast<uint16_t>(flags >> IORING_CQE_BUFFER_SHIFT);
  }
};

class Rig {
 public:
  static Result<Rig> create(unsigned setup_flags);

  [[nodiscard]] const Ring& ring() const { return ring_; }
  // Page-aligned memory for requests to point at. It outlives the ring.
  [[nodiscard]] std::span<char> scratch() const;
  // A page of its own for a buffer ring's descriptors.
  [[nodiscard]] std::span<char> descriptor_page() const;

  // A zeroed entry. A trial queues only a few at a time, so there always is one.
  io_uring_sqe* queue();
  Result<> submit();
  // Submits what is queued and waits for one completion, whatever its result.
  Result<Completion> next(const char* step);
  // The same, but a negative result is an error of `step`.
  Result<Completion> next_success(const char* step);
  // Cancels the one request that is still armed, which carries `tag`, and returns its last result.
  Result<int> cancel(uint64_t tag);

 private:
  Rig(Mapping memory, Ring ring) : memory_(std::move(memory)), ring_(std::move(ring)) {}

  Mapping memory_;  // Declared first: requests point here until the ring is closed.
  Ring ring_;
};

}  // namespace ferrings::trials
