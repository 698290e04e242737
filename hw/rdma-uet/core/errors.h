/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The last errors of a card, for whoever debugs it.  A reset keeps them. */
#ifndef HW_RDMA_UET_ERRORS_H
#define HW_RDMA_UET_ERRORS_H

#include "typedefs.h"

#define RUET_KEPT_ERRORS 64

typedef struct RuetError {
    int64_t time; /* of the last repeat */
    uint64_t count;
    bool mistake; /* and not a failure */
    char text[240];
} RuetError;

/* What the card was handling when it refused it.  Each has a trace event. */
typedef enum RuetInput {
    RUET_INPUT_REQUEST, /* a work request, or the ring that holds it */
    RUET_INPUT_REGISTER,
    RUET_INPUT_DOORBELL,
    RUET_INPUT_COMMAND,
    RUET_INPUT_PACKET,
    RUET_INPUT_STATE, /* a saved state that is being loaded */
} RuetInput;

typedef struct RuetErrors {
    RuetError entries[RUET_KEPT_ERRORS];
    RuetInput input;
    const char *command; /* the name of the one that is running, if any */
    uint64_t total;      /* entry n is at n % RUET_KEPT_ERRORS */
} RuetErrors;

/*
 * For a mistake of the guest's, or of its peer's: keeps it, traces it, and logs
 * it under "-d guest_errors".  The text names the object, the field, its value
 * and the rule.
 */
void G_GNUC_PRINTF(2, 3) ruet_guest_error(RuetCore *core, const char *fmt, ...);

/* Each of these says whether a field is right, and logs it if it is not. */
bool ruet_check_bits(RuetCore *core, const char *name, uint32_t value,
                     uint32_t known);
bool ruet_check_range(RuetCore *core, const char *name, uint32_t value,
                      uint32_t min, uint32_t max);
/* Bytes @start to @size of @field must be zero. */
bool ruet_check_unused(RuetCore *core, const char *name, const void *field,
                       size_t start, size_t size);
#define ruet_check_zero(core, name, field) \
    ruet_check_unused(core, name, &(field), 0, sizeof(field))

/*
 * Keeps and traces why an object has stopped working.  If a mistake was the
 * cause, that has had its own line.
 */
void G_GNUC_PRINTF(2, 3) ruet_failure(RuetCore *core, const char *fmt, ...);

#endif
