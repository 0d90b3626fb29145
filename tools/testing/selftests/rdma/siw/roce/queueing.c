// SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
/* Which of an interface's transmit queues and bands a QP's packets take. */

#include "admin.h"
#include "roce.h"

#define LOW_DELAY	0x10
#define IN_CLIENT	"ip netns exec $SIW_CLIENT_NETNS "
#define XPS_CPUS	"/sys/class/net/$NETDEV/queues/tx-%d/xps_cpus"

static void add_qdisc(const char *qdisc)
{
	admin_run(CLIENT, format_str("tc qdisc add dev $NETDEV root handle 1: %s", qdisc));
	admin_at_exit(CLIENT, "tc qdisc delete dev $NETDEV root");
}

/* The default map of prio gives band 1 to low delay, and band 2 to a traffic class of 0. */
static void class_sets_priority(int ipv6)
{
	struct endpoint *client, *server;
	struct ibv_qp_attr attr;

	use_family(ipv6);
	client = direct_new(CLIENT, NULL);
	server = direct_new(SERVER, NULL);
	attr = qp_rtr_attr(client, host_gid(CLIENT), host_gid(SERVER), server->qp->qp_num);
	attr.ah_attr.grh.traffic_class = LOW_DELAY;
	CHECK_EQ(ibv_modify_qp(client->qp, &attr, RTR_MASK), 0);
	qp_to_rts(client);
	qp_to_rtr(server, client);
	qp_to_rts(server);

	add_qdisc("prio");
	transfer(client, server, IBV_WR_RDMA_WRITE, whole(buf_new(CLIENT, 100 * KIB)),
		 whole(buf_new(SERVER, 100 * KIB)));
	admin_run(CLIENT, "tc -s class show dev $NETDEV classid 1:1 | grep -Eq 'Sent [0-9]{6,} '");
}

static const char *needs_two_cpus(void)
{
	return sysconf(_SC_NPROCESSORS_ONLN) < 2 ? "needs two CPUs" : NULL;
}

/* Each CPU has a transmit queue, and the first CPU's is slow. UC would not repair the order. */
static void order_survives_steering(void)
{
	struct endpoint *client = direct_new(CLIENT, OPTS(.type = IBV_QPT_UC));
	struct endpoint *server = direct_new(SERVER, OPTS(.type = IBV_QPT_UC));
	struct buf *from = buf_new(CLIENT, 2), *to = buf_new(SERVER, 2);

	direct_connect(client, server);
	admin_run(CLIENT, "ethtool -L $NETDEV tx 2");
	for (int cpu = 0; cpu < 2; cpu++)
		admin_run(CLIENT, format_str(IN_CLIENT "sh -c 'echo %d >" XPS_CPUS "'",
					     1 << cpu, cpu));
	add_qdisc("mq");
	admin_run(CLIENT, "tc qdisc add dev $NETDEV parent 1:1 netem delay 500ms");

	for (int cpu = 0; cpu < 2; cpu++) {
		run_on_cpu(cpu);
		post_recv(server, cpu, whole(to));
		post_send(client, cpu, span(from, 0, cpu + 1));
		expect_done(client, cpu, IBV_WR_SEND);
	}
	for (int cpu = 0; cpu < 2; cpu++)
		expect_received(server, cpu, cpu + 1);
	model_copy(whole(to), whole(from));
}

static const struct test_case cases[] = {
	CASES(class_sets_priority, family_name, 2),
	CASE(order_survives_steering, .skip_reason = needs_two_cpus),
};

int main(int argc, char **argv)
{
	runs_on("siw_roce:stock", "siw_setup", argv);
	return test_main(cases, ARRAY_SIZE(cases), argc, argv);
}
