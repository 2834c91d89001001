#include "ferrings/certify/measure.h"

#include <fmt/core.h>

#include <algorithm>
#include <fstream>
#include <thread>

#include <netinet/tcp.h>
#include "ferrings/certify/traffic/dialer.h"
#include "ferrings/transport/backends.h"
#include "ferrings/transport/stream/sockets.h"

namespace ferrings::certify {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::milliseconds;

// The peer notices a stall first, and knows more about it.
constexpr milliseconds kPeerHeadStart{3000};

std::optional<uint64_t> host_cpu_ns() {
  std::ifstream file("/proc/stat");
  std::string label;
  uint64_t user = 0, nice = 0, system = 0, idle = 0, iowait = 0, irq = 0, softirq = 0;
  file >> label >> user >> nice >> system >> idle >> iowait >> irq >> softirq;
  if (!file) return std::nullopt;
  const auto tick_ns = static_cast<uint64_t>(1'000'000'000 / sysconf(_SC_CLK_TCK));
  return (user + nice + system + irq + softirq) * tick_ns;
}

// Absent too for a counter that was reset in between.
std::optional<uint64_t> rise(std::optional<uint64_t> before, std::optional<uint64_t> after) {
  if (!before || !after || *after < *before) return std::nullopt;
  return *after - *before;
}

std::optional<uint64_t> sum(std::optional<uint64_t> one, std::optional<uint64_t> other) {
  return one && other ? std::optional(*one + *other) : std::nullopt;
}

// With running totals where a stage's evidence has differences.
struct QueueReading : reports::ZcrxEvidence {
  std::optional<CopyCount> copies;
};

QueueReading read_queues(const BoundQueues& bound) {
  QueueReading reading{{.queue_bound = true, .kernel_copied_bytes = 0}};
  if (bound.copies != nullptr) {
    if (const auto count = bound.copies->count()) reading.copies = *count;
  }
  const auto queues = bound.nic.queues().value_or(std::vector<RxQueueFacts>{});
  const auto statistics = bound.nic.queue_statistics().value_or(std::vector<RxQueueStatistics>{});
  for (const ZcrxSource* source : bound.sources) {
    const uint32_t index = source->rx_queue();
    const RxQueueFacts queue = index < queues.size() ? queues[index] : RxQueueFacts{};
    reading.queue_bound &= queue.owner == QueueOwner::io_uring;
    if (source == bound.sources.front()) reading.queue_napi_id = queue.napi_id;
    reading.kernel_copied_bytes = sum(reading.kernel_copied_bytes, source->copied_bytes());

    const auto own = std::ranges::find(statistics, index, &RxQueueStatistics::queue);
    if (own == statistics.end()) continue;
    const auto others = reading.queue_statistics.value_or(reports::QueueStatistics{0, 0, 0, 0});
    reading.queue_statistics = {sum(others.packets, own->packets), sum(others.bytes, own->bytes),
                                sum(others.allocation_failures, own->allocation_failures),
                                sum(others.hardware_drops, own->hardware_drops)};
  }
  return reading;
}

// A socket that is connected to itself, with `bytes` waiting in it. Below a page, tcp_send_rcvq()
// puts all of them into the linear part.
Result<Fd> socket_holding(const std::string& host, const std::string& bytes) {
  const auto any_port = SocketAddress::resolve(host, 0);
  FERRINGS_TRY(any_port);
  auto socket = open_stream_socket(any_port->family());
  FERRINGS_TRY(socket);
  const int fd = socket->get();
  FERRINGS_TRY(bind_socket(fd, *any_port));
  const auto own = SocketAddress::local_of(fd);
  FERRINGS_TRY(own);
  FERRINGS_TRY(set_socket_option(fd, IPPROTO_TCP, TCP_REPAIR, 1));
  if (connect(fd, own->get(), own->size()) != 0) return errno_failure("connect");
  constexpr int kReceiveQueue = 1;  // TCP_RECV_QUEUE, which musl's headers lack.
  FERRINGS_TRY(set_socket_option(fd, IPPROTO_TCP, TCP_REPAIR_QUEUE, kReceiveQueue));
  if (send(fd, bytes.data(), bytes.size(), MSG_NOSIGNAL) < 0) return errno_failure("send");
  return socket;
}

reports::ZcrxEvidence between(const QueueReading& before, const QueueReading& after) {
  const auto copied =
      before.copies && after.copies ? after.copies->bytes_since(*before.copies) : std::nullopt;
  reports::ZcrxEvidence evidence{before.queue_bound && after.queue_bound, after.queue_napi_id,
                                 copied,
                                 rise(before.kernel_copied_bytes, after.kernel_copied_bytes)};
  if (before.queue_statistics && after.queue_statistics) {
    const reports::QueueStatistics& from = *before.queue_statistics;
    const reports::QueueStatistics& to = *after.queue_statistics;
    evidence.queue_statistics = {rise(from.packets, to.packets), rise(from.bytes, to.bytes),
                                 rise(from.allocation_failures, to.allocation_failures),
                                 rise(from.hardware_drops, to.hardware_drops)};
  }
  return evidence;
}

reports::TransportEvidence between(const Counters& before, const Counters& after,
                                   const Plan& plan) {
  const auto delta = [&](uint64_t Counters::* counter) { return after.*counter - before.*counter; };
  return {plan.multishot_accept,
          plan.multishot_recv,
          plan.buffer_ring,
          delta(&Counters::recv_bundle_completions),
          delta(&Counters::recv_bundle_buffers),
          delta(&Counters::zero_copy_send_notifications),
          plan.zero_copy_report ? std::optional(delta(&Counters::zero_copy_send_copied))
                                : std::nullopt};
}

// Reports progress, and gives up when there is none.
class Watcher {
 public:
  Watcher(const Job& job, Receiver& receiver, const std::function<Result<>(double)>& on_progress)
      : job_(job),
        receiver_(receiver),
        on_progress_(on_progress),
        sent_before_(receiver.tally().counters.bytes_sent) {}

  Result<> operator()() {
    const Tally tally = receiver_.tally();
    const uint64_t moved = tally.verified_bytes + tally.counters.bytes_sent - sent_before_;
    if (moved != std::exchange(moved_, moved)) last_progress_ = Clock::now();
    if (Clock::now() - last_progress_ > milliseconds(job_.stall_ms) + kPeerHeadStart) {
      return failure("stalled", 0,
                     fmt::format("no byte moved for {} ms, and the peer is silent", job_.stall_ms));
    }
    return on_progress_(static_cast<double>(moved) /
                        static_cast<double>(job_.dialer_bytes() + job_.receiver_bytes()));
  }

 private:
  const Job& job_;
  Receiver& receiver_;
  const std::function<Result<>(double)>& on_progress_;
  uint64_t sent_before_;
  uint64_t moved_ = 0;
  Clock::time_point last_progress_ = Clock::now();
};

// The outcome can overtake the last FIN, and the notification of the last zero-copy send.
Result<> wait_for_closes(const Job& job, Receiver& receiver, const Watch& watch) {
  for (;;) {
    const Tally tally = receiver.tally();
    if (tally.completed_connections == job.connections || !tally.error.empty()) return {};
    FERRINGS_TRY(watch());
    std::this_thread::sleep_for(milliseconds(2));
  }
}

// A failure at one end shows as a reset at the other, so both are told, the cause first.
Result<> result_of(const Result<JobOutcome>& outcome, const Tally& tally) {
  if (tally.corrupted) return failure(tally.error, 0);
  if (!outcome) return std::unexpected(outcome.error());
  if (outcome->error.empty() && tally.error.empty()) return {};
  std::string text = outcome->error.empty() ? "" : "the sender reports: " + outcome->error;
  if (!tally.error.empty()) text += (text.empty() ? "here: " : "; here: ") + tally.error;
  if (tally.strangers > 0) {
    text += fmt::format(
        "; {} connections came from another address than the peer's, as through "
        "NAT, and were refused",
        tally.strangers);
  }
  return failure(std::move(text), 0);
}

}  // namespace

Origin remote_origin(PeerClient& peer) {
  return {peer.peer_address(),
          [&peer](const Job& job, const Watch& watch) { return peer.run(job, watch); }};
}

Origin loopback_origin(const Plan& plan, const SocketAddress& address) {
  const auto run = [plan, address](const Job& job, const Watch& watch) -> Result<JobOutcome> {
    auto backend = open_backend(plan);
    FERRINGS_TRY(backend);
    Loop loop(std::move(*backend));
    const auto started = Dialer::start(loop, plan, job, address, address);
    FERRINGS_TRY(started);
    Dialer& dialer = **started;
    while (!loop.run_until([&] { return dialer.finished(); }, milliseconds(100))) {
      dialer.check_progress();
      FERRINGS_TRY(watch());
    }
    return dialer.outcome();
  };
  return {address, run};
}

Measurement measure(const Job& job, Receiver& receiver, const Origin& origin,
                    const Instruments& instruments,
                    const std::function<Result<>(double)>& on_progress) {
  receiver.expect(job, origin.address);
  const Watch watch = Watcher(job, receiver, on_progress);
  const auto queue_before = instruments.queues ? read_queues(*instruments.queues) : QueueReading{};
  const Tally before = receiver.tally();
  const auto host_cpu_before = host_cpu_ns();

  const Result<JobOutcome> outcome = origin.run(job, watch);
  const auto host_cpu = rise(host_cpu_before, host_cpu_ns());
  const bool sent_all = outcome && outcome->error.empty();
  const Result<> closed = sent_all ? wait_for_closes(job, receiver, watch) : Result<>{};
  const Tally after = receiver.tally();

  const JobOutcome seen = outcome.value_or(JobOutcome{});
  reports::Traffic traffic{
      .connections = job.connections,
      .completed_connections = after.completed_connections,
      .requests = uint64_t{job.connections} * job.rounds,
      .inbound_bytes = job.dialer_bytes(),
      .inbound_verified = after.verified_bytes,
      .outbound_bytes = job.receiver_bytes(),
      .outbound_verified = seen.verified_bytes,
      .elapsed_ns = seen.elapsed_ns,
      .thread_cpu_ns = static_cast<uint64_t>((after.thread_cpu - before.thread_cpu).count()),
      .host_cpu_ns = host_cpu,
      .latency = {seen.latency_p50_ns, seen.latency_p99_ns, seen.latency_max_ns},
      .napi_ids = {after.napi_ids.begin(), after.napi_ids.end()}};
  if (instruments.packets != nullptr) {
    if (auto queues = instruments.packets->take()) traffic.queues = std::move(*queues);
  }
  if (instruments.queues) {
    traffic.zcrx = between(queue_before, read_queues(*instruments.queues));
  } else {
    traffic.transport = between(before.counters, after.counters, receiver.plan());
  }
  return {std::move(traffic), closed ? result_of(outcome, after) : closed};
}

Measurement measure_linear_copy(const std::string& host, Receiver& receiver,
                                const BoundQueues& queues, milliseconds timeout) {
  const std::string planted(1000, 'L');
  reports::Traffic traffic{.connections = 1, .requests = 1, .inbound_bytes = planted.size()};
  auto socket = socket_holding(host, planted);
  if (!socket) return {traffic, std::unexpected(socket.error())};

  const QueueReading before = read_queues(queues);
  const auto began = Clock::now();
  auto read = receiver.read_from(std::move(*socket), planted.size());
  if (read.wait_for(timeout) != std::future_status::ready || read.get() != planted) {
    return {traffic, failure("the bytes that were put into a socket did not come out of it", 0)};
  }
  traffic.elapsed_ns = static_cast<uint64_t>((Clock::now() - began).count());
  traffic.latency = {traffic.elapsed_ns, traffic.elapsed_ns, traffic.elapsed_ns};
  traffic.completed_connections = 1;
  traffic.inbound_verified = planted.size();
  traffic.zcrx = between(before, read_queues(queues));
  return {std::move(traffic), {}};
}

}  // namespace ferrings::certify
