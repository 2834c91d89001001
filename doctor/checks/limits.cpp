#include <fmt/core.h>

#include <algorithm>

#include "ferrings/doctor/catalogue.h"
#include "ferrings/doctor/checks/checks.h"
#include "ferrings/transport/options.h"

namespace ferrings::doctor {
namespace {

using reports::Finding;
using enum reports::Status;

std::string size_text(uint64_t bytes) {
  constexpr uint64_t kKiB = 1024;
  constexpr uint64_t kMiB = kKiB * kKiB;
  if (bytes != 0 && bytes % kMiB == 0) return fmt::format("{} MiB", bytes / kMiB);
  if (bytes != 0 && bytes % kKiB == 0) return fmt::format("{} KiB", bytes / kKiB);
  return fmt::format("{} bytes", bytes);
}

Finding check_memlock(const Observation& seen) {
  constexpr const char* kId = "host.memlock";
  const Experiments& experiments = seen.experiments;
  if (seen.host.ipc_lock == true) return finding(kId, pass, "CAP_IPC_LOCK lifts the limit");
  if (!seen.host.memlock_bytes) return finding(kId, pass, "locked memory has no limit");

  const uint64_t limit = *seen.host.memlock_bytes;
  const uint64_t need = experiments.memlock_need_bytes;
  // Some kernels also charge the ring, which takes a few pages.
  const bool too_low = limit < need + 16 * seen.host.page_size;
  const std::string figures = fmt::format(
      "the locked-memory limit is {}, and a server needs {} for its registered send "
      "buffers and a few pages for its ring",
      size_text(limit), size_text(need));
  const std::string used_up = too_low ? "" : "; other processes of this user have used it up";
  const bool filtered = std::ranges::any_of(experiments.blank_calls, &BlankCall::intercepted);

  if (!experiments.round_trip && experiments.round_trip.error().code == ENOMEM && !filtered) {
    return finding(kId, fail, fmt::format("no ring could be made: {}{}", figures, used_up));
  }
  if (experiments.memlock) return finding(kId, pass, figures);
  if (too_low || experiments.memlock.error().code == ENOMEM) {
    return finding(kId, warn, figures + used_up);
  }
  return finding(kId, skipped, figures + "; how much is left could not be tried");
}

Finding check_descriptors(const Observation& seen) {
  constexpr const char* kId = "host.descriptors";
  // Node raises the soft limit to the hard one, so the usual 1024 is no obstacle by itself.
  constexpr uint64_t kSoftMin = 1024;
  constexpr uint64_t kHardMin = 4096;
  const std::string limits = fmt::format("the limit on open files is {} (hard: {})",
                                         seen.host.descriptors_soft, seen.host.descriptors_hard);
  const auto exhausted = [](const Error& error) {
    return error.code == EMFILE || error.code == ENFILE;
  };
  if (!seen.experiments.round_trip && exhausted(seen.experiments.round_trip.error())) {
    return finding(kId, fail, "the probe ran out of descriptors: " + limits);
  }
  if (seen.host.descriptors_soft < kSoftMin || seen.host.descriptors_hard < kHardMin) {
    return finding(kId, warn, limits + ", and each connection takes one");
  }
  return finding(kId, pass, limits);
}

Finding check_somaxconn(const Observation& seen) {
  constexpr const char* kId = "host.somaxconn";
  const auto backlog = static_cast<uint32_t>(ListenOptions().backlog);
  if (!seen.host.somaxconn) return finding(kId, unknown, "net.core.somaxconn cannot be read");
  const std::string setting = fmt::format("net.core.somaxconn is {}", *seen.host.somaxconn);
  if (*seen.host.somaxconn >= backlog) return finding(kId, pass, setting);
  return finding(
      kId, warn,
      fmt::format("{}, which silently cuts the default backlog of {}", setting, backlog));
}

}  // namespace

Findings check_limits(const Observation& seen) {
  return {check_memlock(seen), check_descriptors(seen), check_somaxconn(seen)};
}

}  // namespace ferrings::doctor
