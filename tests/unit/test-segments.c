/* SPDX-License-Identifier: GPL-2.0-or-later */
/* TCP segmentation on raw QPs */
#include "qemu/osdep.h"
#include "net/checksum.h"
#include "net/eth.h"
#include "driver/steering.h"
#include "fake/machine.h"

#define MSS       1000
#define ALL_FLAGS (TH_CWR | TH_ECE | TH_ACK | TH_PUSH | TH_FIN)
/* Both wrap within the first few segments. */
#define SEQUENCE 0xfffffa00
#define IPV4_ID  0xfffe

typedef struct Stream {
    Qp *qp;
    Packet packet;
    size_t tcp_options;
    size_t length; /* of the data */
    uint16_t mss;
    size_t l3;
    size_t l4;
} Stream;

static Stream stream_new(Card *card, Network network, size_t length)
{
    Stream s = { .length = length, .mss = MSS };
    Mr *mr = mr_new(card->root, RUET_MAX_SEGMENTED + 1, ACCESS_ALL);

    s.qp = qp_new(card->root, .type = RUET_QPT_RAW, .port = 1, .mr = mr);
    qp_raise(s.qp, RUET_QPS_RTS);
    s.packet = packet_between(1, PEER_STATION, network);
    s.packet.protocol = IPPROTO_TCP;
    return s;
}

/* Changes a 16-bit word, and the checksum that covers it (RFC 1624). */
static void patch(uint8_t *word, uint16_t value, uint8_t *checksum)
{
    uint32_t sum = (uint16_t)~lduw_be_p(checksum) + (uint16_t)~lduw_be_p(word);

    stw_be_p(word, value);
    stw_be_p(checksum, net_checksum_finish(sum + value));
}

/* The frame with @length bytes of the stream's data from @offset on. */
static GByteArray *build(Stream *s, size_t offset, size_t length, uint8_t flags)
{
    g_autoptr(GByteArray) body = g_byte_array_new();
    uint32_t sequence = SEQUENCE + offset;
    Packet packet = s->packet;
    GByteArray *frame;
    uint8_t *tcp;

    g_byte_array_append(body, pattern(MiB), s->tcp_options);
    g_byte_array_append(body, pattern(offset), length);
    packet.data = body->data;
    packet.length = body->len;
    frame = packet_build(&packet);
    s->l3 = ETHERNET_SIZE + packet.tags * TAG_SIZE;
    s->l4 = frame->len - body->len - TCP_SIZE;

    tcp = frame->data + s->l4;
    patch(tcp + 4, sequence >> 16, tcp + 16);
    patch(tcp + 6, sequence, tcp + 16);
    patch(tcp + 12, (TCP_SIZE + s->tcp_options) / 4 << 12 | flags, tcp + 16);
    if (packet.version == 4) {
        stw_be_p(frame->data + s->l3 + 4, IPV4_ID + offset / MAX(s->mss, 1));
        ipv4_seal(frame->data + s->l3);
    }
    return frame;
}

/*
 * Puts the request in the QP's buffer.  Its lengths and checksums are those of
 * a packet with no data, which the card must ignore.
 */
static size_t stage(Stream *s)
{
    g_autoptr(GByteArray) headers = build(s, 0, 0, ALL_FLAGS);

    mr_write(s->qp->mr, 0, headers->data, headers->len);
    mr_write(s->qp->mr, headers->len, pattern(0), s->length);
    return headers->len + s->length;
}

/* The SGEs part in the middle of the headers. */
static SendEntry request(const Stream *s, size_t size)
{
    size_t split = MIN(size, 17);
    SendEntry entry = send_entry(&(Send){
        .flags = RUET_SEND_SEGMENT,
        .sge = { mr_sge(s->qp->mr, 0, split),
                 mr_sge(s->qp->mr, split, size - split) },
    });

    entry.wqe.segment_size = cpu_to_le16(s->mss);
    return entry;
}

static void post(const Stream *s, size_t size)
{
    SendEntry entry = request(s, size);

    ring_push(s->qp->send, &entry, sizeof(entry));
    ring_publish(s->qp->send);
}

static void expect_segment(Stream *s, size_t offset)
{
    size_t length = MIN(s->length - offset, s->mss);
    uint8_t flags = TH_ECE | TH_ACK | (offset ? 0 : TH_CWR) |
                    (offset + length < s->length ? 0 : TH_PUSH | TH_FIN);
    g_autoptr(GByteArray) want = build(s, offset, length, flags);
    g_autoptr(GByteArray) got = card_capture(s->qp->ctx->card, 1);

    g_assert_nonnull(got);
    g_assert_cmpmem(got->data, got->len, want->data, want->len);
}

static void expect_rest(Stream *s, size_t offset)
{
    do {
        expect_segment(s, offset);
        offset += s->mss;
    } while (offset < s->length);
    expect_send(s->qp, 0, SUCCESS);
    g_assert_true(cq_idle(s->qp->send_cq));
    g_assert_cmpuint(card_drain(s->qp->ctx->card, 1), ==, 0);
}

