/* SPDX-License-Identifier: GPL-2.0 */
/*
 * zcnic: a back-to-back pair of software NICs (zc0, zc1) that io_uring
 * zero-copy receive accepts as real hardware.
 *
 * TEST FIXTURE for a throw-away emulated guest. Never load it on a real
 * machine: it writes to DMA addresses with the CPU, which is only correct
 * while they are plain physical addresses (no IOMMU, no bounce buffers).
 *
 * Life of a frame:
 *   zc_xmit()     picks the peer's RX queue (ntuple rule, else RSS) and puts
 *                 the frame on that queue's "wire" list.
 *   zc_poll()     the queue's NAPI; posts buffers and takes frames off the wire.
 *   zc_receive()  plays the DMA engine: headers go to a fresh skb, TCP payload
 *                 goes to buffers from the queue's page pool. When io_uring is
 *                 bound to the queue, those buffers are the user's area.
 *
 * zc0 can answer as one of four real drivers does: see drivers.c.
 *
 * Locking: having queue_mgmt_ops makes the core call open, stop, ethtool and
 * queue ops with the netdev instance lock held, hence the *_locked NAPI calls.
 * steer_lock protects what the peer's transmit path reads.
 */
#ifndef ZCNIC_H
#define ZCNIC_H

#include <linux/etherdevice.h>
#include <linux/ethtool.h>
#include <linux/module.h>
#include <net/netdev_queues.h>
#include <net/page_pool/helpers.h>

#define ZC_MAX_QUEUES 8
#define ZC_DEF_QUEUES 4
#define ZC_MIN_RING 32 /* must hold one frame of the largest MTU */
#define ZC_MAX_RING 8192
#define ZC_MAX_MTU 9000
#define ZC_MAX_BUF SZ_64K /* largest rx_buf_len */
#define ZC_RSS_SIZE 128
#define ZC_MAX_RULES 16    /* in use at once, whatever their locations */
#define ZC_MAX_FLOWS 64    /* that accelerated RFS has moved */
#define ZC_WIRE_LIMIT 8192 /* frames waiting per queue before drops */

/* mlx5's private flags, in the order of their names. */
#define ZC_CQE_COMPRESS BIT(0)
#define ZC_STRIDING_RQ BIT(1)

struct zc_nic;

/* How a driver answers. Errors are positive; 0 means that there is none. */
struct zc_driver {
  const char* name;   /* for the module's parameter */
  const char* module; /* for ethtool -i */
  netdev_features_t features, hw_features;
  netdev_features_t (*fix_features)(struct zc_nic* nic, netdev_features_t wanted);
  bool private_flags;

  u32 ring, jumbo_per_entry, jumbo_ring;
  bool entry_holds_a_frame;
  bool one_page_chunks;
  bool separate_channels;

  bool has_thresh;
  u32 thresh, thresh_max;
  bool (*splits)(const struct zc_nic* nic);
  /* Without it, the reply keeps what the core put there: the setting. */
  u8 (*reported_split)(const struct zc_nic* nic);
  int (*set_split)(struct zc_nic* nic, u8 split, struct netlink_ext_ack* extack);
  bool drops_unsplit;

  enum { ZC_ANY_OR_CALLER, ZC_CALLER, ZC_ONLY_ANY } locations;
  u32 rule_table;
  bool highest_first;
  bool count_omits_size, list_gives_count, unlisted_while_down;
  int insert_without_ntuple, delete_without_ntuple, insert_while_down;
  int duplicate, beyond_table, get_missing, delete_missing;

  bool rss_contexts, arfs, has_reset;
  bool ring_change_restarts, rss_change_restarts;
};

/* What the core swaps when it binds or unbinds a memory provider. */
struct zc_mem {
  struct page_pool* pool;
  netmem_ref* ring; /* posted buffers, like an RX descriptor ring */
  u32 size, head, count;
  u32 buf_len;
  u32 used; /* bytes already filled in ring[head] */
};

struct zc_queue {
  struct napi_struct napi;
  struct zc_mem mem;
  struct sk_buff_head wire;
  struct timer_list retry; /* polls again after running out of buffers */
  u16 index;
  u32 since_drop;
  int irq;
  u64 rx_packets, rx_bytes, rx_alloc_fail, tx_packets, tx_bytes;
  atomic64_t rx_drops;
};

struct zc_rule {
  bool used;
  struct ethtool_rx_flow_spec spec;
};

struct zc_flow {
  __be16 sport, dport;
  u16 queue;
};

struct zc_nic {
  struct net_device* dev;
  struct zc_nic __rcu* peer;
  const struct zc_driver* driver;
  struct ethtool_ops ethtool_ops;
  struct netdev_queue_mgmt_ops queue_ops;
  struct timer_list link_up;
  u32 ring_size, hds_thresh, private_flags;
  bool split;

  spinlock_t steer_lock;
  u32 live_queues; /* 0 while the interface is down */
  u32 rss[ZC_RSS_SIZE];
  struct zc_rule rules[ZC_MAX_RULES];
  struct zc_flow flows[ZC_MAX_FLOWS];

  struct zc_queue queues[ZC_MAX_QUEUES];
};

/* drivers.c. Null for an unknown name. */
const struct zc_driver* zc_find_driver(const char* name);

/* datapath.c */
extern const struct net_device_ops zc_netdev_ops;
extern const struct netdev_stat_ops zc_stat_ops;
void zc_init_datapath(struct zc_nic* nic);
int zc_open(struct net_device* dev);
int zc_stop(struct net_device* dev);
int zc_restart(struct net_device* dev);

/* ethtool.c */
void zc_init_ethtool(struct zc_nic* nic);

/* rules.c */
int zc_get_rxnfc(struct net_device* dev, struct ethtool_rxnfc* cmd, u32* locs);
int zc_set_rxnfc(struct net_device* dev, struct ethtool_rxnfc* cmd);
void zc_forget_rules(struct zc_nic* nic);

#endif
