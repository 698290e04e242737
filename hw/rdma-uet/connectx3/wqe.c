/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Decoding the entries of send and receive rings */
#include "qemu/osdep.h"
#include "ring.h"

#define OPCODE_MASK        0x1f
#define INLINE_LENGTH_MASK 0x3ff
#define ICRC_SIZE          4
#define AV_GLOBAL          0x80

/* The sizes of the segments that are longer than CX3_SEGMENT */
#define MASKED_ATOMIC_SIZE 32
#define BIND_SIZE          32
#define INVALIDATE_SIZE    32
#define REGISTER_SIZE      48

/* A private copy of a send request, and how far it has been decoded */
typedef struct Cx3Wqe {
    RuetQp *qp;
    RuetSend *send;
    unsigned opcode;
    size_t size;
    size_t position;
    uint8_t bytes[CX3_MAX_WQE_SIZE];
} Cx3Wqe;

static const struct {
    bool known;
    uint8_t opcode;
} wqe_opcodes[OPCODE_MASK + 1] = {
    [CX3_OP_SEND_INVALIDATE] = { true, RUET_OP_SEND_INVALIDATE },
    [CX3_OP_WRITE] = { true, RUET_OP_WRITE },
    [CX3_OP_WRITE_IMM] = { true, RUET_OP_WRITE_IMM },
    [CX3_OP_SEND] = { true, RUET_OP_SEND },
    [CX3_OP_SEND_IMM] = { true, RUET_OP_SEND_IMM },
    [CX3_OP_LSO] = { true, RUET_OP_SEND },
    [CX3_OP_READ] = { true, RUET_OP_READ },
    [CX3_OP_COMPARE_SWAP] = { true, RUET_OP_COMPARE_SWAP },
    [CX3_OP_FETCH_ADD] = { true, RUET_OP_FETCH_ADD },
    [CX3_OP_MASKED_COMPARE_SWAP] = { true, RUET_OP_COMPARE_SWAP },
    [CX3_OP_MASKED_FETCH_ADD] = { true, RUET_OP_FETCH_ADD },
    [CX3_OP_BIND_MW] = { true, RUET_OP_BIND_MW },
    [CX3_OP_REGISTER_MR] = { true, RUET_OP_REGISTER_MR },
    [CX3_OP_LOCAL_INVALIDATE] = { true, RUET_OP_LOCAL_INVALIDATE },
};

static RuetWcStatus wqe_refuse(const Cx3Wqe *wqe, const char *rule)
{
    return ruet_refuse(wqe->qp->obj.core, RUET_WC_LOC_QP_OP_ERR,
                       "QP 0x%x: WQE %u, opcode 0x%x, %zu bytes: %s",
                       wqe->qp->obj.number, wqe->send->id, wqe->opcode,
                       wqe->size, rule);
}

/* The next segment, of @size bytes.  Logs a request that ends too soon. */
static const uint8_t *wqe_take(Cx3Wqe *wqe, size_t size)
{
    const uint8_t *segment = wqe->bytes + wqe->position;

    if (size > wqe->size - wqe->position) {
        wqe_refuse(wqe, "a segment passes its end");
        return NULL;
    }
    wqe->position += ROUND_UP(size, CX3_SEGMENT);
    return segment;
}

static void wqe_add_sge(RuetSgList *sg, const uint8_t *segment)
{
    RuetSge sge = { ldq_be_p(segment + 8), ldl_be_p(segment),
                    ldl_be_p(segment + 4) };

    sg->sge[sg->count++] = sge;
    sg->length += sge.length;
}

/*
 * The rest of a request is pointers and pieces of inline data.  Only the header
 * of a frame can be inline and have pointers after it.  The last piece of a
 * prebuilt frame stands for its ICRC.
 */
