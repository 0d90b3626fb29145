// SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
/*
 * Traffic through a router whose links carry 20 Mbit/s, and have queues of 64 KB. A case ends
 * after an amount of data. Its share of the link's rate depends on the machine's load, so that
 * is printed and not checked.
 */

#include <fcntl.h>

#include "admin.h"
#include "link.h"
#include "roce.h"

#define LINK_RATE	2500000		/* bytes per second */
#define TBF		"root handle 1: tbf rate 20mbit burst 8kb limit 64kb"
#define RED		"parent 1: red limit 64kb min 10kb max 30kb avpkt 1100 burst 15 " \
			"bandwidth 20mbit probability 0.1 ecn"
#define IN_ROUTER	"ip netns exec $SIW_ROUTER_NETNS "
#define DEPTH		8

struct load {
	const char *name;
	enum ibv_wr_opcode opcode;
	int qps;
	bool ecn;
	bool tcp;		/* a TCP stream runs beside it */
	__u32 size;		/* of a message; 64 KiB by default */
};

struct queue_stats {
	long long bytes, packets, drops;
};

static void shape(bool ecn)
{
	for (int side = CLIENT; side <= SERVER; side++) {
		const char *dev = side_name(side);

		admin_run(side, format_str(IN_ROUTER "tc qdisc add dev to-%s " TBF, dev));
		admin_at_exit(side, format_str(IN_ROUTER "tc qdisc delete dev to-%s root", dev));
		if (ecn)
			admin_run(side, format_str(IN_ROUTER "tc qdisc add dev to-%s " RED, dev));
	}
}

static struct queue_stats queue_to(enum side side)
{
	const char *text = command_output(format_str(IN_ROUTER "tc -s qdisc show dev to-%s root",
						     side_name(side)));
	struct queue_stats stats;

	CHECK(strstr(text, "Sent"));
	CHECK(sscanf(strstr(text, "Sent"), "Sent %lld bytes %lld pkt (dropped %lld",
		     &stats.bytes, &stats.packets, &stats.drops) == 3);
	return stats;
}

static double percent_dropped(struct queue_stats from, struct queue_stats to)
{
	long long drops = to.drops - from.drops;

	return 100.0 * drops / (to.packets - from.packets + drops);
}

/* Connects a QP of the client, whose completions go to @cq. */
static struct endpoint *connect_through_router(enum ibv_qp_type type, struct ibv_cq *cq)
{
	struct ibv_cq *unused = cq->cq_context;
	struct pair pair = {
		direct_new(CLIENT, OPTS(type, .depth = DEPTH, .send_cq = cq, .recv_cq = cq)),
		direct_new(SERVER, OPTS(type, .depth = 1, .send_cq = unused, .recv_cq = unused)),
	};

	return direct_connect(pair.client, pair.server).client;
}

static struct ibv_cq *shared_cq(int qps)
{
	struct ibv_cq *cq = cq_new(CLIENT, qps * DEPTH, 0);

	cq->cq_context = cq_new(SERVER, 1, 0);
	return cq;
}

/* Returns the sending and the receiving socket of a connection, which do not block. */
static void tcp_connect(int fds[2])
{
	struct sockaddr_storage from, to;
	int listener = host_tcp_socket(SERVER, &to);

	fds[0] = host_tcp_socket(CLIENT, &from);
	CHECK_EQ(listen(listener, 1), 0);
	CHECK_EQ(connect(fds[0], (void *)&to, sizeof(to)), 0);
	fds[1] = accept4(listener, NULL, NULL, SOCK_NONBLOCK);
	CHECK_EQ(fcntl(fds[0], F_SETFL, O_NONBLOCK), 0);
}

/* Keeps the connection busy, and returns how many bytes have arrived. */
static long tcp_pump(const int fds[2])
{
	static char bytes[MIB];
	ssize_t len;

	CHECK(write(fds[0], bytes, sizeof(bytes)) > 0 || errno == EAGAIN);
	len = read(fds[1], bytes, sizeof(bytes));
	return MAX(len, 0);
}

