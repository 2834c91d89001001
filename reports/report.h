#pragma once

// A judged host as people and other programs read it. Any string here may be a user's text.

#include <cstdint>
#include <string>
#include <vector>

#include "ferrings/reports/finding.h"
#include "ferrings/reports/policy.h"

namespace ferrings::reports {

struct Row {
  std::string label;
  std::string value;
};

struct Report {
  std::string version;
  std::string host;
  std::string kernel;
  std::string interface;
  int64_t observed_at = 0;  // Seconds since 1970.
  std::string advisories_compiled;
  std::string verdict;
  bool ready = false;
  bool zcrx_ready = false;
  std::vector<Row> summary;
  std::vector<Row> features;  // The value is "yes", "no" or "not-tested".
  std::vector<Finding> findings;
  bool gated = false;
  std::vector<Violation> violations;

  // Null if the finding breaks no rule.
  [[nodiscard]] const Violation* violation_of(const Finding& finding) const;
  // What a reader should see, the most pressing and severe last: the problems that are not optional
  // or whose id starts with `optional_prefix`, and whatever broke the gate.
  [[nodiscard]] std::vector<const Finding*> notable() const;
  std::string optional_prefix;  // Empty for none.
};

struct TextStyle {
  bool colour = false;
  bool verbose = false;  // Every finding, not only the notable ones.
};

std::string render_text(const Report& report, TextStyle style);
std::string render_markdown(const Report& report);
std::string render_junit(const Report& report);
std::string render_prometheus(const Report& report);
// Workflow commands, which GitHub shows as annotations.
std::string render_github(const Report& report);
// Its results are shown at the file `place`.
std::string render_sarif(const Report& report, const std::string& place);
// Node labels, as Node Feature Discovery reads them from a file.
std::string render_nfd(const Report& report);

// Aligned on the values, which are wrapped.
std::string render_rows(const std::vector<Row>& rows);
// A fix's parts that are not empty, labelled "fix", "Docker", "Kubernetes" and "systemd".
std::vector<Row> fix_rows(const Fix& fix);

}  // namespace ferrings::reports