static RuetWcStatus wqe_decode_data(Cx3Wqe *wqe, uint8_t *data, size_t length)
{
    RuetSend *send = wqe->send;
    bool frame = wqe->qp->type == RUET_QPT_RAW || send->options.prebuilt;
    bool into_guest =
        ruet_op_in(send->opcode, RUET_OPS_ATOMIC | BIT(RUET_OP_READ));

    send->sg.count = 0;
    send->sg.length = 0;
    while (wqe->position < wqe->size) {
        uint32_t word = ldl_be_p(wqe->bytes + wqe->position);
        size_t piece = word & CX3_INLINE ? word & INLINE_LENGTH_MASK : 0;
        const uint8_t *segment = wqe_take(wqe, sizeof(word) + piece);

        if (!segment) {
            return RUET_WC_LOC_QP_OP_ERR;
        }
        if (!(word & CX3_INLINE)) {
            if (send->sg.count == RUET_MAX_SGE) {
                return wqe_refuse(wqe, "it has over 32 pointers");
            }
            wqe_add_sge(&send->sg, segment);
        } else if (piece && !(send->options.prebuilt && piece == ICRC_SIZE &&
                              wqe->position == wqe->size)) {
            if (send->sg.count || into_guest) {
                return wqe_refuse(
                    wqe,
                    "inline data follows a pointer, or is in a read or atomic");
            }
            memcpy(data + length, segment + sizeof(word), piece);
            length += piece;
        }
    }

    if (length && !send->sg.count && length <= sizeof(send->data)) {
        memcpy(send->data, data, length);
        send->flags |= RUET_SEND_INLINE;
        send->length = length;
        return RUET_WC_SUCCESS;
    }
    if (length > (frame ? sizeof(send->header) : 0)) {
        return wqe_refuse(wqe, "it has too much inline data");
    }
    memcpy(send->header, data, length);
    send->options.header_length = length;
    return ruet_send_check_sg(wqe->qp, send);
}

static RuetWcStatus wqe_decode_message(Cx3Wqe *wqe)
{
    uint8_t data[CX3_MAX_WQE_SIZE];
    const uint8_t *segment;
    size_t headers = 0;

    if (wqe->opcode == CX3_OP_LSO) {
        /* The segment size and the length of the headers, which follow */
        headers = wqe->position < wqe->size ?
                      lduw_be_p(wqe->bytes + wqe->position + 2) :
                      0;
        segment = wqe_take(wqe, sizeof(uint32_t) + headers);
        if (!segment) {
            return RUET_WC_LOC_QP_OP_ERR;
        }
        wqe->send->segment_size = lduw_be_p(segment);
        memcpy(data, segment + sizeof(uint32_t), headers);
    }
    return wqe_decode_data(wqe, data, headers);
}

/* RoCE has no packet for a masked atomic, unless the masks change nothing. */
static RuetWcStatus wqe_decode_atomic(Cx3Wqe *wqe)
{
    bool masked_swap = wqe->opcode == CX3_OP_MASKED_COMPARE_SWAP;
    const uint8_t *segment =
        wqe_take(wqe, masked_swap ? MASKED_ATOMIC_SIZE : CX3_SEGMENT);

    if (!segment) {
        return RUET_WC_LOC_QP_OP_ERR;
    }
    if (masked_swap ?
            ~(ldq_be_p(segment + 16) & ldq_be_p(segment + 24)) :
            wqe->opcode == CX3_OP_MASKED_FETCH_ADD && ldq_be_p(segment + 8)) {
        return wqe_refuse(wqe, "the masks must take in the whole word");
    }
    wqe->send->atomic.operand = ldq_be_p(segment);
    wqe->send->atomic.compare = ldq_be_p(segment + 8);
    return RUET_WC_SUCCESS;
}

static RuetWcStatus wqe_decode_remote(Cx3Wqe *wqe)
{
    const uint8_t *segment = wqe_take(wqe, CX3_SEGMENT);

    if (!segment) {
        return RUET_WC_LOC_QP_OP_ERR;
    }
    wqe->send->remote_addr = ldq_be_p(segment);
    wqe->send->remote_key = (uint32_t)ldl_be_p(segment + 8);
    return ruet_op_in(wqe->send->opcode, RUET_OPS_ATOMIC) ?
               wqe_decode_atomic(wqe) :
               RUET_WC_SUCCESS;
}

