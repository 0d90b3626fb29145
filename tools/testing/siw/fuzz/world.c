// SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
/*
 * The memory that the fuzzed peer may and may not touch, and the requests that
 * are posted. Each page is an allocation that ends where the grant does, and a
 * region that the peer may not use has none, so AddressSanitizer is the judge.
 */
#include <stdlib.h>

#include "world.h"

#define FIRST_OFFSET	11
#define LENGTH		(PAGES * PAGE_SIZE - FIRST_OFFSET - 5)
#define IOVA		0x40
#define FILLING		0x5a
#define DEPTH		8
#define QP_NUMBER	2
#define KEY(region)	(((region) + 1) << 8)

#define ALL_RIGHTS	(IB_ACCESS_LOCAL_WRITE | SIW_ACCESS_REMOTE)

/* Only in ALIGNED do the addresses and the memory agree on what is a word. */
enum { OPEN, LOCAL, READ_ONLY, FAST, NO_RIGHTS, FOREIGN, ALIGNED, WINDOW };

struct world world;

static u32 block_size(int page)
{
	return min(LENGTH + FIRST_OFFSET - page * PAGE_SIZE, PAGE_SIZE) - (page ? 0 : FIRST_OFFSET);
}

static void add_region(int index, u32 access)
{
	struct siw_mr *mr = calloc(1, sizeof(*mr) + PAGES * sizeof(*mr->pages));

	*mr = (struct siw_mr) {
		.pd = index == FOREIGN ? &world.other_pd : &world.pd,
		.key = index == WINDOW ? 0 : KEY(index),
		.window = index == WINDOW ? IB_MW_TYPE_2 : 0,
		.umem = access & IB_ACCESS_MW_BIND ? (void *)&world : NULL,
		.pages = mr->own_pages,
		.access = access,
		.page_shift = PAGE_SHIFT,
		.first_offset = FIRST_OFFSET,
		.iova = IOVA + (index == ALIGNED ? FIRST_OFFSET : 0),
		.length = LENGTH,
		.max_pages = index == FAST ? PAGES : 0,
	};
	for (int page = 0; page < PAGES && (index < NO_RIGHTS || index == ALIGNED); page++) {
		u8 *block = memset(malloc(block_size(page)), FILLING, block_size(page));

		world.blocks[index][page] = block;
		mr->pages[page] = (void *)((uintptr_t)block - (page ? 0 : FIRST_OFFSET));
	}
	world.regions[index] = mr;
	world.dev.mrs.slots[index + 1] = mr;
}

static struct siw_sqe *post(u8 opcode, u16 flags, int region, u32 length)
{
	struct siw_ring *ring = &world.qp.sq.posted.ring;
	struct siw_sqe *sqe = siw_ring_at(ring, ring->head);

	*sqe = (struct siw_sqe) {
		.id = ring->head,
		.opcode = opcode,
		.num_sge = 2,
		.sge = {
			{ IOVA + LENGTH - length / 2, length / 2, KEY(region) },
			{ IOVA, length - length / 2, KEY(region) },
		},
	};
	siw_ring_produce(ring, flags | SIW_WQE_SIGNALLED);
	return sqe;
}

static void post_basic(void)
{
	post(SIW_OP_READ, 0, LOCAL, 9);
	post(SIW_OP_SEND, SIW_WQE_SOLICITED, READ_ONLY, 150);
	post(SIW_OP_READ, 0, LOCAL, 0);
	post(SIW_OP_READ_LOCAL_INV, 0, FAST, 4);
	post(SIW_OP_WRITE, SIW_WQE_READ_FENCE, OPEN, 20);
	post(SIW_OP_READ, 0, LOCAL, 130);
	post(SIW_OP_SEND, 0, FAST, 8);
}

