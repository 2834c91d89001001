#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "ferrings/doctor/catalogue.h"
#include "ferrings/doctor/cli/common.h"
#include "ferrings/doctor/report_json.h"
#include "ferrings/probe/advisories/host.h"
#include "ferrings/probe/advisories/import.h"
#include "ferrings/reports/text.h"

namespace ferrings::cli {
namespace {

namespace fs = std::filesystem;

std::string advisories_text(const AdvisoryFile& file, const KernelNames& kernel) {
  const KernelBase base = identify_kernel(kernel);
  const bool known = base.certainty != KernelBase::Certainty::unknown;
  const auto assessments = assess_advisories(file, base);
  std::vector<reports::Row> rows;
  for (const Exposure exposure : {Exposure::unknown, Exposure::affected}) {
    for (const Assessment& assessment : assessments) {
      if (assessment.exposure != exposure) continue;
      const Advisory& advisory = *assessment.advisory;
      rows.push_back({fmt::format("{:8}  {}", exposure_name(exposure), advisory.id),
                      fmt::format("{}. {}Fix: {}", advisory.title,
                                  assessment.blocks_zcrx() ? "Blocks ZCRX. " : "",
                                  doctor::advisory_fix(advisory, assessment.fixed_in).text)});
    }
  }
  return reports::render_rows(
             {{"Kernel", kernel.release},
              {"Base", (known ? base.version.to_string() : "unknown") + ": " + base.reason},
              doctor::advisory_row(file, assessments)}) +
         (rows.empty() ? "" : "\n") + reports::render_rows(rows);
}

Exit run_advisories(const Arguments& arguments) {
  const AdvisoryFile file = chosen_advisories(arguments);
  const auto release = arguments.text("kernel");
  const KernelNames kernel = release ? KernelNames{.release = *release} : read_kernel_names();
  emit(arguments,
       wants_json(arguments)
           ? doctor::advisories_json(file, kernel, {iso_time_now(), arguments.flag("compact")})
           : advisories_text(file, kernel));
  return Exit::success;
}

std::vector<fs::path> record_paths(const std::string& folder) {
  std::vector<fs::path> paths;
  std::error_code error;
  for (fs::recursive_directory_iterator at(folder, error), end; !error && at != end;
       at.increment(error)) {
    const std::string name = at->path().filename();
    if (name.starts_with("CVE-") && name.ends_with(".json")) paths.push_back(at->path());
  }
  if (error) reject_file(folder, error.message());
  if (paths.empty()) reject_file(folder, "there is no CVE-*.json file in it");
  std::ranges::sort(paths);
  return paths;
}

Exit run_import(const Arguments& arguments) {
  const AdvisoryFile base = chosen_advisories(arguments);
  const std::string& folder = arguments.operands[0];
  std::vector<CveRecord> records;
  for (const fs::path& path : record_paths(folder)) {
    CveRecord record = load(path, parse_cve_record);
    // The kernel's repository moves a rejected record without changing it.
    const fs::path inside = path.lexically_relative(folder);
    if (std::find(inside.begin(), inside.end(), "rejected") != inside.end()) record.rejected = true;
    if (record.concerns_io_uring() ||
        std::ranges::count(base.advisories, record.id, &Advisory::id) != 0) {
      records.push_back(std::move(record));
    }
  }
  const std::string now = iso_time_now();
  const Import result = import_advisories(base, std::move(records), now.substr(0, now.find('T')));
  emit(arguments, advisory_file_text(result.file));
  for (const std::string& note : result.notes) tell(note);
  return Exit::success;
}

}  // namespace

Command advisories_command() {
  return {.name = "advisories",
          .summary = "List the kernel advisories that apply, offline",
          .description =
              "Each is affected, not-affected or unknown. Text leaves out those that "
              "are not-affected.",
          .options = {{"kernel", Value::text_or_blank, "RELEASE",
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
          .summary = "Build an advisory file from the kernel's CVE records",
          .description =
              "Reads every CVE-*.json under DIR, in CVE JSON 5, and merges those about io_uring "
              "into the built-in file or the one given. Local corrections are kept.",
          .operands = {"DIR", Value::folder, 1, 1},
          .options = {advisories_option(), output_option()},
          .examples = {"ferrings advisories import vulns/cve --output advisories.json"},
          .run = run_import};
}

}  // namespace ferrings::cli
