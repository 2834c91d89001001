#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "ferrings/probe/kernel/result.h"
#include "ferrings/probe/nic/readiness.h"

namespace ferrings {

// Facts as reports store them. Reading gives back what was written, or names the field at fault.
nlohmann::ordered_json nic_facts_json(const NicFacts& facts);
nlohmann::ordered_json zcrx_facts_json(const ZcrxFacts& facts);
Result<ZcrxFacts> zcrx_facts_from_json(const nlohmann::ordered_json& json);

// The result of `zcrxProbe()` and `ferrings zcrx-probe`: the summary fields, the judgement under
// "checks", and zcrx_facts_json() under "facts".
nlohmann::ordered_json zcrx_probe_json(const ZcrxFacts& facts, const ZcrxAdvisories& advisories);
// The same as text. Bytes of a name that are not UTF-8 become U+FFFD.
std::string zcrx_probe_json_text(const ZcrxFacts& facts, const ZcrxAdvisories& advisories);

}  // namespace ferrings
