/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Valid requests and commands for each part of a fixture */
#include "qemu/osdep.h"
#include "seeds.h"

/* These take three RoCE packets, and three of UET. */
#define LONG_ROCE 700
#define LONG_UET  2500

static void post_entry(Fixture *s, Slot slot, const SendEntry *entry)
{
    size_t size = MAX(entry->wqe.num_sge, 1) * sizeof(struct ruet_sge);

    record(s, DO_SEND, slot, entry,
           sizeof(entry->wqe) +
               MAX(size, le16_to_cpu(entry->wqe.inline_length)));
}

static void post_send(Fixture *s, Slot slot, const Send *send)
{
    SendEntry entry = send_entry(send);

    post_entry(s, slot, &entry);
}
#define post(s, slot, ...) post_send(s, slot, &(Send){ __VA_ARGS__ })

/* Each has two SGEs, and just holds the longest message of a seed. */
static void receive(Fixture *s, Slot slot, unsigned count)
{
    const Mr *mr = s->qps[slot]->recv->ctx == s->user ? s->mr : s->root_mr;
    uint32_t rest =
        slot >= RUD_QP && slot <= ABSOLUTE_QP ? LONG_UET : LONG_ROCE;
    RecvEntry entry = recv_entry(&(Recv){
        .sge = { mr_sge(mr, 0, 100), mr_sge(mr, mr->length - rest, rest) },
    });

    while (count--) {
        record(s, DO_RECV, slot, &entry,
               sizeof(entry.wqe) + 2 * sizeof(*entry.sge));
    }
}

/* Across the boundary of two pages, if it is long. */
static Sge near(Fixture *s, uint32_t length)
{
    return mr_sge(s->mr, 3900, length);
}

/* At the very end of the region, so that a small mutation goes beyond it. */
static Sge far(Fixture *s, uint32_t length)
{
    return mr_sge(s->mr, FIXTURE_MR_SIZE - length, length);
}

static void sends(Fixture *s, Slot from, uint32_t srq)
{
    receive(s, from + 1, 3);
    post(s, from, .sge = { near(s, 100), far(s, LONG_ROCE) }, .dest_qpn = srq);
    post(s, from, RUET_OP_SEND_IMM, RUET_SEND_SOLICITED, .imm = 5,
         .inline_data = pattern(0), .inline_length = 21, .dest_qpn = srq);
    post(s, from, RUET_OP_WRITE_IMM, .sge = { near(s, LONG_ROCE) },
         .remote = far(s, LONG_ROCE), .dest_qpn = srq);
    post(s, from, RUET_OP_WRITE, .unsignaled = true, .sge = { near(s, 9) },
         .remote = far(s, 9), .dest_qpn = srq);
}

static void reads(Fixture *s, Slot from, uint32_t srq)
{
    post(s, from, RUET_OP_READ, .sge = { near(s, LONG_ROCE) },
         .remote = mr_sge(s->read_only, 1000 - LONG_ROCE, 0), .dest_qpn = srq);
    post(s, from, RUET_OP_READ, RUET_SEND_FENCE, .sge = { near(s, 8) },
         .remote = far(s, 8), .dest_qpn = srq);
    post(s, from, RUET_OP_FETCH_ADD, .sge = { near(s, 8) }, .remote = far(s, 8),
         .operand = 1, .dest_qpn = srq);
    post(s, from, RUET_OP_COMPARE_SWAP, .sge = { near(s, 8) },
         .remote = far(s, 8), .dest_qpn = srq);
    post(s, from, RUET_OP_ATOMIC_WRITE, .remote = far(s, 8), .dest_qpn = srq);
    post(s, from, RUET_OP_FLUSH, .remote = far(s, 64),
         .access = RUET_FLUSH_GLOBAL, .dest_qpn = srq);
}

static void rc_sends(Fixture *s)
{
    sends(s, RC_A, 0);
}

static void rc_reads(Fixture *s)
{
    reads(s, RC_A, 0);
}

/* A receiver that is not ready, a lost packet and a timeout. */
static void rc_recovery(Fixture *s)
{
    post(s, RC_A, .sge = { near(s, 10) });
    record(s, DO_CARRY, 1, NULL, 0);
    receive(s, RC_B, 1);
    record_exchange(s);
    post(s, RC_A, RUET_OP_WRITE, .sge = { near(s, LONG_ROCE) },
         .remote = far(s, LONG_ROCE));
    record(s, DO_DROP, 0, NULL, 0);
    record_exchange(s);
    post(s, RC_A, RUET_OP_READ, .sge = { near(s, LONG_ROCE) },
         .remote = far(s, LONG_ROCE));
    record(s, DO_CARRY, 1, NULL, 0);
    record(s, DO_DROP, 0, NULL, 0);
    record(s, DO_WAIT, 28, NULL, 0);
}

