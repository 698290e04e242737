/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Flow steering and flow counters */
#include "qemu/osdep.h"
#include "qemu/host-utils.h"
#include "qemu/xxhash.h"
#include "crc.h"
#include "device.h"
#include "frame.h"
#include "rss.h"
#include "stats.h"
#include "hw/rdma-uet/trace.h"

#define KNOWN_FLAGS  (RUET_FLOW_DONT_TRAP | RUET_FLOW_DROP | RUET_FLOW_TAG)
#define KNOWN_LAYERS (2 * RUET_LAYER_UDP - 1)
#define MAX_COST     8192

void ruet_flow_table_init(RuetFlowTable *table)
{
    QTAILQ_INIT(&table->groups);
    for (unsigned type = 0; type < ARRAY_SIZE(table->lists); type++) {
        QTAILQ_INIT(&table->lists[type]);
    }
}

static guint flow_key_hash(gconstpointer key)
{
    const uint64_t *w = ((const RuetFlowKey *)key)->words;

    return qemu_xxhash64_4(w[0], w[1], w[2], w[3]) ^
           rol64(qemu_xxhash64_4(w[4], w[5], w[6], w[7]), 16);
}

static gboolean flow_key_equal(gconstpointer a, gconstpointer b)
{
    return !memcmp(a, b, sizeof(RuetFlowKey));
}

static RuetFlowKey flow_key_masked(const struct ruet_flow_key *fields,
                                   const RuetFlowKey *mask)
{
    RuetFlowKey key = { .fields = *fields };

    for (unsigned i = 0; i < ARRAY_SIZE(key.words); i++) {
        key.words[i] &= mask->words[i];
    }
    return key;
}

static bool flow_acts_before(const RuetFlow *a, const RuetFlow *b)
{
    return a->priority != b->priority ? a->priority < b->priority :
                                        a->serial < b->serial;
}

/* Writes @frame to the held receive request, and its length to @cqe. */
static RuetWcStatus flow_write_frame(RuetQp *queue, const RuetFrame *frame,
                                     RuetCompletion *cqe)
{
    size_t macs = 2 * ETH_ALEN, length = frame->length;
    bool strip = queue->strip_vlan && ruet_frame_has(frame, RUET_LAYER_VLAN) &&
                 lduw_be_p(frame->data + macs) == ETH_P_VLAN;
    RuetWcStatus status;
    uint32_t fcs;

    length -= strip ? RUET_VLAN_HLEN : 0;
    cqe->length = length + (queue->keep_fcs ? sizeof(fcs) : 0);
    status = ruet_recv_check(queue, cqe->length);
    if (!status && strip) {
        status = ruet_recv_write(queue, 0, frame->data, macs) ?:
                     ruet_recv_write(queue, macs,
                                     frame->data + macs + RUET_VLAN_HLEN,
                                     length - macs);
        cqe->vlan_stripped = true;
    } else if (!status) {
        status = ruet_recv_write(queue, 0, frame->data, length);
    }
    if (!status && queue->keep_fcs) {
        fcs = cpu_to_le32(ruet_crc32(0, frame->data, frame->length));
        status = ruet_recv_write(queue, length, &fcs, sizeof(fcs));
    }
    return status;
}

/*
 * Puts @frame in the next buffer of @queue, a raw QP or a WQ.  @cqe holds
 * what steering knows.  The statistics go to @qp, which the flow named.
 */
static void flow_receive(RuetQp *queue, RuetQp *qp, const RuetFrame *frame,
                         RuetCompletion *cqe)
{
    uint16_t flags = ruet_frame_cqe_flags(frame);
    RuetPort *port = qp->port;
    RuetWcStatus status;

    if (!queue || !ruet_qp_can_receive(queue)) {
        ruet_drop(port, qp, RUET_STAT_RX_DROP_QP_STATE);
        return;
    }
    if (!ruet_recv_hold(queue)) {
        ruet_drop(port, qp, RUET_STAT_RX_DROP_NO_BUFFER);
        return;
    }
    status = flow_write_frame(queue, frame, cqe);
    if (status == RUET_WC_LOC_LEN_ERR) {
        /* The buffer stays for the next frame: no sender can break a queue. */
        ruet_drop(port, qp, RUET_STAT_RX_DROP_SHORT_BUFFER);
        return;
    }
    if (status) {
        ruet_qp_fail_recv(queue, status);
        return;
    }

    ruet_credit(port, qp, RUET_STAT_RX_PACKETS, 1);
    ruet_credit(port, qp, RUET_STAT_RX_BYTES, frame->length);
    flags |= ruet_frame_l3_ok(frame) ? RUET_CQE_L3_OK : 0;
    flags |= ruet_frame_l4_ok(frame) ? RUET_CQE_L4_OK : 0;
    cqe->flags |= flags;
    cqe->layers = frame->key.layers;
    cqe->fragment = frame->fragment;
    cqe->vlan_tci = be16_to_cpu(frame->key.vlan_tci);
    ruet_recv_complete(queue, cqe, false);
}

