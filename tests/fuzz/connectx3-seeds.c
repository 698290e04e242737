/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Valid requests and commands for each part of a connectx3's fixture */
#include "qemu/osdep.h"
#include "qemu/cutils.h"
#include "connectx3-fixture.h"
#include "seeds.h"

/* Three packets */
#define LONG 2500

static void post_wqe(Fixture *s, Slot slot, const HcaSend *send)
{
    uint8_t wqe[HCA_MAX_WQE];

    record(s, DO_SEND, slot, wqe,
           hca_build_wqe(s->connectx3->qps[slot], send, wqe));
}
#define post(s, slot, ...) post_wqe(s, slot, &(HcaSend){ __VA_ARGS__ })

/* Across the boundary of two pages, if it is long. */
static HcaSge near(Fixture *s, uint32_t length)
{
    return hca_sge(s->connectx3->mr, 2900, length);
}

/* At the very end of the region, so that a small mutation goes beyond it. */
static HcaSge far(Fixture *s, uint32_t length)
{
    return hca_sge(s->connectx3->mr, HCA_MR_SIZE - length, length);
}

static void receive(Fixture *s, Slot slot, unsigned count)
{
    const HcaRing *srq = s->connectx3->qps[slot]->srq;

    while (count--) {
        uint8_t entry[64] = { [3] = srq ? (srq->index + 1) % srq->entries : 0 };
        uint8_t *list = entry + (srq ? 16 : 0);

        hca_put_sge(list, hca_sge(s->connectx3->mr, 0, 100));
        hca_put_sge(list + 16, far(s, LONG));
        hca_put_sge(list + 32, (HcaSge){ .key = 0x100 });
        record(s, DO_RECV, slot, entry, sizeof(entry));
    }
}

/* Returns the status. */
static int record_any(Fixture *s, HcaCommand command)
{
    uint8_t data[sizeof(CommandHead) + HCA_PAGE];
    CommandHead head = {
        .opcode = cpu_to_be16(command.opcode),
        .variant = command.variant,
        .flags = !!command.mailbox * COMMAND_MAILBOX |
                 command.by_event * COMMAND_BY_EVENT,
        .modifier = cpu_to_be32(command.modifier),
        .input = cpu_to_be64(command.input),
    };

    /* A zero tail need not be kept, but for a little room for mutations. */
    while (command.size > 64 &&
           buffer_is_zero(command.mailbox + command.size - 32, 32)) {
        command.size -= 16;
    }
    memcpy(data, &head, sizeof(head));
    if (command.mailbox) {
        memcpy(data + sizeof(head), command.mailbox, command.size);
    }
    record(s, DO_COMMAND, 0, data, sizeof(head) + command.size);
    return s->connectx3->status;
}

static void record_good(Fixture *s, HcaCommand command)
{
    if (record_any(s, command)) {
        g_error("command 0x%x of a seed: status %d", command.opcode,
                s->connectx3->status);
    }
}
#define run(s, ...) record_good(s, (HcaCommand){ __VA_ARGS__ })

static void poke(Fixture *s, uint8_t page, uint64_t offset, const void *bytes,
                 size_t size)
{
    uint8_t data[2 + 64];

    stw_le_p(data, offset % HCA_PAGE);
    memcpy(data + 2, bytes, size);
    record(s, DO_POKE, page, data, 2 + size);
}

static void sends(Fixture *s, Slot from, uint32_t srq)
{
    receive(s, from + 1, 3);
    post(s, from, WQE_SEND, { near(s, 100), far(s, LONG) }, .srq = srq);
    post(s, from, WQE_SEND_IMM, .flags = WQE_SOLICITED, .imm = 5,
         .bytes = pattern(0), .length = 70, .srq = srq);
    post(s, from, WQE_WRITE_IMM, { near(s, LONG) }, .remote = far(s, LONG),
         .srq = srq);
}

