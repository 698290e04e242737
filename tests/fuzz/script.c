/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The fuzzers' input */
#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "script.h"

Script script_parse(const uint8_t *data, size_t size)
{
    Script script = { .steps = g_array_new(false, false, sizeof(Step)) };
    size_t at = sizeof(script.setup);

    step_read(&(Step){ .data = data, .size = size }, &script.setup, at);
    while (at + STEP_HEADER_SIZE <= size) {
        size_t start = at + STEP_HEADER_SIZE;
        Step step = {
            .action = data[at] % ACTION_COUNT,
            .which = data[at + 1],
            .data = data + start,
            .size = MIN(lduw_le_p(data + at + 2), size - start),
        };

        g_array_append_val(script.steps, step);
        at = start + step.size;
    }
    return script;
}

void script_clear(Script *script)
{
    g_array_unref(script->steps);
}

void step_append(GByteArray *bytes, const Step *step)
{
    uint8_t header[STEP_HEADER_SIZE] = { step->action, step->which };

    g_assert_cmpuint(step->size, <=, UINT16_MAX);
    stw_le_p(header + 2, step->size);
    g_byte_array_append(bytes, header, sizeof(header));
    g_byte_array_append(bytes, step->data, step->size);
}

void step_read(const Step *step, void *buf, size_t size)
{
    memset(buf, 0, size);
    if (step->size) {
        memcpy(buf, step->data, MIN(size, step->size));
    }
}

uint16_t step_shift(Step *step)
{
    size_t taken = MIN(step->size, sizeof(uint16_t));
    uint16_t value;

    step_read(step, &value, sizeof(value));
    step->data += taken;
    step->size -= taken;
    return le16_to_cpu(value);
}
