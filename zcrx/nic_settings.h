#pragma once

// The requests that change a NIC. All need CAP_NET_ADMIN in its network namespace.

#include <cstdint>
#include <optional>
#include <string_view>

#include "ferrings/probe/nic/nic.h"

namespace ferrings {

enum class HeaderSplit : uint8_t { driver_default, off, on };

Result<> set_offload(Nic& nic, std::string_view name, bool on);
Result<> set_header_split(Nic& nic, HeaderSplit split, std::optional<uint32_t> threshold);
Result<> set_flow_table(Nic& nic, uint32_t queue, uint32_t entries);

// An empty table gives the spreading back to the driver. The hash and its key stay as they are.
Result<> set_rss(Nic& nic, const RssTable& table);
// What set_rss() falls back to before Linux 6.17.
Result<> set_rss_by_ioctl(Nic& nic, const RssTable& table);

// Takes a free location, and so never replaces a rule.
Result<> insert_rule(Nic& nic, FlowType flow, uint16_t port, uint32_t queue);
Result<> delete_rule(Nic& nic, uint32_t location);

}  // namespace ferrings
