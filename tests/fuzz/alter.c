/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Migration through a damaged stream.  The stream is saved from wherever the
 * script has brought the card, so it is valid but for the script's patches.
 */
#include "qemu/osdep.h"
#include "qemu/host-utils.h"
#include "qapi/error.h"
#include "core/state.h"
#include "fixture.h"
#include "dma-checker.h"

static void apply(GByteArray *stream, const Patch *patch)
{
    size_t at = stream->len - 1 - le16_to_cpu(patch->from_end) % stream->len;
    size_t width = pow2floor(MIN(1 << patch->size % 4, stream->len - at));
    size_t run = MIN(patch->size + 1, stream->len - at);
    uint64_t value = le32_to_cpu(patch->value);
    uint8_t *field = stream->data + at;

    switch (patch->kind % PATCH_KINDS) {
    case PATCH_ADD:
        stn_le_p(field, width, ldn_le_p(field, width) + (int32_t)value);
        break;
    case PATCH_SET:
        stn_le_p(field, width, (int32_t)value);
        break;
    case PATCH_COPY:
        value %= stream->len - run + 1;
        memmove(field, stream->data + value, run);
        break;
    case PATCH_REMOVE:
        g_byte_array_remove_range(stream, at, run);
        break;
    default:
        g_byte_array_set_size(stream, stream->len + run);
        field = stream->data + at;
        memmove(field + run, field, stream->len - run - at);
    }
}

void fixture_alter(Fixture *s, Step step)
{
    Bus *bus = s->card->bus;
    g_autoptr(GByteArray) stream = fake_save(bus);
    Error *error = NULL;
    Patch patch;

    for (size_t at = 0; at + sizeof(patch) <= step.size && stream->len;
         at += sizeof(patch)) {
        memcpy(&patch, step.data + at, sizeof(patch));
        apply(stream, &patch);
    }
    if (step.which != ALTER_UNSEALED) {
        ruet_state_seal(stream->data, stream->len);
    }

    dma_checker_allow_all();
    if (fake_load(bus, stream, &error)) {
        s->altered = true;
        return;
    }
    g_assert_cmpstr(error_get_pretty(error), !=, "");
    error_free(error);
    fixture_check_empty(s);
    s->over = true;
}
