#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <set>
#include <utility>

#include "ferrings/probe/nic/readiness.h"
#include "ferrings/reports/text.h"

namespace ferrings {
namespace {

using reports::joined;
using Outcome = ZcrxRegistrationFacts::Outcome;

constexpr std::array<std::string_view, 4> kCapableDrivers{"bnxt_en", "fbnic", "gve", "mlx5_core"};
// As of Linux 7.3 these split headers, but cannot restart one queue on other memory.
constexpr std::array<std::string_view, 3> kSplitOnlyDrivers{"eea", "ice", "idpf"};
constexpr const char* kGrantNetAdmin =
    "run as root, or grant it: AmbientCapabilities=CAP_NET_ADMIN (systemd), --cap-add NET_ADMIN "
    "(Docker)";
constexpr uint32_t kRxBufferSizeMin = 512;

ZcrxCheck pass(std::string evidence) {
  return {{}, ZcrxStatus::pass, std::move(evidence), {}};
}
ZcrxCheck skip(std::string reason) {
  return {{}, ZcrxStatus::skipped, std::move(reason), {}};
}
ZcrxCheck warn(std::string evidence, std::string fix) {
  return {{}, ZcrxStatus::warn, std::move(evidence), std::move(fix)};
}
ZcrxCheck fail(std::string cause, std::string fix) {
  return {{}, ZcrxStatus::fail, std::move(cause), std::move(fix)};
}
ZcrxCheck unreadable(std::string_view what, const Error& error) {
  return {{},
          ZcrxStatus::unknown,
          fmt::format("{} could not be read: {}", what, error.message()),
          "allow netlink sockets and the ethtool ioctl, in the NIC's network namespace"};
}

struct Host {
  const ZcrxFacts& facts;
  const ZcrxAdvisories& advisories;
  const NicFacts& nic = facts.nic;
  uint32_t queue = facts.request.rx_queue;

