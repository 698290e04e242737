/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The hash table whose entries each list the QPs of a MAC address or of a
 * multicast GID.  Its first part has an entry for each hash value, and its
 * second the entries that those are chained to.
 *
 * In B0 steering the driver builds the chains, and so they may be wrong in any
 * way.  With device-managed steering the card does, and only for GIDs.
 */
#include "qemu/osdep.h"
#include "qemu/xxhash.h"
#include "hw/rdma-uet/core/describe.h"
#include "hw/rdma-uet/core/frame.h"
#include "hw/rdma-uet/core/stream.h"
#include "command.h"

#define ENTRY_SIZE (CX3_MCG_QPS + RUET_MAX_GROUP_QPS * sizeof(uint32_t))
#define KEY_SIZE   sizeof_field(Cx3Mcg, key)
#define NEXT_SHIFT 6
#define MAX_CHAIN  256

/* The key of a MAC address */
enum {
    KEY_PORT = 5,
    KEY_KIND = 7,
    KEY_MAC = 10,
};
#define KIND_UNICAST      2 /* also in the modifier for a promiscuous list */
#define WRITE_PROMISCUOUS 1

static uint32_t groups_table_size(const Cx3Card *card)
{
    return cx3_managed_steering(card) ? CX3_MAX_MCGS :
                                        cx3_table_size(card, CX3_HCA_LOG_MCGS);
}

static uint32_t groups_hash_values(const Cx3Card *card)
{
    return cx3_managed_steering(card) ?
               CX3_MAX_MCGS / 2 :
               cx3_table_size(card, CX3_HCA_LOG_MCG_HASH);
}

static uint32_t groups_hash(const Cx3Card *card, const uint8_t *key)
{
    return qemu_xxhash4(ldq_be_p(key), ldq_be_p(key + 8)) %
           groups_hash_values(card);
}

static unsigned groups_promiscuous_slot(unsigned port, bool unicast)
{
    return CX3_MAX_MCGS + 2 * (port - 1) + unicast;
}

/* Returns the entry, which starts zeroed, or NULL if there is no memory. */
static Cx3Mcg *groups_get(Cx3Card *card, uint32_t slot)
{
    if (!card->mcgs[slot] &&
        ruet_object_charge(&card->core->objects.root.obj, sizeof(Cx3Mcg))) {
        card->mcgs[slot] = g_new0(Cx3Mcg, 1);
    }
    return card->mcgs[slot];
}

static void groups_free(Cx3Card *card, uint32_t slot)
{
    if (card->mcgs[slot]) {
        ruet_object_refund(&card->core->objects.root.obj, sizeof(Cx3Mcg));
        g_clear_pointer(&card->mcgs[slot], g_free);
    }
}

void cx3_groups_clear(Cx3Card *card)
{
    for (uint32_t slot = 0; slot < CX3_MCG_SLOTS; slot++) {
        groups_free(card, slot);
    }
}

/*
 * Follows the key's chain.  Returns its entry, or else NULL, and leaves in
 * @slot the last one that it has looked at.
 */
static Cx3Mcg *groups_find(const Cx3Card *card, const uint8_t *key,
                           unsigned protocol, uint32_t *slot)
{
    *slot = groups_hash(card, key);
    for (unsigned steps = 0; steps < MAX_CHAIN && card->mcgs[*slot]; steps++) {
        Cx3Mcg *entry = card->mcgs[*slot];

        if (entry->count && entry->protocol == protocol &&
            !memcmp(entry->key, key, KEY_SIZE)) {
            return entry;
        }
        if (!entry->next) {
            break;
        }
        *slot = entry->next;
    }
    return NULL;
}

/* Member @i of @entry, unless it is to be spared its own frame. */
static RuetQp *groups_member(RuetCore *core, const Cx3Mcg *entry, unsigned i,
                             const RuetFrame *frame)
{
    RuetQp *qp = cx3_find(core, RUET_KIND_QP, entry->qps[i] & CX3_NUMBER_MASK);

    return qp == frame->sender && entry->qps[i] & CX3_MCG_NO_LOOPBACK ? NULL :
                                                                        qp;
}

