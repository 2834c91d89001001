#include "ferrings/probe/nic/topology.h"

#include <fmt/core.h>

#include <algorithm>

#include "ferrings/reports/text.h"

namespace ferrings {
namespace {

using Links = std::span<const LinkFacts>;
using Stack = std::vector<const LinkFacts*>;

// The kernel's MAX_NEST_DEV.
constexpr size_t kNestingMax = 8;

Stack directly_below(Links links, const LinkFacts& upper) {
  Stack lower;
  for (const LinkFacts& link : links) {
    if (link.master_index == upper.index || link.index == upper.lower_index) lower.push_back(&link);
  }
  return lower;
}

// Every way down from an interface, each starting with that interface.
std::vector<Stack> ways_down(Links links, uint32_t upper) {
  const auto top = std::ranges::find(links, upper, &LinkFacts::index);
  if (top == links.end()) return {};
  std::vector<Stack> ways{{&*top}};
  for (size_t next = 0; next < ways.size(); ++next) {
    if (ways[next].size() > kNestingMax) continue;
    for (const LinkFacts* lower : directly_below(links, *ways[next].back())) {
      Stack longer = ways[next];
      longer.push_back(lower);
      ways.push_back(std::move(longer));
    }
  }
  return ways;
}

Stack way_between(Links links, uint32_t upper, uint32_t device) {
  for (Stack& way : ways_down(links, upper)) {
    if (way.back()->index == device) return std::move(way);
  }
  return {};
}

// The bond on this way whose member on it is only standing by, or null.
const LinkFacts* bond_in_standby(const Stack& way) {
  for (size_t step = 0; step + 1 < way.size(); ++step) {
    if (way[step]->active_member.value_or(way[step + 1]->index) != way[step + 1]->index) {
      return way[step];
    }
  }
  return nullptr;
}

std::string risk_on(Links links, const Stack& way) {
  for (size_t step = 0; step + 1 < way.size(); ++step) {
    const LinkFacts& bond = *way[step];
    if (bond.kind != "bond" && bond.kind != "team") continue;
    std::vector<std::string> others;
    for (const LinkFacts* member : directly_below(links, bond)) {
      if (member != way[step + 1]) others.push_back(member->name);
    }
    if (others.empty()) continue;
    return fmt::format(
        "{} {} to {}, where its bytes are copied", bond.name,
        bond.active_member ? "can fail over and move a flow" : "lets the switch send any flow",
        reports::joined(others, " or "));
  }
  return {};
}

std::string name_with_kind(const LinkFacts& link) {
  return link.kind.empty() ? link.name : fmt::format("{} ({})", link.name, link.kind);
}

}  // namespace

bool stands_on(Links links, uint32_t upper, uint32_t device) {
  return !way_between(links, upper, device).empty();
}

std::vector<std::string> devices_below(Links links, uint32_t upper) {
  std::vector<std::string> names;
  for (const Stack& way : ways_down(links, upper)) {
    const LinkFacts& end = *way.back();
    if (way.size() == 1 || end.is_virtual() || bond_in_standby(way) != nullptr) continue;
    if (std::ranges::count(names, end.name) == 0) names.push_back(end.name);
  }
  return names;
}

Result<PeerPath> judge_route(const std::string& peer, const Result<Route>& route, Links links,
                             const LinkFacts& device) {
  const std::string step = "the route to " + peer;
  const std::string rename =
      fmt::format("name the peer by an address that {} reaches", device.name);
  if (!route) return failure(step, route.error().code, "there is no route; " + rename);
  if (route->local) {
    return failure(step, 0,
                   "that is this host, and local traffic crosses no NIC; run `ferrings peer` on a "
                   "second machine");
  }
  const Stack way = way_between(links, route->interface_index, device.index);
  if (way.empty()) {
    const auto devices = devices_below(links, route->interface_index);
    return failure(step, 0,
                   fmt::format("it leaves by {}{}{}, not {}; {}, or add a route", route->interface,
                               devices.empty() ? "" : " on ", reports::joined(devices, " or "),
                               device.name, rename));
  }
  if (const LinkFacts* bond = bond_in_standby(way)) {
    const LinkFacts& member = **(std::ranges::find(way, bond) + 1);
    return failure(
        step, 0,
        fmt::format("{} only stands by in {}; fix: ip link set dev {} type bond active_slave {}",
                    member.name, bond->name, reports::shell_word(bond->name),
                    reports::shell_word(member.name)));
  }

  std::vector<std::string> names;
  for (const LinkFacts* link : way) {
    names.push_back(link == way.back() ? link->name : name_with_kind(*link));
  }
  return PeerPath{
      fmt::format("{} is reached by {} from {}{}", peer, reports::joined(names, " on "),
                  route->source, route->gateway.empty() ? "" : " through " + route->gateway),
      risk_on(links, way)};
}

Result<PeerPath> trace_route(const SocketAddress& peer, const LinkFacts& device) {
  const auto links = list_links();
  FERRINGS_TRY(links);
  return judge_route(peer.host(), route_to(peer), *links, device);
}

}  // namespace ferrings
