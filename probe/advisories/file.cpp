// Advisories to and from JSON.

#include <fmt/core.h>

#include <algorithm>
#include <cassert>
#include <nlohmann/json.hpp>
#include <set>

#include "ferrings/probe/advisories/advisories.h"
#include "ferrings/reports/text.h"

namespace ferrings {
namespace {

using reports::Field;
using reports::Json;

constexpr int kSchemaVersion = 2;
constexpr size_t kAdvisoriesMax = 4000;
constexpr std::string_view kBuiltIn =
#include "built_in_advisories.inc"
    ;

KernelVersion read_version(const Field& field) {
  const auto version = KernelVersion::parse(field.text());
  if (!version) field.reject("expected a version such as 6.12, 6.12.40 or 7.4-rc1");
  return *version;
}

std::optional<KernelVersion> find_version(const Field& parent, std::string_view key) {
  const auto field = parent.find(key);
  return field ? std::optional(read_version(*field)) : std::nullopt;
}

// A fix that is a vendor's version goes to `statements`. It says nothing about other kernels of
// that branch, so for them the range runs to the branch's end.
std::optional<KernelVersion> read_range_end(const Field& range,
                                            std::vector<VendorStatement>& statements) {
  const auto fixed = range.find("fixed");
  if (!fixed) return std::nullopt;
  if (const auto version = KernelVersion::parse(fixed->text())) return version;
  const auto statement = statement_fixed_in(fixed->text());
  if (!statement) fixed->reject("expected a version such as 6.12.40, 7.4-rc1 or 6.8.0-52");
  statements.push_back(*statement);
  return KernelVersion{statement->branch->major, statement->branch->minor + 1};
}

std::vector<VersionRange> read_ranges(const Field& list, std::vector<VendorStatement>& statements) {
  std::vector<VersionRange> ranges;
  for (const Field& item : list.items(kRangesMax)) {
    item.allow_only({"introduced", "fixed"});
    const VersionRange range{read_version(item.at("introduced")), read_range_end(item, statements)};
    if (range.fixed && *range.fixed <= range.introduced) {
      item.reject("\"fixed\" must come after \"introduced\"");
    }
    ranges.push_back(range);
  }
  if (ranges.empty()) list.reject("expected at least one range");
  std::ranges::stable_sort(ranges, {}, &VersionRange::introduced);
  return ranges;
}

std::string read_id(const Field& field) {
  std::string id = field.text();
  const auto allowed = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '-' || letter == '_' || letter == '.';
  };
  if (id.empty() || !std::ranges::all_of(id, allowed)) {
    field.reject("an id is made of letters, digits, \"-\", \"_\" and \".\"");
  }
  if (id == kVendorDataName) field.reject("this id is taken");
  return id;
}

OwnKeys read_own_keys(const Field& object, std::initializer_list<std::string> known) {
  object.refuse_misspellings(known);
  OwnKeys keys;
  for (const auto& [name, field] : object.members()) {
    if (std::ranges::count(known, name) == 0) keys.emplace_back(name, field.json().dump());
  }
  return keys;
}

OwnKeys read_own_root_keys(const Field& root) {
  OwnKeys keys = read_own_keys(root, {"schemaVersion", "compiled", "coverage", "advisories"});
  std::erase_if(keys, [](auto& key) { return key.first == "vendors" || key.first == "withdrawn"; });
  if (const auto version = root.find("schemaVersion"); version && version->integer() > 1) {
    root.refuse_misspellings({"vendors", "withdrawn"});
  }
  // A file of version 1 may have a "vendor", which a later one would be refused for.
  for (auto& [name, value] : keys) {
    if (reports::is_slip_for(name, "vendors") || reports::is_slip_for(name, "withdrawn")) {
      name.insert(0, "version-1-");
    }
  }
  return keys;
}

Advisory read_advisory(const Field& field, std::vector<VendorStatement>& statements) {
  OwnKeys own_keys = read_own_keys(
      field, {"id", "title", "component", "path", "condition", "feature", "cvss_v3_1",
              "introduced_mainline", "fixed_mainline", "ranges", "pinned", "note", "source"});
  if (field.find("vendors")) field.at("vendors").reject("this belongs at the top of the file");
  Advisory advisory{.id = read_id(field.at("id")),
                    .title = field.text_at("title"),
                    .component = field.text_at("component"),
                    .condition = field.text_at("condition"),
                    .introduced_mainline = find_version(field, "introduced_mainline"),
                    .fixed_mainline = find_version(field, "fixed_mainline"),
                    .ranges = read_ranges(field.at("ranges"), statements),
                    .pinned = field.flag_at("pinned"),
                    .note = field.text_at("note"),
                    .own_keys = std::move(own_keys)};
  if (advisory.title.empty()) advisory.title = advisory.id;
  // A condition lifts the block on ZCRX, which a blank left in a template must not do.
  if (reports::trimmed(advisory.condition).empty()) advisory.condition = {};
  const std::string path = field.at("path").text();
  if (path != "default" && path != "zcrx" && path != "zcrx-netkit") {
    field.at("path").reject("expected \"default\", \"zcrx\" or \"zcrx-netkit\"");
  }
  advisory.zcrx = path != "default";
  if (path == "zcrx-netkit" && advisory.condition.empty()) advisory.condition = "queue leasing";
  if (const auto name = field.find("feature")) {
    advisory.feature = feature_named(name->text());
    if (!advisory.feature) {
      name->reject(reports::unknown_name("feature", name->text(), feature_names()));
    }
  }
  if (const auto score = field.find("cvss_v3_1")) advisory.cvss = score->number();
  if (const auto sources = field.find("source")) {
    for (const Field& source : sources->items()) advisory.sources.push_back(source.text());
  }
  return advisory;
}

AdvisoryFile read_advisory_file(const Field& root) {
  root.require_schema_version(kSchemaVersion);
  OwnKeys own_keys = read_own_root_keys(root);
  AdvisoryFile file{.compiled = root.at("compiled").date(),
                    .coverage = root.text_at("coverage"),
                    .own_keys = std::move(own_keys)};
  std::set<std::string> ids;
  for (const Field& item : root.at("advisories").items(kAdvisoriesMax)) {
    std::vector<VendorStatement> statements;
    file.advisories.push_back(read_advisory(item, statements));
    const std::string& id = file.advisories.back().id;
    if (!ids.insert(id).second) item.at("id").reject("this id is taken");
    if (!statements.empty()) file.statements[id] = std::move(statements);
  }
  if (const auto vendors = root.find("vendors")) {
    const auto lists = vendors->members();
    if (lists.size() > kAdvisoriesMax) {
      vendors->reject(fmt::format("more than {} advisories", kAdvisoriesMax));
    }
    for (const auto& [id, list] : lists) {
      std::vector<VendorStatement>& statements = file.statements[id];
      for (const Field& item : list.items(kStatementsMax - statements.size())) {
        statements.push_back(read_statement(item));
      }
    }
  }
  if (const auto withdrawn = root.find("withdrawn")) {
    for (const Field& item : withdrawn->items(kAdvisoriesMax)) {
      if (ids.contains(item.text())) item.reject("this file also lists that advisory");
      file.withdrawn.insert(read_id(item));
    }
  }
  return file;
}

void put_text(Json& object, const char* key, const std::string& text) {
  if (!text.empty()) object[key] = text;
}

void put_version(Json& object, const char* key, const std::optional<KernelVersion>& version) {
  if (version) object[key] = version->to_string();
}

void put_own_keys(Json& object, const OwnKeys& keys) {
  for (const auto& [name, value] : keys) object[name] = Json::parse(value);
}

void put_description(Json& object, const Advisory& advisory) {
  object["title"] = advisory.title;
  put_text(object, "component", advisory.component);
  object["path"] = advisory.zcrx ? "zcrx" : "default";
  put_text(object, "condition", advisory.condition);
  if (advisory.feature) object["feature"] = feature_name(*advisory.feature);
}

Json advisory_json(const Advisory& advisory) {
  Json object{{"id", advisory.id}};
  put_description(object, advisory);
  if (advisory.cvss) object["cvss_v3_1"] = *advisory.cvss;
  put_version(object, "introduced_mainline", advisory.introduced_mainline);
  put_version(object, "fixed_mainline", advisory.fixed_mainline);
  for (const VersionRange& range : advisory.ranges) {
    Json item{{"introduced", range.introduced.to_string()}};
    put_version(item, "fixed", range.fixed);
    object["ranges"].push_back(std::move(item));
  }
  if (advisory.pinned) object["pinned"] = true;
  put_text(object, "note", advisory.note);
  object["source"] = advisory.sources;
  put_own_keys(object, advisory.own_keys);
  return object;
}

}  // namespace

