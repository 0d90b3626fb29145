// SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
/*
 * Until the driver's next full barrier, a provider may still see the entry that
 * the driver has just taken as valid, and so ring no doorbell for the next one.
 */
#include "world.h"

static void post_silently(void)
{
	struct siw_ring *ring = &world.qp.sq.posted.ring;

	*(struct siw_sqe *)siw_ring_at(ring, ring->head) = (struct siw_sqe){};
	siw_ring_produce(ring, 0);
}

int main(void)
{
	struct siw_ring *ring = &world.qp.sq.posted.ring;

	world_create(false);
	siw_qp_lock(&world.qp);
	while (ring->tail != ring->head)
		assert(siw_sq_take(&world.qp));

	world.before_barrier = post_silently;
	assert(siw_sq_take(&world.qp));
	world_destroy();
	return 0;
}
