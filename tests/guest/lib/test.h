/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Cases, checks and a side channel, for programs that every node runs.
 *
 * Each case is a process of its own, so it frees nothing, ends at its first
 * failed check, and may wait without a limit: the runner has one.
 */
#ifndef GUEST_TEST_H
#define GUEST_TEST_H

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

struct test_case {
	const char *name;
	void (*run)(void);
};

/*
 * Runs the cases that scripts/test was asked for, and prints "ok GROUP/NAME" or
 * "not ok GROUP/NAME" for each.  If there is a @partner, node 1 runs that in
 * place of every case.  Returns main()'s status.
 */
int test_run(const char *group, const struct test_case *cases, size_t count,
	     void (*partner)(void));

void test_equal(long long actual, long long expected, const char *text,
		const char *file, int line);
void *test_pointer(void *pointer, const char *text, const char *file, int line);
int test_descriptor(int fd, const char *text, const char *file, int line);

#define check_eq(actual, expected) \
	test_equal(actual, expected, #actual, __FILE__, __LINE__)
#define check(condition) \
	test_equal(!!(condition), true, #condition, __FILE__, __LINE__)
/* The value of a call that must not return NULL. */
#define must(call) ((typeof(call))test_pointer(call, #call, __FILE__, __LINE__))
/* The value of a call that must return a file descriptor. */
#define must_fd(call) test_descriptor(call, #call, __FILE__, __LINE__)
/* The call must return NULL and set errno to @error. */
#define check_refused(call, error)                                        \
	test_equal((errno = 0, call) ? 0 : errno, error, #call, __FILE__, \
		   __LINE__)

int test_rank(void);

/* FABRIC_<name> for the fabric's first port, FABRIC_<name>2 for its second. */
const char *fabric_setting(const char *name, int port);

/*
 * A TCP connection to the other node, new for each case.  It uses the second
 * port if there is one, so that a case may disturb the first.
 */
void peer_write(const void *data, size_t size);
/* Returns false if the other node's case has ended. */
bool peer_read(void *data, size_t size);
bool peer_has_written(void);
void peer_exchange(const void *mine, void *theirs, size_t size);
/* Returns when both nodes have called it. */
void peer_sync(void);
/* Makes that connection, for a program that does not use test_run(). */
void peer_open(void);

/* The output of a command line that must succeed. */
char *shell(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* The contents of a file. */
char *read_text(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* The number that follows the word @name in @text, which must have one. */
uint64_t number_after(const char *text, const char *name);

/* Private pages that are still untouched.  @flags are more for mmap(). */
void *map_pages(size_t size, int flags);

/* Bytes that differ from place to place and from seed to seed. */
void pattern_fill(void *data, size_t size, uint32_t seed);
bool pattern_matches(const void *data, size_t size, uint32_t seed);

#endif
