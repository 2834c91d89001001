#include "ferrings/certify/verdict.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <utility>

#include "ferrings/certify/stages.h"
#include "ferrings/reports/text.h"

namespace ferrings::certify {
namespace {

using namespace reports;
using Reasons = std::vector<std::string>;

bool is_gate(const Stage& step) {
  return step.name == stage::kPreflight || step.name == stage::kRoute;
}

Reasons blockers(const Evidence& evidence) {
  Reasons reasons;
  for (const PreflightCheck& check : evidence.checks) {
    if (check.status != StepStatus::failed) continue;
    reasons.push_back(fmt::format("{}{}{} [{}]", check.detail,
                                  check.fix.empty() ? "" : "; fix: ", check.fix, check.id));
  }
  if (!reasons.empty()) return reasons;
  for (const Stage& step : evidence.stages) {
    if (is_gate(step) && step.status == StepStatus::failed) reasons.push_back(step.detail);
  }
  if (!evidence.physical && !evidence.allow_virtual) {
    reasons.push_back(fmt::format("{} is not a physical device", evidence.interface));
  }
  return reasons;
}

std::vector<std::string_view> controls(const Evidence& evidence) {
  if (evidence.schema_version == 1) return {stage::kControl};
  return {stage::kControl, stage::kLinearControl};
}

Reasons failures(const Evidence& evidence) {
  Reasons reasons;
  for (const Stage& step : evidence.stages) {
    if (step.status == StepStatus::failed) {
      reasons.push_back(fmt::format("{}: {}", step.name, step.detail));
    } else if (step.traffic && !step.traffic->exact()) {
      reasons.push_back(fmt::format("{}: not every byte was verified", step.name));
    }
  }
  if (!reasons.empty()) return reasons;
  for (const std::string& name : stage_names(evidence.profile, false)) {
    if (name == stage::kLinearControl && evidence.schema_version == 1) continue;
    const Stage* step = evidence.stage(name);
    const bool moves_bytes =
        name == stage::kControl || name.starts_with("zcrx-") || name.starts_with("default-");
    if (step == nullptr || step->status == StepStatus::skipped || (moves_bytes && !step->traffic)) {
      reasons.push_back(fmt::format("{}: the stage did not run", name));
    }
  }
  return reasons;
}

// From here on, failures() has shown that every stage is there, with its traffic.

const Traffic& traffic_of(const Evidence& evidence, std::string_view name) {
  return *evidence.stage(name)->traffic;
}

ZcrxEvidence zcrx_of(const Traffic& traffic) {
  return traffic.zcrx.value_or(ZcrxEvidence{});
}

// Whether the packet probe knows the queues, and saw no payload on the bound one.
bool bypassed_the_queue(const Traffic& traffic, const Evidence& evidence) {
  bool elsewhere = false;
  for (const QueuePackets& queue : traffic.queues.value_or(std::vector<QueuePackets>{})) {
    if (queue.payload_bytes == 0) continue;
    if (!queue.queue || evidence.binds(queue.queue)) return false;
    elsewhere = true;
  }
  return elsewhere;
}

Reasons copies(const Evidence& evidence) {
  Reasons reasons;
  bool bypassed = false;
  for (const Workload workload : kReceiveWorkloads) {
    const std::string name = stage_name(Path::zcrx, workload);
    const Traffic& traffic = traffic_of(evidence, name);
    const ZcrxEvidence zcrx = zcrx_of(traffic);
    // The kernel's statistics miss some copies, but invent none.
    const uint64_t copied =
        std::max(zcrx.copied_bytes.value_or(0), zcrx.kernel_copied_bytes.value_or(0));
    const bool missed = bypassed_the_queue(traffic, evidence);
    if (copied > 0) {
      reasons.push_back(fmt::format("{}: the kernel copied {} of {} bytes", name, copied,
                                    traffic.inbound_verified));
    }
    bypassed = bypassed || (missed && (copied > 0 || !zcrx.copied_bytes));
  }
  if (bypassed) {
    reasons.push_back(
        fmt::format("the traffic arrived on other queues than {}; fix: steer TCP {} there, as "
                    "--setup does",
                    fmt::join(evidence.rx_queues(), ", "), ports_text(evidence)));
  }
  return reasons;
}

Reasons zcrx_doubts(const Evidence& evidence) {
  for (const std::string_view name : controls(evidence)) {
    const Stage& control = *evidence.stage(name);
    if (!control.traffic) return {fmt::format("{} could not run: {}", name, control.detail)};
    const auto seen = zcrx_of(*control.traffic).copied_bytes;
    if (!seen) {
      return {fmt::format("copied bytes could not be counted: {}",
                          evidence.stage(stage::kCopyProbe)->detail)};
    }
    if (*seen != control.traffic->inbound_verified) {
      return {
          fmt::format("the {} run copied {} bytes and the probe saw {}, so its zero proves "
                      "nothing",
                      name, control.traffic->inbound_verified, *seen)};
    }
  }
  Reasons reasons;
  for (const Workload workload : kReceiveWorkloads) {
    const std::string name = stage_name(Path::zcrx, workload);
    const Traffic& traffic = traffic_of(evidence, name);
    if (!zcrx_of(traffic).copied_bytes) {
      reasons.push_back(name + ": the probe could not be read, or the kernel skipped it");
    } else if (evidence.rx_queues().size() != evidence.lanes.size() ||
               !zcrx_of(traffic).queue_bound) {
      reasons.push_back(name + ": the kernel did not show the queue as bound to io_uring");
    } else if (bypassed_the_queue(traffic, evidence)) {
      reasons.push_back(name + ": no copy was seen, yet the packets arrived on other queues");
    }
  }
  return reasons;
}

FeatureVerdict judge_send_zc(const Evidence& evidence) {
  const auto sent = traffic_of(evidence, stage_name(Path::standard, Workload::send))
                        .transport.value_or(TransportEvidence{});
  const uint64_t count = sent.send_zc_notifications;
  if (count == 0) return {"send-zc", FeatureProof::unproved, "no zero-copy send completed"};
  if (!sent.send_zc_copied) {
    return {"send-zc", FeatureProof::proved,
            fmt::format("{} sends; this kernel does not say whether it copied them", count)};
  }
  return {"send-zc", *sent.send_zc_copied == 0 ? FeatureProof::zero_copy : FeatureProof::copied,
          fmt::format("the kernel copied {} of {} sends", *sent.send_zc_copied, count)};
}

std::vector<FeatureVerdict> judge_features(const Evidence& evidence) {
  TransportEvidence all{true, true, true};
  for (const Workload workload : kReceiveWorkloads) {
    const auto one = traffic_of(evidence, stage_name(Path::standard, workload))
                         .transport.value_or(TransportEvidence{});
    all.multishot_accept = all.multishot_accept && one.multishot_accept;
    all.multishot_recv = all.multishot_recv && one.multishot_recv;
    all.buffer_ring = all.buffer_ring && one.buffer_ring;
    all.bundle_completions += one.bundle_completions;
    all.bundle_buffers += one.bundle_buffers;
  }
  const auto in_force = [](const char* name, bool used, const char* use) {
    return used ? FeatureVerdict{name, FeatureProof::proved, use}
                : FeatureVerdict{name, FeatureProof::unproved, "the transport ran without it"};
  };
  std::vector<FeatureVerdict> features{
      in_force("multishot-accept", all.multishot_accept, "it accepted every connection"),
      in_force("multishot-recv", all.multishot_recv, "it received every byte"),
      in_force("buffer-ring", all.buffer_ring, "it supplied every buffer"),
      {"recv-bundle",
       all.bundle_buffers > all.bundle_completions ? FeatureProof::proved : FeatureProof::unproved,
       fmt::format("{} buffers came in {} completions", all.bundle_buffers,
                   all.bundle_completions)},
      judge_send_zc(evidence)};
  for (FeatureVerdict& feature : features) {
    if (std::ranges::count(evidence.excluded_features, feature.name) == 0) continue;
    feature = {feature.name, FeatureProof::excluded, "switched off by FERRINGS_DISABLE"};
  }
  return features;
}

Reasons feature_doubts(const std::vector<FeatureVerdict>& features) {
  Reasons reasons;
  for (const FeatureVerdict& feature : features) {
    if (feature.proof != FeatureProof::unproved) continue;
    reasons.push_back(fmt::format("{} was not proved: {}", feature.name, feature.detail));
  }
  return reasons;
}

Reasons proofs(const Evidence& evidence) {
  uint64_t bytes = 0;
  uint64_t connections = 0;
  for (const Stage& step : evidence.stages) {
    if (!step.traffic || !step.name.starts_with(name_of(evidence.profile))) continue;
    bytes +=
        evidence.profile == Path::zcrx ? step.traffic->inbound_verified : step.traffic->bytes();
    connections += step.traffic->connections;
  }
  Reasons reasons{fmt::format("{} bytes arrived intact over {} connections", bytes, connections)};
  if (evidence.profile == Path::zcrx) {
    uint64_t control_bytes = 0;
    for (const std::string_view name : controls(evidence)) {
      control_bytes += traffic_of(evidence, name).inbound_verified;
    }
    reasons.push_back(fmt::format(
        "the kernel copied none of them, and the same probe saw all {} bytes of the control",
        control_bytes));
  }
  const Stage& route = *evidence.stage(stage::kRoute);
  if (route.status == StepStatus::warning) reasons.push_back(route.detail);
  return reasons;
}

std::string headline(const Evidence& evidence, const Judgement& judgement) {
  std::string text(name_of(judgement.verdict));
  for (char& letter : text) letter = static_cast<char>(std::toupper(letter));
  const bool has_device = !evidence.checks.empty() && judgement.verdict != Verdict::blocked;
  if (has_device && !evidence.physical && evidence.allow_virtual) text += " ON A VIRTUAL DEVICE";
  text += fmt::format(": {} on {}",
                      evidence.profile == Path::zcrx ? "zero-copy receive" : "the default path",
                      evidence.interface);
  if (const auto queues = evidence.rx_queues(); !queues.empty()) {
    text += ", " + numbered("queue", queues);
  }
  std::vector<std::string> excluded;
  for (const FeatureVerdict& feature : judgement.features) {
    if (feature.proof == FeatureProof::excluded) excluded.push_back(feature.name);
    if (feature.proof == FeatureProof::copied) text += ", where SEND_ZC copies";
  }
  if (!excluded.empty()) text += ", without " + joined(excluded, ", ");
  return text;
}

Judgement decide(const Evidence& evidence) {
  if (!evidence.finished) {
    Reasons reasons{"the run was interrupted, or has not finished yet"};
    const Stage* revert = evidence.stage(stage::kRevert);
    if (revert != nullptr && revert->status == StepStatus::failed) {
      reasons.push_back(fmt::format("{}: {}", revert->name, revert->detail));
    }
    return {{}, Verdict::failed, std::move(reasons)};
  }
  if (Reasons why = blockers(evidence); !why.empty()) return {{}, Verdict::blocked, std::move(why)};
  if (Reasons why = failures(evidence); !why.empty()) return {{}, Verdict::failed, std::move(why)};

  Judgement judgement;
  if (evidence.profile == Path::zcrx) {
    if (Reasons why = copies(evidence); !why.empty()) return {{}, Verdict::copied, std::move(why)};
    judgement.reasons = zcrx_doubts(evidence);
  } else {
    judgement.features = judge_features(evidence);
    judgement.reasons = feature_doubts(judgement.features);
  }
  judgement.verdict = judgement.reasons.empty() ? Verdict::certified : Verdict::inconclusive;
  if (judgement.reasons.empty()) judgement.reasons = proofs(evidence);
  return judgement;
}

}  // namespace

Judgement judge(const Evidence& evidence) {
  Judgement judgement = decide(evidence);
  judgement.headline = headline(evidence, judgement);
  return judgement;
}

}  // namespace ferrings::certify
