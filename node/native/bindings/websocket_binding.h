#pragma once

#include <napi.h>

namespace ferrings::addon {

inline void export_websocket(Napi::Object /*exports*/) {}

}  // namespace ferrings::addon