static void post_extended(void)
{
	struct siw_sqe *bind = post(SIW_OP_BIND_MW, 0, ALIGNED, 0);

	/* To the region's end, where the allocation ends too. */
	bind->rkey = KEY(WINDOW);
	bind->sge[0].laddr = IOVA + FIRST_OFFSET + 50;
	*siw_operands(bind->sge) = (union siw_operands){ .bind = { LENGTH - 50, ALL_RIGHTS } };

	post(SIW_OP_FETCH_AND_ADD, 0, LOCAL, 16)->num_sge = 1;
	post(SIW_OP_WRITE_WITH_IMM, SIW_WQE_SOLICITED, READ_ONLY, 150);
	post(SIW_OP_READ, 0, LOCAL, 9);
	post(SIW_OP_COMP_AND_SWAP, SIW_WQE_READ_FENCE, LOCAL, 16)->num_sge = 1;
	post(SIW_OP_INVAL_STAG, 0, OPEN, 0)->rkey = KEY(WINDOW);
	post(SIW_OP_SEND_WITH_IMM, 0, OPEN, 8);
}

/* The last of four has a second SGE that may not be written. */
void world_post_receive(u32 variant)
{
	struct siw_ring *ring = &world.qp.rq.posted.ring;

	if (siw_ring_posted(ring, ring->head))
		return;

	*(struct siw_rqe *)siw_ring_at(ring, ring->head) = (struct siw_rqe) {
		.id = ring->head,
		.num_sge = 3,
		.sge = {
			{ IOVA, 7, KEY(LOCAL) },
			{ IOVA, variant % 4, KEY(variant % 4 == 3 ? READ_ONLY : OPEN) },
			{ IOVA + LENGTH - 70, 70, KEY(LOCAL) },
		},
	};
	siw_ring_produce(ring, 0);
}

void world_create(bool extended)
{
	struct ib_udata *udata = extended ? &(struct ib_udata){} : NULL;
	struct siw_qp *qp = &world.qp;

	memset(&world, 0, sizeof(world));
	world.dev.counters = &world.counters;
	world.pd.device = &world.dev.ibdev;
	world.other_pd.device = &world.dev.ibdev;
	world.conn.dev = &world.dev;
	world.conn.qp = qp;
	world.conn.sk = &world.sk;

	add_region(OPEN, ALL_RIGHTS);
	add_region(LOCAL, IB_ACCESS_LOCAL_WRITE);
	add_region(READ_ONLY, IB_ACCESS_REMOTE_READ);
	add_region(FAST, ALL_RIGHTS);
	add_region(NO_RIGHTS, 0);
	add_region(FOREIGN, ALL_RIGHTS);
	add_region(ALIGNED, ALL_RIGHTS | IB_ACCESS_MW_BIND);
	add_region(WINDOW, 0);

	qp->dev = &world.dev;
	qp->ibqp.pd = &world.pd;
	qp->rq.pd = &world.pd;
	qp->sq.cq = &world.cq;
	qp->rq.cq = &world.cq;
	qp->grip.qp_number = QP_NUMBER;
	qp->rq.recv.sge = calloc(SIW_MAX_SGE, sizeof(struct siw_sge));
	siw_sq_create(&qp->sq, &(struct ib_qp_cap){ DEPTH }, udata);
	siw_recv_ring_create(&qp->rq.posted, DEPTH, 0, udata);
	if (extended)
		post_extended();
	else
		post_basic();
}

void world_barrier(void)
{
	if (world.before_barrier)
		world.before_barrier();
	world.before_barrier = NULL;
}

void world_observe(const void *data, size_t size)
{
	world.digest = crc32c(world.digest, data, size);
}

void world_destroy(void)
{
	assert(world.regions[ALIGNED]->windows == !!world.regions[WINDOW]->key);
	for (int i = 0; i < REGIONS; i++) {
		assert(!world.regions[i]->lock);
		for (int page = 0; page < PAGES && world.blocks[i][page]; page++) {
			u8 *block = world.blocks[i][page];

			assert(i != READ_ONLY || (block[0] == FILLING &&
						  !memcmp(block, block + 1, block_size(page) - 1)));
			world_observe(block, block_size(page));
			free(block);
		}
		free(world.regions[i]);
	}
	free(world.qp.sq.posted.ring.entries);
	free(world.qp.sq.active.entries);
	free(world.qp.rq.posted.ring.entries);
	free(world.qp.rq.recv.sge);
	free(world.conn.reads.entries);
	free(world.stage);
}
