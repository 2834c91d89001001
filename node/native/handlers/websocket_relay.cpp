#include "ferrings/node/native/handlers/websocket_relay.h"

#include <utility>

namespace ferrings::addon {

void WebSocketRelay::put(Bytes bytes) {
  output_.insert(output_.end(), bytes.begin(), bytes.end());
}

websocket::ByteVector WebSocketRelay::take_output() {
  taken_ += output_.size();
  return std::exchange(output_, {});
}

uint64_t WebSocketRelay::sent_bytes() const {
  return taken_ - std::min(unsent_, taken_);
}

}  // namespace ferrings::addon
