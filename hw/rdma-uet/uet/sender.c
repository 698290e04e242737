/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The sending half of a PDC: PSNs, and what goes out next */
#include "qemu/osdep.h"
#include "connectionless.h"
#include "initiator.h"
#include "read.h"
#include "request.h"

bool uet_sender_has_room(const UetPdc *pdc)
{
    return pdc->sender.next - pdc->sender.base <
           uet_sender_window(&pdc->sender);
}

UetSlot *uet_sender_append(UetPdc *pdc, UetSlotKind kind)
{
    UetSender *sender = &pdc->sender;
    UetSlot *slot;

    if (!uet_sender_has_room(pdc)) {
        return NULL;
    }
    if (!sender->slots) {
        sender->slots = g_new(UetSlot, UET_WINDOW);
    }
    slot = uet_slot(pdc, sender->next++);
    *slot = (UetSlot){ .kind = kind, .state = UET_SLOT_WAITING };
    sender->waiting++;
    return slot;
}

void uet_sender_set_state(UetPdc *pdc, UetSlot *slot, UetSlotState state)
{
    UetSender *sender = &pdc->sender;

    uet_peer_release(pdc, slot);
    sender->waiting +=
        (state == UET_SLOT_WAITING) - (slot->state == UET_SLOT_WAITING);
    sender->in_flight +=
        (state == UET_SLOT_IN_FLIGHT) - (slot->state == UET_SLOT_IN_FLIGHT);
    slot->state = state;
}

void uet_sender_abandon(UetPdc *pdc)
{
    UetSender *sender = &pdc->sender;

    sender->waiting -= sender->next - sender->sent;
    sender->next = sender->sent;
    for (uint32_t psn = sender->base; psn != sender->sent; psn++) {
        uet_slot(pdc, psn)->kind = UET_SLOT_ABANDONED;
    }
}

void uet_sender_restart(UetPdc *pdc, uint32_t psn)
{
    UetSender *sender = &pdc->sender;
    RuetCore *core = pdc->port->core;

    for (uint32_t i = sender->base; i != sender->next; i++) {
        uet_peer_release(pdc, uet_slot(pdc, i));
    }
    uet_peer_leave(pdc);
    ruet_timer_stop(core, &sender->timeout);
    ruet_timer_stop(core, &sender->reorder);
    ruet_timer_stop(core, &sender->pause);
    *sender = (UetSender){
        .slots = sender->slots,
        .base = psn,
        .sent = psn,
        .next = psn,
    };
}

static UetPds sender_header(const UetPdc *pdc, uint32_t psn)
{
    if (pdc->mode == UET_MODE_RUDI) {
        return (UetPds){ .type = UET_RUDI, .psn = uet_rudi_id(pdc, psn) };
    }
    return (UetPds){
        .type = uet_pdc_is_ordered(pdc) ? UET_ROD : UET_RUD,
        .flags = pdc->remote_id ? 0 : UET_PDS_SYN,
        .psn = psn,
        .offset = pdc->sender.base - 1 - psn,
        .source = pdc->id,
        .destination = pdc->remote_id ?: psn - pdc->start_psn,
    };
}

static void sender_make_control(const UetPdc *pdc, UetPds *pds,
                                UetControl control)
{
    pds->type = UET_CONTROL;
    pds->next = control;
    pds->flags |= uet_pdc_is_ordered(pdc) ? UET_PDS_IS_ROD : 0;
    pds->offset = 0;
}

/* RUD sprays its packets over all paths, and ROD keeps to one. */
static void sender_emit(UetPdc *pdc, const UetPacket *packet)
{
    UetQp *qp = pdc->messages.qp;
    UetRoute route = pdc->route;

    if (packet->pds.type != UET_CONTROL) {
        route.path.traffic_class |= RUET_ECN_CAPABLE;
    } else if (packet->pds.next != UET_CONTROL_NOOP) {
        /* A NOOP stands for a request, and must not overtake the others. */
        route = uet_control_route(uet_config(pdc->port->core), &route);
    }
    pdc->entropy += !uet_pdc_is_ordered(pdc);
    uet_fep_emit(&route, packet, pdc->entropy | UET_FIRST_ENTROPY,
                 qp ? &qp->qp : NULL, pdc->job);
}

