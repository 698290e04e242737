/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Requests that need the peer to act before they can complete.
 *
 *   Request          Sends first             Then waits for
 *   Deferrable send  its first packet        READY_TO_RESTART, and sends all
 *   Rendezvous send  its header              the peer to read all of it
 *   ACCEPT           READY_TO_RESTART        the restarted send
 *
 * The ACCEPT of a rendezvous is just a read.  A request that waits is on no
 * PDC, and the peer names it by a token.  It waits for a live peer without
 * limit, so now and then it sends a probe, which fails if the peer has gone.
 * The peer's part can overtake the ACKs of what was sent.
 */
#include "qemu/osdep.h"
#include "request.h"
#include "transfer.h"

static UetCard *transfer_card(const UetMessage *message)
{
    return uet_card(message->qp->qp.obj.core);
}

bool uet_is_transfer(const UetMessage *message)
{
    if (message->send.opcode == RUET_OP_ACCEPT) {
        return !message->transfer.reads;
    }
    return message->send.flags & UET_SEND_TRANSFERS;
}

/* Tokens go round from a random start, so that a stale one names nothing. */
void uet_transfer_begin(UetMessage *message)
{
    UetTransfer *transfer = &message->transfer;
    UetCard *card = transfer_card(message);

    if (!uet_is_transfer(message)) {
        return;
    }
    if (!card->next_token) {
        card->next_token = uet_random(message->qp->qp.obj.core);
    }
    do {
        transfer->token = card->next_token++;
    } while (!transfer->token ||
             g_hash_table_contains(card->transfers,
                                   GUINT_TO_POINTER(transfer->token)));
    g_hash_table_insert(card->transfers, GUINT_TO_POINTER(transfer->token),
                        message);
    transfer->unread = message->send.length;
}

void uet_transfer_end(UetMessage *message)
{
    UetTransfer *transfer = &message->transfer;

    if (transfer->token) {
        g_hash_table_remove(transfer_card(message)->transfers,
                            GUINT_TO_POINTER(transfer->token));
        ruet_timer_stop(message->qp->qp.obj.core, &transfer->probe);
        transfer->token = 0;
    }
}

void uet_transfer_probe(RuetTimer *timer)
{
    uet_message_resume(container_of(timer, UetMessage, transfer.probe));
}

bool uet_transfer_goes_on(UetMessage *message, RuetWcStatus *status)
{
    bool deferrable = message->send.flags & RUET_SEND_DEFERRABLE;
    UetTransfer *transfer = &message->transfer;
    RuetCore *core = message->qp->qp.obj.core;

    if (!transfer->token) {
        return false;
    }
    /* A probe that fails after that has only come too late. */
    if (transfer->answered && !deferrable) {
        *status = transfer->status;
        message->progress.code = 0;
        return false;
    }
    if (*status || (deferrable && transfer->stage != UET_STAGE_AWAITING &&
                    !message->progress.deferred)) {
        return false;
    }

    if (transfer->answered) {
        transfer->stage = UET_STAGE_RESTART;
        transfer->restart = transfer->asked;
        transfer->answered = false;
        uet_message_resume(message);
    } else {
        transfer->stage = UET_STAGE_AWAITING;
        ruet_timer_start(core, &transfer->probe, uet_give_up_ns(core),
                         uet_transfer_probe);
    }
    return true;
}

void uet_transfer_answered(UetMessage *message, RuetWcStatus status)
{
    UetTransfer *transfer = &message->transfer;

    if (transfer->answered) {
        return;
    }
    transfer->answered = true;
    transfer->status = status;
    if (ruet_timer_pending(&transfer->probe)) {
        ruet_timer_stop(message->qp->qp.obj.core, &transfer->probe);
        uet_message_complete(message, RUET_WC_SUCCESS);
    }
}

/* Only the job and the host that a request is addressed to can name it. */
static UetMessage *transfer_find(const UetRoute *from, uint32_t job,
                                 uint32_t token)
{
    UetMessage *message = g_hash_table_lookup(
        uet_card(from->path.port->core)->transfers, GUINT_TO_POINTER(token));
    const RuetPath *path = message ? &message->to.route.path : NULL;

    if (!message || message->job != job || path->port != from->path.port ||
        memcmp(path->remote.gid, from->path.remote.gid,
               sizeof(path->remote.gid))) {
        return NULL;
    }
    return message;
}

UetMessage *uet_transfer_of_read(const UetRoute *from, const UetAccess *read)
{
    UetMessage *message;

    if (read->key >> 32 != UET_RENDEZVOUS_KEY >> 32) {
        return NULL;
    }
    message = transfer_find(from, read->job, read->key);
    return message && message->send.flags & RUET_SEND_RENDEZVOUS ? message :
                                                                   NULL;
}

UetMessage *uet_transfer_of_restart(const UetRoute *from,
                                    const UetAccess *restart)
{
    UetMessage *message = transfer_find(from, restart->job, restart->addr);

    if (!message || message->send.opcode != RUET_OP_ACCEPT ||
        message->transfer.answered ||
        message->transfer.restart.token != restart->addr >> 32 ||
        message->transfer.restart.length != restart->length) {
        return NULL;
    }
    return message;
}

void uet_transfer_was_read(UetMessage *message, uint32_t bytes)
{
    UetTransfer *transfer = &message->transfer;

    transfer->unread -= MIN(bytes, transfer->unread);
    if (!transfer->unread) {
        uet_transfer_answered(message, RUET_WC_SUCCESS);
    }
}

UetCode uet_transfer_restart(const UetRoute *from, const UetAccess *ready)
{
    UetMessage *message = transfer_find(from, ready->job, ready->key);

    if (!message || !(message->send.flags & RUET_SEND_DEFERRABLE)) {
        return UET_RC_UNDELIVERABLE;
    }
    if (!ruet_range_within(ready->addr, ready->length, 0,
                           message->send.length)) {
        return UET_RC_BAD_ADDRESS;
    }
    /* Otherwise the target is probing for a restart that it has asked for. */
    if (!message->transfer.restart.token && !message->transfer.answered) {
        message->transfer.asked =
            (UetRestart){ ready->addr, ready->length, ready->key >> 32 };
        uet_transfer_answered(message, RUET_WC_SUCCESS);
    }
    return UET_RC_OK;
}
