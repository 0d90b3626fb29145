// SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
/* The memory of rings, and its mapping into processes. */
#include <linux/cred.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/vmalloc.h>
#include <rdma/uverbs_ioctl.h>

#include "context.h"
#include "ring.h"

/* Providers that are already shipped have these built in. */
static_assert(sizeof(struct siw_sge) == 16);
static_assert(offsetof(struct siw_sge, length) == 8);
static_assert(offsetof(struct siw_sge, lkey) == 12);
static_assert(sizeof(struct siw_sqe) == 120);
static_assert(offsetof(struct siw_sqe, flags) == 8);
static_assert(offsetof(struct siw_sqe, num_sge) == 10);
static_assert(offsetof(struct siw_sqe, opcode) == 11);
static_assert(offsetof(struct siw_sqe, rkey) == 12);
static_assert(offsetof(struct siw_sqe, raddr) == 16);
static_assert(offsetof(struct siw_sqe, sge) == 24);
static_assert(sizeof(struct siw_rqe) == 112);
static_assert(offsetof(struct siw_rqe, flags) == 8);
static_assert(offsetof(struct siw_rqe, num_sge) == 10);
static_assert(offsetof(struct siw_rqe, sge) == 16);
static_assert(sizeof(struct siw_cqe) == 32);
static_assert(offsetof(struct siw_cqe, flags) == 8);
static_assert(offsetof(struct siw_cqe, opcode) == 9);
static_assert(offsetof(struct siw_cqe, status) == 10);
static_assert(offsetof(struct siw_cqe, bytes) == 12);
static_assert(offsetof(struct siw_cqe, imm_data) == 16);
static_assert(offsetof(struct siw_cqe, qp_id) == 24);
static_assert(sizeof(struct siw_cq_ctrl) == 8);
static_assert(sizeof(struct siw_sq_ctrl) == 8);
static_assert(sizeof(struct siw_sqe_tail) == 8);
static_assert(sizeof(union siw_operands) == sizeof(struct siw_sge));

/* A client picks the size, so a failure is no news for the log. */
#define SIW_RING_GFP	(GFP_KERNEL_ACCOUNT | __GFP_ZERO | __GFP_NOWARN)

struct siw_ring_map {
	struct rdma_user_mmap_entry entry;
	void *memory;
	struct mm_struct *mm;
	kuid_t owner;
	unsigned long pages;
};

static void siw_ring_map_free(struct siw_ring_map *map)
{
	vfree(map->memory);
	atomic64_sub(map->pages, &map->mm->pinned_vm);
	mmdrop(map->mm);
	kfree(map);
}

/* A ring counts against RLIMIT_MEMLOCK, as it does when an adapter pins it. */
static int siw_ring_create_mapped(struct siw_ring *ring, size_t bytes, struct ib_udata *udata)
{
	struct siw_ucontext *context =
		rdma_udata_to_drv_context(udata, struct siw_ucontext, ibucontext);
	struct siw_ring_map *map;
	int err = -ENOMEM;
	u64 pinned;

	map = kzalloc_obj(*map);
	if (!map)
		return -ENOMEM;

	map->mm = current->mm;
	mmgrab(map->mm);
	map->owner = current_euid();
	map->pages = PFN_UP(bytes);
	pinned = atomic64_add_return(map->pages, &map->mm->pinned_vm);
	if (pinned <= PFN_DOWN(rlimit(RLIMIT_MEMLOCK)) || capable(CAP_IPC_LOCK))
		map->memory = __vmalloc(PAGE_ALIGN(bytes), SIW_RING_GFP);
	if (map->memory)
		err = rdma_user_mmap_entry_insert_range(&context->ibucontext, &map->entry, bytes,
							PFN_DOWN(SIW_INVAL_UOBJ_KEY) + 1,
							U32_MAX);
	if (err) {
		siw_ring_map_free(map);
		return err;
	}

	ring->map = map;
	ring->entries = map->memory;
	return 0;
}

/**
 * siw_ring_create() - allocate a zeroed ring
 * @ring: zeroed; siw_ring_destroy() may be called on it even after a failure
 * @entries: at least this many, which the caller has bounded
 * @stride: bytes per entry
 * @trailer: bytes behind the last entry
 * @udata: the command of the process that will map it, or NULL
 *
 * Return: 0 or a negative error number.
 */
int siw_ring_create(struct siw_ring *ring, u32 entries, u32 stride, size_t trailer,
		    struct ib_udata *udata)
{
	size_t bytes;

	ring->size = roundup_pow_of_two(max(entries, 1U));
	ring->stride = stride;
	bytes = (size_t)ring->size * stride + trailer;
	if (udata)
		return siw_ring_create_mapped(ring, bytes, udata);

	ring->entries = kvmalloc(bytes, SIW_RING_GFP);
	return ring->entries ? 0 : -ENOMEM;
}

void siw_ring_destroy(struct siw_ring *ring)
{
	if (ring->map)
		rdma_user_mmap_entry_remove(&ring->map->entry);
	else
		kvfree(ring->entries);
}

u64 siw_ring_key(const struct siw_ring *ring)
{
	return ring->map ? rdma_user_mmap_get_offset(&ring->map->entry) : 0;
}

/* Was it made by the calling process, or by another of the same user? */
bool siw_ring_is_callers(const struct siw_ring *ring)
{
	const struct siw_ring_map *map = ring->map;

	return map && (map->mm == current->mm || uid_eq(map->owner, current_euid()));
}

int siw_ring_mmap(struct ib_ucontext *ibucontext, struct vm_area_struct *vma)
{
	struct rdma_user_mmap_entry *entry = rdma_user_mmap_entry_get(ibucontext, vma);
	struct siw_ring_map *map;
	int err = 0;

	if (!entry)
		return -EINVAL;

	map = container_of(entry, struct siw_ring_map, entry);
	vm_flags_set(vma, VM_DONTEXPAND | VM_DONTDUMP);
	for (size_t at = 0; at < PFN_PHYS(map->pages) && !err; at += PAGE_SIZE)
		err = vm_insert_page(vma, vma->vm_start + at, vmalloc_to_page(map->memory + at));
	rdma_user_mmap_entry_put(entry);
	return err;
}

void siw_ring_mmap_free(struct rdma_user_mmap_entry *entry)
{
	siw_ring_map_free(container_of(entry, struct siw_ring_map, entry));
}
