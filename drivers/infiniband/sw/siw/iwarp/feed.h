/* SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause */
#ifndef SIW_FEED_H
#define SIW_FEED_H

#include <linux/skbuff.h>

int siw_feed_actor(read_descriptor_t *desc, struct sk_buff *skb, unsigned int offset,
		   size_t length);

#endif /* SIW_FEED_H */
