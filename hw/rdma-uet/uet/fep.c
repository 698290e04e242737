/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A card's ports as fabric endpoints (FEPs) */
#include "qemu/osdep.h"
#include "qemu/xxhash.h"
#include "hw/rdma-uet/core/frame.h"
#include "hw/rdma-uet/core/stats.h"
#include "connectionless.h"
#include "read.h"
#include "hw/rdma-uet/trace.h"

/* The clock tells apart the lives of a card whose seed is fixed. */
uint32_t uet_random(RuetCore *core)
{
    return qemu_xxhash6(uet_card(core)->draws++, ruet_now(core),
                        uet_config(core)->seed,
                        ldl_be_p(core->config.mac[0] + 2));
}

static void fep_credit_job(RuetPort *port, uint32_t id, enum ruet_stat stat,
                           uint64_t n)
{
    UetJob *job = uet_job_find(port, id);

    if (job) {
        job->stats[stat] += n;
    }
}

void uet_count(RuetPort *port, RuetQp *qp, uint32_t job, enum ruet_stat stat,
               uint64_t n)
{
    ruet_count(port, qp, stat, n);
    fep_credit_job(port, job, stat, n);
}

void uet_drop(RuetPort *port, RuetQp *qp, uint32_t job, enum ruet_stat cause)
{
    ruet_drop(port, qp, cause);
    fep_credit_job(port, job, cause, 1);
}

void uet_fep_wake(UetPdc *pdc)
{
    UetFep *fep = uet_fep(pdc->port);

    if (!QTAILQ_IN_USE(pdc, ready)) {
        QTAILQ_INSERT_TAIL(&fep->ready, pdc, ready);
    }
    ruet_task_wake(fep->port->core, &fep->task);
}

void uet_fep_forget(UetPdc *pdc)
{
    UetFep *fep = uet_fep(pdc->port);

    if (QTAILQ_IN_USE(pdc, ready)) {
        QTAILQ_REMOVE(pdc->held ? &fep->held : &fep->ready, pdc, ready);
    }
    pdc->held = false;
}

/* An ACK that says only how far everything has arrived. */
static bool fep_is_plain_ack(const UetPds *pds)
{
    return uet_is_ack(pds) && !pds->flags && !pds->offset && !pds->sack;
}

/* In a batch of packets, each such ACK says all that the one before did. */
static bool fep_replaces_last(const UetFep *fep, const UetPds *pds)
{
    unsigned last = fep->first_answer + fep->answer_count - 1;
    const UetPds *old = &fep->answers[last % UET_MAX_ANSWERS].packet.pds;

    return fep->answer_count && fep_is_plain_ack(old) &&
           fep_is_plain_ack(pds) && old->source == pds->source &&
           old->destination == pds->destination;
}

UetAnswer *uet_fep_queue(const UetRoute *route, const UetPacket *packet,
                         uint16_t entropy, uint32_t job)
{
    UetFep *fep = uet_fep(route->path.port);
    UetAnswer *answer;

    if (fep->answer_count == UET_MAX_ANSWERS) {
        uet_drop(route->path.port, NULL, job, RUET_STAT_TX_DROP_UET_ANSWER);
        return NULL;
    }
    answer = &fep->answers[(fep->first_answer + fep->answer_count++) %
                           UET_MAX_ANSWERS];
    *answer = (UetAnswer){ *route, *packet, job, entropy };
    if (packet->length) {
        memcpy(answer->data, packet->payload, packet->length);
    }
    ruet_task_wake(fep->port->core, &fep->task);
    return answer;
}

void uet_fep_answer(const UetRoute *route, const UetPacket *packet,
                    uint16_t entropy, uint32_t job)
{
    UetFep *fep = uet_fep(route->path.port);

    fep->answer_count -= fep_replaces_last(fep, &packet->pds);
    uet_fep_queue(route, packet, entropy, job);
}

static uint32_t fep_job_of(const UetArrival *arrival, const UetPdc *pdc)
{
    if (uet_has_request(&arrival->packet.pds) && !arrival->trimmed) {
        return arrival->packet.ses.job;
    }
    return pdc ? pdc->job : UET_NO_JOB;
}

