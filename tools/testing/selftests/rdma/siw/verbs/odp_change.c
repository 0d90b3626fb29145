// SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
/*
 * On-demand paging while mappings change under a transfer. No byte may reach a page that the
 * region no longer has, and no byte may be lost. The pairs are direct, so that on iWARP too a
 * WRITE completes only once it is placed.
 */

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "paging.h"

#define PIPE_PAGES	16	/* what a pipe holds by default */
#define IN_FLIGHT	8
#define MAX_PAUSE_US	300
#define SLICED_PAGES	48
#define PAGEMAP_PRESENT	0x8000000000000000

static struct buf *region;
static int region_fd;

static void use_anonymous_memory(void)
{
	map_zeroes(whole(region));
}

static void use_shared_memory(void)
{
	region_fd = memfd_create("region", 0);
	CHECK(region_fd >= 0);
	CHECK_EQ(ftruncate(region_fd, region->len), 0);
	map_file(whole(region), MAP_SHARED, region_fd, 0);
}

static void use_disk(void)
{
	region_fd = open_disk("SIW_DISK", O_RDWR | O_DIRECT);
	map_file(whole(region), MAP_SHARED, region_fd, 0);
}

static void unmap(void)
{
	unmap_pages(whole(region));
}

static void protect(void)
{
	CHECK_EQ(mprotect(region->mem, region->len, PROT_READ), 0);
	region->scratch = true;
}

static void move_away(void)
{
	void *to = mmap(NULL, region->len, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(mremap(region->mem, region->len, region->len,
		     MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP, to) == to);
}

static void dont_need(void)
{
	CHECK_EQ(madvise(region->mem, region->len, MADV_DONTNEED), 0);
}

static void punch_hole(void)
{
	CHECK_EQ(fallocate(region_fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, region->len),
		 0);
}

static void end_child(void *pid)
{
	CHECK_EQ(kill((intptr_t)pid, SIGKILL), 0);
	CHECK_EQ(waitpid((intptr_t)pid, NULL, 0), (intptr_t)pid);
}

/* The child keeps the old pages, and the region gets a copy of each when it is written. */
static void fork_child(void)
{
	intptr_t pid = fork();

	CHECK(pid >= 0);
	if (!pid) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		pause();
		_exit(EXIT_FAILURE);
	}
	defer(end_child, (void *)pid);
}

static void write_back(void)
{
	CHECK_EQ(msync(region->mem, region->len, MS_SYNC), 0);
}

static int absent_pages(struct span pages)
{
	int fd = open("/proc/self/pagemap", O_RDONLY), count = pages.len / PAGE, absent = 0;
	off_t first = (uintptr_t)(pages.buf->mem + pages.off) / PAGE;
	__u64 entries[SLICED_PAGES];

	CHECK(fd >= 0 && count <= SLICED_PAGES);
	CHECK_EQ(pread(fd, entries, count * sizeof(*entries), first * sizeof(*entries)),
		 count * sizeof(*entries));
	close(fd);
	while (count--)
		absent += !(entries[count] & PAGEMAP_PRESENT);
	return absent;
}

/*
 * Each CPU collects pages in batches on their way to the LRU lists. madvise() empties its own
 * CPU's batches, and skips the pages in those of the others.
 */
static void drain_lru_batches(void)
{
	void *unused = mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	cpu_set_t allowed;

	CHECK_EQ(sched_getaffinity(0, sizeof(allowed), &allowed), 0);
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		if (!CPU_ISSET(cpu, &allowed))
			continue;
		run_on_cpu(cpu);
		CHECK_EQ(madvise(unused, PAGE, MADV_COLD), 0);
	}
	CHECK_EQ(sched_setaffinity(0, sizeof(allowed), &allowed), 0);
	CHECK_EQ(munmap(unused, PAGE), 0);
}

/* A transfer may bring pages back at once, so demand only that some leave. */
static void page_out(void)
{
	struct wait wait = {};

	for (;;) {
		CHECK_EQ(madvise(region->mem, region->len, MADV_PAGEOUT), 0);
		if (absent_pages(whole(region)))
			return;
		CHECK(keep_waiting(&wait));
		drain_lru_batches();
	}
}

