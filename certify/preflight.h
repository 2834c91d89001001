#pragma once

// Whether a run can start, and where. No system calls.

#include "ferrings/certify/request.h"
#include "ferrings/probe/nic/readiness.h"

namespace ferrings::certify {

// What the request leaves open follows the NIC's steering rules, unless the run makes its own.
std::vector<reports::Lane> place(const Request& request, const NicFacts& nic);

// The features that the default profile certifies.
inline constexpr Feature kDefaultFeatures[] = {Feature::multishot_accept, Feature::multishot_recv,
                                               Feature::buffer_ring, Feature::recv_bundle,
                                               Feature::send_zc};

struct PreflightFacts {
  Capabilities capabilities;
  ZcrxFacts zcrx;  // They are judged for each lane's queue.
  ZcrxAdvisories zcrx_advisories;
  std::vector<std::string> default_path_advisories;
};

std::vector<reports::PreflightCheck> judge_preflight(const Request& request,
                                                     const PreflightFacts& facts);

}  // namespace ferrings::certify
