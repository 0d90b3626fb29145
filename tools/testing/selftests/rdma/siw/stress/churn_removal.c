// SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
/*
 * Something that a connection depends on goes, at a random moment. Meanwhile a
 * thread of the client writes to the server's memory and reads it back, and the
 * server has requests of its own under way. Each host also has a queue pair that
 * waits for a direct connection. Each round is a process.
 */

#include <pthread.h>
#include <sched.h>

#include "churn.h"

#define PUMP_LEN	(96 * KIB)
#define PUMP_SHIFTS	251
#define BURST_LEN	(128 * KIB)
#define BURST_REQUESTS	8
#define MAX_DELAY_US	5000
#define CPU		1
#define CPU_ONLINE	"/sys/devices/system/cpu/cpu1/online"

/* Each of these names a namespace, its interface and its link. */
#define DOOMED_CLIENT	"siw_doomed_c"
#define DOOMED_SERVER	"siw_doomed_s"

static struct {
	struct pair pair;
	struct buf *source, *target, *echo, *burst;
	pthread_t pump;
	atomic_long echoes;
	atomic_bool may_fail;
	atomic_bool link_gone;
} scene;

static bool pump_once(enum ibv_wr_opcode opcode, struct span local)
{
	struct ibv_sge sge = { local.buf->iova + local.off, local.len, local.buf->lkey };
	struct ibv_send_wr *bad, wr = {
		.opcode = opcode,
		.send_flags = IBV_SEND_SIGNALED,
		.sg_list = &sge,
		.num_sge = 1,
		.wr.rdma = { scene.target->iova, scene.target->rkey },
	};
	struct wait wait = {};
	struct ibv_wc wc;

	if (ibv_post_send(scene.pair.client->qp, &wr, &bad))
		return false;
	while (ibv_poll_cq(scene.pair.client->send_cq, 1, &wc) != 1) {
		/* A link that was removed generates no completions. */
		if (scene.link_gone)
			return false;
		CHECK(keep_waiting(&wait));
	}
	return wc.status == IBV_WC_SUCCESS;
}

static void *pump(void *unused)
{
	for (;; scene.echoes++) {
		struct span from = span(scene.source, scene.echoes % PUMP_SHIFTS, PUMP_LEN);

		if (!pump_once(IBV_WR_RDMA_WRITE, from) ||
		    !pump_once(IBV_WR_RDMA_READ, whole(scene.echo)))
			break;
		CHECK(!memcmp(scene.echo->mem, scene.source->mem + from.off, PUMP_LEN));
	}
	CHECK(scene.may_fail);
	return unused;
}

static void start_traffic(void)
{
	struct endpoint *client = client_new(server_addr(), NULL);
	struct buf *far = buf_new(CLIENT, BURST_LEN);
	/* Half a second. On RoCE, only its retries tell the client that the server has gone. */
	__u8 timeout = 17;

	CHECK_EQ(rdma_set_option(client->id, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &timeout,
				 sizeof(timeout)), 0);
	scene.pair = pair_from(client, NULL);
	qp_to_rtr(direct_new(CLIENT, NULL), scene.pair.server);
	qp_to_rtr(direct_new(SERVER, NULL), scene.pair.client);
	scene.source = buf_new(CLIENT, PUMP_LEN + PUMP_SHIFTS);
	scene.echo = buf_new(CLIENT, PUMP_LEN);
	scene.target = buf_new(SERVER, PUMP_LEN);
	scene.burst = buf_new(SERVER, BURST_LEN);
	CHECK_EQ(pthread_create(&scene.pump, NULL, pump, NULL), 0);
	churn_wait_for_progress(&scene.echoes, 2);

	CHECK_EQ(ibv_req_notify_cq(scene.pair.server->send_cq, 0), 0);
	for (int i = 0; i < BURST_REQUESTS; i++) {
		post_recv(scene.pair.server, i, whole(scene.burst));
		POST(scene.pair.server, .opcode = i % 2 ? IBV_WR_RDMA_WRITE : IBV_WR_RDMA_READ,
		     .id = i, .local = { whole(scene.burst) }, .remote = whole(far));
	}
	usleep(random_below(MAX_DELAY_US));
}

