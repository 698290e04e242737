/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What scripts/bench measures in the guest, where perftest cannot. */
#ifndef GUEST_BENCH_H
#define GUEST_BENCH_H

#include "lib/endpoint.h"

#define KIB 1024UL
#define MIB (1024 * KIB)

struct options {
	double seconds; /* for each line of output */
	unsigned int qps;
};

/* Seconds on the monotonic clock. */
double now(void);

/* Each prints one line, "result @amount FIGURE...".  See main.c. */
void bench_stream(const struct options *options, size_t bytes);
void bench_ping_pong(const struct options *options, size_t bytes);
void bench_steer(const struct options *options, size_t rules);
void bench_register(const struct options *options, size_t mebibytes);
void bench_create(const struct options *options, size_t qps);
void bench_scale_qps(const struct options *options, size_t count);
void bench_scale_regions(const struct options *options, size_t count);
void bench_scale_flows(const struct options *options, size_t count);

#endif
