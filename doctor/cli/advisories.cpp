#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "ferrings/doctor/catalogue.h"
#include "ferrings/doctor/cli/common.h"
#include "ferrings/doctor/feeds/import.h"
#include "ferrings/doctor/report_json.h"
#include "ferrings/probe/advisories/host.h"
#include "ferrings/probe/advisories/vendor_build.h"
#include "ferrings/reports/text.h"

namespace ferrings::cli {
namespace {

namespace fs = std::filesystem;

std::vector<reports::Row> advisory_rows(std::span<const Assessment> assessments) {
  std::vector<reports::Row> rows;
  for (const Exposure exposure : {Exposure::unknown, Exposure::affected}) {
    for (const Assessment& assessment : assessments) {
      if (assessment.exposure != exposure || assessment.lacks_vendor_data) continue;
      const Advisory& advisory = *assessment.advisory;
      const bool stated = !assessment.authority.empty() && assessment.authority != "upstream";
      rows.push_back({fmt::format("{:8}  {}", exposure_name(exposure), advisory.id),
                      fmt::format("{}{}. {}Fix: {}", advisory.title,
                                  stated ? " (" + assessment.reason + ")" : "",
                                  assessment.blocks_zcrx() ? "Blocks ZCRX. " : "",
                                  doctor::advisory_fix(advisory, assessment.fix).text)});
    }
  }
  return rows;
}

std::string advisories_text(const AdvisoryFile& file, const KernelNames& kernel) {
  const KernelBase base = identify_kernel(kernel);
  const bool known = base.certainty != KernelBase::Certainty::unknown;
  const auto assessments = assess_advisories(file, base);
  std::vector<reports::Row> summary{
      {"Kernel", kernel.release},
      {"Base", (known ? base.version.to_string() : "unknown") + ": " + base.reason},
      doctor::advisory_row(file, assessments)};
  if (const auto waiting = std::ranges::find_if(assessments, &Assessment::lacks_vendor_data);
      waiting != assessments.end()) {
    summary.push_back(
        {"Vendor", fmt::format("The unknown ones need {}'s data for this kernel. Fix: {}",
                               vendor_title(base.build.vendor), waiting->fix)});
  }
  const std::vector<reports::Row> rows = advisory_rows(assessments);
  return reports::render_rows(summary) + (rows.empty() ? "" : "\n") + reports::render_rows(rows);
}

Exit run_advisories(const Arguments& arguments) {
  const AdvisoryFile file = chosen_advisories(arguments);
  const auto release = arguments.text("kernel");
  if (release && !release_branch(*release)) {
    usage_error(fmt::format(
        "--kernel takes a release as uname -r prints it, such as 6.12.40, not \"{}\"", *release));
  }
  const KernelNames kernel = release ? KernelNames{.release = *release} : read_kernel_names();
  emit(arguments,
       wants_json(arguments)
           ? doctor::advisories_json(file, kernel, {iso_time_now(), arguments.flag("compact")})
           : advisories_text(file, kernel));
  return Exit::success;
}

// The host's file need not exist yet, since this may be the import that makes it.
AdvisoryFile file_to_update(const Arguments& arguments) {
  const auto named = arguments.text("advisories");
  const std::string path = named.value_or(host_advisories_path());
  std::error_code error;
  if (!named && !fs::exists(path, error) && !error) return {};
  return load(path, parse_advisory_file);
}

Exit run_import(const Arguments& arguments) {
  const std::string now = iso_time_now();
  const auto result = feeds::import_feeds(arguments.operands, file_to_update(arguments),
                                          now.substr(0, now.find('T')));
  if (!result) usage_error(result.error());
  if (arguments.text("output") == host_advisories_path()) {
    std::error_code error;  // Writing then fails, and gives the cause.
    fs::create_directories(fs::path(host_advisories_path()).parent_path(), error);
  }
  emit(arguments, advisory_file_text(result->file));
  for (const std::string& note : result->notes) tell(note);
  return Exit::success;
}

}  // namespace

Command advisories_command() {
  return {.name = "advisories",
          .summary = "List the kernel advisories that apply, offline",
          .description =
              "Each is affected, not-affected or unknown. Text leaves out those that "
              "are not-affected.",
          .options = {{"kernel", Value::text, "RELEASE",
                       "Judge this release, as uname -r prints it, and not the running kernel"},
                      advisories_option(),
                      json_option(),
                      compact_option(),
                      output_option()},
          .examples = {"ferrings advisories --kernel 6.18.10 --json"},
          .run = run_advisories};
}

Command advisories_import_command() {
  return {.name = "advisories import",
          .summary = "Build an advisory file from the kernel's and vendors' records",
          .description =
              "Reads the kernel's CVE records, Ubuntu's OSV, Red Hat's and SUSE's CSAF, Debian's "
              "tracker JSON and Amazon's updateinfo.xml, from files, folders and archives. Merges "
              "them into the host's advisory file or the one given. Local corrections are kept.",
          .operands = {"PATH", Value::file, 1, SIZE_MAX},
          .options = {advisories_option(), output_option()},
          .examples =
              {"ferrings advisories import osv-all.tar.xz --output /etc/ferrings/advisories.json"},
          .run = run_import};
}

}  // namespace ferrings::cli