void ruet_flow_deliver(RuetPort *port, RuetQp *qp, const RuetFrame *frame,
                       RuetCompletion *cqe)
{
    if (!qp || qp->type != RUET_QPT_RAW) {
        ruet_drop(port, NULL, RUET_STAT_RX_DROP_NO_QP);
        return;
    }
    if (qp->last_frame == port->core->frame_serial) {
        return;
    }
    qp->last_frame = port->core->frame_serial;
    if (!ruet_qp_can_receive(qp) || qp->port != port) {
        ruet_drop(port, qp, RUET_STAT_RX_DROP_QP_STATE);
        return;
    }
    flow_receive(ruet_qp_is_rss(qp) ? ruet_rss_select(qp, frame, cqe) : qp, qp,
                 frame, cqe);
}

static void flow_act(RuetFlow *flow, const RuetFrame *frame)
{
    RuetQp *qp = flow->qp ?:
                            ruet_object_by_number(flow->obj.core, RUET_KIND_QP,
                                                  flow->qp_number);
    RuetCompletion cqe = { 0 };

    trace_rdma_uet_flow_match(flow->obj.number, flow->qp_number);
    if (flow->counters) {
        flow->counters->packets++;
        flow->counters->bytes += frame->length;
    }
    if (flow->flags & RUET_FLOW_DROP) {
        ruet_drop(flow->port, qp, RUET_STAT_RX_DROP_BY_FLOW);
        return;
    }
    if (flow->flags & RUET_FLOW_TAG) {
        cqe.flags = RUET_CQE_FLOW_TAG;
        cqe.flow_tag = flow->tag;
    }
    ruet_flow_deliver(flow->port, qp, frame, &cqe);
}

/* Returns whether the list had a flow. */
static bool flow_act_on_list(RuetFlowList *list, const RuetFrame *frame)
{
    RuetFlow *flow;

    QTAILQ_FOREACH(flow, list, link) {
        flow_act(flow, frame);
    }
    return !QTAILQ_EMPTY(list);
}

/* A chain is linked by next_match, in the order of acting. */
static RuetFlow *flow_chain_of(RuetFlowBucket *bucket)
{
    RuetFlow *flow;

    QTAILQ_FOREACH(flow, &bucket->flows, link) {
        flow->next_match = QTAILQ_NEXT(flow, link);
    }
    return QTAILQ_FIRST(&bucket->flows);
}

static RuetFlow *flow_merge_chains(RuetFlow *a, RuetFlow *b)
{
    RuetFlow *merged, **tail = &merged;

    while (a && b) {
        RuetFlow **first = flow_acts_before(a, b) ? &a : &b;

        *tail = *first;
        tail = &(*first)->next_match;
        *first = *tail;
    }
    *tail = a ?: b;
    return merged;
}

/*
 * Makes one chain of the buckets that match.  There may be thousands, so this
 * is a merge sort: chains[n] holds 2^n of them, if bit n of @found is set.
 */
static RuetFlow *flow_find_matches(RuetFlowTable *table, const RuetFrame *frame)
{
    RuetFlow *chains[32], *matches = NULL;
    RuetFlowGroup *group;
    uint32_t found = 0;

    QTAILQ_FOREACH(group, &table->groups, link) {
        RuetFlowKey key = flow_key_masked(&frame->key, &group->mask);
        RuetFlowBucket *bucket = g_hash_table_lookup(group->buckets, &key);
        RuetFlow *chain;
        unsigned n;

        if (!bucket) {
            continue;
        }
        chain = flow_chain_of(bucket);
        for (n = 0; found & BIT(n); n++) {
            chain = flow_merge_chains(chains[n], chain);
        }
        chains[n] = chain;
        found++;
    }
    for (; found; found &= found - 1) {
        matches = flow_merge_chains(chains[ctz32(found)], matches);
    }
    return matches;
}

/* Returns whether a flow trapped the frame. */
static bool flow_act_on_matches(RuetPort *port, const RuetFrame *frame,
                                const RuetQp *except)
{
    RuetFlow *flow = flow_find_matches(&port->flows, frame);
    const RuetFlow *trap = NULL;

    for (; flow; flow = flow->next_match) {
        if (trap && flow->priority != trap->priority) {
            break;
        }
        if (!except || flow->qp_number != except->obj.number) {
            flow_act(flow, frame);
            trap = flow->flags & RUET_FLOW_DONT_TRAP ? trap : flow;
        }
    }
    return trap;
}

