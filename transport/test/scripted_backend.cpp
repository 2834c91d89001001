#include "ferrings/transport/test/scripted_backend.h"

#include <gtest/gtest.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>

namespace ferrings::test {

// A pool that runs dry, as provided buffers do. Each completion takes the oldest filled buffer of
// its socket.
class ScriptedBackend::Buffers final : public ReceiveSource {
 public:
  Buffers(ScriptedBackend& backend, const Plan& plan)
      : multishot(plan.multishot_recv),
        backend_(backend),
        size_(plan.options.buffer_size),
        free_(plan.options.buffer_count) {}

  void start(Token token, int fd) override { backend_.add({Kind::receive, token, fd, {}, this}); }

  int fill(int fd, std::string& incoming) {
    if (free_ == 0) return -ENOBUFS;
    --free_;
    const std::string& buffer = filled_[fd].emplace_back(incoming, 0, size_);
    incoming.erase(0, buffer.size());
    return static_cast<int>(buffer.size());
  }

  int consume(const Completion& done, int fd, Sink& sink, Counters& /*counters*/) override {
    if (done.result <= 0) return done.result;
    std::deque<std::string>& buffers = filled_.at(fd);
    sink.receive(std::as_bytes(std::span(buffers.front())));
    buffers.pop_front();
    ++consumed_;
    return done.result;
  }

  [[nodiscard]] bool is_shortage(int error) const override { return error == ENOBUFS; }
  size_t replenish(bool /*starved*/) override { return free_ += std::exchange(consumed_, 0); }

  bool multishot;

