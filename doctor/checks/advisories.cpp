#include <fmt/core.h>

#include "ferrings/doctor/catalogue.h"
#include "ferrings/doctor/checks/checks.h"

namespace ferrings::doctor {
namespace {

using reports::Finding;
using enum reports::Status;

Finding check_kernel_version(const KernelBase& kernel) {
  constexpr const char* kId = "kernel.version";
  if (kernel.certainty == KernelBase::Certainty::unknown) {
    return finding(kId, unknown, "the upstream base cannot be known: " + kernel.reason);
  }
  return finding(kId, pass,
                 fmt::format("the upstream base is {}{} ({})",
                             kernel.certainty == KernelBase::Certainty::floor ? "at least " : "",
                             kernel.version.to_string(), kernel.reason));
}

Finding check_advisory(const Assessment& assessment, const Capabilities& capabilities,
                       ZcrxStance zcrx) {
  const Advisory& advisory = *assessment.advisory;
  Finding found{.id = advisory_finding_id(advisory), .status = pass, .evidence = assessment.reason};
  if (assessment.exposure == Exposure::not_affected) return found;

  found.status = assessment.exposure == Exposure::affected ? warn : unknown;
  found.evidence = fmt::format("{} ({})", advisory.title, assessment.reason);
  found.fix.text = "update the kernel";
  if (assessment.fixed_in) found.fix.text += " to " + assessment.fixed_in->to_string();
  found.cvss = advisory.cvss;
  if (assessment.exposure == Exposure::unknown) {
    found.fix.text =
        "look it up in the vendor's security tracker; if it is open, " + found.fix.text;
  }
  found.optional = advisory.zcrx && !zcrx.required;
  if (!advisory.condition.empty()) {
    found.evidence += fmt::format("; it takes {}, which ferrings never uses", advisory.condition);
  }
  if (found.status == warn && assessment.blocks_zcrx() && zcrx.required && !zcrx.risk_accepted) {
    found.status = fail;
  }
  if (advisory.feature && capabilities[*advisory.feature].disabled) {
    found.evidence += fmt::format("; {} is switched off", feature_name(*advisory.feature));
    found.optional = true;
  } else if (advisory.feature) {
    found.workaround = {fmt::format("set FERRINGS_DISABLE={}", feature_name(*advisory.feature)),
                        true};
  }
  return found;
}

}  // namespace

Findings check_advisories(std::span<const Assessment> assessments, const KernelBase& kernel,
                          const Capabilities& capabilities, ZcrxStance zcrx) {
  Findings findings{check_kernel_version(kernel)};
  for (const Assessment& assessment : assessments) {
    findings.push_back(check_advisory(assessment, capabilities, zcrx));
  }
  return findings;
}

}  // namespace ferrings::doctor