static void seed_rc(Fixture *s)
{
    HcaFixture *h = s->connectx3;

    sends(s, RC_A, 0);
    post(s, RC_A, WQE_READ, { near(s, 1000) },
         .remote = hca_sge(h->read_only, 0, 0));
    post(s, RC_A, WQE_FETCH_ADD, { near(s, 8) }, .remote = far(s, 8),
         .fence = true);
    post(s, RC_A, WQE_COMPARE_SWAP, { near(s, 8) }, .remote = far(s, 8));
    record(
        s, DO_DOORBELL, DOORBELL_CQ,
        &(Access){ cpu_to_le32(ARM_ANY << 24 | h->cq->number), .odd_size = 1 },
        sizeof(Access));
}

static void seed_windows(Fixture *s)
{
    HcaFixture *h = s->connectx3;

    for (int i = 0; i < 2; i++) {
        post(s, RC_B, WQE_BIND, .key = h->windows[i] + 1, .type_2 = i,
             .remote = far(s, LONG), .rights = MPT_REMOTE_WRITE);
        record_exchange(s);
        post(s, RC_A, WQE_WRITE, { near(s, LONG) },
             .remote = { far(s, LONG).addr, .key = h->windows[i] + 1 });
    }
    receive(s, RC_B, 1);
    post(s, RC_A, WQE_SEND_INVALIDATE, .imm = h->windows[1] + 1);
}

static void seed_states(Fixture *s)
{
    /* To SQD and back, as hca_fixture_play() numbers the transitions */
    static const uint8_t states[] = { 4, 7, 5, 3 };

    for (size_t i = 0; i < ARRAY_SIZE(states); i++) {
        record(s, DO_STATE, RC_A, &states[i], 1);
        post(s, RC_A, WQE_WRITE, { near(s, 8) }, .remote = far(s, 8));
    }
    record_exchange(s);
    record(s, DO_STATE, RC_B, "\6", 1);
    record(s, DO_RESTART, RC_A, NULL, 0);
}

static void seed_kernel(Fixture *s)
{
    HcaFixture *h = s->connectx3;
    HcaSge physical = { h->spare->buffer.base, LONG, h->physical_key };

    record(s, DO_SEND, KERNEL_B, h->registration, 64);
    record_exchange(s);
    post(s, KERNEL_A, WQE_WRITE, { physical },
         .remote = { h->spare->iova + 4000, .key = h->fast_key });
    record_exchange(s);
    post(s, KERNEL_B, WQE_INVALIDATE, .key = h->fast_key);
}

static void seed_shared(Fixture *s)
{
    sends(s, SRQ_A, 0);
    sends(s, XRC_A, s->connectx3->qps[XRC_B]->srq->number);
}

static void seed_unreliable(Fixture *s)
{
    HcaPath group = s->connectx3->qps[UD_QP]->path;
    Packet net = packet_between(1, PEER_STATION, group.network);
    g_autoptr(GByteArray) frame = NULL;

    sends(s, UC_A, 0);
    receive(s, UD_QP, 3);
    post(s, UD_QP, WQE_SEND_IMM, { near(s, 1000) });
    /* It arrives twice: by loopback, and from the wire. */
    group.group = 1;
    post(s, UD_QP, WQE_SEND, .bytes = pattern(0), .length = 10, .path = &group);

    net.ethertype = group.v1 ? ROCE_V1_TYPE : 0;
    frame =
        roce_build(&net, &(Roce){ UD + SEND_ONLY, .pkey = 0xffff, .dest_qpn = 1,
                                  .src_qpn = 1, .qkey = GSI_QKEY,
                                  .data = pattern(0), .length = 24 });
    receive(s, GSI_QP, 1);
    post(s, GSI_QP, WQE_SEND, .bytes = frame->data,
         .length = frame->len - ICRC_SIZE);
}

static void seed_raw(Fixture *s)
{
    Packet packet = packet_between(1, PEER_STATION, fixture_network(s));
    g_autoptr(GByteArray) udp = packet_build(&packet);
    g_autoptr(GByteArray) tcp = NULL;

    packet.protocol = IPPROTO_TCP;
    packet.length = 0;
    tcp = packet_build(&packet);
    receive(s, WQ_A, 5);
    receive(s, WQ_B, 5);
    receive(s, RAW_QP, 1);
    post(s, RAW_QP, WQE_SEND, .bytes = udp->data, .length = udp->len,
         .flags = WQE_CHECKSUMS, .tci = packet.tags ? 0 : 7);
    post(s, RAW_QP, WQE_LSO, { near(s, 1000), far(s, LONG - 1000) },
         .bytes = tcp->data, .length = tcp->len, .mss = 1000,
         .flags = WQE_CHECKSUMS);
    /* From another station, so that the reflection is for no one here. */
    udp->data[11]++;
    post(s, RAW_QP, WQE_SEND, .bytes = udp->data, .length = udp->len);
}

