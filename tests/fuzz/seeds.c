/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Recording the seeds of a target */
#include "qemu/osdep.h"
#include "qemu/cutils.h"
#include "native/command.h"
#include "seeds.h"
#include "target.h"

/* Longer than any headers.  The payload of a recorded frame is zero. */
#define FRAME_HEAD_SIZE 160
/* 4 ms: long enough for delayed ACKs. */
#define SHORT_WAIT 22

static GByteArray *recording;
/* How frames are recorded: DO_CARRY, DO_TAMPER or DO_FRAME. */
static Action frames_as;
/* Steps to go until the card is migrated, in a target that alters streams. */
static int steps_to_migration;

void record(Fixture *s, Action action, uint8_t which, const void *data,
            size_t size)
{
    Step step = { action, which, data, size };

    step_append(recording, &step);
    fixture_play(s, step);
    if (--steps_to_migration == 0) {
        step = (Step){ DO_ALTER };
        step_append(recording, &step);
        fixture_play(s, step);
    }
}

/* A zero tail need not be kept, but for a little room for mutations. */
static size_t trimmed(const void *data, size_t size)
{
    size_t kept = 32;

    while (kept < size && !buffer_is_zero(data + kept - 8, size - kept + 8)) {
        kept += 8;
    }
    return MIN(kept, size);
}

static void record_whole_command(Fixture *s, const struct ruet_command *command)
{
    record(s, DO_COMMAND, 0, command, trimmed(command, sizeof(*command)));
}

void record_command(Fixture *s, const Context *ctx, enum ruet_opcode opcode,
                    const void *body, size_t size)
{
    const NativeCommandQueue *queue =
        ruet_native_queue(fake_core(s->card->bus));
    uint64_t slot = queue->addr + queue->producer % queue->entries *
                                      sizeof(struct ruet_command);
    struct ruet_command command = {
        .opcode = cpu_to_le16(opcode),
        .context = cpu_to_le32(ctx->handle),
    };

    if (size) {
        memcpy(command.body, body, size);
    }
    record_whole_command(s, &command);
    bus_read(s->card->bus, slot, &command, sizeof(command));
    if (command.status) {
        g_error("command 0x%x of a seed: status %u", opcode, command.status);
    }
}

void record_frame(Fixture *s, const GByteArray *frame)
{
    uint8_t data[sizeof(uint16_t) + FRAME_HEAD_SIZE];
    size_t size = MIN(frame->len, FRAME_HEAD_SIZE);

    stw_le_p(data, frame->len);
    memcpy(data + sizeof(uint16_t), frame->data, size);
    record(s, DO_FRAME, 0, data, sizeof(uint16_t) + size);
}

static void record_next_frame(Fixture *s)
{
    g_autoptr(GByteArray) frame = g_byte_array_ref(g_queue_peek_head(&s->wire));

    if (frames_as == DO_FRAME) {
        record(s, DO_DROP, 0, NULL, 0);
        record_frame(s, frame);
    } else if (frames_as == DO_TAMPER) {
        record(s, DO_TAMPER, 0, &(Tamper){ 0 },
               MIN(sizeof(Tamper), offsetof(Tamper, flips) + frame->len));
    } else {
        record(s, DO_CARRY, s->wire.length / 2, NULL, 0);
    }
}

void record_exchange(Fixture *s)
{
    do {
        while (s->wire.length) {
            record_next_frame(s);
        }
        record(s, DO_WAIT, SHORT_WAIT, NULL, 0);
    } while (s->wire.length);
    record(s, DO_POLL, 1, NULL, 0);
}

static Fixture *begin(Setup setup)
{
    recording = g_byte_array_new();
    g_byte_array_append(recording, (uint8_t *)&setup, sizeof(setup));
    return fixture_new(setup);
}

static void finish(Fixture *s, const char *folder, const char *name,
                   unsigned variant)
{
    g_autofree char *path = g_strdup_printf("%s/%s-%u", folder, name, variant);
    g_autoptr(GError) error = NULL;

    g_file_set_contents_full(path, (char *)recording->data, recording->len,
                             G_FILE_SET_CONTENTS_NONE, 0666, &error);
    g_assert_no_error(error);
    g_byte_array_unref(recording);
    fixture_free(s);
}

/* Between them, these use each network and option. */
static const struct {
    uint8_t options;
    Action frames_as;
} variants[] = {
    { NETWORK_IPV4 | OPTION_DISMANTLE, DO_FRAME },
    { NETWORK_IPV6_VLAN | OPTION_UET_OVER_IP | OPTION_NARROW_WINDOW, DO_CARRY },
    { NETWORK_IPV6 | OPTION_NO_UET_CRC, DO_CARRY },
    { NETWORK_IPV4_VLAN | OPTION_UET_OVER_IP | OPTION_DISMANTLE, DO_TAMPER },
};

static void write_traffic(const char *folder, const Seed *seed)
{
    bool on_the_wire = target->focus & ACTION(FRAME);
    bool migrating = target->focus & ACTION(ALTER);
    unsigned count = migrating ? 12 :
                     on_the_wire || target->card == CARD_CONNECTX3 ?
                                 ARRAY_SIZE(variants) :
                                 2;

    for (unsigned i = 0; i < count; i++) {
        Fixture *s = begin(
            (Setup){ seed->part, variants[i % ARRAY_SIZE(variants)].options });

        frames_as = on_the_wire ? variants[i].frames_as : DO_CARRY;
        steps_to_migration = migrating ? 2 + i + i * i / 8 : 0;
        seed->play(s);
        record_exchange(s);
        if (s->successes != seed->completions || s->failures) {
            g_error("seed %s-%u: %u requests succeeded and %u failed",
                    seed->name, i, s->successes, s->failures);
        }
        finish(s, folder, seed->name, i);
    }
}

/* A few at a time, the commands that built a part, given once more. */
static void write_history(const char *folder, unsigned part)
{
    g_autofree char *name = g_strdup_printf("history-%u", part);
    unsigned count = 1;

    for (unsigned first = 0; first < count; first += 6) {
        Fixture *s = begin((Setup){
            part, OPTION_DEVICE_MEMORY * (first % 12 > 0) | OPTION_DISMANTLE });
        GArray *history = s->card->history;

        count = history->len;
        for (unsigned i = first; i < MIN(first + 6, count); i++) {
            record_whole_command(
                s, &g_array_index(history, struct ruet_command, i));
        }
        finish(s, folder, name, first);
    }
}

void seeds_write(const char *folder)
{
    for (const Seed *seed = target->seeds ?: traffic_seeds; seed->name;
         seed++) {
        if (seed->part & target->parts) {
            write_traffic(folder, seed);
        }
    }
    for (unsigned part = 1; part <= target->parts; part <<= 1) {
        if (part & target->parts && target->focus & ACTION(COMMAND) &&
            target->card == CARD_RDMA_UET) {
            write_history(folder, part);
        }
    }
}
