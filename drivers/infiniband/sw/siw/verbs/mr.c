// SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
/* Creating and destroying memory regions. key.c uses them. */
#include <linux/bitfield.h>
#include <linux/random.h>
#include <rdma/ib_umem.h>

#include "context.h"
#include "mr.h"

#define SIW_ACCESS_KNOWN						\
	(IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE |		\
	 IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_ATOMIC |		\
	 IB_ACCESS_MW_BIND | IB_ZERO_BASED | IB_ACCESS_HUGETLB |	\
	 IB_ACCESS_OPTIONAL)

/* At most one index in 16 is taken, so this many tries do not all fail. */
#define SIW_KEY_TRIES	32

/* Make a region that has a key, but grants nothing yet. */
static struct siw_mr *siw_mr_create(struct ib_pd *ibpd, size_t pages)
{
	struct siw_device *dev = to_siw_device(ibpd->device);
	struct siw_mr *mr;
	int err;

	err = siw_object_add(dev, SIW_OBJECT_MR);
	if (err)
		return ERR_PTR(err);

	err = -ENOMEM;
	mr = kvzalloc(struct_size(mr, pages, pages), GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!mr)
		goto remove;
	mr->pd = ibpd;
	rwlock_init(&mr->lock);

	for (int i = 0; i < SIW_KEY_TRIES; i++) {
		mr->ibmr.lkey = get_random_u32_above(U8_MAX);
		mr->ibmr.rkey = mr->ibmr.lkey;
		mr->index = FIELD_GET(SIW_KEY_INDEX, mr->ibmr.lkey);
		err = rhashtable_lookup_insert_fast(&dev->mrs, &mr->node, siw_mr_table);
		if (!err)
			return mr;
		if (err == -ENOMEM)
			break;
	}
	kvfree(mr);
remove:
	siw_object_remove(dev, SIW_OBJECT_MR);
	return ERR_PTR(err);
}

static void siw_mr_set_key(struct siw_mr *mr, u32 key)
{
	/* Turn new readers away first, so that they cannot starve the writer. */
	WRITE_ONCE(mr->key, 0);
	write_lock_bh(&mr->lock);
	WRITE_ONCE(mr->key, key);
	write_unlock_bh(&mr->lock);
}

struct ib_mr *siw_reg_user_mr(struct ib_pd *ibpd, u64 start, u64 length, u64 iova, int access,
			      struct ib_dmah *dmah, struct ib_udata *udata)
{
	struct siw_uresp_reg_mr response = {};
	struct sg_page_iter iter;
	struct ib_umem *umem;
	struct siw_mr *mr;
	size_t pages = 0;
	int err;

	if (dmah || (access & ~SIW_ACCESS_KNOWN))
		return ERR_PTR(-EOPNOTSUPP);
	if (access & IB_ZERO_BASED)
		iova = 0;
	if (start > ULONG_MAX || length > LONG_MAX || length > U64_MAX - iova)
		return ERR_PTR(-EINVAL);

	umem = ib_umem_get_va(ibpd->device, start, length, access);
	if (IS_ERR(umem))
		return ERR_CAST(umem);

	mr = siw_mr_create(ibpd, PFN_UP(offset_in_page(start) + length));
	if (IS_ERR(mr)) {
		ib_umem_release(umem);
		return ERR_CAST(mr);
	}

	for_each_sgtable_page(&umem->sgt_append.sgt, &iter, 0)
		mr->pages[pages++] = page_address(sg_page_iter_page(&iter));
	mr->umem = umem;
	mr->access = access;
	mr->page_shift = PAGE_SHIFT;
	mr->first_offset = offset_in_page(start);
	mr->iova = iova;
	mr->length = length;

	response.stag = mr->ibmr.lkey;
	err = siw_respond(udata, &response, sizeof(response));
	if (err) {
		siw_dereg_mr(&mr->ibmr, udata);
		return ERR_PTR(err);
	}

	siw_mr_set_key(mr, mr->ibmr.lkey);
	return &mr->ibmr;
}

struct ib_mr *siw_get_dma_mr(struct ib_pd *ibpd, int access)
{
	struct siw_mr *mr;

	/* A peer would be free to name any address, mapped or not. */
	if (access & ~(IB_ACCESS_LOCAL_WRITE | IB_ACCESS_OPTIONAL))
		return ERR_PTR(-EOPNOTSUPP);

	mr = siw_mr_create(ibpd, 0);
	if (IS_ERR(mr))
		return ERR_CAST(mr);

	mr->dma = true;
	mr->access = access;
	mr->length = ULONG_MAX;
	siw_mr_set_key(mr, mr->ibmr.lkey);
	return &mr->ibmr;
}

struct ib_mr *siw_alloc_mr(struct ib_pd *ibpd, enum ib_mr_type type, u32 max_pages)
{
	struct siw_mr *mr;

	if (type != IB_MR_TYPE_MEM_REG)
		return ERR_PTR(-EOPNOTSUPP);
	if (!max_pages || max_pages > SIW_MAX_FAST_REG_PAGES)
		return ERR_PTR(-EINVAL);

	mr = siw_mr_create(ibpd, 2 * max_pages);
	if (IS_ERR(mr))
		return ERR_CAST(mr);

	mr->max_pages = max_pages;
	return &mr->ibmr;
}

static int siw_mr_prepare_page(struct ib_mr *ibmr, u64 address)
{
	struct siw_mr *mr = to_siw_mr(ibmr);

	if (mr->prepared_pages == mr->max_pages)
		return -ENOMEM;

	mr->pages[mr->max_pages + mr->prepared_pages++] = ib_virt_dma_to_ptr(address);
	return 0;
}

int siw_map_mr_sg(struct ib_mr *ibmr, struct scatterlist *sg, int count, unsigned int *offset)
{
	struct siw_mr *mr = to_siw_mr(ibmr);
	int mapped;

	if (!is_power_of_2(ibmr->page_size) ||
	    !(ibmr->page_size & ibmr->device->attrs.page_size_cap))
		return -EINVAL;

	mr->prepared_pages = 0;
	mapped = ib_sg_to_pages(ibmr, sg, count, offset, siw_mr_prepare_page);

	/* Clients send the iova to their peers, and so far it is a kernel address. */
	ibmr->iova &= ibmr->page_size - 1;
	mr->prepared_offset = ibmr->iova;
	return mapped;
}

int siw_dereg_mr(struct ib_mr *ibmr, struct ib_udata *udata)
{
	struct siw_mr *mr = to_siw_mr(ibmr);
	struct siw_device *dev = to_siw_device(mr->pd->device);

	rhashtable_remove_fast(&dev->mrs, &mr->node, siw_mr_table);
	siw_mr_set_key(mr, 0);
	ib_umem_release(mr->umem);
	kvfree_rcu(mr, rcu);
	siw_object_remove(dev, SIW_OBJECT_MR);
	return 0;
}
