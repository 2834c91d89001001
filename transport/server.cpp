#include "ferrings/transport/server.h"

#include "ferrings/transport/stream/sockets.h"

namespace ferrings {
namespace {

// An acknowledgement wakes nobody.
constexpr std::chrono::milliseconds kAcknowledgementCheck{2};

}  // namespace

Result<std::unique_ptr<Server>> Server::create(Loop& loop, const Plan& plan,
                                               std::shared_ptr<Handler> handler,
                                               std::unique_ptr<ReceiveSource> source) {
  const auto group = ConnectionGroup::create(loop, plan, std::move(handler), std::move(source));
  FERRINGS_TRY(group);
  return std::make_unique<Server>(**group);
}

Server::~Server() {
  stop_listening();
  group_.release();
}

Result<SocketAddress> Server::listen(const SocketAddress& address, const ListenOptions& options) {
  auto socket = open_listening_socket(address, options);
  FERRINGS_TRY(socket);
  return accept_from(std::move(*socket), Listener::Sharing::exclusive);
}

Result<SocketAddress> Server::listen(Fd bound_socket, const ListenOptions& options) {
  auto address = SocketAddress::local_of(bound_socket.get());
  if (!address) return address;
  const auto listening = start_listening(bound_socket.get(), address->family(), options);
  FERRINGS_TRY(listening);
  return accept_from(std::move(bound_socket), Listener::Sharing::shared);
}

Result<SocketAddress> Server::accept_from(Fd socket, Listener::Sharing sharing) {
  auto address = SocketAddress::local_of(socket.get());
  if (!address) return address;
  stop_listening();
  listener_ =
      &group_.loop().create<Listener>(group_, std::move(socket), address->family(), sharing);
  listener_->resume();
  return address;
}

void Server::stop_listening() {
  if (listener_ != nullptr) std::exchange(listener_, nullptr)->close();
}

void Server::finish(std::chrono::milliseconds patience, std::function<void()> on_done) {
  stop_listening();
  for (Connection* connection : group_.connections()) connection->outermost().close();
  group_.wind_down(patience, std::move(on_done));
}

uint64_t Server::stop(std::chrono::milliseconds patience) {
  finish(patience);
  const Counters& counters = group_.counters();
  const auto closed = [&] { return counters.active_connections() == 0 && !group_.owes_bytes(); };
  while (!group_.loop().run_until(closed, kAcknowledgementCheck)) continue;
  return counters.cut_off_connections;
}

}  // namespace ferrings
