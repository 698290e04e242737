/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The table of PDCs, and the life of each */
#include "qemu/osdep.h"
#include "hw/rdma-uet/core/names.h"
#include "hw/rdma-uet/core/crc.h"
#include "connectionless.h"
#include "initiator.h"
#include "read.h"
#include "target.h"
#include "hw/rdma-uet/trace.h"

#define MIN_MAX_TIMEOUT_MS 20
#define MAX_CLOSED         16384

int64_t uet_max_timeout(const RuetCore *core)
{
    return (int64_t)MAX(core->config.ack_timeout_floor_ms, MIN_MAX_TIMEOUT_MS) *
           SCALE_MS;
}

/* As long as an RC QP with all seven retries waits. */
int64_t uet_give_up_ns(const RuetCore *core)
{
    return 8 * uet_max_timeout(core);
}

/* A target outlasts any initiator that is still trying. */
static int64_t pdc_idle_limit(const UetPdc *pdc)
{
    const RuetCore *core = pdc->port->core;

    return pdc->initiator ? uet_give_up_ns(core) / 4 : uet_give_up_ns(core) * 4;
}

void uet_pdc_count(UetPdc *pdc, enum ruet_stat stat)
{
    UetQp *qp = pdc->messages.qp;

    uet_count(pdc->port, qp ? &qp->qp : NULL, pdc->job, stat, 1);
}

static guint pdc_key_hash(gconstpointer key)
{
    return ruet_crc32c(key, sizeof(UetKey));
}

static gboolean pdc_key_equal(gconstpointer a, gconstpointer b)
{
    return !memcmp(a, b, sizeof(UetKey));
}

UetKey uet_route_key(const UetRoute *route)
{
    UetKey key = {
        .vlan = route->path.vlan,
        .port = route->path.port->number,
        .encapsulation = route->encapsulation,
    };

    memcpy(key.local, route->path.local.gid, sizeof(key.local));
    memcpy(key.remote, route->path.remote.gid, sizeof(key.remote));
    return key;
}

void uet_pdc_expire(RuetTimer *timer)
{
    UetPdc *pdc = container_of(timer, UetPdc, lifetime);
    RuetCore *core = pdc->port->core;
    int64_t left = pdc->active_at + pdc_idle_limit(pdc) - ruet_now(core);

    if (pdc->initiator && !QTAILQ_IN_USE(pdc, idle)) {
        return;
    }
    if (left > 0) {
        ruet_timer_start(core, timer, left, uet_pdc_expire);
    } else if (pdc->initiator) {
        uet_pdc_close(pdc);
    } else if (!ruet_peer_extend_timeout(pdc->port, uet_pdc_mac(pdc), timer)) {
        uet_pdc_free(pdc);
    }
}

static void pdc_start_lifetime(UetPdc *pdc)
{
    pdc->active_at = ruet_now(pdc->port->core);
    if (!ruet_timer_pending(&pdc->lifetime)) {
        ruet_timer_start(pdc->port->core, &pdc->lifetime, pdc_idle_limit(pdc),
                         uet_pdc_expire);
    }
}

/* Ids go round, so that stale packets rarely meet a new owner. */
static void pdc_begin(UetPdc *pdc, uint32_t start_psn)
{
    RuetCore *core = pdc->port->core;
    UetCard *card = uet_card(core);

    if (!card->next_pdc_id) {
        card->next_pdc_id = uet_random(core);
    }
    do {
        pdc->id = card->next_pdc_id++;
    } while (!pdc->id || g_hash_table_contains(card->pdcs_by_id,
                                               GUINT_TO_POINTER(pdc->id)));
    g_hash_table_insert(card->pdcs_by_id, GUINT_TO_POINTER(pdc->id), pdc);

    pdc->start_psn = start_psn;
    pdc->entropy = uet_random(core);
    uet_sender_restart(pdc, start_psn);
    uet_receiver_restart(pdc);
    trace_rdma_uet_pdc_open(pdc->id, pdc->initiator, pdc->mode, start_psn);
    uet_pdc_count(pdc, RUET_STAT_UET_PDCS_OPENED);
}

static void pdc_end(UetPdc *pdc)
{
    trace_rdma_uet_pdc_close(pdc->id);
    uet_pdc_count(pdc, RUET_STAT_UET_PDCS_CLOSED);
    g_hash_table_remove(uet_card(pdc->port->core)->pdcs_by_id,
                        GUINT_TO_POINTER(pdc->id));
}

