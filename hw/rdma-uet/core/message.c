/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Moving a message between packets and guest memory, a whole word at a time */
#include "qemu/osdep.h"
#include "qemu/bitops.h"
#include "message.h"

/* Offsets in a message */
typedef struct Span {
    uint32_t start;
    uint32_t end;
} Span;

static bool message_copy(const RuetBuffer *buffer, uint32_t offset, void *data,
                         size_t length, RuetCopy how)
{
    if (buffer->sg) {
        return ruet_sg_copy(buffer->qp, buffer->sg, offset, data, length, how);
    }
    return !length ||
           ruet_mr_copy(buffer->mr, buffer->start + offset, data, length, how);
}

/* The bytes of the message that share an aligned word with byte @offset. */
static Span message_word(const RuetBuffer *buffer, uint32_t offset)
{
    uint64_t first = 0, end = buffer->length, address;
    unsigned before;

    if (offset >= buffer->length) {
        return (Span){ offset, offset };
    }
    if (buffer->sg) {
        const RuetSge *sge = buffer->sg->sge;

        for (; offset - first >= sge->length; sge++) {
            first += sge->length;
        }
        address = sge->addr + (offset - first);
        end = MIN(end, first + sge->length);
    } else {
        address = buffer->mr->offset + buffer->start + offset;
    }
    before = address % RUET_WORD;
    return (Span){ offset - MIN(before, offset - first),
                   MIN(end, (uint64_t)offset + RUET_WORD - before) };
}

/* Writes what has come of @held, and frees it. */
static bool fragment_write(const RuetBuffer *buffer, RuetFragment *held,
                           RuetCopy how)
{
    uint32_t present = held->present;
    bool ok = true;

    while (ok && present) {
        unsigned first = ctz32(present), count = cto32(present >> first);
        uint64_t offset = (uint64_t)held->offset + first;

        /* The guest can shorten a request in flight, and a stream can lie. */
        ok = offset + count <= buffer->length &&
             message_copy(buffer, offset, held->bytes + first, count, how);
        present &= present + BIT(first); /* clears the lowest run of bits */
    }
    *held = (RuetFragment){ 0 };
    return ok;
}

/* Moves the bytes of @span, which are at one end of @payload, to @held. */
static void fragment_take(RuetFragment *held, Span span, RuetPayload *payload)
{
    uint32_t from = MAX(span.start, payload->offset);
    uint32_t count = MIN(span.end, payload->offset + payload->length) - from;

    if (held->offset != span.start || held->length != span.end - span.start) {
        *held = (RuetFragment){ span.start, 0, span.end - span.start };
    }
    memcpy(held->bytes + (from - span.start),
           payload->data + (from - payload->offset), count);
    held->present |= MAKE_64BIT_MASK(from - span.start, count);
    if (from == payload->offset) {
        payload->data += count;
        payload->offset += count;
    }
    payload->length -= count;
}

static bool fragment_is_whole(const RuetFragment *held)
{
    return held->present == BIT(held->length) - 1;
}

/* Keeps @payload's part of @word, or writes the word if that completes it. */
static bool message_join(const RuetBuffer *buffer, RuetFragment *words,
                         unsigned count, Span word, RuetPayload *payload)
{
    RuetFragment *held = NULL, *spare = words;

    for (RuetFragment *other = words; other < words + count; other++) {
        if (!other->present) {
            spare = other;
        } else if (other->offset == word.start) {
            held = other;
        }
    }
    if (!held && !fragment_write(buffer, spare, RUET_TO_GUEST)) {
        return false;
    }
    held = held ?: spare;
    fragment_take(held, word, payload);
    return !fragment_is_whole(held) ||
           fragment_write(buffer, held, RUET_TO_GUEST);
}

static bool message_store(const RuetBuffer *buffer, RuetFragment *words,
                          unsigned count, RuetPayload payload, RuetCopy how)
{
    uint32_t end = payload.offset + payload.length;
    Span word = message_word(buffer, payload.offset);

    if (payload.length && word.start < payload.offset &&
        !message_join(buffer, words, count, word, &payload)) {
        return false;
    }
    word = message_word(buffer, end);
    if (payload.length && word.start < end &&
        !message_join(buffer, words, count, word, &payload)) {
        return false;
    }
    return message_copy(buffer, payload.offset, payload.data, payload.length,
                        how);
}

bool ruet_message_store_in_order(const RuetBuffer *buffer, RuetFragment *held,
                                 RuetPayload payload, bool last)
{
    RuetBuffer used = *buffer;

    if (!payload.offset) {
        *held = (RuetFragment){ 0 };
    }
    if (!last) {
        return message_store(buffer, held, 1, payload, RUET_TO_GUEST);
    }
    /* The buffer of a receive is longer than its message, as a rule. */
    used.length = payload.offset + payload.length;
    if (held->present && held->offset < used.length) {
        held->length = MIN(held->length, used.length - held->offset);
    }
    return message_store(&used, held, 1, payload, RUET_TO_GUEST_ORDERED);
}

bool ruet_message_store(const RuetBuffer *buffer, RuetFragments *held,
                        RuetPayload payload, bool last)
{
    uint32_t length = buffer->length;
    Span end;

    if (payload.length == length) {
        return message_copy(buffer, 0, payload.data, length,
                            RUET_TO_GUEST_ORDERED);
    }
    end.start = message_word(buffer, length - MIN(length, RUET_WORD)).start;
    end.end = length;
    if (payload.length && payload.offset + payload.length > end.start) {
        fragment_take(&held->end, end, &payload);
    }
    if (!message_store(buffer, held->words, RUET_SPLIT_WORDS, payload,
                       RUET_TO_GUEST)) {
        return false;
    }

    for (unsigned i = 0; last && i < RUET_SPLIT_WORDS; i++) {
        if (!fragment_write(buffer, &held->words[i], RUET_TO_GUEST)) {
            return false;
        }
    }
    return !last || fragment_write(buffer, &held->end, RUET_TO_GUEST_ORDERED);
}

bool ruet_message_load(const RuetBuffer *buffer, RuetReadAhead *ahead,
                       RuetPayload payload, uint64_t packet, uint64_t next)
{
    uint32_t end = payload.offset + payload.length;
    uint32_t known = ahead->packet == packet ? ahead->length : 0;
    Span word = message_word(buffer, end);
    uint8_t bytes[RUET_WORD];
    uint32_t before;

    known = MIN(known, payload.length);
    memcpy(payload.data, ahead->bytes, known);
    ahead->length = 0;
    before = word.start >= payload.offset + known ? end - word.start : 0;
    if (!message_copy(buffer, payload.offset + known, payload.data + known,
                      payload.length - known - before, RUET_FROM_GUEST)) {
        return false;
    }
    if (!before) {
        return true;
    }

    if (!message_copy(buffer, word.start, bytes, word.end - word.start,
                      RUET_FROM_GUEST)) {
        return false;
    }
    memcpy(payload.data + payload.length - before, bytes, before);
    *ahead = (RuetReadAhead){ .packet = next, .length = word.end - end };
    memcpy(ahead->bytes, bytes + before, ahead->length);
    return true;
}
