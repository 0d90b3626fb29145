// SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
/* An ordinary user keeps to its limit of locked memory, and to its own objects. */

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "lib_bystander.h"

#define USER		60001
#define OTHER_USER	60002
#define LOCKED_LIMIT	(4 * MIB)
/* Each object that is counted needs at least this much. */
#define OBJECT_SIZE	(256 * KIB)
#define MAX_OBJECTS	(LOCKED_LIMIT / OBJECT_SIZE)
#define DATA_LEN	64

/* It keeps one capability, to move between the hosts' namespaces. The driver ignores it. */
static void become(uid_t user)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct caps[_LINUX_CAPABILITY_U32S_3] = {
		{ .effective = 1 << CAP_SYS_ADMIN, .permitted = 1 << CAP_SYS_ADMIN },
	};
	const struct rlimit limit = { LOCKED_LIMIT, LOCKED_LIMIT };

	CHECK_EQ(setrlimit(RLIMIT_MEMLOCK, &limit), 0);
	CHECK_EQ(prctl(PR_SET_KEEPCAPS, 1), 0);
	CHECK_EQ(setuid(user), 0);
	CHECK_EQ(syscall(SYS_capset, &header, caps), 0);
}

static long pinned(void)
{
	FILE *status = fopen("/proc/self/status", "r");
	char line[256];
	long kib = -1;

	CHECK(status);
	while (fgets(line, sizeof(line), status))
		if (sscanf(line, "VmPin: %ld", &kib) == 1)
			break;
	fclose(status);
	CHECK(kib >= 0);
	return kib * KIB;
}

enum kind { CQ, SEND_QUEUE, RECEIVE_QUEUE, SRQ, REGION, NUM_KINDS };

static const char *kind_name(int kind)
{
	static const char * const names[] = { "cq", "sq", "rq", "srq", "region" };

	return names[kind];
}

static struct ibv_cq *small_cq;
static void *memory;

/* An object of @scale times OBJECT_SIZE, or of less than twice that. */
static void *make(enum kind kind, int scale)
{
	const __u32 entries = scale * OBJECT_SIZE / 64;
	struct ibv_srq_init_attr srq = { .attr = { .max_wr = entries, .max_sge = 1 } };
	struct ibv_qp_init_attr qp = {
		.qp_type = IBV_QPT_RC,
		.send_cq = small_cq,
		.recv_cq = small_cq,
		.cap.max_send_wr = kind == SEND_QUEUE ? entries : 1,
		.cap.max_recv_wr = kind == RECEIVE_QUEUE ? entries : 1,
	};

	if (kind == CQ)
		return ibv_create_cq(host_device(CLIENT), 2 * entries, NULL, NULL, 0);
	if (kind == SRQ)
		return ibv_create_srq(host_pd(CLIENT), &srq);
	if (kind == REGION)
		return ibv_reg_mr(host_pd(CLIENT), memory, scale * OBJECT_SIZE, ALL_RIGHTS);
	return ibv_create_qp(host_pd(CLIENT), &qp);
}

static int destroy(enum kind kind, void *object)
{
	if (kind == CQ)
		return ibv_destroy_cq(object);
	if (kind == SRQ)
		return ibv_destroy_srq(object);
	return kind == REGION ? ibv_dereg_mr(object) : ibv_destroy_qp(object);
}

static void fill_limit(int kind)
{
	const long before = pinned();
	void *objects[MAX_OBJECTS + 1];
	int count = 0;

	while ((objects[count] = make(kind, 1)))
		CHECK(++count <= MAX_OBJECTS);
	CHECK(pinned() - before >= count * OBJECT_SIZE);
	CHECK(pinned() <= LOCKED_LIMIT);
	CHECK(pinned() > LOCKED_LIMIT - 2 * OBJECT_SIZE);
	bystander_check();

	while (count--)
		CHECK_EQ(destroy(kind, objects[count]), 0);
	CHECK_EQ(pinned(), before);
}

static void locked_memory(void)
{
	long before;

	become(USER);
	bystander_start();
	small_cq = cq_new(CLIENT, 1, 0);
	memory = zalloc(2 * LOCKED_LIMIT);
	for (int kind = 0; kind < NUM_KINDS; kind++)
		run_round(fill_limit, kind, kind_name(kind));

	/* What is refused leaves no charge. The first two are within the device's limits. */
	before = pinned();
	CHECK(!make(CQ, 512));
	CHECK(!make(REGION, 2 * MAX_OBJECTS));
	for (int kind = 0; kind < NUM_KINDS; kind++)
		CHECK(!make(kind, 1 << 17));
	CHECK(!ibv_reg_mr(host_pd(CLIENT), memory, LONG_MAX, ALL_RIGHTS));
	CHECK(!ibv_reg_mr_iova(host_pd(CLIENT), memory, 2, ~0ULL, ALL_RIGHTS));
	CHECK_EQ(pinned(), before);
	bystander_check();
}

/* What another process, or the kernel, has on each link. */
static struct {
	__u32 qp_num;
	__u32 key;
	__u64 address;
} theirs[2];

