#include <nlohmann/json.hpp>

#include "ferrings/doctor/feeds/pruned_json.h"
#include "ferrings/doctor/feeds/readers.h"
#include "ferrings/probe/advisories/vendor_build.h"

namespace ferrings::feeds {
namespace {

// The ending of uname -r that a source package builds: "aws" for linux-aws-6.8.
std::string ubuntu_flavour(std::string_view package) {
  package.remove_prefix(sizeof "linux" - 1);
  const size_t last = package.rfind('-');
  if (last != std::string_view::npos && release_branch(package.substr(last + 1))) {
    package = package.substr(0, last);
  }
  for (const std::string_view ending : {"-edge", "-hwe"}) {
    if (package.ends_with(ending)) package.remove_suffix(ending.size());
  }
  return std::string(package.empty() ? "generic" : package.substr(1));
}

}  // namespace

bool read_ubuntu_osv(const reports::Json& record, Harvest& harvest) {
  constexpr std::string_view kPrefix = "UBUNTU-";
  // A USN lists its CVEs for all of its packages together, so it cannot tell which build fixed one.
  if (!record.contains("id") || !record["id"].is_string()) return false;
  const std::string source = text_in(record, "id");
  if (!source.starts_with(kPrefix)) return false;
  const std::string id = source.substr(kPrefix.size());
  harvest.supersede(id, "ubuntu");
  if (!text_in(record, "withdrawn").empty()) return true;

  for (const reports::Json& entry : list_in(record, "affected")) {
    const std::string package = text_in(object_in(entry, "package"), "name");
    if (package != "linux" && !package.starts_with("linux-")) continue;
    for (const reports::Json& range : list_in(entry, "ranges")) {
      for (const reports::Json& event : list_in(range, "events")) {
        // An entry without a fix says nothing: kernels that were never looked at have one too.
        const std::string fixed = text_in(event, "fixed");
        // Not a kernel, as with linux-firmware.
        if (!package_branch(fixed)) continue;
        harvest.add_fix(
            id, {.vendor = "ubuntu", .flavour = ubuntu_flavour(package), .source = source}, fixed);
      }
    }
  }
  return true;
}

}  // namespace ferrings::feeds
