// SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
/*
 * On-demand paging with faults that wait for a slow disk. A busy machine may miss the time for
 * which a fault lasts, so a case that must act in that time tries until it has.
 */

#include <fcntl.h>
#include <sys/wait.h>

#include "admin.h"
#include "link.h"
#include "paging.h"

#define BUF_LEN		(3 * PAGE)
#define MAX_TRIES	20
#define USER_FAULTS	8	/* that the driver runs at once */
#define FAULT_TIMEOUT_S	30
/* Time for a fault to reach the disk, and for a RoCE peer to repeat its request. */
#define SETTLE_US	50000
/* Far enough from each other, and from the partition table, to need a read each. */
#define DISK_STRIDE	(64 * KIB)
/* More packets than a RoCE QP holds behind a fault. */
#define FLOOD_LEN	(700 * KIB)

/* A second mapping of the latest slow page. */
static void *slow_view;

/* Maps a page of the slow disk, which holds zeroes, at @offset. */
static void make_slow(struct buf *buf, size_t offset)
{
	static off_t position = MIB;
	int fd = open_disk("SIW_DISK", O_RDONLY);

	position += DISK_STRIDE;
	map_file(span(buf, offset, PAGE), MAP_PRIVATE, fd, position);
	CHECK_EQ(madvise(buf->mem + offset, PAGE, MADV_RANDOM), 0);
	memset(buf->model + offset, 0, PAGE);
	slow_view = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fd, position);
	CHECK(slow_view != MAP_FAILED);
	close(fd);
}

static struct span slow_page(enum side side)
{
	struct buf *buf = paged_new(side, PAGE);

	make_slow(buf, 0);
	return whole(buf);
}

static bool slow_page_is_in(void)
{
	unsigned char resident;

	CHECK_EQ(mincore(slow_view, PAGE, &resident), 0);
	return resident & 1;
}

/* Posts a request for the server's @far, and returns some way into its fault. */
static void start_fault(struct pair pair, enum ibv_wr_opcode opcode, struct span near,
			struct span far)
{
	long long before = page_faults(SERVER);
	struct wait wait = {};

	POST(pair.client, .opcode = opcode, .id = 1, .local = { near }, .remote = far);
	while (page_faults(SERVER) == before)
		CHECK(keep_waiting(&wait));
	usleep(SETTLE_US);
}

/* Every operation stalls in mid-message, at each end, all at the same time. */
static void transfers_wait(void)
{
	struct pair pairs[2 * NUM_OPS];

	for (int i = 0; i < ARRAY_SIZE(pairs); i++)
		pairs[i] = direct_pair();
	for (int i = 0; i < ARRAY_SIZE(pairs); i++) {
		struct span near = whole(paged_new(CLIENT, BUF_LEN));
		struct span far = whole(paged_new(SERVER, BUF_LEN));
		enum ibv_wr_opcode opcode = op_code(i / 2);

		make_slow(i % 2 ? far.buf : near.buf, PAGE);
		if (opcode == IBV_WR_SEND)
			post_recv(pairs[i].server, 1, far);
		POST(pairs[i].client, .opcode = opcode, .id = 1, .local = { near }, .remote = far);
		if (opcode == IBV_WR_RDMA_READ)
			model_copy(near, far);
		else
			model_copy(far, near);
	}
	for (int i = 0; i < ARRAY_SIZE(pairs); i++) {
		expect_done(pairs[i].client, 1, op_code(i / 2));
		if (op_code(i / 2) == IBV_WR_SEND)
			expect_received(pairs[i].server, 1, BUF_LEN);
	}
}

/* The last QP finds no free worker, and gets its page from the fault of the first. */
static void fault_on_all(struct pair *pairs)
{
	struct span near = whole(buf_new(CLIENT, PAGE)), far[USER_FAULTS];

	for (int i = 0; i < USER_FAULTS; i++) {
		far[i] = slow_page(SERVER);
		model_copy(far[i], near);
	}
	for (int i = 0; i <= USER_FAULTS; i++) {
		post_write(pairs[i].client, 1, near, far[i % USER_FAULTS]);
		usleep(i ? 0 : SETTLE_US);
	}
	for (int i = 0; i <= USER_FAULTS; i++)
		expect_done(pairs[i].client, 1, IBV_WR_RDMA_WRITE);
}

static void run_out_of_workers(int rounds)
{
	struct pair pairs[USER_FAULTS + 1];

	for (int i = 0; i <= USER_FAULTS; i++)
		pairs[i] = direct_pair();
	for (int round = 0; round < rounds; round++) {
		sleep(round ? FAULT_TIMEOUT_S + 1 : 0);
		fault_on_all(pairs);
	}
}

static void more_faults_than_workers(void)
{
	run_out_of_workers(1);
}

/* A wait for a worker that ended long ago must not count towards the next one's timeout. */
static void old_wait_is_forgotten(void)
{
	run_out_of_workers(2);
}

static long long fault_drops(void)
{
	return link_read(SERVER, "ports/1/hw_counters", "page_fault_drops");
}

static const char *service_name(int unreliable)
{
	return unreliable ? "uc" : "rc";
}

static void flood(struct pair pair, struct buf *near, bool unreliable)
{
	struct buf *far = paged_new(SERVER, near->len);
	struct wait wait = {};

	make_slow(far, 0);
	far->scratch = unreliable;
	post_write(pair.client, 1, whole(near), whole(far));
	expect_done(pair.client, 1, IBV_WR_RDMA_WRITE);
	model_copy(whole(far), whole(near));
	/* The queue has room again once the packets for this page have left it. */
	while (memcmp(far->mem + PAGE, far->model + PAGE, PAGE))
		CHECK(keep_waiting(&wait));
	sync_with(pair.client, pair.server);
	CHECK(!memcmp(far->mem, far->model, PAGE));
}

