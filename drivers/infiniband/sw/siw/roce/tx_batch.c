// SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
/*
 * The transmit path. Packets of equal size, and possibly a shorter last packet, share one GSO
 * skb that the interface or the stack segments.
 *
 * The ICRC covers the IPv4 ID, so this file builds the IP header itself. Segmentation counts
 * the ID up from that header's, and each packet's ICRC is computed with the ID that it will
 * get.
 */
#include <linux/local_lock.h>
#include <linux/sched/mm.h>
#include <linux/unaligned.h>
#include <net/inet_ecn.h>
#include <net/ip6_checksum.h>
#include <net/ip6_route.h>
#include <net/route.h>
#include <net/udp.h>
#include <rdma/ib_addr.h>

#include "tx_batch.h"
#include "device.h"
#include "qp.h"

#define SIW_BATCH_PACKETS	64
#define SIW_BATCH_BYTES		U16_MAX		/* with the IP header */
#define SIW_BATCH_HEADROOM	ALIGN(LL_MAX_HEADER, ROCE_ALIGN)
/* What a packet is charged to a poll's budget, in addition to its bytes. */
#define SIW_PACKET_COST		512

/* The per-CPU page for all packets of an skb but the first, which is in the linear area. */
struct siw_batch_cpu {
	local_lock_t lock;
	struct page_frag frag;
};

static DEFINE_PER_CPU(struct siw_batch_cpu, siw_batch_cpu) = {
	.lock = INIT_LOCAL_LOCK(lock),
};

void siw_batch_exit(void)
{
	int cpu;

	for_each_possible_cpu(cpu)
		if (per_cpu(siw_batch_cpu, cpu).frag.page)
			put_page(per_cpu(siw_batch_cpu, cpu).frag.page);
}

/* The QP has a new address vector, or is being destroyed. No batch is open. */
void siw_roce_forget_route(struct siw_roce_qp *rqp)
{
	dst_release(rqp->route);
	rqp->route = NULL;
}

static __be32 siw_gid_ipv4(const union ib_gid *gid)
{
	return ((const struct in6_addr *)gid)->s6_addr32[3];
}

static struct dst_entry *siw_batch_route4(struct siw_roce_batch *batch, struct net *net)
{
	struct flowi4 flow = {
		.flowi4_oif = batch->av->local ? batch->av->vrf : batch->av->ifindex,
		.flowi4_proto = IPPROTO_UDP,
		.saddr = siw_gid_ipv4(&batch->av->source),
		.daddr = siw_gid_ipv4(&batch->av->destination),
		.fl4_sport = htons(batch->src_port),
		.fl4_dport = htons(ROCE_V2_UDP_DPORT),
	};
	struct rtable *route = ip_route_output_key(net, &flow);

	return IS_ERR(route) ? ERR_CAST(route) : &route->dst;
}

static struct dst_entry *siw_batch_route6(struct siw_roce_batch *batch, struct net *net)
{
	struct flowi6 flow = {
		.flowi6_oif = batch->av->ifindex,
		.flowi6_proto = IPPROTO_UDP,
		.saddr = *(const struct in6_addr *)&batch->av->source,
		.daddr = *(const struct in6_addr *)&batch->av->destination,
		.fl6_sport = htons(batch->src_port),
		.fl6_dport = htons(ROCE_V2_UDP_DPORT),
	};

	return ip6_dst_lookup_flow(net, NULL, &flow, NULL);
}

static bool siw_batch_ipv6(const struct siw_roce_batch *batch)
{
	return IS_ENABLED(CONFIG_IPV6) && batch->av->ipv6;
}

/*
 * A QP may outlive its namespace, so it must not keep a route that refers to the namespace. Those
 * of tunnels and IPsec do. So do the routes with which IPsec queues or drops packets while it has
 * no key; dst_check() rejects the one that drops.
 */
static bool siw_route_is_plain(struct dst_entry *dst)
{
	return !dst->lwtstate && !dst_xfrm(dst) && !(dst->flags & DST_XFRM_QUEUE) &&
	       dst_check(dst, 0);
}

