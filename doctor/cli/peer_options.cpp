#include "ferrings/doctor/cli/peer_options.h"

#include <fmt/core.h>

#include <atomic>
#include <csignal>

namespace ferrings::cli {
namespace {

std::atomic<bool> stop_signal_arrived;

}  // namespace

Option token_file_option() {
  return {"token-file", Value::file, "FILE", "The shared secret (default: FERRINGS_PEER_TOKEN)"};
}

Option peer_option() {
  return {"peer", Value::text, "HOST:PORT", "Where `ferrings peer` listens on the second machine"};
}

std::string required_text(const Arguments& arguments, const std::string& name) {
  auto text = arguments.text(name);
  if (!text) usage_error(fmt::format("--{} is required", name));
  return std::move(*text);
}

certify::HostAndPort host_and_port(const Arguments& arguments, const std::string& name) {
  auto parsed = certify::HostAndPort::parse(required_text(arguments, name));
  if (!parsed) usage_error(fmt::format("--{}: {}", name, parsed.error().detail));
  return std::move(*parsed);
}

void catch_stop_signals() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) {
    struct sigaction action{};
    sigaction(signal, nullptr, &action);
    if (signal == SIGHUP && action.sa_handler == SIG_IGN) continue;  // Under nohup.
    action = {};
    action.sa_handler = [](int) { stop_signal_arrived = true; };
    action.sa_flags = SA_RESTART;
    sigaction(signal, &action, nullptr);
  }
}

bool stop_requested() {
  return stop_signal_arrived;
}

}  // namespace ferrings::cli
