#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ferrings/probe/kernel/fd.h"
#include "ferrings/probe/kernel/result.h"
#include "ferrings/probe/nic/facts.h"
#include "ferrings/probe/nic/netlink.h"

namespace ferrings {

// A counter that the driver does not keep is absent.
struct RxQueueStatistics {
  uint32_t queue = 0;
  std::optional<uint64_t> packets;
  std::optional<uint64_t> bytes;
  std::optional<uint64_t> allocation_failures;
  std::optional<uint64_t> hardware_drops;
};

// How long the kernel gets to unbind a queue after its ring has closed.
inline constexpr std::chrono::milliseconds kQueueReleaseTimeout{5000};

// One interface, in the network namespace where it was opened. Each call asks the kernel anew.
class Nic {
 public:
  static Result<Nic> open(const std::string& name);

  // As it was when opened.
  [[nodiscard]] const LinkFacts& link() const { return link_; }

  Result<DriverFacts> driver();
  Result<ChannelFacts> channels();
  Result<RingFacts> rings();
  Result<OffloadFacts> offloads();
  Result<Offload> offload(std::string_view name);
  Result<std::vector<SteeringRule>> rules();
  Result<uint32_t> rule_table_size();
  Result<RssTable> rss();
  Result<std::vector<RssContext>> rss_contexts();
  Result<bool> private_flag(std::string_view name);
  Result<std::vector<RxQueueFacts>> queues();
  // Absent if the driver does not say.
  std::optional<uint32_t> interrupt_of(uint32_t napi_id);
  Result<std::vector<RxQueueStatistics>> queue_statistics();

  // EBUSY if io_uring still holds the queue after `timeout`; ENETDOWN if the link is down, since
  // the kernel then does not say.
  Result<> wait_for_release(uint32_t queue,
                            std::chrono::milliseconds timeout = kQueueReleaseTimeout);

  // Its folder, unless /sys shows another network namespace than the one it is in.
  [[nodiscard]] Result<std::string> sysfs_folder() const;
  [[nodiscard]] Result<std::string> flow_table_path(uint32_t queue) const;

  // A request of the ethtool family that names this interface, and the two ways to ask the driver.
  Result<netlink::Message> ethtool_message(uint8_t command);
  netlink::Socket& socket() { return socket_; }
  Result<> ethtool_ioctl(const char* step, void* request);

 private:
  struct RuleTable {
    uint32_t size = 0;
    std::vector<uint32_t> used_locations;
  };

  Nic(LinkFacts link, netlink::Socket socket, Fd ioctl_socket);

  Result<> ethtool_get(const char* step, uint8_t command, const netlink::OnReply& on_reply);
  Result<RuleTable> rule_table();
  Result<RssTable> rss_by_ioctl();

  LinkFacts link_;
  netlink::Socket socket_;
  Fd ioctl_socket_;
};

// Everything at once. Changes nothing and needs no privilege.
NicFacts read_nic_facts(const std::string& name);

}  // namespace ferrings