struct change {
	const char *name;
	void (*map)(void);
	void (*apply)(void);
	/* The region can no longer be written afterwards. */
	bool ends_access;
};

/* These take pages away from the region. */
static const struct change removals[] = {
	{ "munmap", .map = use_anonymous_memory, .apply = unmap, .ends_access = true },
	{ "mprotect", .map = use_anonymous_memory, .apply = protect, .ends_access = true },
	{ "mmap_over_file", .map = use_shared_memory, .apply = use_anonymous_memory },
	{ "mremap", .map = use_anonymous_memory, .apply = move_away },
	{ "dontneed", .map = use_anonymous_memory, .apply = dont_need },
	{ "punch_hole", .map = use_shared_memory, .apply = punch_hole },
	{ "fork", .map = use_anonymous_memory, .apply = fork_child },
};

/* These keep the region's contents. */
static const struct change moves[] = {
	{ "pageout", .map = use_anonymous_memory, .apply = page_out },
	{ "pageout_shared", .map = use_shared_memory, .apply = page_out },
	{ "dontneed_shared", .map = use_shared_memory, .apply = dont_need },
	{ "fork", .map = use_anonymous_memory, .apply = fork_child },
	{ "writeback", .map = use_disk, .apply = write_back },
};

static const char *removal_name(int variant)
{
	return removals[variant].name;
}

static const char *move_name(int variant)
{
	return moves[variant].name;
}

/* Returns a pipe that refers to the region's present pages, whatever becomes of the mapping. */
static int hold_pages(void)
{
	int fds[2];

	CHECK_EQ(pipe(fds), 0);
	CHECK_EQ(vmsplice(fds[1], &(struct iovec){ region->mem, region->len }, 1, 0), region->len);
	close(fds[1]);
	return fds[0];
}

/* Returns what the held pages contain now. */
static void *read_held_pages(int fd)
{
	void *contents = zalloc(region->len);

	CHECK_EQ(read(fd, contents, region->len), region->len);
	close(fd);
	return contents;
}

static void old_pages_stay_unchanged(int variant)
{
	const struct change *change = &removals[variant];
	const size_t len = PIPE_PAGES * PAGE;
	struct pair pair = direct_pair();
	struct buf *near = buf_new(CLIENT, len + IN_FLIGHT + 1);
	struct span cold = whole(paged_new(SERVER, PAGE));
	enum ibv_wc_status status = IBV_WC_SUCCESS;
	int early, late;
	void *at_change;

	region = paged_new(SERVER, len);
	change->map();
	transfer(pair.client, pair.server, IBV_WR_RDMA_WRITE, span(near, 0, len), whole(region));
	early = hold_pages();
	late = hold_pages();

	/* The first WRITE faults, so the others are still on their way when the posts return. */
	post_write(pair.client, 0, span(near, 0, cold.len), cold);
	model_copy(cold, span(near, 0, cold.len));
	for (int i = 1; i <= IN_FLIGHT; i++)
		post_write(pair.client, i, span(near, i, len), whole(region));
	usleep(random_below(MAX_PAUSE_US));
	change->apply();
	at_change = read_held_pages(early);

	post_write(pair.client, IN_FLIGHT + 1, span(near, IN_FLIGHT + 1, len), whole(region));
	model_copy(whole(region), span(near, IN_FLIGHT + 1, len));
	for (int i = 0; i <= IN_FLIGHT + 1; i++) {
		struct ibv_wc wc = next_wc(pair.client, pair.client->send_cq, i);

		/* On iWARP, the error goes to the oldest WRITE that has the refused address. */
		status = status ?: wc.status;
	}
	CHECK(!memcmp(read_held_pages(late), at_change, len));
	CHECK_EQ(status, change->ends_access ? IBV_WC_REM_ACCESS_ERR : IBV_WC_SUCCESS);
	buf_check(region);
}