UetPdc *uet_pdc_new(const UetKey *key, const UetRoute *route, uint32_t job,
                    UetMode mode)
{
    RuetCore *core = route->path.port->core;
    UetPdc *pdc = g_new0(UetPdc, 1);

    pdc->key = *key;
    pdc->port = route->path.port;
    pdc->route = *route;
    pdc->route.path.traffic_class &= ~RUET_ECN_MASK;
    pdc->job = job;
    pdc->initiator = key->initiator;
    pdc->mode = mode;
    uet_peer_get(pdc);
    g_hash_table_insert(uet_card(core)->pdcs_by_key, &pdc->key, pdc);
    return pdc;
}

static void pdc_wake_wanting(UetCard *card)
{
    UetQp *qp;

    while ((qp = QTAILQ_FIRST(&card->wanting))) {
        QTAILQ_REMOVE(&card->wanting, qp, wanting);
        ruet_qp_wake(&qp->qp);
    }
}

static void pdc_leave_idle(UetPdc *pdc)
{
    if (QTAILQ_IN_USE(pdc, idle)) {
        QTAILQ_REMOVE(&uet_card(pdc->port->core)->idle, pdc, idle);
    }
}

UetPdc *uet_pdc_get(UetQp *qp, const UetAddress *to, uint32_t job, UetMode mode)
{
    RuetCore *core = qp->qp.obj.core;
    UetKey key = uet_route_key(&to->route);
    UetCard *card = uet_card(core);
    UetPdc *pdc;

    memcpy(key.remote_mac, to->route.path.remote.mac, sizeof(key.remote_mac));
    key.traffic_class = to->route.path.traffic_class;
    key.initiator = true;
    key.source = qp->qp.obj.handle;
    key.destination = to->qpn;
    key.job = job;
    key.mode = mode;
    pdc = g_hash_table_lookup(card->pdcs_by_key, &key);
    if (pdc) {
        pdc_leave_idle(pdc);
        return pdc;
    }

    if (card->initiators == UET_MAX_PDCS) {
        if (!QTAILQ_IN_USE(qp, wanting)) {
            QTAILQ_INSERT_TAIL(&card->wanting, qp, wanting);
            if (!QTAILQ_EMPTY(&card->idle)) {
                uet_pdc_close(QTAILQ_FIRST(&card->idle));
            }
        }
        return NULL;
    }
    card->initiators++;
    pdc = uet_pdc_new(&key, &to->route, job, mode);
    uet_initiator_init(pdc, qp);
    pdc_begin(pdc, uet_random(core));
    return pdc;
}

static bool pdc_may_open(const UetArrival *arrival)
{
    const UetPds *pds = &arrival->packet.pds;

    return !arrival->trimmed &&
           (pds->type != UET_CONTROL || pds->next == UET_CONTROL_NOOP ||
            pds->next == UET_CONTROL_NEGOTIATION);
}

/*
 * Start_PSN is part of the key, so an initiator that has restarted gets a new
 * PDC, and a late SYN packet of a closed one does not run a second time.
 */
static UetPdc *pdc_accept_syn(const UetArrival *arrival, UetNack *refusal)
{
    const UetPacket *packet = &arrival->packet;
    UetCard *card = uet_card(arrival->back.path.port->core);
    UetKey key = uet_route_key(&arrival->back);
    UetPdc *pdc;

    key.source = packet->pds.source;
    key.destination = packet->pds.psn - packet->pds.destination;
    pdc = g_hash_table_lookup(card->pdcs_by_key, &key);
    if (pdc) {
        return pdc;
    }
    if (!key.source || g_hash_table_contains(card->closed, &key)) {
        *refusal = UET_NACK_INVALID_SYN;
        return NULL;
    }
    if (!pdc_may_open(arrival)) {
        /* A packet that is asked about may have been the one to open it. */
        if (packet->pds.next == UET_CONTROL_ACK_REQUEST) {
            *refusal = UET_NACK_NOT_RECEIVED;
        }
        return NULL;
    }
    if (card->targets == UET_MAX_PDCS) {
        *refusal = UET_NACK_NO_PDC;
        return NULL;
    }

    card->targets++;
    pdc = uet_pdc_new(&key, &arrival->back,
                      uet_has_request(&packet->pds) ? packet->ses.job :
                                                      UET_NO_JOB,
                      uet_is_rod(&packet->pds) ? UET_MODE_ROD : UET_MODE_RUD);
    pdc->remote_id = key.source;
    pdc_begin(pdc, key.destination);
    pdc_start_lifetime(pdc);
    return pdc;
}

