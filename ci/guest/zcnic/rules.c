// SPDX-License-Identifier: GPL-2.0
/* Steering rules: only "TCP over IPv4 or IPv6, this destination port, to that queue". */
#include "zcnic.h"

static struct zc_rule *zc_rule_at(struct zc_nic *nic, u32 location)
{
	for (int i = 0; i < ZC_MAX_RULES; i++) {
		if (nic->rules[i].used && nic->rules[i].spec.location == location)
			return &nic->rules[i];
	}
	return NULL;
}

static struct zc_rule *zc_listed_rule_at(struct zc_nic *nic, u32 location)
{
	if (nic->driver->unlisted_while_down && !netif_running(nic->dev))
		return NULL;
	return zc_rule_at(nic, location);
}

void zc_forget_rules(struct zc_nic *nic)
{
	guard(spinlock_bh)(&nic->steer_lock);
	memset(nic->rules, 0, sizeof(nic->rules));
}

int zc_get_rxnfc(struct net_device *dev, struct ethtool_rxnfc *cmd, u32 *locs)
{
	struct zc_nic *nic = netdev_priv(dev);
	const struct zc_driver *driver = nic->driver;
	bool lists = cmd->cmd == ETHTOOL_GRXCLSRLALL;
	u32 count = 0;

	if (cmd->cmd == ETHTOOL_GRXCLSRULE) {
		const struct zc_rule *rule = zc_listed_rule_at(nic, cmd->fs.location);

		if (!rule)
			return -driver->get_missing;
		cmd->fs = rule->spec;
		return 0;
	}
	if (!lists && cmd->cmd != ETHTOOL_GRXCLSRLCNT)
		return -EOPNOTSUPP;

	for (u32 location = 0; location < driver->rule_table; location++) {
		if (!zc_listed_rule_at(nic, location))
			continue;
		if (lists && count == cmd->rule_cnt)
			return -EMSGSIZE;
		if (lists)
			locs[count] = location;
		count++;
	}
	cmd->rule_cnt = count;
	if (lists)
		cmd->data = driver->list_gives_count ? count : driver->rule_table;
	else if (!driver->count_omits_size)
		cmd->data = driver->rule_table |
			    (driver->locations == ZC_CALLER ? 0 : RX_CLS_LOC_SPECIAL);
	return 0;
}

static int zc_check_match(const struct zc_nic *nic, const struct ethtool_rx_flow_spec *spec)
{
	union ethtool_flow_union mask;

	memset(&mask, 0, sizeof(mask));
	if (spec->flow_type == TCP_V4_FLOW)
		mask.tcp_ip4_spec.pdst = htons(0xffff);
	else if (spec->flow_type == TCP_V6_FLOW)
		mask.tcp_ip6_spec.pdst = htons(0xffff);
	else
		return -EOPNOTSUPP;
	if (memcmp(&mask, &spec->m_u, sizeof(mask)))
		return -EOPNOTSUPP;
	if (spec->ring_cookie >= nic->dev->real_num_rx_queues)
		return -EINVAL;

	for (int i = 0; nic->driver->duplicate && i < ZC_MAX_RULES; i++) {
		const struct ethtool_rx_flow_spec *old = &nic->rules[i].spec;

		if (nic->rules[i].used && old->flow_type == spec->flow_type &&
		    !memcmp(&old->h_u, &spec->h_u, sizeof(old->h_u)))
			return -nic->driver->duplicate;
	}
	return 0;
}

static int zc_choose_location(struct zc_nic *nic, u32 *location)
{
	const struct zc_driver *driver = nic->driver;

	if (*location != RX_CLS_LOC_ANY || driver->locations == ZC_CALLER) {
		if (driver->locations == ZC_ONLY_ANY)
			return -EINVAL;
		return *location < driver->rule_table ? 0 : -driver->beyond_table;
	}
	for (u32 i = 0; i < driver->rule_table; i++) {
		*location = driver->highest_first ? driver->rule_table - 1 - i : i;
		if (!zc_rule_at(nic, *location))
			return 0;
	}
	return -ENOSPC;
}

static int zc_insert_rule(struct zc_nic *nic, struct ethtool_rx_flow_spec *spec)
{
	const struct zc_driver *driver = nic->driver;
	struct zc_rule *rule;
	int err;

	if (driver->insert_while_down && !netif_running(nic->dev))
		return -driver->insert_while_down;
	if (driver->insert_without_ntuple && !(nic->dev->features & NETIF_F_NTUPLE))
		return -driver->insert_without_ntuple;
	err = zc_choose_location(nic, &spec->location) ?: zc_check_match(nic, spec);
	if (err)
		return err;

	rule = zc_rule_at(nic, spec->location);
	for (int i = 0; !rule && i < ZC_MAX_RULES; i++)
		rule = nic->rules[i].used ? NULL : &nic->rules[i];
	if (!rule)
		return -ENOSPC;
	*rule = (struct zc_rule){ .used = true, .spec = *spec };
	return 0;
}

static int zc_delete_rule(struct zc_nic *nic, u32 location)
{
	struct zc_rule *rule = zc_listed_rule_at(nic, location);

	if (nic->driver->delete_without_ntuple && !(nic->dev->features & NETIF_F_NTUPLE))
		return -nic->driver->delete_without_ntuple;
	if (!rule)
		return -nic->driver->delete_missing;
	rule->used = false;
	return 0;
}

int zc_set_rxnfc(struct net_device *dev, struct ethtool_rxnfc *cmd)
{
	struct zc_nic *nic = netdev_priv(dev);

	guard(spinlock_bh)(&nic->steer_lock);
	switch (cmd->cmd) {
	case ETHTOOL_SRXCLSRLINS:
		return zc_insert_rule(nic, &cmd->fs);
	case ETHTOOL_SRXCLSRLDEL:
		return zc_delete_rule(nic, cmd->fs.location);
	}
	return -EOPNOTSUPP;
}
