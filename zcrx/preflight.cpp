#include "ferrings/zcrx/preflight.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "ferrings/probe/nic/nic.h"
#include "ferrings/reports/text.h"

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

// Once a queue is bound, ordinary reads of what is steered to it fail.
bool would_take_anothers_queue(ZcrxFacts facts, const ZcrxRequest& request) {
  facts.request = request;
  return request.port && !facts.own_queue() && facts.nic.is_set_apart(facts.queue());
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
  if (would_take_anothers_queue(facts, request)) {
    return failure(
        kZcrxRefused, 0,
        fmt::format("queue {0} of {1} is set apart for other traffic than port {2}; fix: "
                    "ferrings zcrx-setup --interface {1} --port {2} --apply, or name "
                    "the queue if it is yours",
                    facts.queue(), reports::shell_word(facts.nic.name), *port));
  }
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
