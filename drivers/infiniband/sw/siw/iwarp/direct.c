// SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
/*
 * Connecting without the connection manager. Each end knows both GIDs and both
 * numbers. The lesser of the two ends dials, again and again, since the other may
 * not be ready. The greater listens, only for as long as it waits, and accepts
 * only a request from the right address that has the right numbers. A queue pair
 * that is its own peer gets a socket that is connected to itself.
 */
#include <rdma/ib_addr.h>

#include "direct.h"
#include "gid.h"
#include "state.h"

#define SIW_REDIAL_MIN_MS	2U
#define SIW_REDIAL_MAX_MS	128U

/* It holds its queue pair, and its work frees it once qp->attempt has let go. */
struct siw_attempt {
	struct siw_qp *qp;
	struct siw_endpoint endpoint;
	struct siw_listener *listener;	/* or else it dials */
	struct siw_direct_request request;
	u8 ird;
	u32 redial_ms;
	unsigned long deadline;
	struct delayed_work work;
};

/* The connection runs, or is no longer wanted. */
void siw_direct_finish(struct siw_qp *qp)
{
	struct siw_attempt *attempt = qp->attempt;

	lockdep_assert_held(&qp->lock);

	qp->attempt = NULL;
	if (attempt)
		mod_delayed_work(siw_cm_wq, &attempt->work, 0);
}

static void siw_direct_settings(struct siw_conn *conn)
{
	conn->direct = true;
	conn->settings.extensions = 1;
	conn->settings.mpa_revision = 2;
}

/* The connection takes a reference of its own. */
static bool siw_direct_attach(struct siw_conn *conn, struct siw_qp *qp)
{
	if (siw_qp_conn(qp))
		return false;

	refcount_inc(&qp->refs);
	conn->qp = qp;
	rcu_assign_pointer(qp->conn, conn);
	return true;
}

static void siw_direct_dial(struct siw_attempt *attempt)
{
	struct siw_qp *qp = attempt->qp;
	struct siw_conn *conn = siw_conn_dial(qp->dev, &attempt->endpoint);

	if (IS_ERR(conn))
		return;

	siw_direct_settings(conn);
	conn->looped = attempt->endpoint.looped;
	siw_conn_request(conn, attempt->ird, SIW_MAX_READS, &attempt->request,
			 sizeof(attempt->request));

	siw_qp_lock(qp);
	if (qp->attempt != attempt || !siw_direct_attach(conn, qp))
		siw_conn_end(conn, SIW_END_LOCAL_CLOSE);
	siw_qp_unlock(qp);
	siw_conn_unlock(conn);
}

static void siw_attempt_free(struct siw_attempt *attempt)
{
	if (attempt->listener)
		siw_listener_close(attempt->listener);
	put_net(attempt->endpoint.net);
	siw_qp_put(attempt->qp);
	kfree(attempt);
}

static void siw_attempt_work(struct work_struct *work)
{
	struct siw_attempt *attempt = container_of(work, struct siw_attempt, work.work);
	long left = attempt->deadline - jiffies;
	struct siw_qp *qp = attempt->qp;
	bool wanted, shaking_hands;

	siw_qp_lock(qp);
	if (qp->attempt == attempt && left <= 0)
		siw_qp_lose_peer(qp, siw_ends[SIW_END_TIMEOUT].name);
	wanted = qp->attempt == attempt;
	shaking_hands = siw_qp_conn(qp);
	siw_qp_unlock(qp);

	if (!wanted) {
		disable_delayed_work(&attempt->work);
		siw_attempt_free(attempt);
		return;
	}

	if (!attempt->listener) {
		if (!shaking_hands)
			siw_direct_dial(attempt);
		attempt->redial_ms = clamp(2 * attempt->redial_ms, SIW_REDIAL_MIN_MS,
					   SIW_REDIAL_MAX_MS);
		left = msecs_to_jiffies(attempt->redial_ms);
	}
	queue_delayed_work(siw_cm_wq, &attempt->work, left);
}

static bool siw_attempt_awaits(struct siw_attempt *attempt, struct siw_conn *conn)
{
	struct siw_endpoint *endpoint = &attempt->endpoint;
	union ib_gid gids[4];

	rdma_ip2gid((struct sockaddr *)&endpoint->local, &gids[0]);
	rdma_ip2gid((struct sockaddr *)&endpoint->remote, &gids[1]);
	rdma_ip2gid((struct sockaddr *)&conn->local, &gids[2]);
	rdma_ip2gid((struct sockaddr *)&conn->remote, &gids[3]);
	return attempt->listener && !memcmp(gids, gids + 2, 2 * sizeof(*gids)) &&
	       !memcmp(conn->request.private_data, &attempt->request, sizeof(attempt->request));
}

