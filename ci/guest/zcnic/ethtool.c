// SPDX-License-Identifier: GPL-2.0
/* Rings, channels, RSS and private flags. */
#include "zcnic.h"

static const char zc_private_flag_names[][ETH_GSTRING_LEN] = {
	"rx_cqe_compress", "rx_striding_rq",
};

static void zc_get_drvinfo(struct net_device *dev, struct ethtool_drvinfo *info)
{
	struct zc_nic *nic = netdev_priv(dev);

	strscpy(info->driver, nic->driver->module);
	/* Tells this from the real thing, in reports and for the tests' own safety. */
	strscpy(info->fw_version, KBUILD_MODNAME);
}

static void zc_get_ringparam(struct net_device *dev, struct ethtool_ringparam *ring,
			     struct kernel_ethtool_ringparam *kring,
			     struct netlink_ext_ack *extack)
{
	struct zc_nic *nic = netdev_priv(dev);
	const struct zc_driver *driver = nic->driver;

	ring->rx_max_pending = ZC_MAX_RING;
	ring->rx_pending = nic->ring_size;
	ring->rx_jumbo_pending = driver->jumbo_ring ?: nic->ring_size * driver->jumbo_per_entry;
	ring->rx_jumbo_max_pending = ring->rx_jumbo_pending ? 4 * ZC_MAX_RING : 0;
	if (driver->reported_split)
		kring->tcp_data_split = driver->reported_split(nic);
	kring->hds_thresh_max = driver->thresh_max;
}

static int zc_set_ringparam(struct net_device *dev, struct ethtool_ringparam *ring,
			    struct kernel_ethtool_ringparam *kring,
			    struct netlink_ext_ack *extack)
{
	struct zc_nic *nic = netdev_priv(dev);
	bool resized = ring->rx_pending != nic->ring_size;
	int err;

	if (ring->rx_pending < ZC_MIN_RING)
		return -EINVAL;
	err = nic->driver->set_split ? nic->driver->set_split(nic, kring->tcp_data_split, extack) : 0;
	if (err)
		return err;
	WRITE_ONCE(nic->hds_thresh, kring->hds_thresh);
	nic->ring_size = ring->rx_pending;
	return resized || nic->driver->ring_change_restarts ? zc_restart(dev) : 0;
}

static void zc_spread(u32 *table, u32 queues)
{
	for (int i = 0; i < ZC_RSS_SIZE; i++)
		table[i] = ethtool_rxfh_indir_default(i, queues);
}

static void zc_get_channels(struct net_device *dev, struct ethtool_channels *ch)
{
	struct zc_nic *nic = netdev_priv(dev);

	if (nic->driver->separate_channels) {
		ch->max_rx = ch->max_tx = ZC_MAX_QUEUES;
		ch->rx_count = dev->real_num_rx_queues;
		ch->tx_count = dev->real_num_tx_queues;
	} else {
		ch->max_combined = ZC_MAX_QUEUES;
		ch->combined_count = dev->real_num_rx_queues;
	}
}

/* The core has already checked the maximums, the RSS table, the rules and bound queues. */
static int zc_set_channels(struct net_device *dev, struct ethtool_channels *ch)
{
	struct zc_nic *nic = netdev_priv(dev);
	u32 rx = ch->combined_count + ch->rx_count;
	bool up = netif_running(dev);
	int err;

	if (up)
		zc_stop(dev);
	err = netif_set_real_num_queues(dev, ch->combined_count + ch->tx_count, rx);
	if (!err && !netif_is_rxfh_configured(dev)) {
		guard(spinlock_bh)(&nic->steer_lock);
		zc_spread(nic->rss, rx);
	}
	return (up ? zc_open(dev) : 0) ?: err;
}

static u32 zc_get_rx_ring_count(struct net_device *dev)
{
	return dev->real_num_rx_queues;
}

static u32 zc_get_rss_size(struct net_device *dev)
{
	return ZC_RSS_SIZE;
}

static int zc_get_rxfh(struct net_device *dev, struct ethtool_rxfh_param *rxfh)
{
	struct zc_nic *nic = netdev_priv(dev);

	rxfh->hfunc = ETH_RSS_HASH_XOR;
	if (rxfh->indir)
		memcpy(rxfh->indir, nic->rss, sizeof(nic->rss));
	return 0;
}

