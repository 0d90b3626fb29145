// SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
/*
 * From the byte stream to placed data and completions. The parser can stop at
 * any byte. A payload is placed as it comes, but nothing completes before the
 * CRC has been checked. The bytes may lie in pages that their sender can still
 * change, so a header is copied before it is looked at.
 */
#include "conn.h"

struct siw_rx_op {
	/* The header is in: check it, and choose the sink. */
	enum siw_end (*begin)(struct siw_conn *conn, const struct ddp_header *header);
	/* The CRC is in, and good. */
	enum siw_end (*finish)(struct siw_conn *conn, const struct ddp_header *header);
	bool tagged;
	u8 queue;
	u8 cqe_flags;
};

static const struct siw_rx_op siw_rx_ops[RDMAP_NUM_OPCODES];

static const struct siw_rx_op *siw_rx_op(const struct ddp_header *header)
{
	return &siw_rx_ops[array_index_nospec(header->rdmap & RDMAP_OPCODE_MASK,
					      RDMAP_NUM_OPCODES)];
}

static void siw_rx_into(struct siw_rx *rx, const struct siw_sge *sge, const struct ib_pd *pd,
			u32 offset, u8 *status)
{
	u32 access = status ? IB_ACCESS_LOCAL_WRITE : IB_ACCESS_REMOTE_WRITE;

	rx->sink = (struct siw_buffer) { sge, pd, access };
	rx->sink_offset = offset;
	rx->sink_status = status;
}

static enum siw_end siw_rx_sink_fault(struct siw_rx *rx, enum siw_fault fault)
{
	if (!rx->sink_status)
		return SIW_END_WRITE_KEY + fault - SIW_FAULT_KEY;

	*rx->sink_status = SIW_WC_LOC_PROT_ERR;
	return SIW_END_LOCAL_REQUEST;
}

static enum siw_end siw_rx_write_begin(struct siw_conn *conn, const struct ddp_header *header)
{
	struct siw_qp *qp = conn->qp;
	struct siw_rx *rx = &conn->rx;

	/* Its key and bounds are checked as a whole before each part is placed. */
	rx->target = (struct siw_sge) {
		.laddr = be64_to_cpu(header->tagged_offset),
		.length = rx->length,
		.lkey = be32_to_cpu(header->stag),
	};
	siw_rx_into(rx, &rx->target, qp->ibqp.pd, 0, NULL);
	return SIW_END_NONE;
}

static enum siw_end siw_rx_send_begin(struct siw_conn *conn, const struct ddp_header *header)
{
	struct siw_qp *qp = conn->qp;
	struct siw_recv *recv = &qp->rq.recv;
	struct siw_rx *rx = &conn->rx;

	if (be32_to_cpu(header->msn) != rx->send_msn + 1)
		return SIW_END_SEQUENCE;
	if (be32_to_cpu(header->offset) != rx->send_offset)
		return SIW_END_OFFSET;

	if (!siw_rq_take(qp)) {
		rx->state = SIW_RX_WAITING;
		return SIW_END_NONE;
	}
	rx->delay_us = 0;
	if (recv->status)
		return SIW_END_LOCAL_REQUEST;
	if (rx->length > recv->length - rx->send_offset) {
		recv->status = SIW_WC_LOC_LEN_ERR;
		return SIW_END_TOO_LONG;
	}

	siw_rx_into(rx, recv->sge, qp->rq.pd, rx->send_offset, &recv->status);
	return SIW_END_NONE;
}

static enum siw_end siw_rx_send_finish(struct siw_conn *conn, const struct ddp_header *header)
{
	u8 flags = siw_rx_op(header)->cqe_flags;
	struct siw_qp *qp = conn->qp;
	struct siw_rx *rx = &conn->rx;
	u32 key = 0;

	rx->send_offset += rx->length;
	if (!(header->ddp & DDP_LAST))
		return SIW_END_NONE;

	if (flags & SIW_WQE_REM_INVAL) {
		key = be32_to_cpu(header->stag);
		if (siw_key_invalidate(&qp->grip, qp->ibqp.pd, key, true))
			return SIW_END_INVALIDATE;
	}

