#pragma once

// Saved reports side by side.

#include <string>
#include <vector>

#include "ferrings/reports/json.h"
#include "ferrings/reports/report.h"

namespace ferrings::reports {

// What is kept of one report of `doctor` or `capabilities`.
struct HostSummary {
  std::string name;
  std::string file;
  std::string kernel;
  std::string verdict;  // Empty in a report of `capabilities`.
  std::string gate;     // "met", or what broke it. Empty without a gate.
  std::vector<Row> features;
  std::vector<Row> findings;  // Id and status, without the features' own.
};

Parsed<HostSummary> parse_host_summary(std::string_view bytes, const std::string& file);

// One thing that was looked at, on every host.
struct ComparedRow {
  std::string name;
  std::vector<std::string> values;  // "absent" where a report does not have it.

  [[nodiscard]] bool differs() const;
};

struct Comparison {
  std::vector<HostSummary> hosts;  // A name that several share has the file added.
  std::vector<ComparedRow> features;
  std::vector<ComparedRow> others;  // The kernel, the verdict, the gate and the findings.
};

Comparison compare_hosts(std::vector<HostSummary> hosts);

std::string render_text(const Comparison& comparison);
std::string render_markdown(const Comparison& comparison);
// Adds "hosts", "features" and "differences".
void add_comparison(Json& report, const Comparison& comparison);

}  // namespace ferrings::reports
