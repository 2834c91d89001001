// Policies as users write them.

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "ferrings/reports/policy.h"
#include "ferrings/reports/text.h"
#include "ferrings/reports/time.h"

namespace ferrings::reports {
namespace {

constexpr int kSchemaVersion = 1;
constexpr size_t kListItemsMax = 1000;

// Kernels have far more flaws than any list here, and a near miss of a number is another flaw.
bool names_an_advisory(std::string_view name) {
  if (name.starts_with("advisory.")) return !name.ends_with('*');
  return name.starts_with("CVE-") && name.find_first_not_of("0123456789-", 3) == std::string::npos;
}

// A template's unset variable must not switch a rule off, or widen a waiver.
void refuse_nulls(const Field& object) {
  for (const auto& [key, field] : object.members()) {
    if (field.json().is_null()) field.reject("null is no value here; leave the key out");
  }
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

std::vector<Field> one_or_more(const std::optional<Field>& field) {
  if (!field) return {};
  std::vector<Field> items =
      field->json().is_array() ? field->items(kListItemsMax) : std::vector{*field};
  if (items.empty()) field->reject("an empty list matches nothing; leave the key out to match all");
  return items;
}

std::vector<std::string> read_patterns(const std::optional<Field>& field) {
  std::vector<std::string> patterns;
  for (const Field& item : one_or_more(field)) {
    patterns.emplace_back(trimmed(item.text()));
    if (patterns.back().empty()) item.reject("a pattern may not be blank");
  }
  return patterns;
}

std::vector<std::string> read_vendors(const std::optional<Field>& field,
                                      const Vocabulary& vocabulary) {
  std::vector<const char*> known;
  known.reserve(vocabulary.vendors.size());
  for (const std::string& vendor : vocabulary.vendors) known.push_back(vendor.c_str());
  std::vector<std::string> vendors;
  for (const Field& item : one_or_more(field)) vendors.emplace_back(known[item.choice(known)]);
  return vendors;
}

void read_waiver(const Field& field, const Vocabulary& vocabulary, Policy& policy) {
  field.allow_only({"finding", "reason", "expires", "owner", "ticket", "host", "kernel", "vendor"});
  refuse_nulls(field);
  Waiver waiver{.reason = field.at("reason").text(),
                .expires = field.at("expires").date(),
                .owner = field.text_at("owner"),
                .ticket = field.text_at("ticket"),
                .hosts = read_patterns(field.find("host")),
                .kernels = read_patterns(field.find("kernel")),
                .vendors = read_vendors(field.find("vendor"), vocabulary)};
  if (trimmed(waiver.reason).empty()) field.at("reason").reject("a waiver needs a reason");
  const std::string name = field.at("finding").text();
  if (names_an_advisory(name) && !vocabulary.ids.contains(name)) {
    policy.notes.push_back(
        fmt::format("the waiver for {} is unused: no such advisory is listed", name));
    return;
  }
  waiver.findings = read_name(field.at("finding"), vocabulary);
  policy.waivers.push_back(std::move(waiver));
}

std::optional<std::chrono::seconds> read_age(const std::optional<Field>& field) {
  if (!field) return std::nullopt;
  const auto age = field->json().is_string() ? parse_age(field->text()) : std::nullopt;
  if (!age) field->reject(R"(expected an age such as "30m", "12h" or "7d")");
  return age;
}

// The lower ends of CVSS 3.1's ratings.
double read_severity(const Field& field) {
  constexpr std::array kNames{"low", "medium", "high", "critical"};
  constexpr std::array kScores{0.1, 4.0, 7.0, 9.0};
  if (field.json().is_string()) return kScores.at(field.choice(kNames));
  if (field.number() < 0 || field.number() > 10) field.reject("expected a CVSS score from 0 to 10");
  return field.number();
}

CertificateRules read_certificate_rules(const Field& field) {
  constexpr std::array kProfiles{"zcrx", "default"};
  constexpr std::array kScopes{"host", "model"};
  field.allow_only({"maxAge", "profile", "physical", "signed", "scope"});
  refuse_nulls(field);
  const auto profile = field.find("profile");
  const auto scope = field.find("scope");
  return {.age_max = read_age(field.find("maxAge")),
          .profile = profile ? kProfiles.at(profile->choice(kProfiles)) : "",
          .physical = field.flag_at("physical"),
          .is_signed = field.flag_at("signed"),
          .covers_model = scope && scope->choice(kScopes) == 1};
}

Policy read_policy(const Field& root, const Vocabulary& vocabulary) {
  root.require_schema_version(kSchemaVersion);
  root.allow_only({"schemaVersion", "$schema", "description", "require", "forbid", "failOn",
                   "waivers", "minSeverity", "maxReportAge", "certificate"});
  refuse_nulls(root);
  Policy policy{.required = read_names(root.find("require"), vocabulary),
                .forbidden = read_names(root.find("forbid"), vocabulary),
                .report_age_max = read_age(root.find("maxReportAge"))};
  for (const Field& item :
       policy.forbidden.empty() ? std::vector<Field>{} : root.at("forbid").items(kListItemsMax)) {
    const auto named = vocabulary.ids.find(item.text());
    if (named != vocabulary.ids.end()) policy.forbidden_by_name.insert(named->second);
  }
  if (const auto level = root.find("failOn")) {
    if (level->text() != "warn" && level->text() != "fail") {
      level->reject("expected \"warn\" or \"fail\"");
    }
    policy.fail_on = level->text() == "warn" ? Status::warn : Status::fail;
  }
  if (const auto least = root.find("minSeverity")) policy.cvss_min = read_severity(*least);
  if (const auto rules = root.find("certificate"))
    policy.certificate = read_certificate_rules(*rules);
  if (const auto waivers = root.find("waivers")) {
    for (const Field& item : waivers->items(kListItemsMax)) read_waiver(item, vocabulary, policy);
  }
  return policy;
}

}  // namespace

Parsed<std::vector<std::string>> resolve_name(const Vocabulary& vocabulary,
                                              const std::string& name) {
  if (const auto found = vocabulary.ids.find(name); found != vocabulary.ids.end()) {
    return std::vector{found->second};
  }
  if (names_an_advisory(name)) {
    return std::unexpected(
        fmt::format("{} is not among the advisories in use; add it with --advisories", name));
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

}  // namespace ferrings::reports
