#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "ferrings/certify/smoke/smoke.h"
#include "ferrings/doctor/cli/common.h"
#include "ferrings/doctor/cli/peer_options.h"
#include "ferrings/doctor/observe.h"
#include "ferrings/reports/text.h"

namespace ferrings::cli {
namespace {

using reports::Json;

certify::SmokeRequest smoke_request(const Arguments& arguments) {
  const auto connect_host = arguments.text("connect-host");
  const bool by_variable = arguments.from_environment.contains("connect-host");
  return {.interface = arguments.text("interface"),
          .rx_queue = arguments.number("rx-queue"),
          .rx_buffer_size = arguments.number("rx-buffer-size").value_or(0),
          .peer = arguments.text("peer") ? std::optional(host_and_port(arguments, "peer"))
                                         : std::nullopt,
          .token_file = arguments.text("token-file"),
          .connect_host = connect_host,
          .connect_host_source = by_variable    ? "env"
                                 : connect_host ? "option"
                                                : "default",
          .bind_host = arguments.text("bind-host").value_or("0.0.0.0"),
          .port = arguments.number<uint16_t>("port"),
          .timeout = std::chrono::milliseconds(arguments.number("timeout-ms").value_or(5000)),
          .require_queue_statistics = arguments.flag("require-rx-queue-stats")};
}

std::string smoke_text(const Json& report) {
  std::string text = fmt::format("zcrx-smoke {}\n", report["status"].get<std::string>());
  for (const Json& smoke : report["smokes"]) {
    text += fmt::format("  {:<17} {}\n", smoke["name"].get<std::string>(),
                        smoke["status"].get<std::string>());
  }
  for (const Json& warning : report["warnings"]) {
    text += fmt::format("  warning: {}\n", reports::printable(warning.get<std::string>()));
  }
  return text;
}

Result<> save_smoke_report(const Arguments& arguments, const Json& report) {
  const auto path = arguments.text("report-path");
  if (!path) return {};
  const auto saved = write_with_folders(*path, reports::json_text(report, false));
  if (saved) return {};
  return failure(fmt::format("cannot write {}: {}", *path, saved.error().message()), 0);
}

Exit run_zcrx_smoke(const Arguments& arguments) {
  const certify::SmokeRequest request = smoke_request(arguments);
  const FeatureSet disabled = disabled_features();
  Json report{{"schemaVersion", 1},
              {"status", "running"},
              {"startedAt", iso_time_now()},
              {"finishedAt", nullptr}};
  report.update(certify::blank_smoke_report(request));
  const auto finish = [&](const Result<>& result) {
    report["status"] = result ? "passed" : "failed";
    report["finishedAt"] = iso_time_now();
    if (!result) report["error"] = certify::smoke_error_json(result.error());
  };

  // Should this process be killed, the pass of an earlier run must not stand for this one.
  Result<> result = save_smoke_report(arguments, report);
  if (result) result = certify::run_smoke(request, doctor::probe_in_child(disabled), report);
  finish(result);
  if (const auto saved = save_smoke_report(arguments, report); result && !saved)
    finish(result = saved);

  if (!result) tell(result.error().message());
  emit(arguments, wants_json(arguments) ? reports::json_text(report, arguments.flag("compact"))
                                        : smoke_text(report));
  return result ? Exit::success : Exit::failure;
}

Option or_variable(const char* variable, Option option) {
  option.variable = variable;
  return option;
}

}  // namespace

Command zcrx_smoke_command() {
  Option interface = interface_option();
  interface.help = "The interface; required";
  return {
      .name = "zcrx-smoke",
      .summary = "Start three servers with zero-copy receive, and have a peer call each",
      .description =
          "`ferrings peer`, on a second machine, makes one request to an HTTP, an echo and a "
          "programmable server. That shows that they work on a bound queue; only `ferrings "
          "certify` "
          "proves that nothing is copied. A failed run exits 1.",
      .options = {or_variable("ZCRX_INTERFACE", interface),
                  or_variable("ZCRX_RX_QUEUE", rx_queue_option()),
                  or_variable("ZCRX_RX_BUFFER_SIZE", rx_buffer_size_option()),
                  or_variable("ZCRX_PEER", peer_option()), token_file_option(),
                  or_variable("ZCRX_CONNECT_HOST", {"connect-host", Value::text, "HOST",
                                                    "This host's address, which the peer dials"}),
                  or_variable("ZCRX_BIND_HOST", {"bind-host", Value::text, "HOST",
                                                 "Where the servers listen (default: 0.0.0.0)"}),
                  or_variable(
                      "ZCRX_PORT",
                      number_option("port", "The servers' port (default: that of the queue's rule)",
                                    1, UINT16_MAX)),
                  or_variable("ZCRX_TIMEOUT_MS",
                              number_option("timeout-ms", "The longest wait (default: 5000)", 1,
                                            INT32_MAX)),
                  or_variable("ZCRX_REQUIRE_RX_QUEUE_STATS",
                              {.name = "require-rx-queue-stats",
                               .help = "Fail unless the queue's counters rise"}),
                  or_variable("ZCRX_REPORT_PATH", {"report-path", Value::file, "FILE",
                                                   "Also write the report to FILE"}),
                  json_option(), compact_option()},
      .examples = {"ferrings zcrx-smoke -i eth1 --connect-host 192.0.2.1 --peer 192.0.2.2:9470"},
      .run = run_zcrx_smoke};
}

}  // namespace ferrings::cli
