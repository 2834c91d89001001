#include "ferrings/node/native/handlers/websocket_handler.h"

#include <typeinfo>

namespace ferrings::addon {
namespace {

constexpr size_t kMostWebSocketEvents = 65536;
constexpr size_t kReadAheadBytes = size_t{64} * 1024;

}  // namespace

bool WebSocketHandler::take_over(Bridge& bridge, uint32_t index,
                                 const websocket::Settings& settings) {
  if (!bridge.stream(index)) return false;
  Bridge::Channel& channel = bridge.channel(index);
  if (channel.session != nullptr || of(bridge, index) != nullptr) return false;
  auto& handler = bridge.loop().create<WebSocketHandler>(bridge, index, settings);
  channel.stream = &handler.stream_;
  channel.protocol = &handler;
  // An HTTP session sets the stream's handler at its next flush, which comes before this one.
  handler.request_flush();
  return true;
}

WebSocketHandler* WebSocketHandler::of(Bridge& bridge, uint32_t index) {
  return bridge.channel(index).stream != nullptr ? decoder_of(bridge, index) : nullptr;
}

WebSocketHandler* WebSocketHandler::decoder_of(Bridge& bridge, uint32_t index) {
  Protocol* protocol = bridge.channel(index).protocol;
  // Far quicker than a dynamic_cast, and it runs for every subscriber.
  const bool ours = protocol != nullptr && typeid(*protocol) == typeid(WebSocketHandler);
  return ours ? static_cast<WebSocketHandler*>(protocol) : nullptr;
}

WebSocketHandler::WebSocketHandler(Loop& loop, Bridge& bridge, uint32_t index,
                                   const websocket::Settings& settings)
    : Handle(loop),
      StreamHandler(bridge, 0, kMostWebSocketEvents, false),
      index_(index),
      stream_(*bridge.channel(index).stream, *this, [this](auto call) { on_call(call); }),
      session_(stream_, settings) {}

void WebSocketHandler::on_flush() {
  if (stage_ == Stage::closed) return;
  if (channel().stream != &stream_) {
    stage_ = Stage::closed;  // Under its earlier handler.
    dismiss();
  } else if (stage_ == Stage::taking_over) {
    stage_ = Stage::catching_up;
    stream_.below().set_handler(*this);
    stream_.connection().cover_with(stream_);
    stream_.below().resume();
    bridge_.sink().emit(event::WebSocketTaken{index_});
    on_drain(stream_.below());
  } else if (stage_ == Stage::reading) {
    read_held_input();
  }
}

void WebSocketHandler::on_call(websocket::QueuedStream::Call call) {
  switch (call) {
    case websocket::QueuedStream::Call::pause:
      limit_read_ahead();
      break;
    case websocket::QueuedStream::Call::resume:
      request_flush();
      break;
    case websocket::QueuedStream::Call::destroy:
      report_sent();  // The close may go to the earlier handler, which knows of no confirmations.
      break;
  }
}

void WebSocketHandler::dismiss() {
  if (stage_ != Stage::closed) return;
  if (channel().protocol == this) channel().protocol = nullptr;
  retire();
}

// Input

bool WebSocketHandler::may_read() {
  return stage_ == Stage::reading && !channel().paused && !channel().throttled;
}

void WebSocketHandler::limit_read_ahead() {
  if (held_.size() >= kReadAheadBytes) stream_.below().pause();
}

void WebSocketHandler::on_data(Stream& /*below*/, Bytes bytes) {
  if (channel().drops_input || stream_.closing()) return;
  channel().still_idle = false;
  channel().http_traffic.read += bytes.size();
  if (may_read() && held_.empty()) read(bytes);
  if (bytes.empty()) return;
  held_.insert(held_.end(), bytes.begin(), bytes.end());
  limit_read_ahead();
}

// Leaves in `input` what would inflate into a queue that is already full.
void WebSocketHandler::read(Bytes& input) {
  while (input.empty() || !session_.inflates() || !queue_full()) {
    const websocket::Incoming incoming = session_.next(input);
    if (!incoming) break;
    report(incoming);
  }
  if (queue_full()) bridge_.throttle(index_);
}

void WebSocketHandler::read_held_input() {
  if (!held_.empty() && may_read()) {
    Bytes rest = held_;
    read(rest);
    held_ = websocket::ByteVector(rest.begin(), rest.end());
    stream_.below().resume();
    limit_read_ahead();
  }
  if (held_.empty() && std::exchange(end_is_held_, false)) StreamHandler::on_end(stream_);
}

void WebSocketHandler::report(const websocket::Incoming& incoming) {
  bridge_.sink().emit(event::WebSocketInput{.channel = index_,
                                            .kind = static_cast<uint32_t>(incoming.kind),
                                            .fault = static_cast<uint32_t>(incoming.fault)},
                      incoming.payload);
}

websocket::ByteVector WebSocketHandler::decode(Bytes input) {
  return decode_to_records(session_, input);
}

void WebSocketHandler::on_end(Stream& /*below*/) {
  end_is_held_ = true;
  if (stage_ == Stage::reading) read_held_input();
}

// Output

// The socket's `bytesWritten` has only what JavaScript has written to it.
template <typename Task>
void WebSocketHandler::put_out(Task task) {
  const uint64_t before = stream_.written_bytes();
  const websocket::Fault fault = task();
  channel().http_traffic.written += stream_.written_bytes() - before;
  if (fault == websocket::Fault::none) return;
  report({.kind = websocket::Incoming::Kind::fault, .fault = fault});
  stream_.reset();
}

void WebSocketHandler::apply(const Message& command, Bytes payload) {
  const auto type = static_cast<Command>(command.type);
  if (type == Command::web_socket_send) {
    const auto fields = command.as<command::WebSocketSend>();
    send({fields.frame}, payload.subspan(fields.offset, fields.length));
  } else if (type == Command::web_socket_confirm) {
    // What a stream has refused must never be reported as sent.
    if (stream_.writable()) confirmations_.add(stream_);
    report_sent();
  } else if (type == Command::web_socket_start) {
    stage_ = Stage::reading;
    request_flush();
  }
}

void WebSocketHandler::send(FrameWord frame, Bytes payload) {
  put_out([&] { return send_frame(session_, frame, payload); });
}

void WebSocketHandler::publish(websocket::Publication& publication) {
  put_out([&] { return session_.publish(publication); });
}

void WebSocketHandler::report_sent() {
  if (confirmations_.size() == 0) return;
  const auto count = static_cast<uint32_t>(confirmations_.pass(stream_));
  if (count > 0) bridge_.sink().emit(event::WebSocketSent{index_, count});
}

void WebSocketHandler::on_drain(Stream& /*below*/) {
  stream_.refill();
  report_sent();
  StreamHandler::on_drain(stream_);
}

void WebSocketHandler::on_close(Stream& /*below*/, CloseReason reason) {
  report_sent();
  const bool all_is_decoded = stage_ == Stage::reading && held_.empty();
  stage_ = Stage::closed;
  session_.stop_sending();
  if (!all_is_decoded) report({.payload = held_});
  channel().refused |= stream_.buffered_bytes() > 0;
  StreamHandler::on_close(stream_, reason);
  if (all_is_decoded) dismiss();
}

}  // namespace ferrings::addon
