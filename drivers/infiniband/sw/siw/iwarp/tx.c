// SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
/* From requests and READ responses to a batch of FPDUs in the stage. */
#include "conn.h"

/* What a request or an FPDU costs of the budget, besides its bytes. */
#define SIW_TX_OVERHEAD		128
/* Less room than this is not worth an FPDU. A READ request fits. */
#define SIW_TX_MIN_ROOM		64
/* From this size on, a payload is worth a piece of the stage that is in line with it. */
#define SIW_TX_BULK		SZ_16K

static void siw_tx_charge(struct siw_tx *tx, u32 bytes)
{
	tx->budget -= min(tx->budget, bytes + SIW_TX_OVERHEAD);
}

static bool siw_tx_stop(struct siw_tx *tx, enum siw_tx_stop stop)
{
	tx->stop = stop;
	return false;
}

static bool siw_tx_fail(struct siw_tx *tx, enum siw_end end)
{
	tx->end = end;
	return siw_tx_stop(tx, SIW_TX_FAILED);
}

static void siw_tx_begin(struct siw_outgoing *out, struct siw_wqe *wqe, u32 length)
{
	out->active = true;
	out->response = false;
	out->wqe = wqe;
	out->data = NULL;
	out->length = length;
	out->offset = 0;
}

static void siw_tx_begin_read(struct siw_tx *tx, struct siw_wqe *wqe, u32 stag, u64 offset,
			      u32 length)
{
	struct rdmap_control *control = &tx->out.control;

	siw_header_untagged(&control->header, RDMAP_READ_REQUEST, 0, DDP_QUEUE_READ,
			    ++tx->read_msn);
	control->read = (struct rdmap_read) {
		.sink_stag = cpu_to_be32(SIW_PLAIN_STAG),
		.length = cpu_to_be32(length),
		.source_stag = cpu_to_be32(stag),
		.source_offset = cpu_to_be64(offset),
	};
	siw_tx_begin(&tx->out, wqe, sizeof(control->read));
	tx->out.data = &control->read;
	tx->reads++;
}

static void siw_tx_begin_wqe(struct siw_tx *tx, struct siw_wqe *wqe, const struct ib_pd *pd)
{
	static const u8 sends[2][2] = {
		{ RDMAP_SEND, RDMAP_SEND_INVALIDATE },
		{ RDMAP_SEND_SOLICITED, RDMAP_SEND_SOLICITED_INVALIDATE },
	};
	bool invalidate = wqe->opcode == SIW_OP_SEND_REMOTE_INV;
	bool solicited = wqe->flags & SIW_WQE_SOLICITED;
	struct siw_outgoing *out = &tx->out;

	if (siw_opcodes[wqe->opcode].reads) {
		siw_tx_begin_read(tx, wqe, wqe->rkey, wqe->raddr, wqe->length);
		wqe->sequence = tx->read_msn;
		return;
	}

	if (wqe->opcode == SIW_OP_WRITE) {
		siw_header_tagged(&out->control.header, RDMAP_WRITE, wqe->rkey, wqe->raddr);
	} else {
		wqe->sequence = ++tx->send_msn;
		siw_header_untagged(&out->control.header, sends[solicited][invalidate],
				    invalidate ? wqe->rkey : 0, DDP_QUEUE_SEND, wqe->sequence);
	}

	siw_tx_begin(out, wqe, wqe->length);
	if (wqe->flags & SIW_WQE_INLINE)
		out->data = wqe->sge;
	else
		out->buffer = (struct siw_buffer) { wqe->sge, pd, 0 };
}

/* Start on the next request, or carry it out if it is local. */
static bool siw_tx_next_request(struct siw_conn *conn)
{
	struct siw_qp *qp = conn->qp;
	struct siw_tx *tx = &conn->tx;
	struct siw_wqe *wqe = siw_sq_at(&qp->sq, tx->next);

	if (tx->next == qp->sq.active.head) {
		if (siw_sq_full(&qp->sq))
			return siw_tx_stop(tx, SIW_TX_STALLED);
		if (!siw_sq_take(qp))
			return siw_tx_stop(tx, SIW_TX_IDLE);
	}

	if ((wqe->flags & SIW_WQE_READ_FENCE) && tx->reads)
		return siw_tx_stop(tx, SIW_TX_STALLED);
	if (siw_opcodes[wqe->opcode].reads) {
		if (!conn->terms.ord)
			wqe->status = SIW_WC_LOC_QP_OP_ERR;
		else if (tx->reads >= conn->terms.ord)
			return siw_tx_stop(tx, SIW_TX_STALLED);
	}

	if (unlikely(!siw_sq_prepare(qp, wqe))) {
		/* Those before it get to finish. */
		if (tx->next != qp->sq.active.tail)
			return siw_tx_stop(tx, SIW_TX_STALLED);
		return siw_tx_fail(tx, SIW_END_LOCAL_REQUEST);
	}

	if (siw_opcodes[wqe->opcode].local) {
		tx->next++;
		siw_tx_charge(tx, 0);
	} else {
		siw_tx_begin_wqe(tx, wqe, qp->ibqp.pd);
	}
	return true;
}

