/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A card's state as bytes.  docs/migration.md describes the format. */
#ifndef HW_RDMA_UET_STATE_H
#define HW_RDMA_UET_STATE_H

#include "core.h"

#define RUET_STATE_VERSION  2
#define RUET_STATE_MAX_SIZE (2 * GiB)

/*
 * Appends the state to @stream, and leaves the card as it is.  False means
 * that it is larger than RUET_STATE_MAX_SIZE.
 */
bool ruet_core_save(RuetCore *core, GByteArray *stream);

/*
 * Replaces the card's state with untrusted bytes; a failure leaves it reset.
 * Of the machine's operations, this calls only now() and defer().
 */
bool ruet_core_load(RuetCore *core, const uint8_t *stream, size_t size,
                    Error **errp);

/* Makes a stream's length and checksum agree with its @size bytes. */
void ruet_state_seal(uint8_t *stream, size_t size);

#endif
