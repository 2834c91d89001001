#include <algorithm>

#include "ferrings/transport/http/wire.h"
#include "ferrings/transport/http2/callbacks.h"
#include "ferrings/transport/loop/loop.h"
#include "ferrings/transport/stream/connection_group.h"

namespace ferrings::http2 {
namespace {

// A head that is too large is decoded to its end, so that it alone gets a 431. HPACK can make a few
// bytes stand for megabytes, so that stops this far past the limit.
constexpr size_t kMostExcessHeadBytes = size_t{256} * 1024;

}  // namespace

void Session::Receiving::install(nghttp2_session_callbacks* callbacks) {
  nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_begin_headers);
  nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
  nghttp2_session_callbacks_set_on_invalid_header_callback(callbacks, on_invalid_header);
  nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data_chunk);
  nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
  nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_close);
}

int Session::Receiving::on_begin_headers(nghttp2_session* /*codec*/, const nghttp2_frame* /*frame*/,
                                         void* self) {
  Session& session = *static_cast<Session*>(self);
  session.request_.begin(session.engine_.settings().limits);
  return 0;
}

int Session::Receiving::on_header(nghttp2_session* /*codec*/, const nghttp2_frame* /*frame*/,
                                  const uint8_t* name, size_t name_length, const uint8_t* value,
                                  size_t value_length, uint8_t /*flags*/, void* self) {
  Session& session = *static_cast<Session*>(self);
  session.request_.add(text_at(name, name_length), text_at(value, value_length));
  return session.check_head_size();
}

// RFC 9113 8.2.1. Some versions of nghttp2 would drop the field, and pass the request on.
int Session::Receiving::on_invalid_header(nghttp2_session* /*codec*/,
                                          const nghttp2_frame* /*frame*/, const uint8_t* /*name*/,
                                          size_t name_length, const uint8_t* /*value*/,
                                          size_t value_length, uint8_t /*flags*/, void* self) {
  // Its own way to refuse a field ends the whole connection, in those same versions.
  static_cast<Session*>(self)->request_.add_malformed(name_length + value_length);
  return static_cast<Session*>(self)->check_head_size();
}

int Session::Receiving::on_data_chunk(nghttp2_session* codec, uint8_t /*flags*/, StreamId id,
                                      const uint8_t* data, size_t length, void* self) {
  nghttp2_session_consume_connection(codec, length);
  static_cast<Session*>(self)->receive_body(id, text_at(data, length));
  return 0;
}

int Session::Receiving::on_frame(nghttp2_session* /*codec*/, const nghttp2_frame* frame,
                                 void* self) {
  Session& session = *static_cast<Session*>(self);
  const nghttp2_frame_hd& header = frame->hd;
  if (header.type == NGHTTP2_HEADERS && frame->headers.cat == NGHTTP2_HCAT_REQUEST) {
    session.begin_request(header.stream_id, !ends_stream(*frame));
  } else if (ends_stream(*frame)) {
    session.end_body(header.stream_id, header.type == NGHTTP2_HEADERS);
  } else if (header.type == NGHTTP2_RST_STREAM) {
    const Exchange* exchange = session.find(header.stream_id);
    if (exchange != nullptr && exchange->output != Output::sent) session.count_reset();
  } else if (header.type == NGHTTP2_PING && (header.flags & NGHTTP2_FLAG_ACK) != 0) {
    if (session.phase_ == Phase::warned) session.name_last_stream();
  }
  return session.fault_ ? NGHTTP2_ERR_CALLBACK_FAILURE : 0;
}

int Session::Receiving::on_stream_close(nghttp2_session* /*codec*/, StreamId id, uint32_t /*code*/,
                                        void* self) {
  static_cast<Session*>(self)->forget(id);
  return 0;
}

