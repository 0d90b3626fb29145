// SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
/*
 * The tx batch, which is the sender's only copy of the data. FPDUs are built whole, in pages
 * that TCP then takes by reference. So the CRC covers the very bytes that are sent, a full
 * socket keeps no hold on a ULP's memory, and no FPDU is ever left incomplete.
 *
 * The pages belong to the CPU, so an idle connection has none. Each CPU fills its pages in
 * turn, and reuses a page if TCP has released it by then.
 */
#include <linux/local_lock.h>
#include <net/tcp.h>

#include "device.h"
#include "tx_batch.h"

#define SIW_TX_BATCH_SMALL	SZ_2K
#define SIW_TX_BATCH_PAGES	16	/* of 32 KiB at most, for each CPU that has sent */

struct siw_tx_batch_cpu {
	local_lock_t lock;
	u32 turn;		/* the index of the page that is being filled */
	struct page_frag frags[SIW_TX_BATCH_PAGES];
};

static DEFINE_PER_CPU(struct siw_tx_batch_cpu, siw_tx_batch_cpu) = {
	.lock = INIT_LOCAL_LOCK(lock),
};

/* Add the open fragment, if any, to the batch, and give the rest of its page back to the CPU. */
void siw_tx_batch_close_frag(struct siw_tx_batch *batch)
{
	struct bio_vec *bvec = &batch->frags[batch->count];

	if (!batch->source)
		return;

	bvec->bv_len -= batch->limit - batch->next;
	local_lock_nested_bh(&siw_tx_batch_cpu.lock);
	if (likely(batch->source->page == bvec->bv_page))
		batch->source->offset = bvec->bv_offset + bvec->bv_len;
	local_unlock_nested_bh(&siw_tx_batch_cpu.lock);

	if (bvec->bv_len)
		batch->count++;
	else
		put_page(bvec->bv_page);
	batch->source = NULL;
	batch->next = NULL;
	batch->limit = NULL;
}

/*
 * Open a fragment that has room for @size bytes, which is PAGE_SIZE at most. It takes all the
 * rest of a page until it is closed, and bottom halves must stay disabled until then.
 *
 * Return 0, -ENOMEM, or -ENOSPC if the batch must be sent first.
 */
int siw_tx_batch_grow(struct siw_tx_batch *batch, u32 size, gfp_t gfp)
{
	struct siw_tx_batch_cpu *cpu;
	struct page_frag *frag;

	siw_tx_batch_close_frag(batch);
	if (batch->count == SIW_TX_BATCH_FRAGS)
		return -ENOSPC;

	guard(local_lock_nested_bh)(&siw_tx_batch_cpu.lock);

	cpu = this_cpu_ptr(&siw_tx_batch_cpu);
	frag = &cpu->frags[cpu->turn];
	if (frag->offset + size > frag->size) {
		cpu->turn = (cpu->turn + 1) % SIW_TX_BATCH_PAGES;
		frag = &cpu->frags[cpu->turn];
	}
	if (!siw_tx_page_refill(size, frag, gfp))
		return -ENOMEM;

	get_page(frag->page);
	bvec_set_page(&batch->frags[batch->count], frag->page, frag->size - frag->offset,
		      frag->offset);
	batch->source = frag;
	batch->next = page_address(frag->page) + frag->offset;
	batch->limit = page_address(frag->page) + frag->size;
	frag->offset = frag->size;
	return 0;
}

/* Return the number of bytes in closed fragments that TCP has yet to take. */
u32 siw_tx_batch_size(const struct siw_tx_batch *batch)
{
	u32 size = 0;

	for (u32 i = batch->first; i < batch->count; i++)
		size += batch->frags[i].bv_len;
	return size;
}

/*
 * Pass TCP as much of the batch as it takes in one call. The socket is locked. Return 0,
 * -EAGAIN if some of the batch is left, or TCP's error.
 */
int siw_tx_batch_send(struct siw_tx_batch *batch, struct sock *sk, unsigned int flags)
{
	struct msghdr msg = { .msg_flags = flags | MSG_DONTWAIT | MSG_NOSIGNAL };
	u32 size = siw_tx_batch_size(batch);
	int sent;

	if (!size)
		return 0;

	/*
	 * A socket is charged for bytes, but a reference keeps a whole page. So
	 * that a peer which stops reading cannot pin a page for every few bytes,
	 * TCP copies small batches once its queue builds up.
	 */
	if (size >= SIW_TX_BATCH_SMALL || sk->sk_wmem_queued < SIW_TX_BATCH_SMALL)
		msg.msg_flags |= MSG_SPLICE_PAGES | MSG_NO_SHARED_FRAGS;

	iov_iter_bvec(&msg.msg_iter, ITER_SOURCE, batch->frags + batch->first,
		      batch->count - batch->first, size);
	sent = tcp_sendmsg_locked(sk, &msg, size);
	if (sent < 0)
		return sent;
	if (sent == size) {
		siw_tx_batch_drop(batch);
		return 0;
	}

	for (;; batch->first++) {
		struct bio_vec *frag = &batch->frags[batch->first];

		if (sent < frag->bv_len) {
			frag->bv_offset += sent;
			frag->bv_len -= sent;
			return -EAGAIN;
		}
		sent -= frag->bv_len;
		put_page(frag->bv_page);
	}
}

void siw_tx_batch_drop(struct siw_tx_batch *batch)
{
	for (u32 i = batch->first; i < batch->count; i++)
		put_page(batch->frags[i].bv_page);
	batch->first = 0;
	batch->count = 0;
}

/* Free the per-CPU pages when the module unloads. */
void siw_tx_batch_exit(void)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		struct page_frag *frags = per_cpu_ptr(&siw_tx_batch_cpu, cpu)->frags;

		for (int i = 0; i < SIW_TX_BATCH_PAGES; i++)
			if (frags[i].page)
				put_page(frags[i].page);
	}
}
