#include "ferrings/doctor/diagnosis.h"

#include <fmt/core.h>

#include <algorithm>

#include "ferrings/doctor/catalogue.h"
#include "ferrings/doctor/server_backend.h"
#include "ferrings/reports/text.h"
#include "ferrings/reports/time.h"

namespace ferrings::doctor {
namespace {

using reports::Row;

const reports::Finding& finding_with_id(const Findings& findings, std::string_view id) {
  return *std::ranges::find(findings, id, &reports::Finding::id);
}

std::string zcrx_summary(const Diagnosis& diagnosis) {
  const std::string& evidence = finding_with_id(diagnosis.findings, kZcrxReadyId).evidence;
  if (diagnosis.zcrx_ready) return evidence;
  const std::string& name = diagnosis.seen.zcrx.nic.name;
  return fmt::format("{}not ready{}: {}", diagnosis.zcrx_required ? "" : "optional, and ",
                     name.empty() ? "" : " on " + name, evidence);
}

std::string gate_summary(const Diagnosis& diagnosis) {
  if (diagnosis.violations.empty()) return "met";
  std::vector<std::string> ids;
  ids.reserve(diagnosis.violations.size());
  for (const reports::Violation& violation : diagnosis.violations) ids.push_back(violation.finding);
  return "not met: " + reports::joined(ids, ", ");
}

reports::Finding check_age(const Observation& seen, std::chrono::seconds age_max, int64_t now) {
  const std::string problem = reports::age_problem(seen.time, now, age_max);
  if (problem.empty())
    return finding(kReportAgeId, reports::Status::pass, "within " + reports::age_text(age_max));
  return finding(kReportAgeId, reports::Status::fail, "the report " + problem);
}

void apply_gate(Diagnosis& diagnosis, const Rules& rules) {
  const Observation& seen = diagnosis.seen;
  reports::Policy policy = *rules.gate;
  forbid_missing_vendor_data(policy, diagnosis.assessments);
  std::vector<std::string> implied;
  if (policy.certificate || !rules.certificates.all().empty()) {
    diagnosis.findings.push_back(rules.certificates.check(
        seen, policy.certificate.value_or(reports::CertificateRules{}), rules.now));
    // What was certified cannot run here without io_uring.
    implied = {kCertificateId, kRoundTripId};
  }
  if (policy.report_age_max) {
    diagnosis.findings.push_back(check_age(seen, *policy.report_age_max, rules.now));
    implied.emplace_back(kReportAgeId);
  }
  if (diagnosis.zcrx_required) implied.emplace_back(kRoundTripId);
  if (!seen.zcrx.request.interface.empty()) implied.emplace_back(kZcrxInterfaceId);

  diagnosis.gated = true;
  diagnosis.gate_notes = policy.notes;
  diagnosis.violations = reports::apply_policy(
      policy, diagnosis.findings,
      {seen.host.name, seen.host.kernel.release, std::string(kernel_vendor(seen.host.kernel)),
       reports::iso_time(rules.now).substr(0, 10)},
      implied);
  if (diagnosis.violations.empty() && !diagnosis.transport_ready()) {
    diagnosis.gate_notes.emplace_back(
        "the transport is blocked, which this gate allows; --require-ready would not");
  }
}

Diagnosis judge_host(const Observation& seen, const Rules& rules) {
  Diagnosis diagnosis{seen, rules.advisories, identify_kernel(seen.host.kernel)};
  diagnosis.assessments = assess_advisories(rules.advisories, diagnosis.kernel);
  diagnosis.zcrx_advisories = zcrx_advisories(diagnosis.assessments, rules.zcrx_risk_accepted);
  diagnosis.zcrx_required =
      rules.gate && std::ranges::count(rules.gate->required, kZcrxReadyId) != 0;

  // Consequences come before causes, because a terminal shows the last lines.
  for (const Findings& part :
       {check_features(seen), check_limits(seen), check_access(seen),
        check_advisories(diagnosis.assessments, diagnosis.kernel, seen.capabilities,
                         {diagnosis.zcrx_required, rules.zcrx_risk_accepted}),
        check_zcrx(seen.zcrx, diagnosis.zcrx_advisories, diagnosis.zcrx_required)}) {
    diagnosis.findings.insert(diagnosis.findings.end(), part.begin(), part.end());
  }
  diagnosis.zcrx_ready =
      finding_with_id(diagnosis.findings, kZcrxReadyId).status == reports::Status::pass;

  if (rules.gate) apply_gate(diagnosis, rules);
  return diagnosis;
}

const reports::Violation* violation_of(const Diagnosis& diagnosis, const std::string& id) {
  const auto found = std::ranges::find(diagnosis.violations, id, &reports::Violation::finding);
  return found == diagnosis.violations.end() ? nullptr : &*found;
}

// Switching a feature off can also break a rule that was met, such as one that requires it.
bool workaround_meets_gate(const reports::Finding& found, const Diagnosis& diagnosis,
                           const Rules& rules) {
  const reports::Violation* violation = violation_of(diagnosis, found.id);
  if (violation == nullptr) return true;
  if (violation->rule != "fail-on" || !found.workaround->makes_optional) return false;
  Observation changed = diagnosis.seen;
  for (const Assessment& one : diagnosis.assessments) {
    if (one.advisory->feature && advisory_finding_id(*one.advisory) == found.id) {
      switch_off(changed.capabilities, *one.advisory->feature);
    }
  }
  return std::ranges::all_of(
      judge_host(changed, rules).violations, [&](const reports::Violation& left) {
        return left.finding != found.id && violation_of(diagnosis, left.finding) != nullptr;
      });
}

// A printed fix meets the gate that printed it, or says that it does not.
void complete_fix(reports::Finding& found, const Diagnosis& diagnosis, const Rules& rules) {
  if (found.workaround) {
    found.fix.text += fmt::format(
        fmt::runtime(workaround_meets_gate(found, diagnosis, rules)
                         ? ", or {}"
                         : "; to avoid it you can {}, but that does not meet this gate"),
        found.workaround->text);
  }
  const reports::Violation* violation = violation_of(diagnosis, found.id);
  if (violation == nullptr) return;
  if (violation->rule == "require" && found.fix.text.contains("waive")) {
    found.fix.text += "; no waiver meets this gate, which requires it";
  }
  reports::Finding overridden = found;
  overridden.status = reports::Status::warn;
  if (found.fix.text.contains("FERRINGS_ZCRX_ALLOW_KERNEL_SECURITY_RISK") &&
      (violation->rule == "require" || objects_to(*rules.gate, overridden))) {
    found.fix.text += "; that variable leaves a warning, which does not meet this gate";
  }
}

}  // namespace

bool Diagnosis::ready() const {
  return transport_ready() && (zcrx_ready || !zcrx_required) && !names_missing_interface(seen.zcrx);
}

std::string_view Diagnosis::verdict() const {
  if (!transport_ready()) return "transport-blocked";
  if (zcrx_ready) return "ready";
  return ready() ? "ready-zcrx-optional-blocked" : "zcrx-blocked";
}

Diagnosis diagnose(const Observation& seen, const Rules& rules) {
  Diagnosis diagnosis = judge_host(seen, rules);
  for (reports::Finding& found : diagnosis.findings) {
    if (found.is_problem()) complete_fix(found, diagnosis, rules);
  }
  return diagnosis;
}

std::vector<const reports::Finding*> causes_of(const Diagnosis& diagnosis) {
  const auto problems = [&](std::string_view prefix, reports::Status status) {
    std::vector<const reports::Finding*> found;
    for (const reports::Finding& one : diagnosis.findings) {
      if (one.id.starts_with(prefix) && one.status == status && one.id != kCertificateId &&
          one.id != kZcrxReadyId) {
        found.push_back(&one);
      }
    }
    return found;
  };
  std::vector<const reports::Finding*> causes;
  for (const reports::Violation& violation : diagnosis.violations) {
    const std::string& id = violation.finding;
    const bool needs_a_ring = id == kRoundTripId || id.starts_with("feature.") ||
                              id == "kernel.backports" || id == kZcrxReadyId || id == "zcrx.kernel";
    std::vector<const reports::Finding*> behind;
    for (const reports::Status status : {reports::Status::fail, reports::Status::unknown}) {
      if (!behind.empty()) break;
      if (needs_a_ring && !diagnosis.transport_ready()) {
        behind = problems("host.", status);
      } else if (id == kZcrxReadyId) {
        behind = problems("zcrx.", status);
      }
    }
    if (behind.empty()) {
      behind = {&finding_with_id(diagnosis.findings,
                                 needs_a_ring && !diagnosis.transport_ready() ? kRoundTripId : id)};
    }
    for (const reports::Finding* cause : behind) {
      if (std::ranges::count(causes, cause) == 0) causes.push_back(cause);
    }
  }
  return causes;
}

std::vector<Row> feature_rows(const Capabilities& capabilities) {
  if (!capabilities.has(Feature::io_uring)) {
    return {{"Features", "not tested, because io_uring is unavailable"}};
  }
  std::vector<Row> rows;
  for (const auto& [label, support] : {std::pair{"Works", Support::yes},
                                       {"Missing", Support::no},
                                       {"Not tested", Support::not_tested}}) {
    std::vector<std::string> names;
    for (const std::string& name : feature_names()) {
      if (capabilities[*feature_named(name)].support == support) names.push_back(name);
    }
    if (!names.empty()) rows.push_back({label, reports::joined(names, ", ")});
  }
  return rows;
}

Row advisory_row(const AdvisoryFile& file, std::span<const Assessment> assessments) {
  const auto count = [&](Exposure exposure) {
    return std::ranges::count(assessments, exposure, &Assessment::exposure);
  };
  return {"Advisories",
          fmt::format("{} affected and {} unknown, of {} as of {}. {}", count(Exposure::affected),
                      count(Exposure::unknown), assessments.size(), file.compiled, file.coverage)};
}

reports::Report to_report(const Diagnosis& diagnosis) {
  const Observation& seen = diagnosis.seen;
  const ZcrxRequest& request = seen.zcrx.request;
  reports::Report report{.version = FERRINGS_VERSION,
                         .host = seen.host.name,
                         .kernel = seen.host.kernel.release,
                         .interface = seen.zcrx.nic.name,
                         .observed_at = seen.time,
                         .advisories_compiled = diagnosis.advisories.compiled,
                         .verdict = std::string(diagnosis.verdict()),
                         .ready = diagnosis.ready(),
                         .zcrx_ready = diagnosis.zcrx_ready,
                         .findings = diagnosis.findings,
                         .gated = diagnosis.gated,
                         .violations = diagnosis.violations};
  if (!request.interface.empty() || request.active) report.optional_prefix = "zcrx.";
  for (const std::string& name : feature_names()) {
    const Support support = seen.capabilities[*feature_named(name)].support;
    report.features.push_back({name, std::string(support_name(support))});
  }

  const std::string& round_trip = finding_with_id(diagnosis.findings, kRoundTripId).evidence;
  report.summary = {
      {"Host", fmt::format("{}, Linux {} on {}", report.host, report.kernel, seen.host.machine)},
      {"Transport", diagnosis.transport_ready() ? "ready: " + round_trip : "blocked"},
      {"Servers", server_backend(seen, diagnosis.assessments).summary()}};
  std::ranges::move(feature_rows(seen.capabilities), std::back_inserter(report.summary));
  report.summary.push_back({"ZCRX", zcrx_summary(diagnosis)});
  report.summary.push_back(advisory_row(diagnosis.advisories, diagnosis.assessments));
  if (diagnosis.gated) report.summary.push_back({"Gate", gate_summary(diagnosis)});
  for (const std::string& note : diagnosis.gate_notes) report.summary.push_back({"Note", note});
  return report;
}

}  // namespace ferrings::doctor
