/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/*
 * Logging why a caller's request is refused.  @logger is the ib_device in the
 * kernel, and the ibv_context in the provider.  Both logs are off by default.
 */
#ifndef RUET_COMMON_REFUSE_H
#define RUET_COMMON_REFUSE_H

#include "portable.h"

/* Logs the message and evaluates to @result, for the caller to return. */
#define ruet_refuse(logger, result, format, ...)              \
	({                                                    \
		ruet_log(logger, format "\n", ##__VA_ARGS__); \
		result;                                       \
	})

/* Evaluates to @condition, and logs the message if that is true. */
#define ruet_refuse_if(logger, condition, ...) \
	(unlikely(condition) && ruet_refuse(logger, true, __VA_ARGS__))

static inline bool ruet_in_range(uint64_t value, uint64_t min, uint64_t max)
{
	return value >= min && value <= max;
}

/*
 * The usual checks.  Each is true if @field breaks the rule, and then logs the
 * field's name, its value and the rule.  They evaluate their arguments twice.
 */
#define ruet_out_of_range(logger, field, min, max)                          \
	ruet_refuse_if(logger, !ruet_in_range(field, min, max),             \
		       "%s is %lld, but must be from %lld to %lld", #field, \
		       (long long)(field), (long long)(min), (long long)(max))

#define ruet_not_equal(logger, field, wanted)                  \
	ruet_refuse_if(logger, (field) != (wanted),            \
		       "%s is %lld, but must be %lld", #field, \
		       (long long)(field), (long long)(wanted))

#define ruet_unsupported(logger, field, bits)                           \
	ruet_refuse_if(logger, (field) & ~(uint64_t)(bits),             \
		       "%s is %#llx, but the supported bits are %#llx", \
		       #field, (long long)(field), (long long)(bits))

#define ruet_missing(logger, field) \
	ruet_refuse_if(logger, !(field), "%s must be set", #field)

#endif
