#pragma once

#include <deque>
#include <unordered_map>

#include "ferrings/transport/http/engine.h"
#include "ferrings/transport/http2/application.h"
#include "ferrings/transport/http2/flood_guard.h"
#include "ferrings/transport/http2/library.h"
#include "ferrings/transport/http2/request_text.h"
#include "ferrings/transport/loop/handle.h"
#include "ferrings/transport/stream/stream.h"

namespace ferrings::http2 {

// HTTP/2 on one stream, with the limits and routes of an HTTP/1.1 engine. nghttp2 does the framing,
// HPACK and the states of RFC 9113. A call about an exchange that has ended does nothing.
//
// The loop owns it, and it is valid until on_close. Its halves are in session_receive.cpp and
// session_send.cpp.
class Session final : public Handle, public Handler {
 public:
  // Bodies stay with their exchanges while this much waits to be sent,
  static constexpr uint64_t kHighWaterBytes = uint64_t{256} * 1024;
  // and at this much, other frames wait too and reading pauses.
  static constexpr uint64_t kMostUnsentBytes = uint64_t{1024} * 1024;
  // An upload's window starts at 64 KiB. A few that are being read get a wide one.
  static constexpr int32_t kWideWindowBytes = 1024 * 1024;
  static constexpr uint32_t kMostWideWindows = 8;
  // How long a peer has to confirm a GOAWAY, to read the last one of a failed connection, or to
  // stop an upload that has been turned down.
  static constexpr std::chrono::milliseconds kGrace{1000};
  // Progress is looked for this many times in one request_timeout.
  static constexpr uint8_t kStallChecks = 4;

  // The caller makes it the handler of `stream`, whose input must start with the preface. `engine`
  // and `application` must outlive it.
  Session(Loop& loop, const http::Engine& engine, Application& application, Stream& stream);

  [[nodiscard]] Stream& stream() const { return stream_; }
  [[nodiscard]] uint64_t received_bytes() const { return received_bytes_; }
  [[nodiscard]] uint64_t written_bytes() const { return written_bytes_; }
  // Of bodies that wait for a window, or for room in the stream.
  [[nodiscard]] uint64_t queued_bytes() const { return queued_bytes_; }

  // Heads and trailers are written as in HTTP/1.1. Any number of 1xx heads may come first.
  void inform(StreamId id, std::string_view head);
  void respond(StreamId id, std::string_view head, bool ends);
  // Copies all of it. The caller bounds what waits, by watch().
  void write(StreamId id, std::string_view piece);
  void end(StreamId id, std::string_view trailers);
  // The response has ended, but the caller still holds some of its body.
  void promise_end(StreamId id);
  // Asks for on_sent, once the kernel has all that the exchange was given.
  void watch(StreamId id);
  // Puts what can be sent into the stream now, and not at the loop's next flush.
  void send();

  // The application has taken that much of the request's body.
  void consume(StreamId id, size_t bytes);
  // Stops the upload once the response has been sent.
  void decline_body(StreamId id);
  // The peer sees an error, unless it has been sent the whole response.
  void reset(StreamId id);

  // Sends GOAWAY, and closes after the requests that the peer has sent by then.
  void close_when_idle();
  void close_if_idle();
  // Before the stream is destroyed: makes sure that no part of a response passes for the whole.
  void cut_off();

  void on_data(Stream& stream, Bytes bytes) override;
  void on_end(Stream& stream) override;
  void on_drain(Stream& stream) override;
  void on_shutdown(Stream& stream) override;
  bool on_idle(Stream& stream) override;
  void on_close(Stream& stream, CloseReason reason) override;

 private:
  // nghttp2's callbacks.
  struct Receiving;
  struct Sending;

  enum class Phase : uint8_t {
    open,
    warned,    // The first GOAWAY is out, and requests may be on their way still.
    draining,  // So is the one that names the last stream.
    closing,
  };
  enum class Input : uint8_t {
    open,
    declined,   // It is dropped.
    lingering,  // The same, after the response.
    complete,
  };
  enum class Output : uint8_t { none, open, ended, sent, reset };

  struct Exchange {
    [[nodiscard]] std::string_view unsent() const {
      return std::string_view(route ? route->body : queued).substr(taken);
    }

