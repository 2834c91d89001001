#pragma once

// The JSON report of each command. reports/schemas/ describes them.

#include <span>
#include <string>

#include "ferrings/doctor/diagnosis.h"
#include "ferrings/reports/comparison.h"
#include "ferrings/reports/fleet/fleet.h"

namespace ferrings::doctor {

struct ReportStyle {
  std::string generated_at;
  bool compact = false;
};

// The fields that every report starts with.
reports::Json report_header(const char* mode, const ReportStyle& style);

std::string doctor_json(const Diagnosis& diagnosis, const ReportStyle& style);

// What `capabilities` and `zcrx-probe` both know.
struct ProbedHost {
  HostFacts host;
  Capabilities capabilities;
  AdvisoryFile advisories;
  ZcrxAdvisories zcrx_advisories;
};

std::string capabilities_report_json(const ProbedHost& probed, const ReportStyle& style);

struct ZcrxSurvey {
  std::vector<ZcrxFacts> interfaces;  // Exactly one, unless `all`.
  bool all = false;
  bool ready = false;
  std::optional<reports::Finding> route;
};

std::string zcrx_probe_report_json(const ProbedHost& probed, const ZcrxSurvey& survey,
                                   const ReportStyle& style);
std::string advisories_json(const AdvisoryFile& file, const KernelNames& kernel,
                            const ReportStyle& style);
std::string fleet_json(const reports::Fleet& fleet, const ReportStyle& style);
std::string comparison_json(const reports::Comparison& comparison, const ReportStyle& style);

}  // namespace ferrings::doctor
