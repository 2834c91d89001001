// SPDX-License-Identifier: GPL-2.0
/* Makes the pair of devices. */
#include <linux/cpu_rmap.h>
#include <linux/interrupt.h>
#include <linux/irq.h>
#include <linux/platform_device.h>

#include "zcnic.h"

static char *driver = "plain";
module_param(driver, charp, 0444);
MODULE_PARM_DESC(driver, "The driver that zc0 answers as: a name in drivers.c");

static struct zc_nic *zc_pair[2];

/* Each queue has an interrupt that never fires, for its number and its affinity. */
static int zc_set_affinity(struct irq_data *data, const struct cpumask *cpus, bool force)
{
	irq_data_update_effective_affinity(data, cpus);
	return IRQ_SET_MASK_OK;
}

static void zc_irq_nothing(struct irq_data *data)
{
}

static const struct irq_chip zc_irq_chip = {
	.name			= KBUILD_MODNAME,
	.irq_mask		= zc_irq_nothing,
	.irq_unmask		= zc_irq_nothing,
	.irq_set_affinity	= zc_set_affinity,
};

static int zc_request_irq(struct device *parent, struct zc_queue *q)
{
	/* With no owner, which would keep this module from being removed. */
	q->irq = __devm_irq_alloc_descs(parent, -1, NR_IRQS_LEGACY, 1, 0, NULL, NULL);
	if (q->irq < 0)
		return q->irq;
	irq_set_chip_and_handler(q->irq, &zc_irq_chip, handle_simple_irq);
	irq_clear_status_flags(q->irq, IRQ_NOREQUEST);
	return devm_request_irq(parent, q->irq, no_action, 0, KBUILD_MODNAME, NULL);
}

/* Every CPU is nearest to the last queue, so accelerated RFS moves flows there. */
static int zc_offer_arfs(struct net_device *dev)
{
	dev->rx_cpu_rmap = alloc_cpu_rmap(ZC_DEF_QUEUES, GFP_KERNEL);
	if (!dev->rx_cpu_rmap)
		return -ENOMEM;
	return cpu_rmap_update(dev->rx_cpu_rmap, ZC_DEF_QUEUES - 1, cpu_online_mask);
}

/* A parent with a DMA mask is what veth lacks. 64 bits: never bounce. */
static struct platform_device *zc_create_parent(int id)
{
	struct platform_device *parent = platform_device_alloc(KBUILD_MODNAME, id);

	if (!parent)
		return NULL;
	set_dev_node(&parent->dev, 0);
	if (!dma_coerce_mask_and_coherent(&parent->dev, DMA_BIT_MASK(64)) &&
	    !platform_device_add(parent))
		return parent;
	platform_device_put(parent);
	return NULL;
}

static void zc_free(struct net_device *dev)
{
	struct platform_device *parent = to_platform_device(dev->dev.parent);

	if (dev->rx_cpu_rmap)
		cpu_rmap_put(dev->rx_cpu_rmap);
	free_netdev(dev);
	platform_device_unregister(parent);
}

static struct zc_nic *zc_create(int id, const struct zc_driver *answers)
{
	struct platform_device *parent = zc_create_parent(id);
	struct net_device *dev;
	struct zc_nic *nic;
	int err = 0;

	if (!parent)
		return ERR_PTR(-ENOMEM);
	dev = alloc_netdev_mq(sizeof(*nic), "zc%d", NET_NAME_ENUM, ether_setup,
			      ZC_MAX_QUEUES);
	if (!dev) {
		platform_device_unregister(parent);
		return ERR_PTR(-ENOMEM);
	}

	nic = netdev_priv(dev);
	nic->dev = dev;
	nic->driver = answers;
	nic->ring_size = answers->ring;
	nic->hds_thresh = answers->thresh;
	spin_lock_init(&nic->steer_lock);
	zc_init_datapath(nic);
	zc_init_ethtool(nic);

	SET_NETDEV_DEV(dev, &parent->dev);
	eth_hw_addr_random(dev);
	dev->netdev_ops = &zc_netdev_ops;
	dev->ethtool_ops = &nic->ethtool_ops;
	dev->queue_mgmt_ops = &nic->queue_ops;
	dev->stat_ops = &zc_stat_ops;
	dev->cfg->hds_thresh = answers->thresh;
	dev->max_mtu = ZC_MAX_MTU;
	dev->priv_flags &= ~IFF_TX_SKB_SHARING;
	/* No TSO: the stack segments, so frames are MTU-sized as on a wire. */
	dev->vlan_features = NETIF_F_SG | NETIF_F_HW_CSUM | NETIF_F_HIGHDMA;
	dev->features = dev->vlan_features | NETIF_F_RXCSUM | NETIF_F_RXHASH | answers->features;
	dev->hw_features = answers->hw_features;
	netif_carrier_off(dev);

	for (int i = 0; !err && i < ZC_MAX_QUEUES; i++)
		err = zc_request_irq(&parent->dev, &nic->queues[i]);
	if (!err && answers->arfs)
		err = zc_offer_arfs(dev);
	err = err ?: netif_set_real_num_queues(dev, ZC_DEF_QUEUES, ZC_DEF_QUEUES) ?:
	      register_netdev(dev);
	if (!err)
		return nic;
	zc_free(dev);
	return ERR_PTR(err);
}

static void zc_destroy(struct zc_nic *nic)
{
	unregister_netdev(nic->dev);
	zc_free(nic->dev);
}

static int __init zc_init(void)
{
	const struct zc_driver *answers = zc_find_driver(driver);

	if (!answers)
		return -EINVAL;
	zc_pair[0] = zc_create(0, answers);
	if (IS_ERR(zc_pair[0]))
		return PTR_ERR(zc_pair[0]);
	zc_pair[1] = zc_create(1, zc_find_driver("plain"));
	if (IS_ERR(zc_pair[1])) {
		zc_destroy(zc_pair[0]);
		return PTR_ERR(zc_pair[1]);
	}
	rcu_assign_pointer(zc_pair[0]->peer, zc_pair[1]);
	rcu_assign_pointer(zc_pair[1]->peer, zc_pair[0]);
	return 0;
}

static void __exit zc_exit(void)
{
	RCU_INIT_POINTER(zc_pair[0]->peer, NULL);
	RCU_INIT_POINTER(zc_pair[1]->peer, NULL);
	synchronize_net();
	zc_destroy(zc_pair[1]);
	zc_destroy(zc_pair[0]);
}

module_init(zc_init);
module_exit(zc_exit);
MODULE_DESCRIPTION("Software NIC pair for testing io_uring zero-copy receive");
MODULE_LICENSE("GPL");
