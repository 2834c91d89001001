#pragma once

#include <unordered_map>

#include "ferrings/transport/epoll/file_workers.h"
#include "ferrings/transport/epoll/poller.h"
#include "ferrings/transport/loop/timer_fd.h"

namespace ferrings {

// The backend for hosts without io_uring: ordinary non-blocking calls, and epoll for the waits.
class EpollBackend final : public Backend {
 public:
  // `why_not_ring` goes into the plans of the groups that run on it.
  static Result<std::unique_ptr<EpollBackend>> create(Error why_not_ring);

  EpollBackend(Poller poller, TimerFd timer, Fd files_finished, Error why_not_ring);

  void connect(Token token, int fd, const SocketAddress& address) override;
  void await_input(Token token, int fd) override;
  void await_room(Token token, int fd) override;
  void send(Token token, int fd, const Send& what) override;
  void read_file(Token token, int file, uint64_t offset, std::span<std::byte> into) override;
  void cancel(Token token, int fd) override;
  void close(int fd) override;

  Result<std::unique_ptr<ReceiveSource>> make_receive_source(Plan& plan) override;

  void wake_at(TimePoint deadline) override;
  void submit(Wait wait) override;
  size_t reap(std::span<Completion> into) override;
  [[nodiscard]] bool has_work() const override { return !done_.empty(); }
  [[nodiscard]] bool may_have_completions() const override;
  [[nodiscard]] int descriptor() const override { return poller_.fd(); }

 private:
  enum OwnToken : uint8_t { kTimer = 1, kFiles };

  void finish_connect(Completion& done);

  Poller poller_;
  TimerFd timer_;
  Error why_not_ring_;
  FileWorkers files_;
  std::deque<Completion> done_;
  std::unordered_map<Token, int> connecting_;
  TimePoint wake_deadline_ = TimePoint::max();
  bool timer_watched_ = false;
  // Once a turn. Asking again before the waits are renewed would take them out of the set.
  bool polled_ = false;
};

}  // namespace ferrings
