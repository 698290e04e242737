/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Test driver of -device connectx3: bring-up, commands, ICM and events */
#include "qemu/osdep.h"
#include "qemu/host-utils.h"
#include "connectx3.h"
#include "roce.h"

/* All that Linux asks for on its asynchronous EQ. */
#define ASYNC_EVENTS 0x81f4ffeULL

Hca *hca_new_cold(const BusConfig *config)
{
    Hca *hca = g_new0(Hca, 1);

    hca->card = card_new_cold(config ?: &(BusConfig)HCA_DEFAULTS);
    hca->history = g_array_new(false, false, sizeof(HcaCommand));
    hca->inbox = card_ram(hca->card, HCA_PAGE, HCA_PAGE);
    hca->outbox = card_ram(hca->card, HCA_PAGE, HCA_PAGE);
    return hca;
}

Hca *hca_new(const BusConfig *config)
{
    Hca *hca = hca_new_cold(config);

    hca_start(hca);
    return hca;
}

void hca_free(Hca *hca)
{
    card_free(hca->card);
    g_array_unref(hca->history);
    g_free(hca);
}

static void run_hca_test(const void *data)
{
    void (*test)(Hca *hca) = data;
    g_autoptr(Hca) hca = hca_new(NULL);

    test(hca);
}

void hca_test(const char *path, void (*test)(Hca *hca))
{
    g_test_add_data_func(path, test, run_hca_test);
}

void hca_post(Hca *hca, const HcaCommand *command)
{
    uint64_t input = command->mailbox ? hca->inbox : command->input;
    uint32_t words[] = {
        input >> 32,
        input,
        command->modifier,
        hca->outbox >> 32,
        hca->outbox,
        ++hca->token << 16,
        CONTROL_GO | (hca->toggle ^= CONTROL_TOGGLE) |
            command->by_event * CONTROL_EVENT | command->variant % 16 << 12 |
            command->opcode % 4096,
    };

    if (command->mailbox) {
        uint8_t page[HCA_PAGE] = { 0 };

        memcpy(page, command->mailbox, command->size);
        bus_write(hca->card->bus, hca->inbox, page, sizeof(page));
    }
    for (int i = 0; i < ARRAY_SIZE(words); i++) {
        bus_write_register(hca->card->bus, HCA_COMMAND + 4 * i, words[i]);
    }
}

int hca_poll(Hca *hca)
{
    Bus *bus = hca->card->bus;
    uint32_t control = bus_read_register(bus, HCA_CONTROL);

    if (control & CONTROL_GO || (control & CONTROL_TOGGLE) != hca->toggle) {
        return -1;
    }
    hca->result = (uint64_t)bus_read_register(bus, HCA_COMMAND + 0xc) << 32 |
                  bus_read_register(bus, HCA_COMMAND + 0x10);
    return control >> 24;
}

int hca_submit(Hca *hca, const HcaCommand *command)
{
    HcaCommand copy = *command;
    int status;

    if (command->mailbox) {
        copy.mailbox =
            memcpy(card_own(hca->card, copy.size), copy.mailbox, copy.size);
    }
    g_array_append_val(hca->history, copy);
    hca_post(hca, command);
    for (int i = 0; (status = hca_poll(hca)) < 0; i++) {
        g_assert_cmpint(i, <, BUS_MAX_POLLS);
        bus_settle(hca->card->bus);
    }
    return status;
}

uint64_t hca_output(Hca *hca, unsigned offset, unsigned size)
{
    uint8_t field[8];

    bus_read(hca->card->bus, hca->outbox + offset, field, size);
    return ldn_be_p(field, size);
}

HcaCommand hca_recall(Hca *hca, uint16_t opcode)
{
    uint8_t *mailbox = card_own(hca->card, HCA_PAGE);
    HcaCommand command = { opcode };

    for (unsigned i = 0; i < hca->history->len; i++) {
        if (g_array_index(hca->history, HcaCommand, i).opcode == opcode) {
            command = g_array_index(hca->history, HcaCommand, i);
        }
    }
    if (command.mailbox) {
        memcpy(mailbox, command.mailbox, command.size);
    }
    if (!command.input) {
        command.mailbox = mailbox;
        command.size = HCA_PAGE;
    }
    return command;
}

static uint64_t map_page(Hca *hca, uint16_t opcode, uint64_t virt)
{
    uint64_t page = card_ram(hca->card, HCA_PAGE, HCA_PAGE);
    uint8_t pair[16];

    stq_be_p(pair, virt);
    stq_be_p(pair + 8, page);
    hca_run(hca, opcode, 1, MAILBOX(pair));
    return page;
}

uint64_t hca_map_icm(Hca *hca, uint64_t virt)
{
    return map_page(hca, MAP_ICM, virt);
}

