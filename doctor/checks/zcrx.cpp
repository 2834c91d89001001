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

reports::Finding check_route(const Result<PeerPath>& path) {
  if (!path) return finding(kZcrxRouteId, Status::fail, path.error().message());
  if (path->risk.empty()) return finding(kZcrxRouteId, Status::pass, path->description);
  return {.id = kZcrxRouteId,
          .status = Status::warn,
          .evidence = path->description + "; " + path->risk,
          .fix = {"watch zcrxCopiedBytes, or give the service an address on this NIC alone"}};
}

Findings check_zcrx(const ZcrxFacts& facts, const ZcrxAdvisories& advisories, bool required) {
  Findings findings;
  std::vector<std::string> blockers;
  for (const ZcrxCheck& check : judge_zcrx(facts, advisories)) {
    const bool counts =
        required || (check.id == kZcrxInterfaceId && names_missing_interface(facts));
    // Someone has set the NIC up, so its loss is shown even where ZCRX was not asked about.
    const bool undone = check.id == "zcrx.setup" && check.blocks();
    findings.push_back({.id = std::string(check.id),
                        .status = status_of(check.status, counts),
                        .evidence = check.evidence,
                        .fix = {check.fix},
                        .optional = !counts && !undone});
    if (check.blocks()) blockers.emplace_back(check.id);
  }
  reports::Finding ready =
      blockers.empty()
          ? finding(kZcrxReadyId, Status::pass,
                    fmt::format("queue {} of {} is ready", facts.queue(), facts.nic.name))
          : finding(kZcrxReadyId, status_of(ZcrxStatus::fail, required),
                    "blocked by " + reports::joined(blockers, ", "));
  ready.optional = !required;
  findings.insert(findings.begin(), std::move(ready));
  return findings;
}

}  // namespace ferrings::doctor
