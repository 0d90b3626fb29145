// SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
/* The case runner, and its checks, deferred clean-up, waits and random numbers. */

#include <stdarg.h>
#include <execinfo.h>
#include <infiniband/verbs.h>
#include <libgen.h>
#include <link.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>

#include "test.h"

#define DEFAULT_TIMEOUT_S	15
#define SLOW_FACTOR		20
#define WAITS_PER_CASE		6
#define MAX_SLEEP_US		5000
#define GRACE_US		100000
#define MAX_DEFERRED		4096
#define MAX_FRAMES		16
#define MAX_REASON		128

static struct {
	void (*undo)(void *object);
	void *object;
} deferred[MAX_DEFERRED];
static int num_deferred;
static int timeout_s = DEFAULT_TIMEOUT_S;
static __u64 random_state;
static const char *round_name;
static int round_number;
/* Shared with the child that runs a case, which says here why it skipped. */
static char *skip_message;

/* Prints a command that names the lines which led here. */
static void note_callers(void)
{
	void *frames[MAX_FRAMES];
	int count = backtrace(frames, MAX_FRAMES);
	unsigned long base = _r_debug.r_map->l_addr;

	printf("# where: addr2line -sipfe %s", program_invocation_name);
	/* Leave out this function, and the three frames that start a program. */
	for (int i = 1; i < count - 3; i++)
		printf(" %#lx", (unsigned long)frames[i] - base - 1);
	printf("\n");
}

void fail_case(void)
{
	if (round_name)
		note("in round %d: %s", round_number, round_name);
	note_callers();
	exit(EXIT_FAILURE);
}

void skip_if(const char *reason)
{
	if (!reason)
		return;
	snprintf(skip_message, MAX_REASON, "%s", reason);
	exit(KSFT_SKIP);
}

void check_true(bool ok, const char *text, const char *file, int line)
{
	if (!ok)
		fail("%s:%d: not true: %s (errno: %m)", file, line, text);
}

void check_equal(long long got, long long want, const char *text, const char *file, int line)
{
	if (got != want)
		fail("%s:%d: %s is %lld (%#llx), not %lld (errno: %m)",
		     file, line, text, got, got, want);
}

void defer(void (*undo)(void *object), void *object)
{
	CHECK(num_deferred < MAX_DEFERRED);
	deferred[num_deferred].undo = undo;
	deferred[num_deferred++].object = object;
}

static void undo_down_to(int kept)
{
	while (num_deferred > kept) {
		num_deferred--;
		deferred[num_deferred].undo(deferred[num_deferred].object);
	}
}

void run_round(void (*round)(int number), int number, const char *name)
{
	int kept = num_deferred;

	round_name = name;
	round_number = number;
	round(number);
	undo_down_to(kept);
	round_name = NULL;
}

void *zalloc(size_t size)
{
	void *mem = calloc(1, size);

	CHECK(mem);
	defer(free, mem);
	return mem;
}

char *format_str(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	CHECK(vasprintf(&text, format, args) >= 0);
	va_end(args);
	defer(free, text);
	return text;
}

double now_s(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec + now.tv_nsec / 1e9;
}

int wait_timeout_s(void)
{
	return timeout_s;
}

bool keep_waiting(struct wait *wait)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	if (!wait->deadline)
		wait->deadline = now.tv_sec + timeout_s;
	wait->slept_us = MIN(2 * wait->slept_us + 100, MAX_SLEEP_US);
	usleep(wait->slept_us);
	return now.tv_sec <= wait->deadline;
}

void run_on_cpu(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	CHECK_EQ(sched_setaffinity(0, sizeof(set), &set), 0);
}

static bool poll_readable(int fd, int timeout_ms)
{
	struct pollfd pfd = { .fd = fd, .events = POLLIN };
	int ready = poll(&pfd, 1, timeout_ms);

	CHECK(ready >= 0);
	return ready;
}

bool wait_readable(int fd)
{
	return poll_readable(fd, timeout_s * 1000);
}

bool is_readable(int fd)
{
	return poll_readable(fd, 0);
}

void grace_sleep(void)
{
	usleep(GRACE_US);
}

void random_seed(__u64 seed)
{
	random_state = seed;
}

/* SplitMix64 */
static __u64 random_next(void)
{
	__u64 z = random_state += 0x9e3779b97f4a7c15ULL;

	z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9ULL;
	z = (z ^ (z >> 27)) * 0x94d049bb133111ebULL;
	return z ^ (z >> 31);
}

__u64 random_below(__u64 limit)
{
	return random_next() % limit;
}

