// SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
/*
 * Two QPs of one host connect directly, while a process on that host tries to impersonate
 * one of them. The QP with the greater QPN listens.
 */

#include <arpa/inet.h>
#include <net/if.h>
#include <sys/socket.h>

#include "admin.h"
#include "peer.h"

#define DIRECT_PORT	4791

enum family { IPV4, IPV6, NUM_FAMILIES };

static struct endpoint *initiator, *listener;

static void set_up(enum family family)
{
	if (family == IPV6)
		CHECK_EQ(setenv("SIW_CLIENT_ADDR", getenv("SIW_CLIENT_ADDR6"), true), 0);
	initiator = direct_new(CLIENT, NULL);
	listener = direct_new(CLIENT, NULL);
	CHECK(initiator->qp->qp_num < listener->qp->qp_num);
}

static const struct sockaddr_storage *direct_addr(void)
{
	struct sockaddr_storage *addr = zalloc(sizeof(*addr));

	*addr = host_addr(CLIENT);
	/* sin_port and sin6_port have the same offset. */
	((struct sockaddr_in *)addr)->sin_port = htons(DIRECT_PORT);
	return addr;
}

#define REQUEST_LEN	8

/* The private data of the real peer's request. */
static const void *request_data(void)
{
	__u32 *numbers = zalloc(REQUEST_LEN);

	numbers[0] = htonl(initiator->qp->qp_num);
	numbers[1] = htonl(listener->qp->qp_num);
	return numbers;
}

/* @late is the real peer of @early, which has been waiting. */
static void expect_real_peer_connects(struct endpoint *early, struct endpoint *late)
{
	struct span near = whole(buf_new(CLIENT, 3000)), far = whole(buf_new(CLIENT, 3000));

	qp_to_rtr(late, early);
	qp_to_rts(late);
	qp_to_rts(early);
	for (int i = 0; i < NUM_OPS; i++) {
		span_randomize(near);
		transfer(early, late, op_code(i), near, far);
	}
}

static void socket_dials(int family)
{
	struct mpa_frame request = peer_frame(MPA_CRC | MPA_SIW_OFFER);
	struct sockaddr_storage local;
	struct wire *wire;
	char byte;
	int fd;

	set_up(family);
	qp_to_rtr(listener, initiator);
	fd = host_tcp_socket(CLIENT, &local);
	CHECK_EQ(connect(fd, (const struct sockaddr *)direct_addr(), sizeof(local)), 0);

	/* The driver may have closed already, so the send may fail. */
	wire = wire_new(fd);
	wire->hold = true;
	request.private_len = REQUEST_LEN;
	memcpy(request.private_data, request_data(), REQUEST_LEN);
	wire_send_mpa(wire, MPA_REQUEST, &request);
	send(fd, wire->held, wire->held_len, MSG_NOSIGNAL);

	CHECK(wait_readable(fd));
	if (recv(fd, &byte, 1, 0) > 0)
		fail("the impostor got a reply");
	expect_real_peer_connects(listener, initiator);
}

/* An RDMA CM connection also uses a driver socket, but its user chooses the private data. */
static void cm_dials(int family)
{
	struct endpoint *impostor;

	set_up(family);
	qp_to_rtr(listener, initiator);
	impostor = client_new(direct_addr(),
			      OPTS(.private_data = request_data(), .private_len = REQUEST_LEN));
	CHECK_EQ(client_connect(impostor), 0);
	CHECK(next_cm_event(impostor) != RDMA_CM_EVENT_ESTABLISHED);
	expect_real_peer_connects(listener, initiator);
}

static void socket_listens(int family)
{
	const struct sockaddr_storage *addr;
	int fd, on = 1;

	set_up(family);
	addr = direct_addr();
	enter_netns(CLIENT);
	fd = socket(addr->ss_family, SOCK_STREAM, 0);
	CHECK_EQ(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)), 0);
	CHECK_EQ(bind(fd, (const struct sockaddr *)addr, sizeof(*addr)), 0);
	CHECK_EQ(listen(fd, 1), 0);

	qp_to_rtr(initiator, listener);
	grace_sleep();
	CHECK(!is_readable(fd));
	expect_real_peer_connects(initiator, listener);
	CHECK(!is_readable(fd));
	close(fd);
}

