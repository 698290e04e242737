/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A stream that is being saved or loaded.
 *
 * One function describes each part of the card for both directions: to visit
 * a field is to write it when saving, and to read it when loading.  A load's
 * first error sticks, and from then on each field reads as its least value.
 * So a visitor needs to stop only before it would act on what it has read.
 */
#ifndef HW_RDMA_UET_STATE_STREAM_H
#define HW_RDMA_UET_STATE_STREAM_H

#include "../core/device.h"

typedef struct RuetStream {
    RuetCore *core;
    uint32_t version;
    int64_t now; /* times are kept relative to this */
    bool loading;
    Error *error;

    GByteArray *output;
    const uint8_t *input;
    size_t size; /* of the input, or the most that the output may have */
    size_t position;

    /* What is being visited.  An error names it. */
    const char *subject;
    uint32_t handle;
    RuetContext *owner;

    /* Format 1 has this once, where later ones have it for each request. */
    uint8_t read_piece;

    /* Loaded with their RU QPs, and not yet claimed by a PDC. */
    GTree *messages;
    GTree *receives;
} RuetStream;

static inline bool ruet_stream_ok(const RuetStream *s)
{
    return !s->error;
}

/* Whether to act on what has been read. */
static inline bool ruet_stream_restoring(const RuetStream *s)
{
    return s->loading && !s->error;
}

/* @handle may be 0. */
void ruet_stream_subject(RuetStream *s, const char *subject, uint32_t handle);
void G_GNUC_PRINTF(2, 3) ruet_stream_fail(RuetStream *s, const char *fmt, ...);
/* Fails a load with @fault unless @holds.  Returns ruet_stream_ok(). */
bool ruet_stream_require(RuetStream *s, bool holds, const char *fault);

void ruet_visit_bytes(RuetStream *s, void *bytes, size_t size);
/* Passes over @size bytes of a load, and returns their bus address. */
uint64_t ruet_stream_skip(RuetStream *s, uint64_t size);
uint64_t ruet_visit_number(RuetStream *s, unsigned bits, uint64_t value,
                           uint64_t min, uint64_t max, const char *name);

/* The width is the format's, whatever the field's type is in this release. */
#define VISIT_RANGE(s, bits, field, min, max) \
    ((field) = ruet_visit_number(s, bits, field, min, max, #field))
#define VISIT(s, bits, field) VISIT_RANGE(s, bits, field, 0, UINT64_MAX)
#define VISIT_BOOL(s, field)  VISIT_RANGE(s, 8, field, 0, 1)
/* For arrays of bytes, and fields of the ABI, which are little-endian. */
#define VISIT_BYTES(s, field) ruet_visit_bytes(s, &(field), sizeof(field))

/* Nanoseconds or bytes, not negative, and far from overflow. */
void ruet_visit_amount(RuetStream *s, int64_t *amount);
void ruet_visit_past(RuetStream *s, int64_t *time);
void ruet_visit_timer(RuetStream *s, RuetTimer *timer,
                      void (*expire)(RuetTimer *timer));

#endif
