#include "ferrings/certify/preflight.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "ferrings/reports/text.h"
#include "ferrings/zcrx/setup_plan.h"

namespace ferrings::certify {
namespace {

using reports::Path;
using reports::PreflightCheck;
using reports::StepStatus;

StepStatus status_of(const ZcrxCheck& check) {
  if (check.blocks()) return check.worth_trying ? StepStatus::warning : StepStatus::failed;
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
  const bool never_zero_copy = request.profile == Path::zcrx && link.is_virtual();
  return {
      id, StepStatus::failed, detail,
      fmt::format("name a physical NIC, or pass {}--allow-virtual for a certificate that says so",
                  never_zero_copy ? "--profile default " : "")};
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

Result<> setup_is_possible(const Request& request, const NicFacts& nic) {
  const std::vector<reports::Lane> lanes = place(request, nic);
  for (const reports::Lane& lane : lanes) {
    FERRINGS_TRY(plan_nic_setup(nic, {nic.name, {lane.port}, lane.rx_queue}));
  }
  if (lanes.size() < nic.rx_queue_count()) return {};
  return failure(fmt::format("{} needs one of its queues for other traffic", nic.name), 0);
}

reports::Lane place_one(const Request& request, const NicFacts& nic, size_t index) {
  const auto chosen = [index]<typename T>(const std::vector<T>& list) {
    return index < list.size() ? std::optional(list[index]) : std::nullopt;
  };
  const std::optional<uint32_t> queue = chosen(request.rx_queues);
  const std::optional<uint16_t> port = chosen(request.ports);
  const uint16_t usual_port = port.value_or(kDefaultDataPort + index);
  if (request.profile != Path::zcrx) return {.port = usual_port};
  const bool follow_rules = !request.setup && nic.rules;
  for (const SteeringRule& rule : follow_rules ? *nic.rules : std::vector<SteeringRule>{}) {
    if (rule.flow == FlowType::other || !rule.port_only || !rule.port || !rule.queue) continue;
    const bool queue_fits = queue ? queue == rule.queue : nic.rss_avoids(*rule.queue);
    if (queue_fits && port.value_or(*rule.port) == *rule.port) return {rule.queue, *rule.port};
  }
  return {queue.value_or(nic.last_queue()), usual_port};
}

// What several queues have in common comes once.
std::vector<ZcrxCheck> judge_queues(const Request& request, const PreflightFacts& facts) {
  std::vector<ZcrxCheck> all;
  ZcrxFacts zcrx = facts.zcrx;
  for (const reports::Lane& lane : place(request, zcrx.nic)) {
    zcrx.request.rx_queue = lane.rx_queue;
    for (ZcrxCheck& check : judge_zcrx(zcrx, facts.zcrx_advisories)) {
      const auto same = [&](const ZcrxCheck& other) {
        return other.id == check.id && other.evidence == check.evidence;
      };
      if (std::ranges::none_of(all, same)) all.push_back(std::move(check));
    }
  }
  return all;
}

}  // namespace

std::vector<reports::Lane> place(const Request& request, const NicFacts& nic) {
  std::vector<reports::Lane> lanes{place_one(request, nic, 0)};
  while (lanes.size() < request.rx_queues.size()) {
    lanes.push_back(place_one(request, nic, lanes.size()));
  }
  return lanes;
}

std::vector<PreflightCheck> judge_preflight(const Request& request, const PreflightFacts& facts) {
  const bool zcrx = request.profile == Path::zcrx;
  std::vector<PreflightCheck> checks;
  checks.push_back(check_feature(Feature::io_uring, request, facts.capabilities));
  const Result<> can_set_up = setup_is_possible(request, facts.zcrx.nic);
  for (const ZcrxCheck& check : judge_queues(request, facts)) {
    const bool general = check.id == "zcrx.interface" || check.id == "zcrx.link";
    if ((!zcrx && !general) || check.id == "zcrx.registration") continue;
    PreflightCheck& added =
        checks.emplace_back(std::string(check.id), status_of(check), check.evidence, check.fix);
    if (check.fix.empty() || !setup_mends(check.id)) continue;
    if (request.setup) {
      added = {added.id, StepStatus::skipped, "left to --setup: " + added.detail};
    } else if (added.fix.starts_with("ferrings zcrx-setup")) {
      added.fix = can_set_up ? "pass --setup, or: " + added.fix : can_set_up.error().message();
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
  // Otherwise another check says why not.
  const bool unblocked =
      std::ranges::count(checks, StepStatus::failed, &PreflightCheck::status) == 0;
  if (request.setup && !can_set_up && unblocked) {
    checks.push_back({"certify.setup", StepStatus::failed, can_set_up.error().message()});
  }
  return checks;
}

}  // namespace ferrings::certify
