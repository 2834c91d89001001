// The formats that CI systems and monitoring read.

#include <fmt/core.h>

#include <algorithm>

#include <ranges>
#include "ferrings/reports/escapes.h"
#include "ferrings/reports/report.h"
#include "ferrings/reports/sarif.h"
#include "ferrings/reports/text.h"

namespace ferrings::reports {
namespace {

// Any failure when there is no gate; with one, what breaks it, so that the job's colour and its
// report agree.
bool counts_as_failure(const Report& report, const Finding& finding) {
  return report.gated ? report.violation_of(finding) != nullptr : finding.status == Status::fail;
}

std::vector<Row> notes_of(const Report& report, const Finding& finding) {
  std::vector<Row> notes = fix_rows(finding.fix);
  if (!finding.waiver.empty()) notes.insert(notes.begin(), {"waived", finding.waiver});
  if (const Violation* violation = report.violation_of(finding)) {
    notes.insert(notes.begin(), {"gate", "this " + violation->message});
  }
  return notes;
}

// The status, the evidence and the notes, one to a line.
std::vector<std::string> details(const Report& report, const Finding& finding) {
  std::vector<std::string> lines{
      fmt::format("{}: {}", status_name(finding.status), finding.evidence)};
  for (const Row& note : notes_of(report, finding)) lines.push_back(note.label + ": " + note.value);
  return lines;
}

}  // namespace

std::string render_markdown(const Report& report) {
  std::string text = fmt::format("## ferrings doctor: {}\n\n| | |\n|---|---|\n", report.verdict);
  for (const Row& row : report.summary) {
    text += fmt::format("| {} | {} |\n", escape_markdown(row.label), escape_markdown(row.value));
  }
  const std::vector<const Finding*> notable = report.notable();
  if (notable.empty()) return text;
  text += "\n| Status | Finding | Evidence | What to do |\n|---|---|---|---|\n";
  for (const Finding* finding : notable) {
    std::vector<std::string> notes;
    for (const Row& note : notes_of(report, *finding)) {
      notes.push_back(fmt::format("{}: {}", note.label, escape_markdown(note.value)));
    }
    text += fmt::format("| {0}{1}{0} | {2} | {3} | {4} |\n",
                        counts_as_failure(report, *finding) ? "**" : "",
                        status_name(finding->status), markdown_code(finding->id),
                        escape_markdown(finding->evidence), joined(notes, "<br>"));
  }
  return text;
}

std::string render_junit(const Report& report) {
  const std::string host = escape_xml(report.host);
  std::string cases;
  size_t failures = 0;
  size_t skipped = 0;
  for (const Finding& finding : report.findings) {
    const std::string evidence = escape_xml(finding.evidence);
    std::vector<std::string> lines = details(report, finding);
    for (std::string& line : lines) line = escape_xml(line);
    const std::string body = joined(lines, "\n");
    cases += fmt::format("    <testcase classname=\"{}\" name=\"{}\" time=\"0\">", host,
                         escape_xml(finding.id));
    if (counts_as_failure(report, finding)) {
      ++failures;
      cases += fmt::format("<failure type=\"{}\" message=\"{}\">{}</failure>",
                           status_name(finding.status), evidence, body);
    } else if (finding.status == Status::pass || finding.status == Status::warn) {
      cases += fmt::format("<system-out>{}</system-out>", body);
    } else {
      // Not judged, or a failure that the gate lets through: neither is a pass.
      ++skipped;
      cases += fmt::format("<skipped message=\"{}\"/><system-out>{}</system-out>", evidence, body);
    }
    cases += "</testcase>\n";
  }
  std::string properties;
  for (const Row& row : report.summary) {
    properties += fmt::format("      <property name=\"{}\" value=\"{}\"/>\n", escape_xml(row.label),
                              escape_xml(row.value));
  }
  return fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
      "<testsuites name=\"ferrings\" tests=\"{0}\" failures=\"{1}\" errors=\"0\">\n"
      "  <testsuite name=\"ferrings doctor\" hostname=\"{3}\" tests=\"{0}\" failures=\"{1}\" "
      "errors=\"0\" skipped=\"{2}\" time=\"0\" timestamp=\"{6}\">\n"
      "    <properties>\n{4}    </properties>\n{5}  </testsuite>\n</testsuites>\n",
      report.findings.size(), failures, skipped, host, properties, cases,
      junit_time(report.observed_at));
}

