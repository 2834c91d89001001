#pragma once

#include <netinet/in.h>

#include <memory>
#include <vector>

#include "ferrings/probe/kernel/fd.h"
#include "ferrings/probe/kernel/socket_address.h"
#include "ferrings/transport/loop/handle.h"
#include "ferrings/transport/stream/bulk_receiver.h"
#include "ferrings/transport/stream/sender.h"
#include "ferrings/transport/stream/stream.h"

namespace ferrings {

class ConnectionGroup;

// The one state machine of a stream socket. Most methods only record what is wanted, and the loop's
// next flush acts on it. While it is paused, what the kernel had already received for it, at most
// twice the group's buffers, is held outside those buffers.
//
// Its halves and its ways of closing are in connection_send.cpp, _receive.cpp and _close.cpp.
class Connection final : public Handle, public Stream, private ReceiveSource::Sink {
 public:
  // write() refuses more once the outbox has allocated this much.
  static constexpr size_t kOutboxLimitBytes = size_t{16} * 1024 * 1024;

  // Made by a ConnectionGroup.
  Connection(Loop& loop, ConnectionGroup& group, Fd socket);

  [[nodiscard]] bool write(Bytes bytes) override;
  [[nodiscard]] bool write_borrowed(Bytes bytes) override;
  Result<> write_file(Fd file, uint64_t offset, uint64_t length) override;
  [[nodiscard]] size_t write_some(Bytes bytes) override;
  void send_now(Caller caller) override;

  void pause() override;
  void resume() override;

  void end() override;
  void close() override;
  void close_without_lingering() override;
  void destroy() override;
  void reset() override;
  void fail(CloseReason reason) override;
  void agree_to_time_out() override;

  [[nodiscard]] bool paused() const override { return paused_; }
  [[nodiscard]] bool input_may_wait() const override;
  [[nodiscard]] bool writable() const override;
  [[nodiscard]] bool accepts_writes() const override;
  [[nodiscard]] uint64_t written_bytes() const override { return sender_.outbox().written(); }
  [[nodiscard]] uint64_t sent_bytes() const override { return sender_.outbox().sent(); }
  [[nodiscard]] uint64_t released_bytes() const override { return sender_.outbox().released(); }
  [[nodiscard]] Connection& connection() override { return *this; }

  // Calls on_open now, in place of the next flush, for one that Listener::accept_one() returned.
  void open();

  // For a layer, which may have bytes of its own to send. Whoever closes the connection over its
  // handler's head closes the outermost stream.
  void cover_with(Stream& layer) { outermost_ = &layer; }
  [[nodiscard]] Stream& outermost() { return handler_ != nullptr ? *outermost_ : *this; }

  [[nodiscard]] int fd() const { return socket_.get(); }
  // Known from on_open on. AF_UNSPEC unless this is a TCP socket; a sockaddr_in if AF_INET.
  [[nodiscard]] const sockaddr_in6& peer() const { return peer_; }
  [[nodiscard]] SocketAddress peer_address() const;
  [[nodiscard]] ConnectionGroup& group() const { return group_; }

 private:
  friend class ConnectionGroup;

  enum Operation : uint8_t { kConnect, kIdentify, kReceive, kSend };

  enum class Phase : uint8_t {
    connecting,
    identifying,  // Accepted; the peer's address is on its way.
    opening,      // on_open is due.
    open,
    closing,    // Sending the rest.
    lingering,  // Closed for the handler. Input is drained, since unread input causes a reset.
    aborting,   // Waiting for cancelled requests.
  };
  enum class Reading : uint8_t { idle, armed, cancelling, starved, ended };
  enum class Writing : uint8_t {
    open,
    ending,
    shut,
    shut_reported,
    failed,  // In a direct call. The next flush closes the connection with reason_.
    abandoned,
  };

  // For the group.
  void start_accepted(int family);
  void start_accepted(const sockaddr_in6& peer);
  void start_connecting(const SocketAddress& address);
  void retry_receive();
  // Written, and not known to have reached the peer.
  [[nodiscard]] uint64_t undelivered_bytes() const;

  void on_completion(Request request, const Completion& done) override;
  void on_flush() override;
  void on_timer() override;
  void on_teardown() override { destroy(); }

  void identify_now();
  void complete_connect(int result);
  void complete_identify(int result);
  void watch_activity();

  [[nodiscard]] bool may_send_now() const;
  void note_direct_send(int error);
  void fail_later(CloseReason reason);
  Request start_send();
  void advance_sending();
  void complete_send(uint8_t tag, const Completion& done);
  void report_drain();
  void shut_down_if_sent();

  void receive(Bytes bytes) override;
  void complete_receive(const Completion& done);
  void note_received(size_t count);
  void arm_receive();
  void deliver_held();
  bool wants_to_read();
  void advance_receiving();
  void cancel_receive();

  void abort(CloseReason reason);
  void advance_closing();
  void advance_lingering();
  void advance_aborting();
  void cancel_requests();
  void report_close();
  void finish();

  ConnectionGroup& group_;
  Stream* outermost_ = this;
  Sender sender_;
  std::vector<std::byte> held_;                 // Received, and not yet delivered.
  std::unique_ptr<SocketAddress> destination_;  // Only while connecting.
  std::unique_ptr<ReceiveSource::Pause> source_pause_;
  std::unique_ptr<BulkReceiver> bulk_;
  TimePoint last_activity_;
  TimePoint give_up_at_ = TimePoint::max();  // While lingering or aborting.
  sockaddr_in6 peer_{};
  Fd socket_;
  uint32_t group_index_ = 0;
  uint32_t burst_bytes_ = 0;  // Received in this turn.
  uint32_t run_length_ = 0;   // Completions of a multishot receive since the last flush.
  uint32_t undelivered_ = 0;  // As last seen while lingering.
  int receive_error_ = 0;     // Takes the place of the end, after the held bytes.
  CloseReason reason_;
  Phase phase_ = Phase::opening;
  Reading reading_ = Reading::idle;
  Writing writing_ = Writing::open;
  Reprieves idle_reprieves_;
  bool paused_;
  bool may_time_out_ = false;
  bool discards_input_ = false;  // A closing connection does, after a short rest.
  bool drain_is_due_ = false;
  bool end_reported_ = false;
  bool lingers_ = true;
  bool received_since_armed_ = false;
};

}  // namespace ferrings
