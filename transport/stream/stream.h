#pragma once

#include "ferrings/probe/kernel/fd.h"
#include "ferrings/probe/kernel/result.h"
#include "ferrings/transport/stream/handler.h"

namespace ferrings {

// An ordered stream of bytes, as its handler sees it. A Connection is one; a layer such as TLS is
// another, over a Connection, and its offsets count what its own handler wrote.
//
// Every byte that a write accepts is sent in order, or the handler hears why not. Writes wait for
// the loop's next flush, so that those of one turn leave together, unless send_now() is called.
class Stream {
 public:
  // Copies `bytes`. Takes nothing and returns false when the outbox is full, or after end().
  [[nodiscard]] virtual bool write(Bytes bytes) = 0;
  // The same without the copy: `bytes` must stay unchanged until released_bytes() has passed them,
  // or until on_close.
  [[nodiscard]] virtual bool write_borrowed(Bytes bytes) = 0;
  // The same for a range of a regular file, which is read when its turn comes. If the file turns
  // out shorter, the stream is reset and fails with ENODATA.
  virtual Result<> write_file(Fd file, uint64_t offset, uint64_t length) = 0;
  // For memory that is valid only during the call. Sends what the kernel takes now, copies a
  // bounded part of the rest, and returns the sum. If that is short, on_drain follows.
  [[nodiscard]] virtual size_t write_some(Bytes bytes) = 0;

  // With `any_thread`, the call uses nothing that belongs to the loop's thread. The caller must
  // still keep the two apart.
  enum class Caller : uint8_t { loop_thread, any_thread };
  // Gives the kernel what it takes of the writes so far, and a due FIN, before this returns.
  virtual void send_now(Caller caller) = 0;

  // Stops on_data at once, and makes the peer wait.
  virtual void pause() = 0;
  virtual void resume() = 0;

  // Sends what is written, then a FIN. Reading goes on.
  virtual void end() = 0;
  // Sends what is written and a FIN, then closes. Input is dropped from now on.
  virtual void close() = 0;
  // The same for a peer that has promised to send no more: unless it does, the socket is closed
  // without waiting for its FIN. Later input would cause a reset, so keep this to short replies.
  virtual void close_without_lingering() = 0;
  // Closes now. Of what is written, only what the socket takes at once is sent.
  virtual void destroy() = 0;
  // The same, but the peer gets a reset.
  virtual void reset() = 0;
  // Sends nothing more, and reports `reason`. The peer gets a reset, so that it cannot take a part
  // for the whole.
  virtual void fail(CloseReason reason) = 0;
  // A late yes to on_idle. It is void if the stream is no longer idle.
  virtual void agree_to_time_out() = 0;

  [[nodiscard]] virtual bool paused() const = 0;
  // Whether input may have arrived that the loop has not got to.
  [[nodiscard]] virtual bool input_may_wait() const = 0;
  // Neither ended nor closed.
  [[nodiscard]] virtual bool writable() const = 0;
  // Whether the next write, of any size, will be taken.
  [[nodiscard]] virtual bool accepts_writes() const = 0;

  // released <= sent <= written. The first two differ only during a zero-copy send.
  [[nodiscard]] virtual uint64_t written_bytes() const = 0;
  [[nodiscard]] virtual uint64_t sent_bytes() const = 0;
  [[nodiscard]] virtual uint64_t released_bytes() const = 0;
  [[nodiscard]] uint64_t buffered_bytes() const { return written_bytes() - released_bytes(); }

  // The socket at the bottom, for its addresses, its options and its loop.
  [[nodiscard]] virtual Connection& connection() = 0;

  // Hands the stream to another handler, which must outlive it.
  void set_handler(Handler& handler) { handler_ = &handler; }
  [[nodiscard]] Handler* handler() const { return handler_; }
  // The handler's own word for this stream.
  uintptr_t context = 0;

 protected:
  explicit Stream(Handler& handler) : handler_(&handler) {}
  ~Stream() = default;

  Handler* handler_;  // Null once on_close has been called, or when none is owed.
};

// For a handler that keeps far below the outbox's limit: should a write be refused all the same,
// the loss is visible. Returns `taken`.
inline bool taken_or_fail(Stream& stream, bool taken) {
  if (!taken && stream.writable()) stream.fail({CloseReason::Cause::write, ENOBUFS});
  return taken;
}

// Before a timeout is believed, input that the loop has not got to is given time to show up. That
// is bounded, since some loops are always busy.
class Reprieves {
 public:
  static constexpr std::chrono::milliseconds kLength{1};

  [[nodiscard]] bool grant(const Stream& stream) {
    if (granted_ == kMost || !stream.input_may_wait()) return false;
    ++granted_;
    return true;
  }
  void reset() { granted_ = 0; }

 private:
  static constexpr uint8_t kMost = 255;

  uint8_t granted_ = 0;
};

}  // namespace ferrings
