#include <array>
#include <concepts>
#include <nlohmann/json.hpp>

#include "ferrings/reports/certificate.h"
#include "ferrings/reports/text.h"

namespace ferrings::reports {
namespace {

// In the order of each enum's values.
constexpr std::array<std::string_view, 5> kVerdicts{"certified", "copied", "inconclusive",
                                                    "blocked", "failed"};
constexpr std::array<std::string_view, 2> kPaths{"zcrx", "default"};
constexpr std::array<std::string_view, 4> kStatuses{"passed", "warning", "failed", "skipped"};
constexpr std::array<std::string_view, 5> kProofs{"proved", "zero-copy", "copied", "excluded",
                                                  "unproved"};

template <typename Enum>
std::span<const std::string_view> names() {
  if constexpr (std::same_as<Enum, Verdict>) return kVerdicts;
  if constexpr (std::same_as<Enum, Path>) return kPaths;
  if constexpr (std::same_as<Enum, StepStatus>) return kStatuses;
  if constexpr (std::same_as<Enum, FeatureProof>) return kProofs;
}

// One list of fields serves writing and reading, so the two cannot drift apart.
template <typename T, typename Plain>
concept MaybeConst = std::same_as<std::remove_const_t<T>, Plain>;

void fields(MaybeConst<PreflightCheck> auto& check, auto& field) {
  field("id", check.id);
  field("status", check.status);
  field("detail", check.detail);
  field("fix", check.fix);
}

void fields(MaybeConst<QueuePackets> auto& queue, auto& field) {
  field("queue", queue.queue);
  field("packets", queue.packets);
  field("payloadBytes", queue.payload_bytes);
}

void fields(MaybeConst<QueueStatistics> auto& statistics, auto& field) {
  field("packets", statistics.packets);
  field("bytes", statistics.bytes);
  field("allocationFailures", statistics.allocation_failures);
  field("hardwareDrops", statistics.hardware_drops);
}

void fields(MaybeConst<ZcrxEvidence> auto& zcrx, auto& field) {
  field("queueBound", zcrx.queue_bound);
  field("queueNapiId", zcrx.queue_napi_id);
  field("copiedBytes", zcrx.copied_bytes);
  field("kernelCopiedBytes", zcrx.kernel_copied_bytes);
  field("queueStatistics", zcrx.queue_statistics);
}

void fields(MaybeConst<TransportEvidence> auto& transport, auto& field) {
  field("multishotAccept", transport.multishot_accept);
  field("multishotRecv", transport.multishot_recv);
  field("bufferRing", transport.buffer_ring);
  field("bundleCompletions", transport.bundle_completions);
  field("bundleBuffers", transport.bundle_buffers);
  field("sendZcNotifications", transport.send_zc_notifications);
  field("sendZcCopied", transport.send_zc_copied);
}

void fields(MaybeConst<Latency> auto& latency, auto& field) {
  field("p50Ns", latency.p50_ns);
  field("p99Ns", latency.p99_ns);
  field("maxNs", latency.max_ns);
}

void fields(MaybeConst<Traffic> auto& traffic, auto& field) {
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

void fields(MaybeConst<Stage> auto& stage, auto& field) {
  field("name", stage.name);
  field("status", stage.status);
  field("detail", stage.detail);
  field("elapsedNs", stage.elapsed_ns);
  field("traffic", stage.traffic);
}

void fields(MaybeConst<Evidence> auto& evidence, auto& field) {
  field("profile", evidence.profile);
  field("interface", evidence.interface);
  field("rxQueue", evidence.rx_queue);
  field("port", evidence.port);
  field("peer", evidence.peer);
  field("seed", evidence.seed);
  field("physical", evidence.physical);
  field("allowVirtual", evidence.allow_virtual);
  field("finished", evidence.finished);
  field("excludedFeatures", evidence.excluded_features);
  field("checks", evidence.checks);
  field("stages", evidence.stages);
}

void fields(MaybeConst<FeatureVerdict> auto& feature, auto& field) {
  field("name", feature.name);
  field("result", feature.proof);
  field("detail", feature.detail);
}

void fields(MaybeConst<Certificate> auto& certificate, auto& field) {
  field("headline", certificate.judgement.headline);
  field("verdict", certificate.judgement.verdict);
  field("reasons", certificate.judgement.reasons);
  field("features", certificate.judgement.features);
  field("version", certificate.version);
  field("generatedAt", certificate.generated_at);
  field("fingerprint", certificate.fingerprint);
  field("revertedFingerprint", certificate.reverted_fingerprint);
  field("evidence", certificate.evidence);
}

template <typename T>
concept Optional = std::same_as<T, std::optional<typename T::value_type>>;
template <typename T>
concept List = std::same_as<T, std::vector<typename T::value_type>>;

template <typename T>
Json write(const T& value) {
  if constexpr (std::is_arithmetic_v<T> || std::same_as<T, std::string>) {
    return value;
  } else if constexpr (std::is_enum_v<T>) {
    return name_of(value);
  } else if constexpr (Optional<T>) {
    return value ? write(*value) : Json();
  } else if constexpr (std::same_as<T, Fingerprint>) {
    Json object = Json::object();
    for (const HostSetting& setting : value) object[setting.name] = setting.value;
    return object;
  } else if constexpr (List<T>) {
    Json array = Json::array();
    for (const auto& item : value) array.push_back(write(item));
    return array;
  } else {
    Json object = Json::object();
    auto field = [&](const char* name, const auto& member) { object[name] = write(member); };
    fields(value, field);
    return object;
  }
}

size_t read_choice(const Field& from, std::span<const std::string_view> choices) {
  const auto found = std::ranges::find(choices, from.text());
  if (found != choices.end()) return static_cast<size_t>(found - choices.begin());
  from.reject(
      unknown_name("value", from.text(), std::vector<std::string>(choices.begin(), choices.end())));
}

template <typename T>
void read(const Field& from, T& value) {
  if constexpr (std::same_as<T, bool>) {
    value = from.boolean();
  } else if constexpr (std::integral<T>) {
    constexpr auto kMax = std::min<uint64_t>(std::numeric_limits<T>::max(), INT64_MAX);
    value = static_cast<T>(from.integer(0, static_cast<int64_t>(kMax)));
  } else if constexpr (std::same_as<T, std::string>) {
    value = from.text();
  } else if constexpr (std::is_enum_v<T>) {
    value = static_cast<T>(read_choice(from, names<T>()));
  } else if constexpr (std::same_as<T, Fingerprint>) {
    for (const auto& [name, setting] : from.members()) value.push_back({name, setting.text()});
  } else if constexpr (List<T>) {
    for (const Field& item : from.items()) read(item, value.emplace_back());
  } else {
    auto field = [&]<typename Member>(const char* name, Member& member) {
      if constexpr (Optional<Member>) {
        if (const auto found = from.find(name)) read(*found, member.emplace());
      } else {
        read(from.at(name), member);
      }
    };
    fields(value, field);
  }
}

}  // namespace

std::string_view name_of(Verdict verdict) {
  return kVerdicts.at(static_cast<size_t>(verdict));
}

std::string_view name_of(Path path) {
  return kPaths.at(static_cast<size_t>(path));
}

std::string_view name_of(StepStatus status) {
  return kStatuses.at(static_cast<size_t>(status));
}

std::string_view name_of(FeatureProof proof) {
  return kProofs.at(static_cast<size_t>(proof));
}

std::string certificate_json(const Certificate& certificate) {
  Json json = Json::object();
  json["headline"] = nullptr;  // These two keep their places at the top.
  json["verdict"] = nullptr;
  json["package"] = "ferrings";
  json["mode"] = "certify";
  json["schemaVersion"] = Certificate::kSchemaVersion;
  auto field = [&](const char* name, const auto& member) { json[name] = write(member); };
  fields(certificate, field);
  // The headline joins the opening brace, so that `head -1` shows it.
  return json_text(json, false).erase(1, 2);
}

Parsed<Certificate> parse_certificate(std::string_view bytes) {
  return read_json(bytes, [](const Field& root) {
    if (root.text_at("mode") != "certify") {
      root.reject("this is not the certificate.json that `ferrings certify` writes");
    }
    root.require_schema_version(Certificate::kSchemaVersion);
    Certificate certificate;
    read(root, certificate);
    return certificate;
  });
}

}  // namespace ferrings::reports
