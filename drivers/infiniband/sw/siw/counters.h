/* SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause */
#ifndef SIW_COUNTERS_H
#define SIW_COUNTERS_H

#include <rdma/ib_verbs.h>

/* The manual describes each. */
enum siw_counter {
	SIW_TX_BYTES,
	SIW_RX_BYTES,
	SIW_TX_MESSAGES,
	SIW_RX_MESSAGES,
	SIW_RECV_WAITS,
	SIW_MEMORY_WAITS,
	SIW_CONNECTIONS,
	SIW_TERMINATES_SENT,
	SIW_CQ_OVERFLOWS,
	SIW_TX_PACKETS,
	SIW_RX_PACKETS,
	SIW_SEND_FAILURES,
	SIW_RETRANSMITS,
	SIW_TIMEOUTS,
	SIW_RNR_NAKS_RECEIVED,
	SIW_MALFORMED,
	SIW_MISADDRESSED,
	SIW_DUPLICATES,
	SIW_OUT_OF_SEQUENCE,
	SIW_NO_RECEIVE_DROPS,
	SIW_RETRIES_EXCEEDED,
	SIW_REMOTE_ERRORS,
	/* Each iWARP connection, complete or not, ends in one of the rest. */
	SIW_CLOSES,
	SIW_REJECTS,
	SIW_HANDSHAKE_ERRORS,
	SIW_TCP_ERRORS,
	SIW_CRC_ERRORS,
	SIW_PROTOCOL_ERRORS,
	SIW_ACCESS_ERRORS,
	SIW_LENGTH_ERRORS,
	SIW_RECV_TIMEOUTS,
	SIW_LOCAL_ERRORS,
	SIW_TERMINATES_RECEIVED,
	SIW_NUM_COUNTERS
};

/* For a transport's list of those that it shows. */
#define SIW_COUNTER(counter, text)	{ .name = (text), .priv = (void *)(counter) }

struct siw_counters {
	u64 value[SIW_NUM_COUNTERS];
};

struct rdma_hw_stats *siw_alloc_hw_port_stats(struct ib_device *ibdev, u32 port);
int siw_get_hw_stats(struct ib_device *ibdev, struct rdma_hw_stats *stats, u32 port,
		     int index);

#endif /* SIW_COUNTERS_H */
