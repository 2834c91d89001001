#include <fmt/core.h>

#include <algorithm>

#include "ferrings/doctor/catalogue.h"
#include "ferrings/doctor/checks/checks.h"
#include "ferrings/probe/advisories/vendor_build.h"

namespace ferrings::doctor {
namespace {

using reports::Finding;
using enum reports::Status;

Finding check_kernel_version(const KernelBase& kernel) {
  constexpr const char* kId = "kernel.version";
  if (kernel.certainty == KernelBase::Certainty::unknown) {
    if (!kernel.build.vendor.empty()) {
      return finding(kId, pass,
                     fmt::format("{}'s {}, which only the vendor's word can judge",
                                 vendor_title(kernel.build.vendor), kernel.build.version));
    }
    return finding(kId, unknown, "the upstream base cannot be known: " + kernel.reason);
  }
  return finding(kId, pass,
                 fmt::format("the upstream base is {}{} ({})",
                             kernel.certainty == KernelBase::Certainty::floor ? "at least " : "",
                             kernel.version.to_string(), kernel.reason));
}

Finding check_advisory(const Assessment& assessment, const Capabilities& capabilities,
                       const ZcrxStance& zcrx) {
  const Advisory& advisory = *assessment.advisory;
  Finding found{.id = advisory_finding_id(advisory), .status = pass, .evidence = assessment.reason};
  if (assessment.exposure == Exposure::not_affected) return found;

  found.status = assessment.exposure == Exposure::affected ? warn : unknown;
  found.evidence = fmt::format("{} ({})", advisory.title, assessment.reason);
  found.fix.text = assessment.fix;
  found.cvss = advisory.cvss;
  found.optional = advisory.zcrx && !zcrx.required;
  if (!advisory.condition.empty()) {
    found.evidence += fmt::format("; it takes {}, which ferrings never uses", advisory.condition);
  }
  if (found.status == warn && assessment.blocks_zcrx() && zcrx.required &&
      !zcrx.risk.covers(advisory)) {
    found.status = fail;
  }
  if (advisory.feature && capabilities[*advisory.feature].disabled) {
    found.evidence += fmt::format("; {} is switched off", feature_name(*advisory.feature));
    found.optional = true;
  } else if (advisory.feature) {
    found.workaround = {switch_off_text(*advisory.feature), true};
  }
  return found;
}

Finding check_vendor_data(std::span<const Assessment> assessments, const VendorBuild& build,
                          const ZcrxStance& zcrx) {
  Finding found{.id = kVendorDataId, .status = unknown, .optional = !zcrx.required, .cvss = 0.0};
  size_t count = 0;
  for (const Assessment& assessment : assessments) {
    if (!assessment.lacks_vendor_data) continue;
    const Advisory& advisory = *assessment.advisory;
    ++count;
    found.fix.text = assessment.fix;
    found.optional &= advisory.zcrx;
    // It is as severe as the worst of them, and one without a score may be the worst.
    found.cvss = found.cvss && advisory.cvss ? std::max(found.cvss, advisory.cvss) : std::nullopt;
  }
  if (count == 0) return finding(kVendorDataId, pass, "no advisory waits for a vendor's data");
  found.evidence =
      fmt::format("{} of {} advisories cannot be judged without {}'s data for this kernel", count,
                  assessments.size(), vendor_title(build.vendor));
  return found;
}

}  // namespace

Findings check_advisories(std::span<const Assessment> assessments, const KernelBase& kernel,
                          const Capabilities& capabilities, const ZcrxStance& zcrx) {
  Findings findings{check_kernel_version(kernel),
                    check_vendor_data(assessments, kernel.build, zcrx)};
  for (const Assessment& assessment : assessments) {
    if (assessment.lacks_vendor_data) continue;
    findings.push_back(check_advisory(assessment, capabilities, zcrx));
  }
  return findings;
}

void forbid_missing_vendor_data(reports::Policy& policy, std::span<const Assessment> assessments) {
  const auto forbids = [&](const std::string& id) {
    return std::ranges::find(policy.forbidden, id) != policy.forbidden.end();
  };
  for (const Assessment& assessment : assessments) {
    const std::string id = advisory_finding_id(*assessment.advisory);
    if (!assessment.lacks_vendor_data || !forbids(id)) continue;
    if (!forbids(kVendorDataId)) policy.forbidden.emplace_back(kVendorDataId);
    if (policy.forbidden_by_name.contains(id)) policy.forbidden_by_name.insert(kVendorDataId);
  }
}

}  // namespace ferrings::doctor
