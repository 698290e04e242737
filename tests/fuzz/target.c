/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The fuzz targets, of which --fuzz-target=NAME chooses one */
#include "qemu/osdep.h"
#include "qemu/cutils.h"
#include "fixture.h"
#include "target.h"
#include "dma-checker.h"

/* A script ends early at any of these, which keeps every run short. */
#define MAX_STEPS      256
#define MAX_MIGRATIONS 3
#define MAX_TRANSFERS  20000

#define PARTS_CONNECTX3 (PARTS_ALL & ~PART_UET)
#define FRAMES          (ACTION(FRAME) | ACTION(TAMPER))

static const Target targets[] = {
    { "commands", PARTS_ALL, ACTION(COMMAND), ACTION(REGISTER) | ACTION(POKE) },
    { "descriptors", PARTS_ALL, ACTION(SEND) | ACTION(RECV),
      ACTION(SCRIBBLE) | ACTION(DOORBELL) },
    { "roce", PARTS_ROCE, FRAMES },
    { "uet", PART_UET, FRAMES },
    { "steering", PART_STEERING, ACTION(FRAME) | ACTION(COMMAND) | ACTION(SEND),
      ACTION(TAMPER) },
    { "migration", PARTS_ALL, ACTION(ALTER) },
    { "connectx3-commands", PARTS_CONNECTX3, ACTION(COMMAND),
      ACTION(REGISTER) | ACTION(POKE) | ACTION(DOORBELL), hca_command_seeds,
      CARD_CONNECTX3 },
    { "connectx3-icm", PART_RC, ACTION(COMMAND) | ACTION(POKE), 0,
      hca_icm_seeds, CARD_CONNECTX3 },
    { "connectx3-descriptors", PARTS_CONNECTX3, ACTION(SEND) | ACTION(RECV),
      ACTION(SCRIBBLE) | ACTION(DOORBELL) | FRAMES, hca_traffic_seeds,
      CARD_CONNECTX3 },
    { "connectx3-migration", PARTS_CONNECTX3, ACTION(ALTER), 0,
      hca_traffic_seeds, CARD_CONNECTX3 },
};

const Target *target;

/* g_error() ends in SIGTRAP, on which libFuzzer would not save the input. */
static void abort_on_trap(int number)
{
    abort();
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    const char *name = "", *seeds = NULL;

    sigaction(SIGTRAP, &(struct sigaction){ .sa_handler = abort_on_trap },
              NULL);
    /* libFuzzer leaves alone what starts with two dashes. */
    for (int i = 1; i < *argc; i++) {
        strstart((*argv)[i], "--fuzz-target=", &name);
        strstart((*argv)[i], "--write-seeds=", &seeds);
    }
    for (size_t i = 0; i < ARRAY_SIZE(targets); i++) {
        if (!strcmp(targets[i].name, name)) {
            target = &targets[i];
        }
    }
    if (!target) {
        fprintf(stderr, "--fuzz-target must be one of:");
        for (size_t i = 0; i < ARRAY_SIZE(targets); i++) {
            fprintf(stderr, " %s", targets[i].name);
        }
        fprintf(stderr, "\n");
        exit(2);
    }
    if (seeds) {
        seeds_write(seeds);
        exit(0);
    }
    return 0;
}

static void play_steps(Fixture *s, const GArray *steps)
{
    unsigned migrations = 0;

    for (unsigned i = 0; i < MIN(steps->len, MAX_STEPS); i++) {
        Step step = g_array_index(steps, Step, i);

        migrations += step.action == DO_MIGRATE || step.action == DO_ALTER;
        if (s->over || migrations > MAX_MIGRATIONS ||
            dma_checker_transfers() >= MAX_TRANSFERS) {
            break;
        }
        fixture_play(s, step);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_auto(Script) script = script_parse(data, size);
    Fixture *s;

    script.setup.parts &= target->parts;
    script.setup.parts = script.setup.parts ?: target->parts & -target->parts;
    s = fixture_new(script.setup);
    play_steps(s, script.steps);
    if (s->altered) {
        /* Let each timer run out.  The card must then still be fit to save. */
        fixture_play(s, (Step){ DO_WAIT, 34 });
        fixture_play(s, (Step){ DO_MIGRATE });
    }
    fixture_check_awake(s);
    fixture_free(s);
    return 0;
}
