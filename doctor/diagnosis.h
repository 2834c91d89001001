#pragma once

// One host, judged. Pure: the same observation and rules give the same diagnosis.

#include <optional>
#include <string>
#include <vector>

#include "ferrings/doctor/checks/checks.h"
#include "ferrings/reports/json.h"
#include "ferrings/reports/policy.h"
#include "ferrings/reports/report.h"

namespace ferrings::doctor {

struct Rules {
  const AdvisoryFile& advisories;
  AcceptedRisk zcrx_risk_accepted;
  std::optional<reports::Policy> gate;
  int64_t now = 0;
  Certificates certificates;
};

// Borrows the observation and the advisory file.
struct Diagnosis {
  const Observation& seen;
  const AdvisoryFile& advisories;
  KernelBase kernel;
  std::vector<Assessment> assessments;
  ZcrxAdvisories zcrx_advisories;
  Findings findings;
  bool zcrx_required = false;
  bool zcrx_ready = false;
  bool gated = false;
  std::vector<reports::Violation> violations;
  std::vector<std::string> gate_notes;

  [[nodiscard]] bool transport_ready() const { return seen.experiments.round_trip.has_value(); }
  [[nodiscard]] bool ready() const;
  [[nodiscard]] std::string_view verdict() const;
};

Diagnosis diagnose(const Observation& seen, const Rules& rules);

// Why the gate is not met: its violations, with those that only follow from others replaced by
// them.
std::vector<const reports::Finding*> causes_of(const Diagnosis& diagnosis);

// For every format but JSON.
reports::Report to_report(const Diagnosis& diagnosis);
// The rows "Works", "Missing" and "Not tested", as far as they have features.
std::vector<reports::Row> feature_rows(const Capabilities& capabilities);
reports::Row advisory_row(const AdvisoryFile& file, std::span<const Assessment> assessments);

}  // namespace ferrings::doctor
