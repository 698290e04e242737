/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Ultra Ethernet: the protocol's table */
#include "qemu/osdep.h"
#include "hw/rdma-uet/core/frame.h"
#include "hw/rdma-uet/core/report.h"
#include "region.h"
#include "state.h"

RuetUetConfig *uet_config(const RuetCore *core)
{
    return &uet_card(core)->config;
}

static void *uet_init(RuetCore *core)
{
    UetCard *card = g_new0(UetCard, 1);

    card->jobs = g_hash_table_new(NULL, NULL);
    card->qps = g_hash_table_new(g_int64_hash, g_int64_equal);
    card->transfers = g_hash_table_new(NULL, NULL);
    card->regions = uet_region_table_new();
    uet_pdcs_init(card);
    for (unsigned i = 0; i < core->config.ports; i++) {
        uet_fep_init(&card->feps[i], &core->ports[i]);
    }
    return card;
}

static void uet_reset(RuetCore *core)
{
    uet_pdcs_reset(uet_card(core));
    for (unsigned i = 0; i < core->config.ports; i++) {
        uet_card(core)->feps[i].answer_count = 0;
        ruet_task_unschedule(&uet_card(core)->feps[i].task);
    }
}

static void uet_finalize(RuetCore *core)
{
    UetCard *card = uet_card(core);

    uet_pdcs_finalize(card);
    g_hash_table_destroy(card->regions);
    g_hash_table_destroy(card->transfers);
    g_hash_table_destroy(card->qps);
    g_hash_table_destroy(card->jobs);
    g_free(card);
}

/* A guest's reset keeps the record of closed PDCs, and a load replaces it. */
static void uet_wipe(RuetCore *core)
{
    g_queue_clear(&uet_card(core)->closed_order);
    g_hash_table_remove_all(uet_card(core)->closed);
}

static RuetPacketKind uet_kind(const UetPacket *packet)
{
    const UetPds *pds = &packet->pds;

    if (uet_is_ack(pds) || uet_is_nack(pds)) {
        return uet_is_ack(pds) ? RUET_PACKET_ACK : RUET_PACKET_NAK;
    }
    if (!uet_has_request(pds)) {
        return pds->type != UET_CONTROL && pds->next == UET_NEXT_DATA ?
                   RUET_PACKET_READ_RESPONSE :
                   RUET_PACKET_OTHER;
    }
    switch (packet->ses.opcode) {
    case UET_OP_SEND ... UET_OP_DEFERRABLE_TAGGED:
        return RUET_PACKET_SEND;
    case UET_OP_WRITE:
        return RUET_PACKET_WRITE;
    case UET_OP_READ:
        return RUET_PACKET_READ;
    case UET_OP_ATOMIC:
    case UET_OP_FETCHING_ATOMIC:
        return RUET_PACKET_ATOMIC;
    default:
        return RUET_PACKET_OTHER;
    }
}

/* Only an initiator's PDC belongs to one QP. */
static void uet_add_pdc(RuetFrameClass *class, RuetCore *core, uint16_t id,
                        RuetDirection direction)
{
    UetPdc *pdc =
        g_hash_table_lookup(uet_card(core)->pdcs_by_id, GUINT_TO_POINTER(id));

    if (pdc) {
        class->job = pdc->job;
        class->qps[direction] = pdc->messages.qp ? &pdc->messages.qp->qp : NULL;
    }
}

static bool uet_classify(RuetFrameClass *class, RuetPort *port,
                         const RuetFrame *frame, RuetWay way)
{
    RuetGid anyone = { .port = port };
    UetArrival arrival;
    const UetPds *pds = &arrival.packet.pds;
    const UetSes *ses = &arrival.packet.ses;
    enum ruet_stat cause;
    UetQp *target;

    if (!uet_frame_is_uet(uet_config(port->core), frame)) {
        return false;
    }
    class->qps[RUET_TX] = NULL; /* even if a raw QP has sent it */
    if (!uet_frame_parse(&arrival, uet_config(port->core), &anyone, frame,
                         &cause) ||
        arrival.trimmed) {
        return true;
    }
    class->kind = uet_kind(&arrival.packet);
    if (way != RUET_WAY_IN) {
        uet_add_pdc(class, port->core, pds->source, RUET_TX);
    }
    if (uet_has_request(pds)) {
        class->opcode = ses->opcode;
        class->job = ses->job;
        target = uet_qp_find(port, ses->job, uet_ses_qpn(ses));
        class->qps[RUET_RX] =
            target && way != RUET_WAY_OUT ? &target->qp : NULL;
    } else if (way != RUET_WAY_OUT && (uet_is_ack(pds) || uet_is_nack(pds) ||
                                       !(pds->flags & UET_PDS_SYN))) {
        uet_add_pdc(class, port->core, pds->destination, RUET_RX);
    }
    return true;
}

static uint32_t uet_count_pdcs(RuetCore *core)
{
    return g_hash_table_size(uet_card(core)->pdcs_by_id);
}

static const RuetReport uet_reports[] = {
    { "pdcs", "UET packet delivery contexts", uet_describe_pdcs, true,
      .count = uet_count_pdcs },
    {},
};

static const RuetExtension uet_extension = {
    .mr_size = sizeof(UetRegion),
    .ah_size = sizeof(UetAh),
    .key_taken = uet_key_taken,
    .visit_mr = uet_visit_mr,
    .describe_mr = uet_describe_mr,
    .visit_ah = uet_visit_ah,
    .describe_ah = uet_describe_ah,
};

static const RuetTransport *const uet_transports[] = { &uet_ru_transport,
                                                       NULL };
static const RuetKind *const uet_kinds[] = { &uet_job_kind, &uet_job_key_kind,
                                             NULL };

/* A switch knows the packets that it may trim by their DSCP. */
static uint8_t uet_trimmed_dscp(RuetPort *port, const RuetFrame *frame)
{
    const RuetUetConfig *config = uet_config(port->core);

    if (!uet_frame_is_uet(config, frame) ||
        frame->key.traffic_class >> RUET_DSCP_SHIFT == config->control_dscp) {
        return 0;
    }
    return config->last_hop_dscp ?: config->trimmed_dscp;
}

const RuetProtocol uet_protocol = {
    .name = "uet",
    .transports = uet_transports,
    .kinds = uet_kinds,
    .reports = uet_reports,
    .extension = &uet_extension,
    .init = uet_init,
    .reset = uet_reset,
    .finalize = uet_finalize,
    .wipe = uet_wipe,
    .receive = uet_fep_receive,
    .classify = uet_classify,
    .trimmed_dscp = uet_trimmed_dscp,
    .visit_properties = uet_visit_properties,
    .visit = uet_visit_card,
};
