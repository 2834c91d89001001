#include "ferrings/doctor/cli/common.h"
#include "ferrings/doctor/report_json.h"

namespace ferrings::cli {
namespace {

constexpr size_t kReportsMax = 100000;

Exit run_compare(const Arguments& arguments) {
  const std::string format = chosen_format(arguments);
  std::vector<reports::HostSummary> hosts;
  hosts.reserve(arguments.operands.size());
  for (const std::string& path : arguments.operands) {
    hosts.push_back(load(
        path, [&](std::string_view bytes) { return reports::parse_host_summary(bytes, path); }));
  }
  const reports::Comparison comparison = reports::compare_hosts(std::move(hosts));
  if (format == "json") {
    emit(arguments,
         doctor::comparison_json(comparison, {iso_time_now(), arguments.flag("compact")}));
  } else {
    emit(arguments, format == "markdown" ? render_markdown(comparison) : render_text(comparison));
  }
  return Exit::success;
}

}  // namespace

Command compare_command() {
  return {.name = "compare",
          .summary = "Show saved reports as a feature-by-host matrix, and what differs",
          .description =
              "Takes the JSON reports of doctor or capabilities. With more than six "
              "hosts, those with the same features share a column.",
          .operands = {"REPORT.json", Value::file, 1, kReportsMax},
          .options = {format_option({"text", "json", "markdown"}), json_option(), compact_option(),
                      output_option()},
          .examples = {"ferrings compare reports/*.json"},
          .run = run_compare};
}

}  // namespace ferrings::cli
