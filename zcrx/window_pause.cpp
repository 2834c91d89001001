#include "ferrings/zcrx/window_pause.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>

#include "ferrings/probe/kernel/abi.h"

namespace ferrings {
namespace {

// Most pauses end before this much has arrived, and then cost no system call.
constexpr size_t kBriefPauseBytes = size_t{64} * 1024;
// Below one segment the peer would stop sending, and back off for minutes.
constexpr int kNarrowWindowSegments = 2;
// Each repeat moves another window to the heap.
constexpr uint8_t kMostRepeats = 3;

// These fail only on a socket that is already dead, which its receive reports.
int get_option(int fd, int level, int name) {
  int value = 0;
  socklen_t size = sizeof(value);
  getsockopt(fd, level, name, &value, &size);
  return value;
}

void set_option(int fd, int level, int name, int value) {
  setsockopt(fd, level, name, &value, sizeof(value));
}

// The kernel doubles what it is given. Only the forced option may exceed rmem_max, as autotuning
// does, but it needs the privilege that the process may have dropped since it registered.
void set_buffer_bytes(int fd, int bytes) {
  const int half = bytes / 2;
  if (setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &half, sizeof(half)) == 0) return;
  set_option(fd, SOL_SOCKET, SO_RCVBUF, half);
}

struct Inflow {
  int promised_bytes = 0;  // Unread, or within the window that the peer has seen.
  int segment_bytes = 0;
};

Inflow inflow_of(int fd) {
  abi::TcpInfo info{};
  socklen_t size = sizeof(info);
  getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &size);
  int unread = 0;
  ioctl(fd, FIONREAD, &unread);
  return {unread + static_cast<int>(info.rcv_wnd), static_cast<int>(info.advmss)};
}

}  // namespace

bool WindowPause::keeps_reading(size_t held_bytes) {
  if (stage_ == Stage::brief && held_bytes >= kBriefPauseBytes) narrow(held_bytes);
  if (stage_ == Stage::narrowed && held_bytes >= park_at_bytes_ && !narrow_again(held_bytes))
    park();
  return stage_ != Stage::parked;
}

void WindowPause::narrow(size_t held_bytes) {
  const Inflow inflow = inflow_of(fd_);
  old_window_clamp_ = get_option(fd_, IPPROTO_TCP, TCP_WINDOW_CLAMP);
  old_buffer_bytes_ = get_option(fd_, SOL_SOCKET, SO_RCVBUF);
  old_buffer_locks_ = get_option(fd_, SOL_SOCKET, abi::kSocketBufferLock);
  // Autotuning would widen the window again.
  set_option(fd_, SOL_SOCKET, abi::kSocketBufferLock,
             old_buffer_locks_ | abi::kSocketReceiveBufferLock);
  set_option(fd_, IPPROTO_TCP, TCP_WINDOW_CLAMP, kNarrowWindowSegments * inflow.segment_bytes);
  park_at_bytes_ = held_bytes + static_cast<size_t>(inflow.promised_bytes);
  stage_ = Stage::narrowed;
}

// The kernel resets the clamp whenever the overhead of a segment changes. Parking then would leave
// a whole window in the area.
bool WindowPause::narrow_again(size_t held_bytes) {
  const Inflow inflow = inflow_of(fd_);
  const int window = kNarrowWindowSegments * inflow.segment_bytes;
  const auto promised = static_cast<size_t>(inflow.promised_bytes);
  if (promised <= kBriefPauseBytes + static_cast<size_t>(window) || repeats_ == kMostRepeats) {
    return false;
  }
  ++repeats_;
  set_option(fd_, IPPROTO_TCP, TCP_WINDOW_CLAMP, window);
  park_at_bytes_ = held_bytes + promised;
  return true;
}

// A narrow window still slides until the buffer is full. The buffer keeps room for what was
// promised, with its overhead, since a dropped segment would make the peer back off.
void WindowPause::park() {
  const Inflow inflow = inflow_of(fd_);
  const int64_t needed =
      2 * int64_t{std::max(inflow.promised_bytes, kNarrowWindowSegments * inflow.segment_bytes)};
  set_buffer_bytes(fd_, static_cast<int>(std::min<int64_t>(needed, old_buffer_bytes_)));
  stage_ = Stage::parked;
}

void WindowPause::end() {
  if (stage_ == Stage::brief) return;
  if (stage_ == Stage::parked) set_buffer_bytes(fd_, old_buffer_bytes_);
  set_option(fd_, SOL_SOCKET, abi::kSocketBufferLock, old_buffer_locks_);
  set_option(fd_, IPPROTO_TCP, TCP_WINDOW_CLAMP, old_window_clamp_);
}

}  // namespace ferrings