static void check_stream(Stream *s)
{
    post(s, stage(s));
    expect_rest(s, 0);
}

/* The QP reports the fault, sends nothing more, and can start afresh. */
static void expect_refusal(Stream *s, enum ruet_wc_status status)
{
    Stream good = { s->qp, .length = 3 * MSS, .mss = MSS };

    expect_cqe(s->qp->send_cq, 0, status);
    expect_qp_state(s->qp, SQE);
    g_assert_cmpuint(card_drain(s->qp->ctx->card, 1), ==, 0);

    expect_ok(qp_modify(s->qp, RUET_QPS_RTS, 0));
    good.packet = packet_between(1, PEER_STATION, NETWORK_IPV4);
    good.packet.protocol = IPPROTO_TCP;
    check_stream(&good);
}

static void test_feature(Card *card)
{
    expect_ok(context_command(card->root, RUET_CMD_QUERY_DEVICE, NULL, 0));
    g_assert_true(le64_to_cpu(card->response.device.features) &
                  RUET_FEATURE_SEGMENTATION);
}

static void test_headers(Card *card)
{
    for (int i = 0; i < 16; i++) {
        Stream s = stream_new(card, i % NETWORK_COUNT, 3 * MSS + 7);

        s.packet.options = i & 4 ? 5 : 0;
        s.tcp_options = i & 8 ? 40 : 0;
        check_stream(&s);
    }
    expect_stat(card, TX_PACKETS, 16 * 4);
}

static void test_lengths(Card *card)
{
    static const size_t lengths[] = {
        0,
        1,
        MSS - 1,
        MSS,
        MSS + 1,
        2 * MSS,
        RUET_MAX_SEGMENTED - ETHERNET_SIZE - IPV4_SIZE - TCP_SIZE,
    };
    Stream s = stream_new(card, NETWORK_IPV4, 0);

    for (int i = 0; i < ARRAY_SIZE(lengths); i++) {
        s.length = lengths[i];
        check_stream(&s);
    }
}

static void test_inline(Card *card)
{
    Stream s = stream_new(card, NETWORK_IPV6, 250);
    SendEntry entry = { .wqe.opcode = RUET_OP_SEND };
    size_t size;

    s.mss = 99;
    size = stage(&s);
    mr_read(s.qp->mr, 0, entry.data, size);
    entry.wqe.flags =
        cpu_to_le16(RUET_SEND_SIGNALED | RUET_SEND_INLINE | RUET_SEND_SEGMENT);
    entry.wqe.inline_length = cpu_to_le16(size);
    entry.wqe.segment_size = cpu_to_le16(s.mss);
    ring_push(s.qp->send, &entry, sizeof(entry));
    ring_publish(s.qp->send);
    expect_rest(&s, 0);
}

/* The doorbell returns long before 5,000 segments have gone. */
static void test_bounded_work(Card *card)
{
    Stream s = stream_new(card, NETWORK_IPV4, 5000);

    s.mss = 1;
    post(&s, stage(&s));
    g_assert_cmpint(fake_deadline(card->bus), ==, fake_now(card->bus));
    g_assert_false(cq_poll(s.qp->send_cq, &(struct ruet_cqe){ 0 }));
    expect_rest(&s, 0);
}

static void test_over_mtu(Card *card)
{
    Stream s = stream_new(card, NETWORK_IPV4, 2 * CARD_MTU + 1);

    s.mss = CARD_MTU;
    post(&s, stage(&s));
    expect_rest(&s, 2 * CARD_MTU);
    expect_stat(card, TX_DROP_OVERSIZED, 2);
}

static void test_bad_sizes(Card *card)
{
    static const uint16_t sizes[] = { 0, RUET_MAX_FRAME - 53, UINT16_MAX };
    Stream s = stream_new(card, NETWORK_IPV4, 64 * KiB);

    for (int i = 0; i < ARRAY_SIZE(sizes); i++) {
        s.mss = sizes[i];
        post(&s, stage(&s));
        expect_refusal(&s, RUET_WC_LOC_QP_OP_ERR);
    }
    s.mss = MSS;
    post(&s, RUET_MAX_SEGMENTED + 1);
    expect_refusal(&s, RUET_WC_LOC_LEN_ERR);
}

static void test_cut_headers(Card *card)
{
    Stream s = stream_new(card, NETWORK_IPV6_VLAN, 0);

    s.packet.options = 1;
    s.tcp_options = 12;
    for (size_t size = 0; size < stage(&s); size++) {
        post(&s, size);
        expect_refusal(&s, size < ETHERNET_SIZE ? RUET_WC_LOC_LEN_ERR :
                                                  RUET_WC_LOC_QP_OP_ERR);
    }
}

