#include "ferrings/certify/smoke/smoke.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "ferrings/certify/smoke/servers.h"
#include "ferrings/probe/advisories/host.h"
#include "ferrings/probe/nic/json.h"
#include "ferrings/probe/nic/nic.h"
#include "ferrings/probe/nic/topology.h"
#include "ferrings/reports/text.h"

namespace ferrings::certify {
namespace {

using reports::Json;
using QueueCounters = Result<std::map<std::string, uint64_t>>;

std::unexpected<Error> smoke_failure(std::string message) {
  return failure(std::move(message), 0);
}

bool never_crosses_a_nic(const SocketAddress& address) {
  std::string host = address.host();
  constexpr std::string_view kMapped = "::ffff:";
  if (host.starts_with(kMapped)) host.erase(0, kMapped.size());
  return host.starts_with("127.") || host == "0.0.0.0" || host == "::" || host == "::1";
}

QueueCounters read_queue_counters(const std::string& interface, uint32_t queue) {
  auto nic = Nic::open(interface);
  FERRINGS_TRY(nic);
  const auto all = nic->queue_statistics();
  FERRINGS_TRY(all);
  const auto own = std::ranges::find(*all, queue, &RxQueueStatistics::queue);
  if (own == all->end() || (!own->packets && !own->bytes)) {
    return smoke_failure(fmt::format("the driver keeps no counters for queue {}", queue));
  }
  std::map<std::string, uint64_t> counters;
  if (own->packets) counters[fmt::format("rx{}_packets", queue)] = *own->packets;
  if (own->bytes) counters[fmt::format("rx{}_bytes", queue)] = *own->bytes;
  return counters;
}

// As text, since a count can pass 2^53.
Json counters_json(const QueueCounters& counters) {
  Json json{{"available", counters.has_value()},
            {"reason", counters ? Json() : Json(counters.error().message())},
            {"counters", Json::object()}};
  if (!counters) return json;
  for (const auto& [name, count] : *counters) json["counters"][name] = std::to_string(count);
  return json;
}

class SmokeRun {
 public:
  SmokeRun(const SmokeRequest& request, Json& report) : request_(request), report_(report) {}

  Result<> carry_out(const Capabilities& capabilities) {
    FERRINGS_TRY(check_request());
    FERRINGS_TRY(check_route());
    FERRINGS_TRY(probe(capabilities));

    const QueueCounters before = read_queue_counters(*request_.interface, queue_);
    report_["queueCounters"] = {
        {"before", counters_json(before)}, {"after", nullptr}, {"positiveDeltas", Json::array()}};
    for (const SmokeServer& server : smoke_servers()) {
      Json result{{"name", server.name},  {"status", "passed"},  {"startInfo", nullptr},
                  {"finalInfo", nullptr}, {"response", nullptr}, {"error", nullptr}};
      const Result<> called = call(server, result);
      if (!called)
        result.update({{"status", "failed"}, {"error", smoke_error_json(called.error())}});
      report_["smokes"].push_back(std::move(result));
      if (!called)
        return smoke_failure(fmt::format("{}: {}", server.name, called.error().message()));
    }
    return compare_counters(before, read_queue_counters(*request_.interface, queue_));
  }

 private:
  [[nodiscard]] Result<> check_request() const {
    if (!request_.interface) {
      return smoke_failure(
          "no interface is named, so nothing can be tested: pass --interface, or set "
          "ZCRX_INTERFACE");
    }
    if (!request_.connect_host) {
      return smoke_failure(
          fmt::format("a connect host is required: pass this host's address on {} "
                      "as --connect-host or ZCRX_CONNECT_HOST",
                      *request_.interface));
    }
    if (request_.peer) return {};
    return smoke_failure(
        "a peer is required, since local traffic crosses no NIC: run `ferrings peer` on a second "
        "machine, and pass its address as --peer or ZCRX_PEER");
  }

