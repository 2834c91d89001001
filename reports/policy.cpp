#include "ferrings/reports/policy.h"

#include <fmt/core.h>

#include <algorithm>

#include "ferrings/reports/text.h"

namespace ferrings::reports {
namespace {

constexpr int kSchemaVersion = 1;
constexpr size_t kListItemsMax = 1000;

bool contains(const std::vector<std::string>& ids, const std::string& id) {
  return std::ranges::find(ids, id) != ids.end();
}

std::vector<std::string> read_name(const Field& field, const Vocabulary& vocabulary) {
  auto ids = resolve_name(vocabulary, field.text());
  if (!ids) field.reject(ids.error());
  return std::move(*ids);
}

std::vector<std::string> read_names(const std::optional<Field>& list,
                                    const Vocabulary& vocabulary) {
  if (!list) return {};
  std::set<std::string> ids;
  for (const Field& item : list->items(kListItemsMax)) {
    for (std::string& id : read_name(item, vocabulary)) ids.insert(std::move(id));
  }
  return {ids.begin(), ids.end()};
}

Waiver read_waiver(const Field& field, const Vocabulary& vocabulary) {
  field.allow_only({"finding", "reason", "expires"});
  Waiver waiver{read_name(field.at("finding"), vocabulary), field.at("reason").text(),
                field.at("expires").date()};
  if (trimmed(waiver.reason).empty()) {
    field.at("reason").reject("a waiver needs a reason");
  }
  return waiver;
}

Policy read_policy(const Field& root, const Vocabulary& vocabulary) {
  root.require_schema_version(kSchemaVersion);
  root.allow_only(
      {"schemaVersion", "$schema", "description", "require", "forbid", "failOn", "waivers"});
  // A template's unset variable must not switch a rule off.
  for (const auto& [key, field] : root.members()) {
    if (!root.find(key)) field.reject("null is no value here; leave the key out");
  }
  Policy policy{.required = read_names(root.find("require"), vocabulary),
                .forbidden = read_names(root.find("forbid"), vocabulary)};
  if (const auto level = root.find("failOn")) {
    if (level->text() != "warn" && level->text() != "fail") {
      level->reject("expected \"warn\" or \"fail\"");
    }
    policy.fail_on = level->text() == "warn" ? Status::warn : Status::fail;
  }
  if (const auto waivers = root.find("waivers")) {
    for (const Field& item : waivers->items(kListItemsMax)) {
      policy.waivers.push_back(read_waiver(item, vocabulary));
    }
  }
  return policy;
}

const Waiver* latest_waiver(const Policy& policy, const std::string& id) {
  const Waiver* latest = nullptr;
  for (const Waiver& waiver : policy.waivers) {
    if (!contains(waiver.findings, id)) continue;
    if (latest == nullptr || waiver.expires > latest->expires) latest = &waiver;
  }
  return latest;
}

bool reaches(const Finding& finding, std::optional<Status> level) {
  if (!level || finding.optional) return false;
  return level == Status::warn ? finding.is_problem() : finding.status == Status::fail;
}

}  // namespace

Parsed<std::vector<std::string>> resolve_name(const Vocabulary& vocabulary,
                                              const std::string& name) {
  if (const auto found = vocabulary.ids.find(name); found != vocabulary.ids.end()) {
    return std::vector{found->second};
  }
  std::vector<std::string> known;
  std::vector<std::string> matches;
  for (const auto& [spelling, id] : vocabulary.ids) {
    known.push_back(spelling);
    if (name.ends_with('*') && spelling == id && !vocabulary.only_by_name.contains(id) &&
        id.starts_with(std::string_view(name).substr(0, name.size() - 1))) {
      matches.push_back(id);
    }
  }
  if (matches.empty()) return std::unexpected(unknown_name("feature or finding", name, known));
  return matches;
}

Parsed<Policy> parse_policy(std::string_view bytes, const Vocabulary& vocabulary) {
  return read_json(bytes, [&](const Field& root) { return read_policy(root, vocabulary); });
}

std::vector<Violation> apply_policy(const Policy& policy, std::vector<Finding>& findings,
                                    std::string_view today) {
  // Reports list findings, so a violation without one would show nowhere.
  for (const std::string& id : policy.required) {
    if (std::ranges::find(findings, id, &Finding::id) != findings.end()) continue;
    findings.push_back(
        {id, Status::skipped,
         fmt::format("this run does not check it; \"ferrings explain {}\" says what does", id)});
  }
  std::vector<Violation> violations;
  for (Finding& finding : findings) {
    const std::string_view status = status_name(finding.status);
    if (contains(policy.required, finding.id) && finding.status != Status::pass) {
      violations.push_back(
          {finding.id, "require", fmt::format("is required, but its status is {}", status)});
      continue;
    }
    if (!finding.is_problem()) continue;
    const Waiver* waiver = latest_waiver(policy, finding.id);
    if (waiver != nullptr && waiver->expires >= today) {
      finding.waiver = fmt::format("{} (until {})", waiver->reason, waiver->expires);
      continue;
    }
    const std::string lapsed =
        waiver != nullptr ? "; its waiver expired on " + waiver->expires : "";
    if (contains(policy.forbidden, finding.id)) {
      violations.push_back({finding.id, "forbid",
                            fmt::format("is forbidden, and its status is {}{}", status, lapsed)});
    } else if (reaches(finding, policy.fail_on)) {
      violations.push_back({finding.id, "fail-on",
                            fmt::format("has the status {}, and the gate fails on {}{}", status,
                                        status_name(*policy.fail_on), lapsed)});
    }
  }
  return violations;
}

}  // namespace ferrings::reports
