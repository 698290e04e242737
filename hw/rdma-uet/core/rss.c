/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Receive-side scaling: indirection tables and RSS QPs */
#include "qemu/osdep.h"
#include "qemu/host-utils.h"
#include "describe.h"
#include "frame.h"
#include "rss.h"
#include "stream.h"

#define ADDRESS_FIELDS (RUET_RSS_IPV4 | RUET_RSS_IPV6)
#define PORT_FIELDS    (RUET_RSS_TCP | RUET_RSS_UDP)

static RuetRssQp *rss_of_qp(RuetQp *qp)
{
    return container_of(qp, RuetRssQp, qp);
}

static void rss_table_finalize(RuetObject *obj)
{
    RuetRssTable *table = container_of(obj, RuetRssTable, obj);

    for (unsigned i = 0; i < table->size; i++) {
        ruet_object_put(table->entries[i]);
    }
}

static bool rss_check_size(RuetCore *core, uint32_t size)
{
    return (is_power_of_2(size) && size <= RUET_MAX_RSS_TABLE_SIZE) ||
           ruet_refuse(core, false,
                       "RSS table size %u: not a power of two up to %d", size,
                       RUET_MAX_RSS_TABLE_SIZE);
}

RuetStatus ruet_rss_table_create(RuetContext *ctx, const RuetRssTableArgs *args,
                                 RuetObject **made)
{
    uint32_t size = args->size;
    RuetRssTable *table;

    if (!rss_check_size(ctx->obj.core, size)) {
        return RUET_ERR_INVALID;
    }

    table = ruet_object_new(ctx, RUET_KIND_RSS_TABLE, sizeof(*table),
                            rss_table_finalize);
    if (!table) {
        return RUET_ERR_NO_RESOURCES;
    }
    table->size = size;
    for (unsigned i = 0; i < size; i++) {
        table->entries[i] = ruet_object_use(ctx, args->wqs[i], RUET_KIND_WQ);
        if (!table->entries[i]) {
            ruet_object_free(&table->obj);
            return RUET_ERR_HANDLE;
        }
    }
    return ruet_object_finish(&table->obj, RUET_OK, made);
}

/* A QP is one user of a WQ, however often its table repeats that WQ. */
static bool rss_first_occurrence(const RuetRssTable *table, unsigned index)
{
    for (unsigned i = 0; i < index; i++) {
        if (table->entries[i] == table->entries[index]) {
            return false;
        }
    }
    return true;
}

static RuetStatus rss_bind_port(RuetQp *qp, RuetPort *port)
{
    RuetRssTable *table = rss_of_qp(qp)->table;

    if (!table) {
        return RUET_OK;
    }
    for (unsigned i = 0; i < table->size; i++) {
        RuetQp *wq = &table->entries[i]->qp;

        if (wq->port && wq->port != port) {
            return ruet_refuse(qp->obj.core, RUET_ERR_INVALID,
                               "QP 0x%x: port %u: WQ 0x%x is on port %u",
                               qp->obj.number, port->number, wq->obj.number,
                               wq->port->number);
        }
    }
    for (unsigned i = 0; !qp->port && i < table->size; i++) {
        if (rss_first_occurrence(table, i)) {
            ruet_wq_attach(table->entries[i], port);
        }
    }
    return RUET_OK;
}

static void rss_reset(RuetQp *qp)
{
    RuetRssTable *table = rss_of_qp(qp)->table;

    for (unsigned i = 0; table && qp->port && i < table->size; i++) {
        if (rss_first_occurrence(table, i)) {
            ruet_wq_detach(table->entries[i]);
        }
    }
}

RuetStatus ruet_rss_start(RuetQp *qp, RuetPort *port)
{
    RuetStatus status = rss_bind_port(qp, port);

    if (!status) {
        qp->port = port;
        ruet_qp_set_state(qp, RUET_QPS_RTR);
    }
    return status;
}

static void rss_finalize(RuetObject *obj)
{
    ruet_qp_finalize(obj);
    ruet_object_put(container_of(obj, RuetRssQp, qp.obj)->table);
}

RuetStatus ruet_rss_qp_create(RuetContext *ctx, const RuetRssQpArgs *args,
                              RuetObject **made)
{
    uint32_t fields = args->fields;
    bool late = ctx->obj.core->interface->late_binding;
    RuetRssTable *table;
    RuetRssQp *rss;
    RuetPd *pd;

    if (fields & ~(ADDRESS_FIELDS | PORT_FIELDS) ||
        (fields & PORT_FIELDS && !(fields & ADDRESS_FIELDS))) {
        return ruet_refuse(ctx->obj.core, RUET_ERR_UNSUPPORTED,
                           "RSS fields 0x%x: unknown, or ports alone", fields);
    }
    pd = ruet_object_lookup(ctx, args->pd, RUET_KIND_PD);
    table =
        late ? NULL : ruet_object_lookup(ctx, args->table, RUET_KIND_RSS_TABLE);
    if (!pd || (!table && !late)) {
        return RUET_ERR_HANDLE;
    }
    if (late && !rss_check_size(ctx->obj.core, args->size)) {
        return RUET_ERR_INVALID;
    }

    rss = ruet_qp_new(ctx, RUET_KIND_QP, &ruet_rss_transport, pd);
    if (!rss) {
        return RUET_ERR_NO_RESOURCES;
    }
    rss->qp.obj.finalize = rss_finalize;
    rss->table = ruet_object_get(table);
    rss->first_qp = args->first_qp;
    rss->size = table ? table->size : args->size;
    rss->fields = fields;
    memcpy(rss->key, args->key, sizeof(rss->key));
    ruet_toeplitz_init(&rss->toeplitz, rss->key);
    return ruet_object_finish(&rss->qp.obj, RUET_OK, made);
}

