#include "ferrings/reports/certificate.h"
#include "ferrings/reports/json_fields.h"
#include "ferrings/reports/time.h"

namespace ferrings::reports {

template <>
struct JsonFields<Verdict> {
  static constexpr std::array names{"certified", "copied", "inconclusive", "blocked", "failed"};
};
template <>
struct JsonFields<Path> {
  static constexpr std::array names{"zcrx", "default"};
};
template <>
struct JsonFields<StepStatus> {
  static constexpr std::array names{"passed", "warning", "failed", "skipped"};
};
template <>
struct JsonFields<FeatureProof> {
  static constexpr std::array names{"proved", "zero-copy", "copied", "excluded", "unproved"};
};

template <>
struct JsonFields<Fingerprint> {
  static Json write(const Fingerprint& settings) {
    Json object = Json::object();
    for (const HostSetting& setting : settings) object[setting.name] = setting.value;
    return object;
  }
  static Fingerprint read(const Field& from) {
    Fingerprint settings;
    for (const auto& [name, value] : from.members()) settings.push_back({name, value.text()});
    return settings;
  }
};

template <>
struct JsonFields<PreflightCheck> {
  static void list(auto& field, auto& check) {
    field("id", check.id);
    field("status", check.status);
    field("detail", check.detail);
    field("fix", check.fix);
  }
};

template <>
struct JsonFields<QueuePackets> {
  static void list(auto& field, auto& queue) {
    field("queue", queue.queue);
    field("packets", queue.packets);
    field("payloadBytes", queue.payload_bytes);
  }
};

template <>
struct JsonFields<QueueStatistics> {
  static void list(auto& field, auto& statistics) {
    field("packets", statistics.packets);
    field("bytes", statistics.bytes);
    field("allocationFailures", statistics.allocation_failures);
    field("hardwareDrops", statistics.hardware_drops);
  }
};

template <>
struct JsonFields<ZcrxEvidence> {
  static void list(auto& field, auto& zcrx) {
    field("queueBound", zcrx.queue_bound);
    field("queueNapiId", zcrx.queue_napi_id);
    field("copiedBytes", zcrx.copied_bytes);
    field("kernelCopiedBytes", zcrx.kernel_copied_bytes);
    field("queueStatistics", zcrx.queue_statistics);
  }
};

template <>
struct JsonFields<TransportEvidence> {
  static void list(auto& field, auto& transport) {
    field("multishotAccept", transport.multishot_accept);
    field("multishotRecv", transport.multishot_recv);
    field("bufferRing", transport.buffer_ring);
    field("bundleCompletions", transport.bundle_completions);
    field("bundleBuffers", transport.bundle_buffers);
    field("sendZcNotifications", transport.send_zc_notifications);
    field("sendZcCopied", transport.send_zc_copied);
  }
};

template <>
struct JsonFields<Latency> {
  static void list(auto& field, auto& latency) {
    field("p50Ns", latency.p50_ns);
    field("p99Ns", latency.p99_ns);
    field("maxNs", latency.max_ns);
  }
};

template <>
struct JsonFields<Traffic> {
  static void list(auto& field, auto& traffic) {
    field("connections", traffic.connections);
    field("completedConnections", traffic.completed_connections);
    field("requests", traffic.requests);
    field("inboundBytes", traffic.inbound_bytes);
    field("inboundVerified", traffic.inbound_verified);
    field("outboundBytes", traffic.outbound_bytes);
    field("outboundVerified", traffic.outbound_verified);
    field("elapsedNs", traffic.elapsed_ns);
    field("threadCpuNs", traffic.thread_cpu_ns);
    field("hostCpuNs", traffic.host_cpu_ns);
    if constexpr (std::is_const_v<std::remove_reference_t<decltype(traffic)>>) {
      // For whoever reads the file. They follow from the rest, so they are not read back.
      field("gigabitsPerSecond", traffic.gigabits_per_second());
      field("threadCpuSecondsPerGigabyte", traffic.seconds_per_gigabyte(traffic.thread_cpu_ns));
    }
    field("latency", traffic.latency);
    field("queues", traffic.queues);
    field("napiIds", traffic.napi_ids);
    field("zcrx", traffic.zcrx);
    field("transport", traffic.transport);
  }
};

template <>
struct JsonFields<Stage> {
  static void list(auto& field, auto& stage) {
    field("name", stage.name);
    field("status", stage.status);
    field("detail", stage.detail);
    field("elapsedNs", stage.elapsed_ns);
    field("traffic", stage.traffic);
  }
};

template <>
struct JsonFields<Lane> {
  static void list(auto& field, auto& lane) {
    field("rxQueue", lane.rx_queue);
    field("port", lane.port);
    field("areaBytes", lane.area_bytes);
    field("chunkBytes", lane.chunk_bytes);
    field("napiId", lane.napi_id);
    field("irq", lane.irq);
    field("irqAffinity", lane.irq_affinity);
  }
};

template <>
struct JsonFields<PathCosts> {
  static Json of(const Traffic& traffic) {
    const auto& host = traffic.host_cpu_ns;
    return {
        {"threadCpuSecondsPerGibibyte", traffic.seconds_per_gibibyte(traffic.thread_cpu_ns)},
        {"hostCpuSecondsPerGibibyte", host ? Json(traffic.seconds_per_gibibyte(*host)) : Json()}};
  }
  static Json write(const PathCosts& costs) {
    return {{"workload", costs.workload},
            {"zeroCopy", of(*costs.zero_copy)},
            {"copying", of(*costs.copying)}};
  }
};

template <>
struct JsonFields<Evidence> {
  static Evidence read(const Field& from) {
    auto evidence = read_members<Evidence>(from);
    // Version 1 has one lane, whose queue and port stand in the evidence itself.
    const auto lanes = from.find("lanes");
    evidence.lanes =
        lanes ? read_value<std::vector<Lane>>(*lanes) : std::vector{read_value<Lane>(from)};
    if (evidence.lanes.empty()) from.at("lanes").reject("expected at least one");
    return evidence;
  }
  static void list(auto& field, auto& evidence) {
    field("profile", evidence.profile);
    field("interface", evidence.interface);
    if constexpr (std::is_const_v<std::remove_reference_t<decltype(evidence)>>) {
      field("rxQueue", evidence.lanes.front().rx_queue);
      field("port", evidence.lanes.front().port);
      field("lanes", evidence.lanes);
    }
    field("numaNode", evidence.numa_node);
    field("iommu", evidence.iommu);
    field("peer", evidence.peer);
    field("seed", evidence.seed);
    field("physical", evidence.physical);
    field("allowVirtual", evidence.allow_virtual);
    field("finished", evidence.finished);
    field("excludedFeatures", evidence.excluded_features);
    field("checks", evidence.checks);
    field("stages", evidence.stages);
  }
};

template <>
struct JsonFields<FeatureVerdict> {
  static void list(auto& field, auto& feature) {
    field("name", feature.name);
    field("result", feature.proof);
    field("detail", feature.detail);
  }
};

template <>
struct JsonFields<Certificate> {
  static void list(auto& field, auto& certificate) {
    field("headline", certificate.judgement.headline);
    field("verdict", certificate.judgement.verdict);
    field("reasons", certificate.judgement.reasons);
    field("features", certificate.judgement.features);
    if constexpr (std::is_const_v<std::remove_reference_t<decltype(certificate)>>) {
      field("costs", path_costs(certificate.evidence));
    }
    field("version", certificate.version);
    field("generatedAt", certificate.generated_at);
    field("fingerprint", certificate.fingerprint);
    field("revertedFingerprint", certificate.reverted_fingerprint);
    field("evidence", certificate.evidence);
  }
};

std::string_view name_of(Verdict verdict) {
  return JsonFields<Verdict>::names.at(static_cast<size_t>(verdict));
}

std::string_view name_of(Path path) {
  return JsonFields<Path>::names.at(static_cast<size_t>(path));
}

std::string_view name_of(StepStatus status) {
  return JsonFields<StepStatus>::names.at(static_cast<size_t>(status));
}

std::string_view name_of(FeatureProof proof) {
  return JsonFields<FeatureProof>::names.at(static_cast<size_t>(proof));
}

std::string certificate_json(const Certificate& certificate) {
  Json json = Json::object();
  json["headline"] = nullptr;  // These two keep their places at the top.
  json["verdict"] = nullptr;
  json["package"] = "ferrings";
  json["mode"] = "certify";
  json["schemaVersion"] = certificate.evidence.schema_version;
  write_members(json, certificate);
  // The headline joins the opening brace, so that `head -1` shows it.
  return json_text(json, false).erase(1, 2);
}

Parsed<Certificate> parse_certificate(std::string_view bytes) {
  return read_json(bytes, [](const Field& root) {
    if (root.text_at("mode") != "certify") {
      root.reject("this is not the certificate.json that `ferrings certify` writes");
    }
    root.require_schema_version(kCertificateVersion);
    auto certificate = read_value<Certificate>(root);
    if (!parse_iso_time(certificate.generated_at)) {
      root.at("generatedAt").reject("expected a time such as 2026-12-25T06:00:00.000Z");
    }
    const auto version = root.find("schemaVersion");
    certificate.evidence.schema_version = version ? version->integer(1, kCertificateVersion) : 1;
    return certificate;
  });
}

}  // namespace ferrings::reports
