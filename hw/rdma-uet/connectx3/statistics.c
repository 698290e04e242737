/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The counters of ports and of groups of QPs, as the driver reads them */
#include "qemu/osdep.h"
#include "hw/rdma-uet/core/frame.h"
#include "hw/rdma-uet/core/stats.h"
#include "command.h"

#define ETHERNET_SIZE           0xbb0
#define ETHERNET_RESET          (1 << 8)
#define COUNTER_SIZE            0x30
#define COUNTER_RESET           (1U << 31)
#define DIAGNOSTICS_SIZE        0x200
#define DIAGNOSTICS_CQ_OVERRUNS 0x1a0
#define VLAN_PRIORITY_SHIFT     13

/* Where DUMP_ETH_STATS counts priority 0, and the step to the next one */
static const struct {
    uint16_t offset;
    uint8_t step;
} statistics_wire[RUET_DIRECTIONS][CX3_WIRE_STATS] = {
    [RUET_RX] = {
        [CX3_STAT_FRAMES] = { 0x480, 0x18 },
        [CX3_STAT_BYTES] = { 0x3b8, 0x18 },
        [CX3_STAT_MULTICAST] = { 0x318, 8 },
        [CX3_STAT_BROADCAST] = { 0x2d0, 8 },
    },
    [RUET_TX] = {
        [CX3_STAT_FRAMES] = { 0xa98, 0x18 },
        [CX3_STAT_BYTES] = { 0x9b8, 0x18 },
        [CX3_STAT_MULTICAST] = { 0x908, 8 },
        [CX3_STAT_BROADCAST] = { 0x8b8, 8 },
    },
};

/* One of the core's counters, and the 32-bit field that it is added to */
typedef struct Cx3Sum {
    uint16_t offset;
    enum ruet_stat stat;
} Cx3Sum;

static const Cx3Sum statistics_drops[] = {
    { 0xb90, RUET_STAT_RX_DROP_TRUNCATED },
    { 0xb98, RUET_STAT_RX_DROP_QP_STATE },
    { 0xb9c, RUET_STAT_RX_DROP_NO_BUFFER },
    { 0xba0, RUET_STAT_RX_DROP_OVERSIZED },
    { 0xba0, RUET_STAT_RX_DROP_SHORT_BUFFER },
    { 0xba8, RUET_STAT_TX_DROP_PORT_DOWN },
    { 0xba8, RUET_STAT_TX_DROP_OVERSIZED },
    { 0xba8, RUET_STAT_TX_DROP_TRUNCATED },
};

static const Cx3Sum statistics_transport[] = {
    { 0x048, RUET_STAT_INVALID_REQUESTS },
    { 0x050, RUET_STAT_ACCESS_ERRORS },
    { 0x068, RUET_STAT_RNR_NAKS_SENT },
    { 0x06c, RUET_STAT_RNR_NAKS_RECEIVED },
    { 0x100, RUET_STAT_OUT_OF_SEQUENCE },
    { 0x104, RUET_STAT_SEQUENCE_NAKS_RECEIVED },
    { 0x130, RUET_STAT_DUPLICATE_REQUESTS },
    { 0x134, RUET_STAT_ACK_TIMEOUTS },
};

/* Where DIAG_RPRT counts the completions that have failed */
static const struct {
    uint8_t offset;
    RuetDirection direction;
    RuetWcStatus status;
} statistics_errors[] = {
    { 0x00, RUET_RX, RUET_WC_LOC_LEN_ERR },
    { 0x04, RUET_TX, RUET_WC_LOC_LEN_ERR },
    { 0x08, RUET_RX, RUET_WC_LOC_QP_OP_ERR },
    { 0x0c, RUET_TX, RUET_WC_LOC_QP_OP_ERR },
    { 0x18, RUET_RX, RUET_WC_LOC_PROT_ERR },
    { 0x1c, RUET_TX, RUET_WC_LOC_PROT_ERR },
    { 0x20, RUET_RX, RUET_WC_FLUSH_ERR },
    { 0x24, RUET_TX, RUET_WC_FLUSH_ERR },
    { 0x2c, RUET_TX, RUET_WC_MW_BIND_ERR },
    { 0x34, RUET_TX, RUET_WC_BAD_RESP_ERR },
    { 0x44, RUET_TX, RUET_WC_REM_INV_REQ_ERR },
    { 0x4c, RUET_TX, RUET_WC_REM_ACCESS_ERR },
    { 0x54, RUET_TX, RUET_WC_REM_OP_ERR },
    { 0x5c, RUET_TX, RUET_WC_RETRY_EXC_ERR },
    { 0x64, RUET_TX, RUET_WC_RNR_RETRY_EXC_ERR },
};

