// SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
/* A link's counters, for "rdma statistic". */
#include "siw.h"

static const struct rdma_stat_desc siw_counter_descs[SIW_NUM_COUNTERS] = {
	[SIW_TX_BYTES].name = "tx_bytes",
	[SIW_RX_BYTES].name = "rx_bytes",
	[SIW_TX_MESSAGES].name = "tx_messages",
	[SIW_RX_MESSAGES].name = "rx_messages",
	[SIW_RECV_WAITS].name = "recv_waits",
	[SIW_MEMORY_WAITS].name = "memory_waits",
	[SIW_CONNECTIONS].name = "connections",
	[SIW_TERMINATES_SENT].name = "terminates_sent",
	[SIW_CQ_OVERFLOWS].name = "cq_overflows",
	[SIW_CLOSES].name = "closes",
	[SIW_REJECTS].name = "rejects",
	[SIW_HANDSHAKE_ERRORS].name = "handshake_errors",
	[SIW_TCP_ERRORS].name = "tcp_errors",
	[SIW_CRC_ERRORS].name = "crc_errors",
	[SIW_PROTOCOL_ERRORS].name = "protocol_errors",
	[SIW_ACCESS_ERRORS].name = "access_errors",
	[SIW_LENGTH_ERRORS].name = "length_errors",
	[SIW_RECV_TIMEOUTS].name = "recv_timeouts",
	[SIW_LOCAL_ERRORS].name = "local_errors",
	[SIW_TERMINATES_RECEIVED].name = "terminates_received",
};

struct rdma_hw_stats *siw_alloc_hw_port_stats(struct ib_device *ibdev, u32 port)
{
	/* They are cheap to read, so the core need not cache them. */
	return rdma_alloc_hw_stats_struct(siw_counter_descs, SIW_NUM_COUNTERS, 0);
}

int siw_get_hw_stats(struct ib_device *ibdev, struct rdma_hw_stats *stats, u32 port,
		     int index)
{
	struct siw_device *dev = to_siw_device(ibdev);

	for (int i = 0; i < SIW_NUM_COUNTERS; i++) {
		u64 sum = 0;
		int cpu;

		for_each_possible_cpu(cpu)
			sum += READ_ONCE(per_cpu_ptr(dev->counters, cpu)->value[i]);
		stats->value[i] = sum;
	}
	return SIW_NUM_COUNTERS;
}
