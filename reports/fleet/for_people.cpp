// A fleet as text, Markdown and HTML.

#include <fmt/core.h>

#include <algorithm>

#include "ferrings/reports/fleet/fleet.h"
#include "ferrings/reports/html.h"
#include "ferrings/reports/text.h"
#include "ferrings/reports/time.h"

namespace ferrings::reports {
namespace {

// What the hosts of a cause saw: one line if they agree, and otherwise one for each version of it.
std::vector<std::string> evidence_lines(const Fleet& fleet, const Cause& cause, size_t lines_max) {
  struct Version {
    const Cause::Case* first;
    size_t others = 0;
  };
  std::vector<Version> versions;
  std::map<const std::string*, size_t> positions;
  for (const Cause::Case& one : cause.cases) {
    const auto [position, is_new] = positions.try_emplace(one.evidence, versions.size());
    if (is_new) {
      versions.push_back({&one});
    } else {
      ++versions[position->second].others;
    }
  }
  if (versions.size() == 1) return {*versions.front().first->evidence};
  std::vector<std::string> lines;
  for (const auto& [first, others] : versions) {
    if (lines.size() == lines_max) {
      lines.push_back(
          fmt::format("{} more variants; --verbose shows them", versions.size() - lines_max));
      break;
    }
    lines.push_back(fmt::format("{}{}: {}", fleet.hosts()[first->host].name,
                                others > 0 ? fmt::format(" +{}", others) : "", *first->evidence));
  }
  return lines;
}

constexpr size_t kEvidenceLines = 5;

struct Cells {
  std::string evidence;
  std::string fixes;
};

// Markdown and HTML both break a table's cell with <br>.
Cells cells_of(const Fleet& fleet, const Cause& cause, size_t lines_max,
               std::string (*escape)(std::string_view)) {
  std::vector<std::string> evidence = evidence_lines(fleet, cause, lines_max);
  for (std::string& line : evidence) line = escape(line);
  std::vector<std::string> fixes;
  for (const Row& row : fix_rows(cause.finding.fix)) {
    fixes.push_back(row.label + ": " + escape(row.value));
  }
  return {joined(evidence, "<br>"), joined(fixes, "<br>")};
}

std::string html_host_table(const Fleet& fleet, bool failing) {
  std::string rows;
  for (const FleetHost& host : fleet.hosts()) {
    if (host.fails() != failing) continue;
    std::vector<std::string> ids;
    ids.reserve(host.causes.size());
    for (const auto& [cause, evidence] : host.causes) ids.push_back(cause->finding.id);
    rows += fmt::format(
        "<tr><td class=\"long\">{}</td><td>{}</td><td>{}</td><td>{}</td><td>{}</td></tr>\n",
        escape_xml(host.name), escape_xml(host.kernel),
        host.observed_at != 0 ? iso_time(host.observed_at).substr(0, 10) : "", host.waived,
        escape_xml(joined(ids, ", ")));
  }
  if (rows.empty()) return {};
  const size_t count = failing ? fleet.failing() : fleet.hosts().size() - fleet.failing();
  return fmt::format(
      "<details{}><summary>{}: {}</summary><section><table><thead><tr><th>Host</th><th>Kernel</th>"
      "<th>Observed</th><th>Waived</th><th>Causes</th></tr></thead><tbody>\n{}</tbody></table>"
      "</section></details>\n",
      failing ? " open" : "", failing ? "Failing" : "Passing", hosts_text(count), rows);
}

}  // namespace

std::string render_text(const Fleet& fleet, TextStyle style) {
  constexpr size_t kColumns = 100;
  const auto indented = [](size_t indent, const std::string& line) {
    return std::string(indent, ' ') + wrapped(printable(line), indent, kColumns) + "\n";
  };
  std::string text = fleet.headline();
  if (style.colour)
    text = fmt::format("\x1b[{}m{}\x1b[0m", fleet.failing() > 0 ? "1;31" : "32", text);
  text += "\n";
  for (const CauseGroup& group : fleet.groups()) {
    text += "\n" + indented(0, hosts_text(group.hosts.size()) + ": " + joined(group.hosts, ", "));
    for (const Cause* cause : group.causes) {
      text += indented(2, cause->finding.id);
      for (const std::string& line :
           evidence_lines(fleet, *cause, style.verbose ? SIZE_MAX : kEvidenceLines)) {
        text += indented(4, line);
      }
      // A fix stays on one line, so that it can be copied.
      for (const Row& row : fix_rows(cause->finding.fix)) {
        text += fmt::format("    {}: {}\n", row.label, printable(row.value));
      }
    }
  }
  std::vector<Row> rows = fleet.summary;
  std::vector<std::string> passing;
  for (const FleetHost& host : fleet.hosts()) {
    if (style.verbose && !host.fails()) passing.push_back(host.name);
  }
  if (!passing.empty()) rows.push_back({"Passing", joined(passing, ", ")});
  return text + "\n" + render_rows(rows);
}

std::string render_markdown(const Fleet& fleet) {
  std::string text = fmt::format("## {}\n", fleet.headline());
  for (const CauseGroup& group : fleet.groups()) {
    text +=
        fmt::format("\n### {}\n\nHosts: {}\n\n| Finding | Evidence | What to do |\n|---|---|---|\n",
                    hosts_text(group.hosts.size()), escape_markdown(joined(group.hosts, ", ")));
    for (const Cause* cause : group.causes) {
      const auto [evidence, fixes] = cells_of(fleet, *cause, kEvidenceLines, escape_markdown);
      text += fmt::format("| {} | {} | {} |\n", markdown_code(cause->finding.id), evidence, fixes);
    }
  }
  text += "\n| | |\n|---|---|\n";
  for (const Row& row : fleet.summary) {
    text += fmt::format("| {} | {} |\n", row.label, escape_markdown(row.value));
  }
  return text;
}

std::string render_html(const Fleet& fleet) {
  std::string html = html_opening(fleet.headline(), fleet.failing() > 0 ? "failed" : "passed");
  for (const Row& row : fleet.summary) {
    html += fmt::format("<p>{}: {}</p>\n", row.label, escape_xml(row.value));
  }
  html += fmt::format("<p>Judged by ferrings {} at {}.</p></header>\n<main>\n", fleet.version,
                      iso_time(fleet.judged_at));
  for (const CauseGroup& group : fleet.groups()) {
    html += fmt::format(
        "<section><h2>{}</h2><p>{}</p>\n<table><thead><tr><th>Finding</th><th>Evidence</th>"
        "<th>What to do</th></tr></thead><tbody>\n",
        hosts_text(group.hosts.size()), escape_xml(joined(group.hosts, ", ")));
    for (const Cause* cause : group.causes) {
      const auto [evidence, fixes] = cells_of(fleet, *cause, SIZE_MAX, escape_xml);
      html += fmt::format(
          "<tr><td class=\"failed\">{}</td><td class=\"long\">{}</td><td>{}</td></tr>\n",
          escape_xml(cause->finding.id), evidence, fixes);
    }
    html += "</tbody></table></section>\n";
  }
  return html + "<h2>Hosts</h2>\n" + html_host_table(fleet, true) + html_host_table(fleet, false) +
         "</main></html>\n";
}

}  // namespace ferrings::reports
