// SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
/*
 * Connecting with ibv_modify_qp() alone. The client has the greater address, so
 * it is the one that listens.
 */

#include <arpa/inet.h>
#include <sys/socket.h>

#include "admin.h"
#include "link.h"
#include "peer.h"

#define DIRECT_PORT	4791
#define EXTRA_ADDR	"192.0.2.77"
#define PASSING_ADDR	"2001:db8:77::1"
#define MANY		24
#define SHORT_MS	200

#define LISTENS(port)	"[ -n \"$(ss -Hltn sport = :" #port ")\" ]"
#define NO_PORT		"[ -z \"$(ss -Hltn)\" ]"

static enum ibv_wc_status unreachable(void)
{
	return own_provider() ? IBV_WC_RETRY_EXC_ERR : IBV_WC_GENERAL_ERR;
}

static void remove_extra_address(void)
{
	admin_try(SERVER, "ip address flush dev $NETDEV to " EXTRA_ADDR "/32");
}

static void await_gid(const char *address, bool there)
{
	struct wait wait = {};
	union ibv_gid gid = gid_of(address);

	while ((gid_index(host_device(SERVER), gid) >= 0) != there)
		CHECK(keep_waiting(&wait));
}

static void add_extra_address(void)
{
	CHECK_EQ(atexit(remove_extra_address), 0);
	admin_run(SERVER, "ip address add " EXTRA_ADDR "/24 dev $NETDEV");
	await_gid(EXTRA_ADDR, true);
}

static void gids_follow_addresses(void)
{
	union ibv_gid six = gid_of(getenv("SIW_SERVER_ADDR6"));
	int index = gid_index(host_device(SERVER), six);

	CHECK_EQ(gid_index(host_device(SERVER), host_gid(SERVER)), 0);
	CHECK(index > 0);
	admin_run(SERVER,
		  "ip addr add " PASSING_ADDR " dev $NETDEV nodad valid_lft 600 preferred_lft 0");
	add_extra_address();
	CHECK_EQ(gid_index(host_device(SERVER), six), index);
	CHECK(gid_index(host_device(SERVER), gid_of(PASSING_ADDR)) < 0);
	admin_run(SERVER, "ip address delete " PASSING_ADDR "/128 dev $NETDEV");

	remove_extra_address();
	await_gid(EXTRA_ADDR, false);
	CHECK_EQ(gid_index(host_device(SERVER), six), index);
}

/* One side is ready long before the other, and has posted. */
static void first_ready(int side)
{
	struct endpoint *early = direct_new(side, NULL), *late = direct_new(!side, NULL);
	struct span source = whole(buf_new(side, 3000)), sink = whole(buf_new(!side, 3000));
	struct ibv_qp_attr attr;

	qp_to_rtr(early, late);
	qp_to_rts(early);
	post_send(early, 1, source);
	post_recv(late, 2, sink);
	grace_sleep();
	expect_no_wc(early);

	/* The late QP receives without ever reaching RTS. */
	qp_to_rtr(late, early);
	expect_done(early, 1, IBV_WR_SEND);
	expect_received(late, 2, source.len);
	model_copy(sink, source);
	attr = qp_query(late->qp);
	CHECK_EQ(attr.qp_state, IBV_QPS_RTR);
	CHECK_EQ(attr.dest_qp_num, early->qp->qp_num);

	qp_to_rts(late);
	expect_working(side == CLIENT ? (struct pair){ early, late } :
					(struct pair){ late, early });
}

static void ipv6(void)
{
	union ibv_gid gids[] = {
		[CLIENT] = gid_of(getenv("SIW_CLIENT_ADDR6")),
		[SERVER] = gid_of(getenv("SIW_SERVER_ADDR6")),
	};
	struct endpoint *eps[] = { direct_new(CLIENT, NULL), direct_new(SERVER, NULL) };

	for (int side = CLIENT; side <= SERVER; side++) {
		qp_to_rtr_between(eps[side], gids[side], gids[!side], eps[!side]->qp->qp_num);
		qp_to_rts(eps[side]);
	}
	expect_working((struct pair){ eps[CLIENT], eps[SERVER] });
}

static const char *peer_name(int itself)
{
	return itself ? "itself" : "another";
}

static void one_link(int itself)
{
	struct span near = whole(buf_new(CLIENT, 200 * KIB));
	struct span far = whole(buf_new(CLIENT, near.len));
	struct endpoint *ep = direct_new(CLIENT, NULL), *other = ep;

	if (itself) {
		qp_to_rtr(ep, ep);
		qp_to_rts(ep);
	} else {
		other = direct_connect(ep, direct_new(CLIENT, NULL)).server;
	}
	for (int i = 0; i < NUM_OPS; i++) {
		span_randomize(near);
		transfer(ep, other, op_code(i), near, far);
		buf_check(near.buf);
		buf_check(far.buf);
	}
}

