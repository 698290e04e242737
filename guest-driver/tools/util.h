/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* What all the tools share.  Any failure here ends the program. */
#ifndef UET_TOOLS_UTIL_H
#define UET_TOOLS_UTIL_H

#include <errno.h>
#include <error.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <infiniband/uetdv.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

#define EXIT_USAGE 2

/* Prints the message, with the text of @err unless that is 0, and exits. */
#define die(err, ...) error(EXIT_FAILURE, err, __VA_ARGS__)
#define die_usage(...) error(EXIT_USAGE, 0, __VA_ARGS__)

/* For a call that returns an object, and one that returns an errno value. */
void *need(void *object, const char *what);
void need_ok(int err, const char *what);

/* A number in C's notation, which may end in K, M or G for a power of 1024. */
uint64_t parse_number(const char *text, uint64_t min, uint64_t max,
		      const char *what);

/* With a NULL @name, the first rdma-uet device. */
struct ibv_context *open_device(const char *name);

/* Seconds on the monotonic clock. */
double now(void);

#endif
