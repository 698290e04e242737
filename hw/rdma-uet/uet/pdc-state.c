/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Saved state: PDCs with their messages, and the rest of a card's UET state */
#include "qemu/osdep.h"
#include "initiator.h"
#include "request.h"
#include "state.h"

#define MAX_ANSWER_SIZE (32 + 20 + UET_ACK_DATA)

/* The sender counts its packets, as it visits their slots. */
static void pdc_visit_progress(RuetStream *s, UetMessage *message)
{
    UetProgress *progress = &message->progress;

    VISIT(s, 16, progress->id);
    VISIT(s, 32, progress->first_psn);
    VISIT_RANGE(s, 32, progress->offset, 0, uet_request_span(message));
    VISIT_RANGE(s, 32, progress->reads, 0, UET_WINDOW);
    VISIT_BOOL(s, progress->no_receive);
    VISIT(s, 8, progress->status);
    if (s->version >= 2) {
        VISIT_BOOL(s, progress->answered);
        VISIT_BOOL(s, progress->deferred);
        VISIT_BOOL(s, progress->shortened);
        VISIT(s, 8, progress->code);
    }
    uet_visit_fragments(s, &progress->held);
}

static void pdc_visit_message(RuetStream *s, UetInitiator *in,
                              UetMessageList *list, UetMessage *message,
                              GHashTable *open)
{
    uint32_t index = message ? message->send.index : 0;
    bool trial = message && message == in->trial;
    bool current = message && message == in->current;

    VISIT(s, 32, index);
    if (!message) {
        message = uet_stream_take_message(s, in->qp, index);
        if (!message) {
            return;
        }
        QTAILQ_INSERT_TAIL(list, message, link);
        in->qp->fetches += uet_message_is_fetch(message);
    }
    if (VISIT_RANGE(s, 8, trial, 0, !in->trial && list != &in->deferred)) {
        in->trial = message;
    }
    if (list != &in->open) {
        return;
    }

    if (VISIT_RANGE(s, 8, current, 0, !in->current)) {
        in->current = message;
    }
    pdc_visit_progress(s, message);
    if (s->loading) {
        in->reads += message->progress.reads;
        g_hash_table_insert(open, GUINT_TO_POINTER(index), message);
    }
}

static void pdc_visit_list(RuetStream *s, UetInitiator *in,
                           UetMessageList *list, GHashTable *open)
{
    UetMessage *message;
    uint32_t count = 0;

    QTAILQ_FOREACH(message, list, link) {
        count++;
    }
    VISIT(s, 32, count);
    QTAILQ_FOREACH(message, list, link) {
        pdc_visit_message(s, in, list, message, open);
    }
    for (; count && ruet_stream_restoring(s); count--) {
        pdc_visit_message(s, in, list, NULL, open);
    }
}

static void pdc_visit_initiator(RuetStream *s, UetInitiator *in,
                                GHashTable *open)
{
    pdc_visit_list(s, in, &in->open, open);
    pdc_visit_list(s, in, &in->queued, open);
    pdc_visit_list(s, in, &in->deferred, open);
    VISIT(s, 16, in->next_id);
    VISIT(s, 8, in->generation);
    if (s->version >= 2) {
        VISIT(s, 8, in->next_generation);
    } else {
        in->next_generation = in->generation;
    }
    VISIT_BOOL(s, in->peer_not_ready);
    ruet_visit_amount(s, &in->backoff_ns);
    ruet_visit_timer(s, &in->retry, uet_initiator_retry);
    ruet_stream_require(
        s, !ruet_timer_pending(&in->retry) || !QTAILQ_EMPTY(&in->deferred),
        "it is to retry, but has deferred nothing");
}

/* What a PDC is entered in the card's tables by. */
typedef struct Identity {
    UetRoute route;
    UetKey key; /* the fields that the route does not give */
    RuetQp *qp; /* an initiator's, unless it is closing */
    uint32_t job;
    uint16_t id;
    UetMode mode;
} Identity;