reports::Parsed<AdvisoryFile> parse_advisory_file(std::string_view bytes) {
  return reports::read_json(bytes, read_advisory_file);
}

std::string advisory_file_text(const AdvisoryFile& file) {
  Json root{{"schemaVersion", kSchemaVersion},
            {"compiled", file.compiled},
            {"coverage", file.coverage},
            {"advisories", Json::array()}};
  for (const Advisory& advisory : file.advisories) {
    root["advisories"].push_back(advisory_json(advisory));
  }
  if (!file.withdrawn.empty()) root["withdrawn"] = file.withdrawn;
  for (const auto& [id, statements] : file.statements) {
    for (const VendorStatement& statement : statements) {
      root["vendors"][id].push_back(statement_json(statement));
    }
  }
  put_own_keys(root, file.own_keys);
  return reports::json_text(root, false);
}

const AdvisoryFile& built_in_advisories() {
  static const auto file = parse_advisory_file(kBuiltIn);
  assert(file);
  return *file;
}

AdvisoryFile with_built_in_advisories(AdvisoryFile own) {
  const AdvisoryFile& built_in = built_in_advisories();
  std::vector<Advisory> all;
  for (const Advisory& advisory : built_in.advisories) {
    if (!own.withdrawn.contains(advisory.id)) all.push_back(advisory);
  }
  const auto built_in_count = std::ssize(all);
  for (Advisory& advisory : own.advisories) {
    const auto end = all.begin() + built_in_count;
    if (const auto same = std::ranges::find(all.begin(), end, advisory.id, &Advisory::id);
        same != end) {
      *same = std::move(advisory);
    } else {
      all.push_back(std::move(advisory));
    }
  }
  own.advisories = std::move(all);
  own.coverage += fmt::format("{}With the built-in list of {}. {}", own.coverage.empty() ? "" : " ",
                              built_in.compiled, built_in.coverage);
  // Not an error, or an upgrade that drops a rejected advisory would stop servers.
  for (const auto& [id, statements] : own.statements) {
    if (std::ranges::count(own.advisories, id, &Advisory::id) != 0) continue;
    own.coverage +=
        fmt::format(" The statements about {} are unused: no advisory has that id.", id);
  }
  return own;
}

