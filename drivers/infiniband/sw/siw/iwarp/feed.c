// SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
/* Hands the bytes of an skb to the parser, where they lie. */
#include "conn.h"
#include "feed.h"

/* The part of an skb that is yet to be parsed. */
struct siw_feed {
	read_descriptor_t *desc;
	u32 skip;
	u32 left;
};

static bool siw_feed_bytes(struct siw_feed *feed, const u8 *data, u32 size)
{
	u32 fed;

	if (feed->skip >= size) {
		feed->skip -= size;
		return true;
	}

	size = min(size - feed->skip, feed->left);
	fed = siw_rx_feed(feed->desc->arg.data, data + feed->skip, size);
	feed->skip = 0;
	feed->left -= fed;
	return fed == size && feed->left;
}

/* Unlike skb_seq_read(), this joins fragments that follow each other in memory. */
static bool siw_feed_skb(struct siw_feed *feed, const struct sk_buff *skb)
{
	const skb_frag_t *frag = skb_shinfo(skb)->frags, *end = frag + skb_shinfo(skb)->nr_frags;
	const u8 *data = skb->data;
	u32 size = skb_headlen(skb);
	const struct sk_buff *part;

	/* An interface may have put it where the CPU cannot read. */
	if (unlikely(!skb_frags_readable(skb))) {
		feed->desc->error = -EFAULT;
		return false;
	}

	for (; frag < end; size += skb_frag_size(frag++)) {
		if (skb_frag_address(frag) == data + size)
			continue;
		if (!siw_feed_bytes(feed, data, size))
			return false;
		data = skb_frag_address(frag);
		size = 0;
	}
	if (!siw_feed_bytes(feed, data, size))
		return false;

	skb_walk_frags(skb, part)
		if (!siw_feed_skb(feed, part))
			return false;
	return true;
}

/* For tcp_read_sock(), with the connection in @desc->arg.data. */
int siw_feed_actor(read_descriptor_t *desc, struct sk_buff *skb, unsigned int offset,
		   size_t length)
{
	u32 taken = min(length, desc->count);
	struct siw_feed feed = { desc, offset, taken };

	siw_feed_skb(&feed, skb);
	taken -= feed.left;
	desc->count -= taken;
	desc->written += taken;
	return taken;
}
