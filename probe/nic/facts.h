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

  // Made by the kernel alone, with no device that could do DMA.
  [[nodiscard]] bool is_virtual() const { return loopback || (!kind.empty() && bus.empty()); }
  bool operator==(const LinkFacts&) const = default;
};

struct DriverFacts {
  std::string name;
  std::string version;
  std::string firmware;
  std::string bus_address;
  bool operator==(const DriverFacts&) const = default;
};

struct ChannelFacts {
  uint32_t rx_queues = 0;
  uint32_t rx_queues_max = 0;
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

enum class QueueOwner : uint8_t { kernel, io_uring, dmabuf, af_xdp, lease };

// "kernel", "io_uring", "dmabuf", "af_xdp" or "lease".
std::string_view queue_owner_name(QueueOwner owner);

struct RxQueueFacts {
  uint32_t napi_id = 0;  // What SO_INCOMING_NAPI_ID gives for its flows; 0 if not reported.
  QueueOwner owner = QueueOwner::kernel;
  bool operator==(const RxQueueFacts&) const = default;
};

// The queue that each slot of the receive hash leads to.
using RssTable = std::vector<uint32_t>;

inline std::unexpected<Error> not_read() {
  return failure("not read", 0);
}

// What one interface says about itself. A part that could not be read holds the reason instead:
// EOPNOTSUPP when the driver or kernel lacks it, and ENODEV in `link` for a wrong name.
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
  bool default_route = false;  // A default route leaves by it, or by its bond or bridge.

  // From the channels, or else the queues; 0 if neither is known.
  [[nodiscard]] uint32_t rx_queue_count() const;
};

}  // namespace ferrings
