#include "ferrings/doctor/cli/common.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>
#include <ctime>

#include <algorithm>
#include "ferrings/doctor/observe.h"
#include "ferrings/probe/advisories/host.h"
#include "ferrings/probe/kernel/file.h"
#include "ferrings/reports/text.h"

namespace ferrings::cli {
namespace {

std::optional<std::string> unless_standard_output(const std::optional<std::string>& path) {
  // Replacing the file behind /dev/stdout would lose what the shell has appended to it.
  if (path == "-" || path == "/dev/stdout") return std::nullopt;
  return path;
}

std::optional<std::string> output_file(const Arguments& arguments) {
  return unless_standard_output(arguments.text("output"));
}

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace

Option json_option() {
  return {.name = "json", .help = "Print JSON"};
}

Option compact_option() {
  return {.name = "compact", .help = "Print JSON on one line"};
}

Option format_option(std::vector<std::string> formats) {
  return {"format", Value::choice, "FORMAT", "The report's format", {}, std::move(formats)};
}

Option output_option() {
  return {"output", Value::file, "FILE", "Write to FILE, atomically", {"-o"}};
}

Option advisories_option() {
  return {"advisories", Value::file, "FILE", "Add this advisory file to the built-in advisories"};
}

Option interface_option() {
  return {"interface",
          Value::interface,
          "NAME",
          "The interface for zero-copy receive (default: the first that is set up, or up)",
          {"-i", "--interface-name"}};
}

Option rx_queue_option() {
  return {"rx-queue", Value::number, "N",
          "Its receive queue (default: the one that is set up, or the last)"};
}

Option rx_buffer_size_option() {
  return {"rx-buffer-size", Value::number, "BYTES",
          "The size of a receive buffer (default: a page)"};
}

Option number_option(const char* name, std::string help, uint64_t min, uint64_t max) {
  return {name, Value::number, "N", std::move(help), {}, {}, min, max};
}

Option ports_option(std::string help) {
  return {"port", Value::numbers, "PORT,...", std::move(help), {}, {}, 1, UINT16_MAX};
}

Option active_option() {
  return {.name = "active", .help = "Register on the queue and release it, which restarts it"};
}

bool wants_json(const Arguments& arguments) {
  return arguments.flag("json") || arguments.flag("compact");
}

std::string chosen_format(const Arguments& arguments) {
  const auto format = arguments.text("format");
  if (!wants_json(arguments)) return format.value_or("text");
  if (format && format != "json")
    usage_error("--json and --compact cannot go with --format " + *format);
  return "json";
}

bool wants_colour(const Arguments& arguments) {
  return !output_file(arguments) && isatty(STDOUT_FILENO) != 0 && variable("NO_COLOR").empty() &&
         variable("TERM") != "dumb";
}

void emit(const Arguments& arguments, std::string_view text) {
  emit_to(output_file(arguments), text);
}

void emit_to(const std::optional<std::string>& file, std::string_view text) {
  const auto path = unless_standard_output(file);
  const auto written = path ? write_with_folders(*path, text) : write_all(STDOUT_FILENO, text);
  // A reader such as `head` may leave early; the exit code must still be the gate's.
  if (written || (!path && written.error().code == EPIPE)) return;
  run_error(fmt::format("cannot write {}: {}", path.value_or("to standard output"),
                        written.error().message()));
}

void emit_json(const Arguments& arguments, const reports::Json& json) {
  emit(arguments, reports::json_text(json, arguments.flag("compact")));
}

void tell(std::string_view message) {
  // With standard error closed too, there is nobody left to tell.
  [[maybe_unused]] const auto written =
      write_all(STDERR_FILENO, fmt::format("ferrings: {}\n", reports::printable(message)));
}

Result<> write_with_folders(const std::filesystem::path& path, std::string_view text) {
  std::error_code error;
  if (path.has_parent_path()) std::filesystem::create_directories(path.parent_path(), error);
  if (error) return failure("mkdir", error.value());
  return write_file_atomically(path, text);
}

std::string read_input(const std::string& path) {
  auto bytes = path == "-" ? read_all(STDIN_FILENO, reports::kFileBytesMax)
                           : read_file(path, reports::kFileBytesMax);
  if (bytes) return std::move(*bytes);
  reject_file(path, bytes.error().code == EFBIG ? "larger than 16 MiB" : bytes.error().message());
}

void reject_file(const std::string& path, const std::string& problem) {
  usage_error(fmt::format("{}: {}", path == "-" ? "standard input" : path, problem));
}

AdvisoryFile chosen_advisories(const Arguments& arguments) {
  const auto path = arguments.text("advisories");
  if (path) return with_built_in_advisories(load(*path, parse_advisory_file));
  auto file = host_advisories();
  if (!file) usage_error(file.error().message());
  return std::move(*file);
}

ZcrxRequest zcrx_request(const Arguments& arguments) {
  return {.interface = arguments.text("interface").value_or(""),
          .rx_queue = arguments.number("rx-queue"),
          .rx_buffer_size = arguments.number("rx-buffer-size").value_or(0),
          .active = arguments.flag("active")};
}

FeatureSet disabled_features() {
  const auto disabled = features_disabled_by_environment();
  if (!disabled) usage_error(disabled.error().message());
  return *disabled;
}

doctor::ProbedHost probe_host(const Arguments& arguments) {
  doctor::ProbedHost probed{.host = read_host_facts(), .advisories = chosen_advisories(arguments)};
  probed.capabilities = doctor::probe_in_child(disabled_features());
  probed.zcrx_advisories =
      zcrx_advisories(assess_advisories(probed.advisories, identify_kernel(probed.host.kernel)),
                      zcrx_risk_accepted());
  return probed;
}

std::string iso_time_now() {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  return reports::iso_time(now.tv_sec, now.tv_nsec / 1'000'000);
}

}  // namespace ferrings::cli
