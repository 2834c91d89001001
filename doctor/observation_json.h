#pragma once

// Observations as reports store them, and as a child process hands them to its parent.

#include "ferrings/doctor/observation.h"
#include "ferrings/reports/json.h"

namespace ferrings::doctor {

inline constexpr int kReportSchemaVersion = 1;

reports::Json host_json(const HostFacts& host);
reports::Json experiments_json(const Experiments& experiments);

// The facts in a saved report of `ferrings doctor`. What was concluded from them is ignored.
reports::Parsed<Observation> parse_observation(std::string_view report);

std::string encode_capabilities(const Capabilities& capabilities);
Result<Capabilities> decode_capabilities(std::string_view text);
std::string encode_step(const Result<std::vector<std::string>>& result);
Result<std::vector<std::string>> decode_step(std::string_view text);

}  // namespace ferrings::doctor