static void cm_listens(int family)
{
	struct rdma_cm_id *id;

	set_up(family);
	id = host_cm_id(CLIENT, direct_addr());
	defer(cm_id_destroy, id);
	server_listen(id);

	qp_to_rtr(initiator, listener);
	grace_sleep();
	expect_no_request();
	expect_real_peer_connects(initiator, listener);
	expect_no_request();
}

/* A directly connected QP cannot choose its QPN, so it cannot impersonate another QP. */
static void queue_pair_dials(int family)
{
	struct endpoint *impostor;

	set_up(family);
	impostor = initiator;
	initiator = listener;
	listener = direct_new(CLIENT, NULL);

	qp_to_rtr(listener, initiator);
	qp_to_rtr(impostor, listener);
	qp_to_rts(impostor);
	POST(impostor, .opcode = IBV_WR_RDMA_WRITE, .id = 1);
	grace_sleep();
	expect_real_peer_connects(listener, initiator);
	expect_no_wc(impostor);
}

/* Two interfaces of this host are cabled together, and the peer's address is link-local. */
static void socket_dials_from_other_interface(void)
{
	struct sockaddr_in6 from = { .sin6_family = AF_INET6 }, to = from;
	union ibv_gid own = gid_of("fe80::f2"), peer = gid_of("fe80::f1");
	struct wait wait = {};
	char byte;
	int fd;

	admin_set("connect_timeout_ms", 3600000);
	admin_run(CLIENT, "ip link add other link $NETDEV up type macvlan");
	admin_at_exit(CLIENT, "ip link delete other");
	admin_run(CLIENT, "ip address add fe80::f1/64 dev other nodad");
	admin_run(CLIENT, "ip address add fe80::f2/64 dev $NETDEV nodad");
	admin_at_exit(CLIENT, "ip address delete fe80::f2/64 dev $NETDEV");
	/* The other host sends back all that it gets, as a switch does. */
	admin_filter(SERVER, "protocol ipv6 matchall action mirred egress redirect dev $NETDEV");
	while (gid_index(host_device(CLIENT), own) < 0)
		CHECK(keep_waiting(&wait));
	listener = direct_new(CLIENT, NULL);
	qp_to_rtr_between(listener, own, peer, 2);

	enter_netns(CLIENT);
	memcpy(&from.sin6_addr, &peer, sizeof(peer));
	to.sin6_port = htons(DIRECT_PORT);
	memcpy(&to.sin6_addr, &own, sizeof(own));
	from.sin6_scope_id = if_nametoindex("other");
	to.sin6_scope_id = from.sin6_scope_id;
	fd = socket(AF_INET6, SOCK_STREAM, 0);
	CHECK_EQ(bind(fd, (struct sockaddr *)&from, sizeof(from)), 0);
	CHECK_EQ(connect(fd, (struct sockaddr *)&to, sizeof(to)), 0);
	/* A connection that was admitted would wait for its request. */
	CHECK(wait_readable(fd));
	CHECK(recv(fd, &byte, 1, 0) <= 0);
	close(fd);
}

static const struct test_case cases[] = {
	CASES(socket_dials, family_name, NUM_FAMILIES),
	CASE(socket_dials_from_other_interface),
	CASES(cm_dials, family_name, NUM_FAMILIES),
	CASES(socket_listens, family_name, NUM_FAMILIES),
	CASES(cm_listens, family_name, NUM_FAMILIES),
	CASES(queue_pair_dials, family_name, NUM_FAMILIES),
};

int main(int argc, char **argv)
{
	runs_on("siw:stock", "siw_setup", argv);
	return test_main(cases, ARRAY_SIZE(cases), argc, argv);
}
