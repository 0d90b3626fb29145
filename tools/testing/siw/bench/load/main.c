// SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
/*
 * The benchmark's load generator. It holds both ends, never spins, and prints
 * the nanoseconds that one operation takes.
 */
#include <errno.h>
#include <getopt.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "load.h"

#define MIN_ROUNDS 4
#define MAX_MILLISECONDS 600000
#define GRACE_SECONDS 60

static const char usage[] =
	"usage: siw-load [OPTION]... verbs|tcp ADDRESS\n"
	"       siw-load [OPTION]... disk DEVICE   (overwrites DEVICE)\n"
	"  --op send|write|read  SENDs are echoed and count once each way [write]\n"
	"  --size BYTES          of one operation [64]\n"
	"  --list N              operations in one call; a disk's queue depth [1]\n"
	"  --window N            lists of WRITEs or READs in flight [1]\n"
	"  --qps N               queue pairs or TCP connections [1]\n"
	"  --ms N                length of the measurement [500]\n"
	"  --threads             a thread for each end, not one for both\n"
	"  --client-netns FILE, --server-netns FILE";

static struct job job = {
	.op = OP_WRITE, .size = 64, .list = 1, .window = 1, .qps = 1,
};

static const struct transport *transport;
static uint64_t milliseconds = 500;
static bool threads;

static uint64_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000ULL + time.tv_nsec;
}

/* No two words are alike, within a run or between runs. */
static void fill(char *buffer)
{
	size_t count = (buffer_bytes(&job) + 7) / 8;
	uint64_t *words = (uint64_t *)buffer;
	uint64_t word = now();

	for (size_t i = 0; i < count; i++) {
		word = word * 6364136223846793005ULL + 1;
		words[i] = word;
	}
}

static bool receives(enum side side)
{
	return job.op != (side == CLIENT ? OP_WRITE : OP_READ);
}

static void *serve(void *rounds)
{
	transport->run(&job, ONLY(SERVER), *(uint64_t *)rounds);
	return NULL;
}

static void run(uint64_t rounds)
{
	pthread_t server;

	if (!threads) {
		transport->run(&job, BOTH, rounds);
		return;
	}
	errno = pthread_create(&server, NULL, serve, &rounds);
	if (errno)
		err(1, "pthread_create");
	transport->run(&job, ONLY(CLIENT), rounds);
	pthread_join(server, NULL);
}

static uint64_t time_rounds(uint64_t rounds)
{
	uint64_t start = now();

	run(rounds);
	return now() - start;
}

/* Warms up, and returns how many rounds fill the measurement. */
static uint64_t warm_up(void)
{
	uint64_t budget = milliseconds * 1000000;
	uint64_t rounds = 1, elapsed;

	run(1);
	do {
		rounds *= 2;
		elapsed = time_rounds(rounds);
	} while (elapsed < budget / 8);
	rounds = rounds * budget / elapsed;
	return rounds < MIN_ROUNDS ? MIN_ROUNDS : rounds;
}

/* Times rounds that carry fresh data, and checks that it has all arrived. */
static uint64_t measure(uint64_t rounds)
{
	uint64_t elapsed;

	for (enum side side = CLIENT; side < SIDES; side++)
		if (receives(side))
			fill(job.end[other(side)].tx);
	if (transport->load)
		transport->load(&job);
	elapsed = time_rounds(rounds);
	if (transport->fetch)
		transport->fetch(&job);
	for (enum side side = CLIENT; side < SIDES; side++)
		if (receives(side) &&
		    memcmp(job.end[side].rx, job.end[other(side)].tx,
			   buffer_bytes(&job)))
			errx(1, "the data received is not the data sent");
	return elapsed;
}

static unsigned long count_for(const char *name, unsigned long limit)
{
	char *rest;
	unsigned long value = strtoul(optarg, &rest, 10);

	if (*rest || !value || value > limit)
		errx(2, "--%s takes a number from 1 to %lu", name, limit);
	return value;
}

static int choice(const char *word, const char *const *words)
{
	for (int i = 0; words[i]; i++)
		if (!strcmp(word, words[i]))
			return i;
	errx(2, "%s", usage);
}

static void take_option(int letter)
{
	static const char *const ops[] = { "send", "write", "read", NULL };

	switch (letter) {
	case 'o':
		job.op = choice(optarg, ops);
		break;
	case 's':
		job.size = count_for("size", MAX_BUFFER);
		break;
	case 'l':
		job.list = count_for("list", MAX_LIST);
		break;
	case 'w':
		job.window = count_for("window", MAX_WINDOW);
		break;
	case 'q':
		job.qps = count_for("qps", MAX_QPS);
		break;
	case 'm':
		milliseconds = count_for("ms", MAX_MILLISECONDS);
		break;
	case 't':
		threads = true;
		break;
	case 'C':
		job.end[CLIENT].netns = optarg;
		break;
	case 'S':
		job.end[SERVER].netns = optarg;
		break;
	default:
		errx(2, "%s", usage);
	}
}

static void parse(int argc, char **argv)
{
	static const char *const names[] = { "verbs", "tcp", "disk", NULL };
	static const struct transport *const transports[] = {
		&verbs_transport, &tcp_transport, &disk_transport,
	};
	static const struct option options[] = {
		{ "op", required_argument, NULL, 'o' },
		{ "size", required_argument, NULL, 's' },
		{ "list", required_argument, NULL, 'l' },
		{ "window", required_argument, NULL, 'w' },
		{ "qps", required_argument, NULL, 'q' },
		{ "ms", required_argument, NULL, 'm' },
		{ "threads", no_argument, NULL, 't' },
		{ "client-netns", required_argument, NULL, 'C' },
		{ "server-netns", required_argument, NULL, 'S' },
		{}
	};
	int letter;

	while ((letter = getopt_long(argc, argv, "", options, NULL)) != -1)
		take_option(letter);
	if (argc - optind != 2)
		errx(2, "%s", usage);
	transport = transports[choice(argv[optind], names)];
	job.target = argv[optind + 1];
	if (buffer_bytes(&job) > MAX_BUFFER)
		errx(2, "size * list * qps is over %lu bytes", MAX_BUFFER);
}

static char *new_buffer(void)
{
	void *buffer = mmap(NULL, buffer_bytes(&job), PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

	if (buffer == MAP_FAILED)
		err(1, "mmap");
	return buffer;
}

int main(int argc, char **argv)
{
	uint64_t rounds, operations;

	parse(argc, argv);
	for (enum side side = CLIENT; side < SIDES; side++) {
		job.end[side].tx = new_buffer();
		job.end[side].rx = new_buffer();
	}
	transport->open(&job);
	/* Waiting for a page of code would count as a stall. */
	must(mlockall(MCL_CURRENT), "mlockall");
	alarm(GRACE_SECONDS + milliseconds / 100);

	rounds = warm_up();
	operations = rounds * job.list * job.qps * (job.op == OP_SEND ? 2 : 1);
	printf("%.1f\n", (double)measure(rounds) / operations);
	return 0;
}
