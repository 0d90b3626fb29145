// SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
/*
 * The states and attributes of an iWARP QP. Transitions are validated here, because
 * ib_modify_qp_is_ok() would refuse the attribute masks that the iWARP connection manager
 * uses. Attributes that TCP makes meaningless are ignored.
 */
#include <rdma/ib_cache.h>
#include <rdma/rdma_netlink.h>

#include "direct.h"
#include "qp.h"

#define SIW_BEFORE_RTS	(BIT(IB_QPS_RESET) | BIT(IB_QPS_INIT) | BIT(IB_QPS_RTR))
#define SIW_DIRECT_MASK	(IB_QP_STATE | IB_QP_AV | IB_QP_DEST_QPN)
#define SIW_DEPTHS_MASK	(IB_QP_MAX_QP_RD_ATOMIC | IB_QP_MAX_DEST_RD_ATOMIC)
/* About as long as an adapter retries, with the attributes that most programs set. */
#define SIW_LOST_PEER_NS	(500 * NSEC_PER_MSEC)

/* For each new state, the current states from which a ULP may ask for it. */
static const u32 siw_iw_qp_from[] = {
	[IB_QPS_RESET] = U32_MAX,
	[IB_QPS_INIT] = SIW_BEFORE_RTS,
	[IB_QPS_RTR] = BIT(IB_QPS_INIT) | BIT(IB_QPS_RTR),
	[IB_QPS_RTS] = BIT(IB_QPS_RTR) | BIT(IB_QPS_RTS),
	/* SQD asks for a disconnect, and the peer may already have closed the connection. */
	[IB_QPS_SQD] = ~(u32)BIT(IB_QPS_RESET),
	[IB_QPS_SQE] = 0,
	[IB_QPS_ERR] = U32_MAX,
};

/* With the connection manager, the driver rather than the ULP moves the QP to RTS. */
void siw_iw_qp_connected(struct siw_qp *qp, u8 ord, u8 ird)
{
	const struct ib_qp_attr attr = { .max_rd_atomic = ord, .max_dest_rd_atomic = ird };

	siw_qp_set_attrs(qp, &attr, SIW_DEPTHS_MASK);
	if (qp->state != IB_QPS_SQD)
		siw_qp_set_state(qp, IB_QPS_RTS);
}

/* Reserve the QP for a direct connection, and move it to RTR. The ULP moves it on to RTS. */
int siw_iw_qp_make_direct(struct siw_qp *qp, const struct ib_qp_attr *attr)
{
	const struct ib_global_route *route = rdma_ah_read_grh(&attr->ah_attr);
	struct siw_iw_qp *iqp = to_siw_iw_qp(qp);

	if (qp->state != IB_QPS_INIT || iqp->direct || siw_qp_conn(qp))
		return -EINVAL;

	iqp->direct = true;
	iqp->sgid_index = route->sgid_index;
	iqp->dgid = route->dgid;
	iqp->dest_qpn = attr->dest_qp_num;
	qp->close_reason = SIW_ERR_NONE;
	/* The connection manager sets no access flags, so only those of a direct QP count. */
	qp->check_access = true;
	siw_qp_set_attrs(qp, attr, 0);
	siw_qp_set_state(qp, IB_QPS_RTR);
	return 0;
}

/* Detach the QP from its connection, which then closes for @reason. */
void siw_iw_qp_stop(struct siw_qp *qp, enum siw_error reason)
{
	struct siw_iw_qp *iqp = to_siw_iw_qp(qp);
	struct siw_conn *conn = siw_qp_conn(qp);

	siw_direct_finish(qp);
	if (qp->state == IB_QPS_RESET) {
		iqp->direct = false;
		iqp->peer_lost = false;
		iqp->fails_at = 0;
		qp->check_access = false;
	}
	if (!conn)
		return;

	siw_qp_set_conn(qp, NULL);
	if (conn->started)
		siw_qp_hold_flush(qp);
	if (!READ_ONCE(conn->reason))
		siw_terminate_prepare(conn, reason);
	siw_conn_close(conn, reason);
}

/*
 * A direct connection has closed, or was never made. On InfiniBand nothing tells a QP that
 * its peer has gone, and programs rely on that. So the QP fails only with its next request.
 */
void siw_iw_qp_lose_peer(struct siw_qp *qp, enum siw_error reason)
{
	to_siw_iw_qp(qp)->peer_lost = true;
	qp->close_reason = reason;
	siw_iw_qp_stop(qp, reason);
	if (qp->state == IB_QPS_SQD)
		siw_qp_set_state(qp, IB_QPS_ERR);
	else
		siw_qp_queue_work(qp);
}

/*
 * Fail the oldest request that needs the lost peer, and return whether to poll again. The failure
 * comes late, so that it does not overtake the last completions of the program's other QPs.
 */
bool siw_iw_qp_poll_lost(struct siw_qp *qp)
{
	static const struct siw_sq_limits limits = { .states = SIW_IW_SEND_STATES };
	struct siw_iw_qp *iqp = to_siw_iw_qp(qp);
	struct siw_wqe *wqe;

	if (!iqp->peer_lost || qp->state == IB_QPS_ERR)
		return false;

	if (siw_sq_complete(qp))
		return false;

	wqe = siw_sq_after(qp, NULL);
	if (!wqe)
		wqe = siw_sq_next(qp, &limits);
	if (IS_ERR_OR_NULL(wqe))
		return false;
	if (siw_opcodes[wqe->opcode].local)
		return true;

	if (!iqp->fails_at)
		iqp->fails_at = ktime_get() + SIW_LOST_PEER_NS;
	if (ktime_before(ktime_get(), iqp->fails_at)) {
		siw_qp_poll_at(qp, iqp->fails_at);
		return false;
	}
	siw_qp_error(qp, siw_wqe_fail(wqe, SIW_ERR_NO_ANSWER));
	return true;
}

