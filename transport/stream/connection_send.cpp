#include <algorithm>

#include "ferrings/transport/loop/waiting_reads.h"
#include "ferrings/transport/stream/connection.h"
#include "ferrings/transport/stream/connection_group.h"

namespace ferrings {
namespace {

// What write_some() could not send is copied whole if the outbox then holds no more than this.
constexpr uint64_t kWholeRestBytes = uint64_t{1024} * 1024;
// Otherwise it keeps this much ready for the moment that the socket has room.
constexpr uint64_t kHeadStartBytes = uint64_t{64} * 1024;
// A zero-copy send needs memory of ours. It is filled in such pieces, while less than the second
// figure awaits the peer's acknowledgement.
constexpr size_t kZeroCopyPieceBytes = size_t{256} * 1024;
constexpr uint64_t kMostZeroCopyBytes = uint64_t{4} * 1024 * 1024;

}  // namespace

bool Connection::writable() const {
  return writing_ == Writing::open && phase_ <= Phase::open;
}

bool Connection::accepts_writes() const {
  return writable() && sender_.outbox().memory_bytes() < kOutboxLimitBytes;
}

bool Connection::write(Bytes bytes) {
  if (!accepts_writes()) return false;
  sender_.outbox().copy(bytes);
  request_flush();
  return true;
}

bool Connection::write_borrowed(Bytes bytes) {
  if (!accepts_writes()) return false;
  sender_.outbox().borrow(bytes);
  request_flush();
  return true;
}

Result<> Connection::write_file(Fd file, uint64_t offset, uint64_t length) {
  if (!accepts_writes()) return failure("sendfile", writable() ? ENOBUFS : EPIPE);
  FERRINGS_TRY(let_reads_wait(file.get()));
  sender_.outbox().add_file(std::make_unique<FileSender>(std::move(file), offset, length), length);
  request_flush();
  return {};
}

size_t Connection::write_some(Bytes bytes) {
  if (!accepts_writes()) return 0;
  Outbox& outbox = sender_.outbox();
  Bytes rest = bytes;
  const auto copy = [&](uint64_t most) {
    const size_t count = std::min<uint64_t>(rest.size(), most);
    outbox.copy(rest.first(count));
    rest = rest.subspan(count);
  };
  while (sender_.needs_requests() && !rest.empty() && may_send_now() &&
         buffered_bytes() < kMostZeroCopyBytes) {
    copy(kZeroCopyPieceBytes);
    send_now(Caller::loop_thread);
  }
  if (may_send_now()) note_direct_send(sender_.send_now(fd(), rest, false));

  const uint64_t waiting = outbox.unsent_bytes();
  copy(waiting + rest.size() <= kWholeRestBytes
           ? rest.size()
           : kHeadStartBytes - std::min(waiting, kHeadStartBytes));
  request_flush();
  return bytes.size() - rest.size();
}

bool Connection::may_send_now() const {
  return phase_ > Phase::connecting && phase_ <= Phase::closing && writing_ <= Writing::ending &&
         sender_.has_room();
}

void Connection::send_now(Caller caller) {
  const Outbox& outbox = sender_.outbox();
  while (caller == Caller::loop_thread && sender_.needs_requests() && may_send_now() &&
         outbox.unsent_bytes() > 0 && outbox.front().file == nullptr) {
    const Request request = start_send();
    if (const auto done = reap_send(request))
      note_direct_send(sender_.complete(request.tag, *done));
  }
  if (!may_send_now()) return;
  Bytes nothing;
  if (outbox.unsent_bytes() > 0) {
    note_direct_send(sender_.send_now(fd(), nothing, writing_ == Writing::ending));
  }
  shut_down_if_sent();
}

// The handler may be the caller, so it hears of the outcome at the next flush.
void Connection::note_direct_send(int error) {
  drain_is_due_ = true;
  if (error != 0) fail_later({CloseReason::Cause::write, error});
  request_flush();
}

void Connection::fail_later(CloseReason reason) {
  writing_ = Writing::failed;
  reason_ = reason;
  request_flush();
}

void Connection::end() {
  if (writing_ != Writing::open) return;
  writing_ = Writing::ending;
  request_flush();
}

Handle::Request Connection::start_send() {
  const Request request{kSend, sender_.tag()};
  sender_.start(begin(request), fd(), writing_ == Writing::ending);
  return request;
}

void Connection::advance_sending() {
  if (std::exchange(drain_is_due_, false)) report_drain();
  if (phase_ > Phase::closing || writing_ == Writing::failed) return;
  if (sender_.outbox().unsent_bytes() > 0) {
    if (!sender_.in_flight()) start_send();
  } else if (phase_ == Phase::closing && reading_ == Reading::ended) {
    writing_ = Writing::shut;  // With the peer's end seen, the close is FIN enough.
  }
  shut_down_if_sent();
  if (writing_ == Writing::shut && phase_ == Phase::open && buffered_bytes() == 0) {
    writing_ = Writing::shut_reported;
    handler_->on_shutdown(*this);
  }
}

void Connection::complete_send(uint8_t tag, const Completion& done) {
  const uint64_t progress_before = sent_bytes() + released_bytes();
  if (const int error = sender_.complete(tag, done); error != 0) {
    fail({CloseReason::Cause::write, error});
    return;
  }
  if (phase_ != Phase::open && phase_ != Phase::closing) return;
  // Now rather than at the flush: the last send is corked until the FIN follows it.
  shut_down_if_sent();
  if (sent_bytes() + released_bytes() > progress_before) report_drain();
}

void Connection::report_drain() {
  last_activity_ = loop().now();
  handler_->on_drain(*this);
}

void Connection::shut_down_if_sent() {
  if (writing_ != Writing::ending || sender_.outbox().unsent_bytes() > 0) return;
  writing_ = Writing::shut;
  const int error = -backend().shut_down_sending(fd());
  // ENOTCONN follows a reset, which the receive reports by its own name.
  if (error != 0 && error != ENOTCONN) fail_later({CloseReason::Cause::shutdown, error});
}

}  // namespace ferrings