uint64_t hca_mtt_address(Hca *hca, uint64_t offset)
{
    unsigned index = offset / HCA_PAGE;

    g_assert_cmpuint(index, <, ARRAY_SIZE(hca->mtt_pages));
    if (!hca->mtt_pages[index]) {
        hca->mtt_pages[index] = hca_map_icm(hca, ICM_MTT + index * HCA_PAGE);
    }
    return hca->mtt_pages[index] + offset % HCA_PAGE;
}

HcaBuffer hca_buffer(Hca *hca, uint64_t size, unsigned page_shift)
{
    uint64_t page = 1ULL << page_shift;
    HcaBuffer buffer = {
        .size = ROUND_UP(size, page),
        .mtt = 8 * hca->next_mtt,
        .page_shift = page_shift,
    };

    buffer.base = card_ram(hca->card, buffer.size, page);
    for (uint64_t offset = 0; offset < size; offset += page) {
        uint64_t entry = cpu_to_be64(buffer_address(&buffer, offset) | 1);

        bus_write(hca->card->bus, hca_mtt_address(hca, 8 * hca->next_mtt++),
                  &entry, sizeof(entry));
    }
    return buffer;
}

uint64_t buffer_address(const HcaBuffer *buffer, uint64_t offset)
{
    uint64_t page = 1ULL << buffer->page_shift;

    g_assert_cmpuint(offset, <, buffer->size);
    return buffer->base + buffer->size - page - ROUND_DOWN(offset, page) +
           offset % page;
}

void buffer_write(Hca *hca, const HcaBuffer *buffer, uint64_t offset,
                  const void *data, size_t size)
{
    for (size_t run; size; offset += run, data += run, size -= run) {
        run = MIN(size, HCA_PAGE - offset % HCA_PAGE);
        bus_write(hca->card->bus, buffer_address(buffer, offset), data, run);
    }
}

void buffer_read(Hca *hca, const HcaBuffer *buffer, uint64_t offset, void *data,
                 size_t size)
{
    for (size_t run; size; offset += run, data += run, size -= run) {
        run = MIN(size, HCA_PAGE - offset % HCA_PAGE);
        bus_read(hca->card->bus, buffer_address(buffer, offset), data, run);
    }
}

void buffer_describe(const HcaBuffer *buffer, uint8_t *field)
{
    stq_be_p(field, buffer->mtt);
    field[0] = buffer->page_shift - 12;
}

HcaRing *hca_ring_new(Hca *hca, uint32_t entries, uint32_t stride)
{
    HcaRing *ring = card_own(hca->card, sizeof(*ring));

    *ring = (HcaRing){
        .hca = hca,
        .record = card_ram(hca->card, 8, 8),
        .entries = entries,
        .stride = stride,
    };
    ring->buffer = hca_buffer(hca, entries * stride, 12);
    return ring;
}

bool hca_ring_take(HcaRing *ring, uint8_t *entry)
{
    buffer_read(ring->hca, &ring->buffer, ring->index % ring->entries * 32,
                entry, 32);
    if (entry[31] >> 7 != ring->index / ring->entries % 2) {
        return false;
    }
    ring->index++;
    return true;
}

HcaRing *hca_eq_new(Hca *hca, uint32_t entries, unsigned vector)
{
    HcaRing *eq = hca_ring_new(hca, entries, 32);
    uint8_t context[64] = { [2] = 9, [0xc] = ctz32(entries), [0x17] = vector };

    eq->number = hca->next_eq++;
    eq->page = eq->number / 4;
    buffer_describe(&eq->buffer, context + 0x18);
    hca_run(hca, SW2HW_EQ, eq->number, MAILBOX(context));
    return eq;
}

void hca_eq_update(HcaRing *eq, bool arm)
{
    bus_write_doorbell(eq->hca->card->bus,
                       eq->page * HCA_PAGE + DOORBELL_EQ + eq->number % 4 * 8,
                       (uint32_t)arm << 31 | (eq->index & 0xffffff));
}

HcaEvent hca_eq_wait(HcaRing *eq)
{
    HcaEvent event;

    for (int i = 0; !hca_ring_take(eq, event.bytes); i++) {
        g_assert_cmpint(i, <, BUS_MAX_POLLS);
        bus_settle(eq->hca->card->bus);
    }
    event.type = event.bytes[1];
    event.subtype = event.bytes[3];
    event.number = event.type == EVENT_PORT_CHANGE ?
                       event.bytes[0xc] >> 4 :
                       ldl_be_p(event.bytes + 4) & 0xffffff;
    return event;
}

HcaEvent hca_expect_event(HcaRing *eq, uint8_t type, uint32_t number)
{
    HcaEvent event = hca_eq_wait(eq);

    g_assert_cmphex(event.type, ==, type);
    g_assert_cmphex(event.number, ==, number);
    hca_eq_update(eq, true);
    return event;
}

