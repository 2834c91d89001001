#include "ferrings/zcrx/server.h"

#include "ferrings/probe/advisories/host.h"
#include "ferrings/zcrx/source.h"

namespace ferrings {

Result<std::unique_ptr<ZcrxServer>> ZcrxServer::start(const SocketAddress& address,
                                                      std::shared_ptr<Handler> handler,
                                                      const ZcrxOptions& options) {
  const TransportOptions transport{
      .backend = BackendChoice::io_uring, .queue_depth = 256, .zero_copy_receive = true};
  const auto disabled = features_disabled_by_environment();
  FERRINGS_TRY(disabled);
  const auto clearance = zcrx_preflight(options, probe_capabilities(zcrx_features(), *disabled),
                                        host_zcrx_advisories(), address.port());
  FERRINGS_TRY(clearance);
  const auto plan =
      make_plan(probe_capabilities(features_wanted(transport, DriverKind::threaded), *disabled),
                transport, DriverKind::threaded);
  FERRINGS_TRY(plan);
  auto driver = ThreadedDriver::start(*plan);
  FERRINGS_TRY(driver);

  auto started = std::make_unique<ZcrxServer>(std::move(*driver));
  const auto listening = started->driver_->call([&](Loop& loop) -> Result<> {
    auto source = ZcrxSource::create(loop, *clearance);
    FERRINGS_TRY(source);
    auto server = Server::create(loop, *plan, std::move(handler), std::move(*source));
    FERRINGS_TRY(server);
    const auto bound = (*server)->listen(address, {});
    FERRINGS_TRY(bound);
    started->address_ = *bound;
    started->server_ = std::move(*server);
    return {};
  });
  FERRINGS_TRY(listening);
  return started;
}

ZcrxServer::~ZcrxServer() {
  driver_->call([this](Loop&) {
    if (server_) server_->stop();
    server_.reset();
  });
}

}  // namespace ferrings