	siw_rq_complete(qp, rx->send_offset, flags, key);
	rx->send_offset = 0;
	rx->send_msn++;
	/* If its CQ has overflowed, it must not use up a shared queue's receives. */
	return qp->state == IB_QPS_ERR ? SIW_END_CQ_OVERFLOW : SIW_END_NONE;
}

static enum siw_end siw_rx_read_begin(struct siw_conn *conn, const struct ddp_header *header)
{
	struct siw_reads *reads = &conn->reads;

	if (be32_to_cpu(header->msn) != reads->head + 1)
		return SIW_END_SEQUENCE;
	if (header->offset)
		return SIW_END_OFFSET;
	if (reads->head - reads->tail == reads->size)
		return SIW_END_TOO_MANY_READS;
	if (conn->rx.length > sizeof(struct rdmap_read))
		return SIW_END_TOO_LONG;
	if (conn->rx.length < sizeof(struct rdmap_read) || !(header->ddp & DDP_LAST))
		return SIW_END_BAD_LENGTH;
	return SIW_END_NONE;
}

static enum siw_end siw_rx_read_finish(struct siw_conn *conn, const struct ddp_header *header)
{
	struct siw_read *read = siw_reads_at(&conn->reads, conn->reads.head++);
	const struct rdmap_read *request = &conn->rx.control.read;
	struct siw_qp *qp = conn->qp;

	*read = (struct siw_read) {
		.source.laddr = be64_to_cpu(request->source_offset),
		.source.length = be32_to_cpu(request->length),
		.source.lkey = be32_to_cpu(request->source_stag),
		.sink_offset = be64_to_cpu(request->sink_offset),
		.sink_stag = be32_to_cpu(request->sink_stag),
	};
	read->fault = siw_key_check(&qp->grip, qp->ibqp.pd, &read->source, IB_ACCESS_REMOTE_READ);
	if (!read->fault && read->source.length > SIW_MAX_MESSAGE)
		read->fault = SIW_FAULT_BOUNDS;

	/* The READs before a bad one are still answered; the sender ends it then. */
	if (read->fault)
		conn->rx.state = SIW_RX_HALTED;
	conn->rx.wakes_tx = true;
	return SIW_END_NONE;
}

static struct siw_wqe *siw_rx_oldest_read(struct siw_conn *conn)
{
	struct siw_sq *sq = &conn->qp->sq;

	for (u32 i = sq->active.tail; i != sq->active.head; i++)
		if (siw_sq_at(sq, i)->reading)
			return siw_sq_at(sq, i);
	return NULL;
}

static enum siw_end siw_rx_response_begin(struct siw_conn *conn, const struct ddp_header *header)
{
	struct siw_rx *rx = &conn->rx;
	struct siw_wqe *wqe;
	u32 left;

	if (unlikely(rx->awaits_empty_response))
		return rx->length ? SIW_END_RESPONSE_BOUNDS : SIW_END_NONE;

	wqe = rx->read ?: siw_rx_oldest_read(conn);
	if (!wqe)
		return SIW_END_OPCODE;
	rx->read = wqe;

	left = wqe->length - rx->read_offset;
	if (wqe->length && be32_to_cpu(header->stag) != SIW_PLAIN_STAG) {
		wqe->status = SIW_WC_BAD_RESP_ERR;
		return SIW_END_RESPONSE_KEY;
	}
	if ((wqe->length && be64_to_cpu(header->tagged_offset) != rx->read_offset) ||
	    rx->length > left || (rx->length < left && (header->ddp & DDP_LAST))) {
		wqe->status = SIW_WC_BAD_RESP_ERR;
		return SIW_END_RESPONSE_BOUNDS;
	}

	siw_rx_into(rx, wqe->sge, conn->qp->ibqp.pd, rx->read_offset, &wqe->status);
	return SIW_END_NONE;
}

static enum siw_end siw_rx_response_finish(struct siw_conn *conn, const struct ddp_header *header)
{
	struct siw_qp *qp = conn->qp;
	struct siw_rx *rx = &conn->rx;
	struct siw_wqe *wqe = rx->read;

	rx->read_offset += rx->length;
	if (!(header->ddp & DDP_LAST))
		return SIW_END_NONE;