void cx3_observe(RuetPort *port, const RuetFrame *frame, bool outgoing)
{
    unsigned priority =
        ruet_frame_has(frame, RUET_LAYER_VLAN) ?
            be16_to_cpu(frame->key.vlan_tci) >> VLAN_PRIORITY_SHIFT :
            CX3_PRIORITIES - 1;
    uint64_t *stats =
        cx3_port(port)->wire[outgoing ? RUET_TX : RUET_RX][priority];

    stats[CX3_STAT_FRAMES]++;
    stats[CX3_STAT_BYTES] += frame->length + ETH_FCS_LEN;
    if (is_multicast_ether_addr(frame->key.dmac)) {
        stats[is_broadcast_ether_addr(frame->key.dmac) ? CX3_STAT_BROADCAST :
                                                         CX3_STAT_MULTICAST]++;
    }
}

void cx3_count_error(RuetCore *core, const RuetCompletion *completion)
{
    const RuetQp *qp = cx3_find(core, RUET_KIND_QP, completion->queue);

    if (qp && qp->port && completion->status < CX3_WC_STATUSES) {
        cx3_port(qp->port)
            ->errors[completion->opcode & RUET_OP_RECV ? RUET_RX : RUET_TX]
                    [completion->status]++;
    }
}

static void statistics_add(uint8_t *field, uint32_t value)
{
    stl_be_p(field, ldl_be_p(field) + value);
}

static Cx3Status statistics_ethernet(Cx3Call *call)
{
    const RuetPort *port = ruet_port_lookup(call->core, call->modifier & 0xff);
    Cx3Port *own;

    if (!port) {
        return CX3_BAD_PARAMETER;
    }
    own = cx3_port(port);
    for (unsigned way = 0; way < RUET_DIRECTIONS; way++) {
        for (unsigned stat = 0; stat < CX3_WIRE_STATS; stat++) {
            uint8_t *first = call->out + statistics_wire[way][stat].offset;

            for (size_t priority = 0; priority < CX3_PRIORITIES; priority++) {
                stq_be_p(first + priority * statistics_wire[way][stat].step,
                         own->wire[way][priority][stat]);
            }
        }
    }
    for (unsigned i = 0; i < ARRAY_SIZE(statistics_drops); i++) {
        const Cx3Sum *sum = &statistics_drops[i];

        statistics_add(call->out + sum->offset,
                       port->stats[sum->stat] - own->cleared[sum->stat]);
    }
    if (call->modifier & ETHERNET_RESET) {
        memset(own->wire, 0, sizeof(own->wire));
        memcpy(own->cleared, port->stats, sizeof(own->cleared));
    }
    return CX3_OK;
}

/* A counter that no QP has named yet reads as zero. */
static Cx3Status statistics_counter(Cx3Call *call)
{
    uint32_t index = call->modifier & ~COUNTER_RESET;
    RuetStatSet *set = cx3_find(call->core, RUET_KIND_STAT_SET, index);

    if (!ruet_check_range(call->core, "the counter", index, 0,
                          CX3_COUNTERS - 1)) {
        return CX3_BAD_INDEX;
    }
    if (!set) {
        return CX3_OK;
    }
    stq_be_p(call->out + 0x10, set->values[RUET_STAT_RX_PACKETS]);
    stq_be_p(call->out + 0x18, set->values[RUET_STAT_RX_BYTES]);
    stq_be_p(call->out + 0x20, set->values[RUET_STAT_TX_PACKETS]);
    stq_be_p(call->out + 0x28, set->values[RUET_STAT_TX_BYTES]);
    if (call->modifier & COUNTER_RESET) {
        memset(set->values, 0, sizeof(set->values));
    }
    return CX3_OK;
}

static void statistics_add_diagnostics(uint8_t *out, const RuetPort *port)
{
    for (unsigned i = 0; i < ARRAY_SIZE(statistics_transport); i++) {
        statistics_add(out + statistics_transport[i].offset,
                       port->stats[statistics_transport[i].stat]);
    }
    for (unsigned i = 0; i < ARRAY_SIZE(statistics_errors); i++) {
        statistics_add(out + statistics_errors[i].offset,
                       cx3_port(port)->errors[statistics_errors[i].direction]
                                             [statistics_errors[i].status]);
    }
}

/* Port 0 is the whole card. */
static Cx3Status statistics_diagnostics(Cx3Call *call)
{
    RuetCore *core = call->core;

    if (!ruet_check_range(core, "port", call->modifier, 0,
                          core->config.ports)) {
        return CX3_BAD_PARAMETER;
    }
    for (unsigned number = 1; number <= core->config.ports; number++) {
        if (!call->modifier || call->modifier == number) {
            statistics_add_diagnostics(call->out, &core->ports[number - 1]);
        }
    }
    stl_be_p(call->out + DIAGNOSTICS_CQ_OVERRUNS,
             call->card->state.cq_overruns);
    return CX3_OK;
}

const Cx3Command cx3_statistics_commands[] = {
    { CX3_COMMAND(DUMP_ETH_STATS, statistics_ethernet),
      .out_size = ETHERNET_SIZE },
    { CX3_COMMAND(QUERY_IF_STAT, statistics_counter),
      .out_size = COUNTER_SIZE },
    { CX3_COMMAND(DIAG_RPRT, statistics_diagnostics),
      .out_size = DIAGNOSTICS_SIZE },
    {},
};