void random_fill(void *mem, size_t len)
{
	__u8 *bytes = mem;
	__u64 word;

	for (; len >= sizeof(word); len -= sizeof(word), bytes += sizeof(word)) {
		word = random_next();
		memcpy(bytes, &word, sizeof(word));
	}
	word = random_next();
	memcpy(bytes, &word, len);
}

static void run_child(const struct test_case *tc, int variant)
{
	if (tc->slow)
		timeout_s *= SLOW_FACTOR;
	alarm(WAITS_PER_CASE * timeout_s);
	if (tc->run)
		tc->run();
	else
		tc->run_variant(variant);
	undo_down_to(0);
	exit(EXIT_SUCCESS);
}

static void run_and_report(const struct test_case *tc, int variant, const char *name)
{
	pid_t child = fork();
	int status;

	CHECK(child >= 0);
	if (!child)
		run_child(tc, variant);
	CHECK_EQ(waitpid(child, &status, 0), child);
	if (WIFSIGNALED(status))
		note("%s", WTERMSIG(status) == SIGALRM ? "the case's deadline passed" :
							 strsignal(WTERMSIG(status)));
	if (WIFEXITED(status) && WEXITSTATUS(status) == KSFT_SKIP && *skip_message)
		ksft_test_result_code(KSFT_SKIP, name, "%s", skip_message);
	else
		ksft_test_result(!status, "%s\n", name);
	*skip_message = '\0';
}

static bool is_selected(const struct test_case *tc, const char *full_name, char **names)
{
	if (!*names)
		return true;
	for (; *names; names++)
		if (!strcmp(*names, tc->name) || !strcmp(*names, full_name))
			return true;
	return false;
}

/* Runs the selected variants, or only counts them unless @run is set. */
static int run_cases(const struct test_case *cases, int count, char **names, bool run)
{
	bool run_slow = *names || !strcmp(getenv("SIW_SLOW") ?: "", "1");
	int number = 0;

	for (const struct test_case *tc = cases; tc < cases + count; tc++) {
		for (int variant = 0; variant < (tc->run ? 1 : tc->count); variant++) {
			const char *reason;
			char name[128];

			snprintf(name, sizeof(name), "%s%s%s", tc->name, tc->run ? "" : ".",
				 tc->run ? "" : tc->variant_name(variant));
			if (!is_selected(tc, name, names))
				continue;
			number++;
			if (!run)
				continue;
			reason = tc->skip_reason ? tc->skip_reason() : NULL;
			if (!reason && tc->slow && !run_slow)
				reason = "slow: set SIW_SLOW=1";
			if (reason)
				ksft_test_result_code(KSFT_SKIP, name, "%s", reason);
			else
				run_and_report(tc, variant, name);
		}
	}
	return number;
}

int test_main(const struct test_case *cases, int count, int argc, char **argv)
{
	const char *timeout = getenv("SIW_PATIENCE");
	char **names = argv + MIN(argc, 1);
	int planned = run_cases(cases, count, names, false);
	struct ibv_device **devices;

	ksft_print_header();
	if (timeout)
		timeout_s = atoi(timeout);
	if (timeout_s <= 0)
		ksft_exit_fail_msg("SIW_PATIENCE is not a count\n");
	if (!planned)
		ksft_exit_fail_msg("no such case\n");

	/* Load the providers once, and not in every child. */
	devices = ibv_get_device_list(NULL);
	CHECK(devices);
	ibv_free_device_list(devices);

	skip_message = mmap(NULL, MAX_REASON, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
			    -1, 0);
	CHECK(skip_message != MAP_FAILED);

	ksft_set_plan(planned);
	run_cases(cases, count, names, true);
	ksft_print_cnts();
	return ksft_get_fail_cnt() ? KSFT_FAIL : KSFT_PASS;
}

void runs_on(const char *matrix, const char *setup, char **argv)
{
	const char *lib = getenv("SIW_LIB");
	const char **command;
	char *program;
	int argc = 0;

	if (getenv("SIW_IN_SCRIPT"))
		return;
	program = realpath("/proc/self/exe", NULL);
	CHECK(program);
	if (!lib)
		lib = format_str("%s/../lib", dirname(format_str("%s", program)));

	while (argv[argc])
		argc++;
	command = zalloc((argc + 4) * sizeof(*command));
	command[0] = format_str("%s/launch.sh", lib);
	command[1] = matrix;
	command[2] = setup;
	command[3] = program;
	for (int i = 1; i < argc; i++)
		command[3 + i] = argv[i];
	execv(command[0], (char **)command);
	ksft_exit_fail_perror(command[0]);
}
