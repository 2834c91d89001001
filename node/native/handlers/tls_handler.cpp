#include "ferrings/node/native/handlers/tls_handler.h"

#include "ferrings/transport/http/wire.h"

namespace ferrings::addon {
namespace {

static_assert(static_cast<int>(TlsFailure::too_many_renegotiations) ==
              static_cast<int>(tls::Failure::Kind::too_many_renegotiations));

// Passes a channel's handshakes to JavaScript.
class TlsEvents final : public tls::Observer {
 public:
  explicit TlsEvents(EventSink& sink) : sink_(sink) {}

 private:
  void on_server_name(tls::Layer& layer) override {
    sink_.emit(event::TlsServerName{Bridge::channel_of(layer)},
               http::bytes_of(layer.session()->server_name()));
  }

  void on_handshake(tls::Layer& layer) override {
    const tls::Session& session = *layer.session();
    sink_.emit(
        event::TlsHandshake{.channel = Bridge::channel_of(layer),
                            .protocol_length = static_cast<uint32_t>(session.protocol().size()),
                            .verdict = static_cast<uint32_t>(session.verdict())},
        http::bytes_of(std::string(session.protocol()).append(session.server_name())));
  }

  void on_key(tls::Layer& layer, std::string_view line) override {
    sink_.emit(event::TlsKey{Bridge::channel_of(layer)}, http::bytes_of(line));
  }

  void on_failure(tls::Layer& layer, const tls::Failure& failure) override {
    const std::string words = std::string(layer.session()->server_name()) + '\0' + failure.library +
                              '\0' + failure.reason + '\0' + failure.message;
    sink_.emit(event::TlsFailed{.channel = Bridge::channel_of(layer),
                                .failure = static_cast<uint32_t>(failure.kind)},
               http::bytes_of(words));
  }

  EventSink& sink_;
};

}  // namespace

Result<> start_tls(Bridge& bridge, uint32_t index, const tls::Context& context, tls::Policy policy,
                   Bytes input) {
  const auto below = bridge.stream(index);
  if (!below) return {};  // JavaScript is about to hear that it has closed.
  if (!bridge.tls_observer) bridge.tls_observer = std::make_shared<TlsEvents>(bridge.sink());
  tls::Layer* layer = tls::Layer::start(**below, context, std::move(policy), *(*below)->handler(),
                                        *bridge.tls_observer, input);
  if (layer == nullptr) return failure("SSL_new", ENOMEM);
  layer->pause();
  Bridge::Channel& channel = bridge.channel(index);
  channel.stream = layer;
  channel.tls = layer->session();
  channel.paused = true;
  return {};
}

}  // namespace ferrings::addon
