/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The report on PDCs */
#include "qemu/osdep.h"
#include "state.h"

static uint32_t pdc_count_messages(const UetMessageList *list)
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

static void pdc_put_ends(Visitor *v, const UetPdc *pdc)
{
    const UetSender *sender = &pdc->sender;

    ruet_begin_dict(v, "sender");
    ruet_put_number(v, "unacked-psn", sender->base);
    ruet_put_number(v, "next-psn", sender->sent);
    ruet_put_number(v, "in-flight", sender->in_flight);
    ruet_put_number(v, "waiting", sender->waiting);
    ruet_put_number(v, "strikes", sender->timeouts);
    ruet_put_timer(v, "timer-ns", pdc->port->core, &sender->timeout);
    ruet_end_dict(v);

    ruet_begin_dict(v, "receiver");
    ruet_put_number(v, "cack-psn", pdc->receiver.cack);
    ruet_put_number(v, "expected-psn", pdc->receiver.expected);
    ruet_put_number(v, "ahead", pdc->receiver.ahead);
    ruet_put_number(v, "bytes", pdc->receiver.bytes);
    ruet_put_number(v, "partial-messages", pdc->assembly_count);
    ruet_end_dict(v);

    ruet_begin_dict(v, "congestion");
    ruet_put_number(v, "window", pdc->nscc->window);
    ruet_put_number(v, "in-flight", pdc->nscc->in_flight);
    ruet_put_number(v, "rtt-ns", pdc->peer->rtt);
    ruet_end_dict(v);
}

static void pdc_describe(Visitor *v, const UetPdc *pdc)
{
    static const char *const modes[] = {
        [UET_MODE_RUD] = "RUD",
        [UET_MODE_ROD] = "ROD",
        [UET_MODE_RUDI] = "RUDI",
    };
    const UetInitiator *in = &pdc->messages;

    ruet_put_number(v, "id", pdc->id);
    ruet_put_number(v, "remote-id", pdc->remote_id);
    ruet_put_string(v, "role", pdc->initiator ? "initiator" : "target");
    ruet_put_string(v, "mode", modes[pdc->mode]);
    ruet_put_string(v, "state", pdc_state(pdc));
    ruet_put_number(v, "port", pdc->port->number);
    ruet_put_path(v, &pdc->route.path);
    ruet_put_number(v, "start-psn", pdc->start_psn);
    if (pdc->job != UET_NO_JOB) {
        ruet_put_number(v, "job", pdc->job);
    }
    pdc_put_ends(v, pdc);
    if (in->qp) {
        ruet_put_handle(v, "qp", in->qp);
        ruet_put_number(v, "remote-qp", pdc->key.destination);
        ruet_begin_dict(v, "messages");
        ruet_put_number(v, "queued", pdc_count_messages(&in->queued));
        ruet_put_number(v, "open", pdc_count_messages(&in->open));
        ruet_put_number(v, "deferred", pdc_count_messages(&in->deferred));
        ruet_end_dict(v);
    }
}

void uet_describe_pdcs(Visitor *v, RuetCore *core)
{
    g_autoptr(GList) pdcs = uet_pdcs_sorted(uet_card(core));

    for (GList *next = pdcs; next; next = next->next) {
        ruet_begin_dict(v, NULL);
        pdc_describe(v, next->data);
        ruet_end_dict(v);
    }
}
