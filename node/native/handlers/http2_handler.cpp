#include "ferrings/node/native/handlers/http2_handler.h"

#include "ferrings/node/native/handlers/http_handler.h"
#include "ferrings/transport/http/wire.h"
#include "ferrings/transport/http2/session.h"

namespace ferrings::addon {
namespace {

static_assert(static_cast<int>(Http2Abort::stalled) == static_cast<int>(http2::Abort::stalled) &&
              static_cast<int>(Http2Abort::timeout) == static_cast<int>(http2::Abort::timeout));

uint32_t channel_of(const http2::Session& session) {
  return Bridge::channel_of(session.stream());
}

uint32_t word_of(http2::StreamId id) {
  return static_cast<uint32_t>(id);
}

void write_part(http2::Session& session, http2::StreamId id, Http2Part part,
                std::string_view text) {
  switch (part) {
    case Http2Part::interim:
      session.inform(id, text);
      return;
    case Http2Part::head:
      session.respond(id, text, false);
      return;
    case Http2Part::body:
      session.write(id, text);
      return;
    case Http2Part::whole_head:
      session.respond(id, text, true);
      break;
    case Http2Part::last_body:
      session.write(id, text);
      session.end(id, {});
      break;
    case Http2Part::trailers:
      session.end(id, text);
      break;
  }
  session.send();
}

void take_step(http2::Session& session, http2::StreamId id, Http2Step step) {
  switch (step) {
    case Http2Step::send:
      break;
    case Http2Step::watch:
      session.watch(id);
      break;
    case Http2Step::reset:
      session.send();  // As a socket that is destroyed, it gets what can be sent at once.
      session.reset(id);
      break;
    case Http2Step::decline_body:
      session.decline_body(id);
      break;
    case Http2Step::promise_end:
      session.promise_end(id);
      break;
    case Http2Step::cut_off:
      session.cut_off();
      break;
    case Http2Step::close_if_idle:
      session.close_if_idle();
      break;
    case Http2Step::close_when_idle:
      session.close_when_idle();
      break;
  }
  session.send();
}

}  // namespace

Handler& Http2Handler::serve(Stream& stream) {
  const uint32_t index = Bridge::channel_of(stream);
  http2::Application& application = *this;
  if (sessions_.size() <= index) sessions_.resize(size_t{index} + 1);
  sessions_[index] = &bridge_.loop().create<http2::Session>(engine_, application, stream);
  bridge_.channel(index).protocol = this;
  bridge_.sink().emit(event::Http2Start{index});
  return *sessions_[index];
}

void Http2Handler::apply(const Message& command, Bytes payload) {
  const auto type = static_cast<Command>(command.type);
  const auto step = command.as<command::Http2Step>();  // Each of ours begins as it does.
  const auto id = static_cast<http2::StreamId>(step.stream);
  http2::Session& session = *sessions_[step.channel];
  if (type == Command::http2_write) {
    const auto write = command.as<command::Http2Write>();
    write_part(session, id, static_cast<Http2Part>(write.part),
               http::text_of(payload.subspan(write.offset, write.length)));
  } else if (type == Command::http2_consume) {
    session.consume(id, command.as<command::Http2Consume>().bytes);
  } else if (type == Command::http2_step) {
    take_step(session, id, static_cast<Http2Step>(step.action));
  }
}

template <typename Fields>
void Http2Handler::emit(const Fields& fields, std::string_view payload) {
  bridge_.sink().emit(fields, http::bytes_of(payload));
  if (channels_.queue_full()) bridge_.throttle(fields.channel);
}

void Http2Handler::on_request(http2::Session& session, http2::StreamId id,
                              const http::RequestHead& head, http2::Arrival arrival) {
  uint32_t flags = RequestFlag::kHttp11;
  if (arrival.has_body) flags |= RequestFlag::kHasBody;
  if (head.expectation == http::Expectation::continue_100) flags |= RequestFlag::kExpectsContinue;
  if (head.expectation == http::Expectation::unknown) flags |= RequestFlag::kExpectsOther;
  emit(event::Http2Request{.channel = channel_of(session),
                           .stream = word_of(id),
                           .method_and_flags = flags << 16 | static_cast<uint32_t>(head.method),
                           .handler = arrival.handler},
       std::string_view(head.target.begin(), head.text.end()));
}

void Http2Handler::on_body(http2::Session& session, http2::StreamId id, std::string_view piece) {
  emit(event::Http2Body{.channel = channel_of(session), .stream = word_of(id)}, piece);
}

void Http2Handler::on_body_end(http2::Session& session, http2::StreamId id,
                               std::string_view trailers) {
  emit(event::Http2BodyEnd{.channel = channel_of(session), .stream = word_of(id)}, trailers);
}

void Http2Handler::on_sent(http2::Session& session, http2::StreamId id) {
  bridge_.sink().emit(event::Http2Sent{channel_of(session), word_of(id)});
}

void Http2Handler::on_abort(http2::Session& session, http2::StreamId id, http2::Abort why,
                            bool answered) {
  bridge_.sink().emit(event::Http2Abort{channel_of(session), word_of(id),
                                        static_cast<uint32_t>(why), answered ? 1U : 0U});
}

void Http2Handler::on_refusal(http2::Session& session, uint16_t status) {
  bridge_.sink().emit(event::Http2Refusal{channel_of(session), status});
  if (channels_.queue_full()) bridge_.throttle(channel_of(session));
}

void Http2Handler::on_fault(http2::Session& session, uint32_t code, std::string_view reason) {
  emit(event::Http2Fault{.channel = channel_of(session), .code = code}, reason);
}

void Http2Handler::on_progress(http2::Session& session) {
  const uint32_t index = channel_of(session);
  Bridge::Channel& channel = bridge_.channel(index);
  channel.http_traffic = {session.received_bytes(), session.written_bytes()};
  channel.backlogged = session.queued_bytes() > 0;  // An exit waits for it.
  bridge_.report_progress(index);
}

void Http2Handler::on_shutdown(http2::Session& session) {
  channels_.on_shutdown(session.stream());
}

void Http2Handler::on_close(http2::Session& session, CloseReason reason) {
  sessions_[channel_of(session)] = nullptr;
  channels_.on_close(session.stream(), reason);
}

}  // namespace ferrings::addon
