// The formats that CI systems and monitoring read.

#include <fmt/core.h>

#include <algorithm>

#include "ferrings/reports/report.h"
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
std::string details(const Report& report, const Finding& finding,
                    std::string (*escape)(std::string_view), std::string_view line_end) {
  std::string text = fmt::format("{}: {}", status_name(finding.status), escape(finding.evidence));
  for (const Row& note : notes_of(report, finding)) {
    text += fmt::format("{}{}: {}", line_end, note.label, escape(note.value));
  }
  return text;
}

std::string percent_encoded(std::string_view text, std::string_view special) {
  std::string out;
  for (const char letter : printable(text)) {
    out += special.contains(letter) ? fmt::format("%{:02X}", static_cast<int>(letter))
                                    : std::string(1, letter);
  }
  return out;
}

// The runner also obeys an older form, ##[command], anywhere in a line.
std::string github_data(std::string_view text) {
  std::string out = percent_encoded(text, "%");
  for (size_t at = out.find("##["); at != std::string::npos; at = out.find("##[", at)) {
    out.insert(at + 2, " ");
  }
  return out;
}

std::string label_value(std::string_view text) {
  std::string out;
  for (const char letter : printable(text)) {
    if (letter == '\\' || letter == '"') out += '\\';
    out += letter;
  }
  return out;
}

std::string gauge(std::string_view name, std::string_view help) {
  return fmt::format("# HELP ferrings_{0} {1}\n# TYPE ferrings_{0} gauge\n", name, help);
}

std::string gauge(std::string_view name, std::string_view help, int64_t value) {
  return gauge(name, help) + fmt::format("ferrings_{} {}\n", name, value);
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
    const std::string body = details(report, finding, escape_xml, "\n");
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
      "errors=\"0\" skipped=\"{2}\" time=\"0\">\n"
      "    <properties>\n{4}    </properties>\n{5}  </testsuite>\n</testsuites>\n",
      report.findings.size(), failures, skipped, host, properties, cases);
}

std::string render_prometheus(const Report& report) {
  std::string text = gauge("host_info", "The host that was judged, and the data used.");
  text += fmt::format(
      "ferrings_host_info{{host=\"{}\",kernel=\"{}\",interface=\"{}\",version=\"{}\","
      "advisories=\"{}\"}} 1\n",
      label_value(report.host), label_value(report.kernel), label_value(report.interface),
      label_value(report.version), label_value(report.advisories_compiled));
  text += gauge("observed_timestamp_seconds", "When the host was probed.", report.observed_at);
  text += gauge("ready", "Whether the host is ready.", report.ready ? 1 : 0);
  text += gauge("zcrx_ready", "Whether zero-copy receive is ready.", report.zcrx_ready ? 1 : 0);
  if (report.gated) {
    text += gauge("gate_passed", "Whether the gate is met.", report.violations.empty() ? 1 : 0);
  }
  text += gauge("feature_supported", "1 if it works, 0 if not; absent if it was not tested.");
  for (const Row& feature : report.features) {
    if (feature.value == "not-tested") continue;
    text += fmt::format("ferrings_feature_supported{{feature=\"{}\"}} {}\n",
                        label_value(feature.label), feature.value == "yes" ? 1 : 0);
  }
  text += gauge("finding", "Always 1; the labels carry the finding's status.");
  for (const Finding& finding : report.findings) {
    text +=
        fmt::format("ferrings_finding{{id=\"{}\",status=\"{}\",optional=\"{}\",waived=\"{}\"}} 1\n",
                    label_value(finding.id), status_name(finding.status), finding.optional,
                    !finding.waiver.empty());
  }
  return text;
}

std::string render_github(const Report& report) {
  std::string summary = report.verdict;
  for (const Row& row : report.summary) {
    summary += fmt::format("%0A{}: {}", github_data(row.label), github_data(row.value));
  }
  std::string text = fmt::format("::notice title=ferrings doctor::{}\n", summary);
  for (const Finding* finding : report.notable()) {
    const char* level = counts_as_failure(report, *finding) ? "error"
                        : finding->waiver.empty()           ? "warning"
                                                            : "notice";
    text += fmt::format("::{} title={}::{}\n", level, percent_encoded(finding->id, "%:,"),
                        details(report, *finding, github_data, "%0A"));
  }
  return text;
}

}  // namespace ferrings::reports
