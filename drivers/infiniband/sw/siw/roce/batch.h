/* SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause */
#ifndef SIW_ROCE_BATCH_H
#define SIW_ROCE_BATCH_H

#include "path.h"
#include "wire.h"

/* The packets of one step, on their way to the stack. Bottom halves stay disabled. */
struct siw_batch {
	struct siw_qp *qp;
	const struct siw_path *path;
	struct dst_entry *dst;	/* once it was needed */
	struct sk_buff *skb;
	void *last;		/* the packet that has no ICRC yet */
	u32 last_size;
	u32 segment;		/* the size of the first packet in @skb */
	u16 count;		/* of packets in @skb */
	u16 ip_id;		/* of the first */
	u16 port;
	bool congested;		/* the interface's queue has dropped one */
	bool starved;		/* there was no memory for one */
	int budget;
	struct roce_envelope envelope;
};

void siw_batch_begin(struct siw_batch *batch, struct siw_qp *qp, const struct siw_path *path,
		     u32 peer_number, u16 ip_id);
void *siw_batch_add(struct siw_batch *batch, const struct roce_packet *packet);
void siw_batch_take_back(struct siw_batch *batch);
void siw_batch_ask_for_ack(struct siw_batch *batch);
u16 siw_batch_end(struct siw_batch *batch);
void siw_batch_exit(void);

#endif /* SIW_ROCE_BATCH_H */
