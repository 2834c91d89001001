#include <algorithm>

#include "ferrings/transport/stream/connection.h"
#include "ferrings/transport/tls/layer.h"

namespace ferrings::tls {
namespace {

constexpr size_t kRecord = Session::kRecordBytes;
// write_some() encrypts this much for each send, for as long as the kernel takes it all.
constexpr size_t kSendBytes = 16 * kRecord;

}  // namespace

bool Layer::writable() const {
  return writing_ == Writing::open && below_.writable();
}

bool Layer::accepts_writes() const {
  return writable() && unsealed().size() < Connection::kOutboxLimitBytes;
}

bool Layer::write(Bytes bytes) {
  if (!accepts_writes()) return false;
  if (const size_t waiting = unsealed().size(); waiting > 0 && waiting < kRecord) {
    const Bytes filling = bytes.first(std::min(bytes.size(), kRecord - waiting));
    unsealed_.insert(unsealed_.end(), filling.begin(), filling.end());
    bytes = bytes.subspan(filling.size());
  }
  seal_waiting(kRecord);
  if (unsealed().empty()) bytes = seal(bytes, kRecord);
  unsealed_.insert(unsealed_.end(), bytes.begin(), bytes.end());
  request_flush();
  return true;
}

Result<> Layer::write_file(Fd /*file*/, uint64_t /*offset*/, uint64_t /*length*/) {
  return failure("sendfile", ENOTSUP, "TLS has to read what it sends");
}

size_t Layer::write_some(Bytes bytes) {
  size_t taken = 0;
  // A short write is taken whatever waits, so that the caller seldom has to keep one.
  const bool is_short = buffered_bytes() + bytes.size() <= kSendBytes;
  while (taken < bytes.size() && (is_short || buffered_bytes() == 0)) {
    const Bytes piece = bytes.subspan(taken, std::min(bytes.size() - taken, kSendBytes));
    if (!write(piece)) break;
    taken += piece.size();
    send_now(Caller::loop_thread);
  }
  return taken;
}

void Layer::send_now(Caller caller) {
  advance_writing();
  below_.send_now(caller);
}

bool Layer::may_seal() const {
  return established_ && writing_ < Writing::ended && !session_->in_handshake() &&
         below_.writable() && below_.buffered_bytes() < kMostSealedBytes;
}

Bytes Layer::seal(Bytes bytes, size_t fewest) {
  const size_t offered = bytes.size();
  while (bytes.size() >= fewest && may_seal()) {
    const Bytes record = bytes.first(std::min(bytes.size(), kRecord));
    if (!session_->write(record)) fail({CloseReason::Cause::write, EPROTO});
    if (!below_.writable()) break;
    bytes = bytes.subspan(record.size());
  }
  sealed_ += offered - bytes.size();
  if (bytes.size() < offered) add_mark();
  return bytes;
}

void Layer::seal_waiting(size_t fewest) {
  if (unsealed().size() < fewest) return;
  unsealed_from_ = unsealed_.size() - seal(unsealed(), fewest).size();
  // Seldom enough that each byte is moved a bounded number of times.
  if (unsealed_from_ < unsealed().size()) return;
  unsealed_ = std::vector(unsealed().begin(), unsealed().end());
  unsealed_from_ = 0;
}

void Layer::add_mark() {
  const auto unsent = std::ranges::upper_bound(marks_, below_.sent_bytes(), {}, &Mark::wire);
  if (unsent - marks_.begin() > marks_.end() - unsent) marks_.erase(marks_.begin(), unsent - 1);
  marks_.push_back({sealed_, below_.written_bytes()});
}

uint64_t Layer::sent_bytes() const {
  return (std::ranges::upper_bound(marks_, below_.sent_bytes(), {}, &Mark::wire) - 1)->plaintext;
}

void Layer::finish_with(Writing how) {
  if (writing_ == Writing::closed || (how == Writing::ending && writing_ != Writing::open)) return;
  if (writing_ == Writing::ended || !established_) {
    // No handshake can finish after our FIN.
    stop();
    below_.close();
    return;
  }
  writing_ = how;
  advance_writing();
  if (writing_ == Writing::closing) request_flush();
}

void Layer::advance_writing() {
  seal_waiting(1);
  if ((writing_ != Writing::ending && writing_ != Writing::closing) || !unsealed().empty()) return;
  session_->send_close_notify();
  if (writing_ == Writing::ending) {
    writing_ = Writing::ended;
    below_.end();
  } else {
    stop();
    below_.close();
  }
}

void Layer::on_drain(Stream& /*below*/) {
  session_->note_activity(backend().now());  // The loop's clock is old if it has been idle.
  advance_writing();
  handler_->on_drain(*this);
}

void Layer::on_shutdown(Stream& /*below*/) {
  handler_->on_shutdown(*this);
}

}  // namespace ferrings::tls