/* The driver adds its promiscuous QPs to every entry itself. */
bool cx3_steer(RuetPort *port, const RuetFrame *frame)
{
    bool unicast = !is_multicast_ether_addr(frame->key.dmac);
    uint8_t key[KEY_SIZE] = {
        [KEY_PORT] = port->number, [KEY_KIND] = unicast ? KIND_UNICAST : 0
    };
    const Cx3Card *card = cx3_card(port->core);
    const Cx3Mcg *entry;
    bool delivered = false;
    uint32_t slot;

    if (cx3_managed_steering(card)) {
        return false;
    }
    memcpy(key + KEY_MAC, frame->key.dmac, ETH_ALEN);
    entry = groups_find(card, key, CX3_MCG_ETHERNET, &slot) ?:
                card->mcgs[groups_promiscuous_slot(port->number, unicast)];
    for (unsigned i = 0; entry && i < entry->count; i++) {
        RuetQp *qp = groups_member(port->core, entry, i, frame);

        if (qp) {
            ruet_flow_deliver(port, qp, frame, &(RuetCompletion){ 0 });
            delivered = true;
        }
    }
    return delivered;
}

const RuetGroup *cx3_find_group(RuetPort *port, const RuetFrame *frame)
{
    RuetCore *core = port->core;
    RuetGroup *group = &cx3_card(core)->group;
    const Cx3Mcg *entry;
    uint32_t slot;

    ruet_gid_of_destination(group->gid, frame);
    entry = groups_find(cx3_card(core), group->gid, CX3_MCG_ROCE, &slot);
    group->count = 0;
    for (unsigned i = 0; entry && i < entry->count; i++) {
        RuetQp *qp = groups_member(core, entry, i, frame);

        /* A QP that has joined twice gets a message once. */
        if (qp && qp->type == RUET_QPT_UD &&
            qp->last_frame != core->frame_serial) {
            qp->last_frame = core->frame_serial;
            group->qps[group->count++] = qp;
        }
    }
    return entry ? group : NULL;
}

/* An entry for a new GID: the first of its chain, or one after @last. */
static Cx3Mcg *groups_extend_chain(Cx3Card *card, uint32_t first, uint32_t last,
                                   uint32_t *slot)
{
    *slot = first;
    if (!card->mcgs[first] || !card->mcgs[first]->count) {
        return groups_get(card, first);
    }
    *slot = groups_hash_values(card);
    while (*slot < CX3_MAX_MCGS && card->mcgs[*slot]) {
        ++*slot;
    }
    if (*slot == CX3_MAX_MCGS || !card->mcgs[last] || card->mcgs[last]->next) {
        return ruet_refuse(card->core, NULL,
                           "the table of multicast groups is full");
    }
    if (groups_get(card, *slot)) {
        card->mcgs[last]->next = *slot;
    }
    return card->mcgs[*slot];
}

Cx3Status cx3_group_join(Cx3Card *card, const uint8_t *gid, uint32_t qp,
                         uint32_t *index)
{
    Cx3Mcg *entry =
        groups_find(card, gid, CX3_MCG_ROCE, index) ?:
            groups_extend_chain(card, groups_hash(card, gid), *index, index);

    if (!entry) {
        return CX3_EXCEEDS_LIMIT;
    }
    if (entry->count == RUET_MAX_GROUP_QPS) {
        return ruet_refuse(card->core, CX3_EXCEEDS_LIMIT,
                           "a multicast group has at most %d QPs",
                           RUET_MAX_GROUP_QPS);
    }
    memcpy(entry->key, gid, KEY_SIZE);
    entry->protocol = CX3_MCG_ROCE;
    entry->qps[entry->count++] = qp;
    return CX3_OK;
}

