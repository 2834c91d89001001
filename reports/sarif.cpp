#include "ferrings/reports/sarif.h"

#include <fmt/core.h>

#include <cctype>
#include <nlohmann/json.hpp>
#include <set>

#include "ferrings/reports/json.h"
#include "ferrings/reports/text.h"

namespace ferrings::reports {
namespace {

// In a message, brackets would make a link and braces a placeholder.
Json sarif_message(std::string_view text) {
  std::string plain;
  for (const char letter : printable(text)) {
    if (letter == '[' || letter == ']' || letter == '\\') plain += '\\';
    if (letter == '{' || letter == '}') plain += letter;
    plain += letter;
  }
  return {{"text", plain}};
}

std::string uri_of(std::string_view path) {
  std::string uri = path.starts_with('/') ? "file://" : "";
  for (const char letter : path) {
    const auto byte = static_cast<unsigned char>(letter);
    const bool plain = std::isalnum(byte) != 0 || std::string_view("/-._~").contains(letter);
    uri += plain ? std::string(1, letter) : fmt::format("%{:02X}", byte);
  }
  return uri;
}

Json rule_of(const Finding& finding) {
  Json rule{{"id", finding.id},
            {"shortDescription", sarif_message(finding.id)},
            {"help", sarif_message("Run: ferrings explain " + finding.id)}};
  if (finding.id.starts_with("advisory.")) rule["properties"]["tags"] = {"security"};
  if (finding.cvss) rule["properties"]["security-severity"] = fmt::format("{:.1f}", *finding.cvss);
  return rule;
}

}  // namespace

std::string render_sarif(std::span<const SarifResult> results, const std::string& version,
                         const std::string& place) {
  const Json location{
      {"physicalLocation",
       {{"artifactLocation", {{"uri", uri_of(place)}}}, {"region", {{"startLine", 1}}}}}};
  Json rules = Json::array();
  Json listed = Json::array();
  std::set<std::string> ids;
  for (const SarifResult& result : results) {
    const Finding& finding = *result.finding;
    if (ids.insert(finding.id).second) rules.push_back(rule_of(finding));
    // GitHub tells alerts apart by this key alone, and all of ours are on one line.
    const Json fingerprints{
        {"primaryLocationLineHash", finding.id + " " + printable(result.subject)}};
    listed.push_back({{"ruleId", finding.id},
                      {"level", result.fails             ? "error"
                                : finding.waiver.empty() ? "warning"
                                                         : "note"},
                      {"message", sarif_message(result.message)},
                      {"locations", Json::array({location})},
                      {"partialFingerprints", fingerprints}});
    if (finding.waiver.empty()) continue;
    listed.back()["suppressions"] =
        Json::array({{{"kind", "external"}, {"justification", printable(finding.waiver)}}});
  }
  const Json run{
      {"tool", {{"driver", {{"name", "ferrings"}, {"version", version}, {"rules", rules}}}}},
      {"results", listed}};
  return json_text({{"version", "2.1.0"}, {"runs", Json::array({run})}}, false);
}

}  // namespace ferrings::reports