static bool pdc_comes_from_peer(const UetPdc *pdc, const UetArrival *arrival)
{
    const UetPds *pds = &arrival->packet.pds;
    UetKey ours = uet_route_key(&pdc->route);
    UetKey theirs = uet_route_key(&arrival->back);

    /* A NACK may come from a peer that has no PDC. */
    return pdc_key_equal(&ours, &theirs) &&
           (pdc->mode == UET_MODE_RUDI) == uet_is_rudi_answer(pds) &&
           (uet_is_nack(pds) || uet_is_rudi_answer(pds) ||
            (pds->source &&
             (!pdc->remote_id || pdc->remote_id == pds->source)));
}

UetPdc *uet_pdc_demultiplex(const UetArrival *arrival, UetNack *refusal)
{
    const UetPds *pds = &arrival->packet.pds;
    RuetCore *core = arrival->back.path.port->core;
    uint16_t id = pds->destination;
    UetPdc *pdc;

    *refusal = UET_NACK_INVALID_PDC;
    if (uet_is_rudi_answer(pds)) {
        id = pds->psn >> UET_RUDI_PSN_BITS;
    } else if (!uet_has_pdc(pds)) {
        return NULL;
    }
    if (uet_has_pdc(pds) && !uet_is_ack(pds) && !uet_is_nack(pds) &&
        pds->flags & UET_PDS_SYN) {
        pdc = pdc_accept_syn(arrival, refusal);
    } else {
        pdc = g_hash_table_lookup(uet_card(core)->pdcs_by_id,
                                  GUINT_TO_POINTER(id));
        if (pdc && !pdc_comes_from_peer(pdc, arrival)) {
            *refusal = UET_NACK_PDC_MISMATCH;
            return NULL;
        }
    }
    if (pdc && !pdc->initiator) {
        pdc->active_at = ruet_now(core);
    }
    return pdc;
}

void uet_pdc_rest(UetPdc *pdc)
{
    UetCard *card = uet_card(pdc->port->core);

    if (pdc->close_wanted || !QTAILQ_EMPTY(&card->wanting)) {
        uet_pdc_close(pdc);
    } else if (!QTAILQ_IN_USE(pdc, idle)) {
        QTAILQ_INSERT_TAIL(&card->idle, pdc, idle);
        pdc_start_lifetime(pdc);
    }
}

/* From here on, the QP's requests go to a new PDC. */
static void pdc_withdraw(UetPdc *pdc)
{
    if (!pdc->closing) {
        pdc->closing = true;
        pdc_leave_idle(pdc);
        uet_initiator_finalize(pdc);
        g_hash_table_remove(uet_card(pdc->port->core)->pdcs_by_key, &pdc->key);
    }
}

void uet_pdc_close(UetPdc *pdc)
{
    if (pdc->mode == UET_MODE_RUDI) {
        uet_pdc_free(pdc);
        return;
    }
    pdc_withdraw(pdc);
    uet_sender_abandon(pdc);
    pdc->draining = true;
    uet_fep_wake(pdc);
}

void uet_pdc_fail(UetPdc *pdc, RuetWcStatus status, const char *reason)
{
    char peer[RUET_GID_TEXT];

    trace_rdma_uet_pdc_fail(pdc->id, status);
    if (!pdc->closing) {
        ruet_gid_text(pdc->route.path.remote.gid, peer);
        if (pdc->initiator) {
            ruet_failure(pdc->port->core,
                         "PDC 0x%x from QP 0x%x to %s fails with %s: %s",
                         pdc->id, pdc->key.source, peer,
                         ruet_wc_status_name(status), reason);
        } else {
            ruet_failure(pdc->port->core, "PDC 0x%x from %s fails: %s", pdc->id,
                         peer, reason);
        }
        uet_pdc_count(pdc, RUET_STAT_UET_PDC_FAILURES);
    }
    uet_reads_abort(pdc);
    uet_sender_restart(pdc, pdc->sender.sent);
    if (pdc->initiator) {
        uet_initiator_abort(pdc, status);
        uet_pdc_free(pdc);
    } else {
        /* It stays, lest the initiator take its requests for not yet run. */
        pdc->closing = true;
        uet_target_abort(pdc);
    }
}