  [[nodiscard]] std::string word() const { return reports::shell_word(nic.name); }
  [[nodiscard]] std::string setup() const {
    return fmt::format("ferrings zcrx-setup --interface {} --port PORT --rx-queue {} --apply",
                       word(), queue);
  }
  [[nodiscard]] bool registered() const { return facts.registration.outcome == Outcome::succeeded; }
  [[nodiscard]] bool lacks_header_split() const {
    return nic.rings ? !nic.rings->header_split : nic.rings.error().code == EOPNOTSUPP;
  }
};

ZcrxCheck check_kernel(const Host& host) {
  if (host.facts.kernel) return pass("the kernel has RECV_ZC");
  return fail(
      fmt::format("zero-copy receive is not available: {}", host.facts.kernel.error().message()),
      "use Linux 6.15 or later, built with CONFIG_IO_URING_ZCRX=y, with io_uring allowed");
}

ZcrxCheck check_advisories(const Host& host) {
  const ZcrxAdvisories& advisories = host.advisories;
  const std::string blocking = joined(advisories.blocking, "; ");
  if (advisories.block()) {
    return fail(fmt::format("a kernel security advisory applies: {}", blocking),
                "update the kernel, or set FERRINGS_ZCRX_ALLOW_KERNEL_SECURITY_RISK=1 if it has "
                "the fixes backported");
  }
  if (!blocking.empty()) {
    return warn(fmt::format("allowed by FERRINGS_ZCRX_ALLOW_KERNEL_SECURITY_RISK: {}", blocking),
                "update the kernel");
  }
  if (!advisories.warnings.empty())
    return warn(joined(advisories.warnings, "; "), "update the kernel");
  return pass("no known advisory blocks zero-copy receive");
}

ZcrxCheck check_net_admin(const Host& host) {
  if (host.facts.net_admin) return pass("the process has CAP_NET_ADMIN");
  return fail("the process lacks CAP_NET_ADMIN in the initial user namespace", kGrantNetAdmin);
}

ZcrxCheck check_buffer_size(const Host& host) {
  const uint32_t size = host.facts.request.rx_buffer_size;
  const uint32_t page = host.facts.page_size;
  const std::string fix = fmt::format("use 0, or a power of two of at least {}", page);
  if (size == 0 || size == page) return pass(fmt::format("chunks of one page, {} bytes", page));
  if (size < kRxBufferSizeMin) {
    return fail(fmt::format("the RX buffer size must be 0 or at least 512, not {}", size), fix);
  }
  if (size < page || !std::has_single_bit(size)) {
    return warn(fmt::format("chunks cannot have {} bytes, so they will have one page", size), fix);
  }
  if (host.registered() && host.facts.registration.rx_buffer_size != size) {
    return warn(fmt::format("the kernel refused chunks of {} bytes and took one page", size),
                "large chunks need Linux 7.0, a driver that offers them, and huge pages");
  }
  return pass(fmt::format("chunks of {} bytes, or one page if the kernel refuses", size));
}

ZcrxCheck check_interface(const Host& host) {
  const auto& link = host.nic.link;
  if (link) return pass(fmt::format("{} has index {}", host.nic.name, link->index));
  if (link.error().code != ENODEV) return unreadable("the interface", link.error());
  return fail(link.error().detail, "pick one that `ferrings zcrx-probe --all` lists");
}

ZcrxCheck check_device(const Host& host) {
  const LinkFacts& link = *host.nic.link;
  if (link.loopback)
    return fail(fmt::format("{} is the loopback interface", link.name), kUseCapableNic);
  if (link.is_virtual()) {
    return fail(fmt::format("{} is a virtual interface ({}), with no device to do DMA", link.name,
                            link.kind),
                kUseCapableNic);
  }
  return pass(
      fmt::format("{} has a device{}{}", link.name, link.bus.empty() ? "" : " on bus ", link.bus));
}

ZcrxCheck check_link(const Host& host) {
  const LinkFacts& link = *host.nic.link;
  if (!link.up) {
    return fail(fmt::format("{} is down", link.name),
                fmt::format("ip link set dev {} up", host.word()));
  }
  if (link.operstate != "up" && link.operstate != "unknown") {
    return fail(fmt::format("{} has no carrier: its state is {}", link.name, link.operstate),
                "check the cable and the port at the other end");
  }
  return pass(fmt::format("{} is up, with MTU {}", link.name, link.mtu));
}

ZcrxCheck check_xdp(const Host& host) {
  if (!host.nic.link->xdp) return pass("no XDP program is attached");
  return fail(fmt::format("an XDP program is attached to {}", host.nic.name),
              fmt::format("stop its owner, or: ip link set dev {} xdp off", host.word()));
}

ZcrxCheck check_queue(const Host& host) {
  const uint32_t count = host.nic.rx_queue_count();
  if (count == 0) {
    if (host.nic.channels || host.nic.channels.error().code == EOPNOTSUPP) {
      return skip("the interface does not report its queues");
    }
    return unreadable("the channels", host.nic.channels.error());
  }
  if (host.queue >= count) {
    return fail(fmt::format("{} has no RX queue {}: it has {}", host.nic.name, host.queue, count),
                fmt::format("use --rx-queue {}", count - 1));
  }
  if (count == 1 && !host.nic.link->is_virtual()) {
    const bool can_grow = host.nic.channels && host.nic.channels->rx_queues_max > 1;
    return fail(fmt::format("{} has one RX queue, and other traffic needs one too", host.nic.name),
                can_grow ? fmt::format("ethtool -L {} combined 2", host.word()) : kUseCapableNic);
  }
  return pass(fmt::format("queue {} of {}", host.queue, count));
}

ZcrxCheck check_queue_owner(const Host& host) {
  const auto& queues = host.nic.queues;
  if (!queues) {
    const int code = queues.error().code;
    if (code == ENETDOWN || code == EOPNOTSUPP) return skip(queues.error().message());
    return unreadable("the queues", queues.error());
  }
  if (host.queue >= queues->size()) return skip("there is no such queue");
  const QueueOwner owner = (*queues)[host.queue].owner;
  if (owner == QueueOwner::kernel) return pass(fmt::format("queue {} is free", host.queue));
  return fail(fmt::format("queue {} of {} is already in use ({})", host.queue, host.nic.name,
                          queue_owner_name(owner)),
              "stop the program that holds it, or set up another queue");
}

ZcrxCheck check_driver(const Host& host) {
  const std::string name = host.nic.driver ? host.nic.driver->name : "the driver";
  const std::string firmware = host.nic.driver ? host.nic.driver->firmware : "";
  const std::string label =
      firmware.empty() ? name : fmt::format("{} (firmware {})", name, firmware);
  if (host.registered()) return pass(fmt::format("{} accepted a registration", label));
  const bool capable = std::ranges::count(kCapableDrivers, name) != 0;
  if (host.lacks_header_split()) {
    return fail(fmt::format("{} does not offer header split", label),
                capable ? "update the kernel and the NIC's firmware" : kUseCapableNic);
  }
  if (std::ranges::count(kSplitOnlyDrivers, name) != 0) {
    return fail(fmt::format("{} splits headers, but cannot bind a queue to user memory", label),
                kUseCapableNic);
  }
  if (capable) return pass(fmt::format("{} supports zero-copy receive", label));
  return warn(fmt::format("{} is not known to support zero-copy receive", label),
              fmt::format("ferrings zcrx-probe --interface {} --rx-queue {} --active", host.word(),
                          host.queue));
}

ZcrxCheck check_header_split(const Host& host) {
  if (!host.nic.rings) return unreadable("the ring parameters", host.nic.rings.error());
  if (host.nic.rings->header_split == true) return pass("tcp-data-split is on");
  return fail(fmt::format("header split (tcp-data-split) is off on {}", host.nic.name),
              host.setup());
}

ZcrxCheck check_split_threshold(const Host& host) {
  if (!host.nic.rings) return skip("the ring parameters could not be read");
  const auto threshold = host.nic.rings->split_threshold;
  if (!threshold) return pass("the driver has no threshold");
  if (*threshold == 0) return pass("hds-thresh is 0");
  return fail(fmt::format("hds-thresh is {} on {}, and must be 0", *threshold, host.nic.name),
              host.setup());
}

ZcrxCheck check_ntuple(const Host& host) {
  if (!host.nic.offloads) return unreadable("the features", host.nic.offloads.error());
  const Offload ntuple = host.nic.offloads->ntuple;
  if (ntuple.active) return pass("ntuple-filters is on");
  if (!ntuple.changeable) {
    return fail(fmt::format("{} has no flow steering (ntuple-filters)", host.nic.name),
                kUseCapableNic);
  }
  return fail(fmt::format("flow steering (ntuple-filters) is off on {}", host.nic.name),
              host.setup());
}

ZcrxCheck check_rss(const Host& host) {
  const auto& table = host.nic.rss;
  if (!table && table.error().code == EOPNOTSUPP) {
    return fail(
        fmt::format("{} cannot keep other traffic off a queue: it has no RSS table", host.nic.name),
        kUseCapableNic);
  }
  if (!table) return unreadable("the RSS table", table.error());
  const auto slots = std::ranges::count(*table, host.queue);
  if (slots == 0) return pass(fmt::format("RSS leads nothing to queue {}", host.queue));

  std::string fix = host.setup();
  const std::set<uint32_t> used(table->begin(), table->end());
  const uint32_t count = host.nic.rx_queue_count();
  for (uint32_t other = count; other-- > 0;) {
    if (used.contains(other)) continue;
    fix = fmt::format("use RX queue {}, which RSS already avoids", other);
    break;
  }
  return fail(fmt::format("{} of {} RSS slots lead other connections to queue {}, where their "
                          "reads would fail",
                          slots, table->size(), host.queue),
              fix);
}

ZcrxCheck check_steering_rule(const Host& host) {
  if (!host.nic.rules) {
    return warn(
        fmt::format("the steering rules could not be read: {}", host.nic.rules.error().message()),
        host.setup());
  }
  std::vector<std::string> matches;
  for (const SteeringRule& rule : *host.nic.rules) {
    if (rule.queue != host.queue) continue;
    matches.push_back(rule.port ? fmt::format("{} port {}", flow_type_name(rule.flow), *rule.port)
                                : fmt::format("rule {}", rule.location));
  }
  if (matches.empty()) {
    return warn(fmt::format("no rule steers traffic to queue {}, so every byte would be copied",
                            host.queue),
                host.setup());
  }
  return pass(fmt::format("steered to queue {}: {}", host.queue, joined(matches, ", ")));
}

ZcrxCheck check_registration(const Host& host) {
  const ZcrxRegistrationFacts& registration = host.facts.registration;
  switch (registration.outcome) {
    case Outcome::not_requested:
      return skip("not requested");
    case Outcome::not_attempted:
      return skip(fmt::format("not attempted: {}", registration.why.message()));
    case Outcome::failed:
      return explain_registration_failure(host.facts, registration.why);
    case Outcome::succeeded:
      return pass(fmt::format("registered on queue {} with chunks of {} bytes", host.queue,
                              registration.rx_buffer_size));
  }
  std::unreachable();
}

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
          "A known flaw in the kernel's zero-copy receive code blocks its use, unless FERRINGS_ZCRX_ALLOW_KERNEL_SECURITY_RISK is set."},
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
    Rule{{"zcrx.header-split", "Header split",
          "Headers go to the kernel and payload to the program, so tcp-data-split must be switched on explicitly."},
         Needs::header_split, check_header_split},
    Rule{{"zcrx.split-threshold", "Split threshold",
          "Packets up to hds-thresh are not split, so the kernel insists that it is 0."},
         Needs::header_split, check_split_threshold},
    Rule{{"zcrx.ntuple", "Flow steering",
          "Rules that steer a port to a queue need the ntuple-filters feature."},
         Needs::header_split, check_ntuple},
    Rule{{"zcrx.rss", "RSS",
          "An ordinary recv() fails with EFAULT on data from a bound queue, so the receive hash must lead no connection there."},
         Needs::header_split, check_rss},
    Rule{{"zcrx.steering-rule", "Steering rule",
          "Without a rule for the server's port its traffic arrives on other queues, and the kernel silently copies it into the area."},
         Needs::header_split, check_steering_rule},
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

bool zcrx_ready(std::span<const ZcrxCheck> checks) {
  return std::ranges::none_of(checks, &ZcrxCheck::blocks);
}

}  // namespace ferrings
