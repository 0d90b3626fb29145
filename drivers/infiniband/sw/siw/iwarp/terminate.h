/* SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause */
#ifndef SIW_TERMINATE_H
#define SIW_TERMINATE_H

#include "siw.h"
#include "wire.h"

struct siw_conn;

/* Why a connection ends. The manual explains each. */
enum siw_end {
	SIW_END_NONE,
	SIW_END_LOCAL_CLOSE,
	SIW_END_PEER_CLOSE,
	SIW_END_TCP_ERROR,
	SIW_END_TRUNCATED,
	SIW_END_URGENT_DATA,

	/* In the handshake. */
	SIW_END_REJECTED,
	SIW_END_LOCAL_REJECT,
	SIW_END_TIMEOUT,
	SIW_END_CROWDED_OUT,
	SIW_END_BAD_FRAME,
	SIW_END_PRIVATE_DATA,
	SIW_END_MARKERS,
	SIW_END_READ_DEPTH,
	SIW_END_NO_RTR,

	/* In an FPDU from the peer. */
	SIW_END_CRC,
	SIW_END_BAD_LENGTH,
	SIW_END_TAGGED_VERSION,
	SIW_END_UNTAGGED_VERSION,
	SIW_END_RDMAP_VERSION,
	SIW_END_OPCODE,
	SIW_END_QUEUE,
	SIW_END_SEQUENCE,
	SIW_END_OFFSET,
	SIW_END_TOO_LONG,
	SIW_END_NO_RECEIVE,
	SIW_END_TOO_MANY_READS,
	SIW_END_RESPONSE_KEY,
	SIW_END_RESPONSE_BOUNDS,
	SIW_END_INVALIDATE,

	/* All three in the order of enum siw_fault. */
	SIW_END_WRITE_KEY,
	SIW_END_WRITE_DOMAIN,
	SIW_END_WRITE_RIGHTS,
	SIW_END_WRITE_WRAP,
	SIW_END_WRITE_BOUNDS,
	SIW_END_READ_KEY,
	SIW_END_READ_DOMAIN,
	SIW_END_READ_RIGHTS,
	SIW_END_READ_WRAP,
	SIW_END_READ_BOUNDS,
	SIW_END_ATOMIC_KEY,
	SIW_END_ATOMIC_DOMAIN,
	SIW_END_ATOMIC_RIGHTS,
	SIW_END_ATOMIC_WRAP,
	SIW_END_ATOMIC_BOUNDS,
	SIW_END_ATOMIC_ALIGNMENT,

	SIW_END_LOCAL_REQUEST,
	SIW_END_PEER_LACKS,
	SIW_END_CQ_OVERFLOW,
	SIW_END_PEER_DENIED,
	SIW_END_PEER_TERMINATED,
	SIW_NUM_ENDS
};

struct siw_end_def {
	const char *name;
	u32 events;		/* BIT(IB_EVENT_*) for the queue pair */
	short status;		/* for a connect that has not finished */
	u8 counter;		/* enum siw_counter */
	bool terminates;	/* the peer is sent a Terminate, */
	u16 cause;		/* with this layer, type and code */
};

extern const struct siw_end_def siw_ends[SIW_NUM_ENDS];

void siw_terminate_prepare(struct siw_conn *conn, enum siw_end end,
			   const struct rdmap_control *culprit);
void siw_terminate_goodbye(struct siw_conn *conn);
enum siw_end siw_terminate_received(struct siw_conn *conn, const struct rdmap_control *message,
				    u32 length);

#endif /* SIW_TERMINATE_H */
