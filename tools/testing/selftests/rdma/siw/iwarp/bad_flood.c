// SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
/* While one connection floods a CPU, another connection and a task still make progress on it. */

#include <pthread.h>
#include <sched.h>

#include "bystander.h"
#include "peer.h"

#define FLOOD_DEPTH	16384
#define FLOOD_LEN	MIB
#define CHECKS		2

static void *compute(void *scratch)
{
	for (int i = 0; i < 64; i++) {
		random_fill(scratch, 16 * KIB);
		sched_yield();
	}
	return NULL;
}

/* Checks that the flood is running: it must restore the sink's first byte after a change. */
static void expect_flooding(struct buf *sink, __u8 byte)
{
	struct wait wait = {};

	__atomic_store_n(sink->mem, ~byte, __ATOMIC_SEQ_CST);
	while (__atomic_load_n(sink->mem, __ATOMIC_SEQ_CST) != byte)
		CHECK(keep_waiting(&wait));
}

static void expect_progress(struct buf *sink, __u8 byte)
{
	pthread_t task;

	sink->scratch = true;
	expect_flooding(sink, byte);
	CHECK_EQ(pthread_create(&task, NULL, compute, zalloc(16 * KIB)), 0);
	CHECK_EQ(pthread_join(task, NULL), 0);
	for (int i = 0; i < CHECKS; i++)
		bystander_check();
	expect_flooding(sink, byte);
}

static const char *request_name(int read)
{
	return read ? "reads" : "writes";
}

/* One call posts 16 GiB, which the driver then transfers with no help from a process. */
static void driver_floods(int read)
{
	struct ibv_send_wr *bad, *chain = zalloc(FLOOD_DEPTH * sizeof(*chain));
	struct buf *near, *far;
	struct ibv_sge sge;
	struct pair pair;

	run_on_cpu(sched_getcpu());
	bystander_start();
	near = buf_new(CLIENT, FLOOD_LEN);
	far = buf_new(SERVER, FLOOD_LEN);
	pair = pair_new(OPTS(.depth = FLOOD_DEPTH), NULL);
	sge = (struct ibv_sge){ near->iova, FLOOD_LEN, near->lkey };
	for (int i = 0; i < FLOOD_DEPTH; i++)
		chain[i] = (struct ibv_send_wr){
			.next = i + 1 < FLOOD_DEPTH ? &chain[i + 1] : NULL,
			.opcode = read ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE,
			.sg_list = &sge,
			.num_sge = 1,
			.wr.rdma = { far->iova, far->rkey },
		};
	CHECK_EQ(ibv_post_send(pair.client->qp, chain, &bad), 0);
	expect_progress(read ? near : far, (read ? far : near)->mem[0]);
	expect_no_wc(pair.client);
}

/* This thread exits when the socket is shut down. */
static void *repeat_held(void *object)
{
	struct wire *wire = object;

	while (send(wire->fd, wire->held, wire->held_len, MSG_NOSIGNAL) == wire->held_len)
		;
	return NULL;
}

/* One-byte WRITEs are the cheapest way for a sender to load the receiver. */
static void peer_floods(void)
{
	struct buf *sink, *source;
	pthread_t flooder;
	struct peer peer;

	run_on_cpu(sched_getcpu());
	bystander_start();
	peer = peer_new(MPA_CRC, NULL);
	sink = buf_new(SERVER, 1);
	source = peer_buf(&peer, 1);
	peer.wire->hold = true;
	while (peer.wire->held_len < MAX_MESSAGE / 2)
		peer_write(&peer, whole(source), whole(sink));

	CHECK_EQ(pthread_create(&flooder, NULL, repeat_held, peer.wire), 0);
	expect_progress(sink, source->mem[0]);
	CHECK_EQ(shutdown(peer.wire->fd, SHUT_WR), 0);
	CHECK_EQ(pthread_join(flooder, NULL), 0);
}

static const struct test_case cases[] = {
	CASES(driver_floods, request_name, 2),
	CASE(peer_floods),
};

int main(int argc, char **argv)
{
	runs_on("siw:stock", "siw_setup", argv);
	return test_main(cases, ARRAY_SIZE(cases), argc, argv);
}
