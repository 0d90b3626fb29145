// SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
/*
 * Where packets start in a transport's transmit pages.
 *
 * AMD's Zen 3 copies about 30 times slower when the destination is 1 to 31 bytes further into its
 * page than the source is. A header at the start of a page would put the payload from every
 * page-aligned buffer just there, so the start stays unused.
 */
#include <net/sock.h>

#include "transport.h"

/* Whole cache lines, but not a power of two, at which other buffers start. */
#define SIW_TX_PAGE_GAP	192

bool siw_tx_page_refill(u32 size, struct page_frag *frag, gfp_t gfp)
{
	if (!skb_page_frag_refill(size, frag, gfp))
		return false;
	if (!frag->offset && SIW_TX_PAGE_GAP + size <= frag->size)
		frag->offset = SIW_TX_PAGE_GAP;
	return true;
}