/* Checks that the server's memory no longer changes, and that the client sees the close. */
static void expect_cut_off(void)
{
	span_randomize(whole(scene.target));
	span_randomize(whole(scene.burst));
	if (!on_roce()) {
		enum rdma_cm_event_type event = next_cm_event(scene.pair.client);

		CHECK(event == RDMA_CM_EVENT_DISCONNECTED || event == RDMA_CM_EVENT_DEVICE_REMOVAL);
	}
	CHECK_EQ(pthread_join(scene.pump, NULL), 0);
	buf_check(scene.target);
	buf_check(scene.burst);
}

static void run_rounds(void (*before)(void), void (*strike)(void), void (*after)(void),
		       int rounds)
{
	for (int round = 0; round < rounds; round++) {
		pid_t child;

		churn_next_round();
		if (before)
			before();
		child = churn_fork();
		if (!child) {
			churn_seed(round);
			start_traffic();
			strike();
			_exit(EXIT_SUCCESS);
		}
		churn_join(child);
		if (after)
			after();
	}
}

static void shell(const char *command)
{
	if (system(command))
		fail("failed: %s", command);
}

static void wait_until_link_gone(const char *path)
{
	struct wait wait = {};

	while (!access(path, F_OK))
		if (!keep_waiting(&wait))
			fail("%s is still there", path);
}

static void deregister(void)
{
	scene.may_fail = true;
	buf_deregister(scene.burst);
	buf_deregister(scene.target);
	expect_cut_off();
}

static void regions_deregistered(void)
{
	churn_begin();
	run_rounds(NULL, deregister, NULL, churn_size(2, 200));
}

static void destroy_queues(void)
{
	struct endpoint *server = scene.pair.server;

	scene.may_fail = true;
	CHECK_EQ(ibv_destroy_qp(server->qp), 0);
	CHECK_EQ(ibv_destroy_cq(server->send_cq), 0);
	CHECK_EQ(ibv_destroy_cq(server->recv_cq), 0);
	expect_cut_off();
}

static void qp_and_cqs_destroyed(void)
{
	churn_begin();
	/* On RoCE, each round waits 4 seconds for the client's retries to run out. */
	run_rounds(NULL, destroy_queues, NULL, churn_size(2, on_roce() ? 30 : 200));
}

static void add_doomed_network(void)
{
	shell("set -e; c=" DOOMED_CLIENT " s=" DOOMED_SERVER "\n"
	      "printf '%s\\n' \"netns add $c\" \"netns add $s\" \\\n"
	      "\"link add $c netns $c type veth peer name $s netns $s\" | ip -batch -\n"
	      "host() {\n"
	      "printf '%s\\n' \"address add $2/24 dev $1\" \"link set $1 up\" |\n"
	      "ip -netns $1 -batch -\n"
	      "ip netns exec $1 rdma link add $1 type $SIW_TYPE netdev $1\n"
	      "}\n"
	      "host $c $SIW_CLIENT_ADDR; host $s $SIW_SERVER_ADDR");
}

static void delete_namespaces(void)
{
	shell("printf 'netns delete %s\\n' " DOOMED_CLIENT " " DOOMED_SERVER " | ip -batch -");
}

static void expect_links_gone(void)
{
	wait_until_link_gone("/sys/class/infiniband/" DOOMED_CLIENT);
	wait_until_link_gone("/sys/class/infiniband/" DOOMED_SERVER);
}

static void delete_doomed_network(void)
{
	delete_namespaces();
	expect_links_gone();
}