static void own_objects(int fd)
{
	struct ibv_qp *qps[2];
	char byte;

	become(OTHER_USER);
	for (int side = CLIENT; side <= SERVER; side++) {
		struct buf *buf = buf_new(side, DATA_LEN);
		struct ibv_cq *cq = cq_new(side, 1, 0);
		struct ibv_qp_init_attr init = {
			.qp_type = IBV_QPT_RC, .send_cq = cq, .recv_cq = cq
		};

		qps[side] = ibv_create_qp(host_pd(side), &init);
		CHECK(qps[side]);
		theirs[side].qp_num = qps[side]->qp_num;
		theirs[side].key = buf->rkey;
		theirs[side].address = buf->iova;
	}
	CHECK_EQ(write(fd, theirs, sizeof(theirs)), sizeof(theirs));
	CHECK_EQ(read(fd, &byte, 1), 0);
	for (int side = CLIENT; side <= SERVER; side++) {
		CHECK_EQ(qp_query(qps[side]).qp_state, IBV_QPS_RESET);
		CHECK_EQ(ibv_destroy_qp(qps[side]), 0);
	}
}

/* The owner checks that its objects and its memory are as they were. */
static void owner_finish(void *fd)
{
	int status;

	close(*(int *)fd);
	CHECK(wait(&status) > 0);
	CHECK_EQ(status, 0);
}

static void owner_start(void)
{
	static int fds[2];

	CHECK_EQ(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, fds), 0);
	if (!fork()) {
		close(fds[0]);
		run_round(own_objects, fds[1], "the other user's process");
		exit(EXIT_SUCCESS);
	}
	close(fds[1]);
	CHECK_EQ(read(fds[0], theirs, sizeof(theirs)), sizeof(theirs));
	defer(owner_finish, &fds[0]);
}

/* Connects or accepts with a queue pair's number alone, and returns the error. */
static int attach(struct end *end, __u32 qp_num)
{
	struct rdma_conn_param param = { .qp_num = qp_num };
	int result;

	end->id->qp = NULL;
	result = (end->side == CLIENT ? rdma_connect : rdma_accept)(end->id, &param);
	end->id->qp = end->qp;
	return result ? errno : 0;
}

static void other_users_queue_pair(void)
{
	struct end *client;

	owner_start();
	become(USER);
	bystander_start();

	/* Its own number will do, but the server cannot answer with the other's. */
	client = client_new(server_addr(), NULL);
	CHECK_EQ(attach(client, client->qp->qp_num), 0);
	CHECK_EQ(attach(server_new(NULL), theirs[SERVER].qp_num), EPERM);
	expect_cm_event(client, RDMA_CM_EVENT_REJECTED);

	CHECK_EQ(attach(client_new(server_addr(), NULL), theirs[CLIENT].qp_num), EPERM);
	bystander_check();
	expect_no_request();
}

enum use { SEND_SOURCE, READ_SINK, RECEIVE_SINK, READ_SOURCE, WRITE_TARGET, INVALIDATE, NUM_USES };

static void use_their_region(int use)
{
	struct pair pair = pair_new(NULL, NULL);
	struct span near = whole(buf_new(CLIENT, DATA_LEN)), far = whole(buf_new(SERVER, DATA_LEN));
	struct buf *false_buf = use < READ_SOURCE ? near.buf : far.buf;

	false_buf->lkey = theirs[false_buf->side].key;
	false_buf->rkey = false_buf->lkey;
	false_buf->iova = theirs[false_buf->side].address ?: false_buf->iova;

	if (use == SEND_SOURCE) {
		post_send(pair.client, 1, near);
	} else if (use == RECEIVE_SINK) {
		post_recv(pair.client, 1, near);
		post_send(pair.server, 2, far);
	} else if (use == WRITE_TARGET) {
		post_write(pair.client, 1, near, far);
	} else if (use == INVALIDATE) {
		/* The key to invalidate is sent in place of a remote key. */
		post_recv(pair.server, 2, whole(buf_new(SERVER, 1)));
		POST(pair.client, .opcode = IBV_WR_SEND_WITH_INV, .remote = far);
	} else {
		post_read(pair.client, 1, near, far);
	}

	if (use < READ_SOURCE)
		CHECK_EQ(next_wc(pair.client, use == RECEIVE_SINK ? pair.client->recv_cq :
				 pair.client->send_cq, 1).status, IBV_WC_LOC_PROT_ERR);
	else
		expect_async(SERVER, pair.server->qp, IBV_EVENT_QP_ACCESS_ERR);
	expect_both_down(pair);
}

static void use_their_regions(void)
{
	static const char * const names[NUM_USES] = {
		"SEND source", "READ sink", "receive", "READ source", "WRITE target", "invalidate"
	};

	become(USER);
	bystander_start();
	for (int use = 0; use < NUM_USES; use++)
		bystander_round(use_their_region, use, names[use]);
}

static void other_process_region(void)
{
	owner_start();
	use_their_regions();
}

/* The key for all of memory in the domain that the SRP initiator has on each link. */
static void kernel_region(void)
{
	for (int side = CLIENT; side <= SERVER; side++) {
		const char *key = getenv(side == CLIENT ? "SIW_CLIENT_KEY" : "SIW_SERVER_KEY");

		CHECK(key);
		theirs[side].key = strtoul(key, NULL, 0);
		CHECK(theirs[side].key);
	}
	use_their_regions();
}

static const struct test_case cases[] = {
	CASE(locked_memory),
	CASE(other_users_queue_pair, .obstacle = needs_iwarp),
	CASE(other_process_region),
	CASE(kernel_region),
};

int main(int argc, char **argv)
{
	return test_main(cases, ARRAY_SIZE(cases), argc, argv);
}
