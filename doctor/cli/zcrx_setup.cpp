#include <fmt/core.h>

#include <cstdio>
#include <nlohmann/json.hpp>

#include "ferrings/doctor/cli/common.h"
#include "ferrings/doctor/report_json.h"
#include "ferrings/probe/nic/nic.h"
#include "ferrings/reports/text.h"
#include "ferrings/zcrx/setup.h"

namespace ferrings::cli {
namespace {

using reports::printable;

// What a run did, or would do.
struct Outcome {
  std::string action;
  std::string interface;
  std::optional<uint32_t> rx_queue;
  std::vector<std::string> changes;
  std::vector<std::string> warnings;
  std::string heading;
  std::string next;
  std::optional<std::string> error;
};

std::chrono::milliseconds carrier_timeout(const Arguments& arguments) {
  const auto chosen = arguments.number("timeout-ms");
  return chosen ? std::chrono::milliseconds(*chosen) : kCarrierTimeout;
}

SetupRequest request_of(const Arguments& arguments, const std::string& interface) {
  SetupRequest request{interface, arguments.numbers<uint16_t>("port"), arguments.number("rx-queue"),
                       carrier_timeout(arguments)};
  if (request.ports.empty()) usage_error("zcrx-setup needs --port: the TCP port of the server");
  return request;
}

void warn(const std::string& text) {
  std::fputs(fmt::format("warning: {}\n", printable(text)).c_str(), stderr);
}

// Warnings go out at once, so that they come before the changes that they are about.
void take_plan(Outcome& outcome, const SetupPlan& plan) {
  outcome.interface = plan.interface;
  outcome.rx_queue = plan.rx_queue;
  for (size_t told = outcome.warnings.size(); told < plan.warnings.size(); ++told) {
    warn(plan.warnings[told]);
  }
  outcome.warnings = plan.warnings;
}

void take_changes(Outcome& outcome, const SetupPlan& plan, const char* verb) {
  take_plan(outcome, plan);
  for (const NicChange& change : plan.changes) outcome.changes.push_back(describe(change));
  outcome.heading =
      plan.changes.empty()
          ? fmt::format("Queue {} of {} is already set up.", plan.rx_queue, plan.interface)
          : fmt::format("{} queue {} of {}:", verb, plan.rx_queue, plan.interface);
}

Result<> show_plan(Outcome& outcome, const SetupRequest& request) {
  const auto plan = plan_nic_setup(read_nic_facts(request.interface), request);
  FERRINGS_TRY(plan);
  take_changes(outcome, *plan, "The plan for");
  if (!plan->changes.empty()) outcome.next = "Nothing was changed. Add --apply to carry this out.";
  return {};
}

Result<> apply_plan(Outcome& outcome, const SetupRequest& request, const std::string& journal) {
  bool told_of_wait = false;
  const SetupObserver observer{.on_plan = [&](const SetupPlan& plan) -> Result<> {
                                 take_plan(outcome, plan);
                                 return HeldSignals::check();
                               },
                               .on_wait = [&]() -> Result<> {
                                 if (!std::exchange(told_of_wait, true))
                                   tell("waiting for the carrier of " + request.interface);
                                 return {};
                               }};
  const auto plan = apply_nic_setup(request, journal, observer);
  FERRINGS_TRY(plan);
  take_changes(outcome, *plan, "Set up");
  if (!plan->changes.empty()) {
    outcome.next = fmt::format("To undo: ferrings zcrx-setup --interface {} --revert{}",
                               reports::shell_word(plan->interface),
                               journal.empty() ? "" : " --journal " + reports::shell_word(journal));
  }
  return {};
}

Result<> revert(Outcome& outcome, const std::string& journal, std::chrono::milliseconds timeout) {
  auto lines = revert_nic_setup(outcome.interface, journal, timeout);
  FERRINGS_TRY(lines);
  outcome.changes = std::move(*lines);
  outcome.heading = outcome.changes.empty()
                        ? fmt::format("Nothing to revert on {}.", outcome.interface)
                        : fmt::format("Reverted {}:", outcome.interface);
  return {};
}

void report(const Arguments& arguments, const Outcome& outcome) {
  if (wants_json(arguments)) {
    reports::Json json = doctor::report_header("zcrx-setup", {.generated_at = iso_time_now()});
    json["action"] = outcome.action;
    json["interfaceName"] = outcome.interface;
    json["rxQueue"] = outcome.rx_queue ? reports::Json(*outcome.rx_queue) : reports::Json();
    json["changes"] = outcome.changes;
    json["warnings"] = outcome.warnings;
    json["error"] = outcome.error ? reports::Json(*outcome.error) : reports::Json();
    emit_json(arguments, json);
    return;
  }
  if (outcome.error) return;
  std::string text = printable(outcome.heading) + "\n";
  for (size_t number = 1; const std::string& change : outcome.changes) {
    text += fmt::format("  {}. {}\n", number++, printable(change));
  }
  if (!outcome.next.empty()) text += printable(outcome.next) + "\n";
  emit(arguments, text);
}

Exit run_zcrx_setup(const Arguments& arguments) {
  // There is no default: it would often be the interface that the operator is logged in through.
  const auto interface = arguments.text("interface");
  if (!interface) usage_error("zcrx-setup needs --interface");
  const std::string journal = arguments.text("journal").value_or("");

  const bool reverts = arguments.flag("revert");
  const bool applies = arguments.flag("apply");
  if (reverts && applies) usage_error("--apply and --revert exclude each other");

  // A signal ends the process when this goes, so what was restored has to be said before.
  const HeldSignals held;
  Outcome outcome{.action = reverts   ? "revert"
                            : applies ? "apply"
                                      : "plan",
                  .interface = *interface};
  const Result<> done = reverts   ? revert(outcome, journal, carrier_timeout(arguments))
                        : applies ? apply_plan(outcome, request_of(arguments, *interface), journal)
                                  : show_plan(outcome, request_of(arguments, *interface));
  if (!done) tell(outcome.error.emplace(done.error().message()));
  report(arguments, outcome);
  return done ? Exit::success : Exit::failure;
}

}  // namespace

Command zcrx_setup_command() {
  Option interface = interface_option();
  interface.help = "The interface to set up";
  Option rx_queue = rx_queue_option();
  rx_queue.help = "The queue to set aside (default: the last)";
  return {
      .name = "zcrx-setup",
      .summary = "Prepare a NIC's queue for zero-copy receive, or undo that",
      .description =
          "Prints the changes that the NIC needs: flow steering, RSS away from the queue, header "
          "split, and a rule for each port over IPv4 and IPv6. Nothing changes without --apply, "
          "which waits for the link's carrier before and after.\n"
          "The old settings go into a journal first. A failure or a signal part-way restores them. "
          "--revert restores all of them later, whatever the port or queue, once no program holds "
          "the queue. Other rules and RSS settings are kept.",
      .options = {interface,
                  ports_option("The server's TCP ports"),
                  rx_queue,
                  {.name = "apply", .help = "Carry the plan out"},
                  {.name = "revert", .help = "Undo everything that --apply did on the interface"},
                  {"journal", Value::file, "FILE", "The journal (default: one in /run/ferrings)"},
                  number_option("timeout-ms", "The longest wait for the carrier (default: 30000)",
                                0, INT32_MAX),
                  json_option(),
                  compact_option()},
      .examples = {"ferrings zcrx-setup --interface eth1 --port 8080",
                   "ferrings zcrx-setup --interface eth1 --port 8080 --apply",
                   "ferrings zcrx-setup --interface eth1 --revert"},
      .run = run_zcrx_setup,
  };
}

}  // namespace ferrings::cli
