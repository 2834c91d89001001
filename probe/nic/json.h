#pragma once

#include <string>

#include "ferrings/probe/nic/readiness.h"
#include "ferrings/reports/json.h"

namespace ferrings {

// Facts as reports store them. Reading gives back what was written, or names the field at fault.
reports::Json zcrx_facts_json(const ZcrxFacts& facts);
ZcrxFacts read_zcrx_facts(const reports::Field& from);

// The result of `zcrxProbe()` and `ferrings zcrx-probe`: the summary fields, the judgement under
// "checks", and zcrx_facts_json() under "facts".
reports::Json zcrx_probe_json(const ZcrxFacts& facts, const ZcrxAdvisories& advisories);
// The same as text. Bytes of a name that are not UTF-8 become U+FFFD.
std::string zcrx_probe_json_text(const ZcrxFacts& facts, const ZcrxAdvisories& advisories);

}  // namespace ferrings
