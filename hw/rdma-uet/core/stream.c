/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The encoding of single fields */
#include "qemu/osdep.h"
#include "qapi/error.h"
#include "stream.h"

/* Nine years, in nanoseconds. */
#define MAX_AMOUNT (1LL << 58)

void ruet_stream_subject(RuetStream *s, const char *subject, uint32_t handle)
{
    s->subject = subject;
    s->handle = handle;
}

void ruet_stream_fail(RuetStream *s, const char *fmt, ...)
{
    g_autofree char *text = NULL;
    va_list ap;

    if (s->error) {
        return;
    }
    va_start(ap, fmt);
    text = g_strdup_vprintf(fmt, ap);
    va_end(ap);
    if (s->handle) {
        error_setg(&s->error, "%s 0x%x: %s", s->subject, s->handle, text);
    } else {
        error_setg(&s->error, "%s: %s", s->subject, text);
    }
}

bool ruet_stream_require(RuetStream *s, bool holds, const char *fault)
{
    if (s->loading && !holds) {
        ruet_stream_fail(s, "%s", fault);
    }
    return ruet_stream_ok(s);
}

uint64_t ruet_stream_skip(RuetStream *s, uint64_t size)
{
    size_t start = s->position;

    if (size > s->size - start) {
        ruet_stream_fail(s, "runs past the end of the state");
    } else {
        s->position += size;
    }
    return start;
}

void ruet_visit_bytes(RuetStream *s, void *bytes, size_t size)
{
    size_t start = ruet_stream_skip(s, size);

    if (ruet_stream_restoring(s)) {
        memcpy(bytes, s->input + start, size);
    } else if (s->loading) {
        memset(bytes, 0, size);
    } else if (ruet_stream_ok(s)) {
        g_byte_array_append(s->output, bytes, size);
    }
}

/* The member that an expression such as "qp->attr.timeout" ends with. */
static const char *stream_last_member(const char *name)
{
    const char *arrow = strrchr(name, '>');

    return arrow ? arrow + 1 : name;
}

uint64_t ruet_visit_number(RuetStream *s, unsigned bits, uint64_t value,
                           uint64_t min, uint64_t max, const char *name)
{
    uint8_t bytes[sizeof(value)];

    stn_le_p(bytes, bits / 8, value);
    ruet_visit_bytes(s, bytes, bits / 8);
    if (!s->loading) {
        return value;
    }

    value = ldn_le_p(bytes, bits / 8);
    if (value < min || value > max) {
        ruet_stream_fail(s, "%s %" PRIu64 ": must be %" PRIu64 " to %" PRIu64,
                         stream_last_member(name), value, min, max);
    }
    return ruet_stream_ok(s) ? value : min;
}

static int64_t stream_visit_span(RuetStream *s, int64_t span, const char *name)
{
    return ruet_visit_number(s, 64, MIN(MAX(span, 0), MAX_AMOUNT), 0,
                             MAX_AMOUNT, name);
}

void ruet_visit_amount(RuetStream *s, int64_t *amount)
{
    int64_t value = stream_visit_span(s, *amount, "a time or byte count");

    if (s->loading) {
        *amount = value;
    }
}

void ruet_visit_past(RuetStream *s, int64_t *time)
{
    int64_t age = stream_visit_span(s, s->now - *time, "an age");

    if (s->loading) {
        *time = s->now - age;
    }
}

void ruet_visit_future(RuetStream *s, int64_t *time)
{
    int64_t left = stream_visit_span(s, *time - s->now, "a wait");

    if (s->loading) {
        *time = s->now + left;
    }
}

void ruet_visit_timer(RuetStream *s, RuetTimer *timer,
                      void (*expire)(RuetTimer *timer))
{
    bool pending = ruet_timer_pending(timer);
    int64_t left;

    if (VISIT_BOOL(s, pending)) {
        left = stream_visit_span(s, timer->deadline - s->now, "a timer");
        if (ruet_stream_restoring(s)) {
            ruet_timer_start(s->core, timer, left, expire);
        }
    }
}

void ruet_visit_property(RuetStream *s, const char *name, uint32_t here)
{
    uint32_t saved = here;

    if (VISIT(s, 32, saved) != here) {
        ruet_stream_fail(s, "%s is %u here, and was %u", name, here, saved);
    }
}
