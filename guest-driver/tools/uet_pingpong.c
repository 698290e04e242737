// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Round-trip times over Ultra Ethernet.  See uet_bw(1). */
#include "bench.h"

/* If the peer gets no completion, time the request until it completes here. */
static double run(const struct transfer *t)
{
	return uses_receive(t->op) ? ping_pong(t) : stream(t);
}

static void report(const struct transfer *t, double seconds)
{
	printf(" %16.1f\n", seconds * 1e6 / t->count);
}

int main(int argc, char **argv)
{
	static const struct bench pingpong = {
		.summary =
			"Times round trips from rank 0 to each other rank of the job.",
		.op = "send",
		.size = "64",
		.iters = 1000,
		.run = run,
		.heading = "  round trip (us)",
		.report = report,
	};

	return bench_main(&pingpong, argc, argv);
}