  Result<PeerPath> find_path(Json& traffic_route) {
    if (never_crosses_a_nic(source_)) {
      return smoke_failure(fmt::format(
          "the connect host {} is a loopback or wildcard address; name this host's address on {}",
          *request_.connect_host, *request_.interface));
    }
    const auto peer = SocketAddress::resolve(request_.peer->host, request_.peer->port);
    FERRINGS_TRY(peer);
    peer_ = *peer;
    if (const auto route = route_to(peer_)) {
      traffic_route["routeDev"] = route->interface;
      traffic_route["route"] = {
          {"dst", peer_.host()},
          {"dev", route->interface},
          {"prefsrc", route->source},
          {"gateway", route->gateway.empty() ? Json() : Json(route->gateway)}};
    }
    const auto link = read_link(*request_.interface);
    FERRINGS_TRY(link);
    return trace_route(peer_, *link);
  }

  Result<> check_route() {
    const auto source = SocketAddress::resolve(*request_.connect_host, 0);
    FERRINGS_TRY(source);
    source_ = *source;
    const int family = source_.family() == AF_INET ? 4 : 6;
    report_["config"]["connectAddress"] = source_.host();
    Json& route = report_["trafficRoute"] = {
        {"connectHost", *request_.connect_host},
        {"resolvedAddress", source_.host()},
        {"resolvedFamily", family},
        {"resolvedRecords", Json::array({{{"address", source_.host()}, {"family", family}}})},
        {"command", Json::array({"ferrings", "zcrx-probe", "--interface", *request_.interface,
                                 "--peer", request_.peer->host})},
        {"interfaceName", *request_.interface},
        {"routeDev", nullptr},
        {"route", nullptr}};
    const auto path = find_path(route);
    route["matchesInterface"] = path.has_value();
    if (!path) route["blocker"] = path.error().message();
    FERRINGS_TRY(path);
    if (!path->risk.empty()) warn(path->risk);
    return {};
  }

  Result<> probe(const Capabilities& capabilities) {
    const ZcrxAdvisories advisories = host_zcrx_advisories();
    const ZcrxFacts facts = gather_zcrx_facts({.interface = *request_.interface,
                                               .rx_queue = request_.rx_queue,
                                               .rx_buffer_size = request_.rx_buffer_size,
                                               .active = true,
                                               .port = request_.port},
                                              capabilities, advisories);
    const Json probed = report_["probe"] = zcrx_probe_json(facts, advisories);
    report_["config"]["rxQueue"] = queue_ = facts.queue();
    for (const Json& warning : probed["kernelSecurityWarnings"]) warn(warning);
    if (const auto blockers = probed["blockers"].get<std::vector<std::string>>();
        !blockers.empty()) {
      return smoke_failure("zero-copy receive is not ready: " + reports::joined(blockers, "; "));
    }

    const FlowType flow = source_.family() == AF_INET ? FlowType::tcp4 : FlowType::tcp6;
    port_ = request_.port;
    for (const SteeringRule& rule : facts.nic.rules.value_or(std::vector<SteeringRule>{})) {
      if (!port_ && rule.queue == queue_ && rule.flow == flow) port_ = rule.port;
    }
    if (port_) {
      report_["config"]["port"] = *port_;
    } else {
      warn(fmt::format("no rule steers a port to queue {}, so every byte is copied", queue_));
    }
    return {};
  }

