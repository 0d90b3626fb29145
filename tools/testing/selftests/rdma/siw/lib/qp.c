// SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
/* Creating, modifying and destroying QPs of every type. See lib/conn.h. */

#include <arpa/inet.h>

#include "work.h"

#define PORT 1

struct endpoint *ep_alloc(enum side side, const struct ep_opts *opts)
{
	struct endpoint *ep = calloc(1, sizeof(*ep));

	CHECK(ep);
	ep->side = side;
	if (opts)
		ep->opts = *opts;
	ep->opts.type = ep->opts.type ?: IBV_QPT_RC;
	ep->opts.pd = ep->opts.pd ?: host_pd(side);
	ep->opts.depth = ep->opts.depth ?: DEFAULT_DEPTH;
	ep->opts.ord = ep->opts.ord ?: DEFAULT_RD_ATOMIC;
	ep->opts.ird = ep->opts.ird ?: DEFAULT_RD_ATOMIC;
	ep->send_cq = ep->opts.send_cq ?: cq_new(side, 2 * ep->opts.depth, 0);
	ep->recv_cq = ep->opts.recv_cq ?: cq_new(side, 2 * ep->opts.depth, 0);
	if (!ep->opts.pooled)
		defer(ep_free, ep);
	return ep;
}

struct ibv_qp_init_attr_ex ep_qp_attr(const struct endpoint *ep)
{
	__u32 sges = ep->opts.sges ?: MAX_SGE;

	return (struct ibv_qp_init_attr_ex){
		.comp_mask = IBV_QP_INIT_ATTR_PD |
			     (ep->opts.send_ops ? IBV_QP_INIT_ATTR_SEND_OPS_FLAGS : 0),
		.pd = ep->opts.pd,
		.send_ops_flags = ep->opts.send_ops,
		.qp_type = ep->opts.type,
		.send_cq = ep->send_cq,
		.recv_cq = ep->recv_cq,
		.srq = ep->opts.srq,
		.sq_sig_all = ep->opts.signal_all,
		.cap = { ep->opts.depth, ep->opts.depth, sges, sges,
			 ep->opts.pooled ? 0 : ep->opts.max_inline ?: MAX_INLINE },
	};
}

bool ep_create_qp(struct endpoint *ep)
{
	struct ibv_qp_init_attr_ex init = ep_qp_attr(ep);

	if (!ep->id)
		ep->qp = ibv_create_qp_ex(init.pd->context, &init);
	else if (!rdma_create_qp_ex(ep->id, &init))
		ep->qp = ep->id->qp;
	return ep->qp;
}

struct endpoint *ep_new(enum side side, const struct ep_opts *opts)
{
	struct endpoint *ep = ep_alloc(side, opts);

	CHECK(ep_create_qp(ep));
	return ep;
}

void ep_destroy_qp(struct endpoint *ep)
{
	struct ibv_wc wcs[POOL_CQ_ENTRIES];

	if (!ep->qp)
		return;
	CHECK_EQ(ibv_destroy_qp(ep->qp), 0);
	ep->qp = NULL;
	if (ep->id)
		ep->id->qp = NULL;
	/* Remove the QP's completions from the shared CQ. */
	if (ep->opts.pooled)
		CHECK(ibv_poll_cq(ep->send_cq, ARRAY_SIZE(wcs), wcs) >= 0);
}

void ep_destroy_id(struct endpoint *ep)
{
	if (ep->id && ep->opts.pooled)
		CHECK_EQ(rdma_destroy_id(ep->id), 0);
	else if (ep->id)
		cm_id_destroy(ep->id);
	ep->id = NULL;
}

void ep_destroy(struct endpoint *ep)
{
	ep_destroy_qp(ep);
	ep_destroy_id(ep);
}

void ep_free(void *ep)
{
	ep_destroy(ep);
	free(ep);
}

struct ibv_qp_attr qp_query(struct ibv_qp *qp)
{
	const int mask = IBV_QP_STATE | IBV_QP_CAP | IBV_QP_MAX_QP_RD_ATOMIC |
			 IBV_QP_MAX_DEST_RD_ATOMIC;
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	CHECK_EQ(ibv_query_qp(qp, &attr, mask, &init), 0);
	return attr;
}

void qp_move(struct ibv_qp *qp, enum ibv_qp_state state)
{
	struct ibv_qp_attr attr = { .qp_state = state };

	CHECK_EQ(ibv_modify_qp(qp, &attr, IBV_QP_STATE), 0);
}

void qp_to_init(struct endpoint *ep, int access)
{
	int mask = ep->opts.type == IBV_QPT_UD ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS;
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_INIT, .port_num = PORT, .qp_access_flags = access, .qkey = QKEY
	};

	mask |= IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT;
	CHECK_EQ(ibv_modify_qp(ep->qp, &attr, mask), 0);
}

struct ibv_qp_attr qp_rtr_attr(const struct endpoint *ep, union ibv_gid own, union ibv_gid peer,
			       __u32 peer_qpn)
{
	int index = gid_index(ep->qp->context, own);

	CHECK(index >= 0);
	return (struct ibv_qp_attr){
		.qp_state = IBV_QPS_RTR,
		.path_mtu = IBV_MTU_1024,
		.dest_qp_num = peer_qpn,
		.max_dest_rd_atomic = ep->opts.ird,
		.min_rnr_timer = RNR_TIMER,
		.ah_attr = {
			.is_global = 1,
			.port_num = PORT,
			.grh = { .dgid = peer, .sgid_index = index, .hop_limit = 64 },
		},
	};
}

