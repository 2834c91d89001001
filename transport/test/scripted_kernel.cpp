#include "ferrings/transport/test/scripted_kernel.h"

#include <gtest/gtest.h>
#include <poll.h>

#include <algorithm>

#include "ferrings/probe/kernel/abi.h"

namespace ferrings::test {
namespace {

// Far above any real descriptor, so that closing one for real is harmless.
constexpr int kFirstDescriptor = 1 << 28;

TimePoint deadline_at(uint64_t address) {
  const auto* time = reinterpret_cast<const __kernel_timespec*>(address);
  return TimePoint(std::chrono::seconds(time->tv_sec) + std::chrono::nanoseconds(time->tv_nsec));
}

std::string bytes_of(const io_uring_sqe& entry) {
  if (entry.opcode != IORING_OP_SENDMSG) return {reinterpret_cast<char*>(entry.addr), entry.len};
  const auto* message = reinterpret_cast<const msghdr*>(entry.addr);
  std::string bytes;
  for (const iovec& piece : std::span(message->msg_iov, message->msg_iovlen)) {
    bytes.append(static_cast<char*>(piece.iov_base), piece.iov_len);
  }
  return bytes;
}

}  // namespace

Fd ScriptedKernel::open_socket() {
  const int fd = kFirstDescriptor + static_cast<int>(sockets_.size());
  sockets_[fd] = {};
  return Fd(fd);
}

size_t ScriptedKernel::requests_seen(uint8_t opcode) const {
  return seen_.contains(opcode) ? seen_.at(opcode) : 0;
}

void ScriptedKernel::complete(uint64_t user_data, int result, uint32_t flags) {
  done_.push_back({user_data, result, flags});
}

void ScriptedKernel::submit(Wait wait) {
  for (; !submitted_.empty(); submitted_.pop_front()) start(submitted_.front());
  waiting_.remove_if([this](const io_uring_sqe& entry) { return progress(entry); });
  if (!waiting_.empty() && chance(habits_.delay)) {
    waiting_.splice(waiting_.end(), waiting_, waiting_.begin());
  }
  notify();
  if (wait == Wait::for_completion && done_.empty()) advance(std::chrono::milliseconds(1));
  if (timeout_ && timeout_->first <= now_) complete(std::exchange(timeout_, {})->second, -ETIME);
}

size_t ScriptedKernel::reap(std::span<Completion> into) {
  size_t count = std::min(into.size(), done_.size());
  if (count > 0 && chance(habits_.delay)) count = up_to(count);
  for (Completion& completion : into.first(count)) {
    completion = done_.front();
    done_.pop_front();
  }
  return count;
}

void ScriptedKernel::start(const io_uring_sqe& entry) {
  ++seen_[entry.opcode];
  switch (entry.opcode) {
    case IORING_OP_TIMEOUT:
      EXPECT_FALSE(timeout_) << "a second timeout";
      timeout_ = {deadline_at(entry.addr), entry.user_data};
      return;
    case IORING_OP_TIMEOUT_REMOVE:
      if (timeout_) timeout_->first = deadline_at(entry.addr2);
      break;
    case IORING_OP_ASYNC_CANCEL:
      cancel(entry);
      break;
    case IORING_OP_CLOSE:
      EXPECT_FALSE(std::exchange(socket(entry.fd).closed, true)) << "closed twice";
      EXPECT_EQ(std::ranges::count(waiting_, entry.fd, &io_uring_sqe::fd), 0) << "closed in use";
      break;
    case IORING_OP_PROVIDE_BUFFERS:
      for (uint32_t i = 0; i < static_cast<uint32_t>(entry.fd); ++i) {
        groups_[entry.buf_group].classic.push_back(
            {reinterpret_cast<char*>(entry.addr) + (size_t{i} * entry.len), entry.len,
             static_cast<uint16_t>(entry.off + i)});
      }
      break;
    case IORING_OP_REMOVE_BUFFERS:
      groups_.erase(entry.buf_group);
      break;
    default:
      EXPECT_FALSE(socket(entry.fd).closed) << "a request on a closed descriptor";
      waiting_.push_back(entry);
      return;
  }
  complete(entry.user_data, 0);
}

void ScriptedKernel::cancel(const io_uring_sqe& entry) {
  const auto target = std::ranges::find(waiting_, entry.addr, &io_uring_sqe::user_data);
  if (target == waiting_.end() || chance(habits_.missed_cancel)) return;
  complete(target->user_data, -ECANCELED);
  waiting_.erase(target);
}

bool ScriptedKernel::progress(const io_uring_sqe& entry) {
  Socket& target = socket(entry.fd);
  const bool readable = !target.incoming.empty() || target.peer_ended || target.peer_reset;
  if (entry.opcode == IORING_OP_POLL_ADD) {
    if (readable) complete(entry.user_data, POLLIN);
    return readable;
  }
  const bool receives = entry.opcode == IORING_OP_RECV;
  const bool ready = receives ? readable : target.window > 0 || target.peer_reset;
  if ((entry.msg_flags & MSG_DONTWAIT) != 0) {
    if (!ready) complete(entry.user_data, -EAGAIN);
    if (!ready) return true;
  } else if (!ready || chance(habits_.delay)) {
    return false;
  }
  return receives ? receive(entry, target) : send(entry, target);
}

bool ScriptedKernel::receive(const io_uring_sqe& entry, Socket& from) {
  if (from.incoming.empty()) {
    complete(entry.user_data, from.peer_reset ? -ECONNRESET : 0);
    return true;
  }
  if ((entry.flags & IOSQE_BUFFER_SELECT) != 0) {
    // A multishot goes round for as long as it finds data.
    do {
      if (receive_into_buffers(entry, from)) return true;
    } while (!from.incoming.empty() && !chance(habits_.delay / 8));
    return false;
  }
  const size_t count = from.incoming.copy(reinterpret_cast<char*>(entry.addr), entry.len);
  from.incoming.erase(0, count);
  complete(entry.user_data, static_cast<int>(count));
  return true;
}

bool ScriptedKernel::receive_into_buffers(const io_uring_sqe& entry, Socket& from) {
  BufferGroup& group = groups_.at(entry.buf_group);
  std::optional<Buffer> buffer = take_buffer(group);
  if (!buffer) {
    complete(entry.user_data, -ENOBUFS);
    return true;
  }
  const uint32_t first = buffer->id;
  size_t total = 0;
  while (buffer) {
    const size_t count = from.incoming.copy(buffer->data, buffer->size);
    from.incoming.erase(0, count);
    total += count;
    const bool bundles = (entry.ioprio & abi::kRecvSendBundle) != 0 && !from.incoming.empty();
    buffer = bundles && !chance(habits_.delay) ? take_buffer(group) : std::nullopt;
  }
  const bool more = (entry.ioprio & IORING_RECV_MULTISHOT) != 0 && !chance(habits_.early_end);
  complete(entry.user_data, static_cast<int>(total),
           IORING_CQE_F_BUFFER | first << IORING_CQE_BUFFER_SHIFT | (more ? IORING_CQE_F_MORE : 0));

  // The real kernel posts some completions late, so buffers come back out of order.
  if (done_.size() >= 2 && chance(habits_.delay)) {
    Completion& before = done_[done_.size() - 2];
    if (before.user_data >> 16 != entry.user_data >> 16) std::swap(before, done_.back());
  }
  return !more;
}

std::optional<ScriptedKernel::Buffer> ScriptedKernel::take_buffer(BufferGroup& group) {
  if (group.ring != nullptr) {
    if (group.head == group.ring->resv) return std::nullopt;
    const io_uring_buf& entry = group.ring[group.head++ % group.entries];
    return Buffer{reinterpret_cast<char*>(entry.addr), entry.len, entry.bid};
  }
  if (group.classic.empty()) return std::nullopt;
  const Buffer buffer = group.classic.front();
  group.classic.pop_front();
  return buffer;
}

bool ScriptedKernel::send(const io_uring_sqe& entry, Socket& to) {
  EXPECT_FALSE(to.shut_down) << "a send after the FIN";
  const bool zero_copy = entry.opcode == IORING_OP_SEND_ZC;
  std::string bytes = bytes_of(entry);
  int result = 0;
  if (to.peer_reset || (zero_copy && chance(habits_.zero_copy_enomem))) {
    result = to.peer_reset ? -EPIPE : -ENOMEM;
    bytes.clear();
  } else {
    bytes.resize(std::min({bytes.size(), to.window, habits_.send_bytes_max}));
    if (chance(habits_.delay)) bytes.resize(up_to(bytes.size()));
    to.wire += bytes;
    to.window -= bytes.size();
    result = static_cast<int>(bytes.size());
  }
  complete(entry.user_data, result, zero_copy ? IORING_CQE_F_MORE : 0);
  if (zero_copy) {
    notifications_.push_back(
        {entry.user_data, entry.fd, reinterpret_cast<char*>(entry.addr), bytes});
  }
  return true;
}

void ScriptedKernel::notify() {
  notifications_.remove_if([this](const Notification& due) {
    const Socket& owner = socket(due.fd);
    const bool dropped = owner.closed && owner.resets_on_close;
    if (!dropped && (owner.withholds_notifications || chance(habits_.delay))) return false;
    EXPECT_TRUE(due.as_sent == std::string_view(due.data, due.as_sent.size()))
        << "memory was reused before its zero-copy notification";
    complete(due.user_data, 0, IORING_CQE_F_NOTIF);
    return true;
  });
}

int ScriptedKernel::register_resource(unsigned opcode, const void* argument, unsigned /*count*/) {
  const auto* ring = static_cast<const io_uring_buf_reg*>(argument);
  if (opcode == IORING_REGISTER_PBUF_RING) {
    groups_[ring->bgid] = {reinterpret_cast<io_uring_buf*>(ring->ring_addr), ring->ring_entries};
  } else if (opcode == IORING_UNREGISTER_PBUF_RING) {
    groups_.erase(ring->bgid);
  }
  return 0;
}

int ScriptedKernel::shut_down_sending(int fd) {
  Socket& target = socket(fd);
  if (target.peer_reset) return ENOTCONN;
  target.shut_down = true;
  return 0;
}

}  // namespace ferrings::test
