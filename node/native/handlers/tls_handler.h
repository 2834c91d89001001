#pragma once

#include "ferrings/node/native/bridge/bridge.h"
#include "ferrings/transport/tls/layer.h"

namespace ferrings::addon {

// Puts TLS between a channel's stream and its handler. The channel is paused, so that JavaScript
// has heard of the handshake before any data.
Result<> start_tls(Bridge& bridge, uint32_t index, const tls::Context& context, tls::Policy policy,
                   Bytes input);

}  // namespace ferrings::addon