	rx->awaits_empty_response = false;
	rx->read = NULL;
	rx->read_offset = 0;
	conn->tx.reads--;
	if (conn->tx.stop == SIW_TX_STALLED || qp->state == IB_QPS_SQD)
		rx->wakes_tx = true;
	if (!wqe)
		return SIW_END_NONE;

	if (wqe->opcode == SIW_OP_READ_LOCAL_INV &&
	    siw_key_invalidate(&qp->grip, qp->ibqp.pd, wqe->sge[0].lkey, false)) {
		wqe->status = SIW_WC_LOC_PROT_ERR;
		return SIW_END_LOCAL_REQUEST;
	}
	wqe->reading = false;
	siw_qp_answer_due(qp);
	siw_sq_complete(qp);
	return SIW_END_NONE;
}

static enum siw_end siw_rx_terminate_begin(struct siw_conn *conn, const struct ddp_header *header)
{
	/* However bad, it is the peer's last word, and is not answered. */
	memset(&conn->rx.control.terminate, 0, sizeof(struct rdmap_terminate));
	return SIW_END_NONE;
}

static enum siw_end siw_rx_terminate_finish(struct siw_conn *conn,
					    const struct ddp_header *header)
{
	return siw_terminate_received(conn, &conn->rx.control.terminate, conn->rx.length);
}

#define SIW_RX_SEND(flags) { siw_rx_send_begin, siw_rx_send_finish, false, DDP_QUEUE_SEND, flags }

static const struct siw_rx_op siw_rx_ops[RDMAP_NUM_OPCODES] = {
	[RDMAP_WRITE] = { siw_rx_write_begin, NULL, true },
	[RDMAP_READ_REQUEST] = { siw_rx_read_begin, siw_rx_read_finish, false, DDP_QUEUE_READ },
	[RDMAP_READ_RESPONSE] = { siw_rx_response_begin, siw_rx_response_finish, true },
	[RDMAP_SEND] = SIW_RX_SEND(0),
	[RDMAP_SEND_INVALIDATE] = SIW_RX_SEND(SIW_WQE_REM_INVAL),
	[RDMAP_SEND_SOLICITED] = SIW_RX_SEND(SIW_WQE_SOLICITED),
	[RDMAP_SEND_SOLICITED_INVALIDATE] = SIW_RX_SEND(SIW_WQE_SOLICITED | SIW_WQE_REM_INVAL),
	[RDMAP_TERMINATE] = { siw_rx_terminate_begin, siw_rx_terminate_finish, false,
			      DDP_QUEUE_TERMINATE },
};

static enum siw_end siw_rx_begin(struct siw_conn *conn)
{
	struct siw_rx *rx = &conn->rx;
	const struct ddp_header *header = &rx->control.header;
	u32 size = be16_to_cpu(header->length) + MPA_LENGTH_SIZE;
	bool tagged = header->ddp & DDP_TAGGED;
	const struct siw_rx_op *op;

	if ((header->ddp & DDP_VERSION_MASK) != DDP_VERSION)
		return tagged ? SIW_END_TAGGED_VERSION : SIW_END_UNTAGGED_VERSION;
	if (!tagged && be32_to_cpu(header->queue) >= DDP_NUM_QUEUES)
		return SIW_END_QUEUE;
	if ((header->rdmap & RDMAP_VERSION_MASK) != RDMAP_VERSION)
		return SIW_END_RDMAP_VERSION;
	if ((header->rdmap & RDMAP_OPCODE_MASK) >= RDMAP_NUM_OPCODES)
		return SIW_END_OPCODE;

	op = siw_rx_op(header);
	if (op->tagged != tagged || (!tagged && be32_to_cpu(header->queue) != op->queue))
		return SIW_END_OPCODE;

	rx->state = SIW_RX_PAYLOAD;
	rx->have = 0;
	rx->length = size - siw_header_size(header);
	rx->left = rx->length;
	rx->sink.sge = NULL;
	if (conn->terms.crc)
		rx->crc = crc32c(MPA_CRC_SEED, header, siw_header_size(header));
	return op->begin(conn, header);
}

