/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The fuzzers' input: a Setup, and then steps.  A step is an action, a byte
 * that chooses what it acts on, a 16-bit length and that many bytes of data.
 * Any bytes are a script: choices wrap around, and missing data is zero.
 */
#ifndef RDMA_UET_FUZZ_SCRIPT_H
#define RDMA_UET_FUZZ_SCRIPT_H

/* The groups of objects that a card may start with. */
enum {
    PART_RC = 1 << 0,
    PART_KERNEL = 1 << 1, /* physical and fast regions */
    PART_SHARED = 1 << 2, /* SRQs and XRC */
    PART_UNRELIABLE = 1 << 3,
    PART_UET = 1 << 4,
    PART_STEERING = 1 << 5,

    PARTS_ROCE = PART_RC | PART_KERNEL | PART_SHARED | PART_UNRELIABLE,
    PARTS_ALL = PARTS_ROCE | PART_UET | PART_STEERING,
};

enum {
    OPTION_NETWORK = 3, /* a Network */
    OPTION_UET_OVER_IP = 1 << 2,
    OPTION_NO_UET_CRC = 1 << 3,
    OPTION_NARROW_WINDOW = 1 << 4,
    OPTION_DEVICE_MEMORY = 1 << 5,
    OPTION_DISMANTLE = 1 << 6, /* destroy each object before the last reset */

    /* connectx3 has no UET, and these in its place. */
    OPTION_ROCE_V1 = OPTION_UET_OVER_IP,
    OPTION_MANAGED_STEERING = OPTION_NO_UET_CRC,
};

typedef struct Setup {
    uint8_t parts;
    uint8_t options;
} Setup;

/*
 * Each comment gives the meaning of Step.which, and then of the data.
 * connectx3-play.c says where that card's differ.
 */
typedef enum Action {
    /* The guest's kernel */
    DO_COMMAND,  /* -; a struct ruet_command */
    DO_REGISTER, /* an offset; an Access */
    DO_POKE,     /* a page of RAM; a 16-bit offset, and bytes */
    /* A process */
    DO_SEND,     /* a Slot; a descriptor */
    DO_RECV,     /* the same */
    DO_SCRIBBLE, /* a ring; a 16-bit offset, and bytes */
    DO_DOORBELL, /* an offset in a page; an Access */
    DO_POLL,     /* how to arm the CQ */
    DO_STATE,    /* a Slot; a state */
    DO_RESTART,  /* a Slot */
    DO_DESTROY,  /* a handle */
    /* The wire, on which the card's own frames come back to it */
    DO_FRAME,     /* SEAL_* flags; a 16-bit length, and the first bytes */
    DO_TAMPER,    /* the same flags; a Tamper, for the oldest frame */
    DO_CARRY,     /* a number of frames, and CARRY_AS_BATCH */
    DO_DROP,      /* a position in the queue of frames */
    DO_DUPLICATE, /* the same */
    DO_OVERTAKE,  /* the same */
    /* The machine */
    DO_WAIT,     /* the logarithm of a time */
    DO_LINK,     /* a port and a state */
    DO_CONGEST,  /* frames until the port pauses, or 0 to resume */
    DO_FAIL_DMA, /* a page of RAM; a number of pages */
    DO_MIGRATE,
    DO_ALTER,    /* ALTER_UNSEALED or not; Patches for the migration stream */
    DO_SET_LINK, /* -; link settings, as text */
    ACTION_COUNT
} Action;

typedef struct Access {
    uint32_t value;
    uint16_t page;
    uint8_t odd_size; /* 0 for 32 bits */
    uint8_t read;
} Access;

typedef struct Tamper {
    int16_t growth;
    uint8_t flips[126]; /* from the Ethernet header on */
} Tamper;

/* A frame's lengths and checksums are put right, but for these. */
enum {
    SEAL_NO_IP_LENGTH = 1 << 0,
    SEAL_NO_UDP_LENGTH = 1 << 1,
    SEAL_NO_CHECKSUMS = 1 << 2,
    SEAL_NO_CRC = 1 << 3,
    SEAL_SECOND_PORT = 1 << 4,
};

enum {
    PATCH_ADD,
    PATCH_SET,
    PATCH_COPY,
    PATCH_REMOVE,
    PATCH_REPEAT,
    PATCH_KINDS
};

typedef struct Patch {
    uint16_t from_end;
    uint8_t kind;
    uint8_t size;
    uint32_t value;
} Patch;

#define ALTER_UNSEALED 0xff
#define CARRY_AS_BATCH 0x80

#define STEP_HEADER_SIZE 4

typedef struct Step {
    Action action;
    uint8_t which;
    const uint8_t *data;
    size_t size;
} Step;

typedef struct Script {
    Setup setup;
    GArray *steps; /* which point into the input */
} Script;

Script script_parse(const uint8_t *data, size_t size);
void script_clear(Script *script);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Script, script_clear)

void step_append(GByteArray *bytes, const Step *step);
/* Fills all of @buf. */
void step_read(const Step *step, void *buf, size_t size);
/* Takes a 16-bit number off the front of the data. */
uint16_t step_shift(Step *step);

#endif
