/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The commands that take a QP from state to state, and the one that queries it.
 *
 * A QP exists in the card from RST2INIT to 2RST.  Each command brings a whole
 * context, but only the fields that the transition needs are valid, and those
 * that its mask of optional fields names.
 */
#include "qemu/osdep.h"
#include "hw/rdma-uet/core/names.h"
#include "hw/rdma-uet/core/stats.h"
#include "command.h"

#define MAILBOX_SIZE   (CX3_QPC_OFFSET + CX3_QPC_SIZE)
#define NOTIFY_DRAINED (1U << 31) /* in RTS2SQD's modifier */
#define PSN_MASK       0xffffff
#define SINK_COUNTER   (CX3_COUNTERS - 1)

static const struct {
    uint32_t optional;
    uint32_t attribute;
} qp_optional_fields[] = {
    { CX3_OPTIONAL_ACCESS, RUET_QP_ACCESS },
    { CX3_OPTIONAL_QKEY, RUET_QP_QKEY },
    { CX3_OPTIONAL_RNR_TIMER, RUET_QP_MIN_RNR_TIMER },
    { CX3_OPTIONAL_PATH, RUET_QP_ADDRESS },
    { CX3_OPTIONAL_MAX_READS, RUET_QP_MAX_READS },
    { CX3_OPTIONAL_MAX_PEER_READS, RUET_QP_MAX_PEER_READS },
    { CX3_OPTIONAL_RETRY_COUNT, RUET_QP_RETRY_COUNT },
    { CX3_OPTIONAL_RNR_RETRY, RUET_QP_RNR_RETRY },
    { CX3_OPTIONAL_TIMEOUT, RUET_QP_TIMEOUT },
    { CX3_OPTIONAL_PORT, RUET_QP_PORT },
};

static const uint8_t qp_states[] = {
    [RUET_QPS_RESET] = CX3_QPS_RESET, [RUET_QPS_INIT] = CX3_QPS_INIT,
    [RUET_QPS_RTR] = CX3_QPS_RTR,     [RUET_QPS_RTS] = CX3_QPS_RTS,
    [RUET_QPS_SQD] = CX3_QPS_SQD,     [RUET_QPS_SQE] = CX3_QPS_SQE,
    [RUET_QPS_ERR] = CX3_QPS_ERR,
};

static const uint8_t qp_services[] = {
    [RUET_QPT_RC] = CX3_SERVICE_RC,
    [RUET_QPT_UC] = CX3_SERVICE_UC,
    [RUET_QPT_UD] = CX3_SERVICE_UD,
    [RUET_QPT_GSI] = CX3_SERVICE_MLX,
    [RUET_QPT_RAW] = CX3_SERVICE_MLX,
    [RUET_QPT_XRC_SEND] = CX3_SERVICE_XRC,
    [RUET_QPT_XRC_RECV] = CX3_SERVICE_XRC,
};

static const uint8_t *qp_context(const Cx3Call *call)
{
    return call->in + CX3_QPC_OFFSET;
}

static const uint8_t *qp_path(const Cx3Call *call)
{
    return qp_context(call) + CX3_QPC_PATH;
}

/* All but the state and the address */
static RuetQpAttr qp_decode(const uint8_t *context)
{
    uint32_t requester = ldl_be_p(context + CX3_QPC_REQUESTER);
    uint32_t responder = ldl_be_p(context + CX3_QPC_RESPONDER);
    const uint8_t *path = context + CX3_QPC_PATH;

    return (RuetQpAttr){
        .access = (responder & CX3_QPC_READ ? RUET_ACCESS_REMOTE_READ : 0) |
                  (responder & CX3_QPC_WRITE ? RUET_ACCESS_REMOTE_WRITE : 0) |
                  (responder & CX3_QPC_ATOMIC ? RUET_ACCESS_REMOTE_ATOMIC : 0),
        .qkey = ldl_be_p(context + CX3_QPC_QKEY),
        .dest_qpn = ldl_be_p(context + CX3_QPC_REMOTE_QP) & CX3_NUMBER_MASK,
        .rq_psn = ldl_be_p(context + CX3_QPC_RECV_PSN) & PSN_MASK,
        .sq_psn = ldl_be_p(context + CX3_QPC_SEND_PSN) & PSN_MASK,
        .port = extract32(path[CX3_PATH_PORT], 6, 1) + 1,
        .path_mtu = context[CX3_QPC_MTU] >> 5,
        .timeout = path[CX3_PATH_TIMEOUT] >> 3,
        .retry_count = extract32(requester, 16, 3),
        .rnr_retry = extract32(requester, 13, 3),
        .min_rnr_timer = context[CX3_QPC_RECV_PSN] & 0x1f,
        .max_reads = 1 << extract32(requester, 21, 3),
        .max_peer_reads = 1 << extract32(responder, 21, 3),
    };
}

