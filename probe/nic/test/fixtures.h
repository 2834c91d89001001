#pragma once

#include <linux/bpf.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <string>

#include "ferrings/probe/kernel/fd.h"
#include "ferrings/probe/nic/readiness.h"

namespace ferrings::fixtures {

template <typename T>
int errno_of(const Result<T>& result) {
  return result ? 0 : result.error().code;
}

inline std::string blockers_of(const ZcrxFacts& facts, const ZcrxAdvisories& advisories = {}) {
  std::string ids;
  for (const ZcrxCheck& check : judge_zcrx(facts, advisories)) {
    if (check.blocks()) ids.append(ids.empty() ? "" : " ").append(check.id);
  }
  return ids;
}

inline ZcrxCheck check_of(const ZcrxFacts& facts, std::string_view id) {
  for (ZcrxCheck& check : judge_zcrx(facts, {})) {
    if (check.id == id) return check;
  }
  return {};
}

// A recorded host whose queue 3 is ready for port 5000.
inline ZcrxFacts ready_host() {
  return {
      .request = {.interface = "eth1", .rx_queue = 3},
      .kernel = {},
      .kernel_release = "7.3.8",
      .net_admin = true,
      .page_size = 4096,
      .receive_window_max = 32 << 20,
      .nic = {.name = "eth1",
              .link = LinkFacts{.name = "eth1",
                                .index = 3,
                                .mtu = 1500,
                                .operstate = "up",
                                .bus = "pci",
                                .up = true,
                                .physical = true},
              .driver = DriverFacts{"bnxt_en", "7.3.8", "231.0.153.0", "0000:41:00.0"},
              .channels = ChannelFacts{4, 16},
              .rings = RingFacts{511, true, 0},
              .offloads = OffloadFacts{{true, true}, {false, true}},
              .rules = std::vector<SteeringRule>{{0, FlowType::tcp4, 5000, true, 3},
                                                 {1, FlowType::tcp6, 5000, true, 3}},
              .rss = RssTable{0, 1, 2, 0, 1, 2, 0, 1},
              .queues =
                  std::vector<RxQueueFacts>{
                      {8193}, {8194}, {8195}, {.napi_id = 8196, .flow_table = 0}},
              .rss_contexts = std::vector<RssContext>{}},
  };
}

// Moves this process into an empty network namespace, so that no real NIC is within reach.
inline bool enter_own_network() {
  if (unshare(CLONE_NEWNET) == 0) return true;
  const uid_t user = geteuid();
  if (unshare(CLONE_NEWUSER | CLONE_NEWNET) != 0) return false;
  return static_cast<bool>(std::ofstream("/proc/self/uid_map")
                           << "0 " << user << " 1" << std::flush);
}

inline bool shell(const std::string& command) {
  return std::system(("PATH=$PATH:/usr/sbin:/sbin; set -e; " + command).c_str()) == 0;
}

// Attaches a program that passes every packet, until the descriptor closes. Invalid if refused.
inline Fd attach_xdp(uint32_t interface_index) {
  const std::array<bpf_insn, 2> program{
      {{.code = BPF_ALU64 | BPF_MOV, .imm = XDP_PASS}, {.code = BPF_JMP | BPF_EXIT}}};
  bpf_attr load;
  std::memset(&load, 0, sizeof(load));
  load.prog_type = BPF_PROG_TYPE_XDP;
  load.insn_cnt = program.size();
  load.insns = reinterpret_cast<uintptr_t>(program.data());
  load.license = reinterpret_cast<uintptr_t>("MIT");
  const Fd loaded(static_cast<int>(syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load))));
  bpf_attr link;
  std::memset(&link, 0, sizeof(link));
  link.link_create.prog_fd = static_cast<uint32_t>(loaded.get());
  link.link_create.target_ifindex = interface_index;
  link.link_create.attach_type = BPF_XDP;
  return Fd(static_cast<int>(syscall(SYS_bpf, BPF_LINK_CREATE, &link, sizeof(link))));
}

}  // namespace ferrings::fixtures
