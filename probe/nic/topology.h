#pragma once

// Which device lies under a bond, a bridge or a VLAN, and so receives its traffic.

#include <span>
#include <string>
#include <vector>

#include "ferrings/probe/nic/links.h"

namespace ferrings {

// Whether the interface `upper` is `device`, or stands on it.
bool stands_on(std::span<const LinkFacts> links, uint32_t upper, uint32_t device);

// The devices that traffic for the interface `upper` can arrive on now. A bond's standby members
// and the virtual ports of a bridge are not among them.
std::vector<std::string> devices_below(std::span<const LinkFacts> links, uint32_t upper);

struct PeerPath {
  std::string description;
  std::string risk;  // How a bond could move the traffic to another device; or empty.
};

// How traffic from `peer` reaches `device`, or why it does not.
Result<PeerPath> judge_route(const std::string& peer, const Result<Route>& route,
                             std::span<const LinkFacts> links, const LinkFacts& device);

// The same by this host's routes and interfaces. It sends nothing.
Result<PeerPath> trace_route(const SocketAddress& peer, const LinkFacts& device);

}  // namespace ferrings
