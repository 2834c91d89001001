#include "ferrings/probe/trials/rig.h"

#include <fmt/core.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>

#include <cassert>
#include <chrono>
#include <cstring>

namespace ferrings::trials {
namespace {

using Clock = std::chrono::steady_clock;

// Loopback answers in microseconds. The margin is for a starved machine, where a false "no" would
// cost a server its fast path.
constexpr auto kPatience = std::chrono::milliseconds(1000);
constexpr unsigned kRingEntries = 8;
constexpr unsigned kCompletionEntries = 32;
constexpr uint64_t kCancelTag = 0xca;
constexpr int kBacklog = 8;

std::chrono::nanoseconds time_until(Clock::time_point deadline) {
  return std::max<std::chrono::nanoseconds>(deadline - Clock::now(), {});
}

Result<> wait_for(int fd, short events, const char* step) {
  const auto deadline = Clock::now() + kPatience;
  pollfd watched{.fd = fd, .events = events};
  while (true) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(time_until(deadline));
    const int ready = poll(&watched, 1, static_cast<int>(left.count()));
    if (ready > 0) return {};
    if (ready < 0 && errno != EINTR) return errno_failure("poll");
    if (left.count() == 0) return failure(step, ETIMEDOUT);
  }
}

Result<Fd> open_socket(int family) {
  Fd fd(socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!fd) return errno_failure("socket");
  // Both are conveniences: no delayed segments, and no TIME_WAIT sockets left behind.
  const int on = 1;
  const linger reset_on_close{.l_onoff = 1, .l_linger = 0};
  setsockopt(fd.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  setsockopt(fd.get(), SOL_SOCKET, SO_LINGER, &reset_on_close, sizeof reset_on_close);
  return fd;
}

Result<Fd> listen_on(const SocketAddress& address) {
  auto fd = open_socket(address.family());
  if (!fd) return fd;
  if (bind(fd->get(), address.get(), address.size()) != 0) return errno_failure("bind to loopback");
  if (::listen(fd->get(), kBacklog) != 0) return errno_failure("listen");
  // Old kernels answer EAGAIN instead of waiting when the ring accepts on a non-blocking socket.
  if (fcntl(fd->get(), F_SETFL, 0) != 0) return errno_failure("fcntl");
  return fd;
}

}  // namespace

Result<Loopback> Loopback::listen() {
  const sockaddr_in v4{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  const sockaddr_in6 v6{.sin6_family = AF_INET6, .sin6_addr = in6addr_loopback};
  auto fd = listen_on(SocketAddress(&v4, sizeof v4));
  if (!fd) {
    auto other = listen_on(SocketAddress(&v6, sizeof v6));
    if (!other) return std::unexpected(fd.error());
    fd = std::move(other);
  }
  const auto address = SocketAddress::local_of(fd->get());
  if (!address) return std::unexpected(address.error());
  Loopback loopback;
  loopback.listener_ = std::move(*fd);
  loopback.address_ = *address;
  return loopback;
}

Result<Fd> Loopback::dial() const {
  constexpr const char* kStep = "connect to loopback";
  auto fd = open_socket(address_.family());
  if (!fd) return fd;
  if (::connect(fd->get(), address_.get(), address_.size()) != 0 && errno != EINPROGRESS) {
    return errno_failure(kStep);
  }
  FERRINGS_TRY(wait_for(fd->get(), POLLOUT, kStep));
  int error = 0;
  socklen_t size = sizeof error;
  getsockopt(fd->get(), SOL_SOCKET, SO_ERROR, &error, &size);
  if (error != 0) return failure(kStep, error);
  return fd;
}

Result<Connection> Loopback::connect() const {
  auto far = dial();
  FERRINGS_TRY(far);
  FERRINGS_TRY(wait_for(listener(), POLLIN, "accept4"));
  Fd near(accept4(listener(), nullptr, nullptr, SOCK_CLOEXEC));
  if (!near) return errno_failure("accept4");
  return Connection{std::move(near), std::move(*far)};
}

std::string pattern(size_t size, uint32_t seed) {
  std::string text(size, '\0');
  uint32_t state = seed;
  for (char& letter : text) {
    state = state * 1664525U + 1013904223U;
    letter = static_cast<char>('0' + (state >> 26));
  }
  return text;
}

Result<> send_plain(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    FERRINGS_TRY(wait_for(fd, POLLOUT, "send"));
    const ssize_t sent = ::send(fd, bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent < 0) return errno_failure("send");
    bytes.remove_prefix(static_cast<size_t>(sent));
  }
  return {};
}

Result<> expect_plain(int fd, std::string_view expected, const char* step) {
  std::string actual(expected.size(), '\0');
  size_t filled = 0;
  while (filled < actual.size()) {
    FERRINGS_TRY(wait_for(fd, POLLIN, step));
    const ssize_t got = ::recv(fd, &actual[filled], actual.size() - filled, MSG_DONTWAIT);
    if (got < 0) return errno_failure(step);
    if (got == 0) break;
    filled += static_cast<size_t>(got);
  }
  actual.resize(filled);
  return expect_bytes(actual, expected, step);
}

Result<> expect_bytes(std::string_view actual, std::string_view expected, const char* step) {
  if (actual == expected) return {};
  return failure(step, EBADMSG,
                 fmt::format("the {} bytes that arrived are not the {} that were sent",
                             actual.size(), expected.size()));
}

Result<Rig> Rig::create(unsigned setup_flags) {
  auto memory = Mapping::anonymous(2 * page_size());
  FERRINGS_TRY(memory);
  auto ring = Ring::create(kRingEntries, setup_flags, kCompletionEntries);
  FERRINGS_TRY(ring);
  return Rig(std::move(*memory), std::move(*ring));
}

std::span<char> Rig::scratch() const {
  return {reinterpret_cast<char*>(memory_.data()), page_size()};
}

std::span<char> Rig::descriptor_page() const {
  return {reinterpret_cast<char*>(memory_.data()) + page_size(), page_size()};
}

io_uring_sqe* Rig::queue() {
  io_uring_sqe* entry = io_uring_get_sqe(ring_.get());
  assert(entry != nullptr);
  std::memset(entry, 0, sizeof *entry);
  return entry;
}

Result<> Rig::submit() {
  if (io_uring_sq_ready(ring_.get()) == 0) return {};
  const int rc = io_uring_submit(ring_.get());
  if (rc < 0) return failure("io_uring_enter", -rc);
  const bool polled = (ring_.get()->flags & IORING_SETUP_SQPOLL) != 0;
  if (rc == 0 && !polled) return failure("io_uring_enter", EIO, "it took no request");
  return {};
}

Result<Completion> Rig::next(const char* step) {
  FERRINGS_TRY(submit());
  const auto deadline = Clock::now() + kPatience;
  while (true) {
    const auto left = time_until(deadline).count();
    __kernel_timespec timeout{.tv_sec = left / 1'000'000'000, .tv_nsec = left % 1'000'000'000};
    io_uring_cqe* entry = nullptr;
    const int rc = io_uring_wait_cqe_timeout(ring_.get(), &entry, &timeout);
    if (rc == 0 && entry != nullptr) {
      const Completion done{entry->user_data, entry->res, entry->flags};
      io_uring_cqe_seen(ring_.get(), entry);
      return done;
    }
    if (rc < 0 && rc != -EINTR && rc != -ETIME) return failure("io_uring_enter", -rc);
    if (left == 0) return failure(step, ETIMEDOUT, "the request never completed");
  }
}

Result<Completion> Rig::next_success(const char* step) {
  auto done = next(step);
  if (done && done->result < 0) return failure(step, -done->result);
  return done;
}

Result<int> Rig::cancel(uint64_t tag) {
  io_uring_sqe* entry = queue();
  io_uring_prep_cancel64(entry, tag, 0);
  entry->user_data = kCancelTag;
  int last_result = 0;
  bool answered = false;
  bool ended = false;
  while (!answered || !ended) {
    const auto done = next("ASYNC_CANCEL");
    FERRINGS_TRY(done);
    if (done->tag == kCancelTag) {
      answered = true;
    } else if (!done->more()) {
      ended = true;
      last_result = done->result;
    }
  }
  return last_result;
}

}  // namespace ferrings::trials
