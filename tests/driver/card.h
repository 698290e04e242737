/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Test driver: bring-up, commands, contexts and statistics */
#ifndef RDMA_UET_TEST_CARD_H
#define RDMA_UET_TEST_CARD_H

#include "qemu/bswap.h"
#include "bus.h"
#include "frame.h"

#define CARD_MTU          4200
#define CARD_CMDQ_ENTRIES 8
#define CARD_EVENT_VECTOR 1

typedef struct Card Card;
typedef struct Ring Ring;

typedef struct Context {
    Card *card;
    uint32_t handle;
    uint32_t page;
    uint32_t pd; /* where the context's next objects are made */
} Context;

struct Card {
    Bus *bus;
    BusConfig config;
    Context *root;
    Ring *events;
    uint32_t gids[RUET_MAX_PORTS][NETWORK_COUNT];

    uint64_t cmdq;
    uint32_t producer;
    GArray *history; /* of struct ruet_command, as submitted */
    /* The last command's, still little-endian. */
    union {
        uint8_t bytes[RUET_CMD_BODY_SIZE];
        struct ruet_resp_create create;
        struct ruet_resp_query_device device;
        struct ruet_resp_query_usage usage;
        struct ruet_resp_query_port port;
        struct ruet_resp_query_wq wq;
        struct ruet_resp_query_counters counters;
        struct ruet_resp_query_srq srq;
        struct ruet_resp_resize resize;
        struct ruet_qp_attr qp;
    } response;

    uint64_t ram_used;
    GPtrArray *owned;
};

/* A machine whose card, of either kind, has not been touched. */
Card *card_new_cold(const BusConfig *config);
/* A machine whose card has been through card_start().  @config may be NULL. */
Card *card_new(const BusConfig *config);
void card_free(Card *card);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Card, card_free)

/* Adds a test that gets a new card with BUS_DEFAULTS. */
void card_test(const char *path, void (*test)(Card *card));

/* From RESET to RUNNING, with a command queue and nothing else. */
void card_enable(Card *card);
/* The same, plus an asynchronous EQ and ports with a GID on each Network. */
void card_start(Card *card);
uint32_t card_state(Card *card);

/* Zeroed guest RAM and host memory, which last as long as the card. */
uint64_t card_ram(Card *card, uint64_t size, uint64_t align);
void *card_own(Card *card, size_t size);

/* Submits with one write of the producer index, and does not wait. */
void card_post(Card *card, const struct ruet_command *commands, unsigned count);
enum ruet_status card_submit(Card *card, const struct ruet_command *command);
/* The latest command with this opcode, as a valid one to start from. */
struct ruet_command card_recall(Card *card, enum ruet_opcode opcode);
/* From the response to a CREATE command. */
uint32_t card_handle(Card *card);
uint32_t card_number(Card *card);

unsigned card_station(Card *card, unsigned port);
void card_set_port(Card *card, unsigned port, unsigned flags, unsigned mtu);
struct ruet_resp_query_usage card_usage(Card *card);
void expect_usage(Card *card, const struct ruet_resp_query_usage *want);
uint32_t card_count(Card *card, enum ruet_kind kind);
uint32_t card_limit(Card *card, enum ruet_kind kind);
uint64_t card_stat(Card *card, enum ruet_stats_scope scope, uint32_t which,
                   enum ruet_stat stat);

/* Waits for the port's next frame; NULL if none comes. */
GByteArray *card_capture(Card *card, unsigned port);
/* Discards what the port has sent, and returns the number of frames. */
unsigned card_drain(Card *card, unsigned port);
/* Frees @frame. */
void card_inject(Card *card, unsigned port, GByteArray *frame);

/* A context with one PD. */
Context *context_new(Card *card);
enum ruet_status context_close(Context *ctx);
enum ruet_status context_command(Context *ctx, enum ruet_opcode opcode,
                                 const void *body, size_t size);
/* Returns the handle.  The command must succeed. */
uint32_t context_create(Context *ctx, enum ruet_opcode opcode, const void *body,
                        size_t size);
/* For commands that take a struct ruet_cmd_object. */
enum ruet_status context_object(Context *ctx, enum ruet_opcode opcode,
                                enum ruet_kind kind, uint32_t handle);
enum ruet_status context_destroy(Context *ctx, enum ruet_kind kind,
                                 uint32_t handle);
void context_doorbell(Context *ctx, enum ruet_doorbell which, uint32_t handle);

#define expect_status(call, status) g_assert_cmpint(call, ==, status)
#define expect_ok(call)             expect_status(call, RUET_OK)

#define port_stat(card, port, name) \
    card_stat(card, RUET_STATS_PORT, port, RUET_STAT_##name)
#define expect_stat(card, name, value) \
    g_assert_cmpuint(port_stat(card, 1, name), ==, value)

#endif