/* Look up the route, for one poll. A connected QP keeps a plain IPv4 route for later polls too. */
static struct dst_entry *siw_batch_route(struct siw_roce_batch *batch, struct net *net)
{
	struct siw_roce_qp *rqp = to_siw_roce_qp(batch->qp);
	struct dst_entry *dst = rqp->route;

	/* If IPv6 is disabled, it has no routing tables to search. */
	if (siw_batch_ipv6(batch))
		return ipv6_mod_enabled() ? siw_batch_route6(batch, net) : ERR_PTR(-EAFNOSUPPORT);
	if (likely(dst && dst_check(dst, 0)))
		return dst;

	siw_roce_forget_route(rqp);
	dst = siw_batch_route4(batch, net);
	if (rqp->connected && !IS_ERR(dst) && siw_route_is_plain(dst))
		rqp->route = dst;
	return dst;
}

/* Write the ICRC of the newest packet, which must not change afterwards. */
static void siw_batch_put_icrc(struct siw_roce_batch *batch)
{
	u32 size = batch->last_size, icrc;

	if (!batch->last)
		return;

	icrc = roce_icrc(&batch->pseudo, batch->ip_id + batch->count - 1, batch->last, size);
	if (batch->qp->dev->lenient)
		icrc = roce_icrc_of_rxe(icrc, batch->last, size);
	put_unaligned_le32(icrc, batch->last + size - IB_ICRC_BYTES);
	batch->last = NULL;
}

/*
 * Pass @skb to IP. The ICRC makes the UDP checksum redundant, so a single packet has none, but
 * the stack does not segment an skb without a checksum.
 */
static int siw_batch_output(struct siw_roce_batch *batch, struct sk_buff *skb, struct net *net)
{
	u32 length = skb->len - skb_transport_offset(skb);
	bool single = batch->count == 1;

	udp_hdr(skb)->len = htons(length);
	if (!single) {
		skb_shinfo(skb)->gso_type = SKB_GSO_UDP_L4;
		skb_shinfo(skb)->gso_size = batch->segment;
		skb_shinfo(skb)->gso_segs = batch->count;
		skb->ip_summed = CHECKSUM_PARTIAL;
		skb->csum_start = skb_transport_header(skb) - skb->head;
		skb->csum_offset = offsetof(struct udphdr, check);
	}

	siw_tx_wait_own(&to_siw_roce_qp(batch->qp)->tx_wait, skb);
	skb->priority = rt_tos2priority(batch->av->traffic_class);
	skb_dst_set(skb, dst_clone(batch->dst));
	if (siw_batch_ipv6(batch)) {
		udp6_set_csum(single, skb, &ipv6_hdr(skb)->saddr, &ipv6_hdr(skb)->daddr, length);
		return ip6_local_out(net, NULL, skb);
	}
	udp_set_csum(single, skb, ip_hdr(skb)->saddr, ip_hdr(skb)->daddr, length);
	return ip_local_out(net, NULL, skb);
}

/* Send the current skb. If that fails, its packets are treated as lost in the network. */
static void siw_batch_flush(struct siw_roce_batch *batch)
{
	struct siw_device *dev = batch->qp->dev;
	struct sk_buff *skb = batch->skb;
	int err = -ENETUNREACH;
	unsigned int flags;
	struct net *net;

	if (!batch->count) {
		consume_skb(skb);
		batch->skb = NULL;
		return;
	}

	siw_batch_put_icrc(batch);
	siw_count(dev, SIW_TX_PACKETS, batch->count);
	siw_count(dev, SIW_TX_BYTES, skb->len - skb_transport_offset(skb) - sizeof(struct udphdr));

	guard(rcu)();

	/* Routing, neighbours and segmentation allocate too, but take no GFP flags from here. */
	flags = memalloc_flags_save(siw_qp_gfp(batch->qp) & __GFP_MEMALLOC ? PF_MEMALLOC : 0);
	net = siw_netns_find(to_siw_roce_dev(dev), batch->av->net_cookie);
	if (net && !batch->dst)
		batch->dst = siw_batch_route(batch, net);
	if (!net || IS_ERR(batch->dst))
		kfree_skb(skb);
	else
		err = siw_batch_output(batch, skb, net);
	memalloc_flags_restore(flags);

	if (unlikely(net_xmit_eval(err)))
		siw_count(dev, SIW_SEND_FAILURES, batch->count);
	batch->congested |= err > 0;
	batch->ip_id += batch->count;
	batch->count = 0;
	batch->skb = NULL;
}