std::string render_prometheus(const Report& report) {
  std::string text = prometheus_gauge("host_info", "The host that was judged, and the data used.");
  text += fmt::format(
      "ferrings_host_info{{host=\"{}\",kernel=\"{}\",interface=\"{}\",version=\"{}\","
      "advisories=\"{}\"}} 1\n",
      prometheus_label(report.host), prometheus_label(report.kernel),
      prometheus_label(report.interface), prometheus_label(report.version),
      prometheus_label(report.advisories_compiled));
  text += prometheus_gauge("observed_timestamp_seconds", "When the host was probed.",
                           report.observed_at);
  text += prometheus_gauge("ready", "Whether the host is ready.", report.ready ? 1 : 0);
  text += prometheus_gauge("zcrx_ready", "Whether zero-copy receive is ready.",
                           report.zcrx_ready ? 1 : 0);
  if (report.gated) {
    text += prometheus_gauge("gate_passed", "Whether the gate is met.",
                             report.violations.empty() ? 1 : 0);
  }
  text += prometheus_gauge("feature_supported",
                           "1 if it works, 0 if not; absent if it was not tested.");
  for (const Row& feature : report.features) {
    if (feature.value == "not-tested") continue;
    text += fmt::format("ferrings_feature_supported{{feature=\"{}\"}} {}\n",
                        prometheus_label(feature.label), feature.value == "yes" ? 1 : 0);
  }
  text += prometheus_gauge("finding", "Always 1; the labels carry the finding's status.");
  for (const Finding& finding : report.findings) {
    text +=
        fmt::format("ferrings_finding{{id=\"{}\",status=\"{}\",optional=\"{}\",waived=\"{}\"}} 1\n",
                    prometheus_label(finding.id), status_name(finding.status), finding.optional,
                    !finding.waiver.empty());
  }
  return text;
}

std::string render_github(const Report& report) {
  std::vector<std::string> summary{report.verdict};
  for (const Row& row : report.summary) summary.push_back(row.label + ": " + row.value);
  std::string text = github_command("notice", "ferrings doctor", summary);
  // Only the first ten of each level are shown.
  const std::vector<const Finding*> notable = report.notable();
  for (const Finding* finding : std::views::reverse(notable)) {
    const char* level = counts_as_failure(report, *finding) ? "error"
                        : finding->waiver.empty()           ? "warning"
                                                            : "notice";
    text += github_command(level, finding->id, details(report, *finding));
  }
  return text;
}

std::string render_sarif(const Report& report, const std::string& place) {
  std::vector<SarifResult> results;
  const std::vector<const Finding*> notable = report.notable();
  for (const Finding* finding : std::views::reverse(notable)) {
    results.push_back({finding, counts_as_failure(report, *finding), report.host,
                       report.host + ": " + joined(details(report, *finding), "; ")});
  }
  return render_sarif(results, report.version, place);
}

std::string render_nfd(const Report& report) {
  const auto truth = [](bool holds) { return holds ? "true" : "false"; };
  std::string text = nfd_expiry(report.observed_at) + nfd_label("ready", truth(report.ready)) +
                     nfd_label("zcrx-ready", truth(report.zcrx_ready)) +
                     nfd_label("verdict", report.verdict) + nfd_label("kernel", report.kernel);
  if (report.gated) text += nfd_label("gate-passed", truth(report.violations.empty()));
  for (const Row& feature : report.features) {
    if (feature.value == "not-tested") continue;
    text += nfd_label("feature." + feature.label, truth(feature.value == "yes"));
  }
  return text;
}

}  // namespace ferrings::reports