static void rc_windows(Fixture *s)
{
    Sge window = far(s, LONG_ROCE);

    for (int i = 0; i < 2; i++) {
        window.key = s->windows[i] ^ 1;
        post(s, RC_B, RUET_OP_BIND_MW, .remote = window, .mr_key = s->mr->key,
             .access = RUET_ACCESS_REMOTE_WRITE | RUET_ACCESS_REMOTE_READ);
        post(s, RC_A, RUET_OP_WRITE, .sge = { near(s, LONG_ROCE) },
             .remote = window);
        record_exchange(s);
    }
    receive(s, RC_B, 1);
    post(s, RC_A, RUET_OP_SEND_INVALIDATE, .invalidate = window.key);
}

static void kernel_regions(Fixture *s)
{
    Sge fast = { 0x10000 + MR_OFFSET, 5000, s->fast_key };
    Sge physical = { s->fast_pages.base, LONG_ROCE, s->physical_key };

    post(s, KERNEL_B, RUET_OP_REGISTER_MR, .remote = fast, .access = ACCESS_ALL,
         .pages = &s->fast_pages);
    post(s, KERNEL_A, RUET_OP_WRITE, .sge = { physical }, .remote = fast);
    post(s, KERNEL_A, RUET_OP_READ, .sge = { physical }, .remote = fast);
    record_exchange(s);
    post(s, KERNEL_B, RUET_OP_LOCAL_INVALIDATE, .invalidate = fast.key);
}

static void srq_sends(Fixture *s)
{
    sends(s, SRQ_A, 0);
}

static void xrc_sends(Fixture *s)
{
    sends(s, XRC_A, s->qps[XRC_B]->recv->handle);
}

static void xrc_reads(Fixture *s)
{
    reads(s, XRC_A, s->qps[XRC_B]->recv->handle);
}

static void uc_sends(Fixture *s)
{
    sends(s, UC_A, 0);
}

/* The multicast arrives twice: in loopback, and from the wire. */
static void datagrams(Fixture *s)
{
    receive(s, UD_QP, 3);
    receive(s, GSI_QP, 1);
    post(s, UD_QP, RUET_OP_SEND_IMM, .sge = { near(s, 100) }, .ah = s->ah,
         .dest_qpn = s->qps[UD_QP]->number, .qkey = QP_QKEY);
    post(s, UD_QP, .sge = { near(s, 256) }, .ah = s->ah, .dest_qpn = 1,
         .qkey = QP_QKEY);
    post(s, GSI_QP, .sge = { mr_sge(s->root_mr, 0, 256) }, .ah = s->root_ah,
         .dest_qpn = RUET_MULTICAST_QPN, .qkey = QP_QKEY);
}

static void ru_sends(Fixture *s, Slot from, Slot to)
{
    uint32_t ah = s->uet_ahs[to - RUD_QP];

    receive(s, to, 3);
    post(s, from, .sge = { near(s, LONG_UET) }, .ah = ah);
    post(s, from, RUET_OP_SEND_IMM, RUET_SEND_IMM64, .inline_data = pattern(0),
         .inline_length = 9, .dest_qpn = to - RUD_QP, .qkey = s->job_key);
    record_exchange(s);
    post(s, from, RUET_OP_WRITE, .unsignaled = true, .sge = { near(s, 9) },
         .remote = far(s, 9), .ah = ah);
    post(s, from, RUET_OP_WRITE_IMM, .sge = { near(s, LONG_UET) },
         .remote = far(s, LONG_UET), .ah = ah);
}

static void ru_reads(Fixture *s, Slot from, Slot to)
{
    uint32_t ah = s->uet_ahs[to - RUD_QP];

    post(s, from, RUET_OP_READ, .sge = { near(s, LONG_UET) },
         .remote = far(s, LONG_UET), .ah = ah);
    post(s, from, RUET_OP_READ, .sge = { near(s, 8) },
         .remote = { s->region.mr.iova, .key = s->region.key }, .ah = ah);
    record_exchange(s);
    post(s, from, RUET_OP_FETCH_ADD, .sge = { near(s, 8) }, .remote = far(s, 8),
         .ah = ah);
    post(s, from, RUET_OP_COMPARE_SWAP, RUET_SEND_FENCE, .sge = { near(s, 8) },
         .remote = far(s, 8), .ah = ah);
}

