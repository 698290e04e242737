/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reports on WQs, indirection tables, flows and multicast groups */
#include "qemu/osdep.h"
#include "../core/device.h"
#include "../core/multicast.h"
#include "../core/rss.h"
#include "describe.h"

void ruet_describe_wq(Visitor *v, RuetObject *obj)
{
    static const char *const states[] = {
        [RUET_WQS_RESET] = "RESET",
        [RUET_WQS_READY] = "READY",
        [RUET_WQS_ERR] = "ERR",
    };
    RuetWq *wq = container_of(obj, RuetWq, qp.obj);

    put_string(v, "state", ruet_name_in(states, ruet_wq_state(wq)));
    put_handle(v, "pd", wq->qp.pd);
    put_handle(v, "cq", wq->qp.recv_cq);
    if (wq->qp.port) {
        put_number(v, "port", wq->qp.port->number);
    }
    ruet_begin_ring(v, "ring", &wq->qp.rq, false);
    end_dict(v);
}

void ruet_describe_rss_table(Visitor *v, RuetObject *obj)
{
    RuetRssTable *table = container_of(obj, RuetRssTable, obj);

    begin_list(v, "wqs");
    for (uint32_t i = 0; i < table->size; i++) {
        put_handle(v, NULL, table->entries[i]);
    }
    end_list(v);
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

static void append_hex(GString *text, const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        g_string_append_printf(text, "%02x", bytes[i]);
    }
}

/* Each field that counts, as "VALUE/MASK" in hex. */
static void put_match(Visitor *v, const RuetFlowBucket *bucket)
{
    begin_dict(v, "match");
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
        append_hex(text, (const uint8_t *)&bucket->value + fields[i].offset,
                   size);
        g_string_append_c(text, '/');
        append_hex(text, mask, size);
        put_string(v, fields[i].name, text->str);
    }
    end_dict(v);
}

void ruet_describe_flow(Visitor *v, RuetObject *obj)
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

    put_string(v, "type", ruet_name_in(types, type));
    put_number(v, "port", flow->port->number);
    put_handle(v, "qp", flow->qp);
    put_number(v, "priority", flow->priority);
    put_bool(v, "drop", flow->flags & RUET_FLOW_DROP);
    put_bool(v, "dont-trap", flow->flags & RUET_FLOW_DONT_TRAP);
    put_handle(v, "flow-counters", flow->counters);
    if (flow->flags & RUET_FLOW_TAG) {
        put_number(v, "tag", flow->tag);
    }
    if (flow->bucket) {
        put_match(v, flow->bucket);
    }
}

void ruet_describe_counters(Visitor *v, RuetObject *obj)
{
    RuetCounters *counters = container_of(obj, RuetCounters, obj);

    put_number(v, "packets", counters->packets);
    put_number(v, "bytes", counters->bytes);
}

void ruet_describe_groups(Visitor *v, RuetCore *core)
{
    g_autoptr(GList) groups = ruet_groups_sorted(core);

    for (GList *next = groups; next; next = next->next) {
        const RuetGroup *group = next->data;

        begin_dict(v, NULL);
        ruet_put_gid(v, "address", group->gid);
        begin_list(v, "qps");
        for (uint32_t i = 0; i < group->count; i++) {
            put_handle(v, NULL, group->qps[i]);
        }
        end_list(v);
        end_dict(v);
    }
}
