#include "ferrings/transport/stream/sender.h"

#include <algorithm>
#include <array>
#include <cassert>

namespace ferrings {
namespace {

// Below this, pinning pages and waiting for the notification costs more than the copy.
constexpr size_t kLargeSendBytes = size_t{64} * 1024;
// A zero-copy send is charged to RLIMIT_MEMLOCK in full.
constexpr size_t kLongestZeroCopyBytes = size_t{1} << 20;
// Fewer than there are tags. Beyond it, sends copy until notifications catch up.
constexpr size_t kMostUnnotified = 255;

// The pieces of one send.
class Gathering {
 public:
  // Returns how much of `bytes` it took.
  size_t add(Bytes bytes) {
    const size_t count = std::min(bytes.size(), kMostBytes - bytes_);
    if (count == 0 || count_ == pieces_.size()) return 0;
    pieces_[count_++] = {const_cast<std::byte*>(bytes.data()), count};
    bytes_ += count;
    return count;
  }
  void add(const Outbox& outbox) {
    outbox.visit_unsent([this](Bytes run) { return add(run) == run.size(); });
  }

  [[nodiscard]] std::span<const iovec> pieces() const { return {pieces_.data(), count_}; }
  [[nodiscard]] size_t bytes() const { return bytes_; }

 private:
  static constexpr size_t kMostBytes = size_t{1} << 30;  // A result is an int.

