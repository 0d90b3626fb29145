/* SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause */
/* The rings of a client's end, as its process has them mapped. */
#ifndef LIB_RING_H
#define LIB_RING_H

#include <rdma/siw-abi.h>

#include "lib_conn.h"

struct mapping {
	void *start;
	size_t len;
	off_t offset;
};

enum ring { RING_SEND, RING_RECEIVE, RING_COMPLETION, NUM_RINGS };

struct rings {
	struct end *end;
	int depth;
	struct mapping maps[NUM_RINGS];
	struct siw_sqe *sq;
	/* The SRQ's, if the end has one. */
	struct siw_rqe *rq;
	/* For both queues. It has twice their depth. */
	struct siw_cqe *cq;
	struct siw_cq_ctrl *arming;
};

/* A new client, not yet connected. There may be only one at a time. */
struct rings rings_new(bool with_srq);

/* As the variants of a case. */
const char *receive_ring_name(int with_srq);

/* Tells the driver to look at the send ring. */
void rings_notify(const struct rings *rings);

#endif
