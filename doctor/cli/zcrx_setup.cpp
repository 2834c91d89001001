#include <fmt/core.h>

#include <charconv>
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
};

SetupRequest request_of(const Arguments& arguments, const std::string& interface) {
  SetupRequest request{.interface = interface, .rx_queue = arguments.number("rx-queue")};
  for (const std::string& text : arguments.list("port")) {
    uint16_t port = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), port);
    if (error != std::errc{} || end != text.data() + text.size() || port == 0) {
      usage_error(fmt::format("--port takes numbers from 1 to 65535, not \"{}\"", text));
    }
    request.ports.push_back(port);
  }
  if (request.ports.empty()) usage_error("zcrx-setup needs --port: the TCP port of the server");
  return request;
}

void warn(const std::string& text) {
  std::fputs(fmt::format("warning: {}\n", printable(text)).c_str(), stderr);
}

void print_warnings(const SetupPlan& plan) {
  for (const std::string& warning : plan.warnings) warn(warning);
}

Outcome outcome_of(const char* action, const SetupPlan& plan, const char* verb) {
  Outcome outcome{action, plan.interface, plan.rx_queue, {}, plan.warnings};
  for (const NicChange& change : plan.changes) outcome.changes.push_back(describe(change));
  outcome.heading =
      plan.changes.empty()
          ? fmt::format("Queue {} of {} is already set up.", plan.rx_queue, plan.interface)
          : fmt::format("{} queue {} of {}:", verb, plan.rx_queue, plan.interface);
  return outcome;
}

Outcome show_plan(const SetupRequest& request) {
  const SetupPlan plan = or_fail(plan_nic_setup(read_nic_facts(request.interface), request));
  print_warnings(plan);
  Outcome outcome = outcome_of("plan", plan, "The plan for");
  if (!plan.changes.empty()) outcome.next = "Nothing was changed. Add --apply to carry this out.";
  return outcome;
}

Outcome apply_plan(const SetupRequest& request, const std::string& journal) {
  const SetupObserver observer{.on_plan = [](const SetupPlan& plan) -> Result<> {
    print_warnings(plan);
    return HeldSignals::check();
  }};
  // A signal ends the process when this goes, so what was restored has to be said before.
  const HeldSignals held;
  auto applied = apply_nic_setup(request, journal, observer);
  if (!HeldSignals::check())
    warn(applied ? "the set-up was already done" : applied.error().message());
  const SetupPlan plan = or_fail(std::move(applied));
  Outcome outcome = outcome_of("apply", plan, "Set up");
  if (!plan.changes.empty()) {
    outcome.next = fmt::format("To undo: ferrings zcrx-setup --interface {} --revert{}",
                               reports::shell_word(plan.interface),
                               journal.empty() ? "" : " --journal " + reports::shell_word(journal));
  }
  return outcome;
}

Outcome revert(const std::string& interface, const std::string& journal) {
  Outcome outcome{.action = "revert",
                  .interface = interface,
                  .changes = or_fail(revert_nic_setup(interface, journal))};
  outcome.heading = outcome.changes.empty() ? fmt::format("Nothing to revert on {}.", interface)
                                            : fmt::format("Reverted {}:", interface);
  return outcome;
}

void report(const Arguments& arguments, const Outcome& outcome) {
  if (wants_json(arguments)) {
    reports::Json json = doctor::report_header("zcrx-setup", {.generated_at = iso_time_now()});
    json["action"] = outcome.action;
    json["interfaceName"] = outcome.interface;
    json["rxQueue"] = outcome.rx_queue ? reports::Json(*outcome.rx_queue) : reports::Json();
    json["changes"] = outcome.changes;
    json["warnings"] = outcome.warnings;
    emit_json(arguments, json);
    return;
  }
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

  if (arguments.flag("revert")) {
    if (arguments.flag("apply")) usage_error("--apply and --revert exclude each other");
    report(arguments, revert(*interface, journal));
  } else if (arguments.flag("apply")) {
    report(arguments, apply_plan(request_of(arguments, *interface), journal));
  } else {
    report(arguments, show_plan(request_of(arguments, *interface)));
  }
  return Exit::success;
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
          "split, and a rule for each port over IPv4 and IPv6. Nothing changes without --apply.\n"
          "The old settings go into a journal first. A failure or a signal part-way restores them. "
          "--revert restores all of them later, whatever the port or queue, once no program holds "
          "the queue. Other rules and RSS settings are kept.",
      .options = {interface,
                  {"port", Value::list, "PORT,...", "The server's TCP ports"},
                  rx_queue,
                  {.name = "apply", .help = "Carry the plan out"},
                  {.name = "revert", .help = "Undo everything that --apply did on the interface"},
                  {"journal", Value::file, "FILE", "The journal (default: one in /run/ferrings)"},
                  json_option(),
                  compact_option()},
      .examples = {"ferrings zcrx-setup --interface eth1 --port 8080",
                   "ferrings zcrx-setup --interface eth1 --port 8080 --apply",
                   "ferrings zcrx-setup --interface eth1 --revert"},
      .run = run_zcrx_setup,
  };
}

}  // namespace ferrings::cli
