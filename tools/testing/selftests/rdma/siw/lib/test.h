/* SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause */
/*
 * The case runner. Each case runs in a child of its own, with a deadline, and
 * ends at its first failed check. The results are TAP.
 *
 * Arguments name the cases to run, as "case" or "case.variant". Environment:
 *   SIW_SLOW=1      also run the slow cases
 *   SIW_PATIENCE=N  seconds to wait for any one thing (15 by default)
 *   SIW_LIB=DIR     where launch.sh is, if not in ../lib beside the program
 */
#ifndef LIB_TEST_H
#define LIB_TEST_H

#include <errno.h>
#include <linux/types.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <stdnoreturn.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "kselftest.h"

#define KIB 1024UL
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

struct test_case {
	const char *name;
	void (*run)(void);
	/* Or one run for each of @count variants, named by @variant_name. */
	void (*run_variant)(int variant);
	const char *(*variant_name)(int variant);
	int count;
	/* The case runs only if named or with SIW_SLOW=1, and its timeouts are 20 times longer. */
	bool slow;
	/* If set, returns why the case cannot run on this machine, or NULL. */
	const char *(*skip_reason)(void);
};

/* Table entries: CASE() runs fn() once, and CASES() runs fn(i) for each of @n variants. */
#define CASE(fn, ...) { .name = #fn, .run = (fn), __VA_ARGS__ }
#define CASES(fn, namer, n, ...) \
	{ .name = #fn, .run_variant = (fn), .variant_name = (namer), .count = (n), __VA_ARGS__ }

/*
 * The first call of a test that has no script. Runs the program again for each link
 * type and provider in @matrix (see matrix.sh), after the shell function @setup has
 * made the links. Returns only in those runs, or when another test's script calls it.
 */
void runs_on(const char *matrix, const char *setup, char **argv);

int test_main(const struct test_case *cases, int count, int argc, char **argv);

noreturn void fail_case(void);

/* Skips the running case unless @reason is NULL. Use it to skip only some variants. */
void skip_if(const char *reason);

#define note(fmt, ...) ksft_print_msg(fmt "\n", ##__VA_ARGS__)
#define fail(...) (note(__VA_ARGS__), fail_case())

void check_true(bool ok, const char *text, const char *file, int line);
void check_equal(long long got, long long want, const char *text, const char *file, int line);

#define CHECK(cond) check_true(cond, #cond, __FILE__, __LINE__)
#define CHECK_EQ(got, want) check_equal(got, want, #got, __FILE__, __LINE__)

/* Calls @undo after the case has passed, in reverse order of defer(). @undo may fail the case. */
void defer(void (*undo)(void *object), void *object);

/*
 * Runs one round of a case, then the clean-up that the round deferred. A failure prints
 * @name. Objects that are created on first use, such as a host's PD or the listener, must
 * already exist.
 */
void run_round(void (*round)(int number), int number, const char *name);

/* Zeroed memory that lasts until the case ends. */
void *zalloc(size_t size);
/* Returns a formatted string that is freed when the case ends. */
char *format_str(const char *format, ...);

/* For polling: "struct wait w = {}; while (!done() && keep_waiting(&w));" */
struct wait {
	long slept_us;
	time_t deadline;
};

/* The monotonic clock, in seconds. */
double now_s(void);
int wait_timeout_s(void);
/* Sleeps briefly, and returns false once the timeout has passed. */
bool keep_waiting(struct wait *wait);
bool wait_readable(int fd);
bool is_readable(int fd);

/* Sleeps for 100 ms, before a check that something did not happen. */
void grace_sleep(void);

/* Moves the calling thread to @cpu, and keeps it there. */
void run_on_cpu(int cpu);

/* A generator that gives the same numbers for the same seed everywhere. */
void random_seed(__u64 seed);
__u64 random_below(__u64 limit);
void random_fill(void *mem, size_t len);

#endif
