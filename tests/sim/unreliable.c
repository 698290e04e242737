/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * UC and UD messages, which may be lost, repeated or overtaken but must never
 * complete with a wrong byte.  The immediate says which message arrived.
 */
#include "qemu/osdep.h"
#include "sim.h"

#define MESSAGES 12

typedef struct Message {
    enum ruet_send_opcode opcode;
    uint32_t length;
    const uint8_t *data;
    uint32_t offset; /* in the source, and a write's in the target */
} Message;

typedef struct Unreliable {
    Stream stream;
    Message messages[MESSAGES];
    Mr *source;
    Mr *target;
    Mr *inbox;
    uint32_t slot_size;
    uint32_t ah;
    unsigned posted;
    unsigned completed;
    unsigned received;
} Unreliable;

#define SLOTS 2

static void post_slot(Unreliable *s, uint32_t slot)
{
    qp_recv(s->stream.to, .id = slot,
            .sge = { mr_sge(s->inbox, slot * s->slot_size, s->slot_size) });
}

static void take_receive(Unreliable *s, const struct ruet_cqe *cqe)
{
    uint32_t grh = s->stream.to->type == RUET_QPT_UD ? RUET_GRH_SIZE : 0;
    const Message *m;

    g_assert_cmpuint(cqe->status, ==, RUET_WC_SUCCESS);
    g_assert_cmpuint(cqe->id, ==, s->received++ % SLOTS);
    g_assert_cmpuint(cqe->imm, <, s->posted);
    m = &s->messages[cqe->imm];
    g_assert_cmpuint(cqe->length, ==, grh + m->length);
    if (m->opcode == RUET_OP_WRITE_IMM) {
        g_assert_cmpuint(cqe->opcode, ==, RUET_OP_RECV_WRITE_IMM);
        g_assert_true(mr_holds(s->target, m->offset, m->data, m->length));
    } else {
        g_assert_cmpuint(cqe->opcode, ==, RUET_OP_RECV);
        g_assert_true(mr_take(s->inbox, cqe->id * s->slot_size + grh, m->data,
                              m->length));
    }
    post_slot(s, cqe->id);
}

static bool unreliable_poll(Stream *stream)
{
    Unreliable *s = container_of(stream, Unreliable, stream);
    struct ruet_cqe cqe;

    while (cq_poll(stream->to->recv_cq, &cqe)) {
        take_receive(s, &cqe);
    }
    while (cq_poll(stream->from->send_cq, &cqe)) {
        g_assert_cmpuint(cqe.status, ==, RUET_WC_SUCCESS);
        g_assert_cmpuint(cqe.id, ==, s->completed++);
    }
    if (s->posted < MESSAGES && one_in(stream->rand, 4) &&
        s->posted - s->completed < stream->from->send->entries) {
        uint32_t id = s->posted++;
        const Message *m = &s->messages[id];

        qp_send(stream->from, m->opcode, .id = id, .imm = id,
                .sge = { mr_write(s->source, m->offset, m->data, m->length) },
                .remote = mr_sge(s->target, m->offset, m->length), .ah = s->ah,
                .dest_qpn = stream->to->number, .qkey = QP_QKEY);
    }
    return s->completed == MESSAGES;
}

static unsigned unreliable_finish(Stream *stream)
{
    Unreliable *s = container_of(stream, Unreliable, stream);

    /* Part of a message may land, but only where that message was meant to. */
    for (unsigned i = 0; i < MESSAGES; i++) {
        if (s->messages[i].opcode == RUET_OP_WRITE_IMM) {
            mr_erase(s->target, s->messages[i].offset, s->messages[i].length);
        }
    }
    mr_erase(s->inbox, 0, s->inbox->length);
    g_assert_true(mr_blank(s->target));
    g_assert_true(mr_blank(s->inbox));
    return s->received;
}

Stream *unreliable_stream_new(GRand *rand, Qp *from, Qp *to)
{
    Unreliable *s = card_own(from->ctx->card, sizeof(*s));
    bool datagrams = from->type == RUET_QPT_UD;
    uint32_t size = 0;

    s->stream = (Stream){ unreliable_poll, unreliable_finish, rand, from, to };
    for (unsigned i = 0; i < MESSAGES; i++) {
        Message *m = &s->messages[i];

        m->opcode =
            datagrams || one_in(rand, 2) ? RUET_OP_SEND_IMM : RUET_OP_WRITE_IMM;
        m->length = datagrams ? pick(rand, 0, 4096) : pick_length(rand, from);
        m->data = pattern(pick(rand, 0, PATTERN_SIZE / 2));
        m->offset = size;
        size += m->length + 1;
        s->slot_size = MAX(s->slot_size, RUET_GRH_SIZE + m->length);
    }
    s->source = mr_new(from->ctx, size, 0);
    s->target = mr_new(to->ctx, size, ACCESS_ALL);
    s->inbox = mr_new(to->ctx, SLOTS * s->slot_size, ACCESS_ALL);
    s->ah = datagrams ? qp_new_ah(from) : 0;
    for (uint32_t slot = 0; slot < SLOTS; slot++) {
        post_slot(s, slot);
    }
    return &s->stream;
}