/*
 * Return the traffic class with its ECN field, in which only a router may set both bits. No
 * CNP comes back for a management datagram or a multicast, so a router had better drop those.
 */
static u8 siw_batch_traffic_class(const struct siw_roce_batch *batch)
{
	const struct siw_av *av = batch->av;
	u8 class = av->traffic_class;

	if (unlikely(INET_ECN_is_ce(class)))
		return class & ~INET_ECN_ECT_1;
	if (INET_ECN_is_not_ect(class) && !av->multicast && batch->qp->ibqp.qp_type != IB_QPT_GSI &&
	    READ_ONCE(to_siw_roce_dev(batch->qp->dev)->settings.ecn))
		return class | INET_ECN_ECT_0;
	return class;
}

static void siw_batch_put_headers(struct siw_roce_batch *batch, struct sk_buff *skb)
{
	const struct siw_av *av = batch->av;
	u8 hop_limit = av->hop_limit ? av->hop_limit : IPDEFTTL;
	u8 traffic_class = siw_batch_traffic_class(batch);

	skb_reset_network_header(skb);
	if (av->ipv6) {
		struct ipv6hdr *ip = skb_put(skb, sizeof(*ip));

		*ip = (struct ipv6hdr) {
			.nexthdr = IPPROTO_UDP,
			.hop_limit = hop_limit,
			.saddr = *(const struct in6_addr *)&av->source,
			.daddr = *(const struct in6_addr *)&av->destination,
		};
		ip6_flow_hdr(ip, traffic_class, htonl(av->flow_label));
	} else {
		*(struct iphdr *)skb_put(skb, sizeof(struct iphdr)) = (struct iphdr) {
			.version = 4,
			.ihl = sizeof(struct iphdr) / sizeof(u32),
			.tos = traffic_class,
			.id = htons(batch->ip_id),
			.frag_off = htons(IP_DF),
			.ttl = hop_limit,
			.protocol = IPPROTO_UDP,
			.saddr = siw_gid_ipv4(&av->source),
			.daddr = siw_gid_ipv4(&av->destination),
		};
	}

	skb_set_transport_header(skb, skb->len);
	*(struct udphdr *)skb_put(skb, sizeof(struct udphdr)) = (struct udphdr) {
		.source = htons(batch->src_port),
		.dest = htons(ROCE_V2_UDP_DPORT),
	};
	roce_pseudo_header_init(&batch->pseudo, skb->data, av->ipv6);
}

/* Send the current skb, and start another. Return room for a packet of @size bytes, or NULL. */
static void *siw_batch_start(struct siw_roce_batch *batch, u32 size)
{
	struct sk_buff *skb;

	siw_batch_flush(batch);
	skb = alloc_skb(SIW_BATCH_HEADROOM + sizeof(struct ipv6hdr) + sizeof(struct udphdr) + size,
			siw_qp_gfp(batch->qp));
	if (!skb)
		return NULL;

	skb_reserve(skb, SIW_BATCH_HEADROOM);
	siw_batch_put_headers(batch, skb);
	batch->skb = skb;
	batch->segment = size;
	return skb_put(skb, size);
}

/* May a packet of @size bytes join the current skb? Only the last GSO segment may be shorter. */
static bool siw_batch_fits(const struct siw_roce_batch *batch, u32 size)
{
	return batch->last && batch->last_size == batch->segment && size <= batch->segment &&
	       batch->count < SIW_BATCH_PACKETS && batch->skb->len + size <= SIW_BATCH_BYTES &&
	       skb_shinfo(batch->skb)->nr_frags < MAX_SKB_FRAGS &&
	       READ_ONCE(to_siw_roce_dev(batch->qp->dev)->settings.batch);
}

