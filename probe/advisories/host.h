#pragma once

// The advisories of the running kernel.

#include <string>

#include "ferrings/probe/advisories/advisories.h"
#include "ferrings/probe/capabilities.h"
#include "ferrings/probe/nic/readiness.h"

namespace ferrings {

inline constexpr const char* kHostAdvisoriesPath = "/etc/ferrings/advisories.json";

// `root` is put before every path, so that a test can supply its own /proc.
KernelNames read_kernel_names(const std::string& root = "");

// From FERRINGS_ZCRX_ALLOW_KERNEL_SECURITY_RISK.
AcceptedRisk zcrx_risk_accepted();

// FERRINGS_ADVISORIES, or else kHostAdvisoriesPath.
std::string host_advisories_path();

// The built-in advisories with that file's. Only the default file may be missing. The step of an
// error is "FERRINGS_ADVISORIES".
Result<AdvisoryFile> host_advisories();

// What a server checks before it starts with zero-copy receive. A broken file blocks it.
ZcrxAdvisories host_zcrx_advisories(const Result<AdvisoryFile>& file = host_advisories());

// The same for the features that a plan must leave out. A broken file allows no plan.
void note_host_advisories(Capabilities& capabilities);

}  // namespace ferrings
