/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Saved state: deferrable and rendezvous sends, their offers and ACCEPTs */
#include "qemu/osdep.h"
#include "offer.h"
#include "request.h"
#include "state.h"
#include "transfer.h"

static void transfer_visit_restart(RuetStream *s, UetRestart *restart,
                                   uint32_t whole)
{
    VISIT_RANGE(s, 32, restart->start, 0, whole);
    VISIT_RANGE(s, 32, restart->length, 0, whole - restart->start);
    VISIT(s, 32, restart->token);
}

static void transfer_visit_token(RuetStream *s, UetMessage *message)
{
    GHashTable *transfers = uet_card(s->core)->transfers;
    uint32_t token = message->transfer.token;

    VISIT_RANGE(s, 32, token, 1, UINT32_MAX);
    if (s->loading &&
        ruet_stream_require(
            s, !g_hash_table_contains(transfers, GUINT_TO_POINTER(token)),
            "two requests have one token")) {
        message->transfer.token = token;
        g_hash_table_insert(transfers, GUINT_TO_POINTER(token), message);
    }
}

bool uet_visit_transfer(RuetStream *s, UetMessage *message)
{
    bool deferrable = message->send.flags & RUET_SEND_DEFERRABLE;
    UetTransfer *transfer = &message->transfer;
    uint32_t whole = message->send.length;
    bool held = message == message->qp->held;
    bool resumed = transfer->resumed;

    if (message->send.opcode == RUET_OP_ACCEPT) {
        VISIT_BOOL(s, transfer->reads);
        transfer_visit_restart(s, &transfer->restart,
                               transfer->reads ? RUET_MAX_MESSAGE : whole);
    } else if (deferrable) {
        transfer_visit_restart(s, &transfer->restart, whole);
        transfer_visit_restart(s, &transfer->asked, whole);
    }
    if (!uet_is_transfer(message)) {
        return false;
    }

    transfer_visit_token(s, message);
    QEMU_BUILD_BUG_ON(UET_STAGE_AWAITING != 1 || UET_STAGE_RESTART != 2);
    VISIT_RANGE(s, 8, transfer->stage, UET_STAGE_OPENING,
                deferrable ? UET_STAGE_RESTART : UET_STAGE_AWAITING);
    ruet_stream_require(
        s, transfer->stage != UET_STAGE_OPENING || !transfer->restart.start,
        "a request restarts before it has opened");
    VISIT(s, 32, transfer->unread);
    VISIT_BOOL(s, transfer->answered);
    VISIT(s, 8, transfer->status);
    if (held) {
        return false;
    }
    if (!VISIT_BOOL(s, resumed)) {
        ruet_visit_timer(s, &transfer->probe, uet_transfer_probe);
    } else if (s->loading) {
        uet_message_resume(message);
    }
    return resumed || ruet_timer_pending(&transfer->probe);
}

/* Its handle is above @last. */
static void offer_visit(RuetStream *s, UetQp *qp, UetOffer *offer,
                        uint32_t last)
{
    VISIT_RANGE(s, 32, offer->handle, (uint64_t)last + 1, UINT32_MAX);
    uet_visit_address(s, &offer->from);
    ruet_stream_require(s, offer->from.route.path.port == qp->qp.port,
                        "an offer has come to another port");
    VISIT(s, 32, offer->job);
    VISIT_RANGE(s, 32, offer->length, 0, RUET_MAX_MESSAGE);
    VISIT_BOOL(s, offer->rendezvous);
    VISIT(s, 64, offer->key);
    VISIT(s, 64, offer->addr);
}

static gboolean offer_list(gpointer handle, gpointer offer, gpointer list)
{
    g_ptr_array_add(list, offer);
    return false;
}

void uet_visit_offers(RuetStream *s, UetQp *qp)
{
    g_autoptr(GPtrArray) offers = g_ptr_array_new();
    uint32_t count = g_tree_nnodes(qp->offers), last = 0;

    g_tree_foreach(qp->offers, offer_list, offers);
    VISIT(s, 32, qp->last_offer);
    VISIT_RANGE(s, 32, count, 0, qp->halted ? 0 : RUET_MAX_OFFERS);
    for (uint32_t i = 0; i < count && ruet_stream_ok(s); i++) {
        UetOffer *offer = s->loading ? &(UetOffer){ 0 } : offers->pdata[i];

        offer_visit(s, qp, offer, last);
        last = offer->handle;
        if (ruet_stream_restoring(s) && !uet_offer_add(qp, offer)) {
            ruet_stream_refused(s);
        }
    }
}
