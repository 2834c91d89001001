#pragma once

// Whether a run can start, and where. Pure, except for check_route().

#include "ferrings/certify/request.h"
#include "ferrings/probe/nic/readiness.h"

namespace ferrings::certify {

struct Placement {
  std::optional<uint32_t> rx_queue;  // Absent in the default profile.
  uint16_t port = kDefaultDataPort;
};

// What the request leaves open follows the NIC's steering rules, unless the run makes its own.
Placement place(const Request& request, const NicFacts& nic);

// The features that the default profile certifies.
inline constexpr Feature kDefaultFeatures[] = {Feature::multishot_accept, Feature::multishot_recv,
                                               Feature::buffer_ring, Feature::recv_bundle,
                                               Feature::send_zc};

struct PreflightFacts {
  Capabilities capabilities;
  ZcrxFacts zcrx;
  ZcrxAdvisories zcrx_advisories;
  std::vector<std::string> default_path_advisories;
};

std::vector<reports::PreflightCheck> judge_preflight(const Request& request,
                                                     const PreflightFacts& facts);

// Describes the route to `peer`, or says why its traffic would not cross `link`.
Result<std::string> check_route(const SocketAddress& peer, const LinkFacts& link);

}  // namespace ferrings::certify
