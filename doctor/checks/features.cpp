#include <fmt/core.h>

#include "ferrings/doctor/catalogue.h"
#include "ferrings/doctor/checks/checks.h"
#include "ferrings/reports/text.h"

namespace ferrings::doctor {
namespace {

using reports::Finding;
using enum reports::Status;

constexpr const char* kSeeCause = "see the host.* findings for the cause";

bool is_loopback_fault(const Error& why) {
  return why.step.ends_with("to loopback");
}

// The limits that have findings of their own.
bool is_exhaustion(const Error& why) {
  return why.code == ENOMEM || why.code == EMFILE || why.code == ENFILE;
}

// The number that the release starts with, whatever a vendor has done since.
std::optional<KernelVersion> nominal_version(const KernelNames& kernel) {
  const std::string& release = kernel.release;
  return KernelVersion::parse(release.substr(0, release.find_first_not_of("0123456789.")));
}

bool is_due(const FeatureKind& kind, const KernelNames& kernel) {
  return !kind.configurable && nominal_version(kernel) >= kind.since;
}

reports::Fix fix_for_missing(const FeatureKind& kind, const Error& why, const KernelNames& kernel) {
  if (kind.feature == Feature::io_uring || is_exhaustion(why)) return {kSeeCause};
  if (is_due(kind, kernel)) return {"this version should have it: see kernel.backports"};
  return find_kind(feature_finding_id(kind.feature))->fix;
}

Finding check_round_trip(const Observation& seen) {
  const auto& used = seen.experiments.round_trip;
  if (used) {
    return finding(kRoundTripId, pass, "echoed over loopback with " + reports::joined(*used, ", "));
  }
  Finding found =
      finding(kRoundTripId, fail, "the transport cannot serve: " + used.error().message());
  if (is_loopback_fault(used.error())) {
    found.fix = {"ip link set dev lo up, and let the firewall pass loopback traffic"};
  }
  return found;
}

Finding check_feature(const FeatureKind& kind, const Observation& seen) {
  const FeatureResult& result = seen.capabilities[kind.feature];
  const Error& why = result.why;
  Finding found{.id = feature_finding_id(kind.feature), .optional = kind.use == Use::on_request};
  switch (result.support) {
    case Support::yes:
      found.status = pass;
      found.evidence = "proved by use";
      break;
    case Support::no:
      found.status = kind.use == Use::essential ? fail : warn;
      found.evidence = why.message();
      found.fix = fix_for_missing(kind, why, seen.host.kernel);
      break;
    case Support::not_tested:
      // With an errno it was tried, and something else got in the way. When that also stopped the
      // round trip, the finding there speaks for all of them.
      found.status = why.code != 0 && seen.experiments.round_trip ? unknown : skipped;
      found.evidence = "not tested: " + why.message();
      if (found.status == unknown) found.fix = {kSeeCause};
      break;
  }
  return found;
}

bool is_broken_ubuntu(const KernelNames& kernel) {
  for (const char* build : {"136", "137", "138", "139"}) {
    if (kernel.release.starts_with(fmt::format("6.8.0-{}-", build))) return true;
  }
  return false;
}

// Only an explanation: what a server uses is decided by the trials alone.
Finding check_backports(const Observation& seen) {
  constexpr const char* kId = "kernel.backports";
  if (!seen.capabilities.has(Feature::io_uring)) return finding(kId, skipped, "needs io-uring");
  const std::string& release = seen.host.kernel.release;
  const auto version = nominal_version(seen.host.kernel);

  std::vector<std::string> broken;
  std::vector<std::string> early;
  for (const FeatureKind& kind : feature_kinds()) {
    const FeatureResult& result = seen.capabilities[kind.feature];
    const bool due = is_due(kind, seen.host.kernel);
    const bool misbehaves = result.why.code == EBADMSG || result.why.code == EPROTO;
    if (result.support == Support::no && (misbehaves || (due && !is_exhaustion(result.why)))) {
      broken.push_back(fmt::format("{} ({})", feature_name(kind.feature), result.why.message()));
    }
    if (result.support == Support::yes && version && *version < kind.since) {
      early.emplace_back(feature_name(kind.feature));
    }
  }
  if (broken.empty()) {
    return finding(kId, pass,
                   early.empty() ? "nothing that this version should have is broken"
                                 : "backported and working: " + reports::joined(early, ", "));
  }
  std::string evidence = fmt::format("broken on Linux {}, and left unused: {}", release,
                                     reports::joined(broken, "; "));
  if (is_broken_ubuntu(seen.host.kernel) && !seen.capabilities.has(Feature::buffer_ring)) {
    evidence += "; Ubuntu's 6.8.0-136 to -139 are known to break buffer rings";
  } else if (seen.host.seccomp_filter == true) {
    evidence += "; the seccomp filter in force could also be refusing it";
  }
  return finding(kId, warn, evidence);
}

}  // namespace

Findings check_features(const Observation& seen) {
  Findings findings{check_round_trip(seen)};
  for (const FeatureKind& kind : feature_kinds()) findings.push_back(check_feature(kind, seen));
  findings.push_back(check_backports(seen));
  return findings;
}

}  // namespace ferrings::doctor
