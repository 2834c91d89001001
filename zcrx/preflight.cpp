#include "ferrings/zcrx/preflight.h"

#include <algorithm>
#include <array>

#include "ferrings/probe/nic/nic.h"

namespace ferrings {
namespace {

constexpr std::array<std::string_view, 4> kHostChecks{"zcrx.kernel", "zcrx.advisories",
                                                      "zcrx.net-admin", "zcrx.buffer-size"};

bool stands_in_the_way(const ZcrxCheck& check, bool deviceless) {
  return check.blocks() && (!deviceless || std::ranges::count(kHostChecks, check.id) != 0);
}

bool held_by_io_uring(const ZcrxFacts& facts) {
  const auto& queues = facts.nic.queues;
  return queues && facts.request.rx_queue < queues->size() &&
         (*queues)[facts.request.rx_queue].owner == QueueOwner::io_uring;
}

}  // namespace

Result<ZcrxClearance> zcrx_preflight(const ZcrxOptions& options, const Capabilities& capabilities,
                                     const ZcrxAdvisories& advisories) {
  const ZcrxRequest request{.interface = options.deviceless ? "lo" : options.interface,
                            .rx_queue = options.deviceless ? 0 : options.rx_queue,
                            .rx_buffer_size = options.rx_buffer_size};
  ZcrxFacts facts = gather_zcrx_facts(request, capabilities, advisories);
  if (held_by_io_uring(facts)) {
    auto nic = Nic::open(facts.nic.name);
    if (nic && nic->wait_for_release(request.rx_queue)) facts.nic = read_nic_facts(facts.nic.name);
  }

  std::string blockers;
  for (const ZcrxCheck& check : judge_zcrx(facts, advisories)) {
    if (!stands_in_the_way(check, options.deviceless)) continue;
    blockers.append(blockers.empty() ? "" : "\n").append(check.message());
  }
  if (!blockers.empty()) return failure(kZcrxRefused, 0, blockers);

  ZcrxBinding binding{.area_bytes = options.area_bytes};
  if (!options.deviceless) {
    binding.interface_index = facts.nic.link->index;
    binding.rx_queue = request.rx_queue;
    binding.rx_buffer_size = request.rx_buffer_size;
    binding.rx_ring_entries = facts.nic.rings->rx_entries;
  }
  return ZcrxClearance{std::move(facts), binding};
}

}  // namespace ferrings
