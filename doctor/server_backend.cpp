#include "ferrings/doctor/server_backend.h"

#include <fmt/core.h>

#include "ferrings/reports/text.h"
#include "ferrings/transport/plan.h"

namespace ferrings::doctor {

std::string ServerBackend::summary() const {
  const std::string outcome = name.empty() ? "cannot start" : "run on " + name;
  return reason.empty() ? outcome : fmt::format("{}: {}", outcome, reason);
}

ServerBackend server_backend(const Observation& seen, std::span<const Assessment> assessments) {
  const std::string setting = seen.experiments.backend_setting.value_or("");
  const std::string chosen = "FERRINGS_BACKEND is " + setting;
  if (setting == "node") return {"node", chosen};
  const auto choice = parse_backend_choice(setting);
  if (!choice) return {"", choice.error().message()};

  Capabilities capabilities = seen.capabilities;
  note_advisories(capabilities, assessments);
  const auto plan = make_plan(capabilities, {.backend = *choice}, DriverKind::inline_polled);
  if (!plan) return {"", fmt::format("{}, and {}", chosen, plan.error().message())};

  if (plan->backend == BackendKind::epoll) {
    const Result<> tried = seen.experiments.epoll_round_trip.value_or(Result<>());
    if (!tried) return {"epoll", "its round trip failed too: " + tried.error().message()};
    return {"epoll", *choice == BackendChoice::epoll ? chosen : plan->why_not_ring.message()};
  }
  std::vector<std::string> names;
  names.reserve(plan->left_out.size());
  for (const Plan::LeftOut& each : plan->left_out) names.emplace_back(feature_name(each.feature));
  return {"io_uring", names.empty() ? "" : "without " + reports::joined(names, ", ")};
}

}  // namespace ferrings::doctor
