#include "ferrings/probe/nic/facts.h"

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

}  // namespace ferrings
