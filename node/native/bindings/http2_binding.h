#pragma once

#include <napi.h>

#include "ferrings/transport/http2/library.h"

namespace ferrings::addon {

inline void export_http2(Napi::Object exports) {
  exports.Set("hasNghttp2", http2::has_nghttp2());
}

}  // namespace ferrings::addon
