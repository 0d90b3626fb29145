// SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
/* The multicast groups that a link's UD queue pairs are attached to. */
#include <net/sock.h>
#include <rdma/ib_addr.h>

#include "link.h"
#include "path.h"

/* Under a lane's lock, or the link's. */
struct siw_group *siw_group_find(struct siw_roce_link *link, const union ib_gid *gid)
{
	struct siw_group *group;

	list_for_each_entry_rcu(group, &link->groups, node, lockdep_is_held(&link->groups_lock))
		if (siw_gid_equal(&group->gid, gid))
			return group;
	return NULL;
}

static u32 *siw_group_member(struct siw_group *group, u32 number)
{
	for (int i = 0; i < SIW_MAX_GROUP_MEMBERS; i++)
		if (group->members[i] == number)
			return &group->members[i];
	return NULL;
}

static int siw_group_subscribe(struct sock *sk, const struct in6_addr *address, int ifindex)
{
	struct ip_mreqn ipv4 = { .imr_multiaddr.s_addr = address->s6_addr32[3],
				 .imr_ifindex = ifindex };
	struct ipv6_mreq ipv6 = { .ipv6mr_multiaddr = *address, .ipv6mr_ifindex = ifindex };

	if (sk->sk_family == AF_INET)
		return sk->sk_prot->setsockopt(sk, SOL_IP, IP_ADD_MEMBERSHIP,
					       KERNEL_SOCKPTR(&ipv4), sizeof(ipv4));
	return sk->sk_prot->setsockopt(sk, SOL_IPV6, IPV6_ADD_MEMBERSHIP, KERNEL_SOCKPTR(&ipv6),
				       sizeof(ipv6));
}

/* A socket for each group, since one may hold only a few memberships. */
static int siw_group_join(struct siw_group *group, const struct siw_device *dev)
{
	const struct in6_addr *address = (void *)&group->gid;
	struct net *net = siw_link_get_net(dev);
	int err;

	if (!net)
		return -ENODEV;

	err = sock_create_kern(net, ipv6_addr_v4mapped(address) ? AF_INET : AF_INET6, SOCK_DGRAM,
			       IPPROTO_UDP, &group->socket);
	if (!err) {
		sk_net_refcnt_upgrade(group->socket->sk);
		err = siw_group_subscribe(group->socket->sk, address, dev->netdev->ifindex);
		if (err)
			sock_release(group->socket);
	}
	put_net(net);
	return err;
}

static struct siw_group *siw_group_create(struct siw_roce_link *link, const union ib_gid *gid)
{
	struct siw_group *group;
	int err;

	if (list_count_nodes(&link->groups) == SIW_MAX_GROUPS)
		return ERR_PTR(-ENOMEM);
	group = kzalloc_obj(*group);
	if (!group)
		return ERR_PTR(-ENOMEM);

	group->gid = *gid;
	err = siw_group_join(group, link->dev);
	if (err) {
		kfree(group);
		return ERR_PTR(err);
	}
	list_add_rcu(&group->node, &link->groups);
	return group;
}

/* The core has checked that this is a UD queue pair, and a group's GID. */
int siw_attach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid)
{
	struct siw_roce_link *link = siw_roce_link(to_siw_device(ibqp->device));
	struct siw_group *group;
	u32 *member;

	guard(mutex)(&link->groups_lock);

	group = siw_group_find(link, gid) ?: siw_group_create(link, gid);
	if (IS_ERR(group))
		return PTR_ERR(group);

	/* The core would count it twice if the LIDs differ, and then want two detaches. */
	if (siw_group_member(group, ibqp->qp_num))
		return -EINVAL;
	member = siw_group_member(group, 0);
	if (!member)
		return -ENOMEM;
	WRITE_ONCE(*member, ibqp->qp_num);
	return 0;
}

int siw_detach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid)
{
	struct siw_roce_link *link = siw_roce_link(to_siw_device(ibqp->device));
	struct siw_group *group;
	u32 *member;

	guard(mutex)(&link->groups_lock);

	group = siw_group_find(link, gid);
	member = group ? siw_group_member(group, ibqp->qp_num) : NULL;
	if (!member)
		return -EINVAL;

	WRITE_ONCE(*member, 0);
	if (memchr_inv(group->members, 0, sizeof(group->members)))
		return 0;

	list_del_rcu(&group->node);
	siw_port_quiesce(link->port);
	sock_release(group->socket);
	kfree(group);
	return 0;
}
