/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Mutations that keep a script's steps apart, and its fields in place */
#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "target.h"

#define COMMON_ACTIONS                                                     \
    (ACTION(POLL) | ACTION(STATE) | ACTION(RESTART) | ACTION(DESTROY) |    \
     ACTION(CARRY) | ACTION(DROP) | ACTION(DUPLICATE) | ACTION(OVERTAKE) | \
     ACTION(WAIT) | ACTION(LINK) | ACTION(CONGEST) | ACTION(FAIL_DMA) |    \
     ACTION(MIGRATE) | ACTION(SET_LINK))

typedef struct Edit {
    Script script;
    uint64_t random;
    uint8_t data[UINT16_MAX]; /* of the one step that has changed */
} Edit;

static uint32_t below(Edit *e, uint32_t limit)
{
    e->random = e->random * 6364136223846793005ULL + 1442695040888963407ULL;
    return (e->random >> 32) * limit >> 32;
}

static Step *step_at(Edit *e, unsigned index)
{
    return &g_array_index(e->script.steps, Step, index);
}

/* Mostly one of those that the target is about.  The script has steps. */
static Step *choose_step(Edit *e)
{
    Step *step;

    do {
        step = step_at(e, below(e, e->script.steps->len));
    } while (!(target->focus & 1U << step->action) && below(e, 8));
    return step;
}

static void set_edge(Edit *e, uint8_t *field, size_t size)
{
    bool big_endian = below(e, 2);
    uint64_t value = big_endian ? ldn_be_p(field, size) : ldn_le_p(field, size);

    switch (below(e, 4)) {
    case 0:
        value = (1ULL << below(e, 8 * size)) + below(e, 3) - 1;
        break;
    case 1:
        value = (uint64_t)below(e, 64) - 16;
        break;
    default:
        value += (uint64_t)(below(e, 2) ? 1 : -1) * (1 + below(e, 8))
                 << (below(e, 2) ? 0 : below(e, 12));
    }
    if (big_endian) {
        stn_be_p(field, size, value);
    } else {
        stn_le_p(field, size, value);
    }
}

/* The state that traffic changes is mostly near the end of the stream. */
static void write_patch(Edit *e, uint8_t *to)
{
    static const uint32_t values[] = {
        0, 1, 1, -1, -1, 2, -2, 3, 8, 128, 1024, 0x800000, INT32_MAX, INT32_MIN,
    };
    /* connectx3 has 5 KiB of tables between its registers and its objects. */
    unsigned reaches = target->card == CARD_CONNECTX3 ? 6 : 4;
    Patch patch = {
        .from_end = cpu_to_le16(below(e, 512 << below(e, reaches))),
        .kind = below(e, below(e, 8) ? PATCH_SET + 1 : PATCH_KINDS),
        .size = below(e, 2) ? 0 : below(e, 64),
        .value =
            cpu_to_le32(below(e, 4) ? values[below(e, ARRAY_SIZE(values))] :
                                      below(e, 64 << below(e, 8))),
    };

    memcpy(to, &patch, sizeof(patch));
}

/* Replaces a patch, or adds one. */
static void mutate_patches(Edit *e, Step *step)
{
    size_t count = MIN(step->size / sizeof(Patch), 16);
    size_t index = below(e, count + 1);

    count = MAX(count, index + 1);
    step_read(step, e->data, count * sizeof(Patch));
    write_patch(e, e->data + index * sizeof(Patch));
    step->data = e->data;
    step->size = count * sizeof(Patch);
}