static void pdc_visit_identity(RuetStream *s, Identity *who)
{
    VISIT_RANGE(s, 16, who->id, 1, UINT16_MAX);
    ruet_stream_subject(s, "PDC", who->id);
    uet_visit_route(s, &who->route);
    VISIT(s, 32, who->job);
    QEMU_BUILD_BUG_ON(UET_MODE_ROD != 1 || UET_MODE_RUDI != 2);
    VISIT_RANGE(s, 8, who->mode, UET_MODE_RUD, UET_MODE_RUDI);
    if (!VISIT_BOOL(s, who->key.initiator)) {
        VISIT(s, 16, who->key.source);
        VISIT(s, 32, who->key.destination);
        return;
    }

    who->qp = ruet_visit_object(s, who->qp, RUET_KIND_QP, true);
    if (who->qp) {
        VISIT(s, 32, who->key.destination);
        VISIT(s, 8, who->key.traffic_class);
        ruet_stream_require(s,
                            who->qp->type == RUET_QPT_RU &&
                                who->qp->port == who->route.path.port &&
                                !uet_qp(who->qp)->halted,
                            "its QP is not a live RU QP of its port");
    }
}

static UetKey pdc_key_of(const Identity *who)
{
    UetKey key = uet_route_key(&who->route);

    key.initiator = who->key.initiator;
    key.source = who->qp ? who->qp->obj.handle : who->key.source;
    key.destination = who->key.destination;
    if (key.initiator) {
        memcpy(key.remote_mac, who->route.path.remote.mac,
               sizeof(key.remote_mac));
        key.traffic_class = who->key.traffic_class;
        key.job = who->job;
        key.mode = who->mode;
    }
    return key;
}

static UetPdc *pdc_restore(RuetStream *s, const Identity *who)
{
    UetCard *card = uet_card(s->core);
    UetKey key = pdc_key_of(who);
    uint32_t *count = key.initiator ? &card->initiators : &card->targets;
    void *id = GUINT_TO_POINTER(who->id);
    UetPdc *pdc;

    ruet_stream_require(s, who->mode != UET_MODE_RUDI || who->qp,
                        "it is for RUDI, but has no QP");
    ruet_stream_require(s, *count < UET_MAX_PDCS, "there are too many");
    if (!ruet_stream_require(
            s,
            !g_hash_table_contains(card->pdcs_by_id, id) &&
                !g_hash_table_contains(card->pdcs_by_key, &key) &&
                !g_hash_table_contains(card->closed, &key),
            "its id or its ends are another's")) {
        return NULL;
    }

    (*count)++;
    pdc = uet_pdc_new(&key, &who->route, who->job, who->mode);
    pdc->id = who->id;
    g_hash_table_insert(card->pdcs_by_id, id, pdc);
    if (who->qp) {
        uet_initiator_init(pdc, uet_qp(who->qp));
    } else if (pdc->initiator) {
        pdc->closing = true;
        QTAILQ_INIT(&pdc->messages.queued);
        QTAILQ_INIT(&pdc->messages.open);
        QTAILQ_INIT(&pdc->messages.deferred);
        g_hash_table_remove(card->pdcs_by_key, &key);
    }
    uet_fep_wake(pdc);
    return pdc;
}

