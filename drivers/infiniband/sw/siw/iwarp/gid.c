// SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
/* A link's GIDs are its interface's addresses. Each keeps its index while it lasts. */
#include <linux/inetdevice.h>
#include <net/addrconf.h>
#include <rdma/ib_cache.h>

#include "gid.h"

/* Entry 0 may not be empty. RFC 6666 sets this prefix aside to lead nowhere. */
#define SIW_NO_ADDRESS	cpu_to_be64(0x0100ULL << 48)

bool siw_gid_is_address(const union ib_gid *gid)
{
	return gid->global.subnet_prefix != SIW_NO_ADDRESS;
}

/*
 * The first addresses, IPv4 before IPv6. Return how many. IPv6 addresses that expire
 * are left out: the network decides those, and no connect works while the core
 * rewrites its copy of the table.
 */
static int siw_gids_collect(struct net_device *netdev, union ib_gid *gids)
{
	const struct inet6_ifaddr *address6;
	const struct in_ifaddr *address;
	struct inet6_dev *inet6;
	struct in_device *inet;
	int count = 0;

	guard(rcu)();

	inet = __in_dev_get_rcu(netdev);
	if (inet)
		in_dev_for_each_ifa_rcu(address, inet)
			if (count < SIW_MAX_GIDS)
				ipv6_addr_set_v4mapped(address->ifa_local, (void *)&gids[count++]);

	inet6 = __in6_dev_get(netdev);
	if (inet6)
		list_for_each_entry_rcu(address6, &inet6->addr_list, if_list)
			if (count < SIW_MAX_GIDS &&
			    (READ_ONCE(address6->flags) & IFA_F_PERMANENT) &&
			    READ_ONCE(address6->state) != INET6_IFADDR_STATE_DEAD)
				memcpy(&gids[count++], &address6->addr, sizeof(*gids));
	return count;
}

static bool siw_gids_have(const union ib_gid *gids, int count, const union ib_gid *gid)
{
	while (count--)
		if (!memcmp(gids++, gid, sizeof(*gid)))
			return true;
	return false;
}

/* Return whether the table has changed. */
bool siw_gids_update(struct siw_device *dev)
{
	union ib_gid none = { .global = { SIW_NO_ADDRESS, dev->ibdev.node_guid } };
	union ib_gid found[SIW_MAX_GIDS], before[SIW_MAX_GIDS];
	int count = siw_gids_collect(dev->netdev, found);
	union ib_gid *gid;

	guard(mutex)(&dev->gids_lock);

	memcpy(before, dev->gids, sizeof(before));
	for (gid = dev->gids; gid < dev->gids + SIW_MAX_GIDS; gid++)
		if (!siw_gids_have(found, count, gid))
			*gid = gid == dev->gids ? none : zgid;

	for (int i = 0; i < count; i++) {
		if (siw_gids_have(dev->gids, SIW_MAX_GIDS, &found[i]))
			continue;
		/* Every other entry is one of those found, so there is room. */
		for (gid = dev->gids; siw_gids_have(found, count, gid); gid++)
			;
		*gid = found[i];
	}
	return memcmp(before, dev->gids, sizeof(before));
}

int siw_query_gid(struct ib_device *ibdev, u32 port, int index, union ib_gid *gid)
{
	struct siw_device *dev = to_siw_device(ibdev);

	guard(mutex)(&dev->gids_lock);

	*gid = dev->gids[index];
	return 0;
}