/*
 * RC sends the dropped packets again. UC loses the rest of that message, and no more.
 *
 * RC's first flood only opens the congestion window, unless a timeout or a reordered packet keeps
 * that small. So the ACK timeout outlasts a fault, and each try has new QPs, with a new window.
 */
static void flood_behind_a_fault(int unreliable)
{
	const struct ep_opts *opts = OPTS(.type = unreliable ? IBV_QPT_UC : IBV_QPT_RC,
					  .ack_timeout = 18);
	struct buf *near = buf_new(CLIENT, roundup(FLOOD_LEN, PAGE));
	struct wait wait = {};
	long long before = 0;

	if (unreliable)
		skip_if(needs_roce());
	if (on_roce()) {
		link_set(CLIENT, "window", 1024);
		before = fault_drops();
	}

	do {
		struct endpoint *client = direct_new(CLIENT, opts);
		struct pair pair = direct_connect(client, direct_new(SERVER, opts));

		flood(pair, near, unreliable);
		if (!unreliable)
			flood(pair, near, unreliable);
		ep_destroy(pair.client);
		ep_destroy(pair.server);
	} while (on_roce() && fault_drops() == before && keep_waiting(&wait));
	CHECK(!on_roce() || fault_drops() > before);
}

/* The peer has answered, so the wait for the sink must not count as an ACK timeout. */
static void own_fault_uses_no_retry(void)
{
	struct ibv_qp_attr rts = { .qp_state = IBV_QPS_RTS, .timeout = 14, .max_rd_atomic = 1 };
	struct endpoint *client = direct_new(CLIENT, NULL), *server = direct_new(SERVER, NULL);
	struct buf *near = paged_new(CLIENT, 2 * PAGE);

	qp_to_rtr(server, client);
	qp_to_rtr(client, server);
	CHECK_EQ(ibv_modify_qp(client->qp, &rts, RTS_MASK), 0);
	make_slow(near, 0);
	make_slow(near, PAGE);
	transfer(client, server, IBV_WR_RDMA_READ, whole(near), whole(buf_new(SERVER, near->len)));
}

enum teardown { DESTROY_QP, RESET_QP, DEREGISTER, NUM_TEARDOWNS };

static const char *teardown_name(int teardown)
{
	static const char *const names[] = { "destroy_qp", "reset_qp", "deregister" };

	return names[teardown];
}

/* Returns false if the fault was over before the teardown was. */
static bool try_teardown(enum teardown teardown)
{
	struct pair pair = direct_pair();
	struct span near = whole(buf_new(CLIENT, PAGE)), far = slow_page(SERVER);
	struct wait wait = {};

	start_fault(pair, IBV_WR_RDMA_WRITE, near, far);
	if (teardown == DESTROY_QP)
		ep_destroy_qp(pair.server);
	else if (teardown == RESET_QP)
		qp_move(pair.server->qp, IBV_QPS_RESET);
	else
		buf_deregister(far.buf);
	far.buf->scratch = slow_page_is_in();
	if (far.buf->scratch)
		return false;

	if (teardown == DEREGISTER)
		expect_send_status(pair.client, 1, IBV_WC_REM_ACCESS_ERR);
	while (!slow_page_is_in())
		CHECK(keep_waiting(&wait));
	grace_sleep();
	buf_check(far.buf);
	return true;
}

/* The teardown does not wait for the fault, and no byte is placed after it. */
static void teardown_in_fault(int teardown)
{
	for (int tries = 1; !try_teardown(teardown); tries++)
		CHECK(tries < MAX_TRIES);
}

/* By then a RoCE peer has repeated its READ, which must not hide the error from this end. */
static bool try_unmap(void)
{
	struct pair pair = direct_pair();
	struct span near = whole(buf_new(CLIENT, PAGE)), far = slow_page(SERVER);

	start_fault(pair, IBV_WR_RDMA_READ, near, far);
	unmap_pages(far);
	near.buf->scratch = slow_page_is_in();
	if (near.buf->scratch)
		return false;

	expect_send_status(pair.client, 1, IBV_WC_REM_ACCESS_ERR);
	expect_async(SERVER, pair.server->qp, IBV_EVENT_QP_ACCESS_ERR);
	return true;
}

static void munmap_in_fault(void)
{
	for (int tries = 1; !try_unmap(); tries++)
		CHECK(tries < MAX_TRIES);
}

/* The fault is the last user of the address space, whose mappings keep the device open. */
static void exit_in_fault(void)
{
	pid_t child = fork();
	int status;

	CHECK(child >= 0);
	if (!child) {
		struct pair pair = direct_pair();

		start_fault(pair, IBV_WR_RDMA_WRITE, whole(buf_new(CLIENT, PAGE)),
			    slow_page(SERVER));
		_exit(EXIT_SUCCESS);
	}
	CHECK_EQ(waitpid(child, &status, 0), child);
	CHECK_EQ(status, 0);
	admin_expect_no_resources();
}

static const struct test_case cases[] = {
	CASE(transfers_wait),
	CASE(more_faults_than_workers),
	CASE(old_wait_is_forgotten, .slow = true),
	CASES(flood_behind_a_fault, service_name, 2),
	CASE(own_fault_uses_no_retry, .skip_reason = needs_roce),
	CASES(teardown_in_fault, teardown_name, NUM_TEARDOWNS),
	CASE(munmap_in_fault),
	CASE(exit_in_fault),
};

int main(int argc, char **argv)
{
	return test_main(cases, ARRAY_SIZE(cases), argc, argv);
}
