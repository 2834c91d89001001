#include <algorithm>

#include "ferrings/transport/http/wire.h"
#include "ferrings/transport/http2/callbacks.h"
#include "ferrings/transport/http2/response_fields.h"
#include "ferrings/transport/stream/connection_group.h"

namespace ferrings::http2 {
namespace {

// nghttp2 would otherwise finish one response before it starts the next, however long that takes.
constexpr nghttp2_extpri kInTurns{.urgency = NGHTTP2_EXTPRI_DEFAULT_URGENCY, .inc = 1};

// An offset in the stream that is not known yet.
constexpr uint64_t kUnstamped = UINT64_MAX;

}  // namespace

// What the application gives

void Session::inform(StreamId id, std::string_view head) {
  if (Exchange* exchange = claim(id)) submit_interim(*exchange, head);
}

void Session::respond(StreamId id, std::string_view head, bool ends) {
  if (Exchange* exchange = claim(id)) submit_response(*exchange, head, ends);
}

void Session::write(StreamId id, std::string_view piece) {
  Exchange* exchange = claim(id);
  if (exchange == nullptr || exchange->output != Output::open || piece.empty()) return;
  if (exchange->owed_bytes) {
    if (piece.size() > *exchange->owed_bytes) {
      abort(*exchange, Abort::wrong_length);
      return;
    }
    *exchange->owed_bytes -= piece.size();
  }
  if (exchange->taken > exchange->queued.size() / 2) {
    exchange->queued.erase(0, std::exchange(exchange->taken, 0));
  }
  exchange->queued += piece;
  queued_bytes_ += piece.size();
  resume_body(*exchange);
}

void Session::promise_end(StreamId id) {
  if (Exchange* exchange = claim(id)) exchange->end_is_promised = true;
}

void Session::end(StreamId id, std::string_view trailers) {
  Exchange* exchange = claim(id);
  if (exchange == nullptr || exchange->output > Output::open) return;
  if (exchange->output == Output::none ||
      (!trailers.empty() && !ResponseFields::scratch().read_trailers(trailers))) {
    abort(*exchange, Abort::bad_response);
  } else if (exchange->owed_bytes.value_or(0) > 0) {
    abort(*exchange, Abort::wrong_length);
  } else {
    exchange->trailers = trailers;
    exchange->output = Output::ended;
    resume_body(*exchange);
  }
}

void Session::watch(StreamId id) {
  request_flush();
  if (Exchange* exchange = find(id)) {
    exchange->watched = true;
    note_if_written(*exchange);
  } else {
    receipts_.push_back({kUnstamped, id});
  }
}

void Session::reset(StreamId id) {
  Exchange* exchange = claim(id);
  if (exchange == nullptr) return;
  exchange->with_application = false;
  exchange->output == Output::sent ? stop_upload(*exchange) : submit_reset(*exchange);
}

// What nghttp2 is given

// RFC 9113 8.6 has no 101. After the final head, another would be read as trailers.
void Session::submit_interim(Exchange& exchange, std::string_view head) {
  if (exchange.output != Output::none) return;
  ResponseFields& fields = ResponseFields::scratch();
  if (!fields.read_head(head) || fields.status() >= 200 || fields.status() == 101 ||
      nghttp2_submit_headers(codec_.get(), 0, exchange.id, nullptr, fields.data(), fields.size(),
                             nullptr) != 0) {
    abort(exchange, Abort::bad_response);
    return;
  }
  ++exchange.unsent_heads;
}

void Session::submit_response(Exchange& exchange, std::string_view head, bool ends) {
  if (exchange.output != Output::none) return;
  ResponseFields& fields = ResponseFields::scratch();
  if (!fields.read_head(head) || fields.status() < 200) {
    abort(exchange, Abort::bad_response);
    return;
  }
  const bool bodiless =
      exchange.wants_only_head || fields.status() == 204 || fields.status() == 304;
  if (!bodiless) exchange.owed_bytes = fields.content_length();
  if (ends && exchange.owed_bytes.value_or(0) > 0) {
    abort(exchange, Abort::wrong_length);
    return;
  }
  ends |= bodiless;
  const nghttp2_data_provider body{{.ptr = &exchange}, Sending::measure_data};
  if (!ends) nghttp2_session_change_extpri_stream_priority(codec_.get(), exchange.id, &kInTurns, 1);
  if (nghttp2_submit_response(codec_.get(), exchange.id, fields.data(), fields.size(),
                              ends ? nullptr : &body) != 0) {
    abort(exchange, Abort::bad_response);
    return;
  }
  ++exchange.unsent_heads;
  exchange.output = ends ? Output::ended : Output::open;
}

void Session::answer_by_route(Exchange& exchange) {
  thread_local std::string head;
  head.assign(exchange.route->lines).append(http::date_line()).append("\r\n");
  submit_response(exchange, head, exchange.route->body.empty());
  if (exchange.output == Output::open) exchange.output = Output::ended;
  ++stream_.connection().group().counters().fixed_responses;
}

void Session::resume_body(Exchange& exchange) {
  if (std::exchange(exchange.deferred, false)) {
    nghttp2_session_resume_data(codec_.get(), exchange.id);
  }
}

// Not CANCEL, which Node's client takes for a clean end.
void Session::submit_reset(Exchange& exchange) {
  if (std::exchange(exchange.reset_by_us, true)) return;
  const bool answered = exchange.output == Output::sent;
  if (!answered) exchange.output = Output::reset;
  if (exchange.input != Input::complete) exchange.input = Input::declined;
  nghttp2_submit_rst_stream(codec_.get(), 0, exchange.id,
                            answered ? NGHTTP2_NO_ERROR : NGHTTP2_INTERNAL_ERROR);
}

void Session::abort(Exchange& exchange, Abort why) {
  submit_reset(exchange);
  tell_of_abort(exchange, why);
}

// What nghttp2 gives back

void Session::write_frames() {
  inside_codec_ = true;
  while (stream_.writable() && stream_.buffered_bytes() < kMostUnsentBytes) {
    const uint8_t* frame = nullptr;
    const ssize_t length = nghttp2_session_mem_send(codec_.get(), &frame);
    if (length < 0) fail(NGHTTP2_INTERNAL_ERROR, nghttp2_strerror(static_cast<int>(length)));
    if (length <= 0) break;
    write_out(std::as_bytes(std::span(frame, static_cast<size_t>(length))));
  }
  inside_codec_ = false;
}

void Session::write_out(Bytes bytes) {
  if (taken_or_fail(stream_, stream_.write(bytes))) written_bytes_ += bytes.size();
}

void Session::Sending::install(nghttp2_session_callbacks* callbacks) {
  nghttp2_session_callbacks_set_send_data_callback(callbacks, write_data);
  nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_frame);
  nghttp2_session_callbacks_set_on_frame_not_send_callback(callbacks, on_frame_dropped);
}