/* A peer stands with its first PDC.  @peers has those that have been seen. */
static void pdc_visit(RuetStream *s, UetPdc *pdc, GHashTable *peers)
{
    g_autoptr(GHashTable) open = g_hash_table_new(NULL, NULL);
    Identity who = { 0 };

    if (pdc) {
        who = (Identity){
            .route = pdc->route,
            .key = pdc->key,
            .qp = pdc->messages.qp ? &pdc->messages.qp->qp : NULL,
            .job = pdc->job,
            .id = pdc->id,
            .mode = pdc->mode,
        };
    }
    pdc_visit_identity(s, &who);
    if (ruet_stream_restoring(s)) {
        pdc = pdc_restore(s, &who);
    }
    if (!pdc) {
        return;
    }

    if (g_hash_table_add(peers, pdc->peer)) {
        uet_visit_peer(s, pdc->peer);
    }
    VISIT(s, 32, pdc->start_psn);
    VISIT(s, 16, pdc->remote_id);
    VISIT(s, 16, pdc->entropy);
    VISIT_BOOL(s, pdc->close_wanted);
    ruet_visit_past(s, &pdc->active_at);
    ruet_visit_timer(s, &pdc->lifetime, uet_pdc_expire);
    if (pdc->messages.qp) {
        pdc_visit_initiator(s, &pdc->messages, open);
    } else if (!pdc->initiator) {
        ruet_stream_require(s, ruet_timer_pending(&pdc->lifetime),
                            "it would never close");
        VISIT_BOOL(s, pdc->closing);
        uet_visit_target(s, pdc);
    } else if (s->version >= 2) {
        VISIT_BOOL(s, pdc->draining);
    }
    uet_visit_sender(s, pdc, open);
    uet_visit_receiver(s, pdc);
}

static void pdc_visit_all(RuetStream *s, UetCard *card)
{
    g_autoptr(GList) pdcs = uet_pdcs_sorted(card);
    g_autoptr(GHashTable) peers = g_hash_table_new(NULL, NULL);
    uint32_t count = g_list_length(pdcs);

    ruet_stream_subject(s, "PDCs", 0);
    VISIT_RANGE(s, 32, count, 0,
                s->core->state == RUET_DEVICE_RESET ? 0 : 2 * UET_MAX_PDCS);
    for (uint32_t i = 0; i < count && ruet_stream_ok(s); i++) {
        pdc_visit(s, s->loading ? NULL : pdcs->data, peers);
        pdcs = g_list_delete_link(pdcs, pdcs);
    }
}

static bool pdc_can_idle(const UetPdc *pdc)
{
    const UetInitiator *in = &pdc->messages;

    return in->qp && !QTAILQ_IN_USE(pdc, idle) && QTAILQ_EMPTY(&in->queued) &&
           QTAILQ_EMPTY(&in->open) && QTAILQ_EMPTY(&in->deferred);
}

/* Their ids, the longest idle first, and then 0. */
static void pdc_visit_idle(RuetStream *s, UetCard *card)
{
    uint16_t id = 0;
    UetPdc *pdc;

    ruet_stream_subject(s, "idle PDCs", 0);
    QTAILQ_FOREACH(pdc, &card->idle, idle) {
        VISIT(s, 16, pdc->id);
    }
    while (VISIT(s, 16, id)) {
        pdc = g_hash_table_lookup(card->pdcs_by_id, GUINT_TO_POINTER(id));
        if (pdc && pdc_can_idle(pdc)) {
            QTAILQ_INSERT_TAIL(&card->idle, pdc, idle);
        } else {
            ruet_stream_fail(s, "0x%x is not one", id);
        }
    }
}

static void pdc_visit_closed_key(RuetStream *s, UetCard *card, UetKey *key)
{
    VISIT_BYTES(s, key->local);
    VISIT_BYTES(s, key->remote);
    VISIT(s, 16, key->vlan);
    VISIT(s, 8, key->port);
    VISIT(s, 8, key->encapsulation);
    VISIT(s, 16, key->source);
    VISIT(s, 32, key->destination);
    if (s->loading &&
        ruet_stream_require(s, !g_hash_table_contains(card->closed, key),
                            "one stands twice")) {
        uet_pdc_remember_closed(card, key);
    }
}