/*
 * The first PSN from which nothing can have run.  If the only copy of @psn met
 * no PDC, so did later packets, unless one is known to have overtaken it.
 */
static uint32_t pdc_first_untouched(UetPdc *pdc, uint32_t psn)
{
    uint32_t sent = pdc->sender.sent;

    for (uint32_t i = psn; i != sent; i++) {
        if (uet_slot(pdc, i)->tries > 1 || uet_slot(pdc, i)->arrived) {
            return sent;
        }
    }
    return psn;
}

void uet_pdc_forgotten(UetPdc *pdc, uint32_t psn)
{
    if (!pdc->initiator || pdc->closing || !pdc->remote_id) {
        uet_pdc_fail(pdc, RUET_WC_RETRY_EXC_ERR, "the peer does not know it");
        return;
    }
    uet_initiator_rewind(pdc, pdc_first_untouched(pdc, psn));
    pdc_end(pdc);
    pdc->remote_id = 0;
    pdc->messages.generation = pdc->messages.next_generation = 0;
    pdc_begin(pdc, uet_random(pdc->port->core));
    uet_initiator_resume(pdc);
}

void uet_pdc_remember_closed(UetCard *card, const UetKey *key)
{
    UetKey *copy = g_memdup2(key, sizeof(*key));

    if (card->closed_order.length == MAX_CLOSED) {
        g_hash_table_remove(card->closed,
                            g_queue_pop_head(&card->closed_order));
    }
    g_hash_table_add(card->closed, copy);
    g_queue_push_tail(&card->closed_order, copy);
}

void uet_pdc_free(UetPdc *pdc)
{
    RuetCore *core = pdc->port->core;
    UetCard *card = uet_card(core);

    pdc_end(pdc);
    if (pdc->initiator) {
        pdc_withdraw(pdc);
        card->initiators--;
        pdc_wake_wanting(card);
    } else {
        uet_reads_abort(pdc);
        uet_target_abort(pdc);
        g_hash_table_remove(card->pdcs_by_key, &pdc->key);
        uet_pdc_remember_closed(card, &pdc->key);
        card->targets--;
    }
    uet_sender_restart(pdc, 0);
    uet_receiver_restart(pdc);
    ruet_timer_stop(core, &pdc->lifetime);
    uet_peer_put(pdc);
    uet_fep_forget(pdc);
    g_free(pdc->sender.slots);
    g_free(pdc);
}

void uet_pdcs_init(UetCard *card)
{
    card->pdcs_by_id = g_hash_table_new(NULL, NULL);
    card->pdcs_by_key = g_hash_table_new(pdc_key_hash, pdc_key_equal);
    card->peers = g_hash_table_new(pdc_key_hash, pdc_key_equal);
    card->closed =
        g_hash_table_new_full(pdc_key_hash, pdc_key_equal, g_free, NULL);
    QTAILQ_INIT(&card->idle);
    QTAILQ_INIT(&card->wanting);
}

static gint pdc_compare_ids(gconstpointer a, gconstpointer b, gpointer unused)
{
    return ((const UetPdc *)a)->id - ((const UetPdc *)b)->id;
}

GList *uet_pdcs_sorted(UetCard *card)
{
    return g_list_sort_with_data(g_hash_table_get_values(card->pdcs_by_id),
                                 pdc_compare_ids, NULL);
}

/* Closed PDCs are remembered, since their packets may still be on the wire. */
void uet_pdcs_reset(UetCard *card)
{
    g_list_free_full(g_hash_table_get_values(card->pdcs_by_id),
                     (GDestroyNotify)uet_pdc_free);
}

void uet_pdcs_finalize(UetCard *card)
{
    g_queue_clear(&card->closed_order);
    g_hash_table_destroy(card->closed);
    g_hash_table_destroy(card->peers);
    g_hash_table_destroy(card->pdcs_by_key);
    g_hash_table_destroy(card->pdcs_by_id);
}
