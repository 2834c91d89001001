#pragma once

#include <functional>
#include <list>

#include "ferrings/transport/stream/stream.h"
#include "ferrings/transport/websocket/outlet.h"

namespace ferrings::websocket {

// A stream that takes every write whole, and queues what the one below has no room for. An end or a
// close waits behind that queue. Whoever handles the stream below must call refill() when it
// drains.
class QueuedStream final : public Stream, public Outlet {
 public:
  // How much is kept ready below.
  static constexpr size_t kReadyBytes = size_t{64} * 1024;

  // Calls that its owner hears of. A pause goes no further, so that the owner can read ahead. A
  // destroy is told once the kernel has taken what it will.
  enum class Call : uint8_t { pause, resume, destroy };

  QueuedStream(Stream& below, Handler& handler, std::function<void(Call)> on_call);

  [[nodiscard]] Stream& below() const { return below_; }
  void refill();
  // Whether its input is no longer wanted.
  [[nodiscard]] bool closing() const { return ending_ == Ending::close; }

  void put(Bytes bytes) override;
  void put_shared(const SharedBytes& bytes) override;
  void flush() override;

  [[nodiscard]] bool write(Bytes bytes) override;
  [[nodiscard]] bool write_borrowed(Bytes bytes) override { return write(bytes); }
  Result<> write_file(Fd file, uint64_t offset, uint64_t length) override;
  [[nodiscard]] size_t write_some(Bytes bytes) override { return write(bytes) ? bytes.size() : 0; }
  void send_now(Caller caller) override;

  void pause() override { on_call_(Call::pause); }
  void resume() override;

  void end() override;
  void close() override;
  void close_without_lingering() override { close(); }
  void destroy() override;
  void reset() override { below_.reset(); }
  void fail(CloseReason reason) override { below_.fail(reason); }
  void agree_to_time_out() override { below_.agree_to_time_out(); }

  [[nodiscard]] bool paused() const override { return below_.paused(); }
  [[nodiscard]] bool input_may_wait() const override { return below_.input_may_wait(); }
  [[nodiscard]] bool writable() const override {
    return ending_ == Ending::no && below_.writable();
  }
  [[nodiscard]] bool accepts_writes() const override { return writable(); }
  [[nodiscard]] uint64_t written_bytes() const override { return below_.written_bytes() + queued_; }
  [[nodiscard]] uint64_t sent_bytes() const override { return below_.sent_bytes(); }
  [[nodiscard]] uint64_t released_bytes() const override { return below_.released_bytes(); }
  [[nodiscard]] Connection& connection() override { return below_.connection(); }

 private:
  enum class Ending : uint8_t { no, end, close };

  struct Piece {
    SharedBytes shared;  // Either this
    ByteVector own;      // or this.

    [[nodiscard]] Bytes bytes() const { return shared ? *shared : own; }
  };

  bool has_room_below();
  void queue_copy(Bytes bytes);
  void pass_ending_on();

  Stream& below_;
  std::function<void(Call)> on_call_;
  std::list<Piece> queue_;
  size_t front_passed_ = 0;
  uint64_t queued_ = 0;
  Ending ending_ = Ending::no;
};

}  // namespace ferrings::websocket