/* The source MAC and the VLAN are entries of the port's tables. */
static bool qp_decode_address(RuetQp *qp, const uint8_t *path, RuetQpAttr *attr)
{
    RuetPort *port = ruet_port_lookup(qp->obj.core, attr->port);
    uint32_t flow = ldl_be_p(path + CX3_PATH_FLOW);
    RuetAddress *address = &attr->address;

    *address = (RuetAddress){
        .port = attr->port,
        .sgid_index = path[CX3_PATH_GID_INDEX],
        .flow_label = flow & RUET_MAX_FLOW_LABEL,
        .hop_limit = path[CX3_PATH_HOP_LIMIT],
        .traffic_class = extract32(flow, 20, 8),
        .sl = extract32(path[CX3_PATH_PORT], 3, 3),
        .vlan = RUET_NO_VLAN,
        .src_port = qp->attr.address.src_port,
    };
    memcpy(address->dgid, path + CX3_PATH_DGID, sizeof(address->dgid));
    memcpy(address->dmac, path + CX3_PATH_DMAC, sizeof(address->dmac));
    return port &&
           cx3_port_mac(port, path[CX3_PATH_SMAC_INDEX], address->smac) &&
           (!(path[CX3_PATH_FLAGS] & CX3_PATH_HAS_VLAN) ||
            cx3_port_vlan(port, path[CX3_PATH_VLAN_INDEX], &address->vlan));
}

/* Sets the attributes in @needed, and any of @optional that the call names. */
static Cx3Status qp_modify(Cx3Call *call, RuetQp *qp, enum ruet_qp_state to,
                           uint32_t needed, uint32_t optional)
{
    RuetQpAttr attr = qp_decode(qp_context(call));
    uint32_t named = ldl_be_p(call->in);
    uint32_t mask = RUET_QP_STATE | needed;
    RuetStatus status;

    for (unsigned i = 0; i < ARRAY_SIZE(qp_optional_fields); i++) {
        if (named & qp_optional_fields[i].optional) {
            mask |= optional & qp_optional_fields[i].attribute;
        }
    }
    if (mask & RUET_QP_ADDRESS &&
        !qp_decode_address(qp, qp_path(call), &attr)) {
        return CX3_BAD_PARAMETER;
    }
    attr.state = to;
    status = ruet_qp_modify(qp, mask, &attr);
    if (!status && (mask & RUET_QP_ADDRESS || to == RUET_QPS_RTR)) {
        memcpy(cx3_object(qp)->qp.path, qp_path(call), CX3_PATH_SIZE);
    }
    return cx3_status(status);
}

/* The QP that the call names, if it is in @state.  Otherwise logs why not. */
static RuetQp *qp_in_state(Cx3Call *call, enum ruet_qp_state state)
{
    uint32_t number = call->modifier & CX3_NUMBER_MASK;
    RuetQp *qp = cx3_find(call->core, RUET_KIND_QP, number);

    if (!qp || qp->state != state) {
        return ruet_refuse(call->core, NULL, "QP 0x%x is in %s: must be in %s",
                           number,
                           ruet_qp_state_name(qp ? qp->state : RUET_QPS_RESET),
                           ruet_qp_state_name(state));
    }
    return qp;
}

static Cx3Status qp_reset_to_init(Cx3Call *call)
{
    uint32_t number = call->modifier & CX3_NUMBER_MASK;
    RuetQp *qp = cx3_find(call->core, RUET_KIND_QP, number);
    Cx3Status status;

    if (qp) {
        return ruet_refuse(call->core, CX3_BAD_QP_STATE,
                           "QP 0x%x is in %s: must be in RESET", number,
                           ruet_qp_state_name(qp->state));
    }
    status =
        cx3_qp_create(call, number, qp_context(call), &qp) ?:
            qp_modify(call, qp, RUET_QPS_INIT, qp->transport->rules.init, 0);
    if (status && qp) {
        cx3_qp_destroy(qp);
    }
    return status;
}

