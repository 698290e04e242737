/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Test driver: bring-up, commands, contexts and statistics */
#include "qemu/osdep.h"
#include "card.h"
#include "ring.h"

Card *card_new_cold(const BusConfig *config)
{
    Card *card = g_new0(Card, 1);

    card->config = *config;
    card->bus = bus_new(&card->config);
    card->history = g_array_new(false, false, sizeof(struct ruet_command));
    card->owned = g_ptr_array_new_with_free_func(g_free);
    return card;
}

Card *card_new(const BusConfig *config)
{
    Card *card = card_new_cold(config ?: &(BusConfig)BUS_DEFAULTS);

    card_start(card);
    return card;
}

void card_free(Card *card)
{
    bus_free(card->bus);
    g_array_unref(card->history);
    g_ptr_array_unref(card->owned);
    g_free(card);
}

static void run_card_test(const void *data)
{
    void (*test)(Card *card) = data;
    g_autoptr(Card) card = card_new(NULL);

    test(card);
}

void card_test(const char *path, void (*test)(Card *card))
{
    g_test_add_data_func(path, test, run_card_test);
}

uint32_t card_state(Card *card)
{
    return bus_read_register(card->bus, RUET_REG_STATUS);
}

void card_enable(Card *card)
{
    Bus *bus = card->bus;

    g_assert_cmpuint(card_state(card), ==, RUET_DEVICE_RESET);
    card->cmdq = card_ram(card, CARD_CMDQ_ENTRIES * sizeof(struct ruet_command),
                          4 * KiB);
    card->producer = 0;
    bus_write_register(bus, RUET_REG_CMDQ_ADDR_LO, card->cmdq);
    bus_write_register(bus, RUET_REG_CMDQ_ADDR_HI, card->cmdq >> 32);
    bus_write_register(bus, RUET_REG_CMDQ_ENTRIES, CARD_CMDQ_ENTRIES);
    bus_write_register(bus, RUET_REG_CONTROL, RUET_CONTROL_ENABLE);
    g_assert_cmpuint(card_state(card), ==, RUET_DEVICE_RUNNING);

    card->root = card_own(card, sizeof(Context));
    card->root->card = card;
}

static uint32_t add_gid(Card *card, unsigned port, Network network)
{
    struct ruet_cmd_create_gid cmd = {
        .vlan =
            cpu_to_le16(network_tagged(network) ? NETWORK_VLAN : RUET_NO_VLAN),
        .port = port,
        .index = network,
    };

    station_gid(card_station(card, port), network, cmd.gid);
    station_mac(card_station(card, port), cmd.mac);
    return context_create(card->root, RUET_CMD_CREATE_GID, &cmd, sizeof(cmd));
}

void card_start(Card *card)
{
    card_enable(card);
    card->root->pd = context_create(card->root, RUET_CMD_CREATE_PD, NULL, 0);
    for (unsigned port = 1; port <= card->config.ports; port++) {
        card_set_port(card, port, RUET_PORT_ENABLED, CARD_MTU);
        for (Network network = 0; network < NETWORK_COUNT; network++) {
            card->gids[port - 1][network] = add_gid(card, port, network);
        }
    }
    card->events = eq_new(card, 64, CARD_EVENT_VECTOR, RUET_EQ_ASYNC);
}

uint64_t card_ram(Card *card, uint64_t size, uint64_t align)
{
    uint64_t offset = ROUND_UP(card->ram_used, align);

    card->ram_used = offset + size;
    g_assert_cmpuint(card->ram_used, <=, BUS_RAM_SIZE);
    return bus_ram(card->bus) + offset;
}

void *card_own(Card *card, size_t size)
{
    void *memory = g_malloc0(size);

    g_ptr_array_add(card->owned, memory);
    return memory;
}

static uint64_t next_slot(const Card *card)
{
    return card->cmdq +
           card->producer % CARD_CMDQ_ENTRIES * sizeof(struct ruet_command);
}

void card_post(Card *card, const struct ruet_command *commands, unsigned count)
{
    for (unsigned i = 0; i < count; i++, card->producer++) {
        bus_write(card->bus, next_slot(card), &commands[i], sizeof(*commands));
    }
    bus_write_register(card->bus, RUET_REG_CMDQ_PRODUCER, card->producer);
}

enum ruet_status card_submit(Card *card, const struct ruet_command *command)
{
    uint64_t slot = next_slot(card);
    struct ruet_command result;

    g_array_append_vals(card->history, command, 1);
    card_post(card, command, 1);
    for (int i = 0; i < BUS_MAX_POLLS; i++) {
        bus_read(card->bus, slot, &result, sizeof(result));
        if (result.done) {
            break;
        }
        bus_settle(card->bus);
    }
    g_assert_cmpuint(result.done, ==, 1);
    memcpy(card->response.bytes, result.body, sizeof(result.body));
    return result.status;
}

struct ruet_command card_recall(Card *card, enum ruet_opcode opcode)
{
    for (unsigned i = card->history->len; i--;) {
        struct ruet_command *command =
            &g_array_index(card->history, struct ruet_command, i);

        if (le16_to_cpu(command->opcode) == opcode) {
            return *command;
        }
    }
    g_assert_not_reached();
}

