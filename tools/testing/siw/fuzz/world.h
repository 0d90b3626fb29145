/* SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause */
#ifndef SIW_FUZZ_WORLD_H
#define SIW_FUZZ_WORLD_H

#include "iwarp/conn.h"
#include "verbs/context.h"
#include "verbs/cq.h"
#include "verbs/srq.h"

#include "regions.h"

/* One connection, its queue pair and its memory. */
struct world {
	struct siw_device dev;
	struct siw_counters counters;
	struct siw_cq cq;
	struct siw_qp qp;
	struct siw_conn conn;
	struct sock sk;
	struct regions regions;
	u8 *stage;

	/* What the peer has yet to send, at most @piece bytes at a time. */
	const u8 *input;
	size_t input_size;
	u32 piece;

	/* What another processor does just before the driver's next full barrier. */
	void (*before_barrier)(void);

	u64 sends_completed;
	u64 receives_completed;

	/* Of all that a peer or a program could observe. */
	u32 digest;
};

extern struct world world;

/* With @extended, it posts what needs extensions, or else a kernel client's requests. */
void world_create(bool extended);
void world_post_receive(u32 variant);
void world_observe(const void *data, size_t size);
void world_destroy(void);

#endif /* SIW_FUZZ_WORLD_H */
