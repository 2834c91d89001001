#include "ferrings/doctor/seccomp_profile.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace ferrings::doctor {
namespace {

using reports::Field;
using reports::Json;
using Names = std::vector<std::string>;

bool allows(const Field& action) {
  if (!action.text().starts_with("SCMP_ACT_")) {
    action.reject("expected a seccomp action, such as SCMP_ACT_ERRNO");
  }
  return action.text() == "SCMP_ACT_ALLOW" || action.text() == "SCMP_ACT_LOG";
}

bool is_conditional(const Field& rule) {
  return std::ranges::any_of(std::array{"args", "includes", "excludes"}, [&](const char* key) {
    const auto condition = rule.find(key);
    return condition && !condition->json().empty();
  });
}

}  // namespace

// Old profiles give one "name" to a rule.
Names calls_of_rule(const Field& rule) {
  const auto list = rule.find("names");
  if (!list) return {rule.at("name").text()};
  Names names;
  for (const Field& name : list->items()) names.push_back(name.text());
  return names;
}

Json with_io_uring(const Field& root) {
  const Names calls{"io_uring_setup", "io_uring_enter", "io_uring_register"};
  const auto is_io_uring = [&](const std::string& name) {
    return std::ranges::count(calls, name) != 0;
  };
  Names missing = allows(root.at("defaultAction")) ? Names() : calls;
  Json rules = Json::array();
  const auto old_rules = root.find("syscalls");
  for (const Field& rule : old_rules ? old_rules->items() : std::vector<Field>()) {
    Names names = calls_of_rule(rule);
    Json kept = rule.json();
    if (!allows(rule.at("action"))) {
      // A rule that refuses a call by name could win over the new one.
      if (std::erase_if(names, is_io_uring) > 0) {
        if (names.empty()) continue;
        kept["names"] = names;
      }
    } else if (!is_conditional(rule)) {
      for (const std::string& name : names) std::erase(missing, name);
    }
    rules.push_back(std::move(kept));
  }
  if (!missing.empty()) rules.push_back({{"names", missing}, {"action", "SCMP_ACT_ALLOW"}});
  Json profile = root.json();
  if (old_rules || !rules.empty()) profile["syscalls"] = std::move(rules);
  return profile;
}

reports::Parsed<std::string> allow_io_uring(std::string_view profile, bool compact) {
  return reports::read_json(
      profile, [&](const Field& root) { return reports::json_text(with_io_uring(root), compact); });
}

}  // namespace ferrings::doctor
