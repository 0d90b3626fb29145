/* SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause */
#ifndef SIW_MR_H
#define SIW_MR_H

#include "siw.h"

/* A key is a random index, above eight bits that fast registration may choose. */
#define SIW_KEY_INDEX	GENMASK(31, 8)

struct ib_dmah;

struct siw_mr {
	struct ib_mr ibmr;
	const struct ib_pd *pd;
	struct ib_umem *umem;
	struct rcu_head rcu;
	struct rhash_head node;
	u32 index;
	u32 key;		/* 0 while it grants nothing */
	bool dma;		/* addresses are the kernel's own, and it has no pages */

	/* Read-held while bytes move. Nothing that waits nests inside it. */
	rwlock_t lock;
	u32 access;
	u32 page_shift;
	u32 first_offset;	/* of @iova, in the first page */
	u64 iova;
	u64 length;

	/*
	 * A region for fast registration has a second list of @max_pages
	 * behind the first, where its client prepares the next registration.
	 */
	u32 max_pages;
	u32 prepared_pages;
	u32 prepared_offset;
	void *pages[];
};

static inline u32 siw_mr_hash(const void *index, u32 size, u32 seed)
{
	return jhash_1word(*(const u32 *)index, seed);
}

static inline int siw_mr_differs(struct rhashtable_compare_arg *arg, const void *mr)
{
	return ((const struct siw_mr *)mr)->index != *(const u32 *)arg->key;
}

static const struct rhashtable_params siw_mr_table __maybe_unused = {
	.head_offset = offsetof(struct siw_mr, node),
	.key_offset = offsetof(struct siw_mr, index),
	.key_len = sizeof(u32),
	.hashfn = siw_mr_hash,
	.obj_cmpfn = siw_mr_differs,
	.automatic_shrinking = true,
};

static inline struct siw_mr *to_siw_mr(struct ib_mr *ibmr)
{
	return container_of(ibmr, struct siw_mr, ibmr);
}

struct ib_mr *siw_reg_user_mr(struct ib_pd *ibpd, u64 start, u64 length, u64 iova, int access,
			      struct ib_dmah *dmah, struct ib_udata *udata);
struct ib_mr *siw_get_dma_mr(struct ib_pd *ibpd, int access);
struct ib_mr *siw_alloc_mr(struct ib_pd *ibpd, enum ib_mr_type type, u32 max_pages);
int siw_map_mr_sg(struct ib_mr *ibmr, struct scatterlist *sg, int count, unsigned int *offset);
int siw_dereg_mr(struct ib_mr *ibmr, struct ib_udata *udata);

#endif /* SIW_MR_H */
