#include "ferrings/probe/nic/facts.h"

#include <algorithm>
#include <utility>

namespace ferrings {

std::string_view flow_type_name(FlowType type) {
  switch (type) {
    case FlowType::tcp4:
      return "tcp4";
    case FlowType::tcp6:
      return "tcp6";
    case FlowType::other:
      return "other";
  }
  std::unreachable();
}

std::string_view queue_owner_name(QueueOwner owner) {
  switch (owner) {
    case QueueOwner::kernel:
      return "kernel";
    case QueueOwner::io_uring:
      return "io_uring";
    case QueueOwner::dmabuf:
      return "dmabuf";
    case QueueOwner::af_xdp:
      return "af_xdp";
    case QueueOwner::lease:
      return "lease";
  }
  std::unreachable();
}

uint32_t NicFacts::rx_queue_count() const {
  if (channels && channels->rx_queues != 0) return channels->rx_queues;
  return queues ? static_cast<uint32_t>(queues->size()) : 0;
}

uint32_t NicFacts::last_queue() const {
  return std::max(rx_queue_count(), 1U) - 1;
}

bool NicFacts::rss_avoids(uint32_t queue) const {
  return rss && std::ranges::count(*rss, queue) == 0;
}

bool NicFacts::is_set_apart(uint32_t queue) const {
  return rules && std::ranges::count(*rules, queue, &SteeringRule::queue) != 0 && rss_avoids(queue);
}

std::optional<uint32_t> NicFacts::queue_of_port(uint16_t port) const {
  if (!rules) return std::nullopt;
  for (const SteeringRule& rule : *rules) {
    if (rule.port == port && rule.queue && rss_avoids(*rule.queue)) return rule.queue;
  }
  return std::nullopt;
}

}  // namespace ferrings
