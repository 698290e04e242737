/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Making a QP out of the context that RST2INIT gives, and freeing it */
#include "qemu/osdep.h"
#include "hw/rdma-uet/core/rss.h"
#include "command.h"
#include "ring.h"

/* The special QPs are QP0 of each port, and then QP1 of each. */
#define FIRST_GSI 2

typedef struct Cx3NewQp {
    Cx3Call *call;
    const uint8_t *context;
    uint32_t number;
    RuetObject *pd;
    RuetObject *xrcd;
    RuetQpArgs args;
    bool prebuilt;
} Cx3NewQp;

static uint32_t context_number(const uint8_t *context, unsigned field)
{
    return ldl_be_p(context + field) & CX3_NUMBER_MASK;
}

static void context_decode_mlx(Cx3NewQp *qp)
{
    uint32_t special = qp->call->card->state.special_qps;
    uint32_t port = qp->number - special - FIRST_GSI + 1;

    if (special && port >= 1 && port <= RUET_MAX_PORTS) {
        qp->args.type = RUET_QPT_GSI;
        qp->args.port = port;
    } else if ((qp->context[CX3_QPC_PATH + CX3_PATH_TIMEOUT] & 7) ==
               CX3_LINK_ETHERNET) {
        qp->args.type = RUET_QPT_RAW;
    } else {
        qp->args.type = RUET_QPT_UD;
    }
    qp->prebuilt = qp->args.type != RUET_QPT_RAW;
}

static Cx3Status context_decode_type(Cx3NewQp *qp)
{
    unsigned service = extract32(ldl_be_p(qp->context + CX3_QPC_FLAGS), 16, 4);

    switch (service) {
    case CX3_SERVICE_RC:
        qp->args.type = RUET_QPT_RC;
        break;
    case CX3_SERVICE_UC:
        qp->args.type = RUET_QPT_UC;
        break;
    case CX3_SERVICE_UD:
        qp->args.type = RUET_QPT_UD;
        break;
    case CX3_SERVICE_XRC:
        qp->args.type = context_number(qp->context, CX3_QPC_XRCD) ?
                            RUET_QPT_XRC_RECV :
                            RUET_QPT_XRC_SEND;
        break;
    case CX3_SERVICE_MLX:
        context_decode_mlx(qp);
        break;
    default:
        return ruet_refuse(qp->call->core, CX3_BAD_PARAMETER,
                           "QP 0x%x: unknown service type %u", qp->number,
                           service);
    }
    return CX3_OK;
}

static bool context_has_recv_ring(const Cx3NewQp *qp)
{
    uint8_t shape = qp->context[CX3_QPC_RQ];

    /* mlx4_en's send QPs have neither, and a record address that is void. */
    if (qp->args.type == RUET_QPT_RAW && !shape &&
        !ldl_be_p(qp->context + CX3_QPC_REQUESTER)) {
        return false;
    }
    return shape != CX3_QPC_NO_RING && qp->args.type != RUET_QPT_XRC_SEND &&
           !(ldl_be_p(qp->context + CX3_QPC_SRQ) & CX3_QPC_HAS_SRQ);
}

static RuetRingDesc context_ring(const uint8_t *context, unsigned field)
{
    return cx3_ring_desc(context + CX3_QPC_PAGES,
                         extract32(context[field], 3, 4),
                         CX3_SEGMENT << (context[field] & 7));
}

/* The rings share a buffer, and the one with the larger stride comes first. */
static void context_decode_rings(Cx3NewQp *qp)
{
    RuetRingDesc *send = &qp->args.send_ring, *recv = &qp->args.recv_ring;

    *send = context_ring(qp->context, CX3_QPC_SQ);
    if (!context_has_recv_ring(qp)) {
        return;
    }
    *recv = context_ring(qp->context, CX3_QPC_RQ);
    recv->record = ldq_be_p(qp->context + CX3_QPC_RECORD);
    if (recv->stride > send->stride) {
        send->offset = recv->entries * recv->stride;
    } else {
        recv->offset = send->entries * send->stride;
    }
}

/* Sets @handle to that of the object that @field of the context names. */
static bool context_link(const Cx3NewQp *qp, unsigned field,
                         enum ruet_kind kind, uint32_t *handle)
{
    const RuetObject *obj =
        cx3_lookup(qp->call->core, kind, context_number(qp->context, field));

    *handle = obj ? obj->handle : 0;
    return obj;
}