 private:
  ScriptedBackend& backend_;
  size_t size_;
  size_t free_;
  size_t consumed_ = 0;
  std::map<int, std::deque<std::string>> filled_;
};

Fd ScriptedBackend::open_socket() {
  Fd fd(eventfd(0, EFD_CLOEXEC));
  open_[fd.get()] = &sockets_.emplace_back();
  return fd;
}

void ScriptedBackend::add(Request request) {
  EXPECT_TRUE(open_.contains(request.fd)) << "a request on a closed descriptor";
  waiting_.push_back(std::move(request));
  unsubmitted_ = true;
}

void ScriptedBackend::connect(Token token, int /*fd*/, const SocketAddress& /*address*/) {
  done_.push_back({token, -ECONNREFUSED});
}

void ScriptedBackend::send(Token token, int fd, const Send& what) {
  add({what.zero_copy ? Kind::zero_copy_send : Kind::send,
       token,
       fd,
       {what.pieces.begin(), what.pieces.end()}});
}

void ScriptedBackend::read_file(Token token, int file, uint64_t offset, std::span<std::byte> into) {
  waiting_.push_back({Kind::read_file, token, file, {{into.data(), into.size()}}, nullptr, offset});
  unsubmitted_ = true;
}

// The file is read when the kernel gets to it, so one that has shrunk since ends early.
int ScriptedBackend::read_some(const Request& request) {
  if (chance(habits_.delay / 4)) return -EINTR;
  const iovec& into = request.pieces.front();
  const ssize_t count =
      pread(request.fd, into.iov_base, up_to(std::min(into.iov_len, habits_.read_bytes_max)),
            static_cast<off_t>(request.offset));
  return count < 0 ? -errno : static_cast<int>(count);
}

// A send never waits, so a cancel is always too late for it.
void ScriptedBackend::cancel(Token token, int /*fd*/) {
  const auto target = std::ranges::find(waiting_, token, &Request::token);
  if (target == waiting_.end() || target->kind >= Kind::send || chance(habits_.missed_cancel))
    return;
  done_.push_back({token, -ECANCELED});
  waiting_.erase(target);
}

void ScriptedBackend::close(int fd) {
  EXPECT_EQ(std::ranges::count(waiting_, fd, &Request::fd), 0) << "closed in use";
  Socket& closing = socket(fd);
  closing.closed = true;
  // Unread input turns a close into a reset.
  if (closing.resets_on_close || !closing.incoming.empty()) closing.lose_unacknowledged();
  open_.erase(fd);
  ::close(fd);
}

Result<std::unique_ptr<ReceiveSource>> ScriptedBackend::make_receive_source(Plan& plan) {
  return std::make_unique<Buffers>(*this, plan);
}

void ScriptedBackend::submit(Wait wait) {
  unsubmitted_ = false;
  waiting_.remove_if([this](const Request& request) { return progress(request); });
  if (!waiting_.empty() && chance(habits_.delay)) {
    waiting_.splice(waiting_.end(), waiting_, waiting_.begin());
  }
  notify();
  acknowledge();
  if (wait == Wait::for_completion && done_.empty()) advance(std::chrono::milliseconds(1));
}

size_t ScriptedBackend::reap(std::span<Completion> into) {
  size_t count = std::min(into.size(), done_.size());
  if (count > 0 && chance(habits_.delay)) count = up_to(count);
  for (Completion& completion : into.first(count)) {
    completion = done_.front();
    done_.pop_front();
  }
  return count;
}

bool ScriptedBackend::progress(const Request& request) {
  if (chance(habits_.delay)) return false;
  if (request.kind == Kind::read_file) {
    done_.push_back({request.token, read_some(request)});
    return true;
  }
  Socket& target = socket(request.fd);
  const bool readable = !target.incoming.empty() || target.peer_ended || target.peer_reset;
  switch (request.kind) {
    case Kind::input:
    case Kind::room:
      if (request.kind == Kind::input ? !readable : target.window == 0 && !target.peer_reset)
        return false;
      done_.push_back({request.token});
      return true;
    case Kind::receive:
      return readable && receive(request, target);
    case Kind::send:
      done_.push_back({request.token, send_now(request.fd, {request.pieces})});
      return true;
    case Kind::zero_copy_send:
      send_zero_copy(request);
      return true;
    case Kind::read_file:
      break;
  }
  std::unreachable();
}

// A multishot goes round for as long as it finds data.
bool ScriptedBackend::receive(const Request& request, Socket& from) {
  if (from.incoming.empty()) {
    done_.push_back({request.token, from.peer_reset ? -ECONNRESET : 0});
    return true;
  }
  do {
    const int result = request.buffers->fill(request.fd, from.incoming);
    const bool more = result > 0 && request.buffers->multishot && !chance(habits_.early_end);
    done_.push_back({request.token, result, more});
    if (!more) return true;
  } while (!from.incoming.empty() && !chance(habits_.delay / 8));
  return false;
}

int ScriptedBackend::receive_now(int fd, std::span<std::byte> into) {
  Socket& from = socket(fd);
  if (from.incoming.empty()) return from.peer_reset ? -ECONNRESET : (from.peer_ended ? 0 : -EAGAIN);
  const size_t count = from.incoming.copy(reinterpret_cast<char*>(into.data()), into.size());
  from.incoming.erase(0, count);
  return static_cast<int>(count);
}

int ScriptedBackend::send_now(int fd, const Send& what) {
  Socket& to = socket(fd);
  ++sends_;
  EXPECT_FALSE(to.shut_down) << "a send after the FIN";
  if (to.peer_reset) return -EPIPE;
  if (to.window == 0) return -EAGAIN;
  std::string bytes;
  for (const iovec& piece : what.pieces)
    bytes.append(static_cast<char*>(piece.iov_base), piece.iov_len);
  bytes.resize(std::min({bytes.size(), to.window, habits_.send_bytes_max}));
  if (chance(habits_.delay)) bytes.resize(up_to(bytes.size()));
  to.wire += bytes;
  to.window -= bytes.size();
  if (habits_.late_acknowledgement > 0) to.unacknowledged += static_cast<uint32_t>(bytes.size());
  return static_cast<int>(bytes.size());
}

void ScriptedBackend::send_zero_copy(const Request& request) {
  const int result =
      chance(habits_.zero_copy_enomem) ? -ENOMEM : send_now(request.fd, {request.pieces});
  done_.push_back({request.token, result, true});
  const auto* data = static_cast<const char*>(request.pieces.front().iov_base);
  notifications_.push_back(
      {request.token, &socket(request.fd), data, {data, static_cast<size_t>(std::max(result, 0))}});
}

void ScriptedBackend::notify() {
  notifications_.remove_if([this](const Notification& due) {
    const bool dropped = due.socket->closed && due.socket->resets_on_close;
    if (!dropped && (due.socket->withholds_notifications || chance(habits_.delay))) return false;
    EXPECT_TRUE(due.as_sent == std::string_view(due.data, due.as_sent.size()))
        << "memory was reused before its zero-copy notification";
    done_.push_back({.token = due.token, .notice = Completion::Notice::released});
    return true;
  });
}

void ScriptedBackend::acknowledge() {
  if (habits_.late_acknowledgement == 0) return;
  for (Socket& sender : sockets_) {
    if (chance(habits_.late_acknowledgement)) continue;
    if (sender.unacknowledged == 0) sender.fin_unacknowledged = false;
    if (sender.unacknowledged > 0)
      sender.unacknowledged -= static_cast<uint32_t>(up_to(sender.unacknowledged));
  }
}

int ScriptedBackend::shut_down_sending(int fd) {
  Socket& target = socket(fd);
  if (target.peer_reset) return -ENOTCONN;
  target.shut_down = true;
  target.fin_unacknowledged = habits_.late_acknowledgement > 0;
  return 0;
}

}  // namespace ferrings::test
