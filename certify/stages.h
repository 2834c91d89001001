#pragma once

// The stages of a run. Their names are part of the certificate.

#include <string>
#include <string_view>
#include <vector>

#include "ferrings/certify/traffic/job.h"
#include "ferrings/reports/certificate.h"

namespace ferrings::certify {

namespace stage {
inline constexpr std::string_view kPreflight = "preflight";
inline constexpr std::string_view kRoute = "route";
inline constexpr std::string_view kPeer = "peer";
inline constexpr std::string_view kSetup = "setup";
inline constexpr std::string_view kPacketProbe = "packet-probe";
inline constexpr std::string_view kCopyProbe = "copy-probe";
inline constexpr std::string_view kBind = "bind";
inline constexpr std::string_view kControl = "control";
inline constexpr std::string_view kLinearControl = "control-linear";  // From version 2.
inline constexpr std::string_view kRelease = "release";
inline constexpr std::string_view kRevert = "revert";
}  // namespace stage

enum class Workload : uint8_t { bulk, flows, requests, churn, send };

// What both receive paths are put through.
inline constexpr Workload kReceiveWorkloads[] = {Workload::bulk, Workload::flows,
                                                 Workload::requests, Workload::churn};

// Such as "zcrx-bulk".
std::string stage_name(reports::Path path, Workload workload);

// Every stage of a run, in order.
std::vector<std::string> stage_names(reports::Path profile, bool with_setup);

// `mebibytes` is the size of the bulk flow, and the other workloads grow with it. Each
// of the `lanes` gets at least one connection.
Job job_for(Workload workload, uint32_t mebibytes, uint32_t lanes);
Job control_job(uint32_t lanes);

}  // namespace ferrings::certify