static void sender_build(UetPdc *pdc, const UetSlot *slot, UetPacket *packet)
{
    if (slot->arrived) {
        /* Only its response is missing. */
        sender_make_control(pdc, &packet->pds, UET_CONTROL_ACK_REQUEST);
    } else if (slot->kind == UET_SLOT_CLOSE) {
        sender_make_control(pdc, &packet->pds, UET_CONTROL_CLOSE);
    } else if (slot->kind == UET_SLOT_ABANDONED) {
        sender_make_control(pdc, &packet->pds, UET_CONTROL_NOOP);
    } else {
        pdc->sender.clear_due = false;
        if (slot->kind == UET_SLOT_READ_DATA) {
            uet_read_build(&pdc->route, &slot->read, slot->offset, slot->length,
                           &pdc->sender.ahead, packet);
        } else {
            uet_request_build(pdc, slot, packet);
        }
    }
}

/* Whether it may be long before another packet follows this one. */
static bool sender_wants_ack(const UetPdc *pdc, const UetPacket *packet)
{
    return packet->pds.type == UET_CONTROL || packet->ses.flags & UET_SES_END ||
           !uet_peer_has_room(pdc) || !uet_sender_has_room(pdc) ||
           pdc->sender.probing || uet_initiator_awaits_verdict(pdc) ||
           (!pdc->initiator && !pdc->sender.waiting && !pdc->reads.length);
}

static void sender_transmit(UetPdc *pdc, uint32_t psn)
{
    UetPacket packet = { .pds = sender_header(pdc, psn) };
    UetSender *sender = &pdc->sender;
    UetSlot *slot = uet_slot(pdc, psn);

    sender_build(pdc, slot, &packet);
    uet_sender_set_state(pdc, slot, UET_SLOT_IN_FLIGHT);
    /* Probes of a silent PDC must not close the window for the others. */
    if (!sender->probing) {
        uet_peer_charge(pdc, slot, uet_packet_weight(&packet));
    }
    if (slot->tries) {
        packet.pds.flags |= UET_PDS_RETX | UET_PDS_ACK_NOW;
        if (!slot->arrived) {
            uet_pdc_count(pdc, RUET_STAT_RETRANSMITS);
        }
    } else {
        packet.pds.flags |=
            sender_wants_ack(pdc, &packet) ? UET_PDS_ACK_NOW : 0;
        sender->sent = psn + 1;
    }
    if (pdc->mode == UET_MODE_RUDI) {
        packet.pds.flags &= UET_PDS_RETX;
    }
    slot->tries += slot->tries < UINT8_MAX;
    slot->serial = ++sender->serial;
    slot->sent_at = ruet_now(pdc->port->core);
    sender->probe = false;
    sender_emit(pdc, &packet);
    uet_sender_watch(pdc);
}

static bool sender_send_clear(UetPdc *pdc)
{
    UetPacket packet = { .pds = sender_header(pdc, 0) };

    if (!pdc->sender.clear_due) {
        return false;
    }
    pdc->sender.clear_due = false;
    sender_make_control(pdc, &packet.pds, UET_CONTROL_CLEAR);
    packet.pds.payload = pdc->sender.base - 1;
    sender_emit(pdc, &packet);
    return true;
}

static bool sender_has_packet(UetPdc *pdc)
{
    UetSender *sender = &pdc->sender;

    if (ruet_timer_pending(&sender->pause) ||
        (sender->probing && sender->in_flight)) {
        return false;
    }
    if (sender->waiting || !uet_sender_has_room(pdc)) {
        return sender->waiting;
    }
    if (pdc->messages.qp) {
        uet_initiator_advance(pdc);
    } else if (!pdc->initiator) {
        uet_reads_advance(pdc);
    } else if (pdc->draining && sender->base == sender->next) {
        pdc->draining = false;
        uet_sender_append(pdc, UET_SLOT_CLOSE);
    }
    return sender->waiting;
}

bool uet_sender_step(UetPdc *pdc)
{
    UetSender *sender = &pdc->sender;
    uint32_t psn;

    if (!sender_has_packet(pdc)) {
        uet_peer_leave(pdc);
        return sender_send_clear(pdc);
    }
    if (!sender->probe && !sender->probing && !uet_peer_admit(pdc)) {
        return false;
    }
    uet_peer_leave(pdc);

    psn = sender->waiting > sender->next - sender->sent ? sender->base :
                                                          sender->sent;
    while (uet_slot(pdc, psn)->state != UET_SLOT_WAITING) {
        psn++;
    }
    sender_transmit(pdc, psn);
    return true;
}
