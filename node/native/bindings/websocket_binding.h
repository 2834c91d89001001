#pragma once

#include <napi.h>

namespace ferrings::addon {

// Adds the WebSocketBinding of node/src/websocket/binding.ts, which describes it.
void export_websocket(Napi::Object exports);

}  // namespace ferrings::addon
