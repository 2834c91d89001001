// A stable release of Debian keeps to one upstream branch, so statements are matched by branch.

#include <map>
#include <nlohmann/json.hpp>

#include "ferrings/doctor/feeds/pruned_json.h"
#include "ferrings/doctor/feeds/readers.h"
#include "ferrings/probe/advisories/vendor_build.h"

namespace ferrings::feeds {
namespace {

using reports::Json;

// The entries of the lists name a release without saying which kernel it has.
std::optional<KernelVersion> branch_of_codename(const std::string& codename) {
  static const std::map<std::string, KernelVersion> branches{
      {"buster", {4, 19}}, {"bullseye", {5, 10}}, {"bookworm", {6, 1}}, {"trixie", {6, 12}}};
  const auto found = branches.find(codename);
  return found == branches.end() ? std::nullopt : std::optional(found->second);
}

void read_tracked_release(const std::string& id, const Json& release, Harvest& harvest) {
  using enum VendorStatement::Status;
  VendorStatement statement{.vendor = "debian", .source = "security tracker"};
  const std::string status = text_in(release, "status");
  const std::string version = text_in(release, "fixed_version");
  if (status == "resolved" && version != "0") {
    if (!version.empty()) harvest.add_fix(id, statement, version);
    return;
  }
  statement.status = status == "resolved" ? not_affected
                     : status == "open"   ? affected
                                          : investigating;
  const Json& repositories = object_in(release, "repositories");
  for (const auto& repository : repositories.items()) {
    const std::string shipped = text_in(repositories, repository.key().c_str());
    statement.branch = package_branch(shipped);
    statement.release = package_release("debian", shipped);
    if (statement.branch) harvest.add(id, statement);
  }
}

void read_annotation(const std::string& id, const Json& annotation, VendorStatement statement,
                     Harvest& harvest) {
  using enum VendorStatement::Status;
  const std::string package = text_in(annotation, "Package");
  const std::string kind = text_in(annotation, "Kind");
  if (!is_debian_kernel(package)) return;
  if (kind == "fixed") return harvest.add_fix(id, statement, text_in(annotation, "Version"));
  // A note without a release is about unstable, whose branch at the time is not on record.
  statement.branch = branch_of_codename(text_in(annotation, "Release"));
  if (package != "linux" || !statement.branch) return;
  const bool open =
      kind == "unfixed" || kind == "no-dsa" || kind == "postponed" || kind == "ignored";
  statement.status = kind == "not-affected" ? not_affected : open ? affected : investigating;
  harvest.add(id, statement);
}

}  // namespace

bool is_debian_kernel(std::string_view package) {
  constexpr std::string_view kPrefix = "linux-";
  return package == "linux" ||
         (package.starts_with(kPrefix) && KernelVersion::parse(package.substr(kPrefix.size())));
}

bool read_debian_tracker(const Json& tracker, Harvest& harvest) {
  if (!tracker.contains("linux") || !tracker["linux"].is_object()) return false;
  for (const auto& package : tracker.items()) {
    if (!is_debian_kernel(package.key())) continue;
    for (const auto& entry : object_in(tracker, package.key().c_str()).items()) {
      harvest.supersede(entry.key(), "debian");
      for (const Json& release : object_in(entry.value(), "releases")) {
        read_tracked_release(entry.key(), release, harvest);
      }
    }
  }
  return true;
}

bool read_debian_entry(const Json& entry, Harvest& harvest) {
  if (!entry.contains("Header") || !entry.contains("Annotations")) return false;
  const std::string name = text_in(object_in(entry, "Header"), "ID");
  const bool is_cve = name.starts_with("CVE-");
  const Json& annotations = list_in(entry, "Annotations");
  std::set<std::string> ids{name};
  for (const Json& annotation : annotations) {
    for (const Json& bug : list_in(annotation, "Bugs")) {
      if (!is_cve && bug.is_string()) ids.insert(bug.get<std::string>());
    }
  }
  for (const std::string& id : ids) {
    if (!harvest.wants(id)) continue;
    for (const Json& annotation : annotations) {
      read_annotation(id, annotation,
                      {.vendor = "debian", .source = is_cve ? "security tracker" : name}, harvest);
    }
  }
  return true;
}

}  // namespace ferrings::feeds
