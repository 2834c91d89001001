// Checks of the interface, its driver and the queue.

#include "ferrings/probe/nic/checks.h"

namespace ferrings::zcrx_checks {
namespace {

std::string use_a_device(const NicFacts& nic) {
  if (!nic.devices_below || nic.devices_below->empty()) return kUseCapableNic;
  std::vector<std::string> flags;
  for (const std::string& name : *nic.devices_below) {
    flags.push_back("--interface " + reports::shell_word(name));
  }
  return "name the device that it stands on: " + reports::joined(flags, ", or ");
}

std::optional<KernelVersion> kernel_series(const ZcrxFacts& facts) {
  const std::string release = facts.kernel_release.value_or("");
  const size_t end = release.find_first_not_of("0123456789", release.find('.') + 1);
  return KernelVersion::parse(release.substr(0, end));
}

}  // namespace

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
                use_a_device(host.nic));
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
  if (!link.has_carrier()) {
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
    const char* counted_as = can_grow && host.nic.channels->combined == false ? "rx" : "combined";
    return fail(
        fmt::format("{} has one RX queue, and other traffic needs one too", host.nic.name),
        can_grow ? fmt::format("ethtool -L {} {} 2", host.word(), counted_as) : kUseCapableNic);
  }
  if (host.queue == 0 && host.traits.drops_unsplit && !host.nic.link->is_virtual()) {
    return warn(
        "queue 0 also gets the frames that are not IP, such as ARP, and the driver may "
        "drop them while it is bound",
        fmt::format("use --rx-queue {}", count - 1));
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
  const DriverTraits& traits = host.traits;
  if (host.lacks_header_split()) {
    const bool known = traits.zcrx_since.has_value();
    ZcrxCheck check = fail(fmt::format("{} does not offer header split", label),
                           std::string(known ? traits.no_split_fix : kUseCapableNic));
    // Like mlx5, a driver may report no split until one is set.
    check.worth_trying = !known && host.nic.rings;
    return check;
  }

  // Vendors add drivers' newer code to older kernels, so a version settles nothing.
  const auto kernel = kernel_series(host.facts);
  const std::string try_it = fmt::format(
      "ferrings zcrx-probe --interface {} --rx-queue {} --active", host.word(), host.queue);
  if (traits.only_splits && kernel <= kDriversReadFrom) {
    return worth_trying(
        fail(fmt::format("{} splits headers, but cannot bind a queue to user memory", label),
             kUseCapableNic));
  }
  if (!traits.zcrx_since) {
    return warn(fmt::format("{} is not known to support zero-copy receive", label), try_it);
  }
  if (kernel && kernel < traits.zcrx_since) {
    const std::string since =
        fmt::format("{}.{}", traits.zcrx_since->major, traits.zcrx_since->minor);
    return worth_trying(
        fail(fmt::format("{} has zero-copy receive from Linux {}, and this is {}", label, since,
                         *host.facts.kernel_release),
             fmt::format("use a kernel based on Linux {} or later, or prove a backport with: {}",
                         since, try_it)));
  }
  return pass(fmt::format("{} supports zero-copy receive", label));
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

}  // namespace ferrings::zcrx_checks