static Cx3Status context_decode_queues(Cx3NewQp *qp)
{
    bool has_srq = ldl_be_p(qp->context + CX3_QPC_SRQ) & CX3_QPC_HAS_SRQ;
    RuetQpArgs *args = &qp->args;

    context_decode_rings(qp);
    if (!context_link(qp, CX3_QPC_SEND_CQ, RUET_KIND_CQ, &args->send_cq) ||
        (has_srq &&
         !context_link(qp, CX3_QPC_SRQ, RUET_KIND_SRQ, &args->srq)) ||
        ((has_srq || args->recv_ring.entries) &&
         !context_link(qp, CX3_QPC_RECV_CQ, RUET_KIND_CQ, &args->recv_cq))) {
        return CX3_BAD_RESOURCE;
    }
    return CX3_OK;
}

static RuetStatus context_create_rss(const Cx3NewQp *qp, RuetObject **made)
{
    const uint8_t *context = qp->context;
    uint32_t table = ldl_be_p(context + CX3_QPC_RSS_TABLE);
    uint8_t fields = context[CX3_QPC_RSS_FIELDS];
    RuetRssQpArgs args = {
        .pd = qp->pd->handle,
        .first_qp = table & CX3_NUMBER_MASK,
        .size = 1U << extract32(table, 24, 4),
        .fields = (fields & CX3_RSS_IPV4 ? RUET_RSS_IPV4 : 0) |
                  (fields & CX3_RSS_IPV6 ? RUET_RSS_IPV6 : 0) |
                  (fields & CX3_RSS_TCP ? RUET_RSS_TCP : 0) |
                  (fields & CX3_RSS_UDP ? RUET_RSS_UDP : 0),
    };

    if (qp->args.type != RUET_QPT_RAW ||
        context[CX3_QPC_RSS_FUNCTION] != CX3_RSS_TOEPLITZ) {
        return ruet_refuse(
            qp->call->core, RUET_ERR_UNSUPPORTED,
            "QP 0x%x: RSS needs a raw Ethernet QP and Toeplitz's function",
            qp->number);
    }
    memcpy(args.key, context + CX3_QPC_RSS_KEY, sizeof(args.key));
    return ruet_rss_qp_create(qp->call->root, &args, made);
}

static Cx3Status context_create(Cx3NewQp *qp, RuetObject **made)
{
    const uint8_t *context = qp->context;
    uint32_t options = ldl_be_p(context + CX3_QPC_OPTIONS);
    bool rss = ldl_be_p(context + CX3_QPC_FLAGS) & CX3_QPC_IS_RSS;
    Cx3Card *card = qp->call->card;
    Cx3Status status;

    if (qp->args.type == RUET_QPT_XRC_RECV) {
        status = cx3_implicit(card, &ruet_xrcd_kind,
                              context_number(context, CX3_QPC_XRCD), &qp->xrcd);
    } else {
        status = cx3_implicit(card, &ruet_pd_kind,
                              context_number(context, CX3_QPC_PD), &qp->pd);
        if (!status && !rss) {
            status = context_decode_queues(qp);
        }
    }
    status = status ?: cx3_claim(card, RUET_KIND_QP, qp->number);
    if (status) {
        return status;
    }

    card->next.qp = (Cx3Qp){
        .page = context_number(context, CX3_QPC_PAGE),
        .prebuilt = qp->prebuilt,
        .may_register =
            ldl_be_p(context + CX3_QPC_REQUESTER) & CX3_QPC_MAY_REGISTER,
        .strip_vlan = !(options & CX3_QPC_KEEP_VLAN),
        .keep_fcs = options & CX3_QPC_KEEP_FCS,
    };
    qp->args.pd = qp->pd ? qp->pd->handle : 0;
    qp->args.xrcd = qp->xrcd ? qp->xrcd->handle : 0;
    return cx3_status(rss && qp->pd ?
                          context_create_rss(qp, made) :
                          ruet_qp_create(qp->call->root, &qp->args, made));
}

Cx3Status cx3_qp_create(Cx3Call *call, uint32_t number, const uint8_t *context,
                        RuetQp **result)
{
    Cx3NewQp qp = { call, context, number };
    RuetObject *made = NULL;
    Cx3Status status = context_decode_type(&qp) ?: context_create(&qp, &made);

    cx3_release(qp.pd);
    cx3_release(qp.xrcd);
    *result = status ? NULL : container_of(made, RuetQp, obj);
    return status;
}

Cx3Status cx3_qp_destroy(RuetQp *qp)
{
    RuetXrcd *xrcd = qp->xrcd;
    RuetPd *pd = qp->pd;
    RuetStatus status = ruet_object_destroy(&qp->obj);

    cx3_release(pd);
    cx3_release(xrcd);
    return cx3_status(status);
}