/* The bystander stays on the script's network. */
static void on_doomed_network(void (*strike)(void), void (*after)(void))
{
	churn_seed(0);
	churn_start_bystander();
	CHECK_EQ(setenv("SIW_CLIENT_NETNS", DOOMED_CLIENT, true), 0);
	CHECK_EQ(setenv("SIW_SERVER_NETNS", DOOMED_SERVER, true), 0);
	CHECK_EQ(setenv("SIW_CLIENT_ADDR", "198.51.100.2", true), 0);
	CHECK_EQ(setenv("SIW_SERVER_ADDR", "198.51.100.1", true), 0);
	run_rounds(add_doomed_network, strike, after, churn_size(1, 30));
}

static void delete_link(void)
{
	scene.may_fail = true;
	shell("rdma link delete " DOOMED_SERVER);
	expect_cut_off();
}

static void link_deleted(void)
{
	on_doomed_network(delete_link, delete_doomed_network);
}

/* Deleting a veth also deletes its peer. */
static void delete_interface(void)
{
	scene.may_fail = true;
	shell("ip -netns " DOOMED_SERVER " link delete " DOOMED_SERVER);
	expect_links_gone();
	scene.link_gone = true;
	expect_cut_off();
}

static void interface_deleted(void)
{
	on_doomed_network(delete_interface, delete_doomed_network);
}

/* The namespaces last as long as this process, which ends in mid-traffic. */
static void outlive_namespaces(void)
{
	delete_namespaces();
	churn_wait_for_progress(&scene.echoes, 2);
	scene.may_fail = true;
}

static void namespace_deleted(void)
{
	on_doomed_network(outlive_namespaces, expect_links_gone);
}

static void unplug_cpu(void)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(CPU, &cpus);
	CHECK_EQ(pthread_setaffinity_np(scene.pump, sizeof(cpus), &cpus), 0);
	churn_wait_for_progress(&scene.echoes, 2);
	churn_write(CPU_ONLINE, "0");
	churn_wait_for_progress(&scene.echoes, 2);
	churn_write(CPU_ONLINE, "1");
	CHECK_EQ(pthread_setaffinity_np(scene.pump, sizeof(cpus), &cpus), 0);
	churn_wait_for_progress(&scene.echoes, 2);
	for (int i = 0; i < BURST_REQUESTS; i++)
		expect_send_status(scene.pair.server, i, IBV_WC_SUCCESS);
}

static void cpu_unplugged(void)
{
	churn_begin();
	run_rounds(NULL, unplug_cpu, NULL, churn_size(1, 50));
}

static const char *without_spare_cpu(void)
{
	return access(CPU_ONLINE, W_OK) ? "no second processor to unplug" : NULL;
}

static void unload(void)
{
	scene.may_fail = true;
	shell(on_rxe() ? "rmmod rdma_rxe siw" : "rmmod siw");
	scene.link_gone = true;
	expect_cut_off();
}

static void reload(void)
{
	shell(on_rxe() ? "modprobe rdma_rxe" : "modprobe siw");
	admin_run_both("rdma link add $LINK type $SIW_TYPE netdev $NETDEV");
}

/* This case has no bystander, since no connection survives unloading the module. */
static void module_unloaded(void)
{
	run_rounds(NULL, unload, reload, churn_size(1, 30));
	expect_working(pair_new(NULL, NULL));
}

static const char *with_other_users(void)
{
	return churn_is_set("SIW_MODULE_IN_USE") ? "the module was loaded before the test" : NULL;
}

static const struct test_case cases[] = {
	CASE(regions_deregistered),
	CASE(qp_and_cqs_destroyed),
	CASE(link_deleted),
	CASE(interface_deleted),
	CASE(namespace_deleted),
	CASE(cpu_unplugged, .skip_reason = without_spare_cpu),
	CASE(module_unloaded, .skip_reason = with_other_users),
};

int main(int argc, char **argv)
{
	return test_main(cases, ARRAY_SIZE(cases), argc, argv);
}