    StreamId id = 0;
    std::shared_ptr<const http::Route> route;  // A fixed one, whose body stands for `queued`.
    std::string queued;
    size_t taken = 0;
    std::string trailers;
    std::optional<uint64_t> owed_bytes;  // By the response's Content-Length.
    TimePoint since;                     // The request began, or began to linger.
    uint64_t received_bytes = 0;
    uint64_t consumed_bytes = 0;
    uint32_t unsent_heads = 0;
    uint8_t stalls = 0;  // Checks in a row that have found it stuck.
    Input input = Input::complete;
    Output output = Output::none;
    bool wants_only_head = false;
    bool with_application = false;
    bool end_is_promised = false;
    bool watched = false;
    bool deferred = false;  // nghttp2 has found no body to send, and waits to be told of more.
    bool has_wide_window = false;
    bool reset_by_us = false;
  };

  struct Fault {
    uint32_t code;
    std::string reason;
  };
  struct Receipt {
    uint64_t offset;
    StreamId id;
  };

  void on_flush() override { send(); }
  void on_timer() override;
  void on_teardown() override { stream_.destroy(); }

  [[nodiscard]] Exchange* find(StreamId id);
  // Null unless the application may still act on it. A flush follows.
  [[nodiscard]] Exchange* claim(StreamId id);
  void forget(StreamId id);

  void receive(Bytes bytes);
  [[nodiscard]] int check_head_size();
  void begin_request(StreamId id, bool has_body);
  void receive_body(StreamId id, std::string_view piece);
  void end_body(StreamId id, bool has_trailers);
  void count_reset();
  void refuse(Exchange& exchange, uint16_t status);
  void refuse_body(Exchange& exchange, http::Fault fault, Abort why);

  void submit_interim(Exchange& exchange, std::string_view head);
  void submit_response(Exchange& exchange, std::string_view head, bool ends);
  void answer_by_route(Exchange& exchange);
  void resume_body(Exchange& exchange);
  void submit_reset(Exchange& exchange);
  void stop_upload(Exchange& exchange);
  void linger(Exchange& exchange);
  void abort(Exchange& exchange, Abort why);
  void tell_of_abort(Exchange& exchange, Abort why);
  void note_if_written(Exchange& exchange);
  void write_frames();
  void write_out(Bytes bytes);
  void stamp_receipts();
  void report_sent();

  void name_last_stream();
  bool reset_unfinished();
  void fail(uint32_t code, std::string_view reason);
  void write_go_away(uint32_t code, std::string_view reason);
  void close();

  [[nodiscard]] TimePoint head_deadline() const;
  [[nodiscard]] TimePoint idle_deadline() const;
  [[nodiscard]] TimePoint upload_deadline(const Exchange& exchange) const;
  void time_out_uploads();
  [[nodiscard]] bool is_stuck(const Exchange& exchange) const;
  void check_stalls();
  void plan_stall_check();
  void arm_timer(TimePoint deadline);

  const http::Engine& engine_;
  Application& application_;
  Stream& stream_;
  std::unordered_map<StreamId, Exchange> exchanges_;
  Codec codec_;  // It points into exchanges_.
  FloodGuard guard_;
  RequestText request_;
  std::deque<Receipt> receipts_;
  std::optional<Fault> fault_;  // Found inside nghttp2, and acted on outside it.
  TimePoint idle_since_;
  TimePoint grace_ends_ = TimePoint::max();
  TimePoint timer_at_ = TimePoint::max();
  TimePoint stall_check_at_ = TimePoint::max();
  uint64_t sent_at_check_ = 0;
  uint64_t received_bytes_ = 0;
  uint64_t written_bytes_ = 0;
  uint64_t queued_bytes_ = 0;
  uint64_t response_end_ = 0;  // In the stream, of the newest whole response, until it is sent.
  uint64_t request_count_ = 0;
  StreamId newest_id_ = 0;
  uint32_t wide_windows_ = 0;
  Reprieves reprieves_;
  uint8_t closing_stalls_ = 0;
  bool wrote_body_ = false;  // Since the last check for stalls.
  Phase phase_ = Phase::open;
  bool inside_codec_ = false;  // nghttp2 cannot send from one of its callbacks.
  bool reading_paused_ = false;
  bool sent_error_ = false;  // nghttp2 has sent a GOAWAY of its own.
};

}  // namespace ferrings::http2
