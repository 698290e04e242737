/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Flows and flow counters: their saved state and reports */
#include "qemu/osdep.h"
#include "describe.h"
#include "qp.h"
#include "stream.h"

static void counters_visit(RuetStream *s, void *object)
{
    RuetCounters *counters =
        RUET_STREAM_CREATE(s, object, ruet_object_create_plain, s->kind);

    if (counters) {
        VISIT(s, 64, counters->packets);
        VISIT(s, 64, counters->bytes);
    }
}

static void counters_describe(Visitor *v, RuetObject *obj)
{
    RuetCounters *counters = container_of(obj, RuetCounters, obj);

    ruet_put_number(v, "packets", counters->packets);
    ruet_put_number(v, "bytes", counters->bytes);
}

const RuetKind ruet_counters_kind = {
    .id = RUET_KIND_COUNTERS,
    .name = "counters",
    .order = 150,
    .limit = 8192,
    .size = sizeof(RuetCounters),
    .visit = counters_visit,
    .report = { "flow-counters", "Flow counters", counters_describe },
};

static void flow_get_args(RuetFlowArgs *args, const RuetFlow *flow)
{
    args->qp = flow->qp_number;
    args->port = flow->port->number;
    args->flags = flow->flags;
    args->tag = flow->tag;
    args->priority = flow->priority;
    if (flow->bucket) {
        args->type = RUET_FLOW_NORMAL;
        args->value = flow->bucket->value.fields;
        args->mask = flow->bucket->group->mask.fields;
    } else {
        args->type = flow->list - flow->port->flows.lists;
    }
}

/*
 * Since it got the flow, the QP may have been reset, or moved to another port.
 * So the constructor is shown one that it neither refuses nor starts.
 */
static void flow_restore(RuetStream *s, RuetQp *qp, RuetFlowArgs *args)
{
    enum ruet_qp_state state = qp->state;
    RuetPort *port = qp->port;

    args->qp = qp->obj.handle;
    qp->state = RUET_QPS_INIT;
    qp->port = NULL;
    RUET_STREAM_CREATE(s, NULL, ruet_flow_create, args);
    qp->state = state;
    qp->port = port;
}

static void flow_visit(RuetStream *s, void *object)
{
    RuetFlowArgs args = { 0 };
    RuetFlow *flow = object;
    RuetQp *qp = NULL;

    if (flow) {
        flow_get_args(&args, flow);
    }
    if (s->core->interface->late_binding) {
        VISIT(s, 32, args.qp);
    } else {
        qp = ruet_visit_object(s, flow ? flow->qp : NULL, RUET_KIND_QP, false);
    }
    args.counters = ruet_visit_handle(s, flow ? flow->counters : NULL);
    VISIT(s, 8, args.port);
    VISIT(s, 8, args.type);
    VISIT(s, 32, args.flags);
    VISIT(s, 32, args.tag);
    if (args.type == RUET_FLOW_NORMAL) {
        /* The ABI fixes each byte of a key. */
        VISIT(s, 16, args.priority);
        VISIT_BYTES(s, args.value);
        VISIT_BYTES(s, args.mask);
    }
    if (!qp) {
        RUET_STREAM_CREATE(s, flow, ruet_flow_create, &args);
    } else if (ruet_stream_restoring(s)) {
        flow_restore(s, qp, &args);
    }
}

/* Among a port's flows of one priority, the older acts first. */
static int flow_compare(gconstpointer a, gconstpointer b)
{
    const RuetFlow *x = *(RuetFlow *const *)a, *y = *(RuetFlow *const *)b;

    if (x->port != y->port) {
        return x->port->number - y->port->number;
    }
    return (x->serial > y->serial) - (x->serial < y->serial);
}

#define FIELD(member, name)                         \
    { name, offsetof(struct ruet_flow_key, member), \
      sizeof_field(struct ruet_flow_key, member) }

static const struct {
    const char *name;
    uint8_t offset;
    uint8_t size;
} fields[] = {
    FIELD(dmac, "dmac"),
    FIELD(smac, "smac"),
    FIELD(ethertype, "ethertype"),
    FIELD(vlan_tci, "vlan-tci"),
    FIELD(src_ip, "src-ip"),
    FIELD(dst_ip, "dst-ip"),
    FIELD(src_port, "src-port"),
    FIELD(dst_port, "dst-port"),
    FIELD(flow_label, "flow-label"),
    FIELD(layers, "layers"),
    FIELD(protocol, "protocol"),
    FIELD(traffic_class, "traffic-class"),
    FIELD(hop_limit, "hop-limit"),
    FIELD(ipv4_flags, "ipv4-flags"),
};

static void flow_append_hex(GString *text, const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        g_string_append_printf(text, "%02x", bytes[i]);
    }
}

/* Each field that counts, as "VALUE/MASK" in hex. */
static void flow_put_match(Visitor *v, const RuetFlowBucket *bucket)
{
    ruet_begin_dict(v, "match");
    for (unsigned i = 0; i < ARRAY_SIZE(fields); i++) {
        const uint8_t *mask =
            (const uint8_t *)&bucket->group->mask + fields[i].offset;
        g_autoptr(GString) text = g_string_new(NULL);
        size_t size = fields[i].size;

        if (buffer_is_zero(mask, size)) {
            continue;
        }
        if (size == 16 && buffer_is_zero(mask + 4, 12)) {
            size = 4; /* as much as IPv4 uses */
        }
        flow_append_hex(
            text, (const uint8_t *)&bucket->value + fields[i].offset, size);
        g_string_append_c(text, '/');
        flow_append_hex(text, mask, size);
        ruet_put_string(v, fields[i].name, text->str);
    }
    ruet_end_dict(v);
}

static void flow_describe(Visitor *v, RuetObject *obj)
{
    static const char *const types[] = {
        [RUET_FLOW_NORMAL] = "normal",
        [RUET_FLOW_ALL_DEFAULT] = "all-default",
        [RUET_FLOW_MC_DEFAULT] = "mc-default",
        [RUET_FLOW_SNIFFER] = "sniffer",
        [RUET_FLOW_NETDEV] = "netdev",
    };
    RuetFlow *flow = container_of(obj, RuetFlow, obj);
    size_t type =
        flow->bucket ? RUET_FLOW_NORMAL : flow->list - flow->port->flows.lists;

    ruet_put_string(v, "type", ruet_name_in(types, type));
    ruet_put_number(v, "port", flow->port->number);
    ruet_put_number(v, "qp", flow->qp_number);
    ruet_put_number(v, "priority", flow->priority);
    ruet_put_bool(v, "drop", flow->flags & RUET_FLOW_DROP);
    ruet_put_bool(v, "dont-trap", flow->flags & RUET_FLOW_DONT_TRAP);
    ruet_put_handle(v, "flow-counters", flow->counters);
    if (flow->flags & RUET_FLOW_TAG) {
        ruet_put_number(v, "tag", flow->tag);
    }
    if (flow->bucket) {
        flow_put_match(v, flow->bucket);
    }
}

const RuetKind ruet_flow_kind = {
    .id = RUET_KIND_FLOW,
    .name = "flow",
    .order = 160,
    .limit = 1048576,
    .reserve = RUET_RESERVED_OBJECTS,
    .size = sizeof(RuetFlow) + RUET_FLOW_INDEX_BYTES,
    .visit = flow_visit,
    .compare = flow_compare,
    .report = { "flows", "Flow rules", flow_describe },
};