static int zc_set_rxfh(struct net_device *dev, struct ethtool_rxfh_param *rxfh,
		       struct netlink_ext_ack *extack)
{
	struct zc_nic *nic = netdev_priv(dev);

	if (rxfh->hfunc != ETH_RSS_HASH_NO_CHANGE && rxfh->hfunc != ETH_RSS_HASH_XOR)
		return -EOPNOTSUPP;
	if (rxfh->indir) {
		guard(spinlock_bh)(&nic->steer_lock);
		memcpy(nic->rss, rxfh->indir, sizeof(nic->rss));
	}
	return nic->driver->rss_change_restarts ? zc_restart(dev) : 0;
}

/* The core keeps a context's table. No rule here can lead to one. */
static int zc_write_context(struct net_device *dev, struct ethtool_rxfh_context *ctx,
			    const struct ethtool_rxfh_param *rxfh,
			    struct netlink_ext_ack *extack)
{
	if (!rxfh->indir && !ctx->indir_configured)
		zc_spread(ethtool_rxfh_context_indir(ctx), dev->real_num_rx_queues);
	return 0;
}

static int zc_remove_context(struct net_device *dev, struct ethtool_rxfh_context *ctx,
			     u32 id, struct netlink_ext_ack *extack)
{
	return 0;
}

static int zc_get_sset_count(struct net_device *dev, int set)
{
	return set == ETH_SS_PRIV_FLAGS ? ARRAY_SIZE(zc_private_flag_names) : -EOPNOTSUPP;
}

static void zc_get_strings(struct net_device *dev, u32 set, u8 *names)
{
	memcpy(names, zc_private_flag_names, sizeof(zc_private_flag_names));
}

static u32 zc_get_priv_flags(struct net_device *dev)
{
	struct zc_nic *nic = netdev_priv(dev);

	return nic->private_flags;
}

static int zc_set_priv_flags(struct net_device *dev, u32 flags)
{
	struct zc_nic *nic = netdev_priv(dev);

	nic->private_flags = flags;
	netdev_update_features(dev);
	return 0;
}

static int zc_reset(struct net_device *dev, u32 *flags)
{
	*flags = 0;
	zc_forget_rules(netdev_priv(dev));
	return zc_restart(dev);
}

void zc_init_ethtool(struct zc_nic *nic)
{
	const struct zc_driver *driver = nic->driver;
	struct ethtool_ops *ops = &nic->ethtool_ops;

	zc_spread(nic->rss, ZC_DEF_QUEUES);
	nic->private_flags = ZC_STRIDING_RQ;
	*ops = (struct ethtool_ops){
		.supported_ring_params	= (driver->set_split ? ETHTOOL_RING_USE_TCP_DATA_SPLIT : 0) |
					  (driver->has_thresh ? ETHTOOL_RING_USE_HDS_THRS : 0),
		/* Otherwise these run without RTNL, which the helpers they call need. */
		.op_needs_rtnl		= ETHTOOL_OP_NEEDS_RTNL_SCHANNELS |
					  ETHTOOL_OP_NEEDS_RTNL_SPFLAGS |
					  ETHTOOL_OP_NEEDS_RTNL_GLINK,
		.get_drvinfo		= zc_get_drvinfo,
		.get_link		= ethtool_op_get_link,
		.get_ringparam		= zc_get_ringparam,
		.set_ringparam		= zc_set_ringparam,
		.get_channels		= zc_get_channels,
		.set_channels		= zc_set_channels,
		.get_rx_ring_count	= zc_get_rx_ring_count,
		.get_rxfh_indir_size	= zc_get_rss_size,
		.get_rxfh		= zc_get_rxfh,
		.set_rxfh		= zc_set_rxfh,
		.get_rxnfc		= zc_get_rxnfc,
		.set_rxnfc		= zc_set_rxnfc,
		.reset			= driver->has_reset ? zc_reset : NULL,
	};
	if (driver->rss_contexts) {
		ops->create_rxfh_context = zc_write_context;
		ops->modify_rxfh_context = zc_write_context;
		ops->remove_rxfh_context = zc_remove_context;
	}
	if (driver->private_flags) {
		ops->get_sset_count = zc_get_sset_count;
		ops->get_strings = zc_get_strings;
		ops->get_priv_flags = zc_get_priv_flags;
		ops->set_priv_flags = zc_set_priv_flags;
	}
}