static void rud_sends(Fixture *s)
{
    ru_sends(s, RUD_QP, ROD_QP);
}

static void rod_sends(Fixture *s)
{
    ru_sends(s, ROD_QP, ABSOLUTE_QP);
}

static void rud_reads(Fixture *s)
{
    ru_reads(s, RUD_QP, ROD_QP);
}

static void rod_reads(Fixture *s)
{
    ru_reads(s, ROD_QP, RUD_QP);
}

/* No receive at first, a lost packet, and the PDC's close when it is idle. */
static void ru_recovery(Fixture *s, Slot from)
{
    post(s, from, .sge = { near(s, LONG_UET) }, .ah = s->uet_ahs[1]);
    record(s, DO_CARRY, 6, NULL, 0);
    receive(s, ROD_QP, 1);
    record_exchange(s);
    post(s, from, RUET_OP_WRITE, .sge = { near(s, 2000) }, .ah = s->uet_ahs[1],
         .remote = mr_sge(&s->derived.mr, 0, 0));
    record(s, DO_DROP, 0, NULL, 0);
    record_exchange(s);
    record(s, DO_WAIT, 28, NULL, 0);
    record_exchange(s);
    record(s, DO_WAIT, 30, NULL, 0);
}

static void rud_recovery(Fixture *s)
{
    ru_recovery(s, RUD_QP);
}

static void rod_recovery(Fixture *s)
{
    ru_recovery(s, ROD_QP);
}

/* The target's offers are numbered from 1. */
static void ru_offer(Fixture *s, unsigned flags)
{
    post(s, RUD_QP, RUET_OP_SEND_IMM, flags | RUET_SEND_TAGGED,
         .sge = { near(s, LONG_UET) }, .ah = s->uet_ahs[2]);
    record_exchange(s);
    post(s, ABSOLUTE_QP, RUET_OP_ACCEPT, .invalidate = 1,
         .sge = { far(s, LONG_UET - 100) });
}

static void deferrable_send(Fixture *s)
{
    ru_offer(s, RUET_SEND_DEFERRABLE | RUET_SEND_ROD);
}

static void rendezvous_send(Fixture *s)
{
    ru_offer(s, RUET_SEND_RENDEZVOUS);
}

static void typed_atomics(Fixture *s)
{
    for (unsigned fetching = 0; fetching < 2; fetching++) {
        SendEntry entry = send_entry(
            &(Send){ fetching ? RUET_OP_FETCH_ATOMIC : RUET_OP_ATOMIC,
                     .sge = { near(s, 24) }, .remote = far(s, 24),
                     .ah = s->uet_ahs[2] });

        entry.wqe.atomic_op =
            fetching ? RUET_ATOMIC_CSWAP_LT : RUET_ATOMIC_PROD;
        entry.wqe.atomic_type = fetching ? RUET_TYPE_DOUBLE : RUET_TYPE_INT16;
        post_entry(s, RUD_QP, &entry);
    }
}

static void connectionless(Fixture *s)
{
    receive(s, ROD_QP, 1);
    post(s, RUD_QP, RUET_OP_SEND, RUET_SEND_UUD, .sge = { near(s, 100) },
         .ah = s->uet_ahs[1]);
    for (unsigned reading = 0; reading < 2; reading++) {
        SendEntry entry = send_entry(&(Send){
            reading ? RUET_OP_READ : RUET_OP_WRITE, RUET_SEND_RUDI,
            .sge = { near(s, LONG_UET) }, .remote.addr = s->idempotent.mr.iova,
            .ah = s->uet_ahs[1] });

        entry.wqe.remote_key = cpu_to_le64(s->idempotent.key);
        post_entry(s, RUD_QP, &entry);
    }
}

static void raw_frame(Fixture *s, const Packet *packet)
{
    g_autoptr(GByteArray) frame = packet_build(packet);

    record_frame(s, frame);
}

static void steered_frames(Fixture *s)
{
    Packet packet = packet_between(PEER_STATION, 1, fixture_network(s));

    for (Slot slot = RAW_QP; slot <= WQ_B; slot++) {
        receive(s, slot, 3);
    }
    packet.length = 10;
    raw_frame(s, &packet);
    packet.protocol = IPPROTO_TCP;
    packet.options = 2;
    raw_frame(s, &packet);
    packet.more_fragments = true;
    packet.tags = 2;
    raw_frame(s, &packet);
    memset(packet.dmac, 0xff, sizeof(packet.dmac));
    raw_frame(s, &packet);
}

