#include "ferrings/probe/nic/links.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <linux/if.h>
#include <linux/if_link.h>
#include <linux/rtnetlink.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include <linux/if_bonding.h>
#include "ferrings/probe/nic/netlink.h"

namespace ferrings {
namespace {

using netlink::Attributes;
using netlink::Message;

Result<> ask(const char* step, Message& message, const netlink::OnReply& on_reply) {
  auto socket = netlink::Socket::open(NETLINK_ROUTE);
  FERRINGS_TRY(socket);
  return socket->request(step, message, on_reply);
}

std::string operstate_name(uint8_t state) {
  constexpr std::array kNames{"unknown", "notpresent", "down", "lowerlayerdown",
                              "testing", "dormant",    "up"};
  return state < kNames.size() ? kNames[state] : "unknown";
}

bool is_physical(const std::string& bus, const std::string& device) {
  if (bus == "pci" || bus == "usb") return true;
  // A module can invent a platform device, but not the firmware's description of it.
  const std::string folder = fmt::format("/sys/bus/platform/devices/{}/", device);
  return bus == "platform" && (access((folder + "of_node").c_str(), F_OK) == 0 ||
                               access((folder + "firmware_node").c_str(), F_OK) == 0);
}

// A veth's link is its other end, and one in another namespace is numbered as it is there.
uint32_t parse_lower(const Attributes& link, std::string_view kind) {
  const bool stacked = kind == "vlan" || kind == "macvlan" || kind == "ipvlan";
  return stacked && !link.has(IFLA_LINK_NETNSID) ? link.u32(IFLA_LINK).value_or(0) : 0;
}

std::optional<uint32_t> parse_active_member(const Attributes& link, std::string_view kind) {
  if (kind != "bond") return std::nullopt;
  const Attributes bond = link.nested(IFLA_LINKINFO).nested(IFLA_INFO_DATA);
  const auto mode = bond.u8(IFLA_BOND_MODE);
  if (mode != BOND_MODE_ACTIVEBACKUP && mode != BOND_MODE_TLB) return std::nullopt;
  return bond.u32(IFLA_BOND_ACTIVE_SLAVE).value_or(0);
}

LinkFacts parse_link(const void* header, const Attributes& attributes) {
  const auto& info = *static_cast<const ifinfomsg*>(header);
  const std::string bus = attributes.text(IFLA_PARENT_DEV_BUS_NAME);
  const std::string kind = attributes.nested(IFLA_LINKINFO).text(IFLA_INFO_KIND);
  return {
      .name = attributes.text(IFLA_IFNAME),
      .index = static_cast<uint32_t>(info.ifi_index),
      .master_index = attributes.u32(IFLA_MASTER).value_or(0),
      .mtu = attributes.u32(IFLA_MTU).value_or(0),
      .operstate = operstate_name(attributes.u8(IFLA_OPERSTATE).value_or(0)),
      .kind = kind,
      .bus = bus,
      .up = (info.ifi_flags & IFF_UP) != 0,
      .loopback = (info.ifi_flags & IFF_LOOPBACK) != 0,
      .physical = is_physical(bus, attributes.text(IFLA_PARENT_DEV_NAME)),
      .xdp = attributes.nested(IFLA_XDP).u8(IFLA_XDP_ATTACHED).value_or(0) != XDP_ATTACHED_NONE,
      .lower_index = parse_lower(attributes, kind),
      .active_member = parse_active_member(attributes, kind),
  };
}

Result<LinkFacts> one_link(Message& message) {
  LinkFacts link;
  const auto asked = ask("RTM_GETLINK", message, [&](const void* header, const Attributes& reply) {
    link = parse_link(header, reply);
  });
  FERRINGS_TRY(asked);
  return link;
}

std::string address_text(std::optional<netlink::Bytes> bytes) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  if (bytes && (bytes->size() == sizeof(in_addr) || bytes->size() == sizeof(in6_addr))) {
    const int family = bytes->size() == sizeof(in_addr) ? AF_INET : AF_INET6;
    inet_ntop(family, bytes->data(), text.data(), text.size());
  }
  return text.data();
}

Message route_request(const SocketAddress& peer) {
  netlink::Bytes address;
  uint32_t zone = 0;
  if (peer.family() == AF_INET) {
    address =
        std::as_bytes(std::span(&reinterpret_cast<const sockaddr_in*>(peer.get())->sin_addr, 1));
  } else {
    const auto& v6 = *reinterpret_cast<const sockaddr_in6*>(peer.get());
    address = std::as_bytes(std::span(&v6.sin6_addr, 1));
    if (IN6_IS_ADDR_V4MAPPED(&v6.sin6_addr)) address = address.last(sizeof(in_addr));
    zone = v6.sin6_scope_id;
  }
  const bool v4 = address.size() == sizeof(in_addr);
  Message message(RTM_GETROUTE, rtmsg{.rtm_family = static_cast<uint8_t>(v4 ? AF_INET : AF_INET6),
                                      .rtm_dst_len = static_cast<uint8_t>(address.size() * 8)});
  message.put(RTA_DST, address);
  if (zone != 0) message.put_u32(RTA_OIF, zone);
  return message;
}

std::vector<uint32_t> outgoing_interfaces(const Attributes& route) {
  if (const auto single = route.u32(RTA_OIF)) return {*single};
  std::vector<uint32_t> indexes;
  netlink::Bytes hops = route.find(RTA_MULTIPATH).value_or(netlink::Bytes{});
  while (hops.size() >= sizeof(rtnexthop)) {
    rtnexthop hop{};
    std::memcpy(&hop, hops.data(), sizeof(hop));
    indexes.push_back(static_cast<uint32_t>(hop.rtnh_ifindex));
    hops = hops.subspan(std::clamp<size_t>(hop.rtnh_len, sizeof(hop), hops.size()));
  }
  return indexes;
}

}  // namespace

