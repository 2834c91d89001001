#include <fmt/core.h>

#include "ferrings/doctor/catalogue.h"
#include "ferrings/doctor/cli/common.h"
#include "ferrings/doctor/observation_json.h"
#include "ferrings/doctor/observe.h"
#include "ferrings/doctor/report_json.h"
#include "ferrings/probe/advisories/host.h"

namespace ferrings::cli {
namespace {

// Absent when nothing asks for a gate.
std::optional<reports::Policy> chosen_gate(const Arguments& arguments,
                                           const reports::Vocabulary& vocabulary) {
  std::vector<std::string> names = arguments.list("require");
  if (arguments.flag("require-ready")) names.emplace_back(doctor::kRoundTripId);
  if (arguments.flag("require-zcrx")) names.emplace_back(doctor::kZcrxReadyId);
  if (arguments.text("certificate")) names.emplace_back(doctor::kCertificateId);
  const auto file = arguments.text("policy");
  const std::vector<std::string> levels = arguments.list("fail-on");
  if (names.empty() && !file && levels.empty()) return std::nullopt;

  reports::Policy policy;
  if (file) {
    policy = load(*file,
                  [&](std::string_view bytes) { return reports::parse_policy(bytes, vocabulary); });
  }
  for (const std::string& name : names) {
    const auto ids = reports::resolve_name(vocabulary, name);
    if (!ids) usage_error("--require: " + ids.error());
    policy.required.insert(policy.required.end(), ids->begin(), ids->end());
  }
  // The strictest holds: a flag cannot weaken a policy, or an earlier flag.
  for (const std::string& level : levels) {
    if (level == "warn") policy.fail_on = reports::Status::warn;
    if (!policy.fail_on) policy.fail_on = reports::Status::fail;
  }
  return policy;
}

std::optional<reports::Certificate> chosen_certificate(const Arguments& arguments) {
  const auto file = arguments.text("certificate");
  if (!file) return std::nullopt;
  return load(*file, reports::parse_certificate);
}

// A certificate names its interface and queue, unless the command line does.
ZcrxRequest chosen_queue(const Arguments& arguments, const doctor::Rules& rules) {
  ZcrxRequest request = zcrx_request(arguments);
  if (!rules.certificate) return request;
  const reports::Evidence& certified = rules.certificate->evidence;
  if (request.interface.empty()) request.interface = certified.interface;
  if (!request.rx_queue) request.rx_queue = certified.lanes.front().rx_queue;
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
  return doctor::observe(std::move(host), disabled, chosen_queue(arguments, rules),
                         zcrx_advisories(assessments, zcrx_risk_accepted()));
}

std::string rendered(const doctor::Diagnosis& diagnosis, const std::string& format,
                     const Arguments& arguments, const std::string& now) {
  if (format == "json") return doctor::doctor_json(diagnosis, {now, arguments.flag("compact")});
  reports::Report report = doctor::to_report(diagnosis);
  if (arguments.text("from")) {
    report.summary.insert(report.summary.begin() + 1, {"Observed", iso_time(report.observed_at)});
  }
  if (format == "junit") return render_junit(report);
  if (format == "markdown") return render_markdown(report);
  if (format == "prometheus") return render_prometheus(report);
  if (format == "github") return render_github(report);
  return render_text(report, {wants_colour(arguments), arguments.flag("verbose")});
}

Exit run_doctor(const Arguments& arguments) {
  const std::string format = chosen_format(arguments);
  const std::string now = iso_time_now();
  const AdvisoryFile advisories = chosen_advisories(arguments);
  const doctor::Rules rules{advisories, zcrx_risk_accepted(),
                            chosen_gate(arguments, doctor::vocabulary(advisories)),
                            now.substr(0, now.find('T')), chosen_certificate(arguments)};
  const doctor::Observation seen = chosen_observation(arguments, rules);
  const doctor::Diagnosis diagnosis = doctor::diagnose(seen, rules);
  emit(arguments, rendered(diagnosis, format, arguments, now));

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
      .options = {{.name = "require-ready", .help = "Require that the transport works"},
                  {.name = "require-zcrx", .help = "Require that zero-copy receive is ready too"},
                  {.name = "require",
                   .value = Value::list,
                   .placeholder = "A,B",
                   .help = "Require that these features or findings pass",
                   .choices = feature_names()},
                  {.name = "fail-on",
                   .value = Value::choice,
                   .placeholder = "LEVEL",
                   .help = "Fail on any finding this bad that is not optional",
                   .choices = {"warn", "fail"}},
                  {"policy", Value::file, "FILE", "Apply the rules and waivers in FILE"},
                  {"certificate", Value::file, "FILE", "Require that FILE is a pass for this host"},
                  {"from", Value::file, "REPORT", "Judge the host in a saved JSON report"},
                  advisories_option(),
                  interface_option(),
                  rx_queue_option(),
                  rx_buffer_size_option(),
                  active_option(),
                  format_option({"text", "json", "junit", "markdown", "prometheus", "github"}),
                  json_option(),
                  compact_option(),
                  {.name = "verbose", .help = "In text, also list what passed or was skipped"},
                  output_option()},
      .examples = {"ferrings doctor",
                   "ferrings doctor --require-ready --require buffer-ring,send-zc",
                   "ferrings doctor --policy policy.json --format junit --output ferrings.xml"},
      .run = run_doctor};
}

}  // namespace ferrings::cli