/* Apply the attributes and the state of a modify call. The QP lock is held. */
static int siw_iw_qp_change(struct siw_qp *qp, const struct ib_qp_attr *attr, int mask)
{
	struct siw_conn *conn = siw_qp_conn(qp);

	if (!siw_qp_may_modify(qp, attr, mask) ||
	    ((mask & IB_QP_STATE) && !(siw_iw_qp_from[attr->qp_state] & BIT(qp->state))))
		return -EINVAL;

	/* A connection keeps the READ depths that it has negotiated. */
	if (conn && !to_siw_iw_qp(qp)->direct)
		mask &= ~SIW_DEPTHS_MASK;
	siw_qp_set_attrs(qp, attr, mask);
	if (!(mask & IB_QP_STATE))
		return 0;

	if (attr->qp_state != IB_QPS_SQD) {
		siw_qp_set_state(qp, attr->qp_state);
	} else if (qp->state == IB_QPS_RTS && conn) {
		siw_qp_set_state(qp, IB_QPS_SQD);
		siw_conn_wake(conn);
	} else if (qp->state != IB_QPS_SQD) {
		siw_qp_set_state(qp, IB_QPS_ERR);
	}
	return 0;
}

/* Validate a modify call that has an address vector, which asks for a direct connection. */
static int siw_iw_qp_connect(struct siw_qp *qp, struct ib_qp_attr *attr, int mask)
{
	if (!IS_ENABLED(CONFIG_RDMA_SIW_DIRECT))
		return -EOPNOTSUPP;
	if ((mask & SIW_DIRECT_MASK) != SIW_DIRECT_MASK || attr->qp_state != IB_QPS_RTR ||
	    (mask & IB_QP_CUR_STATE))
		return -EINVAL;
	/* A LID names no IP host, so a destination GID is required. */
	if (!(rdma_ah_get_ah_flags(&attr->ah_attr) & IB_AH_GRH) ||
	    rdma_is_zero_gid(&rdma_ah_read_grh(&attr->ah_attr)->dgid))
		return -EDESTADDRREQ;

	if (!(mask & IB_QP_MAX_DEST_RD_ATOMIC))
		attr->max_dest_rd_atomic = 0;
	return siw_direct_connect(qp, attr);
}

int siw_iw_qp_modify(struct siw_qp *qp, struct ib_qp_attr *attr, int mask)
{
	int err;

	if (mask & IB_QP_QKEY)
		return -EINVAL;
	if (mask & IB_QP_AV) {
		err = siw_iw_qp_connect(qp, attr, mask);
		if (err)
			return err;
		mask &= ~IB_QP_STATE;
	}

	siw_qp_lock(qp);
	err = siw_iw_qp_change(qp, attr, mask);
	siw_qp_unlock_notify(qp);
	return err;
}

void siw_iw_qp_query(struct siw_qp *qp, struct ib_qp_attr *attr)
{
	struct siw_iw_qp *iqp = to_siw_iw_qp(qp);

	attr->path_mtu = ib_mtu_int_to_enum(READ_ONCE(qp->dev->netdev->mtu));
	if (iqp->direct) {
		attr->dest_qp_num = iqp->dest_qpn;
		rdma_ah_set_port_num(&attr->ah_attr, 1);
		rdma_ah_set_grh(&attr->ah_attr, &iqp->dgid, 0, iqp->sgid_index, 0, 0);
	}
}

static int siw_put_address(struct sk_buff *msg, const char *name,
			   const struct sockaddr_storage *address)
{
	char text[sizeof("[ffff:ffff:ffff:ffff:ffff:ffff:255.255.255.255]:65535")];

	snprintf(text, sizeof(text), "%pISpc", address);
	return rdma_nl_put_driver_string(msg, name, text);
}

int siw_iw_qp_describe(struct siw_qp *qp, struct sk_buff *msg)
{
	struct siw_conn *conn = siw_qp_conn(qp);
	const struct siw_conn_params *params;

	/* Until the data path runs, the handshake may still change the fields shown below. */
	if (!conn || !READ_ONCE(conn->running))
		return 0;

	params = &conn->params;
	return siw_put_address(msg, "local", &conn->local) ||
	       siw_put_address(msg, "remote", &conn->remote) ||
	       rdma_nl_put_driver_u32(msg, "conn", conn->id) ||
	       rdma_nl_put_driver_u32(msg, "mpa_revision", params->revision) ||
	       rdma_nl_put_driver_u32(msg, "crc", params->crc) ||
	       rdma_nl_put_driver_u32(msg, "peer_to_peer", params->peer_to_peer) ||
	       rdma_nl_put_driver_u32(msg, "extensions", params->extensions) ||
	       rdma_nl_put_driver_u32(msg, "max_fpdu",
				      conn->tx.max_fpdu ? conn->tx.max_fpdu : params->max_fpdu) ||
	       rdma_nl_put_driver_u32(msg, "ird", params->ird) ||
	       rdma_nl_put_driver_u32(msg, "ord", params->ord) ||
	       rdma_nl_put_driver_u32(msg, "peer_features", params->peer_features);
}