/* The kernel and user space each mark the lack of a VLAN in their own way. */
static uint16_t wqe_address_vlan(const uint8_t *av)
{
    uint16_t tci = lduw_be_p(av + CX3_AV_VLAN);
    bool tagged = ldl_be_p(av + CX3_AV_PORT_PD) & CX3_AV_HAS_VLAN ||
                  (!(av[CX3_AV_GLOBAL] & AV_GLOBAL) && tci != RUET_NO_VLAN);

    return tagged ? tci & RUET_VLAN_ID_MASK : RUET_NO_VLAN;
}

static RuetWcStatus wqe_decode_address(Cx3Wqe *wqe)
{
    const uint8_t *av = wqe_take(wqe, CX3_AV_SIZE);
    RuetSend *send = wqe->send;
    RuetQp *qp = wqe->qp;
    RuetAddress address;
    uint32_t port_pd, flow;

    if (!av) {
        return RUET_WC_LOC_QP_OP_ERR;
    }
    port_pd = ldl_be_p(av + CX3_AV_PORT_PD);
    flow = ldl_be_p(av + CX3_AV_FLOW);
    if ((port_pd & CX3_NUMBER_MASK) != qp->pd->obj.number ||
        extract32(port_pd, 24, 2) != qp->port->number) {
        return wqe_refuse(wqe, "its address is of another PD or port");
    }
    address = (RuetAddress){
        .port = qp->port->number,
        .sgid_index = av[CX3_AV_GID_INDEX],
        .flow_label = flow & RUET_MAX_FLOW_LABEL,
        .hop_limit = av[CX3_AV_HOP_LIMIT],
        .traffic_class = extract32(flow, 20, 8),
        .sl = flow >> 29,
        .vlan = wqe_address_vlan(av),
    };
    memcpy(address.dgid, av + CX3_AV_DGID, sizeof(address.dgid));
    memcpy(address.dmac, av + CX3_AV_DMAC, sizeof(address.dmac));
    if (!cx3_port_mac(qp->port, cx3_object(qp)->qp.path[CX3_PATH_SMAC_INDEX],
                      address.smac) ||
        ruet_path_init(&send->path, qp->obj.core, &address)) {
        return RUET_WC_LOC_QP_OP_ERR;
    }
    send->options.has_path = true;
    send->dest_qpn = ldl_be_p(av + CX3_AV_QP) & CX3_NUMBER_MASK;
    send->qkey = ldl_be_p(av + CX3_AV_QKEY);
    return RUET_WC_SUCCESS;
}

static uint32_t wqe_access(uint32_t rights)
{
    return (rights & CX3_WQE_LOCAL_WRITE ? RUET_ACCESS_LOCAL_WRITE : 0) |
           (rights & CX3_WQE_REMOTE_READ ? RUET_ACCESS_REMOTE_READ : 0) |
           (rights & CX3_WQE_REMOTE_WRITE ? RUET_ACCESS_REMOTE_WRITE : 0) |
           (rights & CX3_WQE_ATOMIC ? RUET_ACCESS_REMOTE_ATOMIC : 0);
}

static RuetWcStatus wqe_decode_bind(Cx3Wqe *wqe)
{
    const uint8_t *segment = wqe_take(wqe, BIND_SIZE);
    RuetSend *send = wqe->send;

    if (!segment) {
        return RUET_WC_LOC_QP_OP_ERR;
    }
    send->region.access =
        wqe_access(ldl_be_p(segment)) |
        (ldl_be_p(segment + 4) & CX3_WQE_ZERO_BASED ? RUET_ACCESS_ZERO_BASED :
                                                      0);
    send->remote_key = (uint32_t)ldl_be_p(segment + 8);
    send->region.mr_key = ldl_be_p(segment + 12);
    send->remote_addr = ldq_be_p(segment + 16);
    send->region.length = ldq_be_p(segment + 24);
    return RUET_WC_SUCCESS;
}

