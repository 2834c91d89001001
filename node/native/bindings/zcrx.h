#pragma once

// Zero-copy receive, as JavaScript sees it.

#include <napi.h>

#include <memory>
#include <optional>

#include "ferrings/node/native/bindings/settings.h"
#include "ferrings/transport/loop/loop.h"
#include "ferrings/transport/loop/receive_source.h"

namespace ferrings::addon {

// Passes the gate and binds the queue, on the loop's thread. Null, which selects provided buffers,
// unless the settings ask for zero-copy receive.
Result<std::unique_ptr<ReceiveSource>> make_receive_source(Loop& loop, const Settings& settings);

struct ZcrxInfo {
  uint32_t chunk_bytes = 0;
  size_t area_bytes = 0;
  std::optional<uint64_t> copied_bytes;

  // Empty for any other source.
  static ZcrxInfo of(const ReceiveSource& source);
  void add_to(Napi::Object& server_info) const;
};

// Takes a validated request and FERRINGS_DISABLE, and returns JSON.
Napi::Value zcrx_probe(const Napi::CallbackInfo& info);

}  // namespace ferrings::addon
