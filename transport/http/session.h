#pragma once

#include "ferrings/transport/http/engine.h"
#include "ferrings/transport/http/parser/request_parser.h"
#include "ferrings/transport/loop/handle.h"
#include "ferrings/transport/stream/stream.h"

namespace ferrings::http {

// HTTP/1.1 on one stream. Requests go to the application as they arrive; it answers them in
// order, each with writes to the stream and then finish_response(). The session's own responses
// wait for their place in that order.
//
// The loop owns it. It is valid until on_close or hand_over().
class Session final : public Handle, private Handler {
 public:
  // No new request is parsed while this much waits to be sent.
  static constexpr uint64_t kHighWaterBytes = uint64_t{256} * 1024;
  // Input that may not be parsed yet is kept up to this size, and then reading pauses. Reading on
  // for a while notices a reset, and spares the kernel a cancel for each short wait.
  static constexpr size_t kMostUnreadBytes = size_t{64} * 1024;
  // A client this new is about to send its request, and would not repeat it after a close. So it
  // is not closed as idle.
  static constexpr std::chrono::milliseconds kFirstRequestGrace{1000};

  // Made by an Engine.
  Session(Loop& loop, Engine& engine, Stream& stream);

  [[nodiscard]] Stream& stream() const { return stream_; }

  // Also that of a fixed route, which the application does not see.
  [[nodiscard]] bool receives_body() const { return receiving_body_; }
  [[nodiscard]] uint64_t received_bytes() const { return received_bytes_; }
  // What the session has written itself: fixed routes and refusals.
  [[nodiscard]] uint64_t own_bytes() const { return own_bytes_; }
  [[nodiscard]] TimePoint last_activity() const { return last_activity_; }

  // The response to the oldest unanswered request is written.
  void finish_response(bool closes);
  // Sends a response without a body, and closes.
  void refuse(uint16_t status);

  // Takes the first input for HTTP/2's preface, whatever it is.
  void expect_http2() { expects_http2_ = true; }
  // Stops or restarts parsing.
  void hold(bool held);
  // Treats a request for an upgrade as an ordinary one.
  void proceed();
  // Asks for on_input, starting with what has not been parsed yet.
  void share_input();
  // Gives the connection to `successor`, and returns the input that has not been parsed. After a
  // fault in a head, that starts with the head.
  [[nodiscard]] std::string hand_over(Handler& successor);

  // Sends what is written, and closes.
  void close();
  // Closes on the next turn, unless a request is under way by then.
  void close_if_idle();
  // The same, and otherwise closes after the last response to what has begun.
  void close_when_idle();

 private:
  friend class Engine;

  enum class Intake : uint8_t {
    open,
    deciding,  // The application has yet to say what becomes of an upgrade.
    faulted,
    finished,  // Closed or handed over.
  };

  enum class Admits : uint8_t { requests, one_more, nothing };
  enum class PeerEnd : uint8_t {
    none,
    announced,  // In a request without a body, after which it has sent nothing.
    seen,
    reported,  // To the application, since its newest request.
  };
  // What a fixed route has to write next, once the responses before it are finished.
  enum class Owed : uint8_t { nothing, continuation, response };
  enum class Sharing : uint8_t { off, starting, on };

  void start();

  void on_data(Stream& stream, Bytes bytes) override;
  void on_end(Stream& stream) override;
  void on_drain(Stream& stream) override;
  void on_shutdown(Stream& stream) override;
  bool on_idle(Stream& stream) override;
  void on_close(Stream& stream, CloseReason reason) override;
  MemoryLender* lender() override { return engine_.application_.body_lender(); }

  void on_flush() override;
  void on_timer() override;
  void on_teardown() override { stream_.destroy(); }

  [[nodiscard]] bool takes_requests() const { return admits_ != Admits::nothing; }
  [[nodiscard]] bool peer_has_ended() const { return peer_end_ >= PeerEnd::seen; }
  [[nodiscard]] bool may_yet_be_upgraded() const;
  [[nodiscard]] bool may_parse() const;
  [[nodiscard]] bool idle() const;
  [[nodiscard]] bool waits_for_application() const;
  [[nodiscard]] bool is_due_to_close() const { return close_at_ != TimePoint::max() && idle(); }
  void parse(std::string_view& input);
  void begin_request(const RequestHead& head);
  void end_body();
  void pay_route();
  [[nodiscard]] bool began_with_http2_preface() const;
  [[nodiscard]] bool yield_to_http2();
  void fail(Fault fault);
  void settle();
  void settle_peer_end();
  void report_peer_end();
  void complete_hand_over();
  void continue_later();
  void write(std::string_view text);

  [[nodiscard]] TimePoint protocol_deadline() const;
  [[nodiscard]] TimePoint keep_alive_deadline() const;
  void note_activity();
  void arm_timer();

  Engine& engine_;
  Stream& stream_;
  Handler* successor_ = nullptr;
  std::shared_ptr<const Route> route_;  // The newest request's fixed one, until it is answered.
  RequestParser parser_;
  std::string unread_;
  TimePoint request_started_;
  TimePoint last_activity_;
  TimePoint close_at_ = TimePoint::max();  // Unless a request begins first.
  TimePoint timer_at_ = TimePoint::max();
  uint64_t received_bytes_ = 0;
  uint64_t own_bytes_ = 0;
  uint64_t request_count_ = 0;
  uint32_t unanswered_ = 0;  // Requests that the application has yet to finish.
  Reprieves reprieves_;      // Since the last request began.
  Intake intake_ = Intake::open;
  Owed owed_ = Owed::nothing;
  Sharing sharing_ = Sharing::off;
  Admits admits_ = Admits::requests;
  PeerEnd peer_end_ = PeerEnd::none;
  bool expects_http2_ = false;
  bool route_has_body_ = false;
  bool asked_for_upgrade_ = false;  // The newest request.
  bool receiving_body_ = false;
  bool held_;
  bool reading_paused_ = false;
  bool silence_reported_ = false;
};

}  // namespace ferrings::http
