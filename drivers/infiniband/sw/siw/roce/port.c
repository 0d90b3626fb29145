// SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
/*
 * UDP port 4791 of a namespace, open while it has a link. These are plain sockets,
 * since UDP splits every batch before it hands it to a tunnel.
 */
#include <linux/hash.h>
#include <net/udp.h>

#include "link.h"

/* Each packet is taken as it comes, so this is for many CPUs' batches at once. */
#define SIW_PORT_BUFFER	SZ_8M

static LIST_HEAD(siw_ports);
static DEFINE_MUTEX(siw_ports_lock);	/* that list, and each port's of links */

static void siw_port_receive(struct sock *sk)
{
	struct siw_port *port = sk->sk_user_data;
	struct siw_lane *lane;
	struct sk_buff *skb;
	int err;

	spin_lock(&port->lock);
	skb = skb_recv_udp(sk, MSG_DONTWAIT, &err);
	if (!skb) {
		spin_unlock(&port->lock);
		return;
	}

	lane = &port->lanes[hash_32(ntohs(udp_hdr(skb)->source), SIW_LANE_BITS)];
	spin_lock(&lane->lock);
	spin_unlock(&port->lock);
	siw_roce_deliver(sk, skb, lane->bounce);
	spin_unlock(&lane->lock);
	consume_skb(skb);
}

/* UDP calls once for each skb. Taking two catches up after an error of the socket. */
static void siw_port_data_ready(struct sock *sk)
{
	siw_port_receive(sk);
	if (!skb_queue_empty_lockless(&udp_sk(sk)->reader_queue))
		siw_port_receive(sk);
}

/* Wait for each receiver that may have found what is no longer in a table. */
void siw_port_quiesce(struct siw_port *port)
{
	for (int i = 0; i < ARRAY_SIZE(port->lanes); i++) {
		spin_lock_bh(&port->lanes[i].lock);
		spin_unlock_bh(&port->lanes[i].lock);
	}
}

static int siw_port_listen(struct siw_port *port, int family, struct socket **socket)
{
	/* The wildcard of IPv4 looks the same. */
	struct sockaddr_in6 any = { .sin6_family = family, .sin6_port = htons(ROCE_V2_UDP_DPORT) };
	int on = 1, off = 0;
	struct sock *sk;
	int err;

	err = sock_create_kern(port->net, family, SOCK_DGRAM, IPPROTO_UDP, socket);
	if (err)
		return err;

	sk = (*socket)->sk;
	sk->sk_ipv6only = family == AF_INET6;
	sk->sk_user_data = port;
	sk->sk_data_ready = siw_port_data_ready;
	udp_set_no_check6_rx(sk, true);
	sock_set_rcvbuf(sk, SIW_PORT_BUFFER);
	/* Softirq must not poll an interface. A kernel that refuses this never does. */
	sock_setsockopt(*socket, SOL_SOCKET, SO_BUSY_POLL, KERNEL_SOCKPTR(&off), sizeof(off));

	return sk->sk_prot->setsockopt(sk, SOL_UDP, UDP_GRO, KERNEL_SOCKPTR(&on), sizeof(on)) ?:
	       kernel_bind(*socket, (struct sockaddr_unsized *)&any, sizeof(any));
}

static void siw_port_close(struct siw_port *port)
{
	for (int i = 0; i < ARRAY_SIZE(port->sockets); i++)
		if (port->sockets[i])
			sock_release(port->sockets[i]);
	memset(port->sockets, 0, sizeof(port->sockets));
	WRITE_ONCE(port->net, NULL);
}

static void siw_port_free(struct siw_port *port)
{
	list_del(&port->node);
	siw_port_close(port);
	/* For a callback that is still running. */
	synchronize_net();
	kvfree(port);
}

static struct siw_port *siw_port_open(struct net *net)
{
	struct siw_port *port = kvzalloc(sizeof(*port), GFP_KERNEL);
	int err;

	if (!port)
		return ERR_PTR(-ENOMEM);

	port->net = net;
	INIT_LIST_HEAD(&port->links);
	spin_lock_init(&port->lock);
	for (int i = 0; i < ARRAY_SIZE(port->lanes); i++)
		spin_lock_init(&port->lanes[i].lock);
	list_add(&port->node, &siw_ports);

	err = siw_port_listen(port, AF_INET, &port->sockets[0]) ?:
	      siw_port_listen(port, AF_INET6, &port->sockets[1]);
	if (!err || err == -EAFNOSUPPORT)
		return port;

	siw_port_free(port);
	return ERR_PTR(err);
}

static struct siw_port *siw_port_find(struct net *net)
{
	struct siw_port *port;

	list_for_each_entry(port, &siw_ports, node)
		if (port->net == net)
			return port;
	return NULL;
}

int siw_port_join(struct siw_roce_link *link)
{
	struct net *net = siw_link_get_net(link->dev);
	struct siw_port *port;

	if (!net)
		return -ENODEV;

	scoped_guard(mutex, &siw_ports_lock) {
		port = siw_port_find(net) ?: siw_port_open(net);
		if (!IS_ERR(port)) {
			link->port = port;
			list_add_tail_rcu(&link->node, &port->links);
		}
	}
	put_net(net);
	return PTR_ERR_OR_ZERO(port);
}

void siw_port_leave(struct siw_roce_link *link)
{
	guard(mutex)(&siw_ports_lock);

	list_del_rcu(&link->node);
	if (list_empty(&link->port->links))
		siw_port_free(link->port);
	else
		siw_port_quiesce(link->port);
}

/* An adapter moves out of a namespace that ends, and its link may outlast that briefly. */
static void __net_exit siw_port_net_exit(struct net *net)
{
	struct siw_port *port;

	guard(mutex)(&siw_ports_lock);

	port = siw_port_find(net);
	if (port)
		siw_port_close(port);
}

static struct pernet_operations siw_port_net_ops = {
	.exit = siw_port_net_exit,
};

int siw_ports_init(void)
{
	return register_pernet_subsys(&siw_port_net_ops);
}

void siw_ports_exit(void)
{
	unregister_pernet_subsys(&siw_port_net_ops);
}
