#pragma once

// What a host must meet, and the pure judgement of its findings against that.

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "ferrings/reports/finding.h"
#include "ferrings/reports/json.h"

namespace ferrings::reports {

struct Vocabulary {
  // Each name that a user may type, and the id of the finding that it stands for.
  std::map<std::string, std::string> ids;
  // Ids that a star leaves out, since an ordinary run does not check them.
  std::set<std::string> only_by_name;
};

// The ids that a name stands for. One that ends in "*" stands for every id that starts so.
Parsed<std::vector<std::string>> resolve_name(const Vocabulary& vocabulary,
                                              const std::string& name);

struct Waiver {
  std::vector<std::string> findings;
  std::string reason;
  std::string expires;  // The last day on which it holds: YYYY-MM-DD, in UTC.
};

struct Policy {
  std::vector<std::string> required;   // These must pass. No waiver changes that.
  std::vector<std::string> forbidden;  // These must not warn, fail or be unknown.
  std::optional<Status> fail_on;       // `warn` includes unknown.
  std::vector<Waiver> waivers;
};

Parsed<Policy> parse_policy(std::string_view bytes, const Vocabulary& vocabulary);

struct Violation {
  std::string finding;
  std::string rule;  // "require", "forbid" or "fail-on".
  std::string message;
};

// At most one violation for each finding. Notes the waivers in force in the findings they excuse,
// and adds a skipped finding for each requirement that has none.
std::vector<Violation> apply_policy(const Policy& policy, std::vector<Finding>& findings,
                                    std::string_view today);

}  // namespace ferrings::reports
