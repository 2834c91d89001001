#pragma once

#include <sys/uio.h>

#include <memory>
#include <optional>

#include "ferrings/probe/kernel/fd.h"
#include "ferrings/probe/kernel/socket_address.h"
#include "ferrings/transport/loop/receive_source.h"
#include "ferrings/transport/plan.h"

namespace ferrings {

// Everything that the loop asks of the kernel: io_uring, epoll, or a script in tests.
//
// A request completes once, unless it says otherwise, and never from inside the call that made it.
// Its descriptor and its memory must stay valid until then.
class Backend {
 public:
  enum class Wait : uint8_t { no, for_completion };

  struct Send {
    std::span<const iovec> pieces;  // Only what they point to must outlive the call.
    bool fin_follows = false;       // So the FIN may share a segment with these bytes.
    // Only where the plan has them, and only for one piece.
    bool zero_copy = false;
    bool report_copying = false;
    std::optional<uint16_t> registered_index;
  };

  Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  // ---- Requests ----

  virtual void connect(Token token, int fd, const SocketAddress& address) = 0;
  // Each completes with a result that is not negative once the matching call would not block.
  virtual void await_input(Token token, int fd) = 0;
  virtual void await_room(Token token, int fd) = 0;
  // Never waits for room: a full socket gives a short count or -EAGAIN.
  virtual void send(Token token, int fd, const Send& what) = 0;
  // As pread(2), but a slow disk never stalls the loop.
  virtual void read_file(Token token, int file, uint64_t offset, std::span<std::byte> into) = 0;
  // With Plan::multishot_accept: completes with each new socket.
  virtual void accept_all(Token token, int listener);
  // With Plan::socket_commands: writes the peer's address.
  virtual void identify(Token token, int fd, std::span<std::byte> address);
  // The request then completes with -ECANCELED, unless it is too late for that.
  virtual void cancel(Token token, int fd) = 0;
  // In order with the requests so far, so that none meets a reused descriptor.
  virtual void close(int fd) = 0;

  // ---- What requests work on. Where the kernel refuses a part of `plan`, it is corrected. ----

  virtual Result<std::unique_ptr<ReceiveSource>> make_receive_source(Plan& plan) = 0;
  // Pins memory for Send::registered_index.
  virtual Result<uint16_t> register_buffer(std::span<std::byte> memory);
  virtual void unregister_buffer(uint16_t /*index*/) {}

  // ---- The turn ----

  // Makes sure of a wake-up no later than this.
  virtual void wake_at(TimePoint deadline) = 0;
  virtual void submit(Wait wait) = 0;
  virtual size_t reap(std::span<Completion> into) = 0;
  // Submits, and takes the first completion of one send out of turn, if it has come.
  virtual std::optional<Completion> reap_send(Token /*token*/) { return std::nullopt; }
  // Whether reap() or submit() is known to have something to do. It makes no system call.
  [[nodiscard]] virtual bool has_work() const = 0;
  // The same, but asks the kernel if it has to.
  [[nodiscard]] virtual bool may_have_completions() const { return has_work(); }
  // Becomes readable when there is work, for another event loop to poll.
  [[nodiscard]] virtual int descriptor() const = 0;
  [[nodiscard]] virtual TimePoint now() const { return std::chrono::steady_clock::now(); }

  // ---- Direct calls, which never block. Each returns as its system call does, or -errno. ----

  virtual int send_now(int fd, const Send& what);
  virtual int receive_now(int fd, std::span<std::byte> into);
  virtual int shut_down_sending(int fd);
  // Makes the coming close send a reset.
  virtual void reset_on_close(int fd);
  // Bytes that the peer has not acknowledged. A FIN counts as one.
  [[nodiscard]] virtual uint32_t unacknowledged_bytes(int fd) const;

 protected:
  // The MSG_* flags of a send.
  static int send_flags(const Send& what);
};

}  // namespace ferrings
