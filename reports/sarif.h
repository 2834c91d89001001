#pragma once

#include <span>
#include <string>

#include "ferrings/reports/finding.h"

namespace ferrings::reports {

// One finding, on one host or on several.
struct SarifResult {
  const Finding* finding;
  bool fails = false;
  std::string subject;  // With the finding's id, it tells an alert from others from run to run.
  std::string message;
};

// SARIF 2.1.0. Code scanning shows every result at a file, which is `place`.
std::string render_sarif(std::span<const SarifResult> results, const std::string& version,
                         const std::string& place);

}  // namespace ferrings::reports
