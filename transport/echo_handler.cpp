#include "ferrings/transport/echo_handler.h"

namespace ferrings {

void EchoHandler::on_data(Connection& connection, Bytes bytes) {
  if (!connection.write(bytes)) {
    connection.fail({CloseReason::Cause::write, ENOBUFS});
    return;
  }
  if (connection.buffered_bytes() >= options_.high_water_bytes || !connection.accepts_writes()) {
    connection.pause();
  }
}

void EchoHandler::on_drain(Connection& connection) {
  if (connection.buffered_bytes() > 0) return;
  if (options_.keep_alive || connection.paused()) {
    connection.resume();
  } else {
    connection.close();
  }
}

}  // namespace ferrings
