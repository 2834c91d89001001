#include "ferrings/node/native/bindings/websocket_binding.h"

#include "ferrings/node/native/bindings/loop_binding.h"
#include "ferrings/node/native/bindings/values.h"
#include "ferrings/node/native/handlers/websocket_handler.h"
#include "ferrings/node/native/handlers/websocket_relay.h"

namespace ferrings::addon {
namespace websocket_calls {
namespace {

using Info = const Napi::CallbackInfo&;

uint64_t to_count(const Napi::Value& value) {
  return static_cast<uint64_t>(value.As<Napi::Number>().Int64Value());
}

// Valid until JavaScript runs again.
Bytes to_bytes(const Napi::Value& value) {
  auto array = value.As<Napi::Uint8Array>();
  return std::as_bytes(std::span(array.Data(), array.ElementLength()));
}

Napi::Value to_buffer(Napi::Env env, const websocket::ByteVector& bytes) {
  if (bytes.empty()) return env.Undefined();
  return Napi::Buffer<std::byte>::Copy(env, bytes.data(), bytes.size());
}

websocket::Compression to_compression(const Napi::Object& object) {
  const auto number = [&](const char* name) {
    return object.Get(name).As<Napi::Number>().Int32Value();
  };
  return {.incoming = {number("incomingBits"), object.Get("incomingSpansMessages").ToBoolean()},
          .outgoing = {number("outgoingBits"), object.Get("outgoingSpansMessages").ToBoolean()},
          .level = number("level"),
          .memory_level = number("memLevel"),
          .strategy = number("strategy"),
          .threshold_bytes = to_count(object.Get("threshold"))};
}

websocket::Settings to_settings(const Napi::Value& value, const Napi::Value& compression) {
  const auto object = value.As<Napi::Object>();
  websocket::Settings settings{.longest_message_bytes = to_count(object.Get("maxPayload")),
                               .most_fragments = to_count(object.Get("maxFragments")),
                               .most_waiting_pongs = to_count(object.Get("maxPendingAutoPongs")),
                               .most_backlog_bytes = to_count(object.Get("maxSubscriberBacklog")),
                               .checks_utf8 = object.Get("checksUtf8").ToBoolean()};
  if (compression.IsObject()) settings.compression = to_compression(compression.As<Napi::Object>());
  return settings;
}

Driver& driver_of(const Napi::Value& loop) {
  return LoopBinding::Unwrap(loop.As<Napi::Object>())->driver();
}

// The first two arguments are a loop and a channel. If that has closed, JavaScript is about to
// hear.
template <typename Task>
void with_handler(Info info, Task task) {
  driver_of(info[0]).call([&task, index = to_uint32(info[1])](Bridge& bridge) {
    if (WebSocketHandler* handler = WebSocketHandler::of(bridge, index)) task(*handler);
  });
}

template <typename Task>
void with_decoder(Info info, Task task) {
  driver_of(info[0]).call([&task, index = to_uint32(info[1])](Bridge& bridge) {
    if (WebSocketHandler* handler = WebSocketHandler::decoder_of(bridge, index)) task(*handler);
  });
}

Napi::Value take_over(Info info) {
  const websocket::Settings settings = to_settings(info[2], info[3]);
  bool taken = false;
  driver_of(info[0]).call([&, index = to_uint32(info[1])](Bridge& bridge) {
    taken = WebSocketHandler::take_over(bridge, index, settings);
  });
  return Napi::Boolean::New(info.Env(), taken);
}

Napi::Value decode(Info info) {
  const Bytes input = to_bytes(info[2]);
  websocket::ByteVector records;
  with_decoder(info, [&](WebSocketHandler& handler) { records = handler.decode(input); });
  return to_buffer(info.Env(), records);
}

void dismiss(Info info) {
  with_decoder(info, [](WebSocketHandler& handler) { handler.dismiss(); });
}

void send(Info info) {
  const FrameWord frame{to_uint32(info[2])};
  const Bytes payload = to_bytes(info[3]);
  with_handler(info, [&](WebSocketHandler& handler) { handler.send(frame, payload); });
}

// The frames wait for the loop's flush, so that a turn's publications share their sends.
void publish(Info info) {
  auto array = info[1].As<Napi::Uint32Array>();
  const std::span channels(array.Data(),
                           std::min<size_t>(array.ElementLength(), to_count(info[2])));
  const int64_t except = info[3].As<Napi::Number>().Int64Value();
  const FrameWord frame{to_uint32(info[4])};
  websocket::Publication publication(frame.opcode(), to_bytes(info[5]),
                                     frame.manner().may_compress);
  driver_of(info[0]).call([&](Bridge& bridge) {
    for (const uint32_t index : channels) {
      WebSocketHandler* handler = WebSocketHandler::of(bridge, index);
      if (handler != nullptr && index != except) handler->publish(publication);
    }
  });
}

class RelayBinding final : public Napi::ObjectWrap<RelayBinding> {
 public:
  static Napi::Function define(Napi::Env env) {
    return DefineClass(env, "Relay",
                       {InstanceMethod<&RelayBinding::decode>("decode"),
                        InstanceMethod<&RelayBinding::send>("send"),
                        InstanceMethod<&RelayBinding::close>("close")});
  }

  explicit RelayBinding(Info info)
      : ObjectWrap(info), relay_(std::make_unique<WebSocketRelay>(to_settings(info[0], info[1]))) {}

 private:
  WebSocketRelay& relay() {
    if (!relay_) throw to_js(Env(), Error{EBADF, "websocket", "it is closed"});
    return *relay_;
  }

  Napi::Value decode(Info info) {
    return to_buffer(Env(), decode_to_records(relay().session(), to_bytes(info[0])));
  }

  Napi::Value send(Info info) {
    relay().note_unsent(to_count(info[2]));
    const websocket::Fault fault =
        send_frame(relay().session(), {to_uint32(info[0])}, to_bytes(info[1]));
    if (fault == websocket::Fault::none) return to_buffer(Env(), relay().take_output());
    return Napi::Number::New(Env(), static_cast<int>(fault));
  }

  void close(Info /*info*/) { relay_.reset(); }

  std::unique_ptr<WebSocketRelay> relay_;
};

}  // namespace
}  // namespace websocket_calls

void export_websocket(Napi::Object exports) {
  const Napi::Env env = exports.Env();
  Napi::Object calls = Napi::Object::New(env);
  calls.Set("takeOver", Napi::Function::New<websocket_calls::take_over>(env));
  calls.Set("decode", Napi::Function::New<websocket_calls::decode>(env));
  calls.Set("dismiss", Napi::Function::New<websocket_calls::dismiss>(env));
  calls.Set("send", Napi::Function::New<websocket_calls::send>(env));
  calls.Set("publish", Napi::Function::New<websocket_calls::publish>(env));
  calls.Set("Relay", websocket_calls::RelayBinding::define(env));
  exports.Set("webSocket", calls);
}

}  // namespace ferrings::addon