void hca_expect_no_event(HcaRing *eq)
{
    uint8_t entry[32];

    bus_settle(eq->hca->card->bus);
    if (hca_ring_take(eq, entry)) {
        g_error("EQ %u has an event of type 0x%x", eq->number, entry[1]);
    }
}

void hca_set_mtu(Hca *hca, unsigned port, unsigned mtu)
{
    /* The MTU, pause frames and both versions of RoCE are set. */
    uint8_t general[40] = { [3] = 0x17, [4] = 0x20 };

    stw_be_p(general + 6, mtu + ETHERNET_SIZE + TAG_SIZE + 4);
    hca_run(hca, SET_PORT, PORT_GENERAL << 8 | port, 1, MAILBOX(general));
}

static void start_port(Hca *hca, unsigned port)
{
    unsigned station = card_station(hca->card, port);
    uint8_t macs[8] = { 0x80 }, vlans[4 * (VLAN_INDEX + 1)] = { 0 };
    uint8_t gids[32 * 2 * NETWORK_COUNT] = { 0 };

    station_mac(station, macs + 2);
    stl_be_p(vlans + 4 * VLAN_INDEX, 1U << 31 | NETWORK_VLAN);
    for (Network network = 0; network < NETWORK_COUNT; network++) {
        uint8_t *v2 = gids + 32 * hca_gid_index(network, false);

        station_gid(station, network, gids + 32 * hca_gid_index(network, true));
        station_gid(station, network, v2);
        v2[0x1a] = network_version(network) == 6;
        v2[0x1b] = 2;
    }
    hca_set_mtu(hca, port, CARD_MTU);
    hca_run(hca, SET_PORT, PORT_MACS << 8 | port, 1, MAILBOX(macs));
    hca_run(hca, SET_PORT, PORT_VLANS << 8 | port, 1, MAILBOX(vlans));
    hca_run(hca, SET_PORT, PORT_GIDS << 8 | port, 1, MAILBOX(gids));
    hca_run(hca, INIT_PORT, port);
}

static void start_firmware(Hca *hca)
{
    hca_run(hca, QUERY_FW);
    hca->clear_interrupt = hca_output(hca, 0x20, 8);
    hca->error_buffer = hca_output(hca, 0x30, 8);
    hca->clock = hca_output(hca, 0x50, 8);
    map_page(hca, MAP_FA, 0);
    hca_run(hca, RUN_FW);
    hca_run(hca, QUERY_DEV_CAP);
    hca->next_eq = hca_output(hca, 0x1e, 1) & 0xf;
    hca_run(hca, SET_ICM_SIZE, .input = 2 * ICM_MTT);
    map_page(hca, MAP_ICM_AUX, 0);
}

static void init_hca(Hca *hca)
{
    uint8_t box[0x200] = { 2 };
    uint8_t *steering = box + (hca->managed_steering ? 0x1d0 : 0xc0);

    /* The sizes of the tables, as powers of two: QPs, SRQs, CQs, EQs, keys. */
    box[0x37] = 18;
    box[0x4f] = box[0x57] = 16;
    box[0x87] = 7;
    box[0xfb] = 19;
    box[0x17] = hca->managed_steering << 6 | 0x11;
    steering[0x13] = 10;
    steering[0x1b] = 13;
    if (!hca->managed_steering) {
        steering[0x17] = 12;
        steering[0x18] = 1 << 3;
    }
    stq_be_p(box + 0xf0, ICM_MPT);
    box[0xf8] = 0x80; /* windows */
    stq_be_p(box + 0x100, ICM_MTT);
    box[0x12a] = 8;
    hca_run(hca, INIT_HCA, MAILBOX(box));
}

void hca_start(Hca *hca)
{
    Bus *bus = hca->card->bus;

    /* Linux writes a 1 in its own byte order. */
    bus_write_register(bus, HCA_RESET, 1 << 24);
    bus_settle(bus);
    *hca = (Hca){
        .card = hca->card,
        .managed_steering = hca->managed_steering,
        .inbox = hca->inbox,
        .outbox = hca->outbox,
        .history = hca->history,
        .next_mtt = 0x20,
        .next_mpt = 0x100,
        .next_cq = 0x80,
        .next_srq = 0x40,
        .next_qp = SPECIAL_QPS + 8,
        .next_mcg = 1 << 12,
    };
    start_firmware(hca);
    init_hca(hca);
    hca->events = hca_eq_new(hca, 64, ASYNC_VECTOR);
    hca_run(hca, CONF_SPECIAL_QP, SPECIAL_QPS);
    for (unsigned port = 1; port <= hca->card->config.ports; port++) {
        start_port(hca, port);
    }
    hca_run(hca, MAP_EQ, hca->events->number, .input = ASYNC_EVENTS);
}

bool hca_failed(Hca *hca)
{
    return bus_read_register(hca->card->bus, hca->error_buffer);
}
