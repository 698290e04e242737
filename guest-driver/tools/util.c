// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
#include "util.h"

#include <ctype.h>
#include <time.h>

void *need(void *object, const char *what)
{
	if (!object)
		die(errno, "cannot %s", what);
	return object;
}

void need_ok(int err, const char *what)
{
	if (err)
		die(err, "cannot %s", what);
}

uint64_t parse_number(const char *text, uint64_t min, uint64_t max,
		      const char *what)
{
	static const char units[] = "KMG";
	unsigned int shift = 0;
	const char *unit;
	uint64_t value;
	char *end;

	errno = 0;
	value = strtoull(text, &end, 0);
	unit = *end ? strchr(units, toupper(*end)) : NULL;
	if (unit) {
		shift = 10 * (unit - units + 1);
		end++;
	}

	if (!isdigit(*text) || errno || *end || value > max >> shift ||
	    value << shift < min)
		die_usage("%s must be from %" PRIu64 " to %" PRIu64
			  ", not '%s'",
			  what, min, max, text);
	return value << shift;
}

struct ibv_context *open_device(const char *name)
{
	struct ibv_device **list = need(ibv_get_device_list(NULL),
					"list the RDMA devices");
	struct ibv_context *context = NULL;

	for (struct ibv_device **each = list; *each && !context; each++)
		if (uetdv_is_supported(*each) &&
		    (!name || !strcmp(name, ibv_get_device_name(*each))))
			context = need(ibv_open_device(*each),
				       "open the device");

	ibv_free_device_list(list);
	if (!context)
		die(0, "there is no rdma-uet device%s%s", name ? " named " : "",
		    name ?: "");
	return context;
}

double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec + time.tv_nsec / 1e9;
}