static void many_at_once(void)
{
	struct span near = whole(buf_new(CLIENT, 100)), far = whole(buf_new(SERVER, 100));
	struct endpoint *clients[MANY], *servers[MANY];

	for (int i = 0; i < MANY; i++) {
		clients[i] = direct_new(CLIENT, NULL);
		servers[i] = direct_new(SERVER, NULL);
		qp_to_rtr(clients[i], servers[i]);
	}
	for (int i = MANY - 1; i >= 0; i--)
		qp_to_rtr(servers[i], clients[i]);
	for (int i = 0; i < MANY; i++)
		transfer(clients[i], servers[i], IBV_WR_SEND, near, far);
}

/* A completed WRITE must be placed, because programs announce it to the peer out of band. */
static void completion_means_placed(void)
{
	struct pair pair = direct_pair();
	struct span near = whole(buf_new(CLIENT, 300 * KIB));
	struct span far = whole(buf_new(SERVER, near.len));

	post_send(pair.client, 1, span(near.buf, 0, 0));
	post_write(pair.client, 2, near, far);
	grace_sleep();
	expect_no_wc(pair.client);

	post_recv(pair.server, 3, far);
	expect_done(pair.client, 1, IBV_WR_SEND);
	expect_done(pair.client, 2, IBV_WR_RDMA_WRITE);
	model_copy(far, near);
	buf_check(far.buf);
}

static void refusals(void)
{
	struct endpoint *ep = direct_new(CLIENT, NULL), *managed = client_new(server_addr(), NULL);
	const struct ibv_qp_attr good = qp_rtr_attr(ep, host_gid(CLIENT), host_gid(SERVER), 2);
	struct ibv_qp_attr attr = good;

	attr.ah_attr = (struct ibv_ah_attr){ .dlid = 1, .port_num = 1 };
	CHECK_EQ(ibv_modify_qp(ep->qp, &attr, RTR_MASK), EDESTADDRREQ);
	attr = good;
	attr.ah_attr.grh.dgid = (union ibv_gid){};
	CHECK_EQ(ibv_modify_qp(ep->qp, &attr, RTR_MASK), EDESTADDRREQ);
	attr.ah_attr.grh.dgid = gid_of(getenv("SIW_SERVER_ADDR6"));
	CHECK_EQ(ibv_modify_qp(ep->qp, &attr, RTR_MASK), EAFNOSUPPORT);
	attr = good;
	CHECK_EQ(ibv_modify_qp(ep->qp, &attr, RTR_MASK & ~IBV_QP_DEST_QPN), EINVAL);
	CHECK_EQ(qp_query(ep->qp).qp_state, IBV_QPS_INIT);

	/* A QP connected by the RDMA CM cannot also connect directly, and vice versa. */
	CHECK_EQ(ibv_modify_qp(pair_new(NULL, NULL).client->qp, &attr, RTR_MASK), EINVAL);
	CHECK_EQ(ibv_modify_qp(managed->qp, &attr, RTR_MASK), 0);
	CHECK_EQ(ibv_modify_qp(managed->qp, &attr, RTR_MASK), EINVAL);
	CHECK(client_connect(managed));
}

static void port_only_while_waiting(void)
{
	struct endpoint *client = direct_new(CLIENT, NULL), *server = direct_new(SERVER, NULL);

	admin_run_both(NO_PORT);
	qp_to_rtr(client, server);
	admin_run(CLIENT, LISTENS(4791));
	qp_to_rtr(server, client);
	admin_run(SERVER, NO_PORT);
	sync_with(client, server);
	admin_wait(CLIENT, NO_PORT);

	link_set(CLIENT, "direct_port", 4800);
	link_set(SERVER, "direct_port", 4800);
	client = direct_new(CLIENT, NULL);
	qp_to_rtr(client, server);
	admin_run(CLIENT, LISTENS(4800));
	ep_destroy(client);
	admin_run(CLIENT, NO_PORT);
	expect_working(direct_pair());
}

static struct sockaddr_in client_port(void)
{
	struct sockaddr_in address = { .sin_family = AF_INET, .sin_port = htons(DIRECT_PORT) };

	CHECK_EQ(inet_pton(AF_INET, getenv("SIW_CLIENT_ADDR"), &address.sin_addr), 1);
	return address;
}

