#include "ferrings/node/native/handlers/http_handler.h"

#include "ferrings/node/native/bridge/http_steps.h"
#include "ferrings/transport/http/session.h"
#include "ferrings/transport/http/wire.h"
#include "ferrings/transport/tls/session.h"

namespace ferrings::addon {
namespace {

uint32_t flags_of(const http::RequestHead& head, http::Arrival arrival) {
  const auto flag = [](bool set, uint32_t value) { return set ? value : 0; };
  return flag(head.http_1_1, RequestFlag::kHttp11) | flag(arrival.last, RequestFlag::kLast) |
         flag(head.lacks_host, RequestFlag::kLacksHost) |
         flag(arrival.at_limit, RequestFlag::kAtLimit) |
         flag(arrival.past_limit, RequestFlag::kPastLimit) |
         flag(head.has_body(), RequestFlag::kHasBody) |
         flag(head.upgrade || head.method == http::Method::connect, RequestFlag::kUpgrade) |
         flag(head.expectation == http::Expectation::continue_100, RequestFlag::kExpectsContinue) |
         flag(head.expectation == http::Expectation::unknown, RequestFlag::kExpectsOther);
}

uint32_t channel_of(const http::Session& session) {
  return Bridge::channel_of(session.stream());
}

bool chose_http2(const Bridge::Channel& channel) {
  return channel.tls && channel.tls->protocol() == "h2";
}

}  // namespace

void HttpHandler::on_open(Stream& stream) {
  StreamHandler::on_open(stream);
  Bridge::Channel& channel = bridge_.channel(Bridge::channel_of(stream));
  channel.protocol = this;
  // One that starts paused has TLS to go through first.
  if (!stream.paused()) channel.session = &engine_.serve(stream);
}

void HttpHandler::apply(const Message& command, Bytes /*payload*/) {
  if (static_cast<Command>(command.type) != Command::serve_http) return;
  Bridge::Channel& channel = bridge_.channel(command.as<command::ServeHttp>().channel);
  channel.session = &engine_.serve(*channel.stream);
  if (engine_.settings().most_streams > 0 && chose_http2(channel)) channel.session->expect_http2();
}

template <typename Fields>
void HttpHandler::emit(const Fields& fields, std::string_view payload) {
  bridge_.channel(fields.channel).still_idle = false;
  bridge_.sink().emit(fields, http::bytes_of(payload));
  if (queue_full()) bridge_.throttle(fields.channel);
}

void HttpHandler::on_request(http::Session& session, const http::RequestHead& head,
                             http::Arrival arrival) {
  emit(event::HttpRequest{.channel = channel_of(session),
                          .method = static_cast<uint32_t>(head.method),
                          .flags = flags_of(head, arrival),
                          .handler = arrival.handler},
       std::string_view(head.target.begin(), head.text.end()));
}

void HttpHandler::on_body(http::Session& session, std::string_view piece) {
  StreamHandler::on_data(session.stream(), http::bytes_of(piece));
}

void HttpHandler::on_body_end(http::Session& session, std::string_view trailers) {
  if (!trailers.empty()) emit(event::HttpTrailers{channel_of(session)}, trailers);
  bridge_.sink().emit(event::HttpBodyEnd{channel_of(session)});
}

void HttpHandler::on_fault(http::Session& session, http::Fault fault) {
  const http::FaultDescription what = http::describe(fault);
  emit(event::HttpFault{.channel = channel_of(session),
                        .status = what.status,
                        .in_body = session.receives_body() ? 1U : 0U},
       std::string(what.code).append(":").append(what.reason));
}

Handler* HttpHandler::on_http2_preface(http::Session& session) {
  Bridge::Channel& channel = bridge_.channel(channel_of(session));
  // RFC 9113 3.3: with TLS there is no prior knowledge.
  if (engine_.settings().most_streams == 0 || (channel.tls && !chose_http2(channel)))
    return nullptr;
  channel.session = nullptr;
  return &http2_.serve(session.stream());
}

void HttpHandler::on_input(http::Session& session, std::string_view bytes) {
  emit(event::HttpInput{channel_of(session)}, bytes);
}

void HttpHandler::on_last_request(http::Session& session) {
  StreamHandler::on_end(session.stream());
}

void HttpHandler::on_drain(http::Session& session) {
  StreamHandler::on_drain(session.stream());
}

void HttpHandler::on_shutdown(http::Session& session) {
  StreamHandler::on_shutdown(session.stream());
}

void HttpHandler::on_keep_alive_over(http::Session& session) {
  bridge_.sink().emit(event::HttpKeepAliveOver{channel_of(session)});
}

bool HttpHandler::on_idle(http::Session& session) {
  return StreamHandler::on_idle(session.stream());
}

void HttpHandler::on_close(http::Session& session, CloseReason reason) {
  Bridge::Channel& channel = bridge_.channel(channel_of(session));
  note_http_traffic(channel);
  channel.session = nullptr;
  StreamHandler::on_close(session.stream(), reason);
}

}  // namespace ferrings::addon
