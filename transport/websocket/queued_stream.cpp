#include "ferrings/transport/websocket/queued_stream.h"

#include <cstring>
#include <utility>

namespace ferrings::websocket {
namespace {

// A longer write is offered to the kernel in place.
constexpr size_t kLongestCopiedBytes = size_t{16} * 1024;
// A copy of less costs no more than its own place in the queue would.
constexpr size_t kShortestSharedBytes = 64;

// A program that sends one long message to each of its clients in turn must not need a copy for
// each. Null unless the last call was for the same memory.
SharedBytes share_if_repeated(Bytes bytes) {
  thread_local std::pair<const void*, size_t> last_place;
  thread_local std::weak_ptr<const ByteVector> last_copy;
  const decltype(last_place) place{bytes.data(), bytes.size()};
  if (std::exchange(last_place, place) != place) return nullptr;
  SharedBytes copy = last_copy.lock();
  if (!copy || copy->size() != bytes.size() ||
      std::memcmp(copy->data(), bytes.data(), bytes.size()) != 0) {
    last_copy = copy = std::make_shared<const ByteVector>(bytes.begin(), bytes.end());
  }
  return copy;
}

}  // namespace

QueuedStream::QueuedStream(Stream& below, Handler& handler, std::function<void(Call)> on_call)
    : Stream(handler), below_(below), on_call_(std::move(on_call)) {
  context = below.context;
}

bool QueuedStream::has_room_below() {
  if (queue_.empty() && below_.written_bytes() - below_.sent_bytes() < kReadyBytes) return true;
  flush();
  return queue_.empty() && below_.written_bytes() - below_.sent_bytes() < kReadyBytes;
}

bool QueuedStream::write(Bytes bytes) {
  if (!writable()) return false;
  if (has_room_below()) {
    if (bytes.size() <= kLongestCopiedBytes) return taken_or_fail(below_, below_.write(bytes));
    bytes = bytes.subspan(below_.write_some(bytes));
  }
  queue_copy(bytes);
  return true;
}

// In pieces, so that memory is freed as it is sent.
void QueuedStream::queue_copy(Bytes bytes) {
  queued_ += bytes.size();
  while (!bytes.empty()) {
    if (queue_.empty() || queue_.back().shared || queue_.back().own.size() == kReadyBytes) {
      queue_.emplace_back();
    }
    ByteVector& tail = queue_.back().own;
    const Bytes part = bytes.first(std::min(bytes.size(), kReadyBytes - tail.size()));
    tail.insert(tail.end(), part.begin(), part.end());
    bytes = bytes.subspan(part.size());
  }
}

void QueuedStream::put(Bytes bytes) {
  const SharedBytes shared =
      bytes.size() > kLongestCopiedBytes ? share_if_repeated(bytes) : nullptr;
  if (shared) {
    put_shared(shared);
  } else {
    std::ignore = write(bytes);
  }
}

void QueuedStream::put_shared(const SharedBytes& bytes) {
  if (!writable()) return;
  if (bytes->size() <= kLongestCopiedBytes && has_room_below()) {
    taken_or_fail(below_, below_.write(*bytes));
  } else if (bytes->size() < kShortestSharedBytes) {
    queue_copy(*bytes);
  } else {
    queue_.push_back({.shared = bytes});
    queued_ += bytes->size();
    flush();
  }
}

Result<> QueuedStream::write_file(Fd file, uint64_t offset, uint64_t length) {
  if (!queue_.empty()) return failure("sendfile", ENOBUFS);
  return below_.write_file(std::move(file), offset, length);
}

void QueuedStream::refill() {
  // A full outbox, as zero-copy sends can leave it, drains again.
  const auto has_room = [this] {
    return below_.written_bytes() - below_.sent_bytes() < kReadyBytes && below_.accepts_writes();
  };
  while (!queue_.empty() && has_room()) {
    const Bytes rest = queue_.front().bytes().subspan(front_passed_);
    const Bytes part = rest.first(std::min(rest.size(), kReadyBytes));
    if (!taken_or_fail(below_, below_.write(part))) return;
    queued_ -= part.size();
    front_passed_ += part.size();
    if (part.size() < rest.size()) continue;
    queue_.pop_front();
    front_passed_ = 0;
    pass_ending_on();
  }
}

void QueuedStream::flush() {
  for (uint64_t before = UINT64_MAX; before != queued_;) {
    before = queued_;
    below_.send_now(Caller::loop_thread);
    refill();
  }
}

void QueuedStream::send_now(Caller caller) {
  if (caller == Caller::loop_thread) {
    flush();
  } else {
    below_.send_now(caller);
  }
}

void QueuedStream::resume() {
  below_.resume();
  on_call_(Call::resume);
}

void QueuedStream::end() {
  if (ending_ == Ending::no) ending_ = Ending::end;
  pass_ending_on();
}

void QueuedStream::close() {
  ending_ = Ending::close;
  below_.resume();  // The peer may have to finish sending before it reads.
  pass_ending_on();
}

void QueuedStream::pass_ending_on() {
  if (!queue_.empty()) return;
  if (ending_ == Ending::end) below_.end();
  if (ending_ == Ending::close) below_.close();
}

void QueuedStream::destroy() {
  flush();
  on_call_(Call::destroy);
  below_.destroy();
}

}  // namespace ferrings::websocket
