// Both programs only count. Neither changes or holds back anything.

#include <linux/bpf.h>
#include <linux/if_ether.h>
#include <linux/in.h>
#include <linux/ip.h>
#include <linux/ipv6.h>
#include <linux/pkt_cls.h>
#include <linux/tcp.h>

#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

#include "counters.h"

// The kernel loads tracing programs only under a licence that is compatible with its own.
char licence[] SEC("license") = "Dual MIT/GPL";

struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, struct copy_counter);
} ferrings_copies SEC(".maps");

// A set. The loader sets the size.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, 1);
  __type(key, __u16);
  __type(value, __u8);
} ferrings_ports SEC(".maps");

// By queue_mapping, which is the queue's index plus one, or 0 if the driver did not record it.
// The loader sets the size.
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, struct queue_counter);
} ferrings_queues SEC(".maps");

static const __u32 kFirst = 0;

// Every byte that RECV_ZC copies, from a page or from a packet's linear part, passes through this
// function, in the task that submitted the request.
SEC("fexit/io_zcrx_copy_chunk")
int ferrings_copy(void* context) {
  __u32 key = kFirst;
  struct copy_counter* counter = bpf_map_lookup_elem(&ferrings_copies, &key);
  if (!counter) return 0;

  struct bpf_pidns_info task;
  if (bpf_get_ns_current_pid_tgid(counter->namespace_device, counter->namespace_inode, &task,
                                  sizeof task) != 0 ||
      task.tgid != counter->process) {
    return 0;
  }
  // By helper, since the number of arguments before the result differs between kernels.
  __u64 result = 0;
  bpf_get_func_ret(context, &result);
  if ((int)result > 0) __sync_fetch_and_add(&counter->bytes, (__u64)(int)result);
  return 0;
}

static __always_inline int load(struct __sk_buff* packet, __u32 offset, void* into, __u32 size) {
  return bpf_skb_load_bytes(packet, offset, into, size) == 0;
}

// Where the TCP header starts, or 0 if the packet has none. IPv6 options are not followed.
static __always_inline __u32 tcp_offset(struct __sk_buff* packet) {
  if (packet->protocol == bpf_htons(ETH_P_IP)) {
    const __u16 kFragmentOffset = 0x1fff;
    struct iphdr ip;
    if (!load(packet, ETH_HLEN, &ip, sizeof ip) || ip.protocol != IPPROTO_TCP) return 0;
    return (bpf_ntohs(ip.frag_off) & kFragmentOffset) != 0 ? 0 : ETH_HLEN + ip.ihl * 4;
  }
  if (packet->protocol == bpf_htons(ETH_P_IPV6)) {
    struct ipv6hdr ip;
    if (!load(packet, ETH_HLEN, &ip, sizeof ip) || ip.nexthdr != IPPROTO_TCP) return 0;
    return ETH_HLEN + sizeof ip;
  }
  return 0;
}

// TC_ACT_UNSPEC passes the packet on to the next program, under tcx as under clsact.
SEC("tc")
int ferrings_packet(struct __sk_buff* packet) {
  __u32 key = kFirst;
  const __u32 offset = tcp_offset(packet);
  struct tcphdr tcp;
  if (offset == 0 || !load(packet, offset, &tcp, sizeof tcp)) return TC_ACT_UNSPEC;
  const __u16 port = bpf_ntohs(tcp.dest);
  if (!bpf_map_lookup_elem(&ferrings_ports, &port)) return TC_ACT_UNSPEC;

  __u32 mapping = packet->queue_mapping;
  struct queue_counter* counter = bpf_map_lookup_elem(&ferrings_queues, &mapping);
  if (!counter) counter = bpf_map_lookup_elem(&ferrings_queues, &key);
  if (!counter) return TC_ACT_UNSPEC;

  // GRO has already merged packets, and remembers how many.
  const __u32 merged = packet->gso_segs;
  const __u32 headers = offset + tcp.doff * 4;
  const __u32 length = packet->len;
  __sync_fetch_and_add(&counter->packets, merged > 0 ? merged : 1);
  if (length > headers) __sync_fetch_and_add(&counter->payload_bytes, length - headers);
  return TC_ACT_UNSPEC;
}