/* libFuzzer's own mutations know the values that the card compared. */
static void mutate_data(Edit *e, Step *step)
{
    size_t size = step->size, width = 1 << below(e, 4);

    if (step->action == DO_ALTER && below(e, 4)) {
        mutate_patches(e, step);
        return;
    }
    if (size < width || !below(e, 16)) {
        size = MIN(size + width + below(e, 64), sizeof(e->data));
    }
    step_read(step, e->data, size);
    if (!below(e, 3)) {
        /* Steps over a bound.  rdma-uet's fields start with the low byte. */
        bool aligned = step->action < DO_FRAME && target->card == CARD_RDMA_UET;
        size_t at = below(e, size);

        e->data[aligned ? ROUND_DOWN(at, 4) : at] +=
            below(e, 4) ? 1 << below(e, 4) : -1;
    } else if (below(e, 2)) {
        size_t at = below(e, size - width + 1);

        set_edge(e, e->data + ROUND_DOWN(at, MIN(width, 2)), width);
    } else {
        /* Within a window, so that an insertion moves few fields. */
        size_t window = MIN(size, 4 << below(e, 6));

        LLVMFuzzerMutate(e->data + below(e, size - window + 1), window, window);
    }
    step->data = e->data;
    step->size = size;
}

static void insert_step(Edit *e)
{
    uint32_t actions = COMMON_ACTIONS | target->focus | target->extra;
    uint32_t wanted = below(e, 3) ? actions : target->focus;
    Step step = { .which = below(e, below(e, 2) ? 40 : 256), .data = e->data };

    do {
        step.action = below(e, ACTION_COUNT);
    } while (!(wanted & 1U << step.action));
    step.size = below(e, 2) * 8;
    stq_le_p(e->data, below(e, below(e, 2) ? 8 : 256));
    if (step.action == DO_TAMPER) {
        step.which = 0;
        step.size = sizeof(Tamper);
        memset(e->data, 0, step.size);
        e->data[below(e, step.size)] = 1 << below(e, 8);
    } else if (step.action == DO_ALTER) {
        step.size = sizeof(Patch);
        write_patch(e, e->data);
    }
    g_array_insert_val(e->script.steps, below(e, e->script.steps->len + 1),
                       step);
}

static void repeat_steps(Edit *e, const GArray *from)
{
    unsigned first = below(e, from->len);
    unsigned count = 1 + below(e, below(e, 2) ? 1 : from->len - first);
    g_autofree Step *copy =
        g_memdup2(&g_array_index(from, Step, first), count * sizeof(Step));

    g_array_insert_vals(e->script.steps, below(e, e->script.steps->len + 1),
                        copy, count);
}

static void mutate(Edit *e)
{
    GArray *steps = e->script.steps;
    unsigned first = below(e, steps->len);

    switch (steps->len ? below(e, 32) : 0) {
    case 0 ... 3:
        insert_step(e);
        break;
    case 4 ... 5:
        repeat_steps(e, steps);
        break;
    case 6 ... 8:
        g_array_remove_range(
            steps, first, 1 + below(e, below(e, 4) ? 1 : steps->len - first));
        break;
    case 9 ... 10:
        set_edge(e, &step_at(e, first)->which, 1);
        break;
    case 11:
        e->script.setup.options ^= 1 << below(e, 8);
        break;
    default:
        mutate_data(e, choose_step(e));
    }
}

static size_t finish(Edit *e, uint8_t *out, size_t max_size)
{
    g_autoptr(GByteArray) bytes = g_byte_array_sized_new(max_size);
    size_t size;

    g_byte_array_append(bytes, (uint8_t *)&e->script.setup, sizeof(Setup));
    for (unsigned i = 0; i < e->script.steps->len; i++) {
        step_append(bytes, step_at(e, i));
    }
    script_clear(&e->script);
    size = MIN(bytes->len, max_size);
    memcpy(out, bytes->data, size);
    return size;
}

static Edit *begin(const uint8_t *data, size_t size, unsigned seed)
{
    static Edit edit;

    edit.script = script_parse(data, size);
    edit.random = seed;
    return &edit;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size,
                               unsigned seed)
{
    Edit *e = begin(data, size, seed);

    mutate(e);
    return finish(e, data, max_size);
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t *a, size_t a_size,
                                 const uint8_t *b, size_t b_size, uint8_t *out,
                                 size_t max_size, unsigned seed)
{
    g_auto(Script) other = script_parse(b, b_size);
    Edit *e = begin(a, a_size, seed);

    if (other.steps->len) {
        repeat_steps(e, other.steps);
    }
    return finish(e, out, max_size);
}
