#pragma once

// What a certification run saw, and what follows from it.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ferrings/reports/json.h"

namespace ferrings::reports {

enum class Verdict : uint8_t { certified, copied, inconclusive, blocked, failed };
// Both a profile, and the way that one stage receives.
enum class Path : uint8_t { zcrx, standard };
enum class StepStatus : uint8_t { passed, warning, failed, skipped };
enum class FeatureProof : uint8_t { proved, zero_copy, copied, excluded, unproved };

std::string_view name_of(Verdict verdict);
std::string_view name_of(Path path);  // "zcrx" or "default".
std::string_view name_of(StepStatus status);
std::string_view name_of(FeatureProof proof);

struct PreflightCheck {
  std::string id;
  StepStatus status = StepStatus::skipped;
  std::string detail;
  std::string fix;
};

struct QueuePackets {
  std::optional<uint32_t> queue;  // Absent if the driver does not record it.
  uint64_t packets = 0;
  uint64_t payload_bytes = 0;
};

// How the driver's counters for the bound queue moved. They include headers and other flows.
struct QueueStatistics {
  std::optional<uint64_t> packets;
  std::optional<uint64_t> bytes;
  std::optional<uint64_t> allocation_failures;
  std::optional<uint64_t> hardware_drops;
};

struct ZcrxEvidence {
  bool queue_bound = false;    // To io_uring, both before and after the stage.
  uint32_t queue_napi_id = 0;  // Of the first queue. The rest is about all of them together.
  std::optional<uint64_t> copied_bytes;         // By the fexit probe.
  std::optional<uint64_t> kernel_copied_bytes;  // By the kernel's statistics, which miss some.
  std::optional<QueueStatistics> queue_statistics;
};

// What the default path ran with, and what the kernel did with it.
struct TransportEvidence {
  bool multishot_accept = false;
  bool multishot_recv = false;
  bool buffer_ring = false;
  uint64_t bundle_completions = 0;
  uint64_t bundle_buffers = 0;
  uint64_t send_zc_notifications = 0;
  std::optional<uint64_t> send_zc_copied;  // Absent before Linux 6.2.
};

// Of one request and its reply, measured by the peer.
struct Latency {
  uint64_t p50_ns = 0;
  uint64_t p99_ns = 0;
  uint64_t max_ns = 0;
};

struct Traffic {
  uint32_t connections = 0;
  uint32_t completed_connections = 0;
  uint64_t requests = 0;
  uint64_t inbound_bytes = 0;
  uint64_t inbound_verified = 0;
  uint64_t outbound_bytes = 0;
  uint64_t outbound_verified = 0;

  uint64_t elapsed_ns = 0;
  uint64_t thread_cpu_ns = 0;           // Of the receiving threads.
  std::optional<uint64_t> host_cpu_ns;  // Of every CPU, whatever it did.
  Latency latency;

  std::optional<std::vector<QueuePackets>> queues;  // Absent without the packet probe.
  std::vector<uint32_t> napi_ids;                   // Of the sockets.
  std::optional<ZcrxEvidence> zcrx;                 // Either this
  std::optional<TransportEvidence> transport;       // or this.

  [[nodiscard]] bool exact() const {
    return inbound_bytes > 0 && inbound_verified == inbound_bytes &&
           outbound_verified == outbound_bytes && completed_connections == connections;
  }
  [[nodiscard]] uint64_t bytes() const { return inbound_verified + outbound_verified; }
  // These four are zero when nothing was measured.
  [[nodiscard]] double gigabits_per_second() const;
  [[nodiscard]] double requests_per_second() const;
  [[nodiscard]] double seconds_per_gigabyte(uint64_t cpu_ns) const;
  [[nodiscard]] double seconds_per_gibibyte(uint64_t cpu_ns) const;
};

struct Stage {
  std::string name;
  StepStatus status = StepStatus::skipped;
  std::string detail;
  uint64_t elapsed_ns = 0;
  std::optional<Traffic> traffic;
};

// A port with a thread of its own, and in the ZCRX profile the queue that the thread binds.
struct Lane {
  std::optional<uint32_t> rx_queue;
  uint16_t port = 0;
  // These are known once the queue is bound.
  std::optional<uint64_t> area_bytes;
  std::optional<uint32_t> chunk_bytes;
  std::optional<uint32_t> napi_id;
  std::optional<uint32_t> irq;
  std::optional<std::string> irq_affinity;  // Such as "2-3".
};

inline constexpr int64_t kCertificateVersion = 2;

struct Evidence {
  int64_t schema_version = kCertificateVersion;  // It decides which stages a pass needs.
  Path profile = Path::zcrx;
  std::string interface;
  std::vector<Lane> lanes;  // At least one.
  std::optional<uint32_t> numa_node;
  std::optional<std::string> iommu;  // "none", "DMA", "DMA-FQ" or "identity".
  std::string peer;
  uint32_t seed = 0;
  bool physical = false;
  bool allow_virtual = false;
  bool finished = false;                       // Neither interrupted nor killed.
  std::vector<std::string> excluded_features;  // By FERRINGS_DISABLE.
  std::vector<PreflightCheck> checks;
  std::vector<Stage> stages;

  [[nodiscard]] const Stage* stage(std::string_view name) const;
  [[nodiscard]] std::vector<uint32_t> rx_queues() const;
  [[nodiscard]] std::vector<uint16_t> ports() const;
  [[nodiscard]] bool binds(std::optional<uint32_t> queue) const;
};

// One workload on both receive paths, in the same run.
struct PathCosts {
  std::string workload;  // Such as "bulk".
  const Traffic* zero_copy;
  const Traffic* copying;
};

// Of the workloads that both paths finished. They point into `evidence`.
std::vector<PathCosts> path_costs(const Evidence& evidence);
// Such as "0.21 s of CPU per GiB, against 0.48 s with copying (44%)".
std::string cost_text(const PathCosts& costs);

struct FeatureVerdict {
  std::string name;
  FeatureProof proof = FeatureProof::unproved;
  std::string detail;
};

struct Judgement {
  std::string headline;
  Verdict verdict = Verdict::failed;
  std::vector<std::string> reasons;
  std::vector<FeatureVerdict> features;  // Of the default profile.
};

struct HostSetting {
  std::string name;
  std::string value;
};
using Fingerprint = std::vector<HostSetting>;

struct Certificate {
  Judgement judgement;
  std::string version;
  std::string generated_at;
  Fingerprint fingerprint;                          // As tested.
  std::optional<Fingerprint> reverted_fingerprint;  // As the run left it, after its own set-up.
  Evidence evidence;
};

// Each of these has the headline in its first line.
std::string certificate_json(const Certificate& certificate);
std::string certificate_junit(const Certificate& certificate);
std::string certificate_markdown(const Certificate& certificate);
std::string certificate_html(const Certificate& certificate);

Parsed<Certificate> parse_certificate(std::string_view bytes);

// Such as "queue 3" and "queues 2, 3".
std::string numbered(std::string_view noun, const std::vector<uint32_t>& numbers);
std::string ports_text(const Evidence& evidence);

// Such as "64 MiB", "1.25 ms" and "9.41 Gbit/s".
std::string bytes_text(uint64_t bytes);
std::string duration_text(uint64_t nanoseconds);
std::string throughput_text(const Traffic& traffic);

}  // namespace ferrings::reports
