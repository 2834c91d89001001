#include "ferrings/certify/stages.h"

#include <algorithm>
#include <array>
#include <utility>

namespace ferrings::certify {

using reports::Path;

std::string stage_name(Path path, Workload workload) {
  constexpr std::array kNames{"-bulk", "-flows", "-requests", "-churn", "-send"};
  return std::string(name_of(path)) + kNames.at(static_cast<size_t>(workload));
}

std::vector<std::string> stage_names(Path profile, bool with_setup) {
  std::vector<std::string> names;
  const auto add = [&](std::initializer_list<std::string_view> more) {
    names.insert(names.end(), more.begin(), more.end());
  };
  const auto add_workloads = [&](Path path) {
    for (const Workload workload : kReceiveWorkloads) names.push_back(stage_name(path, workload));
  };

  add({stage::kPreflight, stage::kRoute, stage::kPeer});
  if (with_setup) add({stage::kSetup});
  add({stage::kPacketProbe});
  if (profile == Path::zcrx) {
    add({stage::kCopyProbe, stage::kBind, stage::kControl, stage::kLinearControl});
    add_workloads(Path::zcrx);
    add({stage::kRelease});
  }
  add_workloads(Path::standard);
  if (profile == Path::standard) add({stage_name(Path::standard, Workload::send)});
  if (with_setup) add({stage::kRevert});
  return names;
}

Job job_for(Workload workload, uint32_t mebibytes, uint32_t lanes) {
  constexpr uint32_t kFlows = 64;
  static_assert(kFlows >= Job::kPortsMax);
  const uint64_t bytes = uint64_t{mebibytes} << 20;
  switch (workload) {
    case Workload::bulk:
      return {.connections = lanes, .concurrency = lanes, .request_bytes = bytes / lanes};
    case Workload::flows:
      return {.connections = kFlows, .concurrency = kFlows, .request_bytes = bytes / kFlows};
    case Workload::requests:
      return {.connections = lanes,
              .concurrency = lanes,
              .rounds = 10 * std::clamp(mebibytes, 10U, 1000U),
              .request_bytes = 128,
              .reply_bytes = 128};
    case Workload::churn:
      return {.connections = std::max(2 * std::clamp(mebibytes, 25U, 1000U), lanes),
              .concurrency = 8,
              .request_bytes = 1024,
              .reply_bytes = 128};
    case Workload::send:
      return {.reply_bytes = bytes};
  }
  std::unreachable();
}

Job control_job(uint32_t lanes) {
  // One lane at a time: threads that copy on one CPU can make the kernel skip the probe.
  return {.connections = lanes, .concurrency = 1, .request_bytes = uint64_t{1} << 20};
}

}  // namespace ferrings::certify
