#include <fmt/core.h>

#include <utility>

#include "ferrings/doctor/catalogue.h"
#include "ferrings/doctor/checks/checks.h"
#include "ferrings/reports/text.h"

namespace ferrings::doctor {
namespace {

using reports::Status;

Status status_of(ZcrxStatus status, bool required) {
  switch (status) {
    case ZcrxStatus::pass:
      return Status::pass;
    case ZcrxStatus::warn:
      return Status::warn;
    case ZcrxStatus::fail:
      return required ? Status::fail : Status::warn;
    case ZcrxStatus::unknown:
      return Status::unknown;
    case ZcrxStatus::skipped:
      return Status::skipped;
  }
  std::unreachable();
}

}  // namespace

bool names_missing_interface(const ZcrxFacts& facts) {
  return !facts.request.interface.empty() && !facts.nic.link &&
         facts.nic.link.error().code == ENODEV;
}

reports::Finding check_route(const PeerRoute& peer, const NicFacts& nic) {
  constexpr const char* kId = "zcrx.route";
  const auto& route = peer.route;
  if (!nic.link) return finding(kId, Status::skipped, "there is no interface");
  if (!route) {
    return finding(kId, Status::fail,
                   fmt::format("there is no route to {}: {}", peer.peer, route.error().message()));
  }
  if (route->local) {
    return finding(kId, Status::fail, peer.peer + " is this host, so its traffic crosses no NIC");
  }
  const bool uses_nic =
      route->interface_index == nic.link->index || route->interface_index == nic.link->master_index;
  return finding(kId, uses_nic ? Status::pass : Status::fail,
                 fmt::format("the route to {} leaves by {}, from {}", peer.peer, route->interface,
                             route->source));
}

Findings check_zcrx(const ZcrxFacts& facts, const ZcrxAdvisories& advisories, bool required) {
  Findings findings;
  std::vector<std::string> blockers;
  for (const ZcrxCheck& check : judge_zcrx(facts, advisories)) {
    const bool counts =
        required || (check.id == kZcrxInterfaceId && names_missing_interface(facts));
    findings.push_back({.id = std::string(check.id),
                        .status = status_of(check.status, counts),
                        .evidence = check.evidence,
                        .fix = {check.fix},
                        .optional = !counts});
    if (check.blocks()) blockers.emplace_back(check.id);
  }
  reports::Finding ready =
      blockers.empty()
          ? finding(kZcrxReadyId, Status::pass,
                    fmt::format("queue {} of {} is ready", facts.request.rx_queue, facts.nic.name))
          : finding(kZcrxReadyId, status_of(ZcrxStatus::fail, required),
                    "blocked by " + reports::joined(blockers, ", "));
  ready.optional = !required;
  findings.insert(findings.begin(), std::move(ready));
  return findings;
}

}  // namespace ferrings::doctor