static bool siw_tx_refuse_read(struct siw_conn *conn, enum siw_fault fault)
{
	const struct siw_read *read = siw_reads_at(&conn->reads, conn->reads.tail);
	struct rdmap_control *culprit = &conn->tx.out.control;

	siw_header_untagged(&culprit->header, RDMAP_READ_REQUEST, 0, DDP_QUEUE_READ,
			    conn->reads.tail + 1);
	culprit->header.length =
		cpu_to_be16(offsetofend(struct rdmap_control, read) - MPA_LENGTH_SIZE);
	culprit->read = (struct rdmap_read) {
		.sink_stag = cpu_to_be32(read->sink_stag),
		.sink_offset = cpu_to_be64(read->sink_offset),
		.length = cpu_to_be32(read->source.length),
		.source_stag = cpu_to_be32(read->source.lkey),
		.source_offset = cpu_to_be64(read->source.laddr),
	};
	conn->culprit = culprit;
	return siw_tx_fail(&conn->tx, SIW_END_READ_KEY + fault - SIW_FAULT_KEY);
}

static bool siw_tx_next_response(struct siw_conn *conn)
{
	const struct siw_read *read = siw_reads_at(&conn->reads, conn->reads.tail);
	struct siw_outgoing *out = &conn->tx.out;

	if (unlikely(read->fault))
		return siw_tx_refuse_read(conn, read->fault);

	siw_header_tagged(&out->control.header, RDMAP_READ_RESPONSE, read->sink_stag,
			  read->sink_offset);
	siw_tx_begin(out, NULL, read->source.length);
	out->response = true;
	out->buffer = (struct siw_buffer) {
		&read->source, conn->qp->ibqp.pd, IB_ACCESS_REMOTE_READ
	};
	return true;
}

static bool siw_tx_next_empty(struct siw_tx *tx)
{
	if (tx->owes_read) {
		tx->owes_read = false;
		siw_tx_begin_read(tx, NULL, SIW_PLAIN_STAG, 0, 0);
	} else {
		tx->owes_write = false;
		siw_header_tagged(&tx->out.control.header, RDMAP_WRITE, SIW_PLAIN_STAG, 0);
		siw_tx_begin(&tx->out, NULL, 0);
	}
	return true;
}

/* Responses and requests take turns, so that neither starves the other. */
static bool siw_tx_next_message(struct siw_conn *conn)
{
	bool owes_response = conn->reads.head != conn->reads.tail;
	struct siw_tx *tx = &conn->tx;

	if (unlikely(tx->owes_read || tx->owes_write))
		return siw_tx_next_empty(tx);
	if (owes_response && !tx->out.response)
		return siw_tx_next_response(conn);
	if (siw_tx_next_request(conn))
		return true;
	return owes_response && tx->stop != SIW_TX_FAILED && siw_tx_next_response(conn);
}

static void siw_tx_finish(struct siw_conn *conn)
{
	struct siw_outgoing *out = &conn->tx.out;

	out->active = false;
	if (out->response) {
		conn->reads.tail++;
	} else if (out->wqe) {
		out->wqe->reading = siw_opcodes[out->wqe->opcode].reads;
		conn->tx.next++;
		siw_qp_sent(conn->qp);
	} else {
		conn->rx.awaits_empty_response |= !!out->length;
		return;
	}
	siw_count(conn->dev, SIW_TX_MESSAGES, 1);
}

static bool siw_tx_grow(struct siw_tx *tx, u32 size)
{
	int err = siw_stage_grow(&tx->stage, size);

	return !err || siw_tx_stop(tx, err == -ENOMEM ? SIW_TX_NO_MEMORY : SIW_TX_FULL);
}