static void port_is_taken(void)
{
	struct endpoint *client = direct_new(CLIENT, NULL);
	struct ibv_qp_attr attr = qp_rtr_attr(client, host_gid(CLIENT), host_gid(SERVER), 2);
	struct sockaddr_in address = client_port();
	int fd, on = 1;

	enter_netns(CLIENT);
	fd = socket(AF_INET, SOCK_STREAM, 0);
	CHECK_EQ(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)), 0);
	CHECK_EQ(bind(fd, (struct sockaddr *)&address, sizeof(address)), 0);
	CHECK_EQ(listen(fd, 1), 0);
	CHECK_EQ(ibv_modify_qp(client->qp, &attr, RTR_MASK), EADDRINUSE);
	close(fd);
	expect_working(direct_connect(client, direct_new(SERVER, NULL)));
}

/* Returns whether a scripted peer at @from is accepted. */
static bool try_connect(const char *from, __u8 flags, __u32 initiator, __u32 responder, size_t len)
{
	struct sockaddr_in local = { .sin_family = AF_INET }, remote = client_port();
	const __u32 numbers[] = { htonl(initiator), htonl(responder), 0 };
	struct mpa_frame request = peer_frame(flags);
	struct wire *wire;
	int fd;

	enter_netns(SERVER);
	fd = socket(AF_INET, SOCK_STREAM, 0);
	CHECK_EQ(inet_pton(AF_INET, from, &local.sin_addr), 1);
	CHECK_EQ(bind(fd, (struct sockaddr *)&local, sizeof(local)), 0);
	CHECK_EQ(connect(fd, (struct sockaddr *)&remote, sizeof(remote)), 0);
	wire = wire_new(fd);
	request.private_len = len;
	memcpy(request.private_data, numbers, len);
	wire_send_mpa(wire, MPA_REQUEST, &request);
	flags = wire_recv_mpa(wire, MPA_REPLY).flags;
	CHECK_EQ(shutdown(fd, SHUT_WR), 0);
	return !(flags & MPA_REJECT);
}

static void only_the_named_peer(void)
{
	struct endpoint *client = direct_new(CLIENT, NULL), *server = direct_new(SERVER, NULL);
	__u32 near = client->qp->qp_num, far = server->qp->qp_num;
	__u32 idle = direct_new(CLIENT, NULL)->qp->qp_num;
	const char *right = getenv("SIW_SERVER_ADDR");

	add_extra_address();
	qp_to_rtr(client, server);
	CHECK(!try_connect(EXTRA_ADDR, MPA_SIW_OFFER, far, near, 8));
	CHECK(!try_connect(right, MPA_SIW_OFFER, far + 1, near, 8));
	CHECK(!try_connect(right, MPA_SIW_OFFER, far, idle, 8));
	CHECK(!try_connect(right, MPA_SIW_OFFER, far, ~0U, 8));
	CHECK(!try_connect(right, MPA_SIW_OFFER, far, near, 0));
	CHECK(!try_connect(right, MPA_SIW_OFFER, far, near, 9));
	CHECK(!try_connect(right, 0, far, near, 8));

	/* A peer that closes before its greeting must leave the QP able to connect. */
	CHECK(try_connect(right, MPA_SIW_OFFER, far, near, 8));
	qp_to_rtr(server, client);
	expect_working((struct pair){ client, server });
}

static void peer_never_comes(int side)
{
	struct endpoint *ep = direct_new(side, NULL);

	link_set(side, "connect_timeout_ms", SHORT_MS);
	qp_to_rtr(ep, direct_new(!side, NULL));
	qp_to_rts(ep);
	POST(ep, .opcode = IBV_WR_SEND, .id = 1);
	POST(ep, .opcode = IBV_WR_SEND, .id = 2);
	expect_send_status(ep, 1, unreachable());
	expect_send_status(ep, 2, IBV_WC_WR_FLUSH_ERR);
	expect_words(qp_describe(ep), "drv_ended handshake_timeout");
	admin_wait(side, NO_PORT);
}

/* As on InfiniBand, the loss of the peer is reported only by the next WR. */
static void peer_goes(void)
{
	struct pair pair = direct_pair();
	struct wait wait = {};

	sync_with(pair.server, pair.client);
	post_recv(pair.client, 1, whole(buf_new(CLIENT, 1)));
	ep_destroy(pair.server);
	while (!strstr(qp_describe(pair.client), "drv_ended peer_close"))
		CHECK(keep_waiting(&wait));
	expect_no_wc(pair.client);
	CHECK_EQ(qp_query(pair.client->qp).qp_state, IBV_QPS_RTS);

	POST(pair.client, .opcode = IBV_WR_SEND, .id = 2);
	expect_send_status(pair.client, 2, unreachable());
	expect_recv_status(pair.client, 1, IBV_WC_WR_FLUSH_ERR);
}