uint32_t card_handle(Card *card)
{
    return le32_to_cpu(card->response.create.handle);
}

uint32_t card_number(Card *card)
{
    return le32_to_cpu(card->response.create.number);
}

unsigned card_station(Card *card, unsigned port)
{
    return card->config.station + port - 1;
}

void card_set_port(Card *card, unsigned port, unsigned flags, unsigned mtu)
{
    struct ruet_cmd_set_port cmd = {
        .port = port,
        .flags = flags,
        .mtu = cpu_to_le16(mtu),
    };

    station_mac(card_station(card, port), cmd.mac);
    expect_ok(
        context_command(card->root, RUET_CMD_SET_PORT, &cmd, sizeof(cmd)));
}

struct ruet_resp_query_usage card_usage(Card *card)
{
    struct ruet_resp_query_usage usage;

    expect_ok(context_command(card->root, RUET_CMD_QUERY_USAGE, NULL, 0));
    usage = card->response.usage;
    le64_to_cpus(&usage.host_memory);
    for (int kind = 0; kind < RUET_KIND_SLOTS; kind++) {
        le32_to_cpus(&usage.objects[kind]);
    }
    return usage;
}

void expect_usage(Card *card, const struct ruet_resp_query_usage *want)
{
    struct ruet_resp_query_usage usage = card_usage(card);

    g_assert_cmpmem(&usage, sizeof(usage), want, sizeof(*want));
}

uint32_t card_count(Card *card, enum ruet_kind kind)
{
    return card_usage(card).objects[kind];
}

uint32_t card_limit(Card *card, enum ruet_kind kind)
{
    expect_ok(context_command(card->root, RUET_CMD_QUERY_DEVICE, NULL, 0));
    return le32_to_cpu(card->response.device.max_objects[kind]);
}

uint64_t card_stat(Card *card, enum ruet_stats_scope scope, uint32_t which,
                   enum ruet_stat stat)
{
    uint64_t values[RUET_STAT_COUNT];
    uint64_t addr = card_ram(card, sizeof(values), 8);
    struct ruet_cmd_query_stats cmd = {
        .addr = cpu_to_le64(addr),
        .which = cpu_to_le32(which),
        .count = cpu_to_le16(RUET_STAT_COUNT),
        .scope = scope,
    };

    bus_settle(card->bus);
    expect_ok(
        context_command(card->root, RUET_CMD_QUERY_STATS, &cmd, sizeof(cmd)));
    bus_read(card->bus, addr, values, sizeof(values));
    return le64_to_cpu(values[stat]);
}

GByteArray *card_capture(Card *card, unsigned port)
{
    for (int i = 0; i < BUS_MAX_POLLS; i++) {
        GByteArray *frame = bus_capture(card->bus, port);

        if (frame) {
            return frame;
        }
        bus_settle(card->bus);
    }
    return NULL;
}

unsigned card_drain(Card *card, unsigned port)
{
    unsigned count = 0;
    GByteArray *frame;

    bus_settle(card->bus);
    while ((frame = bus_capture(card->bus, port))) {
        g_byte_array_unref(frame);
        count++;
    }
    return count;
}

void card_inject(Card *card, unsigned port, GByteArray *frame)
{
    bus_inject(card->bus, port, frame);
    g_byte_array_unref(frame);
}

Context *context_new(Card *card)
{
    Context *ctx = card_own(card, sizeof(*ctx));

    ctx->card = card;
    ctx->handle = context_create(card->root, RUET_CMD_CREATE_CONTEXT, NULL, 0);
    ctx->page = card_number(card);
    ctx->pd = context_create(ctx, RUET_CMD_CREATE_PD, NULL, 0);
    return ctx;
}

enum ruet_status context_close(Context *ctx)
{
    return context_destroy(ctx->card->root, RUET_KIND_CONTEXT, ctx->handle);
}

enum ruet_status context_command(Context *ctx, enum ruet_opcode opcode,
                                 const void *body, size_t size)
{
    struct ruet_command command = {
        .opcode = cpu_to_le16(opcode),
        .context = cpu_to_le32(ctx->handle),
    };

    if (size) {
        memcpy(command.body, body, size);
    }
    return card_submit(ctx->card, &command);
}

uint32_t context_create(Context *ctx, enum ruet_opcode opcode, const void *body,
                        size_t size)
{
    expect_ok(context_command(ctx, opcode, body, size));
    return card_handle(ctx->card);
}

enum ruet_status context_object(Context *ctx, enum ruet_opcode opcode,
                                enum ruet_kind kind, uint32_t handle)
{
    struct ruet_cmd_object cmd = {
        .handle = cpu_to_le32(handle),
        .kind = cpu_to_le32(kind),
    };

    return context_command(ctx, opcode, &cmd, sizeof(cmd));
}

enum ruet_status context_destroy(Context *ctx, enum ruet_kind kind,
                                 uint32_t handle)
{
    return context_object(ctx, RUET_CMD_DESTROY, kind, handle);
}

void context_doorbell(Context *ctx, enum ruet_doorbell which, uint32_t handle)
{
    bus_write_doorbell(ctx->card->bus,
                       ctx->page * RUET_DOORBELL_PAGE_SIZE + which, handle);
}