void uet_fep_nack(const UetArrival *arrival, const UetPdc *pdc, UetNack code)
{
    const UetPds *pds = &arrival->packet.pds;
    uint32_t job = fep_job_of(arrival, pdc);
    UetPacket nack = {
        .pds = {
            .type = UET_NACK,
            .flags = (pds->flags & UET_PDS_RETX) |
                     (uet_has_pdc(pds) ? 0 : UET_PDS_FOR_RUDI) |
                     (arrival->marked ? UET_PDS_MARKED : 0),
            .nack_code = code,
            .psn = pds->psn,
            .source = pdc ? pdc->id : 0,
            .destination = pds->source,
        },
    };

    if (pdc && code == UET_NACK_OUT_OF_ORDER) {
        nack.pds.payload = pdc->receiver.expected;
    }
    trace_rdma_uet_pds_nack(nack.pds.source, pds->psn, code);
    uet_count(arrival->back.path.port, NULL, job, RUET_STAT_UET_NACKS_SENT, 1);
    uet_fep_answer(&arrival->back, &nack, arrival->entropy, job);
}

void uet_fep_emit(const UetRoute *route, const UetPacket *packet,
                  uint16_t entropy, RuetQp *qp, uint32_t job)
{
    RuetPort *port = route->path.port;
    RuetCore *core = port->core;
    const UetPds *pds = &packet->pds;

    core->tx_length = uet_frame_finish(core->tx_frame, uet_config(core), route,
                                       packet, entropy);
    trace_rdma_uet_pds_send(pds->source, pds->type, pds->next, pds->flags,
                            pds->psn, packet->length);
    uet_count(port, qp, job, RUET_STAT_TX_UET_PACKETS, 1);
    uet_count(port, qp, job, RUET_STAT_TX_UET_BYTES, core->tx_length);
    ruet_credit(port, qp, RUET_STAT_TX_PACKETS, 1);
    ruet_credit(port, qp, RUET_STAT_TX_BYTES, core->tx_length);
}

static void fep_send_answer(UetFep *fep)
{
    UetAnswer *answer = &fep->answers[fep->first_answer];
    UetPacket *packet = &answer->packet;
    RuetCore *core = fep->port->core;
    UetRoute route = answer->route;

    fep->first_answer = (fep->first_answer + 1) % UET_MAX_ANSWERS;
    fep->answer_count--;
    if (packet->pds.type == UET_RUDI_RESPONSE &&
        packet->pds.next == UET_NEXT_DATA) {
        uet_read_build(&route, &answer->read, packet->ses.message_offset,
                       packet->ses.payload_length, &(RuetReadAhead){ 0 },
                       packet);
    } else {
        route = uet_control_route(uet_config(core), &route);
        memcpy(uet_frame_payload(core->tx_frame, &route, packet), answer->data,
               packet->length);
    }
    uet_fep_emit(&route, packet, answer->entropy, NULL, answer->job);
}

/* Each time that the wire has made room, the held PDCs try again. */
static void fep_release_held(UetFep *fep)
{
    uint32_t resumes = fep->port->backpressure.resumes;
    UetPdc *pdc;

    if (fep->resumes == resumes) {
        return;
    }
    fep->resumes = resumes;
    while ((pdc = QTAILQ_FIRST(&fep->held))) {
        uet_fep_forget(pdc);
        uet_fep_wake(pdc);
    }
}

static bool fep_answer_is_paused(const UetFep *fep)
{
    const UetRoute *route = &fep->answers[fep->first_answer].route;
    UetRoute control = uet_control_route(uet_config(fep->port->core), route);

    return ruet_port_paused(fep->port, ruet_path_priority(&control.path));
}

static bool fep_may_send(UetPdc *pdc)
{
    RuetPort *port = pdc->port;

    return ruet_peer_has_room(port, uet_pdc_mac(pdc)) &&
           (likely(!port->egress.paused) ||
            !ruet_port_paused(port, ruet_path_priority(&pdc->route.path)));
}

