#include "ferrings/certify/traffic/dialer.h"

#include <fmt/core.h>
#include <netinet/tcp.h>

#include <algorithm>

#include "ferrings/transport/stream/sockets.h"

namespace ferrings::certify {
namespace {

constexpr std::string_view kHttpRequest =
    "GET / HTTP/1.1\r\nHost: ferrings\r\nConnection: close\r\n\r\n";

TimePoint now() {
  return TimePoint::clock::now();
}

uint64_t nanoseconds_since(TimePoint start) {
  return static_cast<uint64_t>(std::chrono::nanoseconds(now() - start).count());
}

}  // namespace

TransportOptions Dialer::transport_options() {
  return {.queue_depth = 256, .buffer_count = 256, .buffer_size = 16384};
}

Result<std::shared_ptr<Dialer>> Dialer::start(Loop& loop, const Plan& plan, const Job& job,
                                              const SocketAddress& source,
                                              const SocketAddress& target) {
  const auto from = SocketAddress::resolve(source.host(), 0);
  FERRINGS_TRY(from);
  std::vector<SocketAddress> targets;
  for (const uint16_t port : job.ports) {
    const auto to = SocketAddress::resolve(target.host(), port);
    FERRINGS_TRY(to);
    targets.push_back(*to);
  }
  auto dialer = std::make_shared<Dialer>(job, *from, std::move(targets));
  const auto group = ConnectionGroup::create(loop, plan, dialer);
  FERRINGS_TRY(group);
  dialer->group_ = *group;
  dialer->started_ = dialer->last_progress_ = now();
  dialer->dial_more();
  return dialer;
}

Dialer::Dialer(const Job& job, const SocketAddress& source, std::vector<SocketAddress> targets)
    : job_(job),
      source_(source),
      targets_(std::move(targets)),
      pattern_(std::make_shared<Pattern>(job.seed)) {
  if (job_.kind != JobKind::verified) job_.connections = job_.rounds = 1;
}

Result<Fd> Dialer::open_socket() const {
  auto socket = open_stream_socket(source_.family());
  FERRINGS_TRY(socket);
  FERRINGS_TRY(set_socket_option(socket->get(), IPPROTO_TCP, TCP_NODELAY, 1));
  // Leaves the choice of port to connect(), which may reuse those of other destinations.
  FERRINGS_TRY(set_socket_option(socket->get(), IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, 1));
  FERRINGS_TRY(bind_socket(socket->get(), source_));
  return socket;
}

void Dialer::dial_more() {
  while (outcome_.error.empty() && dialed_ < job_.connections && flows_.size() < job_.concurrency) {
    auto socket = open_socket();
    if (!socket) {
      fail(socket.error().message());
      break;
    }
    Connection& connection = group_->connect(std::move(*socket), target_of(dialed_));
    flows_.emplace(&connection,
                   Flow{{pattern_, dialed_, VerifiedFlow::End::dialer}, dialed_, now()});
    ++dialed_;
  }
  if (flows_.empty()) finish();
}

void Dialer::on_open(Stream& stream) {
  Connection& connection = stream.connection();
  last_progress_ = connection.loop().now();
  Flow& flow = flows_.at(&connection);
  const Pattern::Header header = pattern_->header(flow.index);
  const Bytes text = std::as_bytes(std::span(job_.kind == JobKind::http ? kHttpRequest : kLine));
  const bool verified = job_.kind == JobKind::verified;
  if (connection.write(verified ? Bytes(header) : text) && verified) {
    flow.stream.send(connection, job_.request_bytes);
  }
}

void Dialer::on_drain(Stream& stream) {
  Connection& connection = stream.connection();
  last_progress_ = connection.loop().now();
  flows_.at(&connection).stream.keep_sending(connection);
}

void Dialer::on_data(Stream& stream, Bytes bytes) {
  Connection& connection = stream.connection();
  last_progress_ = connection.loop().now();
  if (job_.kind != JobKind::verified) {
    keep_reply(bytes);
    return;
  }
  Flow& flow = flows_.at(&connection);
  const uint64_t due = (flow.rounds_done + 1) * job_.reply_bytes - flow.stream.verified();
  if (bytes.size() > due) {
    fail("more bytes came back than were asked for");
  } else if (auto wrong = flow.stream.verify(bytes)) {
    fail(std::move(*wrong));
  } else {
    outcome_.verified_bytes += bytes.size();
    if (bytes.size() == due) finish_round(connection, flow);
  }
}

void Dialer::keep_reply(Bytes bytes) {
  if (outcome_.reply.size() + bytes.size() > JobOutcome::kTextBytesMax) {
    fail(fmt::format("the reply is longer than {} bytes", JobOutcome::kTextBytesMax));
    return;
  }
  outcome_.reply.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
}

void Dialer::finish_round(Connection& connection, Flow& flow) {
  latencies_ns_.push_back(nanoseconds_since(flow.round_start));
  if (++flow.rounds_done == job_.rounds) {
    connection.close();
    return;
  }
  flow.round_start = now();
  flow.stream.send(connection, job_.request_bytes);
}

void Dialer::on_end(Stream& stream) {
  Connection& connection = stream.connection();
  if (job_.kind == JobKind::verified) {
    connection.destroy();
  } else {
    finish_round(connection, flows_.at(&connection));
  }
}

void Dialer::on_close(Stream& stream, CloseReason reason) {
  Connection& connection = stream.connection();
  const bool complete = flows_.at(&connection).rounds_done == job_.rounds;
  const SocketAddress& target = target_of(flows_.at(&connection).index);
  flows_.erase(&connection);
  if (!complete) fail(fmt::format("{}: {}", target.to_string(), describe(reason)));
  dial_more();
}

void Dialer::check_progress() {
  if (finished() || now() - last_progress_ < std::chrono::milliseconds(job_.stall_ms)) return;
  const bool connected = last_progress_ != started_;
  fail(fmt::format("{}: {} for {} ms", target_of(flows_.begin()->second.index).to_string(),
                   connected ? "no byte moved" : "no answer, as behind a firewall,",
                   job_.stall_ms));
}

void Dialer::fail(std::string error) {
  if (finished() || !outcome_.error.empty()) return;
  outcome_.error = std::move(error);
  for (const auto& [connection, flow] : flows_) connection->reset();
}

void Dialer::finish() {
  outcome_.elapsed_ns = nanoseconds_since(started_);
  if (!latencies_ns_.empty()) {
    std::ranges::sort(latencies_ns_);
    const auto percentile = [&](size_t percent) {
      return latencies_ns_[(latencies_ns_.size() * percent + 99) / 100 - 1];
    };
    outcome_.latency_p50_ns = percentile(50);
    outcome_.latency_p99_ns = percentile(99);
    outcome_.latency_max_ns = percentile(100);
  }
  std::exchange(group_, nullptr)->release();
}

}  // namespace ferrings::certify
