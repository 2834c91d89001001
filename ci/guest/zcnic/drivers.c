// SPDX-License-Identifier: GPL-2.0
/*
 * What each driver answers. The name beside a value is the function of
 * Linux 7.3, under drivers/net/ethernet, that it was read from.
 */
#include "zcnic.h"

#define SPLIT_AUTO	ETHTOOL_TCP_DATA_SPLIT_UNKNOWN
#define SPLIT_OFF	ETHTOOL_TCP_DATA_SPLIT_DISABLED
#define SPLIT_ON	ETHTOOL_TCP_DATA_SPLIT_ENABLED

static bool splits_always(const struct zc_nic *nic)
{
	return true;
}

static bool splits_when_set(const struct zc_nic *nic)
{
	return READ_ONCE(nic->split);
}

static bool splits_with_hardware_gro(const struct zc_nic *nic)
{
	return nic->dev->features & NETIF_F_GRO_HW;
}

static u8 report_the_state(const struct zc_nic *nic)
{
	return nic->driver->splits(nic) ? SPLIT_ON : SPLIT_OFF;
}

static int set_split_plainly(struct zc_nic *nic, u8 split, struct netlink_ext_ack *extack)
{
	WRITE_ONCE(nic->split, split == SPLIT_ON);
	return 0;
}

static int set_split_never_off(struct zc_nic *nic, u8 split, struct netlink_ext_ack *extack)
{
	return split == SPLIT_OFF ? -EINVAL : 0;
}

/* mlx5e_ethtool_set_tcp_data_split */
static int mlx5_set_split(struct zc_nic *nic, u8 split, struct netlink_ext_ack *extack)
{
	if (split != SPLIT_ON || splits_with_hardware_gro(nic))
		return 0;
	NL_SET_ERR_MSG(extack, "a split needs hardware GRO");
	return -EINVAL;
}

static int mlx5_next_set_split(struct zc_nic *nic, u8 split, struct netlink_ext_ack *extack)
{
	return set_split_never_off(nic, split, extack) ?: mlx5_set_split(nic, split, extack);
}

static u8 mlx5_next_reported_split(const struct zc_nic *nic)
{
	return splits_with_hardware_gro(nic) ? SPLIT_ON : SPLIT_AUTO;
}

/* mlx5e_fix_features. The core keeps the wanted bit, and reports no error. */
static netdev_features_t mlx5_fix_features(struct zc_nic *nic, netdev_features_t wanted)
{
	if (nic->private_flags != ZC_STRIDING_RQ)
		wanted &= ~NETIF_F_GRO_HW;
	if (nic->dev->cfg_pending->hds_config == SPLIT_ON)
		wanted |= NETIF_F_GRO_HW;
	return wanted;
}

/* bnxt_set_ring_params: there are aggregation rings for these three reasons. */
static bool bnxt_splits(const struct zc_nic *nic)
{
	return splits_with_hardware_gro(nic) || splits_when_set(nic) || nic->dev->mtu > PAGE_SIZE;
}

/* bnxt_set_ringparam */
static int bnxt_set_split(struct zc_nic *nic, u8 split, struct netlink_ext_ack *extack)
{
	return set_split_never_off(nic, split, extack) ?: set_split_plainly(nic, split, extack);
}

/* gve_set_hsplit_config: "auto" leaves the split as it is. */
static int gve_set_split(struct zc_nic *nic, u8 split, struct netlink_ext_ack *extack)
{
	return split == SPLIT_AUTO ? 0 : set_split_plainly(nic, split, extack);
}

/* gve_get_ringparam and gve_set_hsplit_config, without gve_header_split_supported */
static u8 gve_gqi_reported_split(const struct zc_nic *nic)
{
	return SPLIT_AUTO;
}

static int gve_gqi_set_split(struct zc_nic *nic, u8 split, struct netlink_ext_ack *extack)
{
	return split == SPLIT_AUTO ? 0 : -EOPNOTSUPP;
}

#define MLX5								\
	.module = "mlx5_core",						\
	/* mlx5e_build_nic_netdev: both are off at first */		\
	.hw_features = NETIF_F_NTUPLE | NETIF_F_GRO_HW,			\
	.fix_features = mlx5_fix_features,				\
	.private_flags = true,		/* mlx5e_set_priv_flags */	\
	.ring = 1024,			/* mlx5e_build_nic_params */	\
	.entry_holds_a_frame = true,	/* mlx5e_mpwqe_get_log_rq_size */ \
	.has_thresh = true,		/* mlx5e_ethtool_get_ringparam: 0 of 0 */ \
	.splits = splits_with_hardware_gro,				\
	.drops_unsplit = true,		/* mlx5e_handle_rx_cqe_mpwrq_shampo */ \
	/* mlx5e_ethtool_flow_replace does not look at ntuple */	\
	.locations = ZC_CALLER,						\
	.rule_table = 1024,		/* mlx5e_ethtool_get_all_flows */ \
	.count_omits_size = true,	/* mlx5e_ethtool_get_rxnfc */	\
	.beyond_table = ENOSPC,		/* validate_flow */		\
	.get_missing = ENOENT,		/* mlx5e_ethtool_get_flow */	\
	.delete_missing = ENOENT,	/* mlx5e_ethtool_flow_remove */	\
	.rss_contexts = true,		/* mlx5e_create_rxfh_context */	\
	.arfs = true			/* set_feature_arfs, mlx5e_rx_flow_steer */

