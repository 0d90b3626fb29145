// SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
/* Direct I/O at a constant queue depth. The disk stands for the server. */
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "load.h"

static aio_context_t context;
static int disk;

static void disk_open(const struct job *job)
{
	if (job->op == OP_SEND || job->qps != 1)
		errx(2, "a disk takes reads or writes, on one queue");
	disk = must(open(job->target, O_RDWR | O_DIRECT | O_EXCL), job->target);
	must(syscall(SYS_io_setup, job->list, &context), "io_setup");
}

/* Each slot of the queue has a block of its own, too far apart to be merged. */
static void transfer(const struct job *job, int opcode, char *buffer,
		     uint64_t rounds)
{
	uint64_t unfinished = rounds * job->list;
	uint64_t unsent = unfinished - job->list;
	struct iocb slots[MAX_LIST], *ready[MAX_LIST];
	struct io_event events[MAX_LIST];
	long count = job->list;

	for (long i = 0; i < count; i++) {
		slots[i] = (struct iocb){
			.aio_data = i,
			.aio_lio_opcode = opcode,
			.aio_fildes = disk,
			.aio_buf = (uintptr_t)(buffer + i * job->size),
			.aio_nbytes = job->size,
			.aio_offset = 2 * i * job->size,
		};
		ready[i] = &slots[i];
	}
	while (unfinished) {
		long done;

		for (long i = 0; i < count;)
			i += must(syscall(SYS_io_submit, context, count - i,
					  ready + i), "io_submit");
		done = must(syscall(SYS_io_getevents, context, 1L,
				    (long)job->list, events, NULL),
			    "io_getevents");
		for (long i = 0; i < done; i++) {
			if (events[i].res != (int64_t)job->size)
				errx(1, "an I/O returned %lld",
				     (long long)events[i].res);
			ready[i] = &slots[events[i].data];
		}
		count = (uint64_t)done < unsent ? (uint64_t)done : unsent;
		unsent -= count;
		unfinished -= done;
	}
}

static void disk_load(const struct job *job)
{
	if (job->op == OP_READ)
		transfer(job, IOCB_CMD_PWRITE, job->end[SERVER].tx, 1);
}

static void disk_run(const struct job *job, unsigned int ends, uint64_t rounds)
{
	if (!(ends & ONLY(CLIENT)))
		return;
	if (job->op == OP_READ)
		transfer(job, IOCB_CMD_PREAD, job->end[CLIENT].rx, rounds);
	else
		transfer(job, IOCB_CMD_PWRITE, job->end[CLIENT].tx, rounds);
}

static void disk_fetch(const struct job *job)
{
	if (job->op == OP_WRITE)
		transfer(job, IOCB_CMD_PREAD, job->end[SERVER].rx, 1);
}

const struct transport disk_transport = {
	.open = disk_open,
	.load = disk_load,
	.run = disk_run,
	.fetch = disk_fetch,
};
