#pragma once

// Options, input and output that several commands share. Failures end the command.

#include <string>
#include <string_view>

#include <filesystem>
#include "ferrings/doctor/cli/command.h"
#include "ferrings/doctor/report_json.h"
#include "ferrings/probe/advisories/advisories.h"
#include "ferrings/probe/capabilities.h"
#include "ferrings/reports/json.h"
#include "ferrings/reports/time.h"
#include "ferrings/zcrx/gather.h"

namespace ferrings::cli {

Option json_option();
Option compact_option();
Option format_option(std::vector<std::string> formats);
Option output_option();
Option advisories_option();
Option interface_option();
Option rx_queue_option();
Option rx_buffer_size_option();
Option number_option(const char* name, std::string help, uint64_t min, uint64_t max);
Option ports_option(std::string help);
Option active_option();

// --json, or --compact, which implies it.
bool wants_json(const Arguments& arguments);
// From --format and those two; "text" by default.
std::string chosen_format(const Arguments& arguments);
// Whether the output goes to a terminal that wants colour.
bool wants_colour(const Arguments& arguments);
// To --output, atomically, or else to standard output.
void emit(const Arguments& arguments, std::string_view text);
// The same for another file. Missing folders are made.
void emit_to(const std::optional<std::string>& file, std::string_view text);
void emit_json(const Arguments& arguments, const reports::Json& json);
// One line to standard error.
void tell(std::string_view message);
// Atomically, and makes the folders above it.
Result<> write_with_folders(const std::filesystem::path& path, std::string_view text);

// At most 16 MiB. "-" is standard input.
std::string read_input(const std::string& path);
[[noreturn]] void reject_file(const std::string& path, const std::string& problem);

template <typename T>
T or_fail(Result<T> result) {
  if (!result) run_error(result.error().message());
  return std::move(*result);
}

// Reads a file with `parse`, which takes its bytes and returns a reports::Parsed.
template <typename Parse>
auto load(const std::string& path, Parse parse) {
  auto parsed = parse(read_input(path));
  if (!parsed) reject_file(path, parsed.error());
  return std::move(*parsed);
}

// The built-in advisories with those of --advisories, or else with the host's file.
AdvisoryFile chosen_advisories(const Arguments& arguments);
// From --interface, --rx-queue, --rx-buffer-size and --active.
ZcrxRequest zcrx_request(const Arguments& arguments);
// From FERRINGS_DISABLE.
FeatureSet disabled_features();
// Tries each feature in a child process, and assesses the chosen advisories.
doctor::ProbedHost probe_host(const Arguments& arguments);

// Such as 2026-12-25T06:00:00.000Z.
std::string iso_time_now();

}  // namespace ferrings::cli