static u32 siw_rx_header(struct siw_conn *conn, const u8 *data, u32 length)
{
	struct siw_rx *rx = &conn->rx;
	struct ddp_header *header = &rx->control.header;
	u32 had = rx->have;
	u32 size;

	/* Take as much as the longer header needs, and give back the rest. */
	if (likely(!had && length >= sizeof(*header))) {
		memcpy(header, data, sizeof(*header));
		rx->have = sizeof(*header);
	} else {
		size = min_t(u32, length, sizeof(*header) - had);
		memcpy((u8 *)header + had, data, size);
		rx->have += size;
		if (rx->have < DDP_CONTROL_SIZE)
			return size;
	}

	size = siw_header_size(header);
	if (unlikely(be16_to_cpu(header->length) + MPA_LENGTH_SIZE < size)) {
		rx->end = SIW_END_BAD_LENGTH;
		return 0;
	}
	if (unlikely(rx->have < size))
		return rx->have - had;

	rx->end = siw_rx_begin(conn);
	return size - had;
}

static u32 siw_rx_payload(struct siw_conn *conn, const u8 *data, u32 length)
{
	struct siw_rx *rx = &conn->rx;
	u32 done = rx->length - rx->left;
	enum siw_fault fault;

	length = min(length, rx->left);
	if (likely(rx->sink.sge)) {
		fault = siw_key_copy(&conn->qp->grip, &rx->sink, rx->sink_offset + done,
				     (void *)data, length);
		if (unlikely(fault)) {
			rx->end = siw_rx_sink_fault(rx, fault);
			return 0;
		}
	} else if (done < sizeof(rx->control.terminate)) {
		memcpy((u8 *)&rx->control.terminate + done, data,
		       min_t(u32, length, sizeof(rx->control.terminate) - done));
	}

	if (conn->terms.crc)
		rx->crc = crc32c(rx->crc, data, length);
	rx->left -= length;
	if (!rx->left)
		rx->state = SIW_RX_TRAILER;
	return length;
}

static u32 siw_rx_trailer(struct siw_conn *conn, const u8 *data, u32 length)
{
	struct siw_rx *rx = &conn->rx;
	const struct ddp_header *header = &rx->control.header;
	const struct siw_rx_op *op = siw_rx_op(header);
	u32 padding = -rx->length % MPA_ALIGN;

	length = min(length, padding + MPA_CRC_SIZE - rx->have);
	if (conn->terms.crc)
		memcpy(rx->trailer + rx->have, data, length);
	rx->have += length;
	if (rx->have < padding + MPA_CRC_SIZE)
		return length;

	if (conn->terms.crc &&
	    ~crc32c(rx->crc, rx->trailer, padding) != get_unaligned_le32(rx->trailer + padding)) {
		rx->end = SIW_END_CRC;
		return 0;
	}

	rx->state = SIW_RX_HEADER;
	rx->have = 0;
	rx->heard = true;
	if (header->ddp & DDP_LAST)
		siw_count(conn->dev, SIW_RX_MESSAGES, 1);
	if (op->finish)
		rx->end = op->finish(conn, header);
	return length;
}

/**
 * siw_rx_feed() - parse the next bytes of the stream
 * @conn: whose queue pair is locked
 * @data: the bytes
 * @length: how many
 *
 * Return: how many were taken. Fewer than @length means that the parser waits for
 * a receive, or has halted. conn->rx.end is set if the connection must end now.
 */
u32 siw_rx_feed(struct siw_conn *conn, const u8 *data, u32 length)
{
	struct siw_rx *rx = &conn->rx;
	u32 taken = 0;

	lockdep_assert_held(&conn->qp->lock);

	if (unlikely(rx->state == SIW_RX_WAITING && !rx->end))
		rx->end = siw_rx_begin(conn);

	while (taken < length && !rx->end && rx->state < SIW_RX_WAITING) {
		if (rx->state == SIW_RX_HEADER)
			taken += siw_rx_header(conn, data + taken, length - taken);
		if (rx->state == SIW_RX_PAYLOAD && !rx->end)
			taken += siw_rx_payload(conn, data + taken, length - taken);
		if (rx->state == SIW_RX_TRAILER)
			taken += siw_rx_trailer(conn, data + taken, length - taken);
	}

	/* A short or damaged FPDU has no header worth quoting. */
	if (unlikely(rx->end) && rx->end != SIW_END_BAD_LENGTH && rx->end != SIW_END_CRC &&
	    rx->end != SIW_END_LOCAL_REQUEST)
		conn->culprit = &rx->control;
	return taken;
}
