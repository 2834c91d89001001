#include "ferrings/certify/preflight.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "ferrings/probe/nic/links.h"
#include "ferrings/reports/text.h"
#include "ferrings/zcrx/setup_plan.h"

namespace ferrings::certify {
namespace {

using reports::Path;
using reports::PreflightCheck;
using reports::StepStatus;

StepStatus status_of(const ZcrxCheck& check) {
  if (check.blocks()) return StepStatus::failed;
  if (check.status == ZcrxStatus::skipped) return StepStatus::skipped;
  return check.status == ZcrxStatus::warn ? StepStatus::warning : StepStatus::passed;
}

PreflightCheck check_token(const Request& request) {
  if (request.token) return {"certify.token", StepStatus::passed, "a token is set"};
  return {"certify.token", StepStatus::failed, request.token.error().message()};
}

PreflightCheck check_physical(const Request& request, const LinkFacts& link) {
  const char* id = "certify.physical";
  if (link.physical) return {id, StepStatus::passed, link.name + " is a physical device"};
  const std::string detail = link.name + " is not a physical device";
  if (request.allow_virtual) return {id, StepStatus::warning, detail + ", which was allowed"};
  return {id, StepStatus::failed, detail,
          "name a physical NIC, or pass --allow-virtual for a certificate that says so"};
}

PreflightCheck check_feature(Feature feature, const Request& request,
                             const Capabilities& capabilities) {
  const std::string name(feature_name(feature));
  const std::string id = "certify." + name;
  if (capabilities.has(feature)) return {id, StepStatus::passed, name + " works on loopback"};
  const std::string why = name + " is not usable: " + capabilities[feature].why.message();
  if (feature == Feature::io_uring) {
    return {id, StepStatus::failed, why, "`ferrings doctor` names the cause and its fix"};
  }
  if (!capabilities.has(Feature::io_uring))
    return {id, StepStatus::skipped, "there is no io_uring"};
  if (request.disabled.contains(feature)) {
    return {id, StepStatus::warning, name + " is left out by FERRINGS_DISABLE"};
  }
  return {id, StepStatus::failed, why,
          fmt::format("update the kernel, or certify without it: FERRINGS_DISABLE={}", name)};
}

PreflightCheck check_advisories(const std::vector<std::string>& advisories) {
  const char* id = "certify.advisories";
  if (advisories.empty()) {
    return {id, StepStatus::passed, "no known advisory applies to the default path"};
  }
  return {id, StepStatus::warning,
          "this kernel may be open to " + reports::joined(advisories, ", "),
          "update the kernel; `ferrings advisories` has the details"};
}

// Empty if the plan is possible, or if another check already says why not.
std::optional<PreflightCheck> check_setup(const Request& request, const NicFacts& nic,
                                          const std::vector<PreflightCheck>& checks) {
  const auto blocks = [](const PreflightCheck& check) {
    return check.status == StepStatus::failed;
  };
  if (std::ranges::any_of(checks, blocks)) return std::nullopt;
  const Placement placement = place(request, nic);
  const auto plan = plan_nic_setup(nic, {nic.name, {placement.port}, placement.rx_queue});
  if (plan) return std::nullopt;
  return PreflightCheck{"certify.setup", StepStatus::failed, plan.error().message()};
}

}  // namespace

Placement place(const Request& request, const NicFacts& nic) {
  if (request.profile != Path::zcrx) return {.port = request.port.value_or(kDefaultDataPort)};
  const bool follow_rules = !request.setup && nic.rules;
  for (const SteeringRule& rule : follow_rules ? *nic.rules : std::vector<SteeringRule>{}) {
    if (rule.flow == FlowType::other || !rule.port_only || !rule.port || !rule.queue) continue;
    // A queue that RSS also feeds was not set apart for zero-copy receive.
    const bool set_apart = nic.rss && std::ranges::count(*nic.rss, *rule.queue) == 0;
    const bool queue_fits = request.rx_queue ? request.rx_queue == rule.queue : set_apart;
    if (queue_fits && request.port.value_or(*rule.port) == *rule.port) {
      return {rule.queue, *rule.port};
    }
  }
  return {request.rx_queue.value_or(std::max(nic.rx_queue_count(), 1U) - 1),
          request.port.value_or(kDefaultDataPort)};
}

std::vector<PreflightCheck> judge_preflight(const Request& request, const PreflightFacts& facts) {
  const bool zcrx = request.profile == Path::zcrx;
  std::vector<PreflightCheck> checks;
  checks.push_back(check_feature(Feature::io_uring, request, facts.capabilities));
  for (const ZcrxCheck& check : judge_zcrx(facts.zcrx, facts.zcrx_advisories)) {
    const bool general = check.id == "zcrx.interface" || check.id == "zcrx.link";
    if ((!zcrx && !general) || check.id == "zcrx.registration") continue;
    PreflightCheck& added =
        checks.emplace_back(std::string(check.id), status_of(check), check.evidence, check.fix);
    if (check.fix.empty() || !setup_mends(check.id)) continue;
    if (request.setup) {
      added = {added.id, StepStatus::skipped, "left to --setup: " + added.detail};
    } else if (added.fix.starts_with("ferrings zcrx-setup")) {
      added.fix = "pass --setup, or: " + added.fix;
    }
  }
  if (!zcrx) {
    for (const Feature feature : kDefaultFeatures) {
      checks.push_back(check_feature(feature, request, facts.capabilities));
    }
  }
  checks.push_back(check_advisories(facts.default_path_advisories));
  if (facts.zcrx.nic.link) checks.push_back(check_physical(request, *facts.zcrx.nic.link));
  checks.push_back(check_token(request));
  if (request.setup) {
    if (auto refusal = check_setup(request, facts.zcrx.nic, checks)) checks.push_back(*refusal);
  }
  return checks;
}

Result<std::string> check_route(const SocketAddress& peer, const LinkFacts& link) {
  const std::string step = "the route to " + peer.host();
  const auto route = route_to(peer);
  if (!route) {
    return failure(step, route.error().code,
                   fmt::format("name the peer by an address that {} reaches", link.name));
  }
  if (route->local) {
    return failure(step, 0,
                   "that is this host, and local traffic crosses no NIC; run `ferrings peer` on a "
                   "second machine");
  }
  if (route->interface_index != link.index) {
    return failure(step, 0,
                   fmt::format("it leaves by {}, not {}; name the peer by an address that {} "
                               "reaches, or add a route",
                               route->interface, link.name, link.name));
  }
  return fmt::format("{} is reached by {} from {}{}", peer.host(), link.name, route->source,
                     route->gateway.empty() ? "" : " through " + route->gateway);
}

}  // namespace ferrings::certify
