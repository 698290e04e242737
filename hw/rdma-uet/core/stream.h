/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A stream that is being saved or loaded.
 *
 * One function describes each part of the card for both directions: to visit
 * a field is to write it when saving, and to read it when loading.  A load's
 * first error sticks, and from then on each field reads as its least value.
 * So a visitor needs to stop only before it would act on what it has read.
 *
 * An object is stored as the arguments that would create it, followed by what
 * has changed since.  A load runs its constructor, so the object meets the
 * checks, limits and charges that a guest's does.  Whatever can be derived is
 * left out and rebuilt.  At every step of a load the card is fit for a reset.
 */
#ifndef HW_RDMA_UET_STREAM_H
#define HW_RDMA_UET_STREAM_H

#include "device.h"

struct RuetStream {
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
    const RuetKind *kind;
    RuetContext *owner;
    RuetObject *made; /* by the last constructor */
};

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
/* Passes over @size bytes of a load, and returns where they start. */
uint64_t ruet_stream_skip(RuetStream *s, uint64_t size);
uint64_t ruet_visit_number(RuetStream *s, unsigned bits, uint64_t value,
                           uint64_t min, uint64_t max, const char *name);

/* The width is the format's, whatever the field's type is in this release. */
#define VISIT_RANGE(s, bits, field, min, max) \
    ((field) = ruet_visit_number(s, bits, field, min, max, #field))
#define VISIT(s, bits, field) VISIT_RANGE(s, bits, field, 0, UINT64_MAX)
#define VISIT_BOOL(s, field)  VISIT_RANGE(s, 8, field, 0, 1)
/* For arrays of bytes. */
#define VISIT_BYTES(s, field) ruet_visit_bytes(s, &(field), sizeof(field))

/* Nanoseconds or bytes, not negative, and far from overflow. */
void ruet_visit_amount(RuetStream *s, int64_t *amount);
void ruet_visit_past(RuetStream *s, int64_t *time);
/* A time that has passed loads as the present. */
void ruet_visit_future(RuetStream *s, int64_t *time);
void ruet_visit_timer(RuetStream *s, RuetTimer *timer,
                      void (*expire)(RuetTimer *timer));
/* Fails a load unless the property @name had the value that it has @here. */
void ruet_visit_property(RuetStream *s, const char *name, uint32_t here);

/* object-state.c */
void ruet_visit_objects(RuetStream *s);
/* Fails the load for what the card has just refused to do. */
void ruet_stream_refused(RuetStream *s);
/* The same if @status is not RUET_OK.  Returns ruet_stream_ok(). */
bool ruet_stream_check(RuetStream *s, RuetStatus status);
/* Returns the handle of @object, which may be NULL. */
uint32_t ruet_visit_handle(RuetStream *s, const void *object);
/* Returns the object, of any context.  NULL means none, or a failed load. */
void *ruet_visit_object(RuetStream *s, void *object, enum ruet_kind kind,
                        bool optional);
/* RuetKind.visit for a kind with no state, such as a PD. */
void ruet_visit_plain(RuetStream *s, void *object);

/* @object in a save, what the constructor makes in a load, or else NULL. */
#define RUET_STREAM_CREATE(s, object, create, args)                           \
    ((void *)(ruet_stream_check(s, ruet_stream_restoring(s) ?                 \
                                       create((s)->owner, args, &(s)->made) : \
                                       RUET_OK) ?                             \
                  (void *)(object) ?: (s)->made :                             \
                  NULL))

#endif
