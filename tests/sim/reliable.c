/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A random mix of RC requests, each checked to take effect once and in order.
 *
 * Every request has buffers of its own, which are erased once checked.  Any
 * byte that arrives twice, late or in the wrong place is then still there at
 * the end, when both regions must be blank.
 */
#include "qemu/osdep.h"
#include "sim.h"

#define REQUESTS 20
#define PIECES   4
#define GAP      8

typedef struct Buffer {
    Mr **mr;
    unsigned count;
    uint32_t offsets[PIECES];
    uint32_t lengths[PIECES];
} Buffer;

typedef struct Request {
    enum ruet_send_opcode opcode;
    bool signaled;
    bool is_inline;
    bool fenced;
    /* Its source is the previous request's target, so order matters. */
    bool chained;
    bool checked;
    uint32_t length;
    const uint8_t *data;
    Buffer source;
    Buffer target;
} Request;

typedef struct Reliable {
    Stream stream;
    Request requests[REQUESTS];
    Mr *local;
    Mr *remote;
    uint32_t local_size;
    uint32_t remote_size;
    /* The next request to be posted, retired, given a receive and received. */
    unsigned posted;
    unsigned retired;
    unsigned offered;
    unsigned received;
    unsigned receives_out;
} Reliable;

static bool is_send(const Request *r)
{
    return r->opcode == RUET_OP_SEND || r->opcode == RUET_OP_SEND_IMM;
}

static bool has_imm(const Request *r)
{
    return r->opcode == RUET_OP_SEND_IMM || r->opcode == RUET_OP_WRITE_IMM;
}

static unsigned next_with_receive(Reliable *s, unsigned i)
{
    while (i < REQUESTS && !is_send(&s->requests[i]) &&
           !has_imm(&s->requests[i])) {
        i++;
    }
    return i;
}

static Buffer plan_buffer(Reliable *s, bool local, uint32_t length,
                          unsigned most_pieces)
{
    GRand *rand = s->stream.rand;
    uint32_t *size = local ? &s->local_size : &s->remote_size;
    Buffer buffer = {
        .mr = local ? &s->local : &s->remote,
        .count = pick(rand, 1, most_pieces),
    };

    for (unsigned i = 0; i < buffer.count; i++) {
        buffer.lengths[i] =
            i + 1 < buffer.count ? pick(rand, 0, length) : length;
        buffer.offsets[i] = *size;
        length -= buffer.lengths[i];
        *size += buffer.lengths[i] + pick(rand, 1, GAP);
    }
    return buffer;
}

static void plan_request(Reliable *s, unsigned i)
{
    GRand *rand = s->stream.rand;
    Request *r = &s->requests[i];
    const Request *previous = i ? r - 1 : NULL;
    bool read;

    r->opcode = one_in(rand, 4) ? RUET_OP_READ :
                                  pick(rand, RUET_OP_SEND, RUET_OP_WRITE_IMM);
    read = r->opcode == RUET_OP_READ;
    r->signaled = i + 1 == REQUESTS || i % 4 == 3 || !one_in(rand, 3);
    r->fenced = one_in(rand, 8);
    r->chained = previous && one_in(rand, 2) &&
                 previous->opcode == (read ? RUET_OP_WRITE : RUET_OP_READ);
    if (r->chained) {
        /* A read sees earlier writes anyway; the reverse takes a fence. */
        r->fenced |= !read;
        r->length = previous->length;
        r->data = previous->data;
        r->source = previous->target;
    } else {
        r->length = pick_length(rand, s->stream.from);
        r->data = pattern(pick(rand, 0, PATTERN_SIZE / 2));
        r->is_inline = !read && r->length <= RUET_MAX_INLINE && one_in(rand, 2);
        r->source = plan_buffer(s, !read, r->length, read ? 1 : PIECES);
    }
    r->target =
        plan_buffer(s, read, r->length, read || is_send(r) ? PIECES : 1);
}

static void buffer_sges(const Buffer *buffer, Sge *sges)
{
    for (unsigned i = 0; i < buffer->count; i++) {
        sges[i] = mr_sge(*buffer->mr, buffer->offsets[i], buffer->lengths[i]);
    }
}

static void buffer_fill(const Buffer *buffer, const uint8_t *data)
{
    for (unsigned i = 0; i < buffer->count; data += buffer->lengths[i++]) {
        mr_write(*buffer->mr, buffer->offsets[i], data, buffer->lengths[i]);
    }
}

static void buffer_erase(const Buffer *buffer)
{
    for (unsigned i = 0; i < buffer->count; i++) {
        mr_erase(*buffer->mr, buffer->offsets[i], buffer->lengths[i]);
    }
}

static void check_target(Reliable *s, unsigned index)
{
    Request *r = &s->requests[index];
    const Buffer *target = &r->target;
    const uint8_t *data = r->data;

    if (r->checked) {
        return;
    }
    for (unsigned i = 0; i < target->count; data += target->lengths[i++]) {
        g_assert_true(mr_holds(*target->mr, target->offsets[i], data,
                               target->lengths[i]));
    }
    if (index + 1 == REQUESTS || !r[1].chained) {
        buffer_erase(target);
    }
    r->checked = true;
}

