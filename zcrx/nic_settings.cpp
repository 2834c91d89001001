#include "ferrings/zcrx/nic_settings.h"

#include <linux/ethtool_netlink.h>
#include <netinet/in.h>

#include <algorithm>

#include <fcntl.h>
#include <fmt/core.h>
#include "ferrings/probe/kernel/abi.h"
#include "ferrings/probe/kernel/file.h"
#include "ferrings/reports/text.h"

namespace ferrings {
namespace {

static_assert(static_cast<int>(HeaderSplit::driver_default) == ETHTOOL_TCP_DATA_SPLIT_UNKNOWN &&
              static_cast<int>(HeaderSplit::off) == ETHTOOL_TCP_DATA_SPLIT_DISABLED &&
              static_cast<int>(HeaderSplit::on) == ETHTOOL_TCP_DATA_SPLIT_ENABLED);

Result<uint32_t> free_rule_location(Nic& nic) {
  ethtool_rxnfc table{.cmd = ETHTOOL_GRXCLSRLCNT};
  FERRINGS_TRY(nic.ethtool_ioctl("ETHTOOL_GRXCLSRLCNT", &table));
  if ((table.data & RX_CLS_LOC_SPECIAL) != 0) return RX_CLS_LOC_ANY;

  // This driver leaves the choice to us, and tells the table's size only with the list.
  const auto size = nic.rule_table_size();
  FERRINGS_TRY(size);
  const auto rules = nic.rules();
  FERRINGS_TRY(rules);
  // The last location has the lowest priority, so other people's rules keep theirs.
  for (uint32_t location = *size; location-- > 0;) {
    if (std::ranges::count(*rules, location, &SteeringRule::location) == 0) return location;
  }
  return failure("ETHTOOL_SRXCLSRLINS", ENOSPC, "the NIC's rule table is full");
}

}  // namespace

Result<> set_offload(Nic& nic, std::string_view name, bool on) {
  auto message = nic.ethtool_message(ETHTOOL_MSG_FEATURES_SET);
  FERRINGS_TRY(message);
  message->nest(ETHTOOL_A_FEATURES_WANTED, [&] {
    message->nest(ETHTOOL_A_BITSET_BITS, [&] {
      message->nest(ETHTOOL_A_BITSET_BITS_BIT, [&] {
        message->put_text(ETHTOOL_A_BITSET_BIT_NAME, name);
        if (on) message->put(ETHTOOL_A_BITSET_BIT_VALUE, {});
      });
    });
  });
  return nic.socket().request("FEATURES_SET", *message);
}

Result<> set_header_split(Nic& nic, HeaderSplit split, std::optional<uint32_t> threshold) {
  auto message = nic.ethtool_message(ETHTOOL_MSG_RINGS_SET);
  FERRINGS_TRY(message);
  message->put_u8(ETHTOOL_A_RINGS_TCP_DATA_SPLIT, static_cast<uint8_t>(split));
  if (threshold) message->put_u32(abi::kEthtoolRingsHdsThresh, *threshold);
  return nic.socket().request("RINGS_SET", *message);
}

Result<> set_flow_table(Nic& nic, uint32_t queue, uint32_t entries) {
  const auto path = nic.flow_table_path(queue);
  FERRINGS_TRY(path);
  const Fd file(open(path->c_str(), O_WRONLY | O_CLOEXEC));
  const Result<> written =
      file ? write_all(file.get(), std::to_string(entries)) : errno_failure("open");
  if (written) return {};
  return failure(written.error().step, written.error().code,
                 fmt::format("fix: as root, where /sys is writable: echo {} > {}", entries,
                             reports::shell_word(*path)));
}

Result<> set_rss(Nic& nic, const RssTable& table) {
  auto message = nic.ethtool_message(abi::kEthtoolRssSet);
  FERRINGS_TRY(message);
  message->put(abi::kEthtoolRssIndir, std::as_bytes(std::span(table)));
  auto set = nic.socket().request("RSS_SET", *message);
  return !set && set.error().code == EOPNOTSUPP ? set_rss_by_ioctl(nic, table) : set;
}

Result<> set_rss_by_ioctl(Nic& nic, const RssTable& table) {
  // The words of ethtool_rxfh_indir: the command, the size, then the table.
  RssTable words(2 + table.size());
  words[0] = ETHTOOL_SRXFHINDIR;
  words[1] = static_cast<uint32_t>(table.size());
  std::ranges::copy(table, words.begin() + 2);
  return nic.ethtool_ioctl("ETHTOOL_SRXFHINDIR", words.data());
}

Result<> insert_rule(Nic& nic, FlowType flow, uint16_t port, uint32_t queue) {
  const auto location = free_rule_location(nic);
  FERRINGS_TRY(location);
  // Drivers compare whole masks, so the bytes beyond the union's first member must be zero too.
  ethtool_rxnfc request;
  std::memset(&request, 0, sizeof(request));
  request.cmd = ETHTOOL_SRXCLSRLINS;
  ethtool_rx_flow_spec& spec = request.fs;
  const bool v4 = flow == FlowType::tcp4;
  spec.flow_type = v4 ? TCP_V4_FLOW : TCP_V6_FLOW;
  (v4 ? spec.h_u.tcp_ip4_spec.pdst : spec.h_u.tcp_ip6_spec.pdst) = htons(port);
  (v4 ? spec.m_u.tcp_ip4_spec.pdst : spec.m_u.tcp_ip6_spec.pdst) = UINT16_MAX;
  spec.ring_cookie = queue;
  spec.location = *location;
  return nic.ethtool_ioctl("ETHTOOL_SRXCLSRLINS", &request);
}

Result<> delete_rule(Nic& nic, uint32_t location) {
  ethtool_rxnfc request{.cmd = ETHTOOL_SRXCLSRLDEL};
  request.fs.location = location;
  return nic.ethtool_ioctl("ETHTOOL_SRXCLSRLDEL", &request);
}

}  // namespace ferrings
