#include "ferrings/node/native/bindings/values.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <algorithm>

#include "ferrings/zcrx/preflight.h"

namespace ferrings::addon {
namespace {

constexpr uint64_t kLargestSafeInteger = (uint64_t{1} << 53) - 1;

constexpr std::pair<std::string_view, SocketOption> kSocketOptions[] = {
    {"noDelay", {IPPROTO_TCP, TCP_NODELAY}},
    {"keepAlive", {SOL_SOCKET, SO_KEEPALIVE}},
    {"keepAliveIdle", {IPPROTO_TCP, TCP_KEEPIDLE}},
    {"keepAliveInterval", {IPPROTO_TCP, TCP_KEEPINTVL}},
    {"keepAliveCount", {IPPROTO_TCP, TCP_KEEPCNT}},
    {"typeOfService", {IPPROTO_IP, IP_TOS}},
    {"trafficClass", {IPPROTO_IPV6, IPV6_TCLASS}},
};

uint32_t number(const Napi::Object& object, const char* name) {
  return to_uint32(object.Get(name));
}

int integer(const Napi::Object& object, const char* name) {
  return object.Get(name).As<Napi::Number>().Int32Value();
}

bool flag(const Napi::Object& object, const char* name) {
  return object.Get(name).ToBoolean().Value();
}

std::string text(const Napi::Object& object, const char* name) {
  return object.Get(name).As<Napi::String>().Utf8Value();
}

ZeroCopySend read_zero_copy_send(const Napi::Value& value) {
  if (value.IsString()) return ZeroCopySend::large;
  return value.ToBoolean().Value() ? ZeroCopySend::always : ZeroCopySend::off;
}

}  // namespace

Napi::Error to_js(Napi::Env env, const Error& error) {
  Napi::Error thrown = Napi::Error::New(env, error.message());
  if (error.code != 0) thrown.Set("code", errno_name(error.code));
  if (error.step == kZcrxRefused) thrown.Set("code", "ERR_FERRINGS_ZCRX_BLOCKED");
  thrown.Set("errno", static_cast<double>(-error.code));
  thrown.Set("syscall", error.step);
  return thrown;
}

double to_counter(uint64_t count) {
  return static_cast<double>(std::min(count, kLargestSafeInteger));
}

std::optional<uint32_t> to_rx_queue(const Napi::Value& value) {
  return value.IsNumber() ? std::optional(to_uint32(value)) : std::nullopt;
}

Settings read_settings(const Napi::Object& object) {
  return {
      .handler = static_cast<HandlerKind>(number(object, "handler")),
      .driver = flag(object, "ioThread") ? DriverKind::threaded : DriverKind::inline_polled,
      .transport = {.backend = text(object, "backend") == "epoll" ? BackendChoice::epoll
                                                                  : BackendChoice::io_uring,
                    .queue_depth = number(object, "queueDepth"),
                    .buffer_count = number(object, "bufferCount"),
                    .buffer_size = number(object, "bufferSize"),
                    .send_buffer_count = number(object, "sendBufferCount"),
                    .send_buffer_size = number(object, "sendBufferSize"),
                    .max_connections = number(object, "maxConnections"),
                    .idle_timeout = std::chrono::milliseconds(number(object, "idleTimeoutMs")),
                    .recv_bundle = flag(object, "useRecvBundle"),
                    .registered_send = flag(object, "useRegisteredSendBuffer"),
                    .zero_copy_send = read_zero_copy_send(object.Get("useZeroCopySend")),
                    .zero_copy_receive = flag(object, "useZeroCopyReceive"),
                    .start_paused = flag(object, "startPaused")},
      .zcrx = {.interface = text(object, "zcrxInterfaceName"),
               .rx_queue = to_rx_queue(object.Get("zcrxRxQueue")),
               .rx_buffer_size = number(object, "zcrxRxBufferSize"),
               .area_bytes =
                   static_cast<size_t>(object.Get("zcrxAreaBytes").As<Napi::Number>().Int64Value()),
               .deviceless = flag(object, "zcrxDeviceless")},
      .disabled_features = text(object, "disabledFeatures"),
      .event_capacity = number(object, "eventQueueCapacity"),
      .bulk_receive = flag(object, "bulkReceive"),
      .sqpoll = flag(object, "sqpoll"),
      .keep_alive = flag(object, "keepAlive"),
      .response_body = text(object, "responseBody"),
  };
}

ListenOptions read_listen_options(const Napi::Object& object) {
  return {.backlog = integer(object, "backlog"),
          .no_delay = flag(object, "tcpNoDelay"),
          .reuse_port = flag(object, "reusePort"),
          .defer_accept_seconds = integer(object, "tcpDeferAcceptSeconds"),
          .receive_buffer_bytes = integer(object, "socketRecvBufferSize"),
          .send_buffer_bytes = integer(object, "socketSendBufferSize")};
}

SocketAddress read_address(const Napi::Object& object) {
  if (object.Has("path")) {
    return unwrap(object.Env(), SocketAddress::unix_path(text(object, "path")));
  }
  const auto port = static_cast<uint16_t>(number(object, "port"));
  return unwrap(object.Env(), SocketAddress::resolve(text(object, "host"), port));
}

SocketOption read_socket_option(const Napi::String& name) {
  const std::string wanted = name.Utf8Value();
  for (const auto& [known, option] : kSocketOptions) {
    if (known == wanted) return option;
  }
  throw to_js(name.Env(), Error{ENOPROTOOPT, "setsockopt", wanted});
}

Napi::Object to_js(Napi::Env env, const SocketAddress& address) {
  Napi::Object object = Napi::Object::New(env);
  if (!address.is_ip()) return object;
  object.Set("address", address.host());
  object.Set("family", address.family() == AF_INET ? "IPv4" : "IPv6");
  object.Set("port", address.port());
  return object;
}

Napi::Object to_js(Napi::Env env, const Plan& plan, const Counters& counters) {
  Napi::Object object = Napi::Object::New(env);
  for (const auto& [name, on] : modes_of(plan)) object.Set(name, on);
  Napi::Object left_out = Napi::Object::New(env);
  for (const auto& [feature, reason] : plan.left_out)
    left_out.Set(std::string(feature_name(feature)), reason);
  object.Set("leftOut", left_out);
  object.Set("activeConnections", static_cast<double>(counters.active_connections()));
  for (const auto& [name, counter] : kCounterNames) {
    object.Set(name, to_counter(counters.*counter));
  }
  object.Set("requests", to_counter(counters.fixed_responses));
  object.Set("routeHits", to_counter(counters.fixed_responses));
  Napi::Object refusals = Napi::Object::New(env);
  for (const auto& [status, count] : counters.refusals) {
    refusals.Set(uint32_t{status}, to_counter(count));
  }
  object.Set("refusals", refusals);
  return object;
}

}  // namespace ferrings::addon
