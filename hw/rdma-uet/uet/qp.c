/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reliable unconnected (RU) QPs: numbers, states, creation and destruction */
#include "qemu/osdep.h"
#include "initiator.h"
#include "region.h"
#include "uet.h"

/* Assigned numbers keep clear of the small ones that programs choose. */
#define FIRST_ASSIGNED 0x800000

static uint64_t qp_name(uint32_t job, uint32_t qpn)
{
    return qpn & RUET_RU_ABSOLUTE ? qpn : (uint64_t)job << 32 | qpn;
}

UetQp *uet_qp_find(RuetPort *port, uint32_t job, uint32_t qpn)
{
    uint64_t name = qp_name(job, qpn);
    UetQp *qp = g_hash_table_lookup(port->core->uet->qps, &name);

    return qp && qp->qp.port == port ? qp : NULL;
}

static bool ru_step(RuetQp *qp)
{
    return uet_sends_step(uet_qp(qp));
}

static bool ru_flush(RuetQp *qp)
{
    return uet_receives_flush(uet_qp(qp)) || uet_sends_flush(uet_qp(qp));
}

static void ru_halt(RuetQp *base)
{
    UetQp *qp = uet_qp(base);
    UetPdc *pdc;

    if (qp->halted) {
        return;
    }
    qp->halted = true;
    while ((pdc = QLIST_FIRST(&qp->pdcs))) {
        uet_initiator_abort(pdc, RUET_WC_FLUSH_ERR);
        uet_pdc_close(pdc);
    }
    if (QTAILQ_IN_USE(qp, wanting)) {
        QTAILQ_REMOVE(&base->obj.core->uet->wanting, qp, wanting);
    }
    uet_receives_halt(qp);
}

static void ru_reset(RuetQp *qp)
{
    uet_sends_reset(uet_qp(qp));
    uet_receives_reset(uet_qp(qp));
    uet_qp(qp)->halted = false;
}

static RuetStatus ru_transition(RuetQp *qp, unsigned to, uint32_t mask)
{
    RuetCore *core = qp->obj.core;

    if (mask != RUET_QP_STATE) {
        return ruet_refuse(core, RUET_ERR_INVALID,
                           "QP 0x%x: mask 0x%x: an RU QP takes only a state",
                           qp->obj.handle, mask);
    }
    if (to == RUET_QPS_RESET || to == RUET_QPS_ERR ||
        (to == RUET_QPS_RTS && qp->state != RUET_QPS_ERR)) {
        return RUET_OK;
    }
    return ruet_refuse(core,
                       to == RUET_QPS_INIT || to == RUET_QPS_RTR ?
                           RUET_ERR_UNSUPPORTED :
                           RUET_ERR_STATE,
                       "QP 0x%x: no transition from state %u to %u",
                       qp->obj.handle, qp->state, to);
}

static const RuetTransport ru_transport = {
    .name = "RU",
    .qp_size = sizeof(UetQp),
    .opcodes = BIT(RUET_OP_SEND) | BIT(RUET_OP_SEND_IMM) | BIT(RUET_OP_WRITE) |
               BIT(RUET_OP_WRITE_IMM) | BIT(RUET_OP_READ) | RUET_OPS_ATOMIC,
    .transition = ru_transition,
    .step = ru_step,
    .flush = ru_flush,
    .halt = ru_halt,
    .reset = ru_reset,
};

static void qp_finalize(RuetObject *obj)
{
    UetQp *qp = container_of(obj, UetQp, qp.obj);

    if (obj->handle) {
        g_hash_table_remove(obj->core->uet->qps, &qp->name);
    }
    uet_regions_detach(&qp->qp);
    ruet_qp_finalize(obj);
    uet_sends_finalize(qp);
    uet_receives_finalize(qp);
    ruet_object_put(qp->job_key);
}

