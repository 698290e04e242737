// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * verbs-bench MEASURE SECONDS QPS AMOUNT...
 *
 * Prints "result AMOUNT FIGURE..." for each amount in turn.
 *
 *   stream     RDMA writes of AMOUNT bytes on QPS QPs: MiB/s, and the share of
 *              the slowest QP in percent of an even one.  It prints "start"
 *              when the traffic begins
 *   ping-pong  sends of AMOUNT bytes: half the median round trip, in us
 *   steer      raw frames through AMOUNT flow rules and RSS: frames a second
 *   register   AMOUNT MiB of memory: ms
 *   create     AMOUNT RC QPs: ms
 *   scale-qps, scale-regions, scale-flows
 *              a process that makes AMOUNT of them, and exits: ms
 *
 * The first two run on both nodes of a fabric, and node 1 prints.
 */
#include "bench.h"

#include <err.h>
#include <time.h>

#define EXIT_USAGE 2
#define MAX_SECONDS 60
#define MAX_QPS 16384
#define MAX_OBJECTS 1000000

static const struct measure {
	const char *name;
	void (*run)(const struct options *options, size_t amount);
	size_t max_amount;
	bool paired;
} measures[] = {
	{ "stream", bench_stream, 64 * MIB, true },
	{ "ping-pong", bench_ping_pong, 64 * MIB, true },
	{ "steer", bench_steer, 1000 },
	{ "register", bench_register, 65536 },
	{ "create", bench_create, MAX_QPS },
	{ "scale-qps", bench_scale_qps, MAX_OBJECTS },
	{ "scale-regions", bench_scale_regions, MAX_OBJECTS },
	{ "scale-flows", bench_scale_flows, MAX_OBJECTS },
};

double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec + time.tv_nsec / 1e9;
}

static double parse(const char *text, double lowest, double highest)
{
	char *end;
	double value = strtod(text, &end);

	if (*end || !(value >= lowest && value <= highest))
		errx(EXIT_USAGE, "'%s' is not a number from %g to %g", text,
		     lowest, highest);
	return value;
}

static const struct measure *find_measure(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(measures); i++)
		if (!strcmp(name, measures[i].name))
			return &measures[i];
	errx(EXIT_USAGE, "'%s' is not a measure", name);
}

int main(int argc, char **argv)
{
	const struct measure *measure;
	struct options options;

	if (argc < 5)
		errx(EXIT_USAGE, "expected MEASURE SECONDS QPS AMOUNT...");
	measure = find_measure(argv[1]);
	options.seconds = parse(argv[2], 0.001, MAX_SECONDS);
	options.qps = parse(argv[3], 1, MAX_QPS);

	setlinebuf(stdout);
	if (measure->paired)
		peer_open();
	for (int i = 4; i < argc; i++)
		measure->run(&options, parse(argv[i], 1, measure->max_amount));
	return EXIT_SUCCESS;
}
