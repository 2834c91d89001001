#pragma once

// Conversions between JavaScript values and ours. node/src/loop/binding.ts has their types.

#include <napi.h>

#include <optional>

#include "ferrings/node/native/bindings/settings.h"
#include "ferrings/probe/kernel/socket_address.h"
#include "ferrings/transport/counters.h"

namespace ferrings::addon {

// An Error with Node's `code`, `errno` and `syscall`.
Napi::Error to_js(Napi::Env env, const Error& error);

template <typename T>
T unwrap(Napi::Env env, Result<T>&& result) {
  if (!result) throw to_js(env, result.error());
  if constexpr (!std::is_void_v<T>) return std::move(*result);
}

inline uint32_t to_uint32(const Napi::Value& value) {
  return value.As<Napi::Number>().Uint32Value();
}

// Saturates at the largest safe integer.
double to_counter(uint64_t count);

// Absent for null, which is the default queue.
std::optional<uint32_t> to_rx_queue(const Napi::Value& value);
Settings read_settings(const Napi::Object& object);
ListenOptions read_listen_options(const Napi::Object& object);
// `{host, port}` or `{path}`. Resolving a name blocks.
SocketAddress read_address(const Napi::Object& object);

struct SocketOption {
  int level;
  int name;
};
SocketOption read_socket_option(const Napi::String& name);

// `{address, family, port}`, or an empty object for a Unix socket.
Napi::Object to_js(Napi::Env env, const SocketAddress& address);
// The mode flags and counters of a ServerInfo.
Napi::Object to_js(Napi::Env env, const Plan& plan, const Counters& counters);

}  // namespace ferrings::addon