/* The size of the next FPDU, which would like to be @size, or 0 to stop. */
static u32 siw_tx_make_room(struct siw_tx *tx, u32 size, u32 header_size)
{
	const struct siw_outgoing *out = &tx->out;
	u32 least;

	size = min(size, tx->max_fpdu);
	if (tx->mss) {
		if (tx->segment_room < min(size, SIW_TX_MIN_ROOM))
			return siw_tx_stop(tx, SIW_TX_FULL);
		size = min(size, ALIGN_DOWN(tx->segment_room, MPA_ALIGN));
	}

	least = min(size, SIW_TX_MIN_ROOM);
	if (out->length >= SIW_TX_BULK && tx->max_fpdu >= SIW_TX_BULK && !tx->mss) {
		if (!siw_tx_grow(tx, least + SIW_STAGE_LINE))
			return 0;
		siw_stage_line_up(&tx->stage, out->buffer.sge->laddr + out->offset - header_size);
	} else if (siw_stage_room(&tx->stage) < least && !siw_tx_grow(tx, least)) {
		return 0;
	}
	return min(size, siw_stage_room(&tx->stage));
}

static bool siw_tx_segment(struct siw_conn *conn)
{
	struct siw_tx *tx = &conn->tx;
	struct siw_outgoing *out = &tx->out;
	u32 header_size = siw_header_size(&out->control.header);
	u32 left = out->length - out->offset;
	u32 size = siw_tx_make_room(tx, siw_fpdu_size(header_size + left), header_size);
	struct ddp_header *header = (void *)tx->stage.next;
	void *payload = tx->stage.next + header_size;
	enum siw_fault fault = SIW_FAULT_NONE;
	u32 length;

	if (!size)
		return false;
	length = min(left, size - header_size - MPA_CRC_SIZE);

	/* Even the shortest FPDU has room for the longer header. */
	*header = out->control.header;
	if (header->ddp & DDP_TAGGED)
		header->tagged_offset =
			cpu_to_be64(be64_to_cpu(header->tagged_offset) + out->offset);
	else
		header->offset = cpu_to_be32(out->offset);
	if (length < left)
		header->ddp &= ~DDP_LAST;

	if (out->data)
		memcpy(payload, out->data + out->offset, length);
	else
		fault = siw_key_copy(&conn->qp->grip, &out->buffer, out->offset, payload, length);
	if (unlikely(fault)) {
		if (out->response)
			return siw_tx_refuse_read(conn, fault);
		out->wqe->status = SIW_WC_LOC_PROT_ERR;
		return siw_tx_fail(tx, SIW_END_LOCAL_REQUEST);
	}

	size = siw_fpdu_seal(header, header_size + length, conn->terms.crc);
	tx->stage.next += size;
	siw_tx_charge(tx, size);
	siw_count(conn->dev, SIW_TX_BYTES, size);
	if (tx->mss)
		tx->segment_room = tx->segment_room - size ?: tx->mss;

	out->offset += length;
	if (length == left)
		siw_tx_finish(conn);
	return true;
}

/**
 * siw_tx_stage() - fill the empty stage, and say in conn->tx.stop why no more
 * @conn: whose queue pair is locked
 * @budget: stop at the first FPDU that reaches it; the rest is in conn->tx.budget
 * @mss: of the socket
 *
 * Nothing tells how large an FPDU another stack takes, so it gets ones that fit
 * a segment. With CRCs they also end where a segment does, as adapters like it,
 * and because some software misjudges a CRC that is split.
 */
void siw_tx_stage(struct siw_conn *conn, u32 budget, u32 mss)
{
	struct siw_tx *tx = &conn->tx;

	lockdep_assert_held(&conn->qp->lock);
	/* A region's lock nests in the stage's. */
	lockdep_assert(!conn->qp->grip.locked);

	mss = max(mss, SIW_TX_MIN_ROOM);
	tx->max_fpdu = conn->terms.siw ? conn->terms.max_fpdu : min(conn->terms.max_fpdu, mss);
	tx->max_fpdu = ALIGN_DOWN(tx->max_fpdu, MPA_ALIGN);
	tx->mss = conn->terms.crc && !conn->terms.siw ? mss : 0;
	tx->segment_room = mss;
	tx->budget = budget;

	siw_stage_begin(&tx->stage);
	while (tx->budget || siw_tx_stop(tx, SIW_TX_FULL))
		if (!(tx->out.active ? siw_tx_segment(conn) : siw_tx_next_message(conn)))
			break;
	siw_stage_end(&tx->stage);
}
