#pragma once

#include <napi.h>

namespace ferrings::addon {

inline void export_http2(Napi::Object /*exports*/) {}

}  // namespace ferrings::addon
