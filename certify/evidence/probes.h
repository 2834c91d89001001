#pragma once

// Counters inside the kernel. Each is attached for as long as its object lives.

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "ferrings/probe/kernel/fd.h"
#include "ferrings/probe/kernel/result.h"
#include "ferrings/reports/certificate.h"

struct bpf_object;

namespace ferrings::certify {

struct CloseBpfObject {
  void operator()(bpf_object* object) const;
};
using BpfObject = std::unique_ptr<bpf_object, CloseBpfObject>;

struct CopyCount {
  uint64_t bytes = 0;
  // The kernel skips the probe while another task on the same CPU is preempted inside it. These
  // calls may have been any process's.
  uint64_t skipped_calls = 0;

  // Absent if it is zero and a call was skipped, which could have been a copy.
  [[nodiscard]] std::optional<uint64_t> bytes_since(const CopyCount& before) const {
    if (bytes == before.bytes && skipped_calls != before.skipped_calls) return std::nullopt;
    return bytes - before.bytes;
  }
};

// The bytes that RECV_ZC copies for this process.
class CopyProbe {
 public:
  static Result<CopyProbe> attach();

  [[nodiscard]] Result<CopyCount> count() const;

 private:
  BpfObject object_;
  Fd link_;
};

// The TCP packets that arrive for some ports, by receive queue.
class PacketProbe {
 public:
  enum class Hook : uint8_t {
    tcx,     // From Linux 6.6. The kernel detaches it even if the process is killed.
    clsact,  // Used only where there is no tcx.
  };

  static Result<std::unique_ptr<PacketProbe>> attach(uint32_t interface_index, uint32_t queue_count,
                                                     const std::vector<uint16_t>& ports,
                                                     Hook preferred = Hook::tcx);

  PacketProbe() = default;
  PacketProbe(const PacketProbe&) = delete;
  PacketProbe& operator=(const PacketProbe&) = delete;
  ~PacketProbe();

  [[nodiscard]] Hook hook() const { return link_ ? Hook::tcx : Hook::clsact; }
  // Since the last call; only the queues that had any.
  Result<std::vector<reports::QueuePackets>> take();

 private:
  Result<> attach_filter(int program);

  BpfObject object_;
  std::vector<reports::QueuePackets> taken_;
  int interface_index_ = 0;
  Fd link_;
  uint32_t filter_handle_ = 0;
  uint32_t filter_priority_ = 0;
  bool made_qdisc_ = false;
};

}  // namespace ferrings::certify