static void raw_sends(Fixture *s)
{
    Packet packet = packet_between(1, PEER_STATION, fixture_network(s));
    struct ruet_cmd_create_flow sniffer = {
        .qp = cpu_to_le32(s->qps[RAW_QP]->handle),
        .port = 1,
        .type = RUET_FLOW_SNIFFER,
    };
    g_autoptr(GByteArray) frame = NULL;

    packet.protocol = IPPROTO_TCP;
    packet.length = 10;
    frame = packet_build(&packet);
    record_command(s, s->user, RUET_CMD_CREATE_FLOW, &sniffer, sizeof(sniffer));
    receive(s, RAW_QP, 2);
    post(s, RAW_QP, .flags = RUET_SEND_CHECKSUM, .inline_data = frame->data,
         .inline_length = frame->len);
}

static void segmented_send(Fixture *s)
{
    Packet packet = packet_between(1, PEER_STATION, fixture_network(s));
    g_autoptr(GByteArray) frame = NULL;
    SendEntry entry;

    packet.protocol = IPPROTO_TCP;
    frame = packet_build(&packet);
    entry = send_entry(&(Send){ .flags = RUET_SEND_SEGMENT,
                                .inline_data = frame->data,
                                .inline_length = frame->len });
    entry.wqe.segment_size = cpu_to_le16(40);
    receive(s, NETDEV_QP, 3);
    post_entry(s, RAW_QP, &entry);
}

static void doorbells(Fixture *s)
{
    Access access = { .page = cpu_to_le16(s->user->page) };

    uc_sends(s);
    for (unsigned offset = 0; offset <= RUET_DB_CQ_IDLE; offset += 4) {
        access.value = cpu_to_le32(
            offset < RUET_DB_CQ_ARM ? s->qps[UC_A]->handle : s->cq->handle);
        record(s, DO_DOORBELL, offset, &access, sizeof(access));
    }
}

