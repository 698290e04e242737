/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The report on PDCs */
#include "qemu/osdep.h"
#include "state.h"

static uint32_t count_messages(const UetMessageList *list)
{
    const UetMessage *message;
    uint32_t count = 0;

    QTAILQ_FOREACH(message, list, link) {
        count++;
    }
    return count;
}

static const char *pdc_state(const UetPdc *pdc)
{
    if (pdc->closing) {
        return pdc->initiator ? "closing" : "failed";
    }
    return QTAILQ_IN_USE(pdc, idle) ? "idle" :
           pdc->remote_id           ? "established" :
                                      "opening";
}

static void put_ends(Visitor *v, const UetPdc *pdc)
{
    const UetSender *sender = &pdc->sender;

    begin_dict(v, "sender");
    put_number(v, "unacked-psn", sender->base);
    put_number(v, "next-psn", sender->sent);
    put_number(v, "in-flight", sender->in_flight);
    put_number(v, "waiting", sender->waiting);
    put_number(v, "strikes", sender->strikes);
    ruet_put_timer(v, "timer-ns", pdc->port->core, &sender->timeout);
    end_dict(v);

    begin_dict(v, "receiver");
    put_number(v, "cack-psn", pdc->receiver.cack);
    put_number(v, "expected-psn", pdc->receiver.expected);
    put_number(v, "ahead", pdc->receiver.ahead);
    put_number(v, "bytes", pdc->receiver.bytes);
    put_number(v, "partial-messages", pdc->assembly_count);
    end_dict(v);

    begin_dict(v, "congestion");
    put_number(v, "window", pdc->peer->nscc.window);
    put_number(v, "in-flight", pdc->peer->bytes);
    put_number(v, "rtt-ns", pdc->peer->rtt);
    end_dict(v);
}

static void describe_pdc(Visitor *v, const UetPdc *pdc)
{
    const UetInitiator *in = &pdc->messages;

    put_number(v, "id", pdc->id);
    put_number(v, "remote-id", pdc->remote_id);
    put_string(v, "role", pdc->initiator ? "initiator" : "target");
    put_string(v, "mode", pdc->ordered ? "ROD" : "RUD");
    put_string(v, "state", pdc_state(pdc));
    put_number(v, "port", pdc->port->number);
    ruet_put_path(v, &pdc->route.path);
    put_number(v, "start-psn", pdc->start_psn);
    if (pdc->job != UET_NO_JOB) {
        put_number(v, "job", pdc->job);
    }
    put_ends(v, pdc);
    if (in->qp) {
        put_handle(v, "qp", in->qp);
        put_number(v, "remote-qp", pdc->key.destination);
        begin_dict(v, "messages");
        put_number(v, "queued", count_messages(&in->queued));
        put_number(v, "open", count_messages(&in->open));
        put_number(v, "deferred", count_messages(&in->deferred));
        end_dict(v);
    }
}

void uet_describe_pdcs(Visitor *v, RuetCore *core)
{
    g_autoptr(GList) pdcs = uet_pdcs_sorted(uet_card(core));

    for (GList *next = pdcs; next; next = next->next) {
        begin_dict(v, NULL);
        describe_pdc(v, next->data);
        end_dict(v);
    }
}
