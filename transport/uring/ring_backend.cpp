#include "ferrings/transport/uring/ring_backend.h"

#include <poll.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "ferrings/probe/kernel/abi.h"
#include "ferrings/transport/loop/timer_fd.h"
#include "ferrings/transport/uring/provided_buffers.h"

namespace ferrings {
namespace {

unsigned setup_flags(const Plan& plan) {
  constexpr unsigned kFlagged = IORING_SETUP_TASKRUN_FLAG | IORING_SETUP_SUBMIT_ALL;
  switch (plan.task_work) {
    case TaskWork::interrupting:
      return 0;
    case TaskWork::cooperative:
      return IORING_SETUP_COOP_TASKRUN | kFlagged;
    case TaskWork::deferred:
      return IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN | kFlagged |
             (plan.options.zero_copy_receive ? IORING_SETUP_CQE32 : 0);
    case TaskWork::kernel_thread:
      return IORING_SETUP_SQPOLL;
  }
  std::unreachable();
}

}  // namespace

Result<std::unique_ptr<RingBackend>> RingBackend::create(const Plan& plan) {
  auto room = Poller::create();
  FERRINGS_TRY(room);
  auto ring = RingQueue::make_ring(plan.options.queue_depth, setup_flags(plan));
  FERRINGS_TRY(ring);
  return std::make_unique<RingBackend>(std::move(*ring), std::move(*room));
}

Result<RingBackend*> RingBackend::of(Loop& loop) {
  if (auto* ring = dynamic_cast<RingBackend*>(&loop.backend())) return ring;
  return failure("backend", EOPNOTSUPP, "this needs io_uring, and the loop runs on epoll");
}

RingBackend::RingBackend(Ring ring, Poller room)
    : room_(std::move(room)), queue_(std::move(ring)), resources_(queue_) {}

io_uring_sqe& RingBackend::prepare(Token token) {
  io_uring_sqe& entry = queue_.next_entry();
  entry.user_data = token;
  return entry;
}

void RingBackend::connect(Token token, int fd, const SocketAddress& address) {
  io_uring_prep_connect(&prepare(token), fd, address.get(), address.size());
}

void RingBackend::await_input(Token token, int fd) {
  io_uring_prep_poll_add(&prepare(token), fd, POLLIN);
}

void RingBackend::await_room(Token token, int fd) {
  room_.wait(token, fd, Poller::Direction::room, early_);
  watch_for_room();
}

void RingBackend::watch_for_room() {
  if (room_.has_waits() && !std::exchange(room_polled_, true)) await_input(kRoom, room_.fd());
}

void RingBackend::send(Token token, int fd, const Send& what) {
  io_uring_sqe& entry = prepare(token);
  const iovec& first = what.pieces.front();
  if (what.zero_copy) {
    io_uring_prep_send_zc(&entry, fd, first.iov_base, first.iov_len, 0,
                          what.report_copying ? abi::kSendZcReportUsage : 0);
    if (what.registered_index) {
      entry.ioprio |= IORING_RECVSEND_FIXED_BUF;
      entry.buf_index = *what.registered_index;
    }
  } else if (what.pieces.size() == 1) {
    io_uring_prep_send(&entry, fd, first.iov_base, first.iov_len, 0);
  } else {
    Gathered& kept = gathered_.emplace_back();
    kept.pieces.assign(what.pieces.begin(), what.pieces.end());
    kept.message = {.msg_iov = kept.pieces.data(),
                    .msg_iovlen = static_cast<decltype(msghdr::msg_iovlen)>(kept.pieces.size())};
    io_uring_prep_sendmsg(&entry, fd, &kept.message, 0);
  }
  entry.msg_flags = static_cast<uint32_t>(send_flags(what));
}

void RingBackend::read_file(Token token, int file, uint64_t offset, std::span<std::byte> into) {
  resources_.limit_workers();
  io_uring_prep_read(&prepare(token), file, into.data(), static_cast<unsigned>(into.size()),
                     offset);
}

void RingBackend::accept_all(Token token, int listener) {
  io_uring_sqe& entry = prepare(token);
  io_uring_prep_accept(&entry, listener, nullptr, nullptr, SOCK_CLOEXEC);
  entry.ioprio = IORING_ACCEPT_MULTISHOT;
}

void RingBackend::identify(Token token, int fd, std::span<std::byte> address) {
  io_uring_sqe& entry = prepare(token);
  entry.opcode = IORING_OP_URING_CMD;
  entry.fd = fd;
  entry.cmd_op = abi::kSocketCommandGetsockopt;
  const std::array<uint32_t, 2> option{SOL_SOCKET, SO_PEERNAME};
  std::memcpy(&entry.addr, option.data(), sizeof option);
  entry.addr3 = reinterpret_cast<uintptr_t>(address.data());
  entry.file_index = static_cast<uint32_t>(address.size());
}

void RingBackend::cancel(Token token, int fd) {
  if (!room_.cancel(token, fd, early_)) io_uring_prep_cancel64(&prepare_unwatched(), token, 0);
}

void RingBackend::close(int fd) {
  room_.forget(fd);
  io_uring_prep_close(&prepare_unwatched(), fd);
}

Result<std::unique_ptr<ReceiveSource>> RingBackend::make_receive_source(Plan& plan) {
  return make_provided_buffers(*this, plan);
}

Result<uint16_t> RingBackend::register_buffer(std::span<std::byte> memory) {
  return resources_.register_buffer(memory);
}

void RingBackend::unregister_buffer(uint16_t index) {
  resources_.unregister_buffer(index);
}

void RingBackend::wake_at(TimePoint deadline) {
  if (deadline >= wake_deadline_) return;
  const timespec time = to_timespec(deadline);
  wake_time_ = {time.tv_sec, time.tv_nsec};
  if (wake_deadline_ == TimePoint::max()) {
    io_uring_prep_timeout(&prepare(kTimer), &wake_time_, 0, IORING_TIMEOUT_ABS);
  } else {
    // If it has fired meanwhile, its completion wakes the loop, which then arms it again.
    io_uring_prep_timeout_update(&prepare_unwatched(), &wake_time_, kTimer, IORING_TIMEOUT_ABS);
  }
  wake_deadline_ = deadline;
}

void RingBackend::submit(Wait wait) {
  queue_.submit(early_.empty() ? wait : Wait::no);
  if (!gathered_.empty() && !queue_.has_entries()) gathered_.clear();
}

size_t RingBackend::reap(std::span<Completion> into) {
  size_t count = 0;
  for (; count < into.size() && !early_.empty(); early_.pop_front()) into[count++] = early_.front();
  return count + reap_ring(into.subspan(count));
}

size_t RingBackend::reap_ring(std::span<Completion> into) {
  const size_t count = queue_.reap(into);
  for (const Completion& done : into.first(count)) {
    if (done.token == kTimer) wake_deadline_ = TimePoint::max();
    if (done.token != kRoom) continue;
    room_polled_ = false;
    room_.collect(Wait::no, early_);
    watch_for_room();
  }
  return count;
}

std::optional<Completion> RingBackend::reap_send(Token token) {
  submit(Wait::no);
  const auto known = static_cast<ptrdiff_t>(early_.size());
  std::array<Completion, 64> batch;
  while (const size_t count = reap_ring(batch)) {
    early_.insert(early_.end(), batch.begin(), batch.begin() + count);
  }
  const auto found = std::find_if(early_.begin() + known, early_.end(), [token](const auto& done) {
    return done.token == token && done.notice == Completion::Notice::none;
  });
  if (found == early_.end()) return std::nullopt;
  const Completion done = *found;
  early_.erase(found);
  return done;
}

}  // namespace ferrings