static void post_request(Reliable *s, unsigned i)
{
    const Request *r = &s->requests[i];
    bool read = r->opcode == RUET_OP_READ;
    Send send = {
        .opcode = r->opcode,
        .flags = r->fenced ? RUET_SEND_FENCE : 0,
        .unsignaled = !r->signaled,
        .id = i,
        .imm = ~i,
    };

    if (r->is_inline) {
        send.inline_data = r->data;
        send.inline_length = r->length;
    } else if (!r->chained) {
        buffer_fill(&r->source, r->data);
    }
    buffer_sges(read ? &r->target : &r->source, send.sge);
    if (!is_send(r)) {
        buffer_sges(read ? &r->source : &r->target, &send.remote);
    }
    qp_push_send(s->stream.from, &send);
}

static void post_some(Reliable *s)
{
    Stream *stream = &s->stream;

    if (s->posted < REQUESTS && one_in(stream->rand, 2)) {
        for (int n = pick(stream->rand, 1, 6);
             n && s->posted < REQUESTS &&
             s->posted - s->retired < stream->from->send->entries;
             n--) {
            post_request(s, s->posted++);
        }
        ring_publish(stream->from->send);
    }

    /* Receives often come late, and the sender has to retry after an RNR. */
    if (s->offered < REQUESTS && s->receives_out < stream->to->recv->entries &&
        one_in(stream->rand, 8)) {
        Recv recv = { .id = s->offered };

        if (is_send(&s->requests[s->offered])) {
            buffer_sges(&s->requests[s->offered].target, recv.sge);
        }
        qp_post_recv(stream->to, &recv);
        s->receives_out++;
        s->offered = next_with_receive(s, s->offered + 1);
    }
}

static void take_receive(Reliable *s, const struct ruet_cqe *cqe)
{
    const Request *r = &s->requests[s->received];

    g_assert_cmpuint(cqe->status, ==, RUET_WC_SUCCESS);
    g_assert_cmpuint(s->received, <, s->posted);
    g_assert_cmpuint(cqe->id, ==, s->received);
    g_assert_cmpuint(cqe->opcode, ==,
                     is_send(r) ? RUET_OP_RECV : RUET_OP_RECV_WRITE_IMM);
    g_assert_cmpuint(cqe->length, ==, r->length);
    g_assert_cmpint(!!(cqe->flags & RUET_CQE_IMM), ==, has_imm(r));
    g_assert_true(!has_imm(r) || cqe->imm == ~s->received);

    /* A receive's completion promises that earlier writes have landed. */
    for (unsigned i = s->retired; i <= s->received; i++) {
        if (s->requests[i].opcode != RUET_OP_READ) {
            check_target(s, i);
        }
    }
    s->receives_out--;
    s->received = next_with_receive(s, s->received + 1);
}

static void take_completion(Reliable *s, const struct ruet_cqe *cqe)
{
    const Request *r;

    g_assert_cmpuint(cqe->status, ==, RUET_WC_SUCCESS);
    do {
        g_assert_cmpuint(s->retired, <, s->posted);
        g_assert_cmpuint(s->retired, <, s->received);
        r = &s->requests[s->retired];
        check_target(s, s->retired++);
        buffer_erase(&r->source);
    } while (!r->signaled);
    g_assert_cmpuint(cqe->id, ==, s->retired - 1);
    g_assert_cmpuint(cqe->opcode, ==, r->opcode);
}

static bool reliable_poll(Stream *stream)
{
    Reliable *s = container_of(stream, Reliable, stream);
    struct ruet_cqe cqe;

    while (cq_poll(stream->to->recv_cq, &cqe)) {
        take_receive(s, &cqe);
    }
    while (cq_poll(stream->from->send_cq, &cqe)) {
        take_completion(s, &cqe);
    }
    post_some(s);
    return s->retired == REQUESTS;
}

static unsigned reliable_finish(Stream *stream)
{
    Reliable *s = container_of(stream, Reliable, stream);

    g_assert_true(mr_blank(s->local));
    g_assert_true(mr_blank(s->remote));
    return s->retired;
}

static Mr *new_region(GRand *rand, Qp *qp, uint32_t size)
{
    return mr_new_paged(qp->ctx, size, ACCESS_ALL,
                        pick(rand, RUET_PAGES_CONTIGUOUS, RUET_PAGES_DIRECTORY),
                        RUET_MIN_PAGE_SHIFT + one_in(rand, 4));
}

Stream *reliable_stream_new(GRand *rand, Qp *from, Qp *to)
{
    Reliable *s = card_own(from->ctx->card, sizeof(*s));

    s->stream = (Stream){ reliable_poll, reliable_finish, rand, from, to };
    for (unsigned i = 0; i < REQUESTS; i++) {
        plan_request(s, i);
    }
    s->local = new_region(rand, from, s->local_size);
    s->remote = new_region(rand, to, s->remote_size);
    s->offered = s->received = next_with_receive(s, 0);
    return &s->stream;
}