/* Every QP starts at PSN 0. */
static double bytes_moved(const struct endpoint *ep)
{
	return (double)qp_query(ep->qp).sq_psn * ROCE_MTU;
}

static void run_load(const struct load *load, double volume)
{
	enum side sink = load->opcode == IBV_WR_RDMA_READ ? CLIENT : SERVER;
	struct span near = whole(buf_new(CLIENT, load->size ? load->size : 64 * KIB));
	struct span far = whole(buf_new(SERVER, near.len));
	struct endpoint **eps = zalloc(load->qps * sizeof(*eps));
	double *head_start = zalloc(load->qps * sizeof(*head_start));
	struct ibv_cq *cq = shared_cq(load->qps);
	double began, sum = 0, squares = 0, tcp = 0, delivered = 0, seconds, dropped, fairness;
	struct queue_stats stats;
	int sockets[2] = {};
	struct ibv_wc wc;

	for (int i = 0; i < load->qps; i++)
		eps[i] = connect_through_router(IBV_QPT_RC, cq);
	if (load->tcp)
		tcp_connect(sockets);
	shape(load->ecn);

	for (int i = 0; i < load->qps * DEPTH; i++)
		POST(eps[i % load->qps], load->opcode, i % load->qps, .local = { near },
		     .remote = far);
	/* On a busy machine, the first QPs move much before the last one has work. */
	for (int i = 0; i < load->qps; i++)
		head_start[i] = bytes_moved(eps[i]);
	began = now_s();
	while (sum + tcp < volume) {
		CHECK(now_s() - began < volume / LINK_RATE + 4 * wait_timeout_s());
		usleep(load->tcp ? 20000 : 100000);
		tcp += load->tcp ? tcp_pump(sockets) : 0;
		while (ibv_poll_cq(cq, 1, &wc)) {
			CHECK_EQ(wc.status, IBV_WC_SUCCESS);
			POST(eps[wc.wr_id], load->opcode, wc.wr_id, .local = { near },
			     .remote = far);
		}
		sum = 0;
		squares = 0;
		for (int i = 0; i < load->qps; i++) {
			double moved = bytes_moved(eps[i]) - head_start[i];

			sum += moved;
			squares += moved * moved;
		}
	}
	seconds = now_s() - began;
	stats = queue_to(sink);
	/* The traffic has gone on while tc started, which can take a second. */
	for (int i = 0; i < load->qps; i++)
		delivered += bytes_moved(eps[i]);
	for (int i = 0; i < load->qps; i++)
		qp_move(eps[i]->qp, IBV_QPS_RESET);

	dropped = percent_dropped((struct queue_stats){}, stats);
	fairness = sum * sum / (load->qps * squares);
	note("%s: %.1f%% of the link, and TCP %.1f%%; %.2f%% dropped; Jain's index %.3f",
	     load->name, 100 * sum / seconds / LINK_RATE, 100 * tcp / seconds / LINK_RATE,
	     dropped, fairness);
	CHECK(dropped < (load->ecn ? 1 : 10));
	CHECK(fairness >= 0.9);
	/* Headers take 5% of what crosses the link, and packets that are sent again the rest. */
	CHECK(delivered + tcp >= 0.8 * stats.bytes);
	CHECK(!load->tcp || (tcp >= (sum + tcp) / 3 && sum >= (sum + tcp) / 10));
	model_copy(sink == CLIENT ? near : far, sink == CLIENT ? far : near);
}