Json advisory_data_json(const AdvisoryFile& file, const KernelBase& kernel) {
  Json base{{"certainty", certainty_name(kernel.certainty)}, {"reason", kernel.reason}};
  if (kernel.certainty != KernelBase::Certainty::unknown) {
    base["version"] = kernel.version.to_string();
  }
  put_text(base, "vendor", kernel.build.vendor);
  if (!kernel.build.vendor.empty()) put_text(base, "vendorVersion", kernel.build.version);
  return {{"compiled", file.compiled},
          {"coverage", file.coverage},
          {"records", file.advisories.size()},
          {"kernelBase", base}};
}

Json assessments_json(std::span<const Assessment> assessments) {
  Json list = Json::array();
  for (const Assessment& assessment : assessments) {
    const Advisory& advisory = *assessment.advisory;
    Json item{{"id", advisory.id}, {"status", exposure_name(assessment.exposure)}};
    put_description(item, advisory);
    if (advisory.cvss) item["cvss"] = *advisory.cvss;
    item["reason"] = assessment.reason;
    put_text(item, "authority", assessment.authority);
    put_text(item, "fixedIn", assessment.fixed_in);
    put_text(item, "fix", assessment.fix);
    item["blocksZcrx"] = assessment.blocks_zcrx();
    put_text(item, "note", advisory.note);
    list.push_back(std::move(item));
  }
  return list;
}

}  // namespace ferrings
