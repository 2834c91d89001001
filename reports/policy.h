#pragma once

// What a host must meet, and the pure judgement of its findings against that.

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <chrono>
#include "ferrings/reports/finding.h"
#include "ferrings/reports/json.h"

namespace ferrings::reports {

struct Vocabulary {
  // Each name that a user may type, and the id of the finding that it stands for.
  std::map<std::string, std::string> ids;
  // Ids that a star leaves out, since an ordinary run does not check them.
  std::set<std::string> only_by_name;
  std::vector<std::string> vendors;
};

// The ids that a name stands for. One that ends in "*" stands for every id that starts so.
Parsed<std::vector<std::string>> resolve_name(const Vocabulary& vocabulary,
                                              const std::string& name);

// Whom a waiver is asked about, and when.
struct Subject {
  std::string host;
  std::string kernel;
  std::string vendor;
  std::string today;  // YYYY-MM-DD, in UTC.
};

struct Waiver {
  std::vector<std::string> findings;
  std::string reason;
  std::string expires;  // The last day on which it holds: YYYY-MM-DD, in UTC.
  std::string owner;
  std::string ticket;
  // It holds where each of these is empty or has a match. Hosts and kernels are shell patterns.
  std::vector<std::string> hosts;
  std::vector<std::string> kernels;
  std::vector<std::string> vendors;

  [[nodiscard]] bool covers(const Subject& subject) const;
};

struct CertificateRules {
  std::optional<std::chrono::seconds> age_max;
  std::string profile;  // "zcrx" or "default"; empty for either.
  bool physical = false;
  bool is_signed = false;
  bool covers_model =
      false;  // It holds for every host of the same NIC, firmware, driver and kernel.
};

struct Policy {
  std::vector<std::string> required;   // These must pass. No waiver changes that.
  std::vector<std::string> forbidden;  // These must not warn, fail or be unknown.
  std::optional<Status> fail_on;       // `warn` includes unknown.
  std::vector<Waiver> waivers;
  double cvss_min = 0;  // An advisory with a lower score breaks only a rule that names it.
  std::set<std::string> forbidden_by_name;
  std::optional<std::chrono::seconds> report_age_max;
  std::optional<CertificateRules> certificate;
  std::vector<std::string> notes;  // Such as that a waiver is unused.

  [[nodiscard]] bool asks_for_nothing() const {
    return required.empty() && forbidden.empty() && !fail_on && !certificate;
  }
};

Parsed<Policy> parse_policy(std::string_view bytes, const Vocabulary& vocabulary);

struct Violation {
  std::string finding;
  std::string rule;  // "require", "forbid" or "fail-on".
  std::string message;
};

// Whether `forbid` or `failOn` objects to the finding, waivers aside.
bool objects_to(const Policy& policy, const Finding& finding);

// At most one violation for each finding. Notes the waivers in force in the findings they excuse,
// and adds a skipped finding for each requirement that has none. The `implied` ids are required
// too.
std::vector<Violation> apply_policy(const Policy& policy, std::vector<Finding>& findings,
                                    const Subject& subject,
                                    const std::vector<std::string>& implied = {});

}  // namespace ferrings::reports
