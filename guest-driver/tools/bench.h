/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* The benchmark driver: rank 0 measures against each other rank in turn. */
#ifndef UET_TOOLS_BENCH_H
#define UET_TOOLS_BENCH_H

#include "transfer.h"

struct bench {
	const char *summary;
	/* The defaults of the options of the same names. */
	const char *op;
	const char *size;
	uint32_t iters;
	uint32_t depth; /* 0 if there is no such option */

	double (*run)(const struct transfer *t);
	/* Each ends a line whose first columns are already printed. */
	const char *heading;
	void (*report)(const struct transfer *t, double seconds);
};

int bench_main(const struct bench *bench, int argc, char **argv);

#endif