/* The first entry of a chain has to stay for as long as others follow it. */
static void groups_unlink(Cx3Card *card, uint32_t index)
{
    const Cx3Mcg *entry = card->mcgs[index];
    uint32_t slot = groups_hash(card, entry->key);

    if (slot == index && entry->next) {
        return;
    }
    for (unsigned steps = 0;
         steps < MAX_CHAIN && card->mcgs[slot] && card->mcgs[slot]->next;
         steps++) {
        Cx3Mcg *before = card->mcgs[slot];

        slot = before->next;
        if (slot == index) {
            before->next = entry->next;
            break;
        }
    }
    groups_free(card, index);
}

bool cx3_group_leave(Cx3Card *card, uint32_t index, uint32_t qp)
{
    Cx3Mcg *entry = index < CX3_MAX_MCGS ? card->mcgs[index] : NULL;

    for (unsigned i = 0; entry && i < entry->count; i++) {
        if ((entry->qps[i] & CX3_NUMBER_MASK) == qp) {
            entry->qps[i] = entry->qps[--entry->count];
            if (!entry->count) {
                groups_unlink(card, index);
            }
            return true;
        }
    }
    return false;
}

static Cx3Status groups_check_call(Cx3Call *call, uint32_t index)
{
    if (cx3_managed_steering(call->card)) {
        return ruet_refuse(call->core, CX3_BAD_SYSTEM_STATE,
                           "INIT_HCA has chosen device-managed steering");
    }
    return ruet_check_range(call->core, "the entry", index, 0,
                            groups_table_size(call->card) - 1) ?
               CX3_OK :
               CX3_BAD_INDEX;
}

static Cx3Status groups_hash_key(Cx3Call *call)
{
    call->result = groups_hash(call->card, call->in);
    return groups_check_call(call, 0);
}

static Cx3Status groups_read(Cx3Call *call)
{
    Cx3Status status = groups_check_call(call, call->modifier);
    const Cx3Mcg *entry = status ? NULL : call->card->mcgs[call->modifier];

    if (entry) {
        stl_be_p(call->out + CX3_MCG_NEXT, entry->next << NEXT_SHIFT);
        stl_be_p(call->out + CX3_MCG_COUNT,
                 (uint32_t)entry->protocol << 30 | entry->count);
        memcpy(call->out + CX3_MCG_KEY, entry->key, KEY_SIZE);
        for (size_t i = 0; i < entry->count; i++) {
            stl_be_p(call->out + CX3_MCG_QPS + i * sizeof(uint32_t),
                     entry->qps[i]);
        }
    }
    return status;
}

static Cx3Status groups_store(Cx3Card *card, uint32_t slot, const uint8_t *in)
{
    uint32_t next = (uint32_t)ldl_be_p(in + CX3_MCG_NEXT) >> NEXT_SHIFT;
    uint32_t count = ldl_be_p(in + CX3_MCG_COUNT) & CX3_NUMBER_MASK;
    Cx3Mcg *entry;

    if (!ruet_check_range(card->core, "next_gid_index", next, 0,
                          groups_table_size(card) - 1)) {
        return CX3_BAD_INDEX;
    }
    if (!ruet_check_range(card->core, "members_count", count, 0,
                          RUET_MAX_GROUP_QPS)) {
        return CX3_EXCEEDS_LIMIT;
    }
    if (!next && !count) {
        groups_free(card, slot);
        return CX3_OK;
    }
    entry = groups_get(card, slot);
    if (!entry) {
        return CX3_EXCEEDS_LIMIT;
    }
    entry->next = next;
    entry->protocol = in[CX3_MCG_COUNT] >> 6;
    entry->count = count;
    memcpy(entry->key, in + CX3_MCG_KEY, KEY_SIZE);
    for (size_t i = 0; i < count; i++) {
        entry->qps[i] = ldl_be_p(in + CX3_MCG_QPS + i * sizeof(uint32_t));
    }
    return CX3_OK;
}

