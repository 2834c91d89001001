#include <fmt/core.h>

#include <algorithm>
#include "ferrings/doctor/cli/gate.h"
#include "ferrings/doctor/observation_json.h"
#include "ferrings/doctor/observe.h"
#include "ferrings/doctor/report_json.h"
#include "ferrings/probe/advisories/host.h"

namespace ferrings::cli {
namespace {

std::vector<std::string> doctor_formats() {
  return {"text", "json", "junit", "markdown", "prometheus", "github", "sarif", "nfd"};
}

// A certificate of this host names its interface and queue, unless the command line does.
ZcrxRequest chosen_queue(const Arguments& arguments, const doctor::Rules& rules,
                         const std::string& host) {
  ZcrxRequest request = zcrx_request(arguments);
  const auto& claims = rules.certificates.all();
  const bool covers_model =
      rules.gate && rules.gate->certificate && rules.gate->certificate->covers_model;
  for (const certify::Claim& claim : claims) {
    if (claim.setting("host") != host &&
        (claims.size() > 1 || (covers_model && !read_link(claim.interface))))
      continue;
    if (request.interface.empty()) request.interface = claim.interface;
    if (!request.rx_queue && !claim.rx_queues.empty()) request.rx_queue = claim.rx_queues.front();
    break;
  }
  return request;
}

doctor::Observation chosen_observation(const Arguments& arguments, const doctor::Rules& rules) {
  if (const auto saved = arguments.text("from")) {
    for (const std::string name : {"interface", "rx-queue", "rx-buffer-size", "active"}) {
      if (name == "active" ? !arguments.flag(name) : !arguments.text(name)) continue;
      usage_error(fmt::format("--{} looks at this host, so it cannot go with --from", name));
    }
    return load(*saved, doctor::parse_observation);
  }
  const FeatureSet disabled = disabled_features();
  HostFacts host = read_host_facts();
  const auto assessments = assess_advisories(rules.advisories, identify_kernel(host.kernel));
  const ZcrxRequest request = chosen_queue(arguments, rules, host.name);
  return doctor::observe(std::move(host), disabled, request,
                         zcrx_advisories(assessments, zcrx_risk_accepted()));
}

std::string rendered(const doctor::Diagnosis& diagnosis, const std::string& format, bool colour,
                     const Arguments& arguments, const std::string& now) {
  if (format == "json") return doctor::doctor_json(diagnosis, {now, arguments.flag("compact")});
  reports::Report report = doctor::to_report(diagnosis);
  if (arguments.text("from")) {
    report.summary.insert(
        report.summary.begin() + 1,
        {"Observed", reports::iso_time(report.observed_at) + "; the fixes are for that host"});
  }
  if (format == "junit") return render_junit(report);
  if (format == "markdown") return render_markdown(report);
  if (format == "prometheus") return render_prometheus(report);
  if (format == "github") return render_github(report);
  if (format == "nfd") return render_nfd(report);
  if (format == "sarif") {
    return render_sarif(
        report, arguments.text("policy").value_or(arguments.text("from").value_or(report.host)));
  }
  return render_text(report, {colour, arguments.flag("verbose")});
}

Exit run_doctor(const Arguments& arguments) {
  const ReportTargets targets(arguments, doctor_formats());
  const std::string now = iso_time_now();
  const AdvisoryFile advisories = chosen_advisories(arguments);
  const doctor::Rules rules = chosen_rules(arguments, advisories);
  const doctor::Observation seen = chosen_observation(arguments, rules);
  const doctor::Diagnosis diagnosis = doctor::diagnose(seen, rules);
  targets.write([&](const std::string& format, bool colour) {
    return rendered(diagnosis, format, colour, arguments, now);
  });

  if (diagnosis.violations.empty()) return Exit::success;
  // A job's log should say why it failed even when the report went to a file.
  if (arguments.text("output")) {
    for (const reports::Violation& violation : diagnosis.violations) {
      tell(violation.finding + " " + violation.message);
    }
  }
  return Exit::unmet;
}

}  // namespace

Command doctor_command() {
  std::vector<Option> options = gate_options();
  options.insert(options.end(),
                 {{"from", Value::file, "REPORT", "Judge the host in a saved JSON report"},
                  interface_option(),
                  rx_queue_option(),
                  rx_buffer_size_option(),
                  active_option()});
  std::ranges::move(report_options(doctor_formats()), std::back_inserter(options));
  return {
      .name = "doctor",
      .summary = "Find what is wrong with io_uring on this host, and print the fix",
      .description =
          "Tries every feature and a round trip of the real transport on loopback, then names "
          "what stands in the way. Without --active, nothing on the host changes.\n"
          "--require-ready, --require-zcrx, --require, --fail-on, --policy and --certificate are "
          "gates: when one is not met, the exit code is 2. Unknown or skipped never meets a "
          "requirement, and an "
          "--interface that does not exist fails any gate.",
      .options = std::move(options),
      .examples = {"ferrings doctor",
                   "ferrings doctor --require-ready --require buffer-ring,send-zc",
                   "ferrings doctor --policy policy.json --format junit --output ferrings.xml"},
      .run = run_doctor};
}

}  // namespace ferrings::cli
