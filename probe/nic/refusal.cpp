// Why the kernel refused to bind a queue.

#include <fmt/core.h>

#include <algorithm>

#include "ferrings/probe/nic/readiness.h"
#include "ferrings/reports/text.h"

namespace ferrings {
namespace {

struct Refusal {
  std::vector<std::string_view> suspects;  // The checks that would explain it, likeliest first.
  std::string cause;                       // If none of them blocks.
  std::string fix;
};

Refusal refusal_for(int code, const std::string& interface) {
  switch (code) {
    case EPERM:
      return {{"zcrx.net-admin"},
              "a seccomp filter or a security module refused it",
              "allow io_uring_register; `ferrings doctor` names the filter"};
    case ENODEV:
      return {{}, "the interface has gone", "pick one that `ferrings zcrx-probe --all` lists"};
    case EOPNOTSUPP:
      return {{"zcrx.device", "zcrx.driver"},
              "the driver cannot bind a queue to user memory",
              kUseCapableNic};
    case ENOMEM:
      return {{"zcrx.memlock"},
              "the locked-memory limit is too low, or memory is short",
              "LimitMEMLOCK=infinity (systemd), --ulimit memlock=-1 (Docker)"};
    case ERANGE:
      return {{"zcrx.queue"}, "the queue or the area is out of range", "use a smaller area"};
    case EEXIST:
    case EBUSY:
      return {{"zcrx.xdp", "zcrx.queue-owner"},
              "the queue is in use",
              "stop the program that holds it"};
    case EINVAL:
      return {{"zcrx.device", "zcrx.driver", "zcrx.header-split", "zcrx.split-threshold"},
              "header split is on by the driver's default, and must be set explicitly",
              fmt::format("ethtool -G {} tcp-data-split on", reports::shell_word(interface))};
    default:
      return {
          {}, "the driver could not restart the queue", "look for the driver's message in dmesg"};
  }
}

}  // namespace

ZcrxCheck explain_registration_failure(const ZcrxFacts& facts, const Error& error) {
  // Judging a failed registration would lead back here.
  ZcrxFacts settings = facts;
  settings.registration = {};
  const std::vector<ZcrxCheck> checks = judge_zcrx(settings, {});
  Refusal refusal = refusal_for(error.code, facts.nic.name);
  for (const std::string_view id : refusal.suspects) {
    const ZcrxCheck& check = *std::ranges::find(checks, id, &ZcrxCheck::id);
    if (!check.blocks()) continue;
    refusal.cause = check.evidence;
    refusal.fix = check.fix;
    break;
  }
  return {"zcrx.registration", ZcrxStatus::fail,
          fmt::format("{}: {}", error.message(), refusal.cause), refusal.fix};
}

}  // namespace ferrings