static const struct load loads[] = {
	{ "write_64", IBV_WR_RDMA_WRITE, .qps = 64 },
	{ "read_64_ecn", IBV_WR_RDMA_READ, .qps = 64, .ecn = true },
	{ "read_64", IBV_WR_RDMA_READ, .qps = 64 },
	{ "write_64_ecn", IBV_WR_RDMA_WRITE, .qps = 64, .ecn = true },
	{ "write_256", IBV_WR_RDMA_WRITE, .qps = 256 },
	{ "read_256", IBV_WR_RDMA_READ, .qps = 256 },
	{ "write_256_ecn", IBV_WR_RDMA_WRITE, .qps = 256, .ecn = true },
	{ "read_256_ecn", IBV_WR_RDMA_READ, .qps = 256, .ecn = true },
	{ "read_8_of_1m", IBV_WR_RDMA_READ, .qps = 8, .size = MIB },
	{ "write_1", IBV_WR_RDMA_WRITE, .qps = 1 },
	{ "write_1_beside_tcp", IBV_WR_RDMA_WRITE, .qps = 1, .tcp = true },
};

static const char *load_name(int variant)
{
	return loads[variant].name;
}

static void briefly(int variant)
{
	run_load(&loads[variant], 3 * LINK_RATE);
}

static void for_long(int variant)
{
	run_load(&loads[variant], 8 * LINK_RATE);
}

static const char *service_name(int datagrams)
{
	return datagrams ? "ud" : "uc";
}

/*
 * A sender that nobody acknowledges starts at full speed, and learns of the bottleneck only from
 * CNPs. So look for a stretch in which the link is kept busy, and little is dropped.
 */
static void unreliable_slows_down(int datagrams)
{
	struct span from = whole(buf_new(CLIENT, ROCE_MTU)), to = whole(buf_new(SERVER, ROCE_MTU));
	struct endpoint *ep, *peer = NULL;
	struct queue_stats before, after = {};
	struct ibv_ah *ah = NULL;
	int stretches = 0;

	to.buf->scratch = true;
	if (datagrams) {
		ep = ud_new(CLIENT);
		peer = ud_new(SERVER);
		ah = client_ah(host_pd(CLIENT), host_gid(SERVER), false);
	} else {
		ep = connect_through_router(IBV_QPT_UC, shared_cq(1));
	}
	shape(true);

	do {
		CHECK(stretches++ < 20);
		before = after;
		for (int i = 0; i < 2000; i++) {
			if (datagrams)
				post_datagram(ep, from, ah, peer->qp->qp_num, QKEY);
			else
				post_write(ep, 1, from, to);
			if (i >= DEPTH - 1)
				expect_send_status(ep, 1, IBV_WC_SUCCESS);
		}
		for (int i = 0; i < DEPTH - 1; i++)
			expect_send_status(ep, 1, IBV_WC_SUCCESS);
		after = queue_to(SERVER);
		note("%.1f%% dropped", percent_dropped(before, after));
	} while (percent_dropped(before, after) >= 10);
}

/* A QP whose peer never answers must not keep the window from the others. */
static void dead_qps_hold_up_no_other(void)
{
	struct span from = whole(buf_new(CLIENT, MIB)), to = whole(buf_new(SERVER, MIB));
	struct pair live = direct_pair();

	for (int i = 0; i < 8; i++) {
		struct endpoint *dead = direct_new(CLIENT, NULL);
		struct ibv_qp_attr never_fails = { .qp_state = IBV_QPS_RTS };

		qp_to_rtr(dead, ep_new(SERVER, NULL));
		CHECK_EQ(ibv_modify_qp(dead->qp, &never_fails, RTS_MASK), 0);
		post_write(dead, 1, from, to);
	}
	transfer(live.client, live.server, IBV_WR_RDMA_WRITE, from, to);
}

static const struct test_case cases[] = {
	CASES(briefly, load_name, 2),
	CASES(for_long, load_name, ARRAY_SIZE(loads), .slow = true),
	CASES(unreliable_slows_down, service_name, 2),
	CASE(dead_qps_hold_up_no_other),
};

int main(int argc, char **argv)
{
	return test_main(cases, ARRAY_SIZE(cases), argc, argv);
}
