// An echo server on a free loopback port, until its standard input ends.

#include <ferrings/transport/echo_handler.h>
#include <ferrings/transport/server.h>
#include <ferrings/transport/threaded_driver.h>

#include <cstdlib>
#include <iostream>

using namespace ferrings;

template <typename T>
T or_exit(Result<T> result) {
  if (result) return std::move(*result);
  std::cerr << result.error().message() << '\n';
  std::_Exit(1);
}

int main() {
  const TransportOptions options;
  const auto proved = probe_capabilities(features_wanted(options, DriverKind::threaded), {});
  const Plan plan = or_exit(make_plan(proved, options, DriverKind::threaded));
  const auto address = or_exit(SocketAddress::resolve("127.0.0.1", 0));
  const auto driver = or_exit(ThreadedDriver::start(plan));

  std::unique_ptr<Server> server;
  driver->call([&](Loop& loop) {
    const auto handler = std::make_shared<EchoHandler>(EchoHandler::Options{});
    server = or_exit(Server::create(loop, plan, handler));
    std::cout << or_exit(server->listen(address, {})).port() << '\n' << std::flush;
  });

  while (std::cin.get() != EOF) continue;
  driver->call([&](Loop&) {
    server->stop();
    server.reset();
  });
}