ssize_t Session::Sending::measure_data(nghttp2_session* codec, StreamId id, uint8_t* /*buffer*/,
                                       size_t room, uint32_t* flags, nghttp2_data_source* source,
                                       void* self) {
  const Session& session = *static_cast<Session*>(self);
  Exchange& exchange = *static_cast<Exchange*>(source->ptr);
  const size_t waiting = exchange.unsent().size();
  if (waiting == 0 && exchange.output != Output::ended) {
    exchange.deferred = true;
    return NGHTTP2_ERR_DEFERRED;
  }
  if (session.stream_.buffered_bytes() >= kHighWaterBytes) return NGHTTP2_ERR_PAUSE;

  *flags |= NGHTTP2_DATA_FLAG_NO_COPY;
  if (waiting > room || exchange.output != Output::ended) {
    return static_cast<ssize_t>(std::min(waiting, room));
  }
  *flags |= NGHTTP2_DATA_FLAG_EOF;
  if (!exchange.trailers.empty()) {
    *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
    ResponseFields& fields = ResponseFields::scratch();
    if (!fields.read_trailers(exchange.trailers) ||
        nghttp2_submit_trailer(codec, id, fields.data(), fields.size()) != 0) {
      return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    }
    ++exchange.unsent_heads;
  }
  return static_cast<ssize_t>(waiting);
}