static RuetWcStatus wqe_decode_registration(Cx3Wqe *wqe)
{
    const uint8_t *segment = wqe_take(wqe, REGISTER_SIZE);
    RuetSend *send = wqe->send;
    uint32_t shift;

    if (!segment) {
        return RUET_WC_LOC_QP_OP_ERR;
    }
    /* The request names bus addresses, which only the kernel may do. */
    if (!cx3_object(wqe->qp)->qp.may_register) {
        return wqe_refuse(wqe, "the QP's context does not allow registration");
    }
    shift = ldl_be_p(segment + 36);
    send->region.access = wqe_access(ldl_be_p(segment));
    send->remote_key = (uint32_t)ldl_be_p(segment + 4);
    send->pages =
        (RuetPagesDesc){ ldq_be_p(segment + 8), RUET_MAX_FAST_MR_PAGES,
                         MIN(shift, UINT8_MAX), RUET_PAGES_LIST };
    send->remote_addr = ldq_be_p(segment + 16);
    send->region.length = ldq_be_p(segment + 24);
    send->region.offset = cx3_page_offset(send->remote_addr, shift);
    return RUET_WC_SUCCESS;
}

static RuetWcStatus wqe_decode_invalidation(Cx3Wqe *wqe)
{
    const uint8_t *segment = wqe_take(wqe, INVALIDATE_SIZE);

    if (!segment) {
        return RUET_WC_LOC_QP_OP_ERR;
    }
    wqe->send->invalidate_key = ldl_be_p(segment + 8);
    return RUET_WC_SUCCESS;
}

static RuetWcStatus wqe_decode_segments(Cx3Wqe *wqe)
{
    RuetQp *qp = wqe->qp;
    bool datagram = qp->type == RUET_QPT_UD || qp->type == RUET_QPT_GSI;

    switch (wqe->send->opcode) {
    case RUET_OP_BIND_MW:
        return wqe_decode_bind(wqe);
    case RUET_OP_REGISTER_MR:
        return wqe_decode_registration(wqe);
    case RUET_OP_LOCAL_INVALIDATE:
        return wqe_decode_invalidation(wqe);
    case RUET_OP_SEND:
    case RUET_OP_SEND_IMM:
    case RUET_OP_SEND_INVALIDATE:
        if (datagram && !cx3_object(qp)->qp.prebuilt) {
            return wqe_decode_address(wqe) ?: wqe_decode_message(wqe);
        }
        wqe->send->options.prebuilt = datagram;
        return wqe_decode_message(wqe);
    default:
        return wqe_decode_remote(wqe) ?: wqe_decode_message(wqe);
    }
}

/* A driver that wants a frame switched by its MAC copies that in here. */
static void wqe_decode_raw_options(const uint8_t *control, RuetSend *send)
{
    uint32_t flags = ldl_be_p(control + CX3_WQE_FLAGS);
    bool has_mac = flags >> 16 || ldl_be_p(control + CX3_WQE_IMMEDIATE);

    send->flags |= flags & CX3_WQE_CHECKSUMS ? RUET_SEND_CHECKSUM : 0;
    send->options.route = flags & CX3_WQE_LOOPBACK ? RUET_ROUTE_LOOP :
                          has_mac                  ? RUET_ROUTE_ANY :
                                                     RUET_ROUTE_WIRE;
    send->options.insert_vlan = control[CX3_WQE_INSERT] & CX3_WQE_INSERT_VLAN;
    send->options.vlan_tci = lduw_be_p(control + CX3_WQE_VLAN);
}

