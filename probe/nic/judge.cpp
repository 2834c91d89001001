#include <algorithm>
#include <array>

#include "ferrings/probe/nic/checks.h"

namespace ferrings {
namespace {

using namespace zcrx_checks;

// Segments behind a lost one keep their chunks until it comes, and it needs a chunk too. A flow has
// at most one receive window of them, so the area has room for this many of the largest windows.
constexpr uint64_t kWindowsPerArea = 4;
constexpr uint64_t kSpareBytesMin = uint64_t{64} << 20;
// Twice the largest window that TCP can offer.
constexpr uint64_t kSpareBytesMax = uint64_t{2} << 30;

// What must hold before a check means anything. Each level includes those before it.
enum class Needs : uint8_t { nothing, interface, device, header_split };

struct Rule {
  ZcrxCheckKind kind;
  Needs needs;
  ZcrxCheck (*check)(const Host&);
};

// clang-format off
constexpr std::array kRules{
    Rule{{"zcrx.kernel", "Kernel support",
          "Zero-copy receive needs Linux 6.15 or later with CONFIG_IO_URING_ZCRX, and a ring with DEFER_TASKRUN and 32-byte completions."},
         Needs::nothing, check_kernel},
    Rule{{"zcrx.advisories", "Kernel advisories",
          "A known flaw in the kernel's zero-copy receive code blocks its use, unless FERRINGS_ZCRX_ALLOW_KERNEL_SECURITY_RISK is 1 or lists it."},
         Needs::nothing, check_advisories},
    Rule{{"zcrx.net-admin", "CAP_NET_ADMIN",
          "Binding a queue needs CAP_NET_ADMIN in the initial user namespace. Root in a user namespace does not have it."},
         Needs::nothing, check_net_admin},
    Rule{{"zcrx.buffer-size", "Chunk size",
          "The area is divided into chunks of one page, or of a larger power of two where the kernel and the driver offer that."},
         Needs::nothing, check_buffer_size},
    Rule{{"zcrx.interface", "Interface",
          "The interface must exist in the network namespace of the process."},
         Needs::nothing, check_interface},
    Rule{{"zcrx.device", "Device",
          "The NIC writes into the program's memory by DMA, which loopback, veth, bond, bridge and VLAN interfaces cannot do."},
         Needs::interface, check_device},
    Rule{{"zcrx.link", "Link",
          "The interface must be up and have a carrier."},
         Needs::interface, check_link},
    Rule{{"zcrx.xdp", "XDP",
          "The kernel binds no queue of a device that runs an XDP program."},
         Needs::interface, check_xdp},
    Rule{{"zcrx.queue", "RX queue",
          "The queue must exist, and at least one other must remain for all other traffic."},
         Needs::interface, check_queue},
    Rule{{"zcrx.queue-owner", "Queue owner",
          "A queue serves one owner at a time: io_uring, a dma-buf, an AF_XDP socket or a lease."},
         Needs::interface, check_queue_owner},
    Rule{{"zcrx.driver", "Driver",
          "The driver must split headers from payload and restart a single queue on other memory. Only a registration proves it."},
         Needs::device, check_driver},
    Rule{{"zcrx.memlock", "Locked memory",
          "The area is locked in memory. By default it holds the driver's ring and four of the largest receive windows, so that loss cannot stall a flow."},
         Needs::header_split, check_memlock},
    Rule{{"zcrx.header-split", "Header split",
          "Headers go to the kernel and payload to the program, so tcp-data-split must be switched on explicitly."},
         Needs::header_split, check_header_split},
    Rule{{"zcrx.split-threshold", "Split threshold",
          "Packets up to hds-thresh are not split, so the kernel insists that it is 0."},
         Needs::header_split, check_split_threshold},
    Rule{{"zcrx.ntuple", "Flow steering",
          "Rules that steer a port to a queue need the ntuple-filters feature, except on mlx5."},
         Needs::header_split, check_ntuple},
    Rule{{"zcrx.rss", "RSS",
          "An ordinary recv() fails with EFAULT on data from a bound queue, so the receive hash must lead no connection there."},
         Needs::header_split, check_rss},
    Rule{{"zcrx.rss-context", "Further RSS contexts",
          "Rules can lead traffic to further RSS tables. None may spread it over both the bound queue and ordinary ones."},
         Needs::header_split, check_rss_contexts},
    Rule{{"zcrx.arfs", "Accelerated RFS",
          "With ntuple-filters on, the kernel moves any program's flow to a queue whose rps_flow_cnt is above 0, if that queue is near the program's CPU."},
         Needs::header_split, check_arfs},
    Rule{{"zcrx.steering-rule", "Steering rule",
          "Without a rule for the server's port its traffic arrives on other queues, and the kernel silently copies it into the area."},
         Needs::header_split, check_steering_rule},
    Rule{{"zcrx.setup", "The set-up is in effect",
          "A NIC forgets its settings at a reboot, and some forget their rules at a reset or a link flap. This compares the NIC with the journal of zcrx-setup."},
         Needs::device, check_setup},
    Rule{{"zcrx.registration", "Registration",
          "With --active the queue is really bound and released, which restarts it twice."},
         Needs::nothing, check_registration},
};
// clang-format on

// Null if the check can run.
const char* unmet(Needs needs, const Host& host) {
  if (needs >= Needs::interface && !host.nic.link) return "there is no interface";
  if (needs >= Needs::device && host.nic.link->is_virtual()) return "the interface is virtual";
  if (needs >= Needs::header_split && host.lacks_header_split()) {
    return "the driver has no header split";
  }
  return nullptr;
}

}  // namespace

ZcrxBinding ZcrxFacts::binding() const {
  const uint64_t window = std::min(receive_window_max.value_or(0), kSpareBytesMax);
  const uint64_t spare = std::clamp(kWindowsPerArea * window, kSpareBytesMin, kSpareBytesMax);
  return {.interface_index = nic.link ? nic.link->index : 0,
          .rx_queue = queue(),
          .rx_buffer_size = request.rx_buffer_size,
          .rx_ring_entries = nic.rings ? nic.rings->rx_entries : 0,
          .mtu = nic.link ? nic.link->mtu : 0,
          .area_bytes = request.area_bytes,
          .spare_bytes = request.area_bytes == 0 ? spare : 0,
          .lease_bytes = request.lease_bytes};
}

std::string ZcrxCheck::message() const {
  return fmt::format("{}{}{} [{}]", evidence, fix.empty() ? "" : "; fix: ", fix, id);
}

std::span<const ZcrxCheckKind> zcrx_check_kinds() {
  static constexpr auto kKinds = [] {
    std::array<ZcrxCheckKind, kRules.size()> kinds;
    std::ranges::transform(kRules, kinds.begin(), &Rule::kind);
    return kinds;
  }();
  return kKinds;
}

std::vector<ZcrxCheck> judge_zcrx(const ZcrxFacts& facts, const ZcrxAdvisories& advisories) {
  const Host host{facts, advisories};
  std::vector<ZcrxCheck> checks;
  for (const Rule& rule : kRules) {
    const char* reason = unmet(rule.needs, host);
    checks.push_back(reason != nullptr ? skip(reason) : rule.check(host));
    checks.back().id = rule.kind.id;
  }
  return checks;
}

bool would_break_other_flows(const ZcrxFacts& facts) {
  // Otherwise the kernel will refuse.
  if (!facts.nic.rings || facts.nic.rings->header_split != true) return false;
  const ZcrxAdvisories none;
  const Host host{facts, none};
  return check_rss(host).blocks() || check_rss_contexts(host).blocks() || check_arfs(host).blocks();
}

bool zcrx_ready(std::span<const ZcrxCheck> checks) {
  return std::ranges::none_of(checks, &ZcrxCheck::blocks);
}

}  // namespace ferrings