/* The driver edits a region's entry in ICM, to give it other pages. */
static void seed_reregistration(Fixture *s)
{
    HcaFixture *h = s->connectx3;
    uint64_t addr = hca_mpt_address(h->hca, h->read_only->key);
    uint8_t entry[64];

    run(s, HW2SW_MPT, key_index(h->read_only->key), 1);
    bus_read(s->card->bus, addr, entry, sizeof(entry));
    stl_be_p(entry, MPT_REGION | MPT_ALL_RIGHTS);
    stq_be_p(entry + 0x18, h->spare->length);
    stq_be_p(entry + 0x2c, h->spare->buffer.mtt);
    poke(s, POKE_MPT, addr, entry, sizeof(entry));
    run(s, SYNC_TPT);
    post(s, RC_A, WQE_WRITE, { near(s, LONG) },
         .remote = hca_sge(h->read_only, 5000, 0));
}

const Seed hca_traffic_seeds[] = {
    { "rc", PART_RC, seed_rc, 9 },
    { "windows", PART_RC, seed_windows, 6 },
    { "states", PART_RC, seed_states, 4 },
    { "reregistration", PART_RC, seed_reregistration, 1 },
    { "kernel", PART_KERNEL, seed_kernel, 3 },
    { "shared", PART_SHARED, seed_shared, 12 },
    { "unreliable", PART_UNRELIABLE, seed_unreliable, 13 },
    { "raw", PART_STEERING, seed_raw, 8 },
    {},
};

static HcaCommand built_by(Fixture *s, unsigned index)
{
    return g_array_index(s->connectx3->hca->history, HcaCommand, index);
}

/* After a reset, RAM still has the MTT that these commands need. */
static void seed_rebuild(Fixture *s)
{
    record(s, DO_REGISTER, 0, &(Access){ cpu_to_le32(1 << 24) },
           sizeof(Access));
    for (unsigned i = 0; i < s->connectx3->commands; i++) {
        record_good(s, built_by(s, i));
    }
}

/* The QPs go, and come back with traffic for them. */
static void remake_qps(Fixture *s)
{
    for (unsigned i = 0; i < s->connectx3->commands; i++) {
        HcaCommand command = built_by(s, i);

        if (command.opcode == RST2INIT_QP) {
            run(s, QUERY_QP, command.modifier);
            record_good(s, hca_inverse(&command));
        }
        if ((command.opcode >= RST2INIT_QP && command.opcode <= RTR2RTS_QP) ||
            command.opcode == WRITE_MCG) {
            record_good(s, command);
        }
    }
}

#define REMAKE(name)                      \
    static void remake_##name(Fixture *s) \
    {                                     \
        remake_qps(s);                    \
        seed_##name(s);                   \
    }
REMAKE(rc)
REMAKE(shared)
REMAKE(unreliable)
REMAKE(raw)