#define command(s, ctx, opcode, type, ...)                   \
    record_command(s, ctx, RUET_CMD_##opcode,                \
                   &(struct ruet_cmd_##type){ __VA_ARGS__ }, \
                   sizeof(struct ruet_cmd_##type))

static struct ruet_cmd_object object(uint32_t handle, enum ruet_kind kind)
{
    return (struct ruet_cmd_object){ cpu_to_le32(handle), cpu_to_le32(kind) };
}

static void query(Fixture *s, enum ruet_opcode opcode,
                  struct ruet_cmd_object cmd)
{
    record_command(s, s->user, opcode, &cmd, sizeof(cmd));
}

/* Contiguous, since a page list would not be there when the seed is played. */
static struct ruet_pages fresh_pages(Fixture *s)
{
    return pages_new(s->card, 16 * KiB, RUET_PAGES_CONTIGUOUS, 12).desc;
}

static void queries(Fixture *s)
{
    Context *root = s->card->root;
    uint32_t qp = s->qps[RC_A]->handle;

    record_command(s, root, RUET_CMD_QUERY_DEVICE, NULL, 0);
    record_command(s, root, RUET_CMD_QUERY_USAGE, NULL, 0);
    record_command(s, root, RUET_CMD_CREATE_STAT_SET, NULL, 0);
    command(s, s->user, BIND_STAT_SET, bind_stat_set, cpu_to_le32(qp),
            cpu_to_le32((s->windows[1] >> 8) + 1));
    command(s, root, QUERY_PORT, query_port, 1);
    command(s, root, QUERY_STATS, query_stats, fresh_pages(s).addr,
            cpu_to_le32(1), cpu_to_le16(RUET_STAT_COUNT));
    rc_sends(s);
    query(s, RUET_CMD_QUERY_QP, object(qp, RUET_KIND_QP));
}

static void changes(Fixture *s)
{
    Ring *srq = s->qps[SRQ_B]->recv;
    struct ruet_cmd_create_mr mr = {
        .pages = fresh_pages(s),
        .length = cpu_to_le64(9000),
        .pd = cpu_to_le32(s->user->pd),
    };

    command(s, s->user, MODIFY_CQ, modify_cq, cpu_to_le32(s->cq->handle),
            cpu_to_le16(2), cpu_to_le16(100));
    srq_sends(s);
    record_exchange(s);
    receive(s, SRQ_B, 2);
    query(s, RUET_CMD_QUERY_SRQ, object(srq->handle, RUET_KIND_SRQ));
    command(s, s->user, RESIZE, resize, object(srq->handle, RUET_KIND_SRQ),
            { fresh_pages(s), cpu_to_le32(16), cpu_to_le32(srq->stride) });
    command(s, s->user, RESIZE, resize, object(s->cq->handle, RUET_KIND_CQ),
            { fresh_pages(s), cpu_to_le32(8), cpu_to_le32(s->cq->stride) });
    command(s, s->user, MODIFY_MR, modify_mr, mr, cpu_to_le32(s->mr->handle),
            cpu_to_le32(RUET_MR_TRANSLATION | RUET_MR_PD | RUET_MR_ACCESS));
}

static void uet_changes(Fixture *s)
{
    Context *root = s->card->root;

    rud_reads(s);
    record_command(s, root, RUET_CMD_QUERY_UET, NULL, 0);
    command(s, root, QUERY_JOB_ADDRESS, job_address, cpu_to_le32(s->job));
    command(s, root, CLEAR_JOB_ADDRESS, job_address, cpu_to_le32(s->job));
    command(s, s->user, DETACH_MR, attach_mr,
            cpu_to_le32(s->qps[ROD_QP]->handle),
            cpu_to_le32(s->derived.mr.handle));
}

static void steering_queries(Fixture *s)
{
    steered_frames(s);
    query(s, RUET_CMD_QUERY_WQ, object(s->qps[WQ_A]->handle, RUET_KIND_WQ));
    query(s, RUET_CMD_QUERY_COUNTERS, object(s->counters, RUET_KIND_COUNTERS));
}

static void set_link(Fixture *s, const char *settings)
{
    record(s, DO_SET_LINK, 0, settings, strlen(settings));
}

/* Each frame that waits is marked and draws a pause, which the card obeys. */
static void congest(Fixture *s, void (*traffic)(Fixture *s))
{
    set_link(s, "delay=1us,ecn=on,ecn-max=0,pfc=on,xoff=0,trim=on");
    traffic(s);
    record_exchange(s);
    set_link(s, "rate=1Gbit,dcqcn-g=1/4");
    for (int i = 0; i < 4; i++) {
        record_exchange(s);
    }
}

static void rc_congestion(Fixture *s)
{
    congest(s, rc_sends);
}

static void rud_congestion(Fixture *s)
{
    congest(s, rud_sends);
}

const Seed traffic_seeds[] = {
    { "rc-sends", PART_RC, rc_sends, 6 },
    { "rc-reads", PART_RC, rc_reads, 6 },
    { "rc-recovery", PART_RC, rc_recovery, 4 },
    { "rc-windows", PART_RC, rc_windows, 6 },
    { "rc-congestion", PART_RC, rc_congestion, 6 },
    { "queries", PART_RC, queries, 6 },
    { "kernel-regions", PART_KERNEL, kernel_regions, 4 },
    { "srq-sends", PART_SHARED, srq_sends, 6 },
    { "xrc-sends", PART_SHARED, xrc_sends, 6 },
    { "xrc-reads", PART_SHARED, xrc_reads, 6 },
    { "changes", PART_SHARED, changes, 6 },
    { "uc-sends", PART_UNRELIABLE, uc_sends, 6 },
    { "doorbells", PART_UNRELIABLE, doorbells, 6 },
    { "datagrams", PART_UNRELIABLE, datagrams, 7 },
    { "rud-sends", PART_UET, rud_sends, 6 },
    { "rod-sends", PART_UET, rod_sends, 6 },
    { "rud-reads", PART_UET, rud_reads, 4 },
    { "rod-reads", PART_UET, rod_reads, 4 },
    { "rud-recovery", PART_UET, rud_recovery, 3 },
    { "rod-recovery", PART_UET, rod_recovery, 3 },
    { "rud-congestion", PART_UET, rud_congestion, 6 },
    { "deferrable-send", PART_UET, deferrable_send, 3 },
    { "rendezvous-send", PART_UET, rendezvous_send, 3 },
    { "typed-atomics", PART_UET, typed_atomics, 2 },
    { "connectionless", PART_UET, connectionless, 4 },
    { "uet-changes", PART_UET, uet_changes, 4 },
    { "steered-frames", PART_STEERING, steered_frames, 5 },
    { "raw-sends", PART_STEERING, raw_sends, 3 },
    { "segmented-send", PART_STEERING, segmented_send, 4 },
    { "steering-queries", PART_STEERING, steering_queries, 5 },
    { 0 },
};