/* The peer must not see a page that the region has lost, either. */
static void old_pages_stay_unread(int variant)
{
	const struct change *change = &removals[variant];
	struct span near = whole(buf_new(CLIENT, PIPE_PAGES * PAGE));
	struct pair pair = direct_pair();

	region = paged_new(SERVER, near.len);
	change->map();
	span_randomize(whole(region));
	transfer(pair.client, pair.server, IBV_WR_RDMA_READ, near, whole(region));
	change->apply();
	if (change->apply == unmap) {
		post_read(pair.client, 1, near, whole(region));
		expect_send_status(pair.client, 1, IBV_WC_REM_ACCESS_ERR);
		return;
	}

	CHECK_EQ(mprotect(region->mem, region->len, PROT_READ | PROT_WRITE), 0);
	span_randomize(whole(region));
	transfer(pair.client, pair.server, IBV_WR_RDMA_READ, near, whole(region));
}

static void expect_on_disk(void)
{
	void *contents = aligned_alloc(PAGE, region->len);

	CHECK(contents);
	defer(free, contents);
	write_back();
	CHECK_EQ(pread(region_fd, contents, region->len, 0), region->len);
	CHECK(!memcmp(contents, region->model, region->len));
}

/* Each round WRITEs another slice of every page, so no later WRITE makes up for a lost one. */
static void write_slices(const struct change *change, int rounds)
{
	struct buf *near = buf_new(CLIENT, SLICED_PAGES * PAGE);
	const size_t slice = PAGE / rounds;
	struct pair pair = direct_pair();

	region = paged_new(SERVER, near->len);
	change->map();
	for (int round = 0; round < rounds; round++) {
		for (int page = 0; page < SLICED_PAGES; page++) {
			size_t offset = page * PAGE + round * slice;

			post_write(pair.client, page, span(near, offset, slice),
				   span(region, offset, slice));
		}
		/* Odd rounds race with the change. Even ones let it find every page in use. */
		if (round % 2) {
			usleep(random_below(MAX_PAUSE_US));
			change->apply();
		}
		for (int page = 0; page < SLICED_PAGES; page++)
			expect_done(pair.client, page, IBV_WR_RDMA_WRITE);
		if (!(round % 2))
			change->apply();
	}
	model_copy(whole(region), whole(near));
	if (change->map == use_disk)
		expect_on_disk();
}

static void no_byte_is_lost(int variant)
{
	write_slices(&moves[variant], 8);
}

static void no_byte_is_lost_for_long(int variant)
{
	write_slices(&moves[variant], 256);
}

/* A WRITE cancels MADV_FREE, as a store does. The pages that it leaves out are discarded. */
static void write_after_free(void)
{
	struct buf *near = buf_new(CLIENT, SLICED_PAGES * PAGE);
	struct pair pair = direct_pair();
	struct span written, freed;

	region = paged_new(SERVER, near->len);
	written = span(region, 0, region->len / 2);
	freed = span(region, written.len, written.len);
	use_anonymous_memory();
	transfer(pair.client, pair.server, IBV_WR_RDMA_WRITE, whole(near), whole(region));

	drain_lru_batches();
	CHECK_EQ(madvise(region->mem, region->len, MADV_FREE), 0);
	transfer(pair.client, pair.server, IBV_WR_RDMA_WRITE, span(near, 1, written.len), written);
	drain_lru_batches();
	page_out();
	CHECK(memcmp(region->mem + freed.off, region->model + freed.off, freed.len));
	map_zeroes(freed);
}

/* The notifier drops its lock after every 512 pages. */
static void large_region(void)
{
	struct buf *near = buf_new(CLIENT, 520 * PAGE);
	struct pair pair = direct_pair();

	region = paged_new(SERVER, near->len);
	transfer(pair.client, pair.server, IBV_WR_RDMA_READ, whole(near), whole(region));
	use_anonymous_memory();
	transfer(pair.client, pair.server, IBV_WR_RDMA_READ, whole(near), whole(region));
}

static const struct test_case cases[] = {
	CASES(old_pages_stay_unchanged, removal_name, ARRAY_SIZE(removals)),
	CASES(old_pages_stay_unread, removal_name, ARRAY_SIZE(removals)),
	CASES(no_byte_is_lost, move_name, ARRAY_SIZE(moves)),
	CASES(no_byte_is_lost_for_long, move_name, ARRAY_SIZE(moves), .slow = true),
	CASE(write_after_free),
	CASE(large_region),
};

int main(int argc, char **argv)
{
	return test_main(cases, ARRAY_SIZE(cases), argc, argv);
}
