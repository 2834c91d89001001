#pragma once

#include <memory>

#include "ferrings/transport/server.h"
#include "ferrings/transport/threaded_driver.h"
#include "ferrings/zcrx/lease.h"
#include "ferrings/zcrx/preflight.h"

namespace ferrings {

// A TCP server on one RX queue, with a thread of its own. Its handler runs on that thread, and
// reads the bytes where the NIC wrote them.
class ZcrxServer {
 public:
  // It never falls back to copying. A refusal names every blocker with its fix.
  static Result<std::unique_ptr<ZcrxServer>> start(const SocketAddress& address,
                                                   std::shared_ptr<Handler> handler,
                                                   const ZcrxOptions& options = {});

  explicit ZcrxServer(std::unique_ptr<ThreadedDriver> driver) : driver_(std::move(driver)) {}
  ZcrxServer(const ZcrxServer&) = delete;
  ZcrxServer& operator=(const ZcrxServer&) = delete;
  // Delivers what was written, closes every connection and frees the queue. Not from the handler.
  ~ZcrxServer();

  // As bound.
  [[nodiscard]] const SocketAddress& address() const { return address_; }

  // Runs `function` with the connections' group on the server's thread, and waits for its result.
  template <typename Function>
  auto inspect(Function function) {
    return driver_->call([&](Loop&) { return function(server_->group()); });
  }

 private:
  std::unique_ptr<ThreadedDriver> driver_;
  std::unique_ptr<Server> server_;  // It belongs to the driver's thread.
  SocketAddress address_;
};

}  // namespace ferrings