void qp_to_rtr_between(struct endpoint *ep, union ibv_gid own, union ibv_gid peer, __u32 peer_qpn)
{
	const int rc_only = IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
	int mask = ep->opts.type == IBV_QPT_RC ? RTR_MASK : RTR_MASK & ~rc_only;
	struct ibv_qp_attr attr = qp_rtr_attr(ep, own, peer, peer_qpn);

	CHECK_EQ(ibv_modify_qp(ep->qp, &attr, mask), 0);
}

void qp_to_rtr(struct endpoint *ep, const struct endpoint *peer)
{
	qp_to_rtr_between(ep, host_gid(ep->side), host_gid(peer->side), peer->qp->qp_num);
}

void qp_to_rts(struct endpoint *ep)
{
	int mask = ep->opts.type == IBV_QPT_RC ? RTS_MASK : IBV_QP_STATE | IBV_QP_SQ_PSN;
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_RTS,
		.timeout = ep->opts.ack_timeout ?: 14,
		.retry_cnt = 7,
		.rnr_retry = 7,
		.max_rd_atomic = ep->opts.ord,
	};

	CHECK_EQ(ibv_modify_qp(ep->qp, &attr, mask), 0);
}

struct endpoint *direct_new(enum side side, const struct ep_opts *opts)
{
	struct endpoint *ep = ep_new(side, opts);

	qp_to_init(ep, ep->opts.type == IBV_QPT_UC ? IBV_ACCESS_REMOTE_WRITE : ALL_ACCESS);
	return ep;
}

struct pair direct_connect(struct endpoint *client, struct endpoint *server)
{
	qp_to_rtr(client, server);
	qp_to_rts(client);
	qp_to_rtr(server, client);
	qp_to_rts(server);
	return (struct pair){ client, server };
}

struct pair direct_pair(void)
{
	struct endpoint *client = direct_new(CLIENT, NULL);

	return direct_connect(client, direct_new(SERVER, NULL));
}

struct endpoint *ud_start(struct endpoint *ep)
{
	qp_to_init(ep, 0);
	qp_move(ep->qp, IBV_QPS_RTR);
	qp_to_rts(ep);
	return ep;
}

struct endpoint *ud_new(enum side side)
{
	return ud_start(ep_new(side, OPTS(.type = IBV_QPT_UD)));
}

void ah_destroy(void *ah)
{
	CHECK_EQ(ibv_destroy_ah(ah), 0);
}

struct ibv_ah *client_ah(struct ibv_pd *pd, union ibv_gid to, bool ipv6)
{
	struct ibv_ah_attr attr = {
		.is_global = 1, .port_num = PORT,
		.grh = { .dgid = to, .sgid_index = gid_index(pd->context, gid_in(CLIENT, ipv6)) },
	};
	struct ibv_ah *ah = ibv_create_ah(pd, &attr);

	CHECK(ah);
	defer(ah_destroy, ah);
	return ah;
}

void post_datagram(struct endpoint *ep, struct span from, struct ibv_ah *ah, __u32 qpn,
		   __u32 qkey)
{
	struct ibv_sge sge = { from.buf->iova + from.off, from.len, from.buf->lkey };
	struct ibv_send_wr *bad, wr = {
		.wr_id = 1, .opcode = IBV_WR_SEND_WITH_IMM, .send_flags = IBV_SEND_SIGNALED,
		.sg_list = &sge, .num_sge = 1, .imm_data = from.len, .wr.ud = { ah, qpn, qkey },
	};

	CHECK_EQ(ibv_post_send(ep->qp, &wr, &bad), 0);
}

void send_datagram(struct endpoint *ep, struct span from, struct ibv_ah *ah, __u32 qpn,
		   __u32 qkey)
{
	post_datagram(ep, from, ah, qpn, qkey);
	expect_done(ep, 1, IBV_WR_SEND);
}

union ibv_gid gid_of(const char *address)
{
	union ibv_gid gid;

	CHECK(address);
	if (!strchr(address, ':'))
		address = format_str("::ffff:%s", address);
	CHECK_EQ(inet_pton(AF_INET6, address, &gid), 1);
	return gid;
}

union ibv_gid host_gid(enum side side)
{
	return gid_of(getenv(side == CLIENT ? "SIW_CLIENT_ADDR" : "SIW_SERVER_ADDR"));
}

int gid_index(struct ibv_context *device, union ibv_gid gid)
{
	struct ibv_port_attr port;
	union ibv_gid found;

	CHECK_EQ(ibv_query_port(device, PORT, &port), 0);
	for (int i = 0; i < port.gid_tbl_len; i++)
		if (!ibv_query_gid(device, PORT, i, &found) && !memcmp(&found, &gid, sizeof(gid)))
			return i;
	return -1;
}

union ibv_gid gid_in(enum side side, bool ipv6)
{
	return ipv6 ? gid_of(getenv(side == CLIENT ? "SIW_CLIENT_ADDR6" : "SIW_SERVER_ADDR6")) :
		      host_gid(side);
}

const char *family_name(int ipv6)
{
	return ipv6 ? "ipv6" : "ipv4";
}

void use_family(bool ipv6)
{
	if (!ipv6)
		return;
	CHECK_EQ(setenv("SIW_CLIENT_ADDR", getenv("SIW_CLIENT_ADDR6"), true), 0);
	CHECK_EQ(setenv("SIW_SERVER_ADDR", getenv("SIW_SERVER_ADDR6"), true), 0);
}
