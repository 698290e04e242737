/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The life of the last hops, and changes to their settings */
#include "qemu/osdep.h"
#include "last-hop.h"

void link_apply(LastHop *hop)
{
    RuetPort *port = hop->port;
    const RuetLinkConfig *config = ruet_link_config(port->core);

    port->link = ruet_link_resolve(&config->ports[port->number - 1]);
    link_queues_kick(hop);
    link_pauses_kick(hop);
}

const RuetLinkConfig *ruet_link_config(const RuetCore *core)
{
    return &link_card(core)->config;
}

bool ruet_link_configure(RuetCore *core, const RuetLinkConfig *config,
                         Error **errp)
{
    if (!ruet_link_config_check(config, core->config.ports, errp)) {
        return false;
    }
    link_card(core)->config = *config;
    for (unsigned i = 0; i < core->config.ports; i++) {
        RuetPort *port = &core->ports[i];
        uint64_t speed = ruet_link_speed(&port->link);

        link_apply(link_hop(port));
        if (speed != ruet_link_speed(&port->link) && ruet_running(core)) {
            ruet_event_post(core->events.async, &port->event, port->number,
                            RUET_EVENT_PORT_CHANGE);
        }
    }
    /* The VM may be stopped, so what the change sets off waits for a run. */
    core->ops->defer(core->opaque);
    return true;
}

bool ruet_link_change(RuetCore *core, const char *text, Error **errp)
{
    RuetLinkConfig config = *ruet_link_config(core);

    return ruet_link_config_parse(&config, text, errp) &&
           ruet_link_configure(core, &config, errp);
}

void ruet_link_set_pause(RuetPort *port, RuetPauseConfig config)
{
    LastHop *hop = link_hop(port);

    if (memcmp(&port->pause, &config, sizeof(config))) {
        port->pause = config;
        hop->pauser_count = 0;
        link_pauses_kick(hop);
        link_queues_kick(hop);
    }
}

static void link_init_hop(LastHop *hop, RuetPort *port)
{
    *hop = (LastHop){ .port = port };
    QSIMPLEQ_INIT(&hop->in_flight);
    for (unsigned i = 0; i < RUET_PRIORITIES; i++) {
        QSIMPLEQ_INIT(&hop->queues[i].frames);
    }
}

static void *link_init(RuetCore *core)
{
    LinkCard *card = g_new0(LinkCard, 1);

    ruet_link_config_init(&card->config);
    for (unsigned i = 0; i < core->config.ports; i++) {
        link_init_hop(&card->hops[i], &core->ports[i]);
        core->ports[i].link = ruet_link_resolve(&card->config.ports[i]);
    }
    return card;
}

static void link_reset(RuetCore *core)
{
    for (unsigned i = 0; i < core->config.ports; i++) {
        LastHop *hop = link_hop(&core->ports[i]);

        link_queues_clear(hop);
        ruet_timer_stop(core, &hop->pause_timer);
        link_init_hop(hop, &core->ports[i]);
        link_queues_kick(hop);
    }
}

static void link_finalize(RuetCore *core)
{
    g_free(link_card(core));
}

const RuetProtocol ruet_link_protocol = {
    .name = "link",
    .reports = link_reports,
    .init = link_init,
    .reset = link_reset,
    .finalize = link_finalize,
    .receive = link_receive_pause,
    .visit = link_visit,
};
