#include "ferrings/doctor/diagnosis.h"

#include <fmt/core.h>

#include <algorithm>

#include "ferrings/doctor/server_backend.h"
#include "ferrings/reports/text.h"

namespace ferrings::doctor {
namespace {

using reports::Row;

const reports::Finding& finding_with_id(const Findings& findings, std::string_view id) {
  return *std::ranges::find(findings, id, &reports::Finding::id);
}

void require(reports::Policy& policy, const std::string& id) {
  if (std::ranges::count(policy.required, id) == 0) policy.required.push_back(id);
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
  if (rules.certificate) diagnosis.findings.push_back(check_certificate(*rules.certificate, seen));
  diagnosis.zcrx_ready =
      finding_with_id(diagnosis.findings, kZcrxReadyId).status == reports::Status::pass;

  if (rules.gate) {
    reports::Policy policy = *rules.gate;
    if (diagnosis.zcrx_required) require(policy, kRoundTripId);
    if (!seen.zcrx.request.interface.empty()) require(policy, kZcrxInterfaceId);
    forbid_missing_vendor_data(policy, diagnosis.assessments);
    diagnosis.gated = true;
    diagnosis.violations = reports::apply_policy(policy, diagnosis.findings, rules.today);
  }
  return diagnosis;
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
  return report;
}

}  // namespace ferrings::doctor