static void seed_queries(Fixture *s)
{
    static const uint16_t attributes[] = { 0x10, 0x11, 0x15, 0x16 };
    static const HcaCommand commands[] = {
        { QUERY_ADAPTER },     { QUERY_HCA },
        { QUERY_PORT, 1 },     { MOD_STAT_CFG, 1 << 8, 2 },
        { DUMP_ETH_STATS, 1 }, { DUMP_ETH_STATS, 1 << 8 | 2 },
        { QUERY_IF_STAT },     { DIAG_RPRT, 0, 2 },
        { SET_MCAST_FLTR, 1 }, { NOP, 0x1f, .by_event = true },
        { CLOSE_PORT, 2 },     { INIT_PORT, 2 },
    };
    HcaFixture *h = s->connectx3;
    uint8_t moderation[32] = { [0x11] = 16, [0x13] = 2 };
    uint8_t box[64] = { 1, 1, 1, 1 };

    sends(s, SRQ_A, 0);
    run(s, ARM_SRQ, h->qps[SRQ_B]->srq->number, .input = 2);
    run(s, QUERY_SRQ, h->qps[SRQ_B]->srq->number);
    run(s, MODIFY_CQ, h->cq->number, 1, MAILBOX(moderation));
    record_exchange(s);
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
        record_good(s, commands[i]);
    }
    for (size_t i = 0; i < ARRAY_SIZE(attributes); i++) {
        stw_be_p(box + 0x10, attributes[i]);
        run(s, MAD_IFC, 1, 3, MAILBOX(box));
    }
    memset(box, 0, sizeof(box));
    run(s, CONFIG_DEV, MAILBOX(box));
    run(s, SET_VLAN_FLTR, 1, MAILBOX(box));
    box[0xc] = 6;
    buffer_describe(&h->spare->buffer, box + 0x18);
    run(s, MODIFY_CQ, h->cq->number, MAILBOX(box));
    /* The scripts go on with the old ring, which this entry ends. */
    s->successes--;
}

static void seed_teardown(Fixture *s)
{
    for (unsigned i = s->connectx3->commands; i--;) {
        HcaCommand command = built_by(s, i);

        if (command.opcode == FLOW_ATTACH) {
            record_good(s, command);
            run(s, FLOW_DETACH, .input = s->connectx3->hca->result);
        } else if (command.opcode == MAP_EQ) {
            run(s, MAP_EQ, 1U << 31 | command.modifier, .input = command.input);
        } else if (hca_inverse(&command).opcode) {
            record_good(s, hca_inverse(&command));
        }
    }
    run(s, CLOSE_HCA);
    run(s, UNMAP_ICM, 1, .input = ICM_MTT);
    run(s, UNMAP_ICM_AUX);
    run(s, UNMAP_FA);
}

const Seed hca_command_seeds[] = {
    { "rebuild", PART_KERNEL, seed_rebuild },
    { "rc", PART_RC, remake_rc, 9 },
    { "shared", PART_SHARED, remake_shared, 12 },
    { "unreliable", PART_UNRELIABLE, remake_unreliable, 13 },
    { "raw", PART_STEERING, remake_raw, 8 },
    { "queries", PART_SHARED, seed_queries, 6 },
    { "teardown", PART_SHARED | PART_UNRELIABLE | PART_STEERING,
      seed_teardown },
    {},
};

/* The MTT is mapped and written anew, and regions and QPs are made from it. */
static void seed_remap(Fixture *s)
{
    HcaFixture *h = s->connectx3;
    uint64_t mtt = hca_mtt_address(h->hca, 0);
    uint64_t spare = bus_ram(s->card->bus) + 1 * MiB;
    uint8_t pairs[32], entries[64];
    HcaCommand region;

    stq_be_p(pairs, ICM_MTT);
    stq_be_p(pairs + 8, mtt);
    stq_be_p(pairs + 16, ICM_MTT + 4 * HCA_PAGE);
    stq_be_p(pairs + 24, spare | 2);
    run(s, UNMAP_ICM, 1, .input = ICM_MTT);
    run(s, MAP_ICM, 2, MAILBOX(pairs));
    run(s, UNMAP_ICM, 4, .input = ICM_MTT + 4 * HCA_PAGE);

    /* The CQ's, the regions' and the QPs' entries, as they are */
    for (uint64_t at = h->cq->buffer.mtt; at < 8 * h->hca->next_mtt;
         at += sizeof(entries)) {
        bus_read(s->card->bus, mtt + at, entries, sizeof(entries));
        poke(s, POKE_MTT, at, entries, sizeof(entries));
    }
    for (unsigned i = 0; i < h->commands; i++) {
        region = built_by(s, i);
        if (region.opcode == SW2HW_MPT) {
            record_good(s, hca_inverse(&region));
            record_good(s, region);
        }
    }
    record(s, DO_RESTART, RC_A, NULL, 0);
    record(s, DO_RESTART, RC_B, NULL, 0);
    seed_rc(s);
}

const Seed hca_icm_seeds[] = {
    { "remap", PART_RC, seed_remap, 9 },
    { "reregistration", PART_RC, seed_reregistration, 1 },
    {},
};
