// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Bandwidth over Ultra Ethernet.  See uet_bw(1). */
#include "bench.h"

static void report(const struct transfer *t, double seconds)
{
	double rate = t->count / seconds;

	printf(" %10.2f %12.0f\n", rate * t->size / (1 << 20), rate);
}

int main(int argc, char **argv)
{
	static const struct bench bw = {
		.summary =
			"Measures bandwidth from rank 0 to each other rank of the job.",
		.op = "write",
		.size = "64K",
		.iters = 5000,
		.depth = 32,
		.run = stream,
		.heading = "      MiB/s   messages/s",
		.report = report,
	};

	return bench_main(&bw, argc, argv);
}