static bool rss_hashes(const RuetRssQp *rss, unsigned field,
                       const RuetFrame *frame, unsigned layer)
{
    return rss->fields & field && ruet_frame_has(frame, layer);
}

static RuetQp *rss_queue(const RuetRssQp *rss, uint32_t hash)
{
    uint32_t entry = hash & (rss->size - 1);
    RuetQp *queue;

    if (rss->table) {
        return &rss->table->entries[entry]->qp;
    }
    queue = ruet_object_by_number(rss->qp.obj.core, RUET_KIND_QP,
                                  rss->first_qp + entry);
    return queue && queue->type == RUET_QPT_RAW && queue->port == rss->qp.port ?
               queue :
               NULL;
}

RuetQp *ruet_rss_select(RuetQp *qp, const RuetFrame *frame, RuetCompletion *cqe)
{
    const struct ruet_flow_key *key = &frame->key;
    const RuetRssQp *rss = rss_of_qp(qp);
    const RuetToeplitz *toeplitz = &rss->toeplitz;
    uint32_t hash;
    size_t size;

    if (rss_hashes(rss, RUET_RSS_IPV4, frame, RUET_LAYER_IPV4)) {
        size = 4;
    } else if (rss_hashes(rss, RUET_RSS_IPV6, frame, RUET_LAYER_IPV6)) {
        size = 16;
    } else {
        return rss_queue(rss, 0);
    }

    hash = ruet_toeplitz(toeplitz, 0, key->src_ip, size) ^
           ruet_toeplitz(toeplitz, size, key->dst_ip, size);
    cqe->flags |= RUET_CQE_HASH_L3;
    if (rss_hashes(rss, RUET_RSS_TCP, frame, RUET_LAYER_TCP) ||
        rss_hashes(rss, RUET_RSS_UDP, frame, RUET_LAYER_UDP)) {
        hash ^= ruet_toeplitz(toeplitz, 2 * size, &key->src_port, 2) ^
                ruet_toeplitz(toeplitz, 2 * size + 2, &key->dst_port, 2);
        cqe->flags |= RUET_CQE_HASH_L4;
    }
    cqe->rss_hash = hash;
    return rss_queue(rss, hash);
}

static void rss_table_visit(RuetStream *s, void *object)
{
    RuetRssTable *table = object;
    RuetRssTableArgs args = { .size = table ? table->size : 0 };

    VISIT_RANGE(s, 32, args.size, 0, RUET_MAX_RSS_TABLE_SIZE);
    for (uint32_t i = 0; i < args.size; i++) {
        args.wqs[i] = ruet_visit_handle(s, table ? table->entries[i] : NULL);
    }
    RUET_STREAM_CREATE(s, table, ruet_rss_table_create, &args);
}

static void rss_table_describe(Visitor *v, RuetObject *obj)
{
    RuetRssTable *table = container_of(obj, RuetRssTable, obj);

    ruet_begin_list(v, "wqs");
    for (uint32_t i = 0; i < table->size; i++) {
        ruet_put_handle(v, NULL, table->entries[i]);
    }
    ruet_end_list(v);
}

const RuetKind ruet_rss_table_kind = {
    .id = RUET_KIND_RSS_TABLE,
    .name = "RSS table",
    .order = 130,
    .limit = 131072,
    .reserve = RUET_RESERVED_OBJECTS,
    .size = sizeof(RuetRssTable),
    .visit = rss_table_visit,
    .report = { "rss-tables", "Indirection tables", rss_table_describe },
};

static void rss_qp_visit(RuetStream *s, void *object)
{
    RuetRssQpArgs args = { 0 };
    RuetRssQp *rss = object;

    if (rss) {
        args.first_qp = rss->first_qp;
        args.size = rss->size;
        args.fields = rss->fields;
        memcpy(args.key, rss->key, sizeof(args.key));
    }
    args.pd = ruet_visit_handle(s, rss ? rss->qp.pd : NULL);
    if (s->core->interface->late_binding) {
        VISIT(s, 32, args.first_qp);
        VISIT(s, 32, args.size);
    } else {
        args.table = ruet_visit_handle(s, rss ? rss->table : NULL);
    }
    VISIT(s, 32, args.fields);
    VISIT_BYTES(s, args.key);
    rss = RUET_STREAM_CREATE(s, rss, ruet_rss_qp_create, &args);
    if (rss) {
        ruet_visit_qp_state(s, &rss->qp);
    }
}

static void rss_qp_describe(Visitor *v, RuetQp *qp)
{
    const RuetRssQp *rss = rss_of_qp(qp);

    ruet_put_handle(v, "rss-table", rss->table);
    if (!rss->table) {
        ruet_begin_list(v, "qps");
        for (uint32_t i = 0; i < rss->size; i++) {
            ruet_put_number(v, NULL, rss->first_qp + i);
        }
        ruet_end_list(v);
    }
    ruet_put_number(v, "rss-fields", rss->fields);
}

const RuetTransport ruet_rss_transport = {
    .name = "RSS",
    .type = RUET_QPT_RAW,
    .qp_size = sizeof(RuetRssQp),
    .rules = { .init = RUET_QP_PORT },
    .bind_port = rss_bind_port,
    .reset = rss_reset,
    .constructor = 1,
    .visit_object = rss_qp_visit,
    .describe = rss_qp_describe,
};