static void test_bad_headers(Card *card)
{
    enum {
        L3 = ETHERNET_SIZE
    };
    static const struct {
        Network network;
        uint8_t options;
        size_t at;
        uint8_t value;
    } faults[] = {
        { NETWORK_IPV4, 0, L3 - 1, 0x06 },              /* ARP */
        { NETWORK_IPV4, 0, L3, 0x44 },                  /* IHL of 4 */
        { NETWORK_IPV4, 0, L3 + 6, 0x20 },              /* more fragments */
        { NETWORK_IPV4, 0, L3 + 9, IPPROTO_UDP },       /* not TCP */
        { NETWORK_IPV4, 0, L3 + IPV4_SIZE + 12, 0x40 }, /* data offset of 4 */
        { NETWORK_IPV6, 1, L3 + 6, IPPROTO_FRAGMENT },
        { NETWORK_IPV6, 1, L3 + IPV6_SIZE + 1, 23 }, /* TCP starts too late */
    };

    for (int i = 0; i < ARRAY_SIZE(faults); i++) {
        Stream s = stream_new(card, faults[i].network, 3 * MSS);
        size_t size;

        s.packet.options = faults[i].options;
        size = stage(&s);
        mr_write(s.qp->mr, faults[i].at, &faults[i].value, 1);
        post(&s, size);
        expect_refusal(&s, RUET_WC_LOC_QP_OP_ERR);
    }
}

/* The checksum would need the address at the end of the route. */
static void test_routing_header(Card *card)
{
    Stream s = stream_new(card, NETWORK_IPV6, 3 * MSS);
    size_t size;

    s.packet.options = 1;
    size = stage(&s);
    mr_write(s.qp->mr, s.l3 + 6, &(uint8_t){ IPPROTO_ROUTING }, 1);
    mr_write(s.qp->mr, s.l3 + IPV6_SIZE + 3, &(uint8_t){ 1 }, 1);
    post(&s, size);
    expect_refusal(&s, RUET_WC_LOC_QP_OP_ERR);
}

/* A stream of four segments, which the port has paused after two. */
static Stream stream_halfway(Card *card)
{
    Stream s = stream_new(card, NETWORK_IPV4, 4 * MSS);

    fake_congest(card->bus, 1, 2);
    post(&s, stage(&s));
    expect_segment(&s, 0);
    expect_segment(&s, MSS);
    g_assert_true(cq_idle(s.qp->send_cq));
    return s;
}

static void test_pause(Card *card)
{
    Stream s = stream_halfway(card);

    expect_ok(qp_modify(s.qp, RUET_QPS_RTS, 0));
    fake_resume(card->bus, 1);
    expect_rest(&s, 2 * MSS);
}

static void test_migration(Card *card)
{
    Stream s = stream_halfway(card);

    fake_migrate(card->bus);
    fake_resume(card->bus, 1);
    expect_rest(&s, 2 * MSS);
}

static void test_shrinks_midway(Card *card)
{
    Stream s = stream_halfway(card);
    SendEntry entry = request(&s, 2 * MSS);

    s.qp->send->index--;
    ring_push(s.qp->send, &entry, sizeof(entry));
    fake_resume(card->bus, 1);
    expect_refusal(&s, RUET_WC_LOC_QP_OP_ERR);
}

static void test_dma_fails_midway(Card *card)
{
    Stream s = stream_halfway(card);

    fake_fail_dma(card->bus,
                  pages_address(&s.qp->mr->pages, MR_OFFSET + 2 * MSS + 500),
                  1);
    fake_resume(card->bus, 1);
    bus_settle(card->bus);
    fake_fail_dma(card->bus, 0, 0);
    expect_refusal(&s, RUET_WC_LOC_PROT_ERR);
}

static void test_reset_midway(Card *card)
{
    Stream s = stream_halfway(card);

    qp_reset(s.qp);
    fake_resume(card->bus, 1);
    qp_raise(s.qp, RUET_QPS_RTS);
    check_stream(&s);
}

static void test_other_types(Card *card)
{
    Qp *a = qp_new(card->root, .type = RUET_QPT_RC);

    qp_connect(a, qp_new(card->root, .type = RUET_QPT_RC));
    qp_send(a, .flags = RUET_SEND_SEGMENT);
    expect_send(a, 0, LOC_QP_OP_ERR);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    card_test("/segments/feature", test_feature);
    card_test("/segments/headers", test_headers);
    card_test("/segments/lengths", test_lengths);
    card_test("/segments/inline", test_inline);
    card_test("/segments/bounded-work", test_bounded_work);
    card_test("/segments/over-mtu", test_over_mtu);
    card_test("/segments/bad-sizes", test_bad_sizes);
    card_test("/segments/cut-headers", test_cut_headers);
    card_test("/segments/bad-headers", test_bad_headers);
    card_test("/segments/routing-header", test_routing_header);
    card_test("/segments/pause", test_pause);
    card_test("/segments/migration", test_migration);
    card_test("/segments/shrinks-midway", test_shrinks_midway);
    card_test("/segments/dma-fails-midway", test_dma_fails_midway);
    card_test("/segments/reset-midway", test_reset_midway);
    card_test("/segments/other-types", test_other_types);
    return g_test_run();
}
