// Checks of the kernel and the process.

#include <bit>
#include <utility>

#include "ferrings/probe/nic/checks.h"

namespace ferrings::zcrx_checks {
namespace {

constexpr const char* kGrantNetAdmin =
    "run as root, or grant it: AmbientCapabilities=CAP_NET_ADMIN (systemd), --cap-add NET_ADMIN "
    "(Docker)";
constexpr uint32_t kRxBufferSizeMin = 512;

}  // namespace

using reports::joined;

ZcrxCheck check_kernel(const Host& host) {
  if (host.facts.kernel) return pass("the kernel has RECV_ZC");
  return fail(
      fmt::format("zero-copy receive is not available: {}", host.facts.kernel.error().message()),
      "use a kernel based on Linux 6.15 or later, built with CONFIG_IO_URING_ZCRX=y, with io_uring "
      "allowed");
}

ZcrxCheck check_advisories(const Host& host) {
  const ZcrxAdvisories& advisories = host.advisories;
  const std::string blocking = joined(advisories.blocking, "; ");
  if (advisories.block()) {
    return fail(fmt::format("a kernel security advisory applies: {}", blocking),
                advisories.fix +
                    "; or list the ids of those that you accept in "
                    "FERRINGS_ZCRX_ALLOW_KERNEL_SECURITY_RISK");
  }
  if (!blocking.empty()) {
    return warn(fmt::format("allowed by FERRINGS_ZCRX_ALLOW_KERNEL_SECURITY_RISK: {}", blocking),
                advisories.fix);
  }
  if (!advisories.warnings.empty()) return warn(joined(advisories.warnings, "; "), advisories.fix);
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

ZcrxCheck check_memlock(const Host& host) {
  constexpr uint64_t kMiB = uint64_t{1} << 20;
  const ZcrxFacts& facts = host.facts;
  const ZcrxBinding binding = facts.binding();
  const uint64_t area = binding.area_bytes_for(std::max(facts.page_size, binding.rx_buffer_size));
  const std::string takes = fmt::format("the area takes {} MiB", (area + kMiB - 1) / kMiB);
  // The refill ring and the io_uring are charged too.
  const uint64_t needed_mib = area / kMiB + 2;
  if (!facts.lockable_bytes || host.registered() || *facts.lockable_bytes >= needed_mib * kMiB) {
    return pass(takes + ", which may be locked");
  }
  return worth_trying(
      fail(fmt::format("{}, and only {} KiB may be locked", takes, *facts.lockable_bytes / 1024),
           fmt::format("LimitMEMLOCK={}M (systemd), --ulimit memlock=-1 (Docker), or: ulimit -l {}",
                       needed_mib, needed_mib * 1024)));
}

ZcrxCheck check_registration(const Host& host) {
  using Outcome = ZcrxRegistrationFacts::Outcome;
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

}  // namespace ferrings::zcrx_checks
