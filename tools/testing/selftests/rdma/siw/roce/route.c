// SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
/*
 * A QP has the address of a container's macvlan. It obeys a change of the container's routing
 * at once, and its route keeps nothing of the container once that has been deleted.
 */

#include "admin.h"
#include "work.h"

#define CONTAINER	"$SIW_CLIENT_NETNS-inner"
#define IN_CONTAINER	"ip netns exec " CONTAINER " "
#define ADDRESS		"192.0.2.77"
#define MACVLAN		"address 2:0:0:0:0:77 type macvlan"
#define TUNNEL		"encap seg6 mode encap segs 2001:db8::78"
#define TO_SERVER	"src " ADDRESS " dst $SIW_SERVER_ADDR"
#define ADD_POLICY	IN_CONTAINER "ip xfrm policy add " TO_SERVER " dir out tmpl proto esp"

/* Each of these diverts the packets, so that the server can no longer read them. */
static const struct {
	const char *name;
	const char *command;
} changes[] = {
	{ "ipsec", ADD_POLICY " && " IN_CONTAINER "ip xfrm state add " TO_SERVER
		   " proto esp spi 256 aead 'rfc4106(gcm(aes))' twenty-bytes-of-key. 128" },
	{ "ipsec_drops_without_key", ADD_POLICY },
	{ "ipsec_queues_without_key",
	  ADD_POLICY " && " IN_CONTAINER "sysctl -qw net.core.xfrm_larval_drop=0" },
	{ "tunnel", IN_CONTAINER "ip address add 2001:db8::77/64 dev eth0 nodad && "
		    IN_CONTAINER "ip route add $SIW_SERVER_ADDR dev eth0 " TUNNEL },
};

static const char *change_name(int variant)
{
	return changes[variant].name;
}

/* Returns once Linux has begun to take the namespace apart, as the loss of a veth shows. */
static void delete_container(void)
{
	admin_run(CLIENT, "ip link add witness type veth peer netns " CONTAINER);
	admin_run(CLIENT, "ip netns delete " CONTAINER);
	admin_wait(CLIENT, "! ip link show witness >/dev/null 2>&1");
}

static struct pair connect_from_container(void)
{
	struct endpoint *client = direct_new(CLIENT, OPTS(.type = IBV_QPT_UC));
	struct endpoint *server = direct_new(SERVER, OPTS(.type = IBV_QPT_UC));
	union ibv_gid gid = gid_of(ADDRESS);
	struct wait wait = {};

	admin_run(CLIENT, "ip netns add " CONTAINER);
	admin_at_exit(CLIENT, "[ ! -e /run/netns/" CONTAINER " ] || ip netns delete " CONTAINER);
	admin_run(CLIENT, "ip link add eth0 netns " CONTAINER " up link $NETDEV " MACVLAN);
	admin_run(CLIENT, IN_CONTAINER "ip address add " ADDRESS "/24 dev eth0");
	while (gid_index(host_device(CLIENT), gid) < 0)
		CHECK(keep_waiting(&wait));

	qp_to_rtr_between(client, gid, host_gid(SERVER), server->qp->qp_num);
	qp_to_rts(client);
	qp_to_rtr_between(server, host_gid(SERVER), gid, client->qp->qp_num);
	return (struct pair){ client, server };
}

static void outlives_container(int variant)
{
	struct span from = whole(buf_new(CLIENT, 1)), to = whole(buf_new(SERVER, 1));
	struct pair pair = connect_from_container();

	transfer(pair.client, pair.server, IBV_WR_SEND, from, to);

	admin_run(CLIENT, changes[variant].command);
	post_recv(pair.server, 1, to);
	post_send(pair.client, 1, from);
	expect_done(pair.client, 1, IBV_WR_SEND);
	grace_sleep();
	expect_no_wc(pair.server);

	/*
	 * Linux takes namespaces apart in turn, and frees each during the next turn. So the first
	 * has been freed, before its QP is destroyed, once the third one's turn has come.
	 */
	delete_container();
	for (int i = 0; i < 2; i++) {
		admin_run(CLIENT, "ip netns add " CONTAINER);
		delete_container();
	}
}

static const struct test_case cases[] = {
	CASES(outlives_container, change_name, ARRAY_SIZE(changes)),
};

int main(int argc, char **argv)
{
	runs_on("siw_roce:ours rxe:stock", "siw_setup", argv);
	return test_main(cases, ARRAY_SIZE(cases), argc, argv);
}