  std::array<iovec, 64> pieces_;
  size_t count_ = 0;
  size_t bytes_ = 0;
};

}  // namespace

bool Sender::needs_requests() const {
  const Plan& plan = shared_.plan;
  return zero_copy_ != ZeroCopy::never &&
         (plan.registered_send || plan.zero_copy_send != ZeroCopySend::off);
}

void Sender::start(Token token, int fd, bool ending) {
  assert(!in_flight());
  const Outbox::Front front = outbox_.front();
  in_flight_ = choose_kind(front);
  if (in_flight_ == Kind::copying) {
    start_copying(token, fd, ending);
  } else if (in_flight_ == Kind::room) {
    shared_.backend.await_room(token, fd);
  } else if (in_flight_ == Kind::file) {
    front.file->start(shared_.backend, token, fd);
  } else {
    start_zero_copy(token, fd, front.bytes);
  }
}

Sender::Kind Sender::choose_kind(const Outbox::Front& front) {
  if (blocked_) return Kind::room;
  if (front.file != nullptr) return Kind::file;
  if (zero_copy_ == ZeroCopy::skip_once) {
    zero_copy_ = ZeroCopy::allowed;
    return Kind::copying;
  }
  if (!needs_requests() || (unnotified_ && unnotified_->size() >= kMostUnnotified)) {
    return Kind::copying;
  }
  const Plan& plan = shared_.plan;
  const bool always = plan.zero_copy_send == ZeroCopySend::always;
  // A registered send covers one buffer, so a longer queue leaves sooner when it is gathered.
  if (plan.registered_send && front.pooled &&
      (always || front.bytes.size() == outbox_.unsent_bytes())) {
    return Kind::registered;
  }
  const bool large =
      plan.zero_copy_send == ZeroCopySend::large && front.bytes.size() >= kLargeSendBytes;
  return always || large ? Kind::zero_copy : Kind::copying;
}

void Sender::start_copying(Token token, int fd, bool ending) {
  Gathering gathering;
  gathering.add(outbox_);
  requested_bytes_ = static_cast<uint32_t>(gathering.bytes());
  const bool last = ending && gathering.bytes() == outbox_.unsent_bytes();
  shared_.backend.send(token, fd, {.pieces = gathering.pieces(), .fin_follows = last});
}

void Sender::start_zero_copy(Token token, int fd, Bytes front) {
  requested_bytes_ = static_cast<uint32_t>(std::min(front.size(), kLongestZeroCopyBytes));
  const iovec piece{const_cast<std::byte*>(front.data()), requested_bytes_};
  Backend::Send send{
      .pieces = {&piece, 1}, .zero_copy = true, .report_copying = shared_.plan.zero_copy_report};
  if (in_flight_ == Kind::registered) {
    send.registered_index = shared_.pool.registered_index();
    ++shared_.counters.registered_send_requests;
  }
  if (shared_.plan.zero_copy_send != ZeroCopySend::off) ++shared_.counters.zero_copy_send_requests;
  shared_.backend.send(token, fd, send);
}

int Sender::send_now(int fd, Bytes& more, bool ending) {
  while (has_room()) {
    Gathering gathering;
    gathering.add(outbox_);
    const size_t queued = gathering.bytes();
    const bool whole = queued == outbox_.unsent_bytes();
    if (whole) gathering.add(more);
    if (gathering.bytes() == 0) break;

    const int result = shared_.backend.send_now(
        fd, {.pieces = gathering.pieces(), .fin_follows = ending && whole});
    if (result < 0 && result != -EAGAIN) return -result;
    const auto count = static_cast<size_t>(std::max(result, 0));
    blocked_ = count < gathering.bytes();
    if (count > queued) {
      // Only to keep the offsets: bytes that are sent are never read again.
      outbox_.borrow(more.first(count - queued));
      more = more.subspan(count - queued);
    }
    count_sent(Kind::copying, count);
    release();
  }
  return 0;
}

int Sender::complete(uint8_t tag, const Completion& done) {
  int error = 0;
  if (done.notice != Completion::Notice::none) {
    complete_notification(tag, done);
  } else if (const Kind kind = std::exchange(in_flight_, Kind::none); kind == Kind::room) {
    blocked_ = false;
    if (done.result < 0 && done.result != -ECANCELED) error = -done.result;
  } else {
    error = kind == Kind::file ? complete_file(done.result) : complete_send(kind, done);
  }
  release();
  return error;
}

int Sender::complete_send(Kind kind, const Completion& done) {
  if (done.more) {
    if (!unnotified_) unnotified_ = std::make_unique<std::deque<Unnotified>>();
    unnotified_->push_back({outbox_.sent(), tag_++, false});
  }
  const int error = -done.result;
  if (done.result >= 0 || error == EAGAIN) {
    const auto count = static_cast<size_t>(std::max(done.result, 0));
    blocked_ = count < requested_bytes_;
    count_sent(kind, count);
    return 0;
  }

  if (error == EINTR) return 0;
  if (kind == Kind::copying || error == ECANCELED) return error;
  Counters& counters = shared_.counters;
  if (kind == Kind::registered) ++counters.registered_send_errors;
  if (shared_.plan.zero_copy_send != ZeroCopySend::off) ++counters.zero_copy_send_errors;
  if (error == ENOMEM || error == ENOBUFS) {  // RLIMIT_MEMLOCK, or the socket's option memory.
    zero_copy_ = ZeroCopy::skip_once;
  } else if (error == EOPNOTSUPP) {  // A Unix socket.
    zero_copy_ = ZeroCopy::never;
  } else {
    return error;
  }
  return 0;
}

int Sender::complete_file(int result) {
  const FileSender::Progress progress = outbox_.front().file->complete(result);
  blocked_ = progress.blocked;
  count_sent(Kind::file, progress.sent);
  return progress.error;
}

void Sender::count_sent(Kind kind, size_t count) {
  Counters& counters = shared_.counters;
  outbox_.mark_sent(count);
  counters.bytes_sent += count;
  if (shared_.plan.registered_send && count > 0 && kind != Kind::registered && kind != Kind::file) {
    ++counters.fixed_send_buffer_misses;
    counters.fixed_send_buffer_miss_bytes += count;
  }
}

void Sender::complete_notification(uint8_t tag, const Completion& done) {
  assert(unnotified_);
  const auto entry = std::ranges::find(*unnotified_, tag, &Unnotified::tag);
  assert(entry != unnotified_->end());
  entry->notified = true;
  while (!unnotified_->empty() && unnotified_->front().notified) unnotified_->pop_front();

  const ZeroCopySend requested = shared_.plan.zero_copy_send;
  if (requested == ZeroCopySend::off) return;
  ++shared_.counters.zero_copy_send_notifications;
  if (done.notice != Completion::Notice::released_after_copying) return;
  ++shared_.counters.zero_copy_send_copied;
  // This route copies anyway, as loopback does, and a late copy costs more than an ordinary one.
  if (requested == ZeroCopySend::large) zero_copy_ = ZeroCopy::never;
}

void Sender::release() {
  const bool awaits_notifications = unnotified_ && !unnotified_->empty();
  outbox_.release_up_to(awaits_notifications ? unnotified_->front().offset : outbox_.sent());
}

}  // namespace ferrings
