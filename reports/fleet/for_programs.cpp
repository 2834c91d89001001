// A fleet in the formats that other programs read.

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "ferrings/reports/escapes.h"
#include "ferrings/reports/fleet/fleet.h"
#include "ferrings/reports/sarif.h"
#include "ferrings/reports/text.h"

namespace ferrings::reports {
namespace {

std::vector<std::string> cause_lines(const Cause& cause, const CauseGroup& group) {
  std::vector<std::string> lines{hosts_text(group.hosts.size()) + ": " + joined(group.hosts, ", "),
                                 group.hosts.front() + ": " + cause.finding.evidence};
  for (const Row& row : fix_rows(cause.finding.fix)) lines.push_back(row.label + ": " + row.value);
  return lines;
}

}  // namespace

std::string render_junit(const Fleet& fleet) {
  std::string cases;
  for (const FleetHost& host : fleet.hosts()) {
    cases += fmt::format(R"(    <testcase classname="fleet" name="{}" time="0">)",
                         escape_xml(host.name));
    std::vector<std::string> ids;
    std::string body;
    for (const auto& [cause, evidence] : host.causes) {
      ids.push_back(cause->finding.id);
      body += escape_xml(
                  fmt::format("{}: {}; fix: {}", ids.back(), *evidence, cause->finding.fix.text)) +
              "\n";
    }
    if (host.fails()) {
      cases += fmt::format(R"(<failure type="fail" message="{}">{}</failure>)",
                           escape_xml(joined(ids, ", ")), body);
    }
    cases += "</testcase>\n";
  }
  return fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
      "<testsuites name=\"{0}\" tests=\"{1}\" failures=\"{2}\" errors=\"0\">\n"
      "  <testsuite name=\"ferrings fleet\" tests=\"{1}\" failures=\"{2}\" errors=\"0\" "
      "skipped=\"0\" "
      "time=\"0\" timestamp=\"{3}\">\n{4}  </testsuite>\n</testsuites>\n",
      fleet.headline(), fleet.hosts().size(), fleet.failing(), junit_time(fleet.judged_at), cases);
}

std::string render_prometheus(const Fleet& fleet) {
  std::string text =
      prometheus_gauge("fleet_hosts", "The reports that were judged.", std::ssize(fleet.hosts())) +
      prometheus_gauge("fleet_failing_hosts", "Those that fail.",
                       static_cast<int64_t>(fleet.failing())) +
      prometheus_gauge("fleet_judged_timestamp_seconds", "When they were judged.",
                       fleet.judged_at) +
      prometheus_gauge("fleet_host_passed", "Whether the host meets the gate.");
  // Prometheus refuses a series that comes twice, as that of a file which was named twice would.
  std::set<std::string> names;
  std::map<std::string, size_t> counts;
  for (const FleetHost& host : fleet.hosts()) {
    for (const auto& [cause, evidence] : host.causes) ++counts[cause->finding.id];
    const std::string name = prometheus_label(host.name);
    if (!names.insert(name).second) continue;
    text += fmt::format("ferrings_fleet_host_passed{{host=\"{}\",kernel=\"{}\"}} {}\n", name,
                        prometheus_label(host.kernel), host.fails() ? 0 : 1);
  }
  text += prometheus_gauge("fleet_cause_hosts", "The hosts that fail for this finding.");
  for (const auto& [id, count] : counts) {
    text +=
        fmt::format("ferrings_fleet_cause_hosts{{id=\"{}\"}} {}\n", prometheus_label(id), count);
  }
  return text;
}

std::string render_github(const Fleet& fleet) {
  std::vector<std::string> summary{fleet.headline()};
  for (const Row& row : fleet.summary) summary.push_back(row.label + ": " + row.value);
  std::string text = github_command("notice", "ferrings fleet", summary);
  for (const CauseGroup& group : fleet.groups()) {
    for (const Cause* cause : group.causes) {
      text += github_command("error", cause->finding.id, cause_lines(*cause, group));
    }
  }
  return text;
}

std::string render_sarif(const Fleet& fleet, const std::string& place) {
  std::vector<SarifResult> results;
  for (const CauseGroup& group : fleet.groups()) {
    for (const Cause* cause : group.causes) {
      results.push_back({&cause->finding, true, cause->finding.fix.text,
                         joined(cause_lines(*cause, group), "; ")});
    }
  }
  return render_sarif(results, fleet.version, place);
}

std::string render_nfd(const Fleet& fleet) {
  return nfd_expiry(fleet.judged_at) +
         nfd_label("fleet-passed", fleet.failing() == 0 ? "true" : "false") +
         nfd_label("fleet-hosts", std::to_string(fleet.hosts().size())) +
         nfd_label("fleet-failing-hosts", std::to_string(fleet.failing()));
}

void add_fleet(Json& report, const Fleet& fleet) {
  report["headline"] = fleet.headline();
  report["passed"] = fleet.failing() == 0;
  report["hostCount"] = fleet.hosts().size();
  report["failingCount"] = fleet.failing();
  Json causes = Json::array();
  for (const CauseGroup& group : fleet.groups()) {
    for (const Cause* cause : group.causes) {
      const Finding& finding = cause->finding;
      causes.push_back({{"finding", finding.id},
                        {"evidence", finding.evidence},
                        {"fix", finding.fix.text},
                        {"hosts", group.hosts}});
    }
  }
  report["causes"] = std::move(causes);
  Json hosts = Json::array();
  for (const FleetHost& host : fleet.hosts()) {
    Json own = Json::array();
    for (const auto& [cause, evidence] : host.causes) {
      own.push_back({{"finding", cause->finding.id}, {"evidence", *evidence}});
    }
    hosts.push_back({{"name", host.name},
                     {"source", host.source},
                     {"passed", !host.fails()},
                     {"causes", std::move(own)},
                     {"waived", host.waived}});
    if (host.verdict.empty()) continue;
    hosts.back().update(
        {{"kernel", host.kernel}, {"verdict", host.verdict}, {"observedAtUnix", host.observed_at}});
  }
  report["hosts"] = std::move(hosts);
}

}  // namespace ferrings::reports