static RuetStatus choose_name(UetQp *qp,
                              const struct ruet_cmd_create_ru_qp *cmd)
{
    bool chosen = le32_to_cpu(cmd->flags) & RUET_RU_CHOSEN_NUMBER;
    uint32_t number = chosen ? le32_to_cpu(cmd->number) : 0;
    UetJob *job = qp->job_key ? qp->job_key->job : NULL;
    RuetCore *core = qp->qp.obj.core;
    UetCard *card = core->uet;

    if (number & RUET_RU_RESERVED || (!job && !(number & RUET_RU_ABSOLUTE))) {
        return ruet_refuse(core, RUET_ERR_INVALID,
                           "RU number 0x%x: bits 30 to 24 must be zero, and a "
                           "relative one needs a job key",
                           number);
    }
    if (job && job->port != qp->qp.port) {
        return ruet_refuse(core, RUET_ERR_INVALID,
                           "RU QP on port %u: job %u is on %u",
                           qp->qp.port->number, job->id, job->port->number);
    }

    /* There are far more numbers to assign than there can be QPs. */
    do {
        if (!chosen) {
            number = FIRST_ASSIGNED + card->next_qp_number++ % FIRST_ASSIGNED;
        }
        qp->name = qp_name(job ? job->id : 0, number);
        if (!g_hash_table_contains(card->qps, &qp->name)) {
            return RUET_OK;
        }
    } while (!chosen);
    return ruet_refuse(core, RUET_ERR_EXISTS, "RU number 0x%x: taken", number);
}

RuetStatus uet_create_qp(RuetContext *ctx, const void *in, void *out)
{
    const struct ruet_cmd_create_ru_qp *cmd = in;
    uint32_t flags = le32_to_cpu(cmd->flags);
    struct ruet_resp_create *resp = out;
    RuetCore *core = ctx->obj.core;
    RuetStatus status;
    UetJobKey *key;
    RuetPort *port;
    RuetPd *pd;
    UetQp *qp;

    if (!ruet_check_bits(core, "flags", flags,
                         RUET_RU_CHOSEN_NUMBER | RUET_RU_ORDERED) ||
        !ruet_check_bits(core, "qp.flags", le16_to_cpu(cmd->qp.flags), 0) ||
        !ruet_check_range(core, "qp.type", cmd->qp.type, RUET_QPT_RU,
                          RUET_QPT_RU)) {
        return RUET_ERR_UNSUPPORTED;
    }
    port = ruet_port_lookup(core, cmd->qp.port);
    if (!port) {
        return RUET_ERR_INVALID;
    }
    pd = ruet_object_lookup(ctx, le32_to_cpu(cmd->qp.pd), RUET_KIND_PD);
    status = pd ? uet_job_key_lookup(pd, le32_to_cpu(cmd->job_key), &key) :
                  RUET_ERR_HANDLE;
    if (status) {
        return status;
    }

    qp = ruet_qp_new(ctx, RUET_KIND_QP, RUET_QPT_RU, &ru_transport, pd);
    if (!qp) {
        return RUET_ERR_NO_RESOURCES;
    }
    qp->qp.obj.finalize = qp_finalize;
    qp->qp.port = port;
    qp->job_key = ruet_object_get(key);
    qp->src_id = le32_to_cpu(cmd->src_id);
    qp->ordered = flags & RUET_RU_ORDERED;
    status = uet_sends_init(qp) && uet_receives_init(qp) ?
                 choose_name(qp, cmd) :
                 RUET_ERR_NO_RESOURCES;
    if (!status) {
        status = ruet_qp_add_queues(&qp->qp, &cmd->qp);
    }
    if (status) {
        ruet_object_free(&qp->qp.obj);
        return status;
    }

    g_hash_table_insert(core->uet->qps, &qp->name, qp);
    ruet_object_publish(&qp->qp.obj, resp);
    resp->number = cpu_to_le32(qp->name);
    ruet_qp_set_state(&qp->qp, RUET_QPS_RTS);
    return RUET_OK;
}
