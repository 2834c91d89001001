#pragma once

// Interfaces and routes of the calling thread's network namespace. Nothing here sends a packet.

#include <cstdint>
#include <string>
#include <vector>

#include "ferrings/probe/kernel/result.h"
#include "ferrings/probe/kernel/socket_address.h"
#include "ferrings/probe/nic/facts.h"

namespace ferrings {

// Sorted by name.
Result<std::vector<LinkFacts>> list_links();

// ENODEV if there is none of that name.
Result<LinkFacts> read_link(const std::string& name);

// The first interface by name that is up and not loopback, or else the first that is not loopback.
Result<std::string> default_interface();

struct Route {
  std::string interface;
  uint32_t interface_index = 0;
  std::string source;   // The address that this host would send from.
  std::string gateway;  // Empty for a directly connected peer.
  bool local = false;   // The peer is this host, so its traffic crosses no NIC.
};

// The route that the kernel would take to `peer`. ENETUNREACH if there is none.
Result<Route> route_to(const SocketAddress& peer);

// The interfaces that default routes leave by.
Result<std::vector<uint32_t>> default_route_interfaces();

}  // namespace ferrings
