#pragma once

#include <napi.h>

namespace ferrings::addon {

// The NativeTls of node/src/tls/binding.ts, which describes its functions.
Napi::Object define_tls(Napi::Env env);

}  // namespace ferrings::addon
