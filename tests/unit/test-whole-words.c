/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * No aligned word tears, and a message's last word lands last.  The test plays
 * a CPU at each end, which looks at memory or changes it between any two DMAs.
 */
#include "qemu/osdep.h"
#include "core/words.h"
#include "driver/uet.h"
#include "fake/machine.h"

#define MAX_LENGTH 5200
/* A message starts up to 7 bytes after this offset, near a page's end. */
#define START (3072 + MR_ALIGNED)

typedef struct Kind {
    const char *name;
    enum ruet_qp_type type;
    enum ruet_send_opcode opcode;
    bool reversed; /* the wire delivers each batch of frames backwards */
} Kind;

static const Kind kinds[] = {
    { "rc/write", RUET_QPT_RC, RUET_OP_WRITE },
    { "rc/send", RUET_QPT_RC, RUET_OP_SEND },
    { "rc/read", RUET_QPT_RC, RUET_OP_READ },
    { "uc/write", RUET_QPT_UC, RUET_OP_WRITE },
    { "uc/send", RUET_QPT_UC, RUET_OP_SEND },
    { "uet/write", RUET_QPT_RU, RUET_OP_WRITE },
    { "uet/send", RUET_QPT_RU, RUET_OP_SEND },
    { "uet/read", RUET_QPT_RU, RUET_OP_READ },
    { "uet/reversed/write", RUET_QPT_RU, RUET_OP_WRITE, true },
    { "uet/reversed/send", RUET_QPT_RU, RUET_OP_SEND, true },
    { "uet/reversed/read", RUET_QPT_RU, RUET_OP_READ, true },
};

/* One end of a message. */
typedef struct End {
    Qp *qp;
    uint32_t offset;
    uint32_t length;
    uint8_t value; /* the source's CPU last filled the message with this */
} End;

static Card *card_of(const End *end)
{
    return end->qp->ctx->card;
}

/* Whether bytes @i - 1 and @i of the message are in one aligned word. */
static bool same_word(const End *end, uint32_t i)
{
    return (end->offset + i - MR_ALIGNED) % 8;
}

static void fill(End *end, uint8_t value)
{
    uint8_t bytes[MAX_LENGTH];

    end->value = value;
    mr_write(end->qp->mr, end->offset, memset(bytes, value, end->length),
             end->length);
}

static void change_source(void *opaque)
{
    End *source = opaque;

    fill(source, source->value % 255 + 1);
}

/* Zero is old, and anything else has landed. */
static void watch_destination(void *opaque)
{
    const End *end = opaque;
    uint8_t bytes[MAX_LENGTH];
    uint32_t last = end->length - MIN(end->length, 8);

    mr_read(end->qp->mr, end->offset, bytes, end->length);
    for (uint32_t i = 1; i < end->length; i++) {
        if (!bytes[i - 1] != !bytes[i]) {
            g_assert_false(same_word(end, i));
        }
    }
    while (last && same_word(end, last)) {
        last--;
    }
    if (bytes[last]) {
        g_assert_null(memchr(bytes, 0, last));
    }
    if (bytes[end->length - 1]) {
        g_assert_null(memchr(bytes, 0, end->length));
    }
}

static bool carry(Card *from, Card *to, bool reversed)
{
    GQueue frames = G_QUEUE_INIT;
    GByteArray *frame;
    bool any = false;

    bus_settle(from->bus);
    while ((frame = bus_capture(from->bus, 1))) {
        g_queue_push_nth(&frames, frame, reversed ? 0 : -1);
        any = true;
    }
    while ((frame = g_queue_pop_head(&frames))) {
        card_inject(to, 1, frame);
    }
    return any;
}

static void transfer(const Kind *kind, End *source, End *destination,
                     uint32_t ah)
{
    bool read = kind->opcode == RUET_OP_READ;
    End *near = read ? destination : source, *far = read ? source : destination;
    Sge local = mr_sge(near->qp->mr, near->offset, near->length);
    Sge remote = mr_sge(far->qp->mr, far->offset, far->length);

    if (kind->opcode == RUET_OP_SEND) {
        qp_recv_at(far->qp, 0, far->offset, far->length + 20);
    }
    if (kind->type == RUET_QPT_RU) {
        ru_send(near->qp, kind->opcode, .ah = ah, .sge = { local },
                .addr = remote.addr, .key = remote.key);
    } else {
        qp_send(near->qp, kind->opcode, .sge = { local }, .remote = remote);
    }
    while (carry(card_of(near), card_of(far), kind->reversed && !read)) {
        carry(card_of(far), card_of(near), kind->reversed);
    }
    expect_send(near->qp, 0, SUCCESS);
    if (kind->opcode == RUET_OP_SEND) {
        expect_recv(far->qp, 0, SUCCESS);
    }
}

