#include <fmt/core.h>

#include "ferrings/doctor/cli/common.h"
#include "ferrings/reports/text.h"

namespace ferrings::cli {
namespace {

std::string capabilities_text(const doctor::ProbedHost& probed) {
  std::vector<reports::Row> rows;
  for (const std::string& name : feature_names()) {
    const FeatureResult& result = probed.capabilities[*feature_named(name)];
    const char* answer = result.support == Support::no ? "no: " : "not tested: ";
    rows.push_back({name, result.support == Support::yes ? "yes" : answer + result.why.message()});
  }
  const bool works = probed.capabilities.has(Feature::io_uring);
  return fmt::format("ferrings " FERRINGS_VERSION " on Linux {}\n\n{}{}",
                     reports::printable(probed.host.kernel.release), reports::render_rows(rows),
                     works ? "" : "\n\"ferrings doctor\" names the cause and the fix.\n");
}

Exit run_capabilities(const Arguments& arguments) {
  const doctor::ProbedHost probed = probe_host(arguments);
  emit(arguments, wants_json(arguments) ? doctor::capabilities_report_json(
                                              probed, {iso_time_now(), arguments.flag("compact")})
                                        : capabilities_text(probed));
  return Exit::success;
}

}  // namespace

Command capabilities_command() {
  return {.name = "capabilities",
          .aliases = {"caps"},
          .summary = "Try each io_uring feature (the default command)",
          .description =
              "Each feature is used over loopback with the bytes checked, and is yes, "
              "no or not tested.",
          .options = {json_option(), compact_option(), output_option()},
          .run = run_capabilities};
}

}  // namespace ferrings::cli