void Session::receive(Bytes bytes) {
  if (written_bytes_ == 0) write_frames();  // SETTINGS come before an error.
  inside_codec_ = true;
  const ssize_t result = nghttp2_session_mem_recv(
      codec_.get(), reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
  inside_codec_ = false;
  if (result >= 0) return;
  fail(result == NGHTTP2_ERR_BAD_CLIENT_MAGIC ? NGHTTP2_PROTOCOL_ERROR : NGHTTP2_INTERNAL_ERROR,
       nghttp2_strerror(static_cast<int>(result)));
}

// Returns what a callback does.
int Session::check_head_size() {
  if (request_.size_bytes() <= engine_.settings().limits.head_bytes + kMostExcessHeadBytes)
    return 0;
  fail(NGHTTP2_ENHANCE_YOUR_CALM, "A header list is far too large");
  return NGHTTP2_ERR_CALLBACK_FAILURE;
}

void Session::begin_request(StreamId id, bool has_body) {
  // The GOAWAY that is about to be sent tells the peer to repeat it elsewhere.
  if (phase_ == Phase::draining) return;
  if (request_.is_malformed()) {
    nghttp2_submit_rst_stream(codec_.get(), 0, id, NGHTTP2_PROTOCOL_ERROR);
    return;
  }
  newest_id_ = id;
  guard_.note_request();
  if (++request_count_ == engine_.settings().most_requests) name_last_stream();

  Exchange& exchange = exchanges_[id];
  exchange.id = id;
  if (has_body) {
    exchange.input = Input::open;
    exchange.since = loop().now();
    arm_timer(upload_deadline(exchange));
  }
  const RequestText::Parsed head = request_.finish_head(has_body);
  if (!head || head->method == http::Method::connect) {
    refuse(exchange, head ? 501 : http::describe(head.error()).status);
    return;
  }
  exchange.wants_only_head = head->method == http::Method::head;

  const auto* route = engine_.find_route(*head);
  if (route == nullptr || (*route)->handler != 0) {
    exchange.with_application = true;
    application_.on_request(*this, id, *head, {route != nullptr ? (*route)->handler : 0, has_body});
    return;
  }
  exchange.route = *route;
  if (!has_body) {
    answer_by_route(exchange);
  } else if (head->expectation == http::Expectation::continue_100) {
    submit_interim(exchange, http::kContinueResponse);
  }
}

void Session::receive_body(StreamId id, std::string_view piece) {
  Exchange* exchange = find(id);
  if (exchange == nullptr || piece.empty()) return;
  guard_.note_data(piece.size());
  if (exchange->input != Input::open) {
    nghttp2_session_consume_stream(codec_.get(), id, piece.size());
    return;
  }
  exchange->received_bytes += piece.size();
  if (exchange->received_bytes > engine_.settings().limits.body_bytes) {
    refuse_body(*exchange, http::Fault::body_too_large, Abort::body_too_large);
  } else if (exchange->with_application) {
    application_.on_body(*this, id, piece);
  } else {
    exchange->consumed_bytes += piece.size();
    nghttp2_session_consume_stream(codec_.get(), id, piece.size());
  }
}

void Session::end_body(StreamId id, bool has_trailers) {
  Exchange* exchange = find(id);
  if (exchange == nullptr || exchange->input != Input::open) return;
  exchange->input = Input::complete;
  const auto trailers = has_trailers ? request_.finish_trailers() : http::RequestHead{};
  if (!trailers) {
    refuse_body(*exchange, trailers.error(), Abort::bad_trailers);
  } else if (exchange->with_application) {
    application_.on_body_end(*this, id, trailers->text);
  } else if (exchange->route) {
    answer_by_route(*exchange);
  }
}

void Session::consume(StreamId id, size_t bytes) {
  Exchange* exchange = claim(id);
  if (exchange == nullptr || exchange->input != Input::open) return;
  bytes = std::min<uint64_t>(bytes, exchange->received_bytes - exchange->consumed_bytes);
  nghttp2_session_consume_stream(codec_.get(), id, bytes);
  exchange->consumed_bytes += bytes;
  if (exchange->consumed_bytes <= NGHTTP2_INITIAL_WINDOW_SIZE || exchange->has_wide_window ||
      wide_windows_ == kMostWideWindows) {
    return;
  }
  exchange->has_wide_window = true;
  ++wide_windows_;
  nghttp2_session_set_local_window_size(codec_.get(), 0, id, kWideWindowBytes);
}

void Session::decline_body(StreamId id) {
  if (Exchange* exchange = claim(id)) stop_upload(*exchange);
}

// Some clients read nothing until they have sent everything, so the window stays open.
void Session::stop_upload(Exchange& exchange) {
  if (exchange.input != Input::open) return;
  exchange.input = Input::declined;
  nghttp2_session_consume_stream(codec_.get(), exchange.id,
                                 exchange.received_bytes - exchange.consumed_bytes);
  if (exchange.output == Output::sent) linger(exchange);
}

// RFC 9113 8.1 allows a reset at once, but curl would then lose the response.
void Session::linger(Exchange& exchange) {
  exchange.input = Input::lingering;
  exchange.since = backend().now();
  arm_timer(upload_deadline(exchange));
  tell_of_abort(exchange, Abort::cancelled);
}

// Each may have started a handler, which no longer counts among the open streams.
void Session::count_reset() {
  if (!guard_.allows_reset(loop().now())) fail(NGHTTP2_ENHANCE_YOUR_CALM, "Too many streams reset");
}

void Session::refuse(Exchange& exchange, uint16_t status) {
  ++stream_.connection().group().counters().refusals[status];
  exchange.route.reset();
  submit_response(exchange, http::refusal(status), true);
  stop_upload(exchange);
  application_.on_refusal(*this, status);
}

void Session::refuse_body(Exchange& exchange, http::Fault fault, Abort why) {
  const StreamId id = exchange.id;
  const bool was_with_application = std::exchange(exchange.with_application, false);
  const bool answered = exchange.output == Output::sent;
  if (exchange.output == Output::none) {
    refuse(exchange, http::describe(fault).status);
  } else if (exchange.output == Output::open) {
    submit_reset(exchange);
  } else {
    stop_upload(exchange);
  }
  if (!was_with_application) return;
  application_.on_abort(*this, id, why, answered);
  // Like a reset, it leaves a handler running.
  if (why != Abort::timeout) count_reset();
}

}  // namespace ferrings::http2