static Cx3Status qp_init_to_init(Cx3Call *call)
{
    RuetQp *qp = qp_in_state(call, RUET_QPS_INIT);

    return qp ? qp_modify(call, qp, RUET_QPS_INIT, 0,
                          qp->transport->rules.init & ~RUET_QP_PORT) :
                CX3_BAD_QP_STATE;
}

/* Verbs give a QP its port on the way to INIT, but the card learns it here. */
static Cx3Status qp_init_to_rtr(Cx3Call *call)
{
    RuetQp *qp = qp_in_state(call, RUET_QPS_INIT);
    unsigned index = qp_path(call)[CX3_PATH_COUNTER];
    RuetObject *counter = NULL;
    const RuetQpRules *rules;
    Cx3Status status;

    if (!qp) {
        return CX3_BAD_QP_STATE;
    }
    rules = &qp->transport->rules;
    status = index == SINK_COUNTER ?
                 CX3_OK :
                 cx3_implicit(call->card, &ruet_stat_set_kind, index, &counter);
    status =
        status ?:
            qp_modify(call, qp, RUET_QPS_INIT, rules->init & RUET_QP_PORT, 0);
    status =
        status ?:
            qp_modify(call, qp, RUET_QPS_RTR, rules->rtr, rules->rtr_optional);
    return status ?:
                    cx3_status(
                   ruet_qp_bind_stat_set(qp, counter ? counter->handle : 0));
}

static Cx3Status qp_rtr_to_rts(Cx3Call *call)
{
    RuetQp *qp = qp_in_state(call, RUET_QPS_RTR);
    Cx3Status status;

    if (!qp) {
        return CX3_BAD_QP_STATE;
    }
    status = qp_modify(call, qp, RUET_QPS_RTS, qp->transport->rules.rts,
                       qp->transport->rules.rts_optional);
    if (!status && qp->transport->connected) {
        qp->attr.address.src_port =
            lduw_be_p(qp_context(call) + CX3_QPC_UDP_PORT);
        qp->path.src_port = qp->attr.address.src_port;
    }
    return status;
}

static Cx3Status qp_back_to_rts(Cx3Call *call)
{
    RuetQp *qp =
        qp_in_state(call, call->opcode == CX3_CMD_SQD2RTS_QP   ? RUET_QPS_SQD :
                          call->opcode == CX3_CMD_SQERR2RTS_QP ? RUET_QPS_SQE :
                                                                 RUET_QPS_RTS);

    return qp ? qp_modify(call, qp, RUET_QPS_RTS, 0,
                          qp->transport->rules.rts_optional) :
                CX3_BAD_QP_STATE;
}

static Cx3Status qp_rts_to_sqd(Cx3Call *call)
{
    RuetQp *qp = qp_in_state(call, RUET_QPS_RTS);

    return qp ?
               qp_modify(
                   call, qp, RUET_QPS_SQD,
                   call->modifier & NOTIFY_DRAINED ? RUET_QP_NOTIFY_DRAINED : 0,
                   0) :
               CX3_BAD_QP_STATE;
}

static Cx3Status qp_sqd_to_sqd(Cx3Call *call)
{
    RuetQp *qp = qp_in_state(call, RUET_QPS_SQD);

    return qp ? qp_modify(call, qp, RUET_QPS_SQD, 0, qp->transport->rules.sqd) :
                CX3_BAD_QP_STATE;
}

static Cx3Status qp_to_error(Cx3Call *call)
{
    RuetQp *qp =
        cx3_lookup(call->core, RUET_KIND_QP, call->modifier & CX3_NUMBER_MASK);
    RuetQpAttr attr = { .state = RUET_QPS_ERR };

    return qp ? cx3_status(ruet_qp_modify(qp, RUET_QP_STATE, &attr)) :
                CX3_BAD_QP_STATE;
}

/* A QP that the card does not have is in RESET already. */
static Cx3Status qp_to_reset(Cx3Call *call)
{
    RuetQp *qp =
        cx3_find(call->core, RUET_KIND_QP, call->modifier & CX3_NUMBER_MASK);

    return qp ? cx3_qp_destroy(qp) : CX3_OK;
}

static uint32_t qp_encode_reads(uint8_t reads)
{
    return reads ? ctz32(pow2ceil(reads)) << 21 : 0;
}