/* A request has come to a listener of ours. */
void siw_direct_accept(struct siw_conn *conn)
{
	const struct siw_direct_request *request = conn->request.private_data;
	struct siw_attempt *attempt;
	struct siw_qp *qp = NULL;
	u8 ird = 0;

	siw_listener_forget(conn);
	siw_direct_settings(conn);
	if (conn->request.private_length == sizeof(*request) &&
	    conn->request.siw_bits == MPA_SIW_ASK && conn->request.ird)
		qp = siw_qp_find(conn->dev, be32_to_cpu(request->responder));
	if (qp) {
		siw_qp_lock(qp);
		attempt = qp->attempt;
		if (attempt && siw_attempt_awaits(attempt, conn) && siw_direct_attach(conn, qp))
			ird = attempt->ird;
		siw_qp_unlock(qp);
		siw_qp_put(qp);
	}

	siw_mpa_answer(&conn->reply, &conn->terms, &conn->request, &conn->settings, ird,
		       SIW_MAX_READS);
	if (ird && !siw_engine_prepare(conn))
		siw_handshake_accept(conn);
	else
		siw_handshake_reject(conn, SIW_END_LOCAL_REJECT, NULL, 0);
}

static void siw_gid_address(struct sockaddr_storage *address, const union ib_gid *gid, u16 port,
			    const struct net_device *netdev)
{
	struct sockaddr_in6 *in6 = (struct sockaddr_in6 *)address;

	rdma_gid2ip((struct sockaddr *)address, gid);
	if (address->ss_family == AF_INET) {
		((struct sockaddr_in *)address)->sin_port = htons(port);
		return;
	}

	in6->sin6_port = htons(port);
	if (rdma_link_local_addr(&in6->sin6_addr))
		in6->sin6_scope_id = netdev->ifindex;
}

int siw_direct_connect(struct siw_qp *qp, const struct ib_qp_attr *attr)
{
	const struct ib_global_route *route = rdma_ah_read_grh(&attr->ah_attr);
	const union ib_gid *own = &route->sgid_attr->gid;
	u32 number = qp->ibqp.qp_num, peer = attr->dest_qp_num;
	int order = memcmp(own, &route->dgid, sizeof(*own)) ?: (number > peer) - (number < peer);
	struct siw_device *dev = qp->dev;
	u16 port = READ_ONCE(dev->settings.direct_port);
	struct siw_endpoint *endpoint;
	struct siw_attempt *attempt;
	int err;

	attempt = kzalloc_obj(*attempt);
	if (!attempt)
		return -ENOMEM;

	endpoint = &attempt->endpoint;
	endpoint->net = siw_link_get_net(dev);
	if (!endpoint->net) {
		kfree(attempt);
		return -ENODEV;
	}
	endpoint->tos = route->traffic_class;
	endpoint->tos_set = order < 0;
	endpoint->looped = !order;
	siw_gid_address(&endpoint->local, own, order > 0 ? port : 0, dev->netdev);
	siw_gid_address(&endpoint->remote, &route->dgid, port, dev->netdev);

	refcount_inc(&qp->refs);
	attempt->qp = qp;
	attempt->request.initiator = cpu_to_be32(order < 0 ? number : peer);
	attempt->request.responder = cpu_to_be32(order < 0 ? peer : number);
	/* One more, for the READs by which the peer confirms its requests. */
	attempt->ird = min(max_t(u32, attr->max_dest_rd_atomic, 1) + 1, SIW_MAX_READS);
	attempt->deadline = jiffies + msecs_to_jiffies(READ_ONCE(dev->settings.connect_timeout_ms));
	INIT_DELAYED_WORK(&attempt->work, siw_attempt_work);

	if (endpoint->local.ss_family != endpoint->remote.ss_family)
		err = -EAFNOSUPPORT;
	else if (!siw_gid_is_address(own))
		err = -EADDRNOTAVAIL;
	else
		err = order > 0 ? siw_listener_open(dev, endpoint, NULL, &attempt->listener) : 0;

	siw_qp_lock(qp);
	err = err ?: siw_state_claim(qp, attr);
	if (!err) {
		qp->attempt = attempt;
		queue_delayed_work(siw_cm_wq, &attempt->work, 0);
	}
	siw_qp_unlock(qp);

	if (err)
		siw_attempt_free(attempt);
	return err;
}