static void check_message(const Kind *kind, End *source, End *destination,
                          uint32_t ah)
{
    uint32_t length = source->length;
    uint8_t bytes[MAX_LENGTH];

    fill(source, 1);
    fill(destination, 0);
    fake_between_dma(card_of(source)->bus, change_source, source);
    fake_between_dma(card_of(destination)->bus, watch_destination, destination);
    transfer(kind, source, destination, ah);
    fake_between_dma(card_of(source)->bus, NULL, NULL);
    fake_between_dma(card_of(destination)->bus, NULL, NULL);

    mr_read(destination->qp->mr, destination->offset, bytes, length);
    g_assert_null(memchr(bytes, 0, length));
    for (uint32_t i = 1; i < length; i++) {
        g_assert_true(bytes[i - 1] == bytes[i] || !same_word(source, i));
    }

    /* Each byte also ends up in its own place, and nowhere else. */
    mr_write(source->qp->mr, source->offset, pattern(0), length);
    transfer(kind, source, destination, ah);
    g_assert_true(
        mr_take(destination->qp->mr, destination->offset, pattern(0), length));
}

static Card *card_at(unsigned station)
{
    BusConfig config = BUS_DEFAULTS;

    config.station = station;
    config.uet_payload_size = 1024;
    return card_new(&config);
}

static Qp *qp_on(Card *card, enum ruet_qp_type type)
{
    if (type == RUET_QPT_RU) {
        return ru_new(card->root, job_key_new(card->root, job_new(card, 5)));
    }
    return qp_new(card->root, type);
}

static void test_messages(const void *data)
{
    static const uint32_t lengths[] = { 1,    2,    4,    8,    13,  1024,
                                        1025, 1028, 1032, 2049, 5120 };
    g_autoptr(Card) a = card_at(1), b = card_at(3);
    const Kind *kind = data;
    Qp *near = qp_on(a, kind->type), *far = qp_on(b, kind->type);
    bool read = kind->opcode == RUET_OP_READ;
    uint32_t ah = 0;

    if (kind->type == RUET_QPT_RU) {
        ah = ru_ah_to(near, far);
    } else {
        qp_connect(near, far);
    }
    for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
        for (unsigned shift = 0; shift < 8; shift++) {
            End source = { read ? far : near, START + (shift + i) % 8,
                           lengths[i] };
            End destination = { read ? near : far, START + shift, lengths[i] };

            check_message(kind, &source, &destination, ah);
            g_assert_true(mr_blank(destination.qp->mr));
        }
    }
}

/* The GRH is part of the message, and so lands before its last word. */
static void test_datagram(Card *card)
{
    Qp *from = qp_new(card->root, RUET_QPT_UD);
    Qp *to = qp_new(card->root, RUET_QPT_UD);

    qp_connect(from, to);
    fake_watch(card->bus, 0, pages_address(&to->mr->pages, MR_OFFSET + 39));
    fake_watch(card->bus, 1, pages_address(&to->mr->pages, MR_OFFSET + 99));
    qp_recv_at(to, 1, 0, 100);
    qp_send(from, .ah = qp_new_ah(from), .dest_qpn = to->number,
            .qkey = QP_QKEY, .sge = { mr_sge(from->mr, 0, 60) });
    expect_recv(to, 1, SUCCESS);
    g_assert_cmpuint(fake_watched(card->bus, 0), >, 0);
    g_assert_cmpuint(fake_watched(card->bus, 0), <, fake_watched(card->bus, 1));
}

static void test_copy(void)
{
    for (unsigned shift = 0; shift < 8; shift++) {
        for (unsigned length = 0; length < 100; length++) {
            uint8_t shared[128] QEMU_ALIGNED(8) = { 0 };
            uint8_t want[128] = { 0 }, got[128] = { 0 };

            memcpy(want + shift, pattern(1), length);
            ruet_words_store(shared + shift, pattern(1), length);
            g_assert_cmpmem(shared, sizeof(shared), want, sizeof(want));
            ruet_words_load(got + shift, shared + shift, length);
            g_assert_cmpmem(got, sizeof(got), want, sizeof(want));
        }
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/whole-words/copy", test_copy);
    card_test("/whole-words/datagram", test_datagram);
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        g_autofree char *path =
            g_strconcat("/whole-words/", kinds[i].name, NULL);

        g_test_add_data_func(path, &kinds[i], test_messages);
    }
    return g_test_run();
}