/* Make sure that @frag has room for @size bytes. Return false if there is no memory. */
static bool siw_batch_refill(struct page_frag *frag, u32 size, gfp_t gfp)
{
	if (!siw_tx_page_refill(size, frag, gfp))
		return false;
	if (likely(frag->offset + size <= frag->size))
		return true;

	/*
	 * Memory was short, so the refill got a single page, which is too small. Release the
	 * page, or else every later refill would offer it again.
	 */
	put_page(frag->page);
	frag->page = NULL;
	return false;
}

/* Extend the current skb by @size bytes of the per-CPU page. Return their address, or NULL. */
static void *siw_batch_append(struct siw_roce_batch *batch, u32 size)
{
	struct sk_buff *skb = batch->skb;
	int frags = skb_shinfo(skb)->nr_frags;
	struct page_frag *frag;
	void *room = NULL;

	local_lock_nested_bh(&siw_batch_cpu.lock);
	frag = &this_cpu_ptr(&siw_batch_cpu)->frag;
	if (siw_batch_refill(frag, size, siw_qp_gfp(batch->qp))) {
		if (skb_can_coalesce(skb, frags, frag->page, frag->offset)) {
			skb_coalesce_rx_frag(skb, frags - 1, size, size);
		} else {
			get_page(frag->page);
			skb_add_rx_frag(skb, frags, frag->page, frag->offset, size, size);
		}
		room = page_address(frag->page) + frag->offset;
		frag->offset += size;
	}
	local_unlock_nested_bh(&siw_batch_cpu.lock);
	return room;
}

/* Add a packet. Return where the caller must put its payload, or NULL if there is no memory. */
void *siw_batch_add(struct siw_roce_batch *batch, const struct roce_packet *packet)
{
	u32 size = roce_packet_size(packet);
	bool fits = siw_batch_fits(batch, size);
	void *room;

	siw_batch_put_icrc(batch);
	room = fits ? siw_batch_append(batch, size) : NULL;
	if (!room)
		room = siw_batch_start(batch, size);
	if (unlikely(!room)) {
		batch->no_memory = true;
		return NULL;
	}

	batch->last = room;
	batch->last_size = size;
	batch->count++;
	batch->budget -= size + SIW_PACKET_COST;
	return roce_encode(room, packet);
}

/* Undo the last siw_batch_add(), because the packet's payload could not be read. */
void siw_batch_drop_last(struct siw_roce_batch *batch)
{
	/* Trimming fails only for a cloned skb, which this is not. */
	pskb_trim_unique(batch->skb, batch->skb->len - batch->last_size);
	batch->last = NULL;
	batch->count--;
}

/* Set the AckReq bit in the newest packet, unless its ICRC has been written already. */
void siw_batch_request_ack(struct siw_roce_batch *batch)
{
	struct roce_bth *bth = batch->last;

	if (bth)
		bth->psn |= cpu_to_be32(ROCE_BTH_ACK_REQUEST);
}

/* Start an empty batch. This leaves batch->budget alone, so that batches can share a budget. */
void siw_batch_begin(struct siw_roce_batch *batch, struct siw_qp *qp, const struct siw_av *av,
		     u32 dest_qpn, u16 ip_id)
{
	batch->qp = qp;
	batch->av = av;
	batch->dst = NULL;
	batch->skb = NULL;
	batch->last = NULL;
	batch->count = 0;
	batch->ip_id = ip_id;
	/* No process can bind port 4791, so rx.c knows this driver's local packets by it. */
	if (av->local || av->multicast)
		batch->src_port = ROCE_V2_UDP_DPORT;
	else
		batch->src_port = rdma_get_udp_sport(av->flow_label, qp->ibqp.qp_num, dest_qpn);
	batch->congested = false;
	batch->no_memory = false;
}

/* Send what is left of the batch. Return the IPv4 ID for the QP's next packet. */
u16 siw_batch_end(struct siw_roce_batch *batch)
{
	siw_batch_flush(batch);
	if (batch->dst != to_siw_roce_qp(batch->qp)->route && !IS_ERR(batch->dst))
		dst_release(batch->dst);
	/* If the QP failed during this poll, its flush must wait for these last packets too. */
	if (unlikely(batch->qp->state == IB_QPS_ERR))
		siw_tx_wait_start(to_siw_roce_qp(batch->qp));
	return batch->ip_id;
}
