#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace ferrings::certify {

enum class JobKind : uint8_t {
  verified,  // Seeded bytes in both directions, each checked by the side that receives it.
  http,      // One fixed GET request to any server; the reply comes back in the outcome.
  line,      // The same with one line of text.
};

// Traffic for one side to dial. Each connection sends a request and awaits the reply, `rounds`
// times. A job has no address: it goes to whoever asked for it.
struct Job {
  JobKind kind = JobKind::verified;
  std::vector<uint16_t> ports;  // The connections take them in turn.
  uint64_t seed = 0;
  uint32_t connections = 1;
  uint32_t concurrency = 1;
  uint32_t rounds = 1;
  uint64_t request_bytes = 1;
  uint64_t reply_bytes = 1;
  uint32_t stall_ms = 10'000;  // It fails when no byte moves for this long.

  static constexpr size_t kPortsMax = 64;
  // Every connection opens with its number, so that the receiver knows which bytes to expect.
  static constexpr size_t kHeaderBytes = 8;

  // These two overflow for a job that Allowance::admit() refuses.
  [[nodiscard]] uint64_t dialer_bytes() const {
    return connections * (kHeaderBytes + rounds * request_bytes);
  }
  [[nodiscard]] uint64_t receiver_bytes() const { return reply_bytes * rounds * connections; }
};

// What the dialing side saw.
struct JobOutcome {
  static constexpr size_t kTextBytesMax = 1024;

  std::string error;  // Empty if every connection ran to its end.
  std::string reply;  // For the kinds `http` and `line`.
  uint64_t verified_bytes = 0;
  uint64_t elapsed_ns = 0;
  // From the start of a request, or of its connection for the first, to the end of the reply.
  uint64_t latency_p50_ns = 0;
  uint64_t latency_p99_ns = 0;
  uint64_t latency_max_ns = 0;
};

}  // namespace ferrings::certify
