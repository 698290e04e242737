/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reliable unconnected (RU) QPs: numbers, states, creation and destruction */
#include "qemu/osdep.h"
#include "initiator.h"
#include "offer.h"
#include "region.h"
#include "request.h"
#include "state.h"
#include "transfer.h"

/* Assigned numbers keep clear of the small ones that programs choose. */
#define FIRST_ASSIGNED 0x800000
#define WITHOUT_RECV   (RUET_RU_IMM_WITHOUT_RECV | RUET_RU_OFFERS)

static uint64_t ru_name(uint32_t job, uint32_t qpn)
{
    return qpn & RUET_RU_ABSOLUTE ? qpn : (uint64_t)job << 32 | qpn;
}

UetQp *uet_qp_find(RuetPort *port, uint32_t job, uint32_t qpn)
{
    uint64_t name = ru_name(job, qpn);
    UetQp *qp = g_hash_table_lookup(uet_card(port->core)->qps, &name);

    return qp && qp->qp.port == port ? qp : NULL;
}

uint32_t uet_qp_number(RuetQp *qp)
{
    return uet_qp(qp)->name;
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
    UetMessage *message;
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
        QTAILQ_REMOVE(&uet_card(base->obj.core)->wanting, qp, wanting);
    }
    QTAILQ_FOREACH(message, &qp->posted, posted) {
        uet_transfer_end(message);
    }
    QTAILQ_INIT(&qp->resumed);
    uet_offers_drop(qp);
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

const RuetTransport uet_ru_transport = {
    .name = "RU",
    .type = RUET_QPT_RU,
    .qp_size = sizeof(UetQp),
    .extra_size = sizeof(UetMessage) + sizeof(UetReceive),
    .opcodes = BIT(RUET_OP_SEND) | BIT(RUET_OP_SEND_IMM) | BIT(RUET_OP_WRITE) |
               BIT(RUET_OP_WRITE_IMM) | BIT(RUET_OP_ATOMIC) |
               RUET_OPS_INTO_GUEST,
    .send_flags = RUET_SEND_IMM64 | UET_SEND_MODES | UET_SEND_KINDS,
    .missing_states = BIT(RUET_QPS_INIT) | BIT(RUET_QPS_RTR),
    .fixed_port = true,
    .transition = ru_transition,
    .step = ru_step,
    .flush = ru_flush,
    .halt = ru_halt,
    .reset = ru_reset,
    .dismantle = uet_regions_detach,
    .constructor = 2,
    .visit_object = uet_visit_qp,
    .describe = uet_describe_qp,
    .oldest_send = uet_sends_oldest,
    .waits_for = uet_qp_waits_for,
};

static void ru_finalize(RuetObject *obj)
{
    UetQp *qp = container_of(obj, UetQp, qp.obj);

    if (obj->handle) {
        g_hash_table_remove(uet_card(obj->core)->qps, &qp->name);
    }
    uet_regions_detach(&qp->qp);
    ruet_qp_finalize(obj);
    uet_sends_finalize(qp);
    uet_receives_finalize(qp);
    g_tree_unref(qp->offers);
    ruet_object_put(qp->job_key);
}

static RuetStatus ru_choose_name(UetQp *qp, const UetQpArgs *args)
{
    bool chosen = args->flags & RUET_RU_CHOSEN_NUMBER;
    uint32_t number = chosen ? args->number : 0;
    UetJob *job = qp->job_key ? qp->job_key->job : NULL;
    RuetCore *core = qp->qp.obj.core;
    UetCard *card = uet_card(core);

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
        qp->name = ru_name(job ? job->id : 0, number);
        if (!g_hash_table_contains(card->qps, &qp->name)) {
            return RUET_OK;
        }
    } while (!chosen);
    return ruet_refuse(core, RUET_ERR_EXISTS, "RU number 0x%x: taken", number);
}

RuetStatus uet_qp_create(RuetContext *ctx, const UetQpArgs *args,
                         RuetObject **made)
{
    uint32_t flags = args->flags;
    RuetCore *core = ctx->obj.core;
    RuetStatus status;
    UetJobKey *key;
    RuetPort *port;
    RuetPd *pd;
    UetQp *qp;

    if (!ruet_check_bits(core, "flags", flags,
                         RUET_RU_CHOSEN_NUMBER | RUET_RU_ORDERED |
                             WITHOUT_RECV) ||
        !ruet_check_bits(core, "qp.flags", args->qp.flags, 0) ||
        !ruet_check_range(core, "qp.type", args->qp.type, RUET_QPT_RU,
                          RUET_QPT_RU)) {
        return RUET_ERR_UNSUPPORTED;
    }
    if (flags & WITHOUT_RECV && !args->qp.recv_ring.entries) {
        return ruet_refuse(core, RUET_ERR_INVALID,
                           "RU QP: flags 0x%x need a receive ring", flags);
    }
    port = ruet_port_lookup(core, args->qp.port);
    if (!port) {
        return RUET_ERR_INVALID;
    }
    pd = ruet_object_lookup(ctx, args->qp.pd, RUET_KIND_PD);
    status = pd ? uet_job_key_lookup(pd, args->job_key, &key) : RUET_ERR_HANDLE;
    if (status) {
        return status;
    }

    qp = ruet_qp_new(ctx, RUET_KIND_QP, &uet_ru_transport, pd);
    if (!qp) {
        return RUET_ERR_NO_RESOURCES;
    }
    qp->qp.obj.finalize = ru_finalize;
    qp->qp.port = port;
    qp->job_key = ruet_object_get(key);
    qp->src_id = args->src_id;
    qp->flags = flags & ~RUET_RU_CHOSEN_NUMBER;
    qp->offers = uet_offer_table_new();
    status = uet_sends_init(qp) && uet_receives_init(qp) ?
                 ru_choose_name(qp, args) :
                 RUET_ERR_NO_RESOURCES;
    if (!status) {
        status = ruet_qp_add_queues(&qp->qp, &args->qp);
    }
    if (status) {
        ruet_object_free(&qp->qp.obj);
        return status;
    }

    g_hash_table_insert(uet_card(core)->qps, &qp->name, qp);
    ruet_object_finish(&qp->qp.obj, RUET_OK, made);
    ruet_qp_set_state(&qp->qp, RUET_QPS_RTS);
    return RUET_OK;
}
