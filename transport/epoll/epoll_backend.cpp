#include "ferrings/transport/epoll/epoll_backend.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>

namespace ferrings {
namespace {

// One read for each ready connection and turn keeps a flood from starving the others.
constexpr size_t kLongestReadBytes = size_t{64} * 1024;

// Reads when a completion is taken, not when it is posted. So one buffer serves every connection,
// and is never short.
class ReadySource final : public ReceiveSource {
 public:
  ReadySource(Backend& backend, size_t bytes) : backend_(backend), buffer_(bytes) {}

  void start(Token token, int fd) override { backend_.await_input(token, fd); }

  int consume(const Completion& done, int fd, Sink& sink, Counters& /*counters*/) override {
    if (done.result < 0) return done.result;
    const int result = backend_.receive_now(fd, buffer_);
    if (result > 0) sink.receive(Bytes(buffer_).first(static_cast<size_t>(result)));
    return result;
  }

 private:
  Backend& backend_;
  std::vector<std::byte> buffer_;
};

}  // namespace

Result<std::unique_ptr<EpollBackend>> EpollBackend::create(Error why_not_ring) {
  auto poller = Poller::create();
  FERRINGS_TRY(poller);
  auto timer = TimerFd::create();
  FERRINGS_TRY(timer);
  Fd files_finished(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  if (!files_finished) return errno_failure("eventfd");
  return std::make_unique<EpollBackend>(std::move(*poller), std::move(*timer),
                                        std::move(files_finished), std::move(why_not_ring));
}

EpollBackend::EpollBackend(Poller poller, TimerFd timer, Fd files_finished, Error why_not_ring)
    : poller_(std::move(poller)),
      timer_(std::move(timer)),
      why_not_ring_(std::move(why_not_ring)),
      files_(std::move(files_finished)) {
  await_input(kFiles, files_.fd());
}

void EpollBackend::connect(Token token, int fd, const SocketAddress& address) {
  if (fcntl(fd, F_SETFL, O_NONBLOCK) == 0 && ::connect(fd, address.get(), address.size()) == 0) {
    done_.push_back({token, 0});
  } else if (errno == EINPROGRESS) {
    connecting_[token] = fd;
    await_room(token, fd);
  } else {
    done_.push_back({token, -errno});
  }
}

void EpollBackend::finish_connect(Completion& done) {
  const auto attempt = connecting_.extract(done.token);
  if (attempt.empty() || done.result < 0) return;
  int error = 0;
  socklen_t size = sizeof error;
  const bool told = getsockopt(attempt.mapped(), SOL_SOCKET, SO_ERROR, &error, &size) == 0;
  done.result = told ? -error : -errno;
}

void EpollBackend::await_input(Token token, int fd) {
  poller_.wait(token, fd, Poller::Direction::input, done_);
}

void EpollBackend::await_room(Token token, int fd) {
  poller_.wait(token, fd, Poller::Direction::room, done_);
}

void EpollBackend::send(Token token, int fd, const Send& what) {
  done_.push_back({token, send_now(fd, what)});
}

void EpollBackend::read_file(Token token, int file, uint64_t offset, std::span<std::byte> into) {
  // What is cached needs no thread.
  const iovec piece{into.data(), into.size()};
  const ssize_t cached = preadv2(file, &piece, 1, static_cast<off_t>(offset), RWF_NOWAIT);
  if (cached > 0) {
    done_.push_back({token, static_cast<int>(cached)});
  } else if (const auto queued = files_.read({token, file, offset, into}); !queued) {
    done_.push_back({token, -queued.error().code});
  }
}

void EpollBackend::cancel(Token token, int fd) {
  poller_.cancel(token, fd, done_);
}

void EpollBackend::close(int fd) {
  poller_.forget(fd);
  ::close(fd);
}

Result<std::unique_ptr<ReceiveSource>> EpollBackend::make_receive_source(Plan& plan) {
  if (plan.backend != BackendKind::epoll) plan = epoll_plan(plan.options, why_not_ring_);
  const size_t asked = size_t{plan.options.buffer_count} * plan.options.buffer_size;
  return std::make_unique<ReadySource>(*this, std::min(asked, kLongestReadBytes));
}

void EpollBackend::wake_at(TimePoint deadline) {
  if (deadline >= wake_deadline_) return;
  wake_deadline_ = deadline;
  timer_.set(deadline);
  if (!std::exchange(timer_watched_, true)) await_input(kTimer, timer_.fd());
}

void EpollBackend::submit(Wait wait) {
  polled_ = wait == Wait::for_completion && done_.empty();
  if (polled_) poller_.collect(wait, done_);
}

size_t EpollBackend::reap(std::span<Completion> into) {
  if (!std::exchange(polled_, true)) poller_.collect(Wait::no, done_);
  size_t count = 0;
  for (; count < into.size() && !done_.empty(); ++count) {
    Completion& done = into[count] = done_.front();
    done_.pop_front();
    if (done.token == kTimer) {
      timer_.clear();  // Or it would pass for input that waits, and put off every timeout.
      wake_deadline_ = TimePoint::max();
      timer_watched_ = false;
    } else if (done.token == kFiles) {
      files_.collect(done_);
      await_input(kFiles, files_.fd());
    } else if (!connecting_.empty()) {
      finish_connect(done);
    }
  }
  return count;
}

bool EpollBackend::may_have_completions() const {
  pollfd set{.fd = descriptor(), .events = POLLIN};
  return has_work() || poll(&set, 1, 0) > 0;
}

}  // namespace ferrings