#define GVE								\
	.module = "gve",						\
	.hw_features = NETIF_F_NTUPLE,	/* gve_enable_supported_features */ \
	.ring = 1024,			/* the device chooses */	\
	.one_page_chunks = true,	/* gve_queue_mgmt_ops */	\
	.separate_channels = true,	/* gve_get_channels, gve_set_channels */ \
	.splits = splits_when_set,					\
	.drops_unsplit = true,		/* gve_rx_dqo */		\
	.locations = ZC_CALLER,		/* gve_add_flow_rule */		\
	.rule_table = 128,		/* the device chooses */	\
	.beyond_table = EINVAL,		/* gve_adminq_parse_err */	\
	.insert_without_ntuple = EOPNOTSUPP,	/* gve_set_rxnfc, gve_set_features */ \
	.delete_without_ntuple = EOPNOTSUPP,				\
	.get_missing = EINVAL,		/* gve_get_flow_rule_entry */	\
	.delete_missing = EINVAL,	/* gve_adminq_parse_err */	\
	.has_reset = true,		/* gve_user_reset, gve_teardown_device_resources */ \
	.ring_change_restarts = true	/* gve_set_ringparam */

static const struct zc_driver zc_drivers[] = {
	{
		/* No real driver: it stands for one that ferrings does not know. */
		.name = "plain",
		.module = KBUILD_MODNAME,
		.hw_features = NETIF_F_NTUPLE,
		.ring = 64,
		.has_thresh = true,
		.thresh = 256,
		.thresh_max = 1023,
		.splits = splits_when_set,
		.reported_split = report_the_state,
		.set_split = set_split_plainly,
		.locations = ZC_ANY_OR_CALLER,
		.rule_table = ZC_MAX_RULES,
		.insert_without_ntuple = EOPNOTSUPP,
		.beyond_table = EINVAL,
		.get_missing = ENOENT,
		.delete_missing = ENOENT,
	},
	{
		.name = "mlx5",
		MLX5,
		.set_split = mlx5_set_split,
	},
	{
		/* With a proposed patch: "on" while hardware GRO is, and no "off". */
		.name = "mlx5-next",
		MLX5,
		.reported_split = mlx5_next_reported_split,
		.set_split = mlx5_next_set_split,
	},
	{
		/* Before Linux 6.17: it reports the split, and takes no setting for it. */
		.name = "mlx5-old",
		MLX5,
		.reported_split = report_the_state,
	},
	{
		.name = "bnxt",
		.module = "bnxt_en",
		/* bnxt_init_one, bnxt_set_dflt_rfs */
		.features = NETIF_F_NTUPLE | NETIF_F_GRO_HW,
		.hw_features = NETIF_F_NTUPLE | NETIF_F_GRO_HW,
		.ring = 511,			/* bnxt_init_board */
		.jumbo_per_entry = 4,		/* bnxt_set_ring_params */
		.has_thresh = true,
		.thresh = 640,			/* bnxt_init_ring_params */
		.thresh_max = 1023,		/* bnxt_get_ringparam */
		.splits = bnxt_splits,
		.reported_split = report_the_state,	/* bnxt_get_ringparam */
		.set_split = bnxt_set_split,
		.locations = ZC_ONLY_ANY,	/* bnxt_srxclsrlins */
		.insert_without_ntuple = EPERM,	/* the same; bnxt_set_features */
		.insert_while_down = EAGAIN,	/* the same */
		.rule_table = 1024,		/* the firmware chooses */
		.list_gives_count = true,	/* bnxt_grxclsrlall */
		.duplicate = EEXIST,		/* bnxt_add_ntuple_cls_rule */
		.get_missing = EINVAL,		/* bnxt_grxclsrule */
		.delete_missing = ENOENT,	/* bnxt_srxclsrldel */
		.rss_contexts = true,		/* bnxt_create_rxfh_context */
		.arfs = true,			/* bnxt_rx_flow_steer */
		.ring_change_restarts = true,	/* bnxt_set_ringparam */
		.rss_change_restarts = true,	/* bnxt_set_rxfh */
	},
	{
		.name = "gve",
		GVE,
		.reported_split = report_the_state,	/* gve_get_ringparam */
		.set_split = gve_set_split,
	},
	{
		/* On a machine whose queue format is GQI. */
		.name = "gve-gqi",
		GVE,
		.reported_split = gve_gqi_reported_split,
		.set_split = gve_gqi_set_split,
	},
	{
		.name = "fbnic",
		.module = "fbnic",
		/* fbnic_netdev_alloc: on, and not among hw_features */
		.features = NETIF_F_NTUPLE,
		.ring = 1024,			/* the same */
		.jumbo_ring = 256,
		.one_page_chunks = true,	/* fbnic_queue_mgmt_ops */
		.has_thresh = true,
		.thresh = 1536,			/* fbnic_netdev_alloc */
		.thresh_max = 3584,		/* fbnic_get_ringparam */
		.splits = splits_always,
		.reported_split = report_the_state,	/* the same */
		.set_split = set_split_never_off,	/* fbnic_set_ringparam */
		.locations = ZC_ONLY_ANY,	/* fbnic_set_cls_rule_ins */
		.highest_first = true,		/* fbnic_cls_rule_any_loc */
		.rule_table = 48,		/* fbnic_get_cls_rule_all */
		.unlisted_while_down = true,	/* the same; fbnic_clear_rules */
		.get_missing = EINVAL,		/* fbnic_get_cls_rule */
		.delete_missing = EINVAL,	/* fbnic_set_cls_rule_del */
		.rss_contexts = true,		/* fbnic_create_rxfh_context */
		.ring_change_restarts = true,	/* fbnic_set_ringparam */
	},
};

const struct zc_driver *zc_find_driver(const char *name)
{
	for (int i = 0; i < ARRAY_SIZE(zc_drivers); i++) {
		if (!strcmp(zc_drivers[i].name, name))
			return &zc_drivers[i];
	}
	return NULL;
}