  Result<std::string> have_the_peer_ask(JobKind kind, uint16_t port) {
    const auto token = Token::load(request_.token_file);
    FERRINGS_TRY(token);
    const Turn turn{.patience = std::chrono::ceil<std::chrono::seconds>(request_.timeout),
                    .option = "--timeout-ms"};
    auto peer = PeerClient::connect(
        peer_, *token, request_.timeout, [] { return Result<>{}; }, source_, turn);
    FERRINGS_TRY(peer);
    // Time for the request, and for the peer to report a stall.
    const auto deadline =
        std::chrono::steady_clock::now() + 2 * request_.timeout + std::chrono::seconds(1);
    const auto outcome = peer->run({.kind = kind,
                                    .ports = {port},
                                    .stall_ms = static_cast<uint32_t>(request_.timeout.count())},
                                   [&]() -> Result<> {
                                     if (std::chrono::steady_clock::now() < deadline) return {};
                                     return failure("the peer", ETIMEDOUT);
                                   });
    FERRINGS_TRY(outcome);
    if (!outcome->error.empty()) return smoke_failure("the peer reports: " + outcome->error);
    return outcome->reply;
  }

  Result<> call(const SmokeServer& smoke, Json& result) {
    const auto address = SocketAddress::resolve(request_.bind_host, port_.value_or(0));
    FERRINGS_TRY(address);
    const auto server = ZcrxServer::start(*address, smoke.handler,
                                          {*request_.interface, queue_, request_.rx_buffer_size});
    FERRINGS_TRY(server);
    result["startInfo"] = server_info_json(**server);
    const auto reply = have_the_peer_ask(smoke.request, (*server)->address().port());
    FERRINGS_TRY(reply);
    const std::string response = smoke.response_of(*reply);
    result["response"] = response;
    result["finalInfo"] = server_info_json(**server);
    if (response != smoke.expected) {
      return smoke_failure(fmt::format(R"(the peer got "{}", not "{}")", response, smoke.expected));
    }
    if (result["finalInfo"]["zcrxBytes"] != 0) return {};
    return smoke_failure("the request did not arrive by zero-copy receive");
  }

  Result<> compare_counters(const QueueCounters& before, const QueueCounters& after) {
    Json& counters = report_["queueCounters"];
    counters["after"] = counters_json(after);
    for (const auto& [name, count] : after.value_or(QueueCounters::value_type{})) {
      if (!before || !before->contains(name) || count <= before->at(name)) continue;
      counters["positiveDeltas"].push_back(
          {{"name", name}, {"delta", std::to_string(count - before->at(name))}});
    }
    if (!counters["positiveDeltas"].empty()) return {};
    const std::string problem = after ? fmt::format("the counters of queue {} did not rise", queue_)
                                      : after.error().message();
    if (request_.require_queue_statistics) return smoke_failure(problem);
    warn(problem);
    return {};
  }

  void warn(const std::string& text) { report_["warnings"].push_back(text); }

  const SmokeRequest& request_;
  Json& report_;
  SocketAddress source_;
  SocketAddress peer_;
  uint32_t queue_ = 0;
  std::optional<uint16_t> port_;
};

}  // namespace

Json blank_smoke_report(const SmokeRequest& request) {
  Json config{{"rxBufferSize", request.rx_buffer_size},
              {"bindHost", request.bind_host},
              {"connectHost", request.connect_host.value_or("127.0.0.1")},
              {"connectHostExplicit", request.connect_host.has_value()},
              {"connectHostSource", request.connect_host_source},
              {"timeoutMs", request.timeout.count()},
              {"requireRxQueueStats", request.require_queue_statistics}};
  if (request.interface) config["interfaceName"] = *request.interface;
  if (request.rx_queue) config["rxQueue"] = *request.rx_queue;
  if (request.peer) config["peer"] = request.peer->to_string();
  if (request.port) config["port"] = *request.port;
  return {{"config", config}, {"warnings", Json::array()}, {"trafficRoute", nullptr},
          {"probe", nullptr}, {"queueCounters", nullptr},  {"smokes", Json::array()}};
}

Result<> run_smoke(const SmokeRequest& request, const Capabilities& capabilities, Json& report) {
  return SmokeRun(request, report).carry_out(capabilities);
}

Json smoke_error_json(const Error& error) {
  return {{"name", "Error"}, {"message", error.message()}};
}

}  // namespace ferrings::certify
