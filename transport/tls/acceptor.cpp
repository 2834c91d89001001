#include "ferrings/transport/tls/acceptor.h"

namespace ferrings::tls {

void Acceptor::on_open(Stream& stream) {
  if (Layer::start(stream, context_, policy_, *this, *this) == nullptr) stream.reset();
}

void Acceptor::on_handshake(Layer& layer) {
  if (!layer.writable() || layer.handler() != this) return;
  layer.set_handler(*handler_);
  handler_->on_open(layer);
}

}  // namespace ferrings::tls
