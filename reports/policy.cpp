#include "ferrings/reports/policy.h"

#include <fmt/core.h>

#include <fnmatch.h>
#include <algorithm>

namespace ferrings::reports {
namespace {

bool contains(const std::vector<std::string>& ids, const std::string& id) {
  return std::ranges::find(ids, id) != ids.end();
}

bool matches_any(const std::vector<std::string>& patterns, const std::string& text, int flags) {
  return patterns.empty() || std::ranges::any_of(patterns, [&](const std::string& pattern) {
           return fnmatch(pattern.c_str(), text.c_str(), flags) == 0;
         });
}

const Waiver* latest_waiver(std::span<const Waiver* const> waivers, const std::string& id) {
  const Waiver* latest = nullptr;
  for (const Waiver* waiver : waivers) {
    if (!contains(waiver->findings, id)) continue;
    if (latest == nullptr || waiver->expires > latest->expires) latest = waiver;
  }
  return latest;
}

std::string waiver_text(const Waiver& waiver) {
  return fmt::format("{} (until {}{}{}{}{})", waiver.reason, waiver.expires,
                     waiver.owner.empty() ? "" : ", owner ", waiver.owner,
                     waiver.ticket.empty() ? "" : ", ticket ", waiver.ticket);
}

bool reaches(const Finding& finding, std::optional<Status> level) {
  if (!level || finding.optional) return false;
  return level == Status::warn ? finding.is_problem() : finding.status == Status::fail;
}

}  // namespace

bool Waiver::covers(const Subject& subject) const {
  return (vendors.empty() || contains(vendors, subject.vendor)) &&
         matches_any(hosts, subject.host, FNM_CASEFOLD) && matches_any(kernels, subject.kernel, 0);
}

bool objects_to(const Policy& policy, const Finding& finding) {
  if (!finding.is_problem()) return false;
  if (policy.forbidden_by_name.contains(finding.id)) return true;
  // An advisory without a score may be of any severity.
  if (finding.cvss && *finding.cvss < policy.cvss_min) return false;
  return contains(policy.forbidden, finding.id) || reaches(finding, policy.fail_on);
}

std::vector<Violation> apply_policy(const Policy& policy, std::vector<Finding>& findings,
                                    const Subject& subject,
                                    const std::vector<std::string>& implied) {
  std::vector<const Waiver*> waivers;
  for (const Waiver& waiver : policy.waivers) {
    if (waiver.covers(subject)) waivers.push_back(&waiver);
  }
  // Reports list findings, so a violation without one would show nowhere.
  for (const std::string& id : policy.required) {
    if (std::ranges::find(findings, id, &Finding::id) != findings.end()) continue;
    findings.push_back(
        {id, Status::skipped,
         fmt::format("this run does not check it; \"ferrings explain {}\" says what does", id)});
  }
  std::vector<Violation> violations;
  for (Finding& finding : findings) {
    const std::string_view status = status_name(finding.status);
    if (finding.status != Status::pass &&
        (contains(policy.required, finding.id) || contains(implied, finding.id))) {
      violations.push_back(
          {finding.id, "require", fmt::format("is required, but its status is {}", status)});
      continue;
    }
    if (!finding.is_problem()) continue;
    const Waiver* waiver = latest_waiver(waivers, finding.id);
    if (waiver != nullptr && waiver->expires >= subject.today) {
      finding.waiver = waiver_text(*waiver);
      continue;
    }
    if (!objects_to(policy, finding)) continue;
    const std::string lapsed =
        waiver != nullptr ? "; its waiver expired on " + waiver->expires : "";
    if (contains(policy.forbidden, finding.id)) {
      violations.push_back({finding.id, "forbid",
                            fmt::format("is forbidden, and its status is {}{}", status, lapsed)});
    } else {
      violations.push_back({finding.id, "fail-on",
                            fmt::format("has the status {}, and the gate fails on {}{}", status,
                                        status_name(*policy.fail_on), lapsed)});
    }
  }
  return violations;
}

}  // namespace ferrings::reports