/*
 * ibv_srq_pingpong sends more than its peer waits for. It succeeds only if those requests fail
 * later than the ones on its other QPs complete, as they do when an adapter retries.
 */
static void peer_goes_and_failure_waits(void)
{
	struct pair pair = direct_pair();
	double posted;

	sync_with(pair.server, pair.client);
	ep_destroy(pair.server);
	posted = now_s();
	POST(pair.client, .opcode = IBV_WR_SEND, .id = 1);
	expect_send_status(pair.client, 1, unreachable());
	CHECK(now_s() - posted > 0.4);
}

/* A WRITE that the peer never placed must fail, however the peer closes. */
static void peer_goes_unread(void)
{
	struct pair pair = direct_pair();
	struct span near = whole(buf_new(CLIENT, 100)), far = whole(buf_new(SERVER, 100));

	sync_with(pair.client, pair.server);
	post_send(pair.client, 1, near);
	post_write(pair.client, 2, near, far);
	grace_sleep();
	ep_destroy(pair.server);
	expect_send_status(pair.client, 1, unreachable());
	expect_send_status(pair.client, 2, IBV_WC_WR_FLUSH_ERR);
}

/* Many programs end as soon as they have the last message. */
static void peer_goes_with_the_last_message(void)
{
	struct span near = whole(buf_new(CLIENT, 100)), far = whole(buf_new(SERVER, 100));

	for (int i = 0; i < MANY; i++) {
		struct pair pair = direct_pair();

		post_recv(pair.server, 1, far);
		for (int id = 0; id < i; id++)
			POST(pair.client, .opcode = IBV_WR_RDMA_WRITE, .unsignalled = true);
		post_send(pair.client, 2, near);
		expect_received(pair.server, 1, near.len);
		ep_destroy(pair.server);
		expect_done(pair.client, 2, IBV_WR_SEND);
	}
	model_copy(far, near);
}

static const char *access_name(int reads)
{
	return op_name(1 + reads);
}

static void queue_pair_grants_too(int reads)
{
	struct endpoint *client = direct_new(CLIENT, NULL), *server = direct_new(SERVER, NULL);
	struct span near = whole(buf_new(CLIENT, 100)), far = whole(buf_new(SERVER, 100));

	qp_to_init(server, reads ? IBV_ACCESS_REMOTE_WRITE : IBV_ACCESS_REMOTE_READ);
	direct_connect(client, server);
	transfer(client, server, op_code(2 - reads), near, far);
	span_randomize(near);
	POST(client, .opcode = op_code(1 + reads), .id = 1, .local = { near }, .remote = far);
	expect_send_status(client, 1, IBV_WC_REM_ACCESS_ERR);
	expect_async(SERVER, server->qp, IBV_EVENT_QP_ACCESS_ERR);
}

static void reset_and_reconnect(void)
{
	struct pair pair = direct_pair();

	for (int i = 0; i < MANY; i++) {
		/* Every other connection is cut while it is being made. */
		if (i % 2)
			sync_with(pair.client, pair.server);
		else
			usleep(random_below(3000));
		qp_move(pair.client->qp, IBV_QPS_RESET);
		qp_move(pair.server->qp, IBV_QPS_RESET);
		qp_to_init(pair.client, ALL_ACCESS);
		qp_to_init(pair.server, ALL_ACCESS);
		direct_connect(pair.client, pair.server);
	}
	expect_working(pair);
}

static void check_for_leaks(void *unused)
{
	(void)unused;
	admin_expect_no_resources();
}

static void destroyed_while_connecting(void)
{
	defer(check_for_leaks, NULL);
	for (int i = 0; i < MANY; i++) {
		struct pair pair = direct_pair();

		usleep(random_below(3000));
		ep_destroy(i % 2 ? pair.client : pair.server);
	}
}

static const struct test_case cases[] = {
	CASE(gids_follow_addresses),
	CASES(first_ready, side_name, 2),
	CASE(ipv6),
	CASES(one_link, peer_name, 2),
	CASE(many_at_once),
	CASE(completion_means_placed),
	CASE(refusals),
	CASE(port_only_while_waiting),
	CASE(port_is_taken),
	CASE(only_the_named_peer),
	CASES(peer_never_comes, side_name, 2),
	CASE(peer_goes),
	CASE(peer_goes_and_failure_waits),
	CASE(peer_goes_unread),
	CASE(peer_goes_with_the_last_message),
	CASES(queue_pair_grants_too, access_name, 2),
	CASE(reset_and_reconnect),
	CASE(destroyed_while_connecting),
};

int main(int argc, char **argv)
{
	runs_on("siw:*", "siw_setup", argv);
	return test_main(cases, ARRAY_SIZE(cases), argc, argv);
}
