#pragma once

#include <deque>

#include "ferrings/transport/epoll/poller.h"
#include "ferrings/transport/loop/loop.h"
#include "ferrings/transport/uring/ring_queue.h"
#include "ferrings/transport/uring/ring_resources.h"

namespace ferrings {

// The io_uring backend: each request is an entry, and one system call submits a turn's entries.
class RingBackend final : public Backend {
 public:
  static Result<std::unique_ptr<RingBackend>> create(const Plan& plan);
  // For what only the ring can do. Fails if the loop runs on another backend.
  static Result<RingBackend*> of(Loop& loop);

  RingBackend(Ring ring, Poller room);

  // A zeroed entry. Never fails: what does not fit waits for the next submit().
  io_uring_sqe& prepare(Token token);
  // One whose completion nobody needs.
  io_uring_sqe& prepare_unwatched() { return prepare(kUnwatched); }
  [[nodiscard]] RingQueue& queue() { return queue_; }
  [[nodiscard]] RingResources& resources() { return resources_; }

  void connect(Token token, int fd, const SocketAddress& address) override;
  void await_input(Token token, int fd) override;
  void await_room(Token token, int fd) override;
  void send(Token token, int fd, const Send& what) override;
  void read_file(Token token, int file, uint64_t offset, std::span<std::byte> into) override;
  void accept_all(Token token, int listener) override;
  void identify(Token token, int fd, std::span<std::byte> address) override;
  void cancel(Token token, int fd) override;
  void close(int fd) override;

  Result<std::unique_ptr<ReceiveSource>> make_receive_source(Plan& plan) override;
  Result<uint16_t> register_buffer(std::span<std::byte> memory) override;
  void unregister_buffer(uint16_t index) override;

  void wake_at(TimePoint deadline) override;
  void submit(Wait wait) override;
  size_t reap(std::span<Completion> into) override;
  std::optional<Completion> reap_send(Token token) override;
  [[nodiscard]] bool has_work() const override { return !early_.empty() || queue_.has_work(); }
  [[nodiscard]] int descriptor() const override { return queue_.fd(); }

 private:
  enum OwnToken : uint8_t { kUnwatched, kTimer, kRoom };

  struct Gathered {
    msghdr message;
    std::vector<iovec> pieces;
  };

  size_t reap_ring(std::span<Completion> into);
  void watch_for_room();

  // The ring cannot wait for room. Once a peer has sent its FIN, every poll of its socket ends at
  // once, and a waiting send then spins and blocks one of the kernel's few workers. epoll has no
  // such rule, and the ring polls that.
  Poller room_;
  std::deque<Gathered> gathered_;  // The kernel copies them when it takes their entries.
  __kernel_timespec wake_time_{};
  RingQueue queue_;
  RingResources resources_;
  std::deque<Completion> early_;                // Known, and not yet reaped.
  TimePoint wake_deadline_ = TimePoint::max();  // Of the one timeout request in the ring.
  bool room_polled_ = false;
};

}  // namespace ferrings
