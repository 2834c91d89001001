#include "ferrings/zcrx/preflight.h"

#include <algorithm>
#include <array>

#include "ferrings/probe/nic/nic.h"

namespace ferrings {
namespace {

constexpr std::array<std::string_view, 4> kHostChecks{"zcrx.kernel", "zcrx.advisories",
                                                      "zcrx.net-admin", "zcrx.buffer-size"};

// Bytes enter such an area only when they are read, so nothing can stall it.
constexpr size_t kDevicelessAreaBytes = size_t{1} << 20;

bool held_by_io_uring(const ZcrxFacts& facts) {
  const auto& queues = facts.nic.queues;
  return queues && facts.queue() < queues->size() &&
         (*queues)[facts.queue()].owner == QueueOwner::io_uring;
}

}  // namespace

Result<ZcrxClearance> zcrx_preflight(const ZcrxOptions& options, const Capabilities& capabilities,
                                     const ZcrxAdvisories& advisories,
                                     std::optional<uint16_t> port) {
  const ZcrxRequest request{.interface = options.deviceless ? "lo" : options.interface,
                            .rx_queue = options.deviceless ? 0 : options.rx_queue,
                            .rx_buffer_size = options.rx_buffer_size,
                            .port = port,
                            .area_bytes = options.area_bytes,
                            .lease_bytes = options.lease_bytes};
  ZcrxFacts facts = gather_zcrx_facts(request, capabilities, advisories);
  if (held_by_io_uring(facts)) {
    auto nic = Nic::open(facts.nic.name);
    if (nic && nic->wait_for_release(facts.queue())) facts.nic = read_nic_facts(facts.nic.name);
  }

  std::string blockers;
  // Without the split, the checks that protect other programs' connections were skipped.
  bool refused = !options.deviceless && (!facts.nic.rings || facts.nic.rings->header_split != true);
  for (const ZcrxCheck& check : judge_zcrx(facts, advisories)) {
    if (!check.blocks()) continue;
    if (options.deviceless && std::ranges::count(kHostChecks, check.id) == 0) continue;
    blockers.append(blockers.empty() ? "" : "\n").append(check.message());
    refused |= check.rules_out_an_attempt();
  }
  if (refused) return failure(kZcrxRefused, 0, blockers);

  ZcrxBinding binding = facts.binding();
  if (options.deviceless) {
    binding = {.area_bytes = options.area_bytes != 0 ? options.area_bytes : kDevicelessAreaBytes,
               .lease_bytes = options.lease_bytes};
  }
  return ZcrxClearance{std::move(facts), binding};
}

}  // namespace ferrings