int Session::Sending::write_data(nghttp2_session* /*codec*/, nghttp2_frame* /*frame*/,
                                 const uint8_t* header, size_t length, nghttp2_data_source* source,
                                 void* self) {
  Session& session = *static_cast<Session*>(self);
  Exchange& exchange = *static_cast<Exchange*>(source->ptr);
  session.write_out(std::as_bytes(std::span(header, kFrameHeaderBytes)));
  if (length == 0) return 0;
  session.write_out(http::bytes_of(exchange.unsent().substr(0, length)));
  session.guard_.note_data(length);
  exchange.taken += length;
  exchange.stalls = 0;
  session.wrote_body_ = true;
  if (!exchange.route) session.queued_bytes_ -= length;
  return 0;
}

int Session::Sending::on_frame(nghttp2_session* codec, const nghttp2_frame* frame, void* self) {
  Session& session = *static_cast<Session*>(self);
  if (frame->hd.type == NGHTTP2_GOAWAY) {
    const nghttp2_goaway& go_away = frame->goaway;
    if (go_away.error_code == NGHTTP2_NO_ERROR) {
      // Only now, since nghttp2 lets a ping overtake other frames.
      if (session.phase_ == Phase::warned) nghttp2_submit_ping(codec, 0, nullptr);
      return 0;
    }
    session.sent_error_ = true;
    const std::string_view detail = text_at(go_away.opaque_data, go_away.opaque_data_len);
    session.fail(go_away.error_code,
                 detail.empty() ? nghttp2_http2_strerror(go_away.error_code) : detail);
    return 0;
  }
  Exchange* exchange = session.find(frame->hd.stream_id);
  if (frame->hd.type == NGHTTP2_RST_STREAM) {
    if (exchange == nullptr || !exchange->reset_by_us) session.count_reset();
    return 0;
  }
  if (exchange == nullptr) return 0;
  if (frame->hd.type == NGHTTP2_HEADERS) --exchange->unsent_heads;
  if (ends_stream(*frame)) {
    exchange->output = Output::sent;
    session.response_end_ = kUnstamped;
    if (exchange->input == Input::declined) session.linger(*exchange);
  }
  session.note_if_written(*exchange);
  return 0;
}

// The peer would wait for ever for a head that was dropped.
int Session::Sending::on_frame_dropped(nghttp2_session* /*codec*/, const nghttp2_frame* frame,
                                       int error, void* self) {
  Session& session = *static_cast<Session*>(self);
  Exchange* exchange = session.find(frame->hd.stream_id);
  if (exchange != nullptr && error == NGHTTP2_ERR_FRAME_SIZE_ERROR) {
    session.abort(*exchange, Abort::bad_response);
  }
  return 0;
}

// Receipts

void Session::note_if_written(Exchange& exchange) {
  const bool has_body_left = exchange.output == Output::open && !exchange.unsent().empty();
  if (!exchange.watched || exchange.unsent_heads > 0 || has_body_left ||
      exchange.output == Output::ended || exchange.output == Output::reset) {
    return;
  }
  exchange.watched = false;
  receipts_.push_back({kUnstamped, exchange.id});
}

// Not at once: nghttp2 reports a frame as sent before it has given us its bytes.
void Session::stamp_receipts() {
  const uint64_t written = stream_.written_bytes();
  for (auto at = receipts_.rbegin(); at != receipts_.rend() && at->offset == kUnstamped; ++at) {
    at->offset = written;
  }
  if (response_end_ == kUnstamped) response_end_ = written;
}

void Session::report_sent() {
  stamp_receipts();
  while (!receipts_.empty() && receipts_.front().offset <= stream_.sent_bytes()) {
    const StreamId id = receipts_.front().id;
    receipts_.pop_front();
    application_.on_sent(*this, id);
  }
}

}  // namespace ferrings::http2
