#include "ferrings/probe/nic/nic.h"

#include <fmt/core.h>
#include <linux/ethtool_netlink.h>
#include <linux/if.h>
#include <linux/netlink.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <thread>

#include "ferrings/probe/kernel/abi.h"
#include "ferrings/probe/kernel/file.h"
#include "ferrings/probe/nic/links.h"
#include "ferrings/probe/nic/topology.h"

namespace ferrings {
namespace {

using netlink::Attributes;

// Far above any real device; bounds what a driver's answer can make us allocate.
constexpr uint32_t kEntriesMax = 1U << 20;

template <size_t Size>
std::string fixed_text(const char (&text)[Size]) {
  return {text, strnlen(text, Size)};
}

bool has_bit(const Attributes& bitset, std::string_view name) {
  // Without a mask only the set bits are listed; with one, they carry a flag.
  const bool listed_means_set = bitset.has(ETHTOOL_A_BITSET_NOMASK);
  return std::ranges::any_of(bitset.nested(ETHTOOL_A_BITSET_BITS).children(), [&](const auto& bit) {
    return bit.text(ETHTOOL_A_BITSET_BIT_NAME) == name &&
           (listed_means_set || bit.has(ETHTOOL_A_BITSET_BIT_VALUE));
  });
}

Offload parse_offload(const Attributes& features, std::string_view name) {
  return {.active = has_bit(features.nested(ETHTOOL_A_FEATURES_ACTIVE), name),
          .changeable = has_bit(features.nested(ETHTOOL_A_FEATURES_HW), name),
          .wanted = has_bit(features.nested(ETHTOOL_A_FEATURES_WANTED), name)};
}

template <typename T>
bool all_zero(const T& value) {
  return std::ranges::all_of(std::as_bytes(std::span(&value, 1)),
                             [](std::byte byte) { return byte == std::byte{0}; });
}

SteeringRule parse_rule(const ethtool_rxnfc& reply) {
  const ethtool_rx_flow_spec& spec = reply.fs;
  SteeringRule rule{.location = spec.location};
  const bool to_queue = (spec.flow_type & FLOW_RSS) == 0 && spec.ring_cookie <= UINT32_MAX;
  if (to_queue) rule.queue = static_cast<uint32_t>(spec.ring_cookie);

  const uint32_t type = spec.flow_type & ~uint32_t{FLOW_EXT | FLOW_MAC_EXT | FLOW_RSS};
  if (type != TCP_V4_FLOW && type != TCP_V6_FLOW) return rule;
  const bool v4 = type == TCP_V4_FLOW;
  rule.flow = v4 ? FlowType::tcp4 : FlowType::tcp6;

  ethtool_flow_union mask = spec.m_u;
  __be16& port_mask = v4 ? mask.tcp_ip4_spec.pdst : mask.tcp_ip6_spec.pdst;
  if (port_mask != UINT16_MAX) return rule;
  rule.port = ntohs(v4 ? spec.h_u.tcp_ip4_spec.pdst : spec.h_u.tcp_ip6_spec.pdst);
  port_mask = 0;
  const bool extended = (spec.flow_type & (FLOW_EXT | FLOW_MAC_EXT)) != 0 && !all_zero(spec.m_ext);
  rule.port_only = all_zero(mask) && !extended;
  return rule;
}

QueueOwner parse_owner(const Attributes& queue) {
  if (queue.has(abi::kNetdevQueueLease)) return QueueOwner::lease;
  if (queue.has(abi::kNetdevQueueIoUring)) return QueueOwner::io_uring;
  if (queue.has(abi::kNetdevQueueDmabuf)) return QueueOwner::dmabuf;
  if (queue.has(abi::kNetdevQueueXsk)) return QueueOwner::af_xdp;
  return QueueOwner::kernel;
}

std::string read_model(const std::string& folder) {
  const auto vendor = read_setting(folder + "/device/vendor");
  const auto device = read_setting(folder + "/device/device");
  if (!vendor || !device || !vendor->starts_with("0x") || !device->starts_with("0x")) return {};
  return vendor->substr(2) + ":" + device->substr(2);
}

RssTable parse_rss_table(const Attributes& reply) {
  const auto bytes = reply.find(abi::kEthtoolRssIndir).value_or(netlink::Bytes{});
  RssTable table(bytes.size() / sizeof(uint32_t));
  if (!table.empty()) std::memcpy(table.data(), bytes.data(), std::span(table).size_bytes());
  return table;
}

template <typename T>
Result<T> unless_failed(const Result<>& asked, T value) {
  FERRINGS_TRY(asked);
  return value;
}

}  // namespace

Nic::Nic(LinkFacts link, netlink::Socket socket, Fd ioctl_socket)
    : link_(std::move(link)), socket_(std::move(socket)), ioctl_socket_(std::move(ioctl_socket)) {}

Result<Nic> Nic::open(const std::string& name) {
  auto link = read_link(name);
  FERRINGS_TRY(link);
  auto generic = netlink::Socket::open(NETLINK_GENERIC);
  FERRINGS_TRY(generic);
  Fd ioctl_socket(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (!ioctl_socket) return errno_failure("socket");
  return Nic(std::move(*link), std::move(*generic), std::move(ioctl_socket));
}

Result<netlink::Message> Nic::ethtool_message(uint8_t command) {
  auto message = socket_.generic_message(ETHTOOL_GENL_NAME, command);
  if (message) {
    message->nest(abi::kEthtoolHeader,
                  [&] { message->put_u32(ETHTOOL_A_HEADER_DEV_INDEX, link_.index); });
  }
  return message;
}

Result<> Nic::ethtool_get(const char* step, uint8_t command, const netlink::OnReply& on_reply) {
  auto message = ethtool_message(command);
  FERRINGS_TRY(message);
  return socket_.request(step, *message, on_reply);
}

Result<> Nic::ethtool_ioctl(const char* step, void* request) {
  ifreq named{};
  link_.name.copy(named.ifr_name, IFNAMSIZ - 1);
  named.ifr_data = request;
  if (ioctl(ioctl_socket_.get(), SIOCETHTOOL, &named) < 0) return errno_failure(step);
  return {};
}

Result<DriverFacts> Nic::driver() {
  ethtool_drvinfo info{.cmd = ETHTOOL_GDRVINFO};
  const auto asked = ethtool_ioctl("ETHTOOL_GDRVINFO", &info);
  const auto folder = sysfs_folder();
  return unless_failed(asked,
                       DriverFacts{fixed_text(info.driver), fixed_text(info.version),
                                   fixed_text(info.fw_version), fixed_text(info.bus_info),
                                   folder ? std::optional(read_model(*folder)) : std::nullopt});
}

Result<ChannelFacts> Nic::channels() {
  ChannelFacts facts;
  const auto asked = ethtool_get(
      "CHANNELS_GET", ETHTOOL_MSG_CHANNELS_GET, [&](const void*, const Attributes& reply) {
        facts.rx_queues = reply.u32(ETHTOOL_A_CHANNELS_RX_COUNT).value_or(0) +
                          reply.u32(ETHTOOL_A_CHANNELS_COMBINED_COUNT).value_or(0);
        facts.rx_queues_max =
            std::max({reply.u32(ETHTOOL_A_CHANNELS_RX_MAX).value_or(0),
                      reply.u32(ETHTOOL_A_CHANNELS_COMBINED_MAX).value_or(0), facts.rx_queues});
        facts.combined = reply.u32(ETHTOOL_A_CHANNELS_COMBINED_MAX).value_or(0) != 0;
      });
  return unless_failed(asked, facts);
}

Result<RingFacts> Nic::rings() {
  RingFacts facts;
  const auto asked =
      ethtool_get("RINGS_GET", ETHTOOL_MSG_RINGS_GET, [&](const void*, const Attributes& reply) {
        // bnxt posts its payload buffers on the jumbo ring.
        facts.rx_entries = std::max(reply.u32(ETHTOOL_A_RINGS_RX).value_or(0),
                                    reply.u32(ETHTOOL_A_RINGS_RX_JUMBO).value_or(0));
        const uint8_t split = reply.u8(ETHTOOL_A_RINGS_TCP_DATA_SPLIT).value_or(0);
        if (split != ETHTOOL_TCP_DATA_SPLIT_UNKNOWN) {
          facts.header_split = split == ETHTOOL_TCP_DATA_SPLIT_ENABLED;
        }
        facts.split_threshold = reply.u32(abi::kEthtoolRingsHdsThresh);
      });
  return unless_failed(asked, facts);
}

Result<OffloadFacts> Nic::offloads() {
  OffloadFacts facts;
  const auto asked = ethtool_get(
      "FEATURES_GET", ETHTOOL_MSG_FEATURES_GET, [&](const void*, const Attributes& reply) {
        facts = {parse_offload(reply, kNtupleOffload), parse_offload(reply, kHardwareGroOffload)};
      });
  return unless_failed(asked, facts);
}

Result<Offload> Nic::offload(std::string_view name) {
  Offload state;
  const auto asked = ethtool_get(
      "FEATURES_GET", ETHTOOL_MSG_FEATURES_GET,
      [&](const void*, const Attributes& reply) { state = parse_offload(reply, name); });
  return unless_failed(asked, state);
}

Result<Nic::RuleTable> Nic::rule_table() {
  ethtool_rxnfc count{.cmd = ETHTOOL_GRXCLSRLCNT};
  FERRINGS_TRY(ethtool_ioctl("ETHTOOL_GRXCLSRLCNT", &count));
  if (count.rule_cnt > kEntriesMax) return failure("ETHTOOL_GRXCLSRLCNT", E2BIG);

  // Exactly the count: some drivers leave the field as it was passed.
  const uint32_t capacity = count.rule_cnt;
  std::vector<uint64_t> storage(sizeof(ethtool_rxnfc) / sizeof(uint64_t) + capacity);
  auto* all = reinterpret_cast<ethtool_rxnfc*>(storage.data());
  all->cmd = ETHTOOL_GRXCLSRLALL;
  all->rule_cnt = capacity;
  FERRINGS_TRY(ethtool_ioctl("ETHTOOL_GRXCLSRLALL", all));
  const uint32_t* locations = &all->rule_locs[0];
  return RuleTable{static_cast<uint32_t>(all->data),
                   {locations, locations + std::min(all->rule_cnt, capacity)}};
}

Result<uint32_t> Nic::rule_table_size() {
  const auto table = rule_table();
  FERRINGS_TRY(table);
  return table->size;
}

Result<std::vector<SteeringRule>> Nic::rules() {
  const auto table = rule_table();
  FERRINGS_TRY(table);
  std::vector<SteeringRule> rules;
  for (const uint32_t location : table->used_locations) {
    ethtool_rxnfc one{.cmd = ETHTOOL_GRXCLSRULE};
    one.fs.location = location;
    const auto asked = ethtool_ioctl("ETHTOOL_GRXCLSRULE", &one);
    if (asked) rules.push_back(parse_rule(one));
    // Drivers say one or the other of a rule that was deleted since it was listed.
    if (asked || asked.error().code == ENOENT || asked.error().code == EINVAL) continue;
    return std::unexpected(asked.error());
  }
  return rules;
}

Result<RssTable> Nic::rss() {
  RssTable table;
  const auto asked =
      ethtool_get("RSS_GET", abi::kEthtoolRssGet,
                  [&](const void*, const Attributes& reply) { table = parse_rss_table(reply); });
  // The message exists from Linux 6.2.
  if (asked ? table.empty() : asked.error().code == EOPNOTSUPP) return rss_by_ioctl();
  return unless_failed(asked, std::move(table));
}

Result<RssTable> Nic::rss_by_ioctl() {
  constexpr const char* kStep = "ETHTOOL_GRXFHINDIR";
  // The words of ethtool_rxfh_indir: the command, the size, then the table.
  RssTable words{ETHTOOL_GRXFHINDIR, 0};
  FERRINGS_TRY(ethtool_ioctl(kStep, words.data()));
  if (words[1] == 0 || words[1] > kEntriesMax) return failure(kStep, EOPNOTSUPP);
  words.resize(words.size() + words[1]);
  const auto asked = ethtool_ioctl(kStep, words.data());
  return unless_failed(asked, RssTable(words.begin() + 2, words.end()));
}

Result<std::vector<RssContext>> Nic::rss_contexts() {
  auto message = ethtool_message(abi::kEthtoolRssGet);
  FERRINGS_TRY(message);
  std::vector<RssContext> contexts;
  const auto asked =
      socket_.request("RSS_GET", message->dump(), [&](const void*, const Attributes& reply) {
        const uint32_t id = reply.u32(abi::kEthtoolRssContext).value_or(0);
        if (id == 0) return;
        RssTable queues = parse_rss_table(reply);
        std::ranges::sort(queues);
        queues.erase(std::ranges::unique(queues).begin(), queues.end());
        contexts.push_back({id, std::move(queues)});
      });
  return unless_failed(asked, std::move(contexts));
}

Result<bool> Nic::private_flag(std::string_view name) {
  bool on = false;
  const auto asked = ethtool_get("PRIVFLAGS_GET", ETHTOOL_MSG_PRIVFLAGS_GET,
                                 [&](const void*, const Attributes& reply) {
                                   on = has_bit(reply.nested(ETHTOOL_A_PRIVFLAGS_FLAGS), name);
                                 });
  return unless_failed(asked, on);
}

Result<std::string> Nic::sysfs_folder() const {
  std::string folder = "/sys/class/net/" + link_.name;
  if (read_number(folder + "/ifindex") == link_.index) return folder;
  return failure(folder, ENOENT, "mount /sys in the interface's network namespace");
}

Result<std::string> Nic::flow_table_path(uint32_t queue) const {
  const auto folder = sysfs_folder();
  FERRINGS_TRY(folder);
  return fmt::format("{}/queues/rx-{}/rps_flow_cnt", *folder, queue);
}

std::optional<uint32_t> Nic::interrupt_of(uint32_t napi_id) {
  auto message = socket_.generic_message("netdev", abi::kNetdevNapiGet);
  if (!message) return std::nullopt;
  std::optional<uint32_t> interrupt;
  const auto asked = socket_.request(
      "NAPI_GET", message->put_u32(abi::kNetdevNapiId, napi_id),
      [&](const void*, const Attributes& reply) { interrupt = reply.u32(abi::kNetdevNapiIrq); });
  return asked ? interrupt : std::nullopt;
}

Result<std::vector<RxQueueFacts>> Nic::queues() {
  auto message = socket_.generic_message("netdev", abi::kNetdevQueueGet);
  FERRINGS_TRY(message);
  message->dump().put_u32(abi::kNetdevQueueIfindex, link_.index);
  std::vector<RxQueueFacts> queues;
  const auto asked =
      socket_.request("QUEUE_GET", *message, [&](const void*, const Attributes& reply) {
        const uint32_t id = reply.u32(abi::kNetdevQueueId).value_or(kEntriesMax);
        if (reply.u32(abi::kNetdevQueueType) != abi::kNetdevQueueTypeRx || id >= kEntriesMax)
          return;
        if (id >= queues.size()) queues.resize(id + 1);
        queues[id] = {reply.u32(abi::kNetdevQueueNapiId).value_or(0), parse_owner(reply)};
      });
  if (asked && queues.empty()) {
    return failure("QUEUE_GET", ENETDOWN, "the kernel lists no queues while the link is down");
  }
  return unless_failed(asked, std::move(queues));
}

Result<std::vector<RxQueueStatistics>> Nic::queue_statistics() {
  auto message = socket_.generic_message("netdev", abi::kNetdevQstatsGet);
  FERRINGS_TRY(message);
  message->dump()
      .put_u32(abi::kNetdevQstatsIfindex, link_.index)
      .put_u32(abi::kNetdevQstatsScope, abi::kNetdevQstatsScopeQueue);
  std::vector<RxQueueStatistics> all;
  const auto asked =
      socket_.request("QSTATS_GET", *message, [&](const void*, const Attributes& reply) {
        if (reply.u32(abi::kNetdevQstatsQueueType) != abi::kNetdevQueueTypeRx) return;
        all.push_back({.queue = reply.u32(abi::kNetdevQstatsQueueId).value_or(0),
                       .packets = reply.counter(abi::kNetdevQstatsRxPackets),
                       .bytes = reply.counter(abi::kNetdevQstatsRxBytes),
                       .allocation_failures = reply.counter(abi::kNetdevQstatsRxAllocFail),
                       .hardware_drops = reply.counter(abi::kNetdevQstatsRxHwDrops)});
      });
  if (asked && all.empty()) {
    return failure("QSTATS_GET", EOPNOTSUPP, "the driver reports no statistics per queue");
  }
  return unless_failed(asked, std::move(all));
}

Result<> Nic::wait_for_release(uint32_t queue, std::chrono::milliseconds timeout) {
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  for (;;) {
    const auto all = queues();
    FERRINGS_TRY(all);
    if (queue >= all->size() || (*all)[queue].owner != QueueOwner::io_uring) return {};
    if (std::chrono::steady_clock::now() >= deadline) break;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return failure(
      "wait for the queue", EBUSY,
      fmt::format("a program still receives on queue {} of {} with io_uring; stop it first", queue,
                  link_.name));
}

NicFacts read_nic_facts(const std::string& name) {
  NicFacts facts{.name = name};
  auto nic = Nic::open(name);
  if (!nic) {
    facts.link = std::unexpected(nic.error());
    return facts;
  }
  facts.link = nic->link();
  facts.driver = nic->driver();
  facts.channels = nic->channels();
  facts.rings = nic->rings();
  facts.offloads = nic->offloads();
  facts.rules = nic->rules();
  facts.rss = nic->rss();
  facts.queues = nic->queues();
  for (uint32_t queue = 0; facts.queues && queue < facts.queues->size(); ++queue) {
    if (const auto path = nic->flow_table_path(queue)) {
      // A kernel without RPS has no such file.
      (*facts.queues)[queue].flow_table = read_number(*path).value_or(0);
    }
  }
  if (auto contexts = nic->rss_contexts()) facts.rss_contexts = std::move(*contexts);

  const auto links = list_links();
  const auto default_routes = default_route_interfaces();
  const uint32_t index = nic->link().index;
  if (links) facts.devices_below = devices_below(*links, index);
  // It only ever adds a warning, so doubt counts as yes.
  facts.default_route =
      !links || !default_routes || std::ranges::any_of(*default_routes, [&](uint32_t upper) {
        return stands_on(*links, upper, index);
      });
  return facts;
}

}  // namespace ferrings