void ruet_flow_sniff(RuetPort *port, const RuetFrame *frame)
{
    flow_act_on_list(&port->flows.lists[RUET_FLOW_SNIFFER], frame);
}

void ruet_flow_steer_outgoing(RuetQp *sender, const RuetFrame *frame)
{
    flow_act_on_matches(sender->port, frame, sender);
}

void ruet_flow_steer(RuetPort *port, const RuetFrame *frame)
{
    bool multicast = is_multicast_ether_addr(frame->key.dmac);
    const RuetInterface *interface = port->core->interface;
    RuetFlowList *lists = port->flows.lists;
    RuetFlow *netdev = QTAILQ_LAST(&lists[RUET_FLOW_NETDEV]);
    bool claimed;

    if ((interface->steer && interface->steer(port, frame)) ||
        flow_act_on_matches(port, frame, NULL)) {
        return;
    }
    claimed = flow_act_on_list(&lists[RUET_FLOW_ALL_DEFAULT], frame);
    claimed |=
        multicast && flow_act_on_list(&lists[RUET_FLOW_MC_DEFAULT], frame);
    if (claimed) {
        return;
    }

    if (netdev && (multicast || port->flags & RUET_PORT_PROMISCUOUS ||
                   !memcmp(frame->key.dmac, port->mac, ETH_ALEN))) {
        flow_act(netdev, frame);
    } else {
        ruet_drop(port, NULL, RUET_STAT_RX_DROP_UNCLAIMED);
    }
}

static RuetFlowGroup *flow_find_group(RuetFlowTable *table,
                                      const struct ruet_flow_key *mask)
{
    RuetFlowGroup *group;

    QTAILQ_FOREACH(group, &table->groups, link) {
        if (flow_key_equal(&group->mask, mask)) {
            break;
        }
    }
    return group;
}

/* A flow costs a frame nothing if it has a new value under a known mask. */
static bool flow_has_cost(RuetFlowTable *table, const RuetFlowArgs *args)
{
    RuetFlowGroup *group = flow_find_group(table, &args->mask);
    RuetFlowKey value;

    if (args->type != RUET_FLOW_NORMAL || !group) {
        return true;
    }
    value = flow_key_masked(&args->value, &group->mask);
    return g_hash_table_contains(group->buckets, &value);
}

/* The driver's reserve is divided as that of objects is. */
static bool flow_fits(RuetPort *port, const RuetFlowArgs *args)
{
    RuetCore *core = port->core;
    uint32_t reserve = RUET_RESERVED_OBJECTS >> !core->objects.reserve_open;

    if (port->flows.cost >= MAX_COST + reserve &&
        flow_has_cost(&port->flows, args)) {
        return ruet_refuse(
            core, false, "flow: port %u has %u masks and rules that repeat one",
            port->number, port->flows.cost);
    }
    return true;
}

static RuetFlowGroup *flow_group_for(RuetFlowTable *table,
                                     const struct ruet_flow_key *mask)
{
    RuetFlowGroup *group = flow_find_group(table, mask);

    if (group) {
        return group;
    }
    group = g_new0(RuetFlowGroup, 1);
    group->mask.fields = *mask;
    group->buckets =
        g_hash_table_new_full(flow_key_hash, flow_key_equal, NULL, g_free);
    QTAILQ_INSERT_TAIL(&table->groups, group, link);
    return group;
}

static RuetFlowBucket *flow_bucket_for(RuetFlowTable *table,
                                       const RuetFlowArgs *args)
{
    RuetFlowGroup *group = flow_group_for(table, &args->mask);
    RuetFlowKey value = flow_key_masked(&args->value, &group->mask);
    RuetFlowBucket *bucket = g_hash_table_lookup(group->buckets, &value);

    if (!bucket) {
        bucket = g_new0(RuetFlowBucket, 1);
        bucket->value = value;
        bucket->group = group;
        QTAILQ_INIT(&bucket->flows);
        g_hash_table_insert(group->buckets, &bucket->value, bucket);
    }
    return bucket;
}

static void flow_link(RuetFlow *flow, const RuetFlowArgs *args)
{
    RuetFlowTable *table = &flow->port->flows;
    RuetFlow *other;

    flow->serial = table->next_serial++;
    table->cost += flow_has_cost(table, args);
    if (args->type == RUET_FLOW_NORMAL) {
        flow->bucket = flow_bucket_for(table, args);
        flow->list = &flow->bucket->flows;
    } else {
        flow->list = &table->lists[args->type];
    }

    QTAILQ_FOREACH_REVERSE(other, flow->list, link) {
        if (flow_acts_before(other, flow)) {
            QTAILQ_INSERT_AFTER(flow->list, other, flow, link);
            return;
        }
    }
    QTAILQ_INSERT_HEAD(flow->list, flow, link);
}

