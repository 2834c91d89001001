#include "ferrings/certify/claim.h"

#include <fmt/core.h>

#include <algorithm>

#include "ferrings/certify/verdict.h"
#include "ferrings/reports/text.h"
#include "ferrings/reports/time.h"

namespace ferrings::certify {
namespace {

using reports::Fingerprint;
using reports::HostSetting;

// Where one part of the file says otherwise than another, it has been edited.
std::string contradiction(const reports::Certificate& certificate, const Claim& claim) {
  const reports::Evidence& evidence = certificate.evidence;
  const auto check =
      std::ranges::find(evidence.checks, "certify.physical", &reports::PreflightCheck::id);
  if (check == evidence.checks.end()) return "its preflight did not look at the device";
  if ((check->status == reports::StepStatus::passed) != evidence.physical) {
    return fmt::format(R"(it has "physical": {}, but its preflight says that {})",
                       evidence.physical, check->detail);
  }
  if (certificate.judgement.headline != claim.headline) {
    return fmt::format(R"(its headline is "{}", but its evidence gives "{}")",
                       certificate.judgement.headline, claim.headline);
  }
  return {};
}

std::string objection_to(const reports::Certificate& certificate,
                         const reports::Judgement& judgement, const Claim& claim) {
  if (judgement.verdict != certificate.judgement.verdict) {
    return fmt::format("the file says {}, but its evidence gives {}",
                       name_of(certificate.judgement.verdict), name_of(judgement.verdict));
  }
  if (judgement.verdict != reports::Verdict::certified) {
    return fmt::format("the certificate is not a pass: {}: {}", judgement.headline,
                       judgement.reasons.front());
  }
  const std::string found = contradiction(certificate, claim);
  return found.empty() ? found : "the certificate contradicts itself: " + found;
}

// Empty if it is of the kind that the rules ask for.
std::string shortfall(const Claim& claim, const reports::CertificateRules& rules, int64_t now) {
  if (rules.is_signed && !claim.is_signed) return "must be signed; name the keys with --trust";
  if (rules.physical && !claim.physical) return "is of a virtual device";
  if (!rules.profile.empty() && rules.profile != name_of(claim.profile)) {
    return fmt::format("is of the profile {}, not {}", name_of(claim.profile), rules.profile);
  }
  return reports::age_problem(claim.time, now, rules.age_max);
}

std::vector<std::string> differences(const Fingerprint& then, const Fingerprint& now,
                                     bool same_host) {
  std::vector<std::string> lines;
  for (const auto& [name, value] : now) {
    // On its own host, the slot and the firmware stand for the model, which not every file records.
    const bool names_the_host =
        name == "host" || name == "busAddress" || (name == "interface" && value != "missing");
    if (same_host ? name == "model" : names_the_host) continue;
    const auto old = std::ranges::find(then, name, &HostSetting::name);
    if (old == then.end()) {
      lines.push_back(fmt::format("{} is not in the certificate", name));
    } else if (old->value != value) {
      lines.push_back(fmt::format(R"({} was "{}" and is "{}")", name, old->value, value));
    } else if (name == "model" && value == "unknown") {
      lines.emplace_back("the NIC's model is not known");
    }
  }
  return lines;
}

}  // namespace

std::string Claim::setting(std::string_view name) const {
  const auto found = std::ranges::find(fingerprint, name, &HostSetting::name);
  return found != fingerprint.end() ? found->value : "";
}

Claim claim_of(const reports::Certificate& certificate) {
  const reports::Evidence& evidence = certificate.evidence;
  const reports::Judgement judgement = judge(evidence);
  Claim claim{.headline = judgement.headline,
              .time = reports::parse_iso_time(certificate.generated_at).value_or(0),
              .profile = evidence.profile,
              .physical = evidence.physical,
              .interface = evidence.interface,
              .rx_queues = evidence.rx_queues(),
              .fingerprint = certificate.fingerprint,
              .reverted_fingerprint = certificate.reverted_fingerprint};
  claim.objection = objection_to(certificate, judgement, claim);
  return claim;
}

ClaimCheck check_claim(const Claim& claim, const Fingerprint& host, bool physical,
                       const reports::CertificateRules& rules, int64_t now) {
  if (!claim.objection.empty()) return {false, claim.objection};
  if (const std::string lack = shortfall(claim, rules, now); !lack.empty()) {
    return {false, "the certificate " + lack};
  }
  const auto name = std::ranges::find(host, "host", &HostSetting::name);
  const bool same_host =
      !rules.covers_model || (name != host.end() && name->value == claim.setting("host"));
  std::string state = same_host ? "as it was tested"
                                : fmt::format("like {}, which was tested", claim.setting("host"));
  std::vector<std::string> changed = differences(claim.fingerprint, host, same_host);
  if (!changed.empty() && claim.reverted_fingerprint) {
    // The nearer of the two states shows what really changed.
    auto since_revert = differences(*claim.reverted_fingerprint, host, same_host);
    if (since_revert.size() < changed.size()) changed = std::move(since_revert);
    state = "as that run left its host, with the set-up reverted";
  }
  if (!changed.empty()) {
    return {false, fmt::format("the host {} the certificate: {}",
                               same_host ? "no longer matches" : "does not match",
                               reports::joined(changed, "; "))};
  }
  if (claim.physical != physical) {
    return {false, fmt::format("the certificate is of a {} device, and this host's is not",
                               claim.physical ? "physical" : "virtual")};
  }
  return {true,
          fmt::format("{}, at {}{}; the host is {}", claim.headline, reports::iso_time(claim.time),
                      claim.is_signed ? ", signed by a trusted key" : "", state)};
}

}  // namespace ferrings::certify