/* Without these a late SYN packet would run a second time. */
static void pdc_visit_closed(RuetStream *s, UetCard *card)
{
    uint32_t count = card->closed_order.length;

    ruet_stream_subject(s, "closed PDCs", 0);
    VISIT(s, 32, count);
    for (GList *item = card->closed_order.head; item; item = item->next) {
        pdc_visit_closed_key(s, card, item->data);
    }
    for (; count && ruet_stream_restoring(s); count--) {
        pdc_visit_closed_key(s, card, &(UetKey){ 0 });
    }
}

static bool pdc_is_answer(const UetPacket *packet)
{
    const UetPds *pds = &packet->pds;

    return (pds->type == UET_ACK_CC || pds->type == UET_NACK) &&
           !uet_has_request(pds) && packet->length <= UET_ACK_DATA;
}

/* The packet is stored as it will be on the wire. */
static void pdc_visit_answer(RuetStream *s, RuetPort *port, UetAnswer *answer)
{
    UetPacket *packet = &answer->packet;
    uint8_t bytes[MAX_ANSWER_SIZE] = { 0 };
    size_t size = 0;

    if (!s->loading) {
        size = uet_packet_header_size(packet);
        uet_packet_write_headers(packet, bytes);
        memcpy(bytes + size, answer->data, packet->length);
        size += packet->length;
    }
    uet_visit_route(s, &answer->route);
    VISIT(s, 32, answer->job);
    VISIT(s, 16, answer->entropy);
    ruet_visit_bytes(s, bytes, VISIT_RANGE(s, 8, size, 0, sizeof(bytes)));
    if (s->loading &&
        ruet_stream_require(s,
                            answer->route.path.port == port &&
                                uet_packet_parse(packet, bytes, size) &&
                                pdc_is_answer(packet),
                            "one is no ACK or NACK of the port")) {
        uet_fep_queue(&answer->route, packet, answer->entropy, answer->job);
    }
}

/* RUDI responses are left out, since their requests may simply run again. */
static void pdc_visit_answers(RuetStream *s, RuetPort *port)
{
    g_autoptr(GPtrArray) kept = g_ptr_array_new();
    UetFep *fep = uet_fep(port);
    uint32_t count;

    for (uint32_t i = 0; i < fep->answer_count; i++) {
        UetAnswer *answer =
            &fep->answers[(fep->first_answer + i) % UET_MAX_ANSWERS];

        if (pdc_is_answer(&answer->packet)) {
            g_ptr_array_add(kept, answer);
        }
    }
    count = kept->len;
    ruet_stream_subject(s, "answers of port", port->number);
    VISIT_RANGE(s, 16, count, 0,
                s->core->state == RUET_DEVICE_RESET ? 0 : UET_MAX_ANSWERS);
    for (uint32_t i = 0; i < count && ruet_stream_ok(s); i++) {
        pdc_visit_answer(s, port,
                         s->loading ? &(UetAnswer){ 0 } : kept->pdata[i]);
    }
}

void uet_visit_properties(RuetStream *s)
{
    const RuetUetConfig *config = uet_config(s->core);

    ruet_visit_property(s, "uet-payload-size", config->payload_size);
    ruet_visit_property(s, "uet-udp-port", config->udp_port);
    ruet_visit_property(s, "uet-ip-protocol", config->ip_protocol);
    ruet_visit_property(s, "uet-crc", config->crc);
    if (s->loading) {
        uet_load_begin(s);
    }
}

void uet_visit_card(RuetStream *s)
{
    UetCard *card = uet_card(s->core);

    ruet_stream_subject(s, "UET numbering", 0);
    VISIT(s, 32, card->next_qp_number);
    VISIT(s, 16, card->next_pdc_id);
    if (s->version >= 2) {
        VISIT(s, 32, card->next_token);
    }
    pdc_visit_closed(s, card);
    pdc_visit_all(s, card);
    pdc_visit_idle(s, card);
    for (unsigned i = 0; i < s->core->config.ports; i++) {
        pdc_visit_answers(s, &s->core->ports[i]);
    }
    if (s->loading) {
        uet_load_end(s);
    }
}
