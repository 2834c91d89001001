#include "ferrings/node/native/bindings/tls_binding.h"

#include <dlfcn.h>
#include <openssl/err.h>

#include "ferrings/node/native/bindings/loop_binding.h"
#include "ferrings/node/native/bindings/tls_facts.h"
#include "ferrings/node/native/bindings/values.h"
#include "ferrings/node/native/handlers/tls_handler.h"
#include "ferrings/transport/tls/identity.h"

namespace ferrings::addon {
namespace {

using TlsCall = const Napi::CallbackInfo&;

thread_local SSL* newest_ssl = nullptr;

// Node-API has no way to a SecureContext's SSL_CTX, but OpenSSL tells of each connection that is
// made. That it does also proves that the OpenSSL which we call is Node's.
Napi::Value context_of(TlsCall info) {
  static const bool listens = [] {
    using Version = unsigned int (*)();
    const auto major = reinterpret_cast<Version>(dlsym(RTLD_DEFAULT, "OPENSSL_version_major"));
    const auto note = [](void* ssl, void*, CRYPTO_EX_DATA*, int, long, void*) {
      newest_ssl = static_cast<SSL*>(ssl);
    };
    return major != nullptr && major() == OPENSSL_VERSION_MAJOR &&
           SSL_get_ex_new_index(0, nullptr, note, nullptr, nullptr) >= 0;
  }();
  if (!listens) return info.Env().Undefined();
  newest_ssl = nullptr;
  info[0].As<Napi::Function>().Call({});
  if (newest_ssl == nullptr) return info.Env().Undefined();
  return Napi::External<tls::Context>::New(
      info.Env(), new tls::Context(tls::share(SSL_get_SSL_CTX(newest_ssl))),
      [](Napi::Env, const tls::Context* context) { delete context; });
}

const tls::Context& context_in(const Napi::Value& value) {
  return *value.As<Napi::External<tls::Context>>().Data();
}

Napi::Value copy_identity(TlsCall info) {
  const bool done = tls::copy_identity(context_in(info[0]).get(), context_in(info[1]).get());
  ERR_clear_error();
  return Napi::Boolean::New(info.Env(), done);
}

std::string_view view_in(const Napi::Value& value) {
  const auto buffer = value.As<Napi::Buffer<char>>();
  return {buffer.Data(), buffer.Length()};
}

// The other calls begin with a loop and a channel. JavaScript cannot run during `task`.
template <typename Task>
void on_channel(TlsCall info, Task task) {
  const uint32_t index = to_uint32(info[1]);
  LoopBinding::Unwrap(info[0].As<Napi::Object>())->driver().call([&](Bridge& bridge) {
    task(bridge, index, bridge.channel(index));
  });
}

tls::Layer* layer_of(const Bridge::Channel& channel) {
  return dynamic_cast<tls::Layer*>(channel.stream);
}

void start(TlsCall info) {
  const uint32_t flags = to_uint32(info[3]);
  tls::Policy policy{.requests_certificate = (flags & TlsFlag::kRequestsCertificate) != 0,
                     .rejects_unauthorized = (flags & TlsFlag::kRejectsUnauthorized) != 0,
                     .chooses_identity = (flags & TlsFlag::kChoosesIdentity) != 0,
                     .logs_keys = (flags & TlsFlag::kLogsKeys) != 0,
                     .protocols = std::string(view_in(info[4])),
                     .session_id_context = info[9].As<Napi::String>(),
                     .handshake_timeout = std::chrono::milliseconds(to_uint32(info[5])),
                     .most_renegotiations = to_uint32(info[6]),
                     .renegotiation_window = std::chrono::seconds(to_uint32(info[7]))};
  const tls::Context& context = context_in(info[2]);
  const Bytes input = std::as_bytes(std::span(view_in(info[8])));
  on_channel(info, [&](Bridge& bridge, uint32_t index, Bridge::Channel& channel) {
    const Result<> started = start_tls(bridge, index, context, std::move(policy), input);
    if (!started) channel.stream->fail({CloseReason::Cause::read, started.error().code});
  });
}

void choose_identity(TlsCall info) {
  SSL_CTX* identity = info[2].IsExternal() ? context_in(info[2]).get() : nullptr;
  on_channel(info, [&](Bridge&, uint32_t, Bridge::Channel& channel) {
    if (tls::Layer* layer = layer_of(channel)) layer->choose_identity(identity);
  });
}

Napi::Value silent_ms(TlsCall info) {
  std::chrono::duration<double, std::milli> silence{0};
  on_channel(info, [&](Bridge& bridge, uint32_t, Bridge::Channel& channel) {
    if (channel.tls) silence = bridge.loop().backend().now() - channel.tls->last_activity();
  });
  return Napi::Number::New(info.Env(), silence.count());
}

Napi::Value fact(TlsCall info) {
  std::vector<std::string> found;
  const auto wanted = static_cast<TlsFact>(to_uint32(info[2]));
  on_channel(info, [&](Bridge&, uint32_t, Bridge::Channel& channel) {
    if (channel.tls) found = tls_fact(*channel.tls, wanted);
  });
  Napi::Array list = Napi::Array::New(info.Env(), found.size());
  for (uint32_t index = 0; const std::string& each : found) {
    list.Set(index++, Napi::Buffer<char>::Copy(info.Env(), each.data(), each.size()));
  }
  return list;
}

Napi::Value export_keys(TlsCall info) {
  const auto into = info[2].As<Napi::Buffer<unsigned char>>();
  const std::span<unsigned char> keys(into.Data(), into.Length());
  const std::string label = info[3].As<Napi::String>();
  const bool has_context = info[4].IsBuffer();
  const std::string context(has_context ? view_in(info[4]) : "");
  bool done = false;
  on_channel(info, [&](Bridge&, uint32_t, Bridge::Channel& channel) {
    done = channel.tls && SSL_export_keying_material(
                              channel.tls->ssl(), keys.data(), keys.size(), label.data(),
                              label.size(), reinterpret_cast<const unsigned char*>(context.data()),
                              context.size(), has_context ? 1 : 0) == 1;
    ERR_clear_error();
  });
  return Napi::Boolean::New(info.Env(), done);
}

Napi::Value limit_records(TlsCall info) {
  const long size = info[2].As<Napi::Number>().Int32Value();
  bool done = false;
  on_channel(info, [&](Bridge&, uint32_t, Bridge::Channel& channel) {
    done = channel.tls && SSL_set_max_send_fragment(channel.tls->ssl(), size) == 1;
  });
  return Napi::Boolean::New(info.Env(), done);
}

Napi::Value renegotiate(TlsCall info) {
  const bool requests_certificate = info[2].ToBoolean();
  const bool rejects_unauthorized = info[3].ToBoolean();
  std::optional<tls::Failure> failure;
  on_channel(info, [&](Bridge&, uint32_t, Bridge::Channel& channel) {
    if (layer_of(channel) == nullptr) return;
    if (channel.tls->renegotiate(requests_certificate, rejects_unauthorized)) return;
    failure = tls::Session::take_failure();
  });
  if (!failure) return info.Env().Undefined();
  return Napi::String::New(info.Env(),
                           failure->library + '\0' + failure->reason + '\0' + failure->message);
}

void forbid_renegotiation(TlsCall info) {
  on_channel(info, [](Bridge&, uint32_t, Bridge::Channel& channel) {
    if (channel.tls) channel.tls->forbid_renegotiation();
  });
}

}  // namespace

Napi::Object define_tls(Napi::Env env) {
  Napi::Object object = Napi::Object::New(env);
  object.Set("contextOf", Napi::Function::New<context_of>(env));
  object.Set("copyIdentity", Napi::Function::New<copy_identity>(env));
  object.Set("start", Napi::Function::New<start>(env));
  object.Set("chooseIdentity", Napi::Function::New<choose_identity>(env));
  object.Set("fact", Napi::Function::New<fact>(env));
  object.Set("silentMs", Napi::Function::New<silent_ms>(env));
  object.Set("exportKeys", Napi::Function::New<export_keys>(env));
  object.Set("limitRecords", Napi::Function::New<limit_records>(env));
  object.Set("renegotiate", Napi::Function::New<renegotiate>(env));
  object.Set("forbidRenegotiation", Napi::Function::New<forbid_renegotiation>(env));
  return object;
}

}  // namespace ferrings::addon