static void qp_encode(uint8_t *context, RuetQp *qp)
{
    const Cx3Qp *own = &cx3_object(qp)->qp;
    uint8_t *path = context + CX3_QPC_PATH;
    RuetQpAttr attr = ruet_qp_query(qp);
    uint32_t state = attr.draining ? CX3_QPS_DRAINING : qp_states[attr.state];
    uint32_t service = own->prebuilt ? CX3_SERVICE_MLX : qp_services[qp->type];

    stl_be_p(context + CX3_QPC_FLAGS,
             state << 28 | service << 16 | CX3_QPC_MIGRATED);
    stl_be_p(context + CX3_QPC_PD, qp->pd ? qp->pd->obj.number : 0);
    context[CX3_QPC_MTU] = attr.path_mtu << 5;
    stl_be_p(context + CX3_QPC_PAGE, own->page);
    stl_be_p(context + CX3_QPC_NUMBER, qp->obj.number);
    stl_be_p(context + CX3_QPC_REMOTE_QP, attr.dest_qpn);
    memcpy(path, own->path, CX3_PATH_SIZE);
    path[CX3_PATH_TIMEOUT] =
        deposit32(path[CX3_PATH_TIMEOUT], 3, 5, attr.timeout);
    path[CX3_PATH_PORT] = deposit32(path[CX3_PATH_PORT], 6, 1, attr.port == 2);
    stl_be_p(context + CX3_QPC_REQUESTER, qp_encode_reads(attr.max_reads) |
                                              attr.retry_count << 16 |
                                              attr.rnr_retry << 13);
    stl_be_p(context + CX3_QPC_SEND_PSN, attr.sq_psn & PSN_MASK);
    stw_be_p(context + CX3_QPC_UDP_PORT, attr.address.src_port);
    stl_be_p(
        context + CX3_QPC_RESPONDER,
        qp_encode_reads(attr.max_peer_reads) |
            (attr.access & RUET_ACCESS_REMOTE_READ ? CX3_QPC_READ : 0) |
            (attr.access & RUET_ACCESS_REMOTE_WRITE ? CX3_QPC_WRITE : 0) |
            (attr.access & RUET_ACCESS_REMOTE_ATOMIC ? CX3_QPC_ATOMIC : 0));
    stl_be_p(context + CX3_QPC_RECV_PSN,
             attr.min_rnr_timer << 24 | (attr.rq_psn & PSN_MASK));
    stl_be_p(context + CX3_QPC_QKEY, attr.qkey);
}

static Cx3Status qp_query(Cx3Call *call)
{
    RuetQp *qp =
        cx3_find(call->core, RUET_KIND_QP, call->modifier & CX3_NUMBER_MASK);

    if (qp) {
        qp_encode(call->out + CX3_QPC_OFFSET, qp);
    }
    return CX3_OK;
}

static Cx3Status qp_configure_special(Cx3Call *call)
{
    call->card->state.special_qps = call->modifier & CX3_NUMBER_MASK;
    return CX3_OK;
}

const Cx3Command cx3_qp_commands[] = {
    { CX3_COMMAND(RST2INIT_QP, qp_reset_to_init), .in_size = MAILBOX_SIZE },
    { CX3_COMMAND(INIT2INIT_QP, qp_init_to_init), .in_size = MAILBOX_SIZE },
    { CX3_COMMAND(INIT2RTR_QP, qp_init_to_rtr), .in_size = MAILBOX_SIZE },
    { CX3_COMMAND(RTR2RTS_QP, qp_rtr_to_rts), .in_size = MAILBOX_SIZE },
    { CX3_COMMAND(RTS2RTS_QP, qp_back_to_rts), .in_size = MAILBOX_SIZE },
    { CX3_COMMAND(SQD2RTS_QP, qp_back_to_rts), .in_size = MAILBOX_SIZE },
    { CX3_COMMAND(SQERR2RTS_QP, qp_back_to_rts), .in_size = MAILBOX_SIZE },
    { CX3_COMMAND(RTS2SQD_QP, qp_rts_to_sqd), .in_size = MAILBOX_SIZE },
    { CX3_COMMAND(SQD2SQD_QP, qp_sqd_to_sqd), .in_size = MAILBOX_SIZE },
    { CX3_COMMAND(2ERR_QP, qp_to_error) },
    { CX3_COMMAND(2RST_QP, qp_to_reset) },
    { CX3_COMMAND(QUERY_QP, qp_query), .out_size = MAILBOX_SIZE },
    { CX3_COMMAND(CONF_SPECIAL_QP, qp_configure_special) },
    {},
};
