#include "ferrings/doctor/report_json.h"

#include <nlohmann/json.hpp>

#include "ferrings/doctor/catalogue.h"
#include "ferrings/doctor/observation_json.h"
#include "ferrings/doctor/server_backend.h"
#include "ferrings/probe/capabilities_json.h"
#include "ferrings/probe/nic/json.h"
#include "ferrings/reports/text.h"

namespace ferrings::doctor {
namespace {

using reports::Finding;
using reports::Json;
using reports::Status;
using Lines = std::vector<std::string>;

Json probed_header(const char* mode, const ProbedHost& probed, const ReportStyle& style) {
  Json report = report_header(mode, style);
  report["host"] = host_json(probed.host);
  report["capabilities"] =
      capabilities_json(probed.capabilities, probed.host.kernel.release, probed.zcrx_advisories);
  report["advisoryData"] =
      advisory_data_json(probed.advisories, identify_kernel(probed.host.kernel));
  return report;
}

Json finding_json(const Finding& finding) {
  Json object{{"id", finding.id},
              {"status", reports::status_name(finding.status)},
              {"evidence", finding.evidence}};
  if (!finding.fix.text.empty()) object["fix"] = finding.fix.text;
  if (!finding.fix.docker.empty()) object["fixes"]["docker"] = finding.fix.docker;
  if (!finding.fix.kubernetes.empty()) object["fixes"]["kubernetes"] = finding.fix.kubernetes;
  if (!finding.fix.systemd.empty()) object["fixes"]["systemd"] = finding.fix.systemd;
  if (finding.optional) object["optional"] = true;
  if (!finding.waiver.empty()) object["waiver"] = finding.waiver;
  return object;
}

Json gate_json(const Diagnosis& diagnosis) {
  Json violations = Json::array();
  for (const reports::Violation& violation : diagnosis.violations) {
    violations.push_back({{"finding", violation.finding},
                          {"rule", violation.rule},
                          {"message", violation.finding + " " + violation.message}});
  }
  return {{"passed", diagnosis.violations.empty()},
          {"violations", violations},
          {"notes", diagnosis.gate_notes}};
}

// The findings as the lists of sentences that reports have always had.
struct Messages {
  Lines transport_blockers;
  Lines transport_warnings;
  Lines advisory_warnings;
};

Messages sort_messages(const Diagnosis& diagnosis) {
  Messages messages;
  for (const Finding& finding : diagnosis.findings) {
    if (finding.id.starts_with("zcrx.") || finding.id == kReportAgeId || !finding.is_problem())
      continue;
    if (finding.id.starts_with("advisory.") || finding.id == "kernel.version") {
      messages.advisory_warnings.push_back(finding.message());
    } else if (finding.status == Status::fail) {
      messages.transport_blockers.push_back(finding.message());
    } else if (!finding.optional) {
      messages.transport_warnings.push_back(finding.message());
    }
  }
  for (const Feature feature : {Feature::buffer_ring, Feature::send_zc, Feature::registered_send}) {
    if (!diagnosis.transport_ready() || !diagnosis.seen.capabilities[feature].disabled) continue;
    messages.transport_warnings.push_back(std::string(feature_name(feature)) +
                                          " is switched off [" + feature_finding_id(feature) + "]");
  }
  return messages;
}

std::string next_command(const Diagnosis& diagnosis) {
  const ZcrxFacts& zcrx = diagnosis.seen.zcrx;
  if (!diagnosis.transport_ready()) {
    std::string cause = kRoundTripId;
    for (const Finding& finding : diagnosis.findings) {
      if (finding.status == Status::fail && finding.id.starts_with("host.")) cause = finding.id;
    }
    return "ferrings explain " + cause;
  }
  if (!diagnosis.zcrx_ready) return "ferrings zcrx-probe --all";
  return "ferrings zcrx-smoke --interface " + reports::shell_word(zcrx.nic.name) + " --rx-queue " +
         std::to_string(zcrx.queue()) + " --connect-host ADDRESS --peer PEER";
}

Lines concatenated(Lines first, const Lines& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace

Json report_header(const char* mode, const ReportStyle& style) {
  return {{"schemaVersion", kReportSchemaVersion},
          {"package", "ferrings"},
          {"version", FERRINGS_VERSION},
          {"mode", mode},
          {"generatedAt", style.generated_at}};
}

std::string doctor_json(const Diagnosis& diagnosis, const ReportStyle& style) {
  const Observation& seen = diagnosis.seen;
  const Messages messages = sort_messages(diagnosis);
  Json zcrx = zcrx_probe_json(seen.zcrx, diagnosis.zcrx_advisories);
  const auto zcrx_blockers = zcrx["blockers"].get<Lines>();
  const bool zcrx_counts = diagnosis.zcrx_required || names_missing_interface(seen.zcrx);
  Json findings = Json::array();
  for (const Finding& finding : diagnosis.findings) findings.push_back(finding_json(finding));

  Json report = report_header("doctor", style);
  report["observedAtUnix"] = seen.time;
  report["verdict"] = diagnosis.verdict();
  report["ready"] = diagnosis.ready();
  report["defaultReady"] = diagnosis.transport_ready();
  report["zcrxRequired"] = diagnosis.zcrx_required;
  report["blockers"] =
      concatenated(messages.transport_blockers, zcrx_counts ? zcrx_blockers : Lines());
  report["optionalBlockers"] = zcrx_counts ? Lines() : zcrx_blockers;
  report["warnings"] = concatenated(messages.transport_warnings, messages.advisory_warnings);
  report["nextCommand"] = next_command(diagnosis);
  if (diagnosis.gated) report["gate"] = gate_json(diagnosis);
  report["transport"] = {{"ready", diagnosis.transport_ready()},
                         {"blockers", messages.transport_blockers},
                         {"warnings", messages.transport_warnings}};
  const ServerBackend servers = server_backend(diagnosis.seen, diagnosis.assessments);
  report["servers"] = {{"backend", servers.name.empty() ? Json() : Json(servers.name)},
                       {"reason", servers.reason}};
  report["findings"] = std::move(findings);
  report["advisoryData"] = advisory_data_json(diagnosis.advisories, diagnosis.kernel);
  report["capabilities"] =
      capabilities_json(seen.capabilities, seen.host.kernel.release, diagnosis.zcrx_advisories);
  report["zcrx"] = std::move(zcrx);
  report["host"] = host_json(seen.host);
  report["experiments"] = experiments_json(seen.experiments);
  return reports::json_text(report, style.compact);
}

std::string capabilities_report_json(const ProbedHost& probed, const ReportStyle& style) {
  return reports::json_text(probed_header("capabilities", probed, style), style.compact);
}

std::string zcrx_probe_report_json(const ProbedHost& probed, const ZcrxSurvey& survey,
                                   const ReportStyle& style) {
  Json probes = Json::array();
  for (const ZcrxFacts& facts : survey.interfaces) {
    probes.push_back(zcrx_probe_json(facts, probed.zcrx_advisories));
  }
  Json report = probed_header("zcrx-probe", probed, style);
  report[survey.all ? "probes" : "probe"] = survey.all ? probes : probes[0];
  if (survey.route) report["route"] = finding_json(*survey.route);
  report["ready"] = survey.ready;
  return reports::json_text(report, style.compact);
}

std::string advisories_json(const AdvisoryFile& file, const KernelNames& kernel,
                            const ReportStyle& style) {
  const KernelBase base = identify_kernel(kernel);
  Json report = report_header("advisories", style);
  report["kernelRelease"] = kernel.release;
  report["advisoryData"] = advisory_data_json(file, base);
  report["advisories"] = assessments_json(assess_advisories(file, base));
  return reports::json_text(report, style.compact);
}

std::string fleet_json(const reports::Fleet& fleet, const ReportStyle& style) {
  Json report = report_header("fleet", style);
  reports::add_fleet(report, fleet);
  return reports::json_text(report, style.compact);
}

std::string comparison_json(const reports::Comparison& comparison, const ReportStyle& style) {
  Json report = report_header("compare", style);
  reports::add_comparison(report, comparison);
  return reports::json_text(report, style.compact);
}

}  // namespace ferrings::doctor
