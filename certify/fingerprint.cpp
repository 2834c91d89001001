#include "ferrings/certify/fingerprint.h"

#include <fmt/core.h>
#include <sys/utsname.h>

#include <algorithm>
#include <set>

#include "ferrings/probe/advisories/host.h"
#include "ferrings/probe/nic/nic.h"
#include "ferrings/reports/text.h"

namespace ferrings::certify {
namespace {

using reports::Fingerprint;

constexpr const char* kUnknown = "unknown";

std::string text_of(bool on) {
  return on ? "on" : "off";
}
std::string text_of(uint32_t number) {
  return std::to_string(number);
}
std::string text_of(const Offload& offload) {
  return text_of(offload.active);
}
std::string text_of(const std::string& text) {
  // As it will read back from the file, which holds only valid UTF-8.
  return text.empty() ? "none" : reports::printable(text);
}
template <typename T>
std::string text_of(const std::optional<T>& value) {
  return value ? text_of(*value) : kUnknown;
}
template <typename Facts, typename T>
std::string text_of(const Result<Facts>& facts, T Facts::* member) {
  return facts ? text_of((*facts).*member) : kUnknown;
}

// Such as "0-2, 5".
std::string rss_queues(const Result<RssTable>& table) {
  if (!table) return kUnknown;
  const std::set<uint32_t> queues(table->begin(), table->end());
  std::vector<std::string> runs;
  for (const uint32_t queue : queues) {
    if (queue == 0 || !queues.contains(queue - 1)) {
      runs.push_back(std::to_string(queue));
    } else if (!queues.contains(queue + 1)) {
      runs.back() += fmt::format("-{}", queue);
    }
  }
  return text_of(reports::joined(runs, ", "));
}

// Those that are steered to every one of the queues.
std::string steered_protocols(const NicFacts& nic, const std::vector<uint32_t>& rx_queues) {
  std::vector<std::string> protocols;
  for (const FlowType flow : {FlowType::tcp4, FlowType::tcp6, FlowType::other}) {
    const auto is_steered_to = [&](uint32_t queue) {
      return std::ranges::any_of(*nic.rules, [&](const SteeringRule& rule) {
        return rule.flow == flow && rule.queue == queue;
      });
    };
    if (nic.rules && std::ranges::all_of(rx_queues, is_steered_to)) {
      protocols.emplace_back(flow_type_name(flow));
    }
  }
  return text_of(reports::joined(protocols, ", "));
}

}  // namespace

Fingerprint fingerprint_of(const std::string& host, const KernelNames& kernel, const NicFacts& nic,
                           const std::vector<uint32_t>& rx_queues) {
  Fingerprint settings{{"host", text_of(host)},
                       {"kernel", text_of(kernel.release)},
                       {"kernelBuild", text_of(kernel.build)},
                       {"interface", nic.link ? text_of(nic.name) : "missing"}};
  if (!nic.link) return settings;
  settings.insert(settings.end(),
                  {{"driver", text_of(nic.driver, &DriverFacts::name)},
                   {"driverVersion", text_of(nic.driver, &DriverFacts::version)},
                   {"firmware", text_of(nic.driver, &DriverFacts::firmware)},
                   {"model", text_of(nic.driver, &DriverFacts::model)},
                   {"busAddress", text_of(nic.driver, &DriverFacts::bus_address)},
                   {"mtu", text_of(nic.link->mtu)},
                   {"xdp", text_of(nic.link->xdp)},
                   {"rxQueues", text_of(nic.rx_queue_count())},
                   {"rxRingEntries", text_of(nic.rings, &RingFacts::rx_entries)},
                   {"headerSplit", text_of(nic.rings, &RingFacts::header_split)},
                   {"splitThreshold", text_of(nic.rings, &RingFacts::split_threshold)},
                   {"ntuple", text_of(nic.offloads, &OffloadFacts::ntuple)},
                   {"hardwareGro", text_of(nic.offloads, &OffloadFacts::hardware_gro)},
                   {"rssQueues", rss_queues(nic.rss)}});
  if (!rx_queues.empty()) settings.push_back({"steering", steered_protocols(nic, rx_queues)});
  return settings;
}

Fingerprint read_fingerprint(const std::string& interface, const std::vector<uint32_t>& rx_queues) {
  utsname names{};
  uname(&names);
  return fingerprint_of(names.nodename, read_kernel_names(), read_nic_facts(interface), rx_queues);
}

}  // namespace ferrings::certify
