#include "ferrings/certify/peer/limits.h"

#include <algorithm>
#include <string>

namespace ferrings::certify {
namespace {

std::unexpected<Error> refuse(std::string reason) {
  return failure("job", 0, std::move(reason));
}

Result<> check_shape(const Job& job) {
  if (job.ports.empty() || std::ranges::count(job.ports, 0) != 0 || job.connections == 0 ||
      job.concurrency == 0 || job.rounds == 0 || job.request_bytes == 0 || job.reply_bytes == 0 ||
      job.stall_ms == 0) {
    return refuse("a job's port, counts, sizes and timeout must not be zero");
  }
  if (job.concurrency > PeerLimits::kConcurrencyMax) {
    return refuse("a job may hold at most " + std::to_string(PeerLimits::kConcurrencyMax) +
                  " connections at once");
  }
  if (uint64_t{job.connections} * job.rounds > PeerLimits::kRoundsMax) {
    return refuse("a job may make at most " + std::to_string(PeerLimits::kRoundsMax) + " requests");
  }
  // With the bound on requests, this keeps every total within 64 bits.
  constexpr uint64_t kMessageBytesMax = uint64_t{1} << 42;
  if (job.request_bytes > kMessageBytesMax || job.reply_bytes > kMessageBytesMax) {
    return refuse("a request or reply may have at most 4 TiB");
  }
  return {};
}

}  // namespace

Result<> Allowance::admit(const Job& job) {
  FERRINGS_TRY(check_shape(job));
  const uint64_t bytes = job.kind == JobKind::verified ? job.dialer_bytes() + job.receiver_bytes()
                                                       : 2 * JobOutcome::kTextBytesMax;
  if (bytes > limits_.bytes - bytes_) {
    return refuse("the session would pass its limit of " + std::to_string(limits_.bytes >> 20) +
                  " MiB; raise the peer's --max-mib");
  }
  if (job.connections > limits_.connections - connections_) {
    return refuse("the session would pass its limit of " + std::to_string(limits_.connections) +
                  " connections; raise the peer's --max-connections");
  }
  bytes_ += bytes;
  connections_ += job.connections;
  return {};
}

}  // namespace ferrings::certify
