#include "ferrings/probe/nic/json.h"

#include <algorithm>
#include <array>

#include "ferrings/probe/nic/json_fields.h"

namespace ferrings {

using Outcome = ZcrxRegistrationFacts::Outcome;

template <>
struct reports::JsonFields<QueueOwner> {
  static constexpr std::array names{"kernel", "io_uring", "dmabuf", "af_xdp", "lease"};
};
template <>
struct reports::JsonFields<Outcome> {
  static constexpr std::array names{"not-requested", "not-attempted", "failed", "succeeded"};
};
template <>
struct reports::JsonFields<ZcrxStatus> {
  static constexpr std::array names{"pass", "warn", "fail", "unknown", "skipped"};
};

template <>
struct reports::JsonFields<LinkFacts> {
  static void list(auto& field, auto& link) {
    field("name", link.name);
    field("index", link.index);
    field("masterIndex", link.master_index);
    field("mtu", link.mtu);
    field("operstate", link.operstate);
    field("kind", link.kind);
    field("bus", link.bus);
    field("up", link.up);
    field("loopback", link.loopback);
    field("physical", link.physical);
    field("xdp", link.xdp);
  }
};

template <>
struct reports::JsonFields<DriverFacts> {
  static void list(auto& field, auto& driver) {
    field("name", driver.name);
    field("version", driver.version);
    field("firmware", driver.firmware);
    field("busAddress", driver.bus_address);
    field("model", driver.model);
  }
};

template <>
struct reports::JsonFields<ChannelFacts> {
  static void list(auto& field, auto& channels) {
    field("rxQueues", channels.rx_queues);
    field("rxQueuesMax", channels.rx_queues_max);
    field("combined", channels.combined);
  }
};

template <>
struct reports::JsonFields<RingFacts> {
  static void list(auto& field, auto& rings) {
    field("rxEntries", rings.rx_entries);
    field("headerSplit", rings.header_split);
    field("splitThreshold", rings.split_threshold);
  }
};

template <>
struct reports::JsonFields<Offload> {
  static void list(auto& field, auto& offload) {
    field("active", offload.active);
    field("changeable", offload.changeable);
    field("wanted", offload.wanted);
  }
};

template <>
struct reports::JsonFields<OffloadFacts> {
  static void list(auto& field, auto& offloads) {
    field("ntuple", offloads.ntuple);
    field("hardwareGro", offloads.hardware_gro);
  }
};

template <>
struct reports::JsonFields<SteeringRule> {
  static void list(auto& field, auto& rule) {
    field("location", rule.location);
    field("flow", rule.flow);
    field("port", rule.port);
    field("portOnly", rule.port_only);
    field("queue", rule.queue);
  }
};

template <>
struct reports::JsonFields<RxQueueFacts> {
  static void list(auto& field, auto& queue) {
    field("napiId", queue.napi_id);
    field("owner", queue.owner);
    field("flowTable", queue.flow_table);
  }
};

template <>
struct reports::JsonFields<RssContext> {
  static void list(auto& field, auto& context) {
    field("id", context.id);
    field("queues", context.queues);
  }
};

template <>
struct reports::JsonFields<RecordedSetup::Since> {
  static constexpr std::array names{"nothing", "driver-reload", "reboot"};
};

template <>
struct reports::JsonFields<RecordedSetup> {
  static void list(auto& field, auto& setup) {
    field("since", setup.since);
    field("ports", setup.ports);
  }
};

template <>
struct reports::JsonFields<NicFacts> {
  static void list(auto& field, auto& nic) {
    field("name", nic.name);
    field("link", nic.link);
    field("driver", nic.driver);
    field("channels", nic.channels);
    field("rings", nic.rings);
    field("offloads", nic.offloads);
    field("rules", nic.rules);
    field("rss", nic.rss);
    field("queues", nic.queues);
    field("rssContexts", nic.rss_contexts);
    field("defaultRoute", nic.default_route);
    field("devicesBelow", nic.devices_below);
  }
};

template <>
struct reports::JsonFields<ZcrxRequest> {
  static void list(auto& field, auto& request) {
    field("interface", request.interface);
    field("rxQueue", request.rx_queue);
    field("rxBufferSize", request.rx_buffer_size);
    field("active", request.active);
  }
};

template <>
struct reports::JsonFields<ZcrxRegistrationFacts> {
  static void list(auto& field, auto& registration) {
    field("outcome", registration.outcome);
    field("why", registration.why);
    field("rxBufferSize", registration.rx_buffer_size);
  }
};

template <>
struct reports::JsonFields<ZcrxFacts> {
  static void list(auto& field, auto& facts) {
    field("request", facts.request);
    field("kernel", facts.kernel);
    field("kernelRelease", facts.kernel_release);
    field("netAdmin", facts.net_admin);
    field("pageSize", facts.page_size);
    field("lockableBytes", facts.lockable_bytes);
    field("receiveWindowMax", facts.receive_window_max);
    field("nic", facts.nic);
    field("setup", facts.setup);
    field("registration", facts.registration);
  }
};

namespace {

using reports::Json;

const char* on_off(std::optional<bool> state) {
  if (!state) return "unknown";
  return *state ? "on" : "off";
}

void add_interface(Json& probe, const NicFacts& nic) {
  if (!nic.name.empty()) probe["interfaceName"] = nic.name;
  probe["interfaceExists"] = nic.link.has_value();
  probe["interfaceIndex"] = nic.link ? nic.link->index : 0;
  if (nic.link) probe["operstate"] = nic.link->operstate;
  if (nic.driver && !nic.driver->name.empty()) probe["driver"] = nic.driver->name;
  probe["isLoopback"] = nic.link && nic.link->loopback;
  probe["isVirtual"] = nic.link && nic.link->is_virtual();
  probe["rxQueueCount"] = nic.rx_queue_count();
  // Every interface answers a request for its features, if the kernel's ethtool can be reached.
  probe["ethtoolAvailable"] = nic.offloads.has_value();
  probe["headerDataSplit"] = on_off(nic.rings ? nic.rings->header_split : std::nullopt);
  probe["flowSteering"] =
      on_off(nic.offloads ? std::optional(nic.offloads->ntuple.active) : std::nullopt);
}

const char* note_for(bool ready, Outcome outcome) {
  if (!ready) return "Zero-copy receive is blocked; each blocker names its fix.";
  return outcome == Outcome::succeeded
             ? "The queue accepted a registration. Only `ferrings certify` proves zero copy."
             : "The settings allow zero-copy receive. No registration was tried.";
}

}  // namespace

Json zcrx_facts_json(const ZcrxFacts& facts) {
  return reports::write_value(facts);
}

ZcrxFacts read_zcrx_facts(const reports::Field& from) {
  return reports::read_value<ZcrxFacts>(from);
}

Json zcrx_probe_json(const ZcrxFacts& facts, const ZcrxAdvisories& advisories) {
  const std::vector<ZcrxCheck> checks = judge_zcrx(facts, advisories);
  const Outcome outcome = facts.registration.outcome;

  Json probe = Json::object();
  add_interface(probe, facts.nic);
  probe["rxQueue"] = facts.queue();
  probe["rxBufferSize"] = facts.request.rx_buffer_size;
  probe["kernelOpcode"] = facts.kernel.has_value();
  probe["activeRegistration"] = facts.request.active;
  if (outcome != Outcome::not_requested) {
    probe["activeRegistrationResult"] =
        std::ranges::find(checks, "zcrx.registration", &ZcrxCheck::id)->evidence;
  }
  if (outcome == Outcome::failed) probe["activeRegistrationErrno"] = facts.registration.why.code;

  Json warnings = reports::write_value(advisories.blocking);
  for (const std::string& warning : advisories.warnings) warnings.push_back(warning);
  Json blockers = Json::array();
  Json judged = Json::array();
  for (const ZcrxCheck& check : checks) {
    if (check.blocks()) blockers.push_back(check.message());
    judged.push_back({{"id", check.id},
                      {"status", reports::write_value(check.status)},
                      {"evidence", check.evidence},
                      {"fix", check.fix}});
  }
  probe["ready"] = blockers.empty();
  probe["note"] = note_for(blockers.empty(), outcome);
  probe["blockers"] = std::move(blockers);
  probe["kernelSecurityWarnings"] = std::move(warnings);
  probe["checks"] = std::move(judged);
  probe["facts"] = zcrx_facts_json(facts);
  return probe;
}

std::string zcrx_probe_json_text(const ZcrxFacts& facts, const ZcrxAdvisories& advisories) {
  return zcrx_probe_json(facts, advisories).dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace ferrings
