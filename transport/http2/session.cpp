#include "ferrings/transport/http2/session.h"

#include <algorithm>
#include <vector>

#include "ferrings/transport/http/wire.h"
#include "ferrings/transport/http2/callbacks.h"
#include "ferrings/transport/loop/loop.h"

namespace ferrings::http2 {
namespace {

// It is given back as data arrives, so that an unread upload holds up only itself.
constexpr int32_t kConnectionWindowBytes = 16 * 1024 * 1024;

using http::after;

void append_number(std::string& frame, size_t number, int bytes) {
  while (bytes-- > 0) frame += static_cast<char>(number >> (8 * bytes));
}

}  // namespace

Session::Session(Loop& loop, const http::Engine& engine, Application& application, Stream& stream)
    : Handle(loop),
      engine_(engine),
      application_(application),
      stream_(stream),
      codec_(make_codec(
          [](nghttp2_session_callbacks* callbacks) {
            Receiving::install(callbacks);
            Sending::install(callbacks);
          },
          this)),
      guard_(engine.settings().most_streams, engine.settings().limits.head_bytes, loop.now()),
      idle_since_(loop.now()) {
  const std::array<nghttp2_settings_entry, 2> settings{
      {{NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, engine.settings().most_streams},
       {NGHTTP2_SETTINGS_NO_RFC7540_PRIORITIES, 1}}};
  if (!codec_ || nghttp2_submit_settings(codec_.get(), 0, settings.data(), settings.size()) != 0 ||
      nghttp2_session_set_local_window_size(codec_.get(), 0, 0, kConnectionWindowBytes) != 0) {
    phase_ = Phase::closing;
    stream_.fail({CloseReason::Cause::write, ENOMEM});
  }
}

// Exchanges

Session::Exchange* Session::find(StreamId id) {
  const auto found = exchanges_.find(id);
  return found == exchanges_.end() ? nullptr : &found->second;
}

Session::Exchange* Session::claim(StreamId id) {
  Exchange* exchange = find(id);
  if (exchange == nullptr || !exchange->with_application) return nullptr;
  request_flush();
  return exchange;
}

void Session::forget(StreamId id) {
  Exchange* exchange = find(id);
  if (exchange == nullptr) return;
  if (exchange->output != Output::sent || exchange->input != Input::complete) {
    tell_of_abort(*exchange, Abort::cancelled);
  }
  if (!exchange->route) queued_bytes_ -= exchange->unsent().size();
  if (exchange->has_wide_window) --wide_windows_;
  exchanges_.erase(id);
  if (exchanges_.empty()) idle_since_ = loop().now();
}

void Session::tell_of_abort(Exchange& exchange, Abort why) {
  if (!std::exchange(exchange.with_application, false)) return;
  application_.on_abort(*this, exchange.id, why, exchange.output == Output::sent);
}

// The stream

void Session::on_data(Stream& /*stream*/, Bytes bytes) {
  received_bytes_ += bytes.size();
  if (phase_ == Phase::closing) return;
  const auto [passed_bytes, complaint] = guard_.inspect(bytes, loop().now());
  receive(bytes.first(passed_bytes));
  send();
  if (complaint.empty()) return;
  fail(NGHTTP2_ENHANCE_YOUR_CALM, complaint);
  send();
}

// Without the peer's window updates no response is sure to get through.
void Session::on_end(Stream& /*stream*/) {
  send();
  reset_unfinished();
  close();
}

void Session::on_drain(Stream& /*stream*/) {
  if (response_end_ > 0 && stream_.sent_bytes() >= response_end_) {
    response_end_ = 0;
    idle_since_ = loop().now();
  }
  send();
}

void Session::on_shutdown(Stream& /*stream*/) {
  application_.on_shutdown(*this);
}

bool Session::on_idle(Stream& /*stream*/) {
  if (!exchanges_.empty()) return false;
  write_go_away(NGHTTP2_NO_ERROR, {});
  return true;
}

void Session::on_close(Stream& /*stream*/, CloseReason reason) {
  phase_ = Phase::closing;
  report_sent();
  retire();
  application_.on_close(*this, reason);
}

void Session::send() {
  if (inside_codec_) return;
  if (phase_ != Phase::closing && !fault_) write_frames();
  if (phase_ != Phase::closing) {
    if (fault_) {
      if (!sent_error_) write_go_away(fault_->code, fault_->reason);
      application_.on_fault(*this, fault_->code, fault_->reason);
      close();
    } else if (!stream_.writable() || (nghttp2_session_want_read(codec_.get()) == 0 &&
                                       nghttp2_session_want_write(codec_.get()) == 0)) {
      close();
    }
  }
  const bool full = phase_ != Phase::closing && stream_.buffered_bytes() >= kMostUnsentBytes;
  if (full || reading_paused_) {
    reading_paused_ = full;
    full ? stream_.pause() : stream_.resume();
  }
  report_sent();
  arm_timer(std::min(head_deadline(), idle_deadline()));
  plan_stall_check();
  application_.on_progress(*this);
}

// Closing

// RFC 9113 6.8. The answer to the ping follows every request that the peer sent before it knew.
void Session::close_when_idle() {
  if (phase_ != Phase::open) return;
  phase_ = Phase::warned;
  nghttp2_submit_shutdown_notice(codec_.get());
  request_flush();
  // The loop's clock is old if it has been idle.
  grace_ends_ = backend().now() + kGrace;
  arm_timer(grace_ends_);
}

void Session::close_if_idle() {
  if (exchanges_.empty()) close_when_idle();
}

// Node's client takes the end of the connection for the end of each open response.
bool Session::reset_unfinished() {
  if (phase_ == Phase::closing) return false;
  bool any = false;
  for (auto& [id, exchange] : exchanges_) {
    if (exchange.output == Output::sent) continue;
    submit_reset(exchange);
    any = true;
  }
  send();
  return any;
}

void Session::cut_off() {
  send();
  const bool any = reset_unfinished();
  stream_.send_now(Stream::Caller::loop_thread);
  // The frames that tell the peer are stuck behind what it has not read.
  if ((any || response_end_ > stream_.sent_bytes()) && stream_.buffered_bytes() > 0)
    stream_.reset();
}

void Session::name_last_stream() {
  if (phase_ >= Phase::draining) return;
  phase_ = Phase::draining;
  grace_ends_ = TimePoint::max();
  nghttp2_submit_goaway(codec_.get(), 0, newest_id_, NGHTTP2_NO_ERROR, nullptr, 0);
}

void Session::fail(uint32_t code, std::string_view reason) {
  if (!fault_) fault_ = {code, std::string(reason)};
}

// By hand, since nghttp2 may not be used after it has failed.
void Session::write_go_away(uint32_t code, std::string_view reason) {
  std::string frame;
  append_number(frame, 8 + reason.size(), 3);
  append_number(frame, NGHTTP2_GOAWAY, 1);
  frame.append(5, '\0');
  append_number(frame, static_cast<size_t>(newest_id_), 4);
  append_number(frame, code, 4);
  write_out(http::bytes_of(frame += reason));
}

void Session::close() {
  if (phase_ == Phase::closing) return;
  phase_ = Phase::closing;
  while (!exchanges_.empty()) forget(exchanges_.begin()->first);
  codec_.reset();
  stream_.close();
  grace_ends_ = fault_ ? loop().now() + kGrace : TimePoint::max();
  arm_timer(grace_ends_);
  plan_stall_check();
}

// Time

TimePoint Session::head_deadline() const {
  if (phase_ == Phase::closing || reading_paused_) return TimePoint::max();
  const auto start = request_count_ == 0 ? idle_since_ : guard_.header_block_start();
  if (!start) return TimePoint::max();
  const http::EngineSettings& settings = engine_.settings();
  return std::min(after(*start, settings.headers_timeout), after(*start, settings.request_timeout));
}

// Pings do not count as use.
TimePoint Session::idle_deadline() const {
  const bool busy = !exchanges_.empty() || response_end_ > 0;
  if (phase_ != Phase::open || request_count_ == 0 || busy) return TimePoint::max();
  const http::EngineSettings& settings = engine_.settings();
  return after(idle_since_ + settings.keep_alive_grace, settings.keep_alive_timeout);
}

TimePoint Session::upload_deadline(const Exchange& exchange) const {
  if (exchange.input == Input::lingering) return exchange.since + kGrace;
  if (exchange.input != Input::open) return TimePoint::max();
  return after(exchange.since, engine_.settings().request_timeout);
}

void Session::time_out_uploads() {
  std::vector<StreamId> late;
  for (const auto& [id, exchange] : exchanges_) {
    const TimePoint deadline = upload_deadline(exchange);
    deadline <= loop().now() ? late.push_back(id) : arm_timer(deadline);
  }
  for (const StreamId id : late) {
    Exchange* exchange = find(id);
    if (exchange == nullptr) continue;
    if (exchange->input == Input::lingering) {
      submit_reset(*exchange);
    } else {
      refuse_body(*exchange, http::Fault::timeout, Abort::timeout);
    }
  }
}

// HTTP/1.1 leaves a short rest to the kernel, and waits for a paused download of a long one for as
// long as the server is open.
bool Session::is_stuck(const Exchange& exchange) const {
  const bool ended = exchange.output == Output::ended;
  if (phase_ == Phase::open) {
    if (!ended || exchange.unsent().size() > kHighWaterBytes) return false;
  } else if (!ended && !exchange.end_is_promised && exchange.output != Output::reset) {
    return false;
  }
  if (nghttp2_session_get_stream_remote_window_size(codec_.get(), exchange.id) <= 0) return true;
  if (wrote_body_) return false;  // It waits for its turn.
  if (stream_.buffered_bytes() == 0) return true;
  return phase_ != Phase::open && stream_.sent_bytes() == sent_at_check_;
}

void Session::check_stalls() {
  std::vector<StreamId> late;
  for (auto& [id, exchange] : exchanges_) {
    exchange.stalls = is_stuck(exchange) ? static_cast<uint8_t>(exchange.stalls + 1) : uint8_t{0};
    if (exchange.stalls > kStallChecks) late.push_back(id);
  }
  const bool moved = std::exchange(sent_at_check_, stream_.sent_bytes()) != stream_.sent_bytes();
  if (moved || stream_.buffered_bytes() == 0) closing_stalls_ = 0;
  wrote_body_ = false;
  stall_check_at_ = TimePoint::max();
  bool hopeless = phase_ == Phase::closing && ++closing_stalls_ > kStallChecks;
  for (const StreamId id : late) {
    Exchange* exchange = find(id);
    if (exchange == nullptr) continue;
    hopeless |= exchange->reset_by_us;  // Not even that frame has left.
    exchange->stalls = 0;
    abort(*exchange, Abort::stalled);
  }
  if (hopeless) stream_.reset();
}

void Session::plan_stall_check() {
  if (stall_check_at_ == TimePoint::max()) {
    const std::chrono::milliseconds timeout = engine_.settings().request_timeout;
    if (timeout.count() == 0 || (exchanges_.empty() && phase_ != Phase::closing)) return;
    stall_check_at_ = backend().now() + std::chrono::microseconds(timeout) / kStallChecks;
  }
  arm_timer(stall_check_at_);
}

// A deadline that moves later leaves the timer alone, which catches up when it fires.
void Session::arm_timer(TimePoint deadline) {
  if (deadline >= timer_at_) return;
  timer_at_ = deadline;
  set_timer(deadline);
}

void Session::on_timer() {
  const TimePoint now = loop().now();
  timer_at_ = TimePoint::max();
  if (phase_ != Phase::closing && reprieves_.grant(stream_)) {
    arm_timer(now + Reprieves::kLength);
    return;
  }
  reprieves_.reset();
  if (now >= grace_ends_) {
    grace_ends_ = TimePoint::max();
    phase_ == Phase::closing ? stream_.destroy() : name_last_stream();
  }
  if (now >= head_deadline()) {
    if (guard_.header_block_start()) {
      fail(NGHTTP2_ENHANCE_YOUR_CALM, "A header block did not arrive in time");
    } else {
      write_go_away(NGHTTP2_NO_ERROR, {});
      close();
    }
  }
  if (now >= idle_deadline()) close_when_idle();
  time_out_uploads();
  if (now >= stall_check_at_) check_stalls();
  arm_timer(grace_ends_);
  send();
}

}  // namespace ferrings::http2
