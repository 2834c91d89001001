#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ferrings/probe/kernel/result.h"

namespace ferrings {

struct LinkFacts {
  std::string name;
  uint32_t index = 0;
  uint32_t master_index = 0;  // The bond or bridge that it belongs to, or 0.
  uint32_t mtu = 0;
  std::string operstate;  // As in sysfs: "up", "down", "unknown", ...
  std::string kind;       // "veth", "bond", ...; empty for a device driver's own interface.
  std::string bus;        // Of the parent device: "pci", "virtio", ...; empty without one.
  bool up = false;        // Administratively.
  bool loopback = false;
  bool physical = false;  // On PCI or USB, or described by the machine's firmware.
  bool xdp = false;       // An XDP program is attached.

  // These two serve the route check, and are not stored in reports.
  uint32_t lower_index = 0;  // What a VLAN or the like stands on, or 0.
  // Of a bond that receives on one member at a time: that member, or 0 while there is none.
  std::optional<uint32_t> active_member;

  [[nodiscard]] bool has_carrier() const {
    return up && (operstate == "up" || operstate == "unknown");
  }
  // Made by the kernel alone, with no device that could do DMA.
  [[nodiscard]] bool is_virtual() const { return loopback || (!kind.empty() && bus.empty()); }
  bool operator==(const LinkFacts&) const = default;
};

struct DriverFacts {
  std::string name;
  std::string version;
  std::string firmware;
  std::string bus_address;
  // The PCI vendor and device, such as "15b3:101d"; empty for a device on no such bus.
  std::optional<std::string> model;
  bool operator==(const DriverFacts&) const = default;
};

struct ChannelFacts {
  uint32_t rx_queues = 0;
  uint32_t rx_queues_max = 0;
  std::optional<bool> combined;  // Whether `ethtool -L` counts them as "combined", or as "rx".
  bool operator==(const ChannelFacts&) const = default;
};

struct RingFacts {
  uint32_t rx_entries = 0;
  std::optional<bool> header_split;         // Absent if the driver does not report it.
  std::optional<uint32_t> split_threshold;  // Absent if the driver has none.
  bool operator==(const RingFacts&) const = default;
};

struct Offload {
  bool active = false;
  bool changeable = false;
  // The kernel remembers a request that the driver refused, and grants it once it can.
  std::optional<bool> wanted;
  bool operator==(const Offload&) const = default;
};

inline constexpr std::string_view kNtupleOffload = "rx-ntuple-filter";
inline constexpr std::string_view kHardwareGroOffload = "rx-gro-hw";

struct OffloadFacts {
  Offload ntuple;
  Offload hardware_gro;
  bool operator==(const OffloadFacts&) const = default;
};

enum class FlowType : uint8_t { tcp4, tcp6, other };

// "tcp4", "tcp6" or "other".
std::string_view flow_type_name(FlowType type);

struct SteeringRule {
  uint32_t location = 0;
  FlowType flow = FlowType::other;
  std::optional<uint16_t> port;   // The destination port, if the rule matches exactly one.
  bool port_only = false;         // It matches nothing else, such as an address.
  std::optional<uint32_t> queue;  // Absent if it drops, or leads to a VF or an RSS context.
  bool operator==(const SteeringRule&) const = default;
};

// All of a TCP port's traffic, to one queue.
struct SteeredPort {
  FlowType flow = FlowType::tcp4;
  uint16_t port = 0;
  uint32_t queue = 0;

  [[nodiscard]] bool is(const SteeringRule& rule) const {
    return rule.flow == flow && rule.port == port && rule.port_only && rule.queue == queue;
  }
  bool operator==(const SteeredPort&) const = default;
};

enum class QueueOwner : uint8_t { kernel, io_uring, dmabuf, af_xdp, lease };

// "kernel", "io_uring", "dmabuf", "af_xdp" or "lease".
std::string_view queue_owner_name(QueueOwner owner);

struct RxQueueFacts {
  uint32_t napi_id = 0;  // What SO_INCOMING_NAPI_ID gives for its flows; 0 if not reported.
  QueueOwner owner = QueueOwner::kernel;
  std::optional<uint32_t> flow_table;  // rps_flow_cnt, which lets accelerated RFS move flows here.
  bool operator==(const RxQueueFacts&) const = default;
};

// The queue that each slot of the receive hash leads to.
using RssTable = std::vector<uint32_t>;

// A further RSS table, which rules can lead traffic to.
struct RssContext {
  uint32_t id = 0;
  std::vector<uint32_t> queues;  // Each once, in order.
};

inline std::unexpected<Error> not_read() {
  return failure("not read", 0);
}

// What one interface says about itself. A part that could not be read holds the reason instead:
// EOPNOTSUPP when the driver or kernel lacks it, and ENODEV in `link` for a wrong name. A saved
// report may lack what is optional.
struct NicFacts {
  std::string name;
  Result<LinkFacts> link = not_read();
  Result<DriverFacts> driver = not_read();
  Result<ChannelFacts> channels = not_read();
  Result<RingFacts> rings = not_read();
  Result<OffloadFacts> offloads = not_read();
  Result<std::vector<SteeringRule>> rules = not_read();
  Result<RssTable> rss = not_read();
  // By index. ENETDOWN on a link that is down.
  Result<std::vector<RxQueueFacts>> queues = not_read();
  std::optional<std::vector<RssContext>> rss_contexts;
  bool default_route = false;  // A default route leaves by it, or by an interface above it.
  // Of a bond, bridge or VLAN: the devices that its traffic can arrive on.
  std::optional<std::vector<std::string>> devices_below;

  // From the channels, or else the queues; 0 if neither is known.
  [[nodiscard]] uint32_t rx_queue_count() const;
  [[nodiscard]] uint32_t last_queue() const;
  [[nodiscard]] bool rss_avoids(uint32_t queue) const;
  // RSS avoids it and a rule leads to it, as after a set-up.
  [[nodiscard]] bool is_set_apart(uint32_t queue) const;
  // The queue that a rule steers the port to, if RSS avoids it.
  [[nodiscard]] std::optional<uint32_t> queue_of_port(uint16_t port) const;
};

}  // namespace ferrings
