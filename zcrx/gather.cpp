#include "ferrings/zcrx/gather.h"

#include <linux/capability.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include <sstream>
#include "ferrings/probe/host/facts.h"
#include "ferrings/probe/kernel/file.h"
#include "ferrings/probe/kernel/ring.h"
#include "ferrings/probe/nic/links.h"
#include "ferrings/probe/nic/nic.h"
#include "ferrings/zcrx/journal.h"

namespace ferrings {
namespace {

using Outcome = ZcrxRegistrationFacts::Outcome;

constexpr std::array kFeatures{Feature::io_uring, Feature::zcrx, Feature::defer_taskrun,
                               Feature::cqe32};

bool has_net_admin() {
  // The kernel gives the initial user namespace this fixed inode.
  constexpr ino_t kInitialUserNamespace = 0xEFFFFFFD;
  struct stat user_namespace{};
  if (stat("/proc/self/ns/user", &user_namespace) == 0 &&
      user_namespace.st_ino != kInitialUserNamespace) {
    return false;
  }
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  return syscall(SYS_capget, &header, sets.data()) == 0 &&
         (sets[CAP_TO_INDEX(CAP_NET_ADMIN)].effective & CAP_TO_MASK(CAP_NET_ADMIN)) != 0;
}

Result<> kernel_support(const Capabilities& capabilities) {
  for (const Feature feature : kFeatures) {
    if (!capabilities.has(feature)) return std::unexpected(capabilities[feature].why);
  }
  return {};
}

NicFacts read_requested_nic(const std::string& requested) {
  if (!requested.empty()) return read_nic_facts(requested);
  // A set-up of this boot comes before one that has been undone.
  std::string undone;
  for (const LinkFacts& link : list_links().value_or(std::vector<LinkFacts>{})) {
    const auto setup = recall_setup(link);
    if (setup && setup->since == RecordedSetup::Since::nothing) return read_nic_facts(link.name);
    if (setup && undone.empty()) undone = link.name;
  }
  if (!undone.empty()) return read_nic_facts(undone);
  const auto name = default_interface();
  if (!name) return {.link = std::unexpected(name.error())};
  return read_nic_facts(*name);
}

std::optional<uint64_t> read_receive_window_max() {
  std::istringstream values(read_setting("/proc/sys/net/ipv4/tcp_rmem").value_or(""));
  uint64_t least = 0, initial = 0, most = 0;
  return values >> least >> initial >> most ? std::optional(most) : std::nullopt;
}

// Null if nothing speaks against it.
const char* reason_not_to_register(const ZcrxFacts& facts, const ZcrxAdvisories& advisories) {
  if (!facts.kernel) return "the kernel offers no zero-copy receive";
  if (advisories.block()) return "a kernel advisory blocks zero-copy receive";
  if (!facts.nic.link) return "there is no interface to register on";
  if (would_break_other_flows(facts)) {
    return "other connections can still reach the queue, and they would fail while it is bound";
  }
  return nullptr;
}

// Returns the chunk size that the kernel accepted. The ring is closed on return.
Result<uint32_t> register_briefly(const ZcrxFacts& facts) {
  const auto ring = Ring::create(8, kZcrxRingFlags);
  if (!ring) return std::unexpected(ring.error());
  const auto registration =
      register_zcrx(std::bind_front(&Ring::register_resource, &*ring), facts.binding());
  if (!registration) return std::unexpected(registration.error());
  return registration->chunk_bytes;
}

ZcrxRegistrationFacts try_registration(const ZcrxFacts& facts, const ZcrxAdvisories& advisories) {
  if (const char* reason = reason_not_to_register(facts, advisories)) {
    return {Outcome::not_attempted, {.step = reason}};
  }
  const auto chunk_bytes = register_briefly(facts);
  if (!chunk_bytes) return {Outcome::failed, chunk_bytes.error()};
  // Leave the queue free for whoever comes next. On a link that is down the kernel does not say.
  auto nic = Nic::open(facts.nic.name);
  const auto released = nic ? nic->wait_for_release(facts.queue()) : Result<>{};
  if (!released && released.error().code == EBUSY) return {Outcome::failed, released.error()};
  return {.outcome = Outcome::succeeded, .rx_buffer_size = *chunk_bytes};
}

}  // namespace

FeatureSet zcrx_features() {
  FeatureSet features;
  for (const Feature feature : kFeatures) features.add(feature);
  return features;
}

ZcrxFacts gather_zcrx_facts(const ZcrxRequest& request, const Capabilities& capabilities,
                            const ZcrxAdvisories& advisories) {
  const HostFacts host = read_host_facts();
  ZcrxFacts facts{.request = request,
                  .kernel = kernel_support(capabilities),
                  .kernel_release = host.kernel.release,
                  .net_admin = has_net_admin(),
                  .page_size = static_cast<uint32_t>(page_size()),
                  .lockable_bytes = host.lockable_bytes(),
                  .receive_window_max = read_receive_window_max(),
                  .nic = read_requested_nic(request.interface)};
  if (facts.nic.link) facts.setup = recall_setup(*facts.nic.link);
  facts.request.rx_queue = facts.queue();
  if (request.active) facts.registration = try_registration(facts, advisories);
  return facts;
}

}  // namespace ferrings
