#include "ferrings/reports/certificate/tables.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "ferrings/reports/text.h"

namespace ferrings::reports {
namespace {

using Table = CertificateTable;

std::string count_text(const std::optional<uint64_t>& count) {
  return count ? std::to_string(*count) : "unknown";
}

Table stages(const Evidence& evidence) {
  Table table{"Stages", "", {"Stage", "Status", "Time", "Detail"}};
  for (const Stage& stage : evidence.stages) {
    const bool ran = stage.status != StepStatus::skipped;
    table.rows.push_back({stage.name, std::string(name_of(stage.status)),
                          ran ? duration_text(stage.elapsed_ns) : "", stage.detail});
  }
  return table;
}

Table features(const Judgement& judgement) {
  Table table{"Features", "", {"Feature", "Result", "Detail"}};
  for (const FeatureVerdict& feature : judgement.features) {
    table.rows.push_back({feature.name, std::string(name_of(feature.proof)), feature.detail});
  }
  return table;
}

constexpr const char* kCpuNote =
    "CPU is in seconds per GiB, and includes checking every byte. The host's figure counts "
    "interrupts and every other program too.";

std::string cpu_text(const Traffic& traffic, std::optional<uint64_t> cpu_ns) {
  return cpu_ns ? fmt::format("{:.2f}", traffic.seconds_per_gibibyte(*cpu_ns)) : "unknown";
}

Table costs(const Evidence& evidence) {
  Table table{
      "CPU per GiB, with and without the copy",
      kCpuNote,
      {"Workload", "Thread, zero-copy", "Thread, copying", "Host, zero-copy", "Host, copying"}};
  for (const auto& [workload, ours, theirs] : path_costs(evidence)) {
    table.rows.push_back(
        {workload, cpu_text(*ours, ours->thread_cpu_ns), cpu_text(*theirs, theirs->thread_cpu_ns),
         cpu_text(*ours, ours->host_cpu_ns), cpu_text(*theirs, theirs->host_cpu_ns)});
  }
  return table;
}

Table lanes(const Evidence& evidence) {
  Table table{"Queues",
              fmt::format("The NIC's NUMA node is {}, and its IOMMU mode is {}.",
                          count_text(evidence.numa_node), evidence.iommu.value_or("unknown")),
              {"Queue", "Port", "Area", "Chunk", "IRQ", "IRQ's CPUs"}};
  for (const Lane& lane : evidence.lanes) {
    if (!lane.area_bytes) continue;
    table.rows.push_back({count_text(lane.rx_queue), std::to_string(lane.port),
                          bytes_text(*lane.area_bytes), bytes_text(lane.chunk_bytes.value_or(0)),
                          count_text(lane.irq), lane.irq_affinity.value_or("unknown")});
  }
  return table;
}

Table performance(const Evidence& evidence) {
  Table table{"Performance",
              std::string(kCpuNote) + " Latency is that of a whole request.",
              {"Stage", "Throughput", "Requests/s", "Thread CPU", "Host CPU", "p50", "p99"}};
  for (const Stage* stage : measured_stages(evidence)) {
    const Traffic& traffic = *stage->traffic;
    const bool many = traffic.requests_per_second() >= 100;
    table.rows.push_back(
        {stage->name, throughput_text(traffic),
         fmt::format("{:.{}f}", traffic.requests_per_second(), many ? 0 : 2),
         cpu_text(traffic, traffic.thread_cpu_ns), cpu_text(traffic, traffic.host_cpu_ns),
         duration_text(traffic.latency.p50_ns), duration_text(traffic.latency.p99_ns)});
  }
  return table;
}

std::string napi_text(const Traffic& traffic, const Evidence& evidence) {
  if (traffic.napi_ids.empty()) return "none";
  std::vector<std::string> ids;
  ids.reserve(traffic.napi_ids.size());
  for (const uint32_t id : traffic.napi_ids) {
    const bool bound = id == traffic.zcrx->queue_napi_id ||
                       std::ranges::count(evidence.lanes, id, &Lane::napi_id) != 0;
    ids.push_back(fmt::format("{}{}", id, bound ? " (bound)" : ""));
  }
  return joined(ids, ", ");
}

Table copies(const Evidence& evidence) {
  Table table{
      "Copied bytes",
      "The control runs must be copied in full, and the others not at all. The kernel's own "
      "count misses some copies, so only the probe's zero is proof.",
      {"Stage", "Verified", "Copied (probe)", "Copied (kernel)", "Queue bound", "NAPI ids",
       "Driver's packets"}};
  for (const Stage& stage : evidence.stages) {
    if (!stage.traffic || !stage.traffic->zcrx) continue;
    const ZcrxEvidence& zcrx = *stage.traffic->zcrx;
    table.rows.push_back({stage.name, std::to_string(stage.traffic->inbound_verified),
                          count_text(zcrx.copied_bytes), count_text(zcrx.kernel_copied_bytes),
                          zcrx.queue_bound ? "yes" : "no", napi_text(*stage.traffic, evidence),
                          count_text(zcrx.queue_statistics.value_or(QueueStatistics{}).packets)});
  }
  return table;
}

Table queues(const Evidence& evidence) {
  Table table{"Packets by queue", "", {"Queue", "Packets", "Payload"}};
  for (const QueuePackets& queue : packets_by_queue(evidence)) {
    table.rows.push_back({queue_label(queue, evidence), std::to_string(queue.packets),
                          bytes_text(queue.payload_bytes)});
  }
  return table;
}

Table preflight(const Evidence& evidence) {
  Table table{"Preflight", "", {"Check", "Status", "Detail"}};
  for (const PreflightCheck& check : evidence.checks) {
    table.rows.push_back({check.id, std::string(name_of(check.status)),
                          check.detail + (check.fix.empty() ? "" : "; fix: " + check.fix)});
  }
  return table;
}

Table fingerprint(const Certificate& certificate) {
  Table table{"Fingerprint", "", {"Setting", "As tested"}};
  const auto& reverted = certificate.reverted_fingerprint;
  if (reverted) table.columns.emplace_back("After the revert");
  for (const HostSetting& setting : certificate.fingerprint) {
    table.rows.push_back({setting.name, setting.value});
    if (!reverted) continue;
    const auto after = std::ranges::find(*reverted, setting.name, &HostSetting::name);
    const bool differs = after != reverted->end() && after->value != setting.value;
    table.rows.back().push_back(differs ? after->value : "same");
  }
  return table;
}

}  // namespace

std::vector<CertificateTable> certificate_tables(const Certificate& certificate) {
  const Evidence& evidence = certificate.evidence;
  std::vector<Table> tables{costs(evidence),         lanes(evidence),
                            stages(evidence),        features(certificate.judgement),
                            copies(evidence),        performance(evidence),
                            queues(evidence),        preflight(evidence),
                            fingerprint(certificate)};
  std::erase_if(tables, [](const Table& table) { return table.rows.empty(); });
  return tables;
}

std::string certificate_byline(const Certificate& certificate) {
  const Evidence& evidence = certificate.evidence;
  const auto host = std::ranges::find(certificate.fingerprint, "host", &HostSetting::name);
  return fmt::format("Host {}, profile {}, peer {}, {}, seed {}. Made by ferrings {} at {}.",
                     host != certificate.fingerprint.end() ? host->value : "unknown",
                     name_of(evidence.profile), evidence.peer, ports_text(evidence), evidence.seed,
                     certificate.version, certificate.generated_at);
}

std::vector<const Stage*> measured_stages(const Evidence& evidence) {
  std::vector<const Stage*> measured;
  const auto add = [&](const Stage* stage) {
    if (stage == nullptr || !stage->traffic || !stage->traffic->exact()) return;
    if (std::ranges::count(measured, stage) == 0) measured.push_back(stage);
  };
  constexpr std::string_view kZcrx = "zcrx-";
  for (const Stage& stage : evidence.stages) {
    if (stage.name.starts_with("control")) continue;
    add(&stage);
    if (stage.name.starts_with(kZcrx)) {
      add(evidence.stage("default-" + stage.name.substr(kZcrx.size())));
    }
  }
  return measured;
}

std::vector<QueuePackets> packets_by_queue(const Evidence& evidence) {
  std::map<std::optional<uint32_t>, QueuePackets> sums;
  for (const Stage& stage : evidence.stages) {
    if (!stage.name.starts_with(name_of(evidence.profile))) continue;
    if (!stage.traffic || !stage.traffic->queues) continue;
    // The bound queue shows even when nothing came to it.
    for (const uint32_t queue : evidence.rx_queues()) sums.try_emplace(queue);
    for (const QueuePackets& queue : *stage.traffic->queues) {
      sums[queue.queue].packets += queue.packets;
      sums[queue.queue].payload_bytes += queue.payload_bytes;
    }
  }
  std::vector<QueuePackets> list;
  list.reserve(sums.size());
  for (const auto& [queue, sum] : sums) list.push_back({queue, sum.packets, sum.payload_bytes});
  return list;
}

std::string queue_label(const QueuePackets& queue, const Evidence& evidence) {
  if (!queue.queue) return "not recorded";
  return fmt::format("queue {}{}", *queue.queue, evidence.binds(queue.queue) ? " (bound)" : "");
}

}  // namespace ferrings::reports
