#include "ferrings/certify/smoke/servers.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <nlohmann/json.hpp>
#include <unordered_map>

#include "ferrings/certify/peer/token.h"
#include "ferrings/certify/traffic/dialer.h"
#include "ferrings/transport/echo_handler.h"
#include "ferrings/transport/http/engine.h"
#include "ferrings/zcrx/source.h"

namespace ferrings::certify {
namespace {

std::string upper_case(std::string text) {
  for (char& letter : text) letter = static_cast<char>(std::toupper(static_cast<uint8_t>(letter)));
  return text;
}

// Answers the peer's line in capitals.
class Shouter final : public Handler {
  void on_data(Stream& stream, Bytes bytes) override {
    std::string& line = lines_[&stream];
    line.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    if (line.size() < Dialer::kLine.size()) return;
    const std::string reply = upper_case(line);
    if (taken_or_fail(stream, stream.write(std::as_bytes(std::span(reply))))) stream.close();
  }
  void on_end(Stream& stream) override { stream.close(); }
  void on_close(Stream& stream, CloseReason /*reason*/) override { lines_.erase(&stream); }

  std::unordered_map<Stream*, std::string> lines_;
};

reports::Json info_of(ConnectionGroup& group, const SocketAddress& address) {
  const Plan& plan = group.plan();
  const TransportOptions& options = plan.options;
  const ListenOptions listening;
  const auto& source = dynamic_cast<const ZcrxSource&>(group.source());
  const auto copied = source.copied_bytes();
  reports::Json info{{"host", address.host()},
                     {"port", address.port()},
                     {"backend", "io_uring"},
                     {"backlog", listening.backlog},
                     {"maxConnections", options.max_connections},
                     {"idleTimeoutMs", options.idle_timeout.count()},
                     {"tcpNoDelay", listening.no_delay},
                     {"reusePort", listening.reuse_port},
                     {"queueDepth", options.queue_depth},
                     {"bufferCount", source.area().size() / source.chunk_bytes()},
                     {"bufferSize", source.chunk_bytes()},
                     {"tcpDeferAcceptSeconds", listening.defer_accept_seconds},
                     {"socketRecvBufferSize", listening.receive_buffer_bytes},
                     {"socketSendBufferSize", listening.send_buffer_bytes},
                     {"sendBufferCount", options.send_buffer_count},
                     {"sendBufferSize", options.send_buffer_size},
                     {"zcrxRxBufferSize", source.chunk_bytes()},
                     {"zcrxAreaBytes", source.area().size()},
                     {"zcrxCopiedBytes", copied ? reports::Json(*copied) : reports::Json()},
                     {"activeConnections", group.counters().active_connections()},
                     {"leftOut", reports::Json::object()}};
  for (const char* name :
       {"sendQueueCapacity", "commandQueueCapacity", "eventQueueCapacity", "eventBatchSize",
        "commandQueueDrops", "eventQueueDrops", "sendQueueDrops"}) {
    info[name] = 0;
  }
  for (const auto& [name, on] : modes_of(plan)) info[name] = on;
  for (const auto& [name, counter] : kCounterNames) info[name] = group.counters().*counter;
  for (const auto& [feature, reason] : plan.left_out) {
    info["leftOut"][std::string(feature_name(feature))] = reason;
  }
  return info;
}

}  // namespace

std::string SmokeServer::response_of(const std::string& reply) const {
  constexpr std::string_view kEndOfHead = "\r\n\r\n";
  const size_t end =
      reply.starts_with("HTTP/1.1 200 ") ? reply.find(kEndOfHead) : std::string::npos;
  return end == std::string::npos ? reply : reply.substr(end + kEndOfHead.size());
}

std::vector<SmokeServer> smoke_servers() {
  // No other server can give this reply.
  const std::string body = fmt::format("zcrx {:08x}\n", random_seed());
  const std::string line(Dialer::kLine);
  return {{"http", http::Engine::fixed(body, false), JobKind::http, body},
          {"native-echo", std::make_shared<EchoHandler>(EchoHandler::Options{.keep_alive = false}),
           JobKind::line, line},
          {"programmable-tcp", std::make_shared<Shouter>(), JobKind::line, upper_case(line)}};
}

reports::Json server_info_json(ZcrxServer& server) {
  return server.inspect([&](ConnectionGroup& group) { return info_of(group, server.address()); });
}

}  // namespace ferrings::certify