static Cx3Status groups_write(Cx3Call *call)
{
    const RuetPort *port;

    if (call->variant != WRITE_PROMISCUOUS) {
        return groups_check_call(call, call->modifier) ?:
                   groups_store(call->card, call->modifier, call->in);
    }
    port = ruet_port_lookup(call->core, call->modifier >> 16);
    if (!port) {
        return CX3_BAD_PARAMETER;
    }
    return groups_check_call(call, 0) ?:
                                        groups_store(call->card,
                                                     groups_promiscuous_slot(
                                port->number, call->modifier & KIND_UNICAST),
                                                     call->in);
}

const Cx3Command cx3_group_commands[] = {
    { CX3_COMMAND(MGID_HASH, groups_hash_key), .in_size = KEY_SIZE },
    { CX3_COMMAND(READ_MCG, groups_read), .out_size = ENTRY_SIZE },
    { CX3_COMMAND(WRITE_MCG, groups_write), .in_size = ENTRY_SIZE },
    {},
};

static void groups_visit_entry(RuetStream *s, uint32_t slot)
{
    Cx3Mcg *entry;

    VISIT_RANGE(s, 16, slot, 0, CX3_MCG_SLOTS - 1);
    entry = groups_get(cx3_card(s->core), slot);
    if (!entry) {
        ruet_stream_refused(s);
        return;
    }
    VISIT_RANGE(s, 16, entry->next, 0, CX3_MAX_MCGS - 1);
    VISIT_RANGE(s, 8, entry->protocol, 0, 3);
    VISIT_BYTES(s, entry->key);
    VISIT_RANGE(s, 8, entry->count, 0, RUET_MAX_GROUP_QPS);
    for (unsigned i = 0; i < entry->count; i++) {
        VISIT(s, 32, entry->qps[i]);
    }
}

/* The chains depend on groups_hash(), which so is part of the format. */
void cx3_visit_mcgs(RuetStream *s)
{
    const Cx3Card *card = cx3_card(s->core);
    uint32_t count = 0;

    ruet_stream_subject(s, "steering", 0);
    for (uint32_t slot = 0; slot < CX3_MCG_SLOTS; slot++) {
        count += !!card->mcgs[slot];
    }
    VISIT_RANGE(s, 16, count, 0, CX3_MCG_SLOTS);
    for (uint32_t slot = 0; count && ruet_stream_ok(s); slot++) {
        if (s->loading || card->mcgs[slot]) {
            groups_visit_entry(s, slot);
            count--;
        }
    }
}

static void groups_describe_entry(Visitor *v, uint32_t slot,
                                  const Cx3Mcg *entry)
{
    ruet_begin_dict(v, NULL);
    ruet_put_number(v, "index", slot);
    if (slot >= CX3_MAX_MCGS) {
        ruet_put_number(v, "port", (slot - CX3_MAX_MCGS) / 2 + 1);
        ruet_put_string(v, "promiscuous", slot % 2 ? "unicast" : "multicast");
    } else if (entry->protocol == CX3_MCG_ETHERNET) {
        ruet_put_number(v, "port", entry->key[KEY_PORT]);
        ruet_put_mac(v, "mac", entry->key + KEY_MAC);
    } else {
        ruet_put_gid(v, "gid", entry->key);
    }
    ruet_begin_list(v, "qps");
    for (unsigned i = 0; i < entry->count; i++) {
        ruet_put_number(v, NULL, entry->qps[i] & CX3_NUMBER_MASK);
    }
    ruet_end_list(v);
    ruet_end_dict(v);
}

void cx3_describe_mcgs(Visitor *v, RuetCore *core)
{
    const Cx3Card *card = cx3_card(core);

    for (uint32_t slot = 0; slot < CX3_MCG_SLOTS; slot++) {
        if (card->mcgs[slot] && card->mcgs[slot]->count) {
            groups_describe_entry(v, slot, card->mcgs[slot]);
        }
    }
}
