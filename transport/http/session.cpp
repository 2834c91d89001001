#include "ferrings/transport/http/session.h"

#include <algorithm>
#include <cassert>

#include "ferrings/transport/http/wire.h"
#include "ferrings/transport/loop/loop.h"
#include "ferrings/transport/stream/connection_group.h"

namespace ferrings::http {

Session::Session(Loop& loop, Engine& engine, Stream& stream)
    : Handle(loop),
      engine_(engine),
      stream_(stream),
      parser_(engine.settings_.limits),
      request_started_(loop.now()),
      last_activity_(loop.now()),
      held_(engine.settings_.starts_held) {}

void Session::start() {
  stream_.set_handler(*this);
  arm_timer();
}

// Input

void Session::on_data(Stream& /*stream*/, Bytes bytes) {
  note_activity();
  received_bytes_ += bytes.size();
  std::string_view input = text_of(bytes);
  if (sharing_ == Sharing::on) engine_.application_.on_input(*this, input);
  if (unread_.empty()) parse(input);
  if (!input.empty()) {
    unread_ += input;
    if (peer_end_ == PeerEnd::announced) peer_end_ = PeerEnd::none;
  }
  settle();
}

void Session::on_end(Stream& /*stream*/) {
  if (!peer_has_ended()) peer_end_ = PeerEnd::seen;
  settle();
}

// A request handler may take an upgrade that the server has declined.
bool Session::may_yet_be_upgraded() const {
  return asked_for_upgrade_ && unanswered_ > 0;
}

bool Session::may_parse() const {
  if (intake_ != Intake::open || owed_ != Owed::nothing || held_) return false;
  if (sharing_ == Sharing::starting) return false;
  if (receiving_body_) return true;
  if (!stream_.writable()) return false;
  if (parser_.in_head()) return true;
  if (may_yet_be_upgraded()) return false;
  return takes_requests() && unanswered_ < engine_.settings_.most_pipelined &&
         stream_.buffered_bytes() < kHighWaterBytes;
}

void Session::parse(std::string_view& input) {
  Application& application = engine_.application_;
  while (may_parse()) {
    if (parser_.between_requests()) {
      if (input.empty()) return;
      if (expects_http2_) {
        unread_ = std::exchange(input, {});
        if (!yield_to_http2()) fail(Fault::method);
        return;
      }
      // The first request's clock runs from the accept, so that silence times out too.
      if (request_count_ > 0) request_started_ = loop().now();
    }
    switch (parser_.next(input)) {
      case RequestParser::Event::need_more:
        return;
      case RequestParser::Event::head:
        if (peer_has_ended()) {
          peer_end_ = PeerEnd::seen;
        } else if (!parser_.head().keep_alive && parser_.between_requests() && input.empty()) {
          // Not after a body, which some clients follow with an empty line.
          peer_end_ = PeerEnd::announced;
        }
        begin_request(parser_.head());
        break;
      case RequestParser::Event::body:
        if (!route_) application.on_body(*this, parser_.body());
        break;
      case RequestParser::Event::body_end:
        end_body();
        break;
      case RequestParser::Event::fault:
        // The rest of the head is still in `input`. A successor would get both.
        unread_ = std::string(parser_.refused_start()).append(input);
        input = {};
        if (!began_with_http2_preface() || !yield_to_http2()) fail(parser_.fault());
        break;
    }
  }
}

void Session::begin_request(const RequestHead& head) {
  close_at_ = TimePoint::max();
  reprieves_.reset();
  receiving_body_ = head.has_body();
  const EngineSettings& settings = engine_.settings_;
  Arrival arrival{
      .at_limit = ++request_count_ == settings.most_requests,
      .past_limit = settings.most_requests > 0 && request_count_ > settings.most_requests};
  const auto* route = arrival.past_limit ? nullptr : engine_.find_route(head);
  // Whether an upgrade is taken is the application's to say.
  const bool fixed =
      route != nullptr && (*route)->handler == 0 && (!head.upgrade || engine_.catch_all_);
  const bool stops_at_limit = arrival.at_limit && (fixed || !settings.limits.lenient);
  if (stops_at_limit || !head.keep_alive || admits_ == Admits::one_more) admits_ = Admits::nothing;
  asked_for_upgrade_ = head.upgrade;

  if (fixed) {
    route_ = *route;
    route_has_body_ = head.method != Method::head;
    if (!receiving_body_) {
      owed_ = Owed::response;
    } else if (head.expectation == Expectation::continue_100) {
      owed_ = Owed::continuation;
    }
    pay_route();
    return;
  }
  if (head.upgrade || head.method == Method::connect) intake_ = Intake::deciding;
  ++unanswered_;
  arrival.handler = route != nullptr ? (*route)->handler : 0;
  arrival.last = !takes_requests();
  engine_.application_.on_request(*this, head, arrival);
}

void Session::end_body() {
  receiving_body_ = false;
  if (!parser_.head().keep_alive) admits_ = Admits::nothing;
  if (route_) {
    owed_ = Owed::response;
    pay_route();
  } else {
    engine_.application_.on_body_end(*this, parser_.trailers());
  }
}

void Session::pay_route() {
  if (unanswered_ > 0 || owed_ == Owed::nothing) return;
  if (std::exchange(owed_, Owed::nothing) == Owed::continuation) {
    write(kContinueResponse);
    return;
  }
  const uint64_t before = stream_.written_bytes();
  taken_or_fail(stream_, engine_.send_fixed(stream_, *std::exchange(route_, nullptr),
                                            route_has_body_, !takes_requests()));
  own_bytes_ += stream_.written_bytes() - before;
  ++stream_.connection().group().counters().fixed_responses;
  if (!takes_requests()) close();
}

// The parser stops at the preface's third byte, where it differs from every method.
bool Session::began_with_http2_preface() const {
  const std::string_view start = std::string_view(unread_).substr(0, kHttp2Preface.size());
  return request_count_ == 0 && start.starts_with("PRI") && kHttp2Preface.starts_with(start);
}

bool Session::yield_to_http2() {
  Handler* successor = engine_.application_.on_http2_preface(*this);
  if (successor != nullptr) unread_ = hand_over(*successor);
  return successor != nullptr;
}

void Session::fail(Fault fault) {
  // The request whose body went wrong may have had its response already.
  if (receiving_body_ && unanswered_ == 0 && !route_) {
    close();
    return;
  }
  intake_ = Intake::faulted;
  if (fault == Fault::truncated) unread_ = parser_.refused_start();
  engine_.application_.on_fault(*this, fault);
}

// Acts on what parsing has left behind.
void Session::settle() {
  if (successor_ != nullptr) return;
  const bool past_last_request =
      intake_ == Intake::open && !takes_requests() && parser_.between_requests();
  // Only a lenient engine's application hands a refused head to another parser.
  const bool keeps_refused = engine_.settings_.limits.lenient && !receiving_body_;
  if (intake_ == Intake::finished || (intake_ == Intake::faulted && !keeps_refused) ||
      (past_last_request && sharing_ != Sharing::starting)) {
    unread_.clear();
  }

  if (const bool full = unread_.size() >= kMostUnreadBytes; full || reading_paused_) {
    reading_paused_ = full;
    full ? stream_.pause() : stream_.resume();
  }
  if (peer_has_ended()) settle_peer_end();
  if (!takes_requests() && idle()) close();
  arm_timer();
}

void Session::settle_peer_end() {
  if (intake_ == Intake::open && owed_ == Owed::nothing && unread_.empty() && !held_) {
    if (!parser_.between_requests()) {
      if (may_parse()) fail(Fault::truncated);
    } else if (unanswered_ == 0) {
      report_peer_end();
      close();
    }
  }
  if (waits_for_application()) report_peer_end();
}

void Session::report_peer_end() {
  if (std::exchange(peer_end_, PeerEnd::reported) == PeerEnd::reported) return;
  engine_.application_.on_last_request(*this);
}

// Whether nothing more will be parsed until the application has answered.
bool Session::waits_for_application() const {
  if (intake_ == Intake::deciding) return unanswered_ > 1;
  if (intake_ != Intake::open) return intake_ == Intake::faulted;
  if (unanswered_ == 0) return false;
  if (owed_ != Owed::nothing) return true;
  return parser_.between_requests() && (unread_.empty() || may_yet_be_upgraded() ||
                                        unanswered_ >= engine_.settings_.most_pipelined);
}

// Whatever held parsing back may have gone. The application is not called from its own calls.
void Session::continue_later() {
  if (!unread_.empty() || owed_ != Owed::nothing || peer_has_ended() || receiving_body_) {
    request_flush();
  }
}

void Session::on_flush() {
  if (successor_ != nullptr) {
    complete_hand_over();
    return;
  }
  if (sharing_ == Sharing::starting) {
    sharing_ = Sharing::on;
    if (!unread_.empty()) engine_.application_.on_input(*this, unread_);
  }
  if (intake_ == Intake::open) pay_route();
  std::string waiting = std::exchange(unread_, {});
  std::string_view input = waiting;
  parse(input);
  if (!input.empty()) unread_ = std::move(waiting.erase(0, waiting.size() - input.size()));
  settle();
}

void Session::hold(bool held) {
  held_ = held;
  if (held) return;
  // The loop's clock is old if it has been idle.
  last_activity_ = backend().now();
  continue_later();
}

void Session::share_input() {
  if (sharing_ != Sharing::off) return;
  sharing_ = Sharing::starting;
  // The application has taken the upgrade after all, so what follows is not HTTP.
  if (asked_for_upgrade_) admits_ = Admits::nothing;
  request_flush();
}

// Output

void Session::write(std::string_view text) {
  if (taken_or_fail(stream_, stream_.write(bytes_of(text)))) own_bytes_ += text.size();
}

void Session::finish_response(bool closes) {
  assert(unanswered_ > 0);
  --unanswered_;
  if (closes && unanswered_ == 0 && receiving_body_ && !route_ && intake_ == Intake::open) {
    // The application may answer first and read afterwards, so the body is still owed to it.
    admits_ = Admits::nothing;
    stream_.end();
  } else if (closes || (!takes_requests() && idle())) {
    close();
    return;
  }
  note_activity();
  continue_later();
  // Otherwise on_drain follows.
  if (stream_.buffered_bytes() == 0) arm_timer();
}

void Session::refuse(uint16_t status) {
  ++stream_.connection().group().counters().refusals[status];
  write(refusal(status));
  close();
}

void Session::on_drain(Stream& /*stream*/) {
  note_activity();
  continue_later();
  arm_timer();
  engine_.application_.on_drain(*this);
}

bool Session::on_idle(Stream& /*stream*/) {
  return engine_.application_.on_idle(*this);
}

// Upgrades

void Session::proceed() {
  if (intake_ != Intake::deciding) return;
  intake_ = Intake::open;
  // What was sent behind the request may be meant for the other protocol, and is not read as HTTP.
  const RequestHead& head = parser_.head();
  if (head.chunked || unread_.size() > head.content_length) admits_ = Admits::nothing;
  request_flush();
}

std::string Session::hand_over(Handler& successor) {
  successor_ = &successor;
  intake_ = Intake::finished;
  sharing_ = Sharing::off;
  if (std::exchange(reading_paused_, false)) stream_.resume();
  request_flush();
  return std::exchange(unread_, {});
}

// The successor may have ended its side before the hand-over is complete.
void Session::on_shutdown(Stream& stream) {
  if (successor_ != nullptr) {
    successor_->on_shutdown(stream);
  } else {
    engine_.application_.on_shutdown(*this);
  }
}

void Session::complete_hand_over() {
  stream_.set_handler(*successor_);
  if (!unread_.empty()) successor_->on_data(stream_, bytes_of(unread_));
  if (peer_has_ended()) successor_->on_end(stream_);
  retire();
}

// Closing

bool Session::idle() const {
  return intake_ == Intake::open && unanswered_ == 0 && owed_ == Owed::nothing &&
         parser_.between_requests();
}

void Session::close() {
  intake_ = Intake::finished;
  close_connection(stream_, peer_end_ == PeerEnd::announced);
}

void Session::close_if_idle() {
  if (!idle() || !unread_.empty()) return;
  // By a timer, which runs after the completions that are waiting: one may hold a request.
  close_at_ = backend().now();
  if (request_count_ == 0) close_at_ = std::max(close_at_, request_started_ + kFirstRequestGrace);
  arm_timer();
}

void Session::close_when_idle() {
  if (idle()) {
    if (takes_requests()) admits_ = Admits::one_more;
    close_if_idle();
  } else {
    admits_ = Admits::nothing;
  }
}

void Session::on_close(Stream& /*stream*/, CloseReason reason) {
  intake_ = Intake::finished;
  retire();
  if (successor_ != nullptr) {
    successor_->on_close(stream_, reason);
  } else {
    engine_.application_.on_close(*this, reason);
  }
}

// Time

void Session::note_activity() {
  last_activity_ = loop().now();
  silence_reported_ = false;
}

TimePoint Session::protocol_deadline() const {
  if (intake_ != Intake::open || owed_ != Owed::nothing) return TimePoint::max();
  const EngineSettings& settings = engine_.settings_;
  if (is_due_to_close()) return close_at_;
  if (parser_.in_head() || request_count_ == 0) {
    return std::min(after(request_started_, settings.headers_timeout),
                    after(request_started_, settings.request_timeout));
  }
  return receiving_body_ ? after(request_started_, settings.request_timeout) : TimePoint::max();
}

TimePoint Session::keep_alive_deadline() const {
  // Only the application knows whether a body that it holds is still being read.
  const bool busy = route_ || unanswered_ > 0 || (receiving_body_ && held_) || parser_.in_head() ||
                    stream_.buffered_bytes() > 0;
  if (intake_ != Intake::open || request_count_ == 0 || busy || silence_reported_) {
    return TimePoint::max();
  }
  const EngineSettings& settings = engine_.settings_;
  return after(last_activity_ + settings.keep_alive_grace, settings.keep_alive_timeout);
}

// A deadline that moves later leaves the timer alone, which catches up when it fires.
void Session::arm_timer() {
  const TimePoint deadline = std::min(protocol_deadline(), keep_alive_deadline());
  if (deadline >= timer_at_) return;
  timer_at_ = deadline;
  set_timer(deadline);
}

void Session::on_timer() {
  timer_at_ = TimePoint::max();
  if (successor_ != nullptr) return;
  const bool due = loop().now() >= std::min(protocol_deadline(), keep_alive_deadline());
  if (due && reprieves_.grant(stream_)) {
    timer_at_ = loop().now() + Reprieves::kLength;
    set_timer(timer_at_);
    return;
  }
  if (loop().now() >= protocol_deadline()) {
    is_due_to_close() ? close() : fail(Fault::timeout);
  } else if (loop().now() >= keep_alive_deadline()) {
    silence_reported_ = true;
    engine_.application_.on_keep_alive_over(*this);
  }
  arm_timer();
}

}  // namespace ferrings::http
