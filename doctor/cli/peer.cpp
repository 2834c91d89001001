#include <fmt/core.h>

#include "ferrings/certify/peer/server.h"
#include "ferrings/doctor/cli/common.h"
#include "ferrings/doctor/cli/peer_options.h"
#include "ferrings/probe/kernel/file.h"
#include "ferrings/reports/text.h"

namespace ferrings::cli {
namespace {

certify::PeerLimits limits_of(const Arguments& arguments) {
  certify::PeerLimits limits;
  if (const auto mebibytes = arguments.number<uint64_t>("max-mib")) limits.bytes = *mebibytes << 20;
  if (const auto count = arguments.number("max-connections")) limits.connections = *count;
  if (const auto time = arguments.number("max-seconds")) limits.time = std::chrono::seconds(*time);
  return limits;
}

void log(const std::string& line) {
  // A log that nobody reads is no reason to stop serving.
  [[maybe_unused]] const auto written =
      write_all(STDOUT_FILENO, fmt::format("{} {}\n", iso_time_now(), reports::printable(line)));
}

Exit serve_peer(const Arguments& arguments) {
  const certify::HostAndPort listen = host_and_port(arguments, "listen");
  const auto token = certify::Token::load(arguments.text("token-file"));
  if (!token) usage_error(token.error().message());
  const auto address = SocketAddress::resolve(listen.host, listen.port);
  if (!address) usage_error("--listen: " + address.error().detail);

  catch_stop_signals();
  const auto served = certify::serve_as_peer(
      *token, disabled_features(),
      {.address = *address,
       .limits = limits_of(arguments),
       .on_listening = [](const SocketAddress& bound) { log("listening on " + bound.to_string()); },
       .log = log,
       .should_stop = stop_requested});
  if (served) return Exit::success;
  run_error(fmt::format("cannot serve on {}: {}", listen.to_string(), served.error().message()));
}

Option limit_option(const char* name, const char* what, uint64_t usual) {
  return {.name = name,
          .value = Value::number,
          .placeholder = "N",
          .help = fmt::format("The most {} in one session (default: {})", what, usual),
          .min = 1};
}

}  // namespace

Command peer_command() {
  const certify::PeerLimits usual;
  return {.name = "peer",
          .summary = "Send test traffic, from a second machine, for certify and zcrx-smoke",
          .description =
              "Serves one session at a time until it is stopped, and others wait in line. A client "
              "must "
              "prove the shared token, which is never sent. Traffic goes only to the address that "
              "the client came from.",
          .options = {{"listen", Value::text, "ADDRESS:PORT", "Where to listen; required"},
                      token_file_option(),
                      limit_option("max-mib", "MiB", usual.bytes >> 20),
                      limit_option("max-connections", "connections", usual.connections),
                      limit_option("max-seconds", "seconds",
                                   static_cast<uint64_t>(usual.time.count()))},
          .examples = {"ferrings peer --listen 192.0.2.2:9470 --token-file token"},
          .run = serve_peer};
}

}  // namespace ferrings::cli