/* Answers go first, since they open windows.  PDCs then take turns. */
static bool fep_build_frame(UetFep *fep)
{
    UetPdc *pdc;

    if (fep->answer_count &&
        (likely(!fep->port->egress.paused) || !fep_answer_is_paused(fep))) {
        fep_send_answer(fep);
        return true;
    }
    fep_release_held(fep);
    pdc = QTAILQ_FIRST(&fep->ready);
    if (!pdc) {
        if (!QTAILQ_EMPTY(&fep->held) || fep->answer_count) {
            ruet_task_park(fep->port, &fep->task);
        }
        return false;
    }
    uet_fep_forget(pdc);
    if (!fep_may_send(pdc)) {
        pdc->held = true;
        QTAILQ_INSERT_TAIL(&fep->held, pdc, ready);
    } else if (uet_sender_step(pdc)) {
        uet_fep_wake(pdc);
    }
    return true;
}

static bool fep_step(RuetTask *task)
{
    UetFep *fep = container_of(task, UetFep, task);
    bool worked;

    if (fep->port->blocked) {
        ruet_task_park(fep->port, task);
        return false;
    }
    if (unlikely(fep->port->link.rate) && ruet_egress_hold(fep->port, task)) {
        return false;
    }
    worked = fep_build_frame(fep);
    ruet_port_transmit(fep->port, NULL);
    return worked;
}

void uet_fep_init(UetFep *fep, RuetPort *port)
{
    fep->task.step = fep_step;
    fep->port = port;
    QTAILQ_INIT(&fep->ready);
    QTAILQ_INIT(&fep->held);
}

/* Only a request is worth a NACK, and no CRC vouches for the header. */
static void fep_take_trimmed(RuetPort *port, const UetArrival *arrival,
                             const UetPdc *pdc)
{
    const UetPds *pds = &arrival->packet.pds;

    uet_count(port, NULL, fep_job_of(arrival, pdc), RUET_STAT_RX_UET_TRIMMED,
              1);
    if (pds->type <= UET_RUDI || pds->type >= UET_RUD_CC) {
        uet_fep_nack(arrival, pdc, arrival->trimmed);
    }
}

static void fep_dispatch(RuetPort *port, const UetArrival *arrival)
{
    const UetPds *pds = &arrival->packet.pds;
    UetNack refusal;
    UetPdc *pdc = uet_pdc_demultiplex(arrival, &refusal);
    uint32_t job = fep_job_of(arrival, pdc);
    bool answer =
        uet_is_ack(pds) || uet_is_nack(pds) || pds->type == UET_RUDI_RESPONSE;

    trace_rdma_uet_pds_receive(pdc ? pdc->id : 0, pds->type, pds->next,
                               pds->flags, pds->psn, arrival->packet.length);
    uet_count(port, NULL, job, RUET_STAT_RX_UET_PACKETS, 1);
    uet_count(port, NULL, job, RUET_STAT_RX_UET_BYTES, arrival->frame_length);

    if (arrival->trimmed) {
        fep_take_trimmed(port, arrival, pdc);
    } else if (pds->type == UET_RUDI || pds->type == UET_UUD) {
        uet_connectionless_request(arrival);
    } else if (!pdc) {
        uet_drop(port, NULL, job,
                 refusal == UET_NACK_NO_PDC ? RUET_STAT_RX_DROP_UET_LIMIT :
                                              RUET_STAT_RX_DROP_NO_PDC);
        if (!answer) {
            uet_fep_nack(arrival, NULL, refusal);
        }
    } else if (pdc->mode == UET_MODE_RUDI) {
        uet_rudi_answered(pdc, &arrival->packet);
    } else if (uet_is_ack(pds)) {
        uet_sender_ack(pdc, &arrival->packet);
    } else if (answer) {
        uet_sender_nack(pdc, pds);
    } else {
        pdc->job = pdc->initiator ? pdc->job : job;
        uet_receiver_take(pdc, arrival);
    }
}

bool uet_fep_receive(RuetPort *port, const RuetFrame *frame)
{
    const RuetUetConfig *config = uet_config(port->core);
    enum ruet_stat cause;
    UetArrival arrival;
    RuetGid *gid;

    gid = uet_frame_is_uet(config, frame) ? ruet_gid_match(port, frame) : NULL;
    if (!gid) {
        return false;
    }
    if (!uet_frame_parse(&arrival, config, gid, frame, &cause)) {
        ruet_drop(port, NULL, cause);
    } else {
        fep_dispatch(port, &arrival);
    }
    return true;
}