static void flow_unlink(RuetFlow *flow)
{
    RuetFlowTable *table = &flow->port->flows;

    QTAILQ_REMOVE(flow->list, flow, link);
    if (flow->bucket && QTAILQ_EMPTY(&flow->bucket->flows)) {
        RuetFlowGroup *group = flow->bucket->group;

        g_hash_table_remove(group->buckets, &flow->bucket->value);
        if (g_hash_table_size(group->buckets)) {
            return;
        }
        QTAILQ_REMOVE(&table->groups, group, link);
        g_hash_table_destroy(group->buckets);
        g_free(group);
    }
    table->cost--;
}

static void flow_finalize(RuetObject *obj)
{
    RuetFlow *flow = container_of(obj, RuetFlow, obj);

    if (flow->list) {
        flow_unlink(flow);
    }
    ruet_object_put(flow->counters);
    ruet_object_put(flow->qp);
}

static RuetStatus flow_check_rule(RuetContext *ctx, const RuetFlowArgs *args)
{
    uint32_t flags = args->flags;
    RuetCore *core = ctx->obj.core;

    if (!ruet_check_range(core, "type", args->type, 0, RUET_FLOW_NETDEV) ||
        !ruet_check_bits(core, "flags", flags, KNOWN_FLAGS) ||
        !ruet_check_bits(core, "value.layers", args->value.layers,
                         KNOWN_LAYERS) ||
        !ruet_check_bits(core, "mask.layers", args->mask.layers,
                         KNOWN_LAYERS) ||
        !ruet_check_zero(core, "value.reserved", args->value.reserved) ||
        !ruet_check_zero(core, "mask.reserved", args->mask.reserved)) {
        return RUET_ERR_UNSUPPORTED;
    }
    if (args->type == RUET_FLOW_NETDEV && !ruet_context_is_root(ctx)) {
        return ruet_refuse(core, RUET_ERR_DENIED,
                           "a netdev flow is only for the root context");
    }
    if (args->type != RUET_FLOW_NORMAL &&
        (!ruet_is_zero(args->mask) || args->priority ||
         flags & RUET_FLOW_DONT_TRAP)) {
        return ruet_refuse(core, RUET_ERR_INVALID,
                           "flow type %u: takes no mask, priority or DONT_TRAP",
                           args->type);
    }
    return RUET_OK;
}

/* Starting an RSS QP comes last, since it cannot be undone. */
static RuetStatus flow_bind(RuetFlow *flow, const RuetFlowArgs *args)
{
    RuetContext *ctx = flow->obj.owner;
    RuetCore *core = flow->obj.core;
    bool late = core->interface->late_binding;
    RuetQp *qp = late ? NULL : ruet_object_use(ctx, args->qp, RUET_KIND_QP);

    flow->qp = qp;
    flow->qp_number = qp ? qp->obj.number : args->qp;
    if (args->counters) {
        flow->counters =
            ruet_object_use(ctx, args->counters, RUET_KIND_COUNTERS);
    }
    if ((!qp && !late) || (args->counters && !flow->counters)) {
        return RUET_ERR_HANDLE;
    }
    flow->port = ruet_port_lookup(core, args->port);
    if (!flow->port) {
        return RUET_ERR_INVALID;
    }
    if (qp &&
        (qp->type != RUET_QPT_RAW || (qp->port && qp->port != flow->port))) {
        return ruet_refuse(core, RUET_ERR_INVALID,
                           "flow: QP 0x%x is not a raw or RSS QP of port %u",
                           qp->obj.number, args->port);
    }
    if (!flow_fits(flow->port, args) ||
        !ruet_object_charge(&flow->obj, RUET_FLOW_INDEX_BYTES)) {
        return RUET_ERR_NO_RESOURCES;
    }
    return qp && ruet_qp_is_rss(qp) && qp->state == RUET_QPS_RESET ?
               ruet_rss_start(qp, flow->port) :
               RUET_OK;
}

RuetStatus ruet_flow_create(RuetContext *ctx, const RuetFlowArgs *args,
                            RuetObject **made)
{
    RuetStatus status = flow_check_rule(ctx, args);
    RuetFlow *flow;

    if (status) {
        return status;
    }
    flow = ruet_object_new(ctx, RUET_KIND_FLOW, sizeof(*flow), flow_finalize);
    if (!flow) {
        return RUET_ERR_NO_RESOURCES;
    }
    flow->flags = args->flags;
    flow->tag = args->tag;
    flow->priority = args->priority;
    status = flow_bind(flow, args);
    if (!status) {
        flow_link(flow, args);
    }
    return ruet_object_finish(&flow->obj, status, made);
}