Result<std::vector<LinkFacts>> list_links() {
  std::vector<LinkFacts> links;
  Message message(RTM_GETLINK, ifinfomsg{});
  const auto asked =
      ask("RTM_GETLINK", message.dump(), [&](const void* header, const Attributes& reply) {
        links.push_back(parse_link(header, reply));
      });
  FERRINGS_TRY(asked);
  std::ranges::sort(links, {}, &LinkFacts::name);
  return links;
}

Result<LinkFacts> read_link(const std::string& name) {
  const auto missing =
      failure("RTM_GETLINK", ENODEV, fmt::format("there is no interface named '{}'", name));
  if (name.empty() || name.size() >= ALTIFNAMSIZ || name.contains('\0')) return missing;
  Message message(RTM_GETLINK, ifinfomsg{});
  message.put_text(name.size() < IFNAMSIZ ? IFLA_IFNAME : IFLA_ALT_IFNAME, name);
  auto link = one_link(message);
  if (!link && link.error().code == ENODEV) return missing;
  return link;
}

Result<std::string> default_interface() {
  auto links = list_links();
  FERRINGS_TRY(links);
  std::erase_if(*links, [](const LinkFacts& link) { return link.loopback; });
  if (links->empty()) return failure("RTM_GETLINK", ENODEV, "there is no interface but loopback");
  const auto up = std::ranges::find(*links, "up", &LinkFacts::operstate);
  return up != links->end() ? up->name : links->front().name;
}

Result<Route> route_to(const SocketAddress& peer) {
  if (!peer.is_ip()) return failure("RTM_GETROUTE", EAFNOSUPPORT, "the peer is not an IP address");
  Route route;
  Message message = route_request(peer);
  const auto asked = ask("RTM_GETROUTE", message, [&](const void* header, const Attributes& reply) {
    route.interface_index = reply.u32(RTA_OIF).value_or(0);
    route.source = address_text(reply.find(RTA_PREFSRC));
    route.gateway = address_text(reply.find(RTA_GATEWAY));
    route.local = static_cast<const rtmsg*>(header)->rtm_type == RTN_LOCAL;
  });
  if (!asked) {
    return failure("RTM_GETROUTE", asked.error().code, fmt::format("no route to {}", peer.host()));
  }
  Message by_index(RTM_GETLINK, ifinfomsg{.ifi_index = static_cast<int>(route.interface_index)});
  const auto link = one_link(by_index);
  FERRINGS_TRY(link);
  route.interface = link->name;
  return route;
}

Result<std::vector<uint32_t>> default_route_interfaces() {
  std::vector<uint32_t> found;
  for (const int family : {AF_INET, AF_INET6}) {
    Message message(RTM_GETROUTE, rtmsg{.rtm_family = static_cast<uint8_t>(family)});
    const auto asked =
        ask("RTM_GETROUTE", message.dump(), [&](const void* header, const Attributes& reply) {
          const auto& route = *static_cast<const rtmsg*>(header);
          if (route.rtm_family != family || route.rtm_dst_len != 0) return;
          if (route.rtm_type != RTN_UNICAST) return;
          for (const uint32_t index : outgoing_interfaces(reply)) found.push_back(index);
        });
    FERRINGS_TRY(asked);
  }
  return found;
}

}  // namespace ferrings