static RuetWcStatus wqe_decode(Cx3Wqe *wqe)
{
    const uint8_t *control = wqe_take(wqe, CX3_SEGMENT);
    RuetSend *send = wqe->send;
    uint32_t flags;

    if (!control) {
        return RUET_WC_LOC_QP_OP_ERR;
    }
    if (!wqe_opcodes[wqe->opcode].known) {
        return wqe_refuse(wqe, "there is no such opcode");
    }
    flags = ldl_be_p(control + CX3_WQE_FLAGS);
    send->flags =
        (flags & CX3_WQE_SIGNALED ? RUET_SEND_SIGNALED : 0) |
        (flags & CX3_WQE_SOLICITED ? RUET_SEND_SOLICITED : 0) |
        (control[CX3_WQE_SIZE] & CX3_WQE_FENCE ? RUET_SEND_FENCE : 0) |
        (wqe->opcode == CX3_OP_LSO ? RUET_SEND_SEGMENT : 0);
    memset(send->imm64, 0, sizeof(send->imm64));
    memcpy(&send->imm, control + CX3_WQE_IMMEDIATE, sizeof(send->imm));
    send->invalidate_key = ldl_be_p(control + CX3_WQE_IMMEDIATE);
    send->remote_addr = 0;
    send->remote_key = 0;
    send->dest_srq = flags >> 8;
    if (wqe->qp->type == RUET_QPT_RAW) {
        wqe_decode_raw_options(control, send);
    }
    return ruet_send_check_opcode(wqe->qp, send) ?: wqe_decode_segments(wqe);
}

/* Copies the entries after the first, which may go round the ring's end. */
static bool wqe_copy_rest(Cx3Wqe *wqe)
{
    RuetRing *ring = &wqe->qp->sq;
    uint32_t index = wqe->send->index + 1;

    for (size_t done = ring->stride; done < wqe->size;
         index++, done += ring->stride) {
        if (!cx3_copy_entry(ring, index, wqe->bytes + done,
                            MIN(ring->stride, wqe->size - done),
                            RUET_FROM_GUEST)) {
            return false;
        }
    }
    return true;
}

bool cx3_fetch_send(RuetQp *qp, RuetSend *send, bool whole)
{
    RuetRing *ring = &qp->sq;
    unsigned slots;
    Cx3Wqe wqe;

    if (!cx3_copy_entry(ring, send->index, wqe.bytes,
                        MIN(ring->stride, sizeof(wqe.bytes)),
                        RUET_FROM_GUEST)) {
        return false;
    }
    wqe.qp = qp;
    wqe.send = send;
    wqe.opcode = ldl_be_p(wqe.bytes + CX3_WQE_OPCODE) & OPCODE_MASK;
    wqe.size = cx3_wqe_size(wqe.bytes);
    wqe.position = 0;
    /* The driver may have changed the size since the ring was scanned. */
    slots =
        MIN(cx3_send_slots(qp, wqe.bytes), ring->driver_index - send->index);
    send->id = (uint16_t)send->index;
    send->opcode = wqe_opcodes[wqe.opcode].opcode;
    send->options.more_slots = slots - 1;
    if (!whole) {
        return true;
    }

    send->flags = 0;
    send->length = 0;
    if (wqe.size > (size_t)slots * ring->stride) {
        send->status =
            wqe_refuse(&wqe, "it is longer than its entries of the ring");
    } else if (wqe_copy_rest(&wqe)) {
        send->status = wqe_decode(&wqe);
    } else {
        return false;
    }
    return true;
}

/* An SRQ is a list.  Each entry starts with a segment that names the next. */
bool cx3_fetch_recv(RuetQp *qp, RuetRing *ring, RuetRecv *recv)
{
    bool shared = ring->owner->kind == RUET_KIND_SRQ;
    Cx3Object *own = cx3_object(ring->owner);
    uint8_t entry[CX3_MAX_RECV_SIZE];

    recv->id =
        shared ? own->srq_next & (ring->entries - 1) : (uint16_t)ring->index;
    if (!cx3_copy_entry(ring, recv->id, entry, ring->stride, RUET_FROM_GUEST)) {
        return false;
    }
    if (shared) {
        own->srq_next = lduw_be_p(entry + 2);
    }
    recv->malformed = false;
    recv->sg.count = 0;
    recv->sg.length = 0;
    for (size_t at = shared ? CX3_SEGMENT : 0;
         at < ring->stride && ldl_be_p(entry + at + 4) != CX3_END_KEY;
         at += CX3_SEGMENT) {
        /* rdma-core marks an empty piece as it does in a send. */
        if (!(ldl_be_p(entry + at) & CX3_INLINE)) {
            wqe_add_sge(&recv->sg, entry + at);
        }
    }
    return true;
}
