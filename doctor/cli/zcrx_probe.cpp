#include <fmt/core.h>

#include "ferrings/doctor/catalogue.h"
#include "ferrings/doctor/cli/common.h"
#include "ferrings/doctor/report_json.h"
#include "ferrings/probe/advisories/host.h"
#include "ferrings/probe/nic/links.h"
#include "ferrings/reports/text.h"

namespace ferrings::cli {
namespace {

std::vector<ZcrxRequest> requests_for(const Arguments& arguments) {
  const ZcrxRequest request = zcrx_request(arguments);
  if (!arguments.flag("all")) return {request};
  if (!request.interface.empty()) usage_error("--all and --interface exclude each other");
  const auto links = list_links();
  if (!links) run_error("cannot list the interfaces: " + links.error().message());
  std::vector<ZcrxRequest> requests(links->size(), request);
  for (size_t index = 0; index < requests.size(); ++index) {
    requests[index].interface = (*links)[index].name;
  }
  return requests;
}

bool is_astray(const std::optional<reports::Finding>& route) {
  return route && route->status == reports::Status::fail;
}

std::string zcrx_text(const ZcrxFacts& facts, const ZcrxAdvisories& advisories,
                      const std::optional<reports::Finding>& route, const Arguments& arguments) {
  constexpr bool kRequired = true;
  doctor::Findings findings = doctor::check_zcrx(facts, advisories, kRequired);
  const bool ready = findings.front().status == reports::Status::pass && !is_astray(route);
  findings.erase(findings.begin());  // The heading says the same.
  if (route) findings.push_back(*route);
  const std::string driver = facts.nic.driver ? ", driver " + facts.nic.driver->name : "";
  const reports::Report report{
      .version = FERRINGS_VERSION,
      .verdict = ready ? "ZCRX is ready" : "ZCRX is not ready",
      .ready = ready,
      .summary = {{"Interface",
                   fmt::format("{}, queue {}{}", facts.nic.name.empty() ? "none" : facts.nic.name,
                               facts.queue(), driver)}},
      .findings = std::move(findings)};
  return render_text(report, {wants_colour(arguments), !arguments.flag("all")});
}

std::optional<SocketAddress> chosen_peer(const Arguments& arguments) {
  const auto name = arguments.text("peer");
  if (!name) return std::nullopt;
  if (arguments.flag("all")) usage_error("--all and --peer exclude each other");
  const auto address = SocketAddress::resolve(*name, 0);
  if (!address) usage_error("--peer: " + address.error().message());
  return *address;
}

reports::Finding route_finding(const SocketAddress& peer, const NicFacts& nic) {
  if (nic.link) return doctor::check_route(trace_route(peer, *nic.link));
  return doctor::finding(doctor::kZcrxRouteId, reports::Status::skipped, "there is no interface");
}

Exit run_zcrx_probe(const Arguments& arguments) {
  const std::vector<ZcrxRequest> requests = requests_for(arguments);
  const auto peer = chosen_peer(arguments);
  const doctor::ProbedHost probed = probe_host(arguments);
  doctor::ZcrxSurvey survey{.all = arguments.flag("all"), .ready = !requests.empty()};
  std::vector<std::string> texts;
  for (const ZcrxRequest& request : requests) {
    const ZcrxFacts facts = gather_zcrx_facts(request, probed.capabilities, probed.zcrx_advisories);
    if (peer) survey.route = route_finding(*peer, facts.nic);
    survey.ready = survey.ready && zcrx_ready(judge_zcrx(facts, probed.zcrx_advisories)) &&
                   !is_astray(survey.route);
    texts.push_back(zcrx_text(facts, probed.zcrx_advisories, survey.route, arguments));
    survey.interfaces.push_back(facts);
  }
  const auto assessments =
      assess_advisories(probed.advisories, identify_kernel(probed.host.kernel));
  texts.insert(texts.begin(),
               reports::render_rows({doctor::advisory_row(probed.advisories, assessments)}));
  emit(arguments, wants_json(arguments)
                      ? doctor::zcrx_probe_report_json(probed, survey,
                                                       {iso_time_now(), arguments.flag("compact")})
                      : reports::joined(texts, "\n"));
  return arguments.flag("require-ready") && !survey.ready ? Exit::unmet : Exit::success;
}

}  // namespace

Command zcrx_probe_command() {
  return {
      .name = "zcrx-probe",
      .aliases = {"zcrx"},
      .summary = "Check whether a NIC's queue is ready for zero-copy receive",
      .description =
          "Without --active, nothing on the host changes. With it, the queue is really "
          "bound and released, unless an advisory blocks that on this kernel.",
      .options = {interface_option(),
                  {.name = "all", .help = "Check every interface"},
                  rx_queue_option(),
                  rx_buffer_size_option(),
                  active_option(),
                  {"peer", Value::text, "HOST", "Also check that the route to HOST uses the NIC"},
                  {.name = "require-ready", .help = "Exit with 2 unless every one is ready"},
                  advisories_option(),
                  json_option(),
                  compact_option(),
                  output_option()},
      .examples = {"ferrings zcrx-probe --all",
                   "ferrings zcrx-probe -i eth1 --rx-queue 3 --active"},
      .run = run_zcrx_probe};
}

}  // namespace ferrings::cli
