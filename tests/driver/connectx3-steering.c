/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Test driver of -device connectx3: B0 and device-managed steering */
#include "qemu/osdep.h"
#include "qemu/cutils.h"
#include "connectx3-verbs.h"

#define RULE_SIZE    256
#define NIC_PRIORITY 0x5000
#define PROTOCOL_IB  0
#define PROTOCOL_ETH 1

enum {
    SPEC_ETHERNET = 0xe001,
    SPEC_IPV4,
    SPEC_TCP = 0xe004,
    SPEC_GID,
    SPEC_UDP,
};

/* An entry of B0's hash table */
typedef struct Mcg {
    uint32_t next;
    uint32_t count;
    uint32_t reserved[2];
    uint8_t key[16];
    uint32_t qps[8];
} Mcg;

static uint8_t *begin_spec(uint8_t **end, uint16_t id, size_t size)
{
    uint8_t *spec = *end;

    spec[0] = size / 4;
    stw_be_p(spec + 2, id);
    *end += size;
    return spec;
}

static void put_masked(uint8_t *value, uint8_t *mask, const void *from,
                       size_t size)
{
    memcpy(value, from, size);
    memset(mask, buffer_is_zero(from, size) ? 0 : 0xff, size);
}

static uint8_t *put_specs(uint8_t *end, const Packet *match)
{
    uint8_t *p = begin_spec(&end, SPEC_ETHERNET, 48);

    put_masked(p + 0xa, p + 0x12, match->dmac, 6);
    put_masked(p + 0x1a, p + 0x22, match->smac, 6);
    p[0x29] = !!match->ethertype;
    stw_be_p(p + 0x2a, match->ethertype);
    stw_be_p(p + 0x2c, match->tags ? 0xfff : 0);
    stw_be_p(p + 0x2e, match->tci[0]);
    if (match->version == 4) {
        p = begin_spec(&end, SPEC_IPV4, 24);
        put_masked(p + 8, p + 0xc, match->dst + 12, 4);
        put_masked(p + 0x10, p + 0x14, match->src + 12, 4);
    }
    if (match->protocol) {
        p = begin_spec(
            &end, match->protocol == IPPROTO_TCP ? SPEC_TCP : SPEC_UDP, 24);
        put_masked(p + 0xa, p + 0xe,
                   &(uint16_t){ cpu_to_be16(match->dst_port) }, 2);
        put_masked(p + 0x12, p + 0x16,
                   &(uint16_t){ cpu_to_be16(match->src_port) }, 2);
    }
    return end;
}

HcaCommand hca_rule_command(const HcaRule *rule)
{
    uint8_t *box = card_own(rule->qp->hca->card, RULE_SIZE), *end = box + 16;

    stw_be_p(box, rule->priority);
    box[2] = rule->type;
    box[3] = 1 << 3; /* looped-back frames too */
    box[7] = rule->qp->port;
    stl_be_p(box + 8, rule->qp->number);
    if (rule->gid) {
        uint8_t *p = begin_spec(&end, SPEC_GID, 48);

        put_masked(p + 0x10, p + 0x20, rule->gid, 16);
    } else if (rule->type == RULE_REGULAR) {
        end = put_specs(end, &rule->match);
    }
    return (HcaCommand){ FLOW_ATTACH, (end - box) / 4, .mailbox = box,
                         .size = end - box };
}

uint64_t hca_attach_rule(const HcaRule *rule)
{
    HcaCommand command = hca_rule_command(rule);

    g_assert_cmphex(hca_submit(rule->qp->hca, &command), ==, HCA_OK);
    return rule->qp->hca->result;
}

static Mcg read_mcg(Hca *hca, uint32_t index)
{
    Mcg mcg;

    hca_run(hca, READ_MCG, index);
    bus_read(hca->card->bus, hca->outbox, &mcg, sizeof(mcg));
    return mcg;
}

static void write_mcg(Hca *hca, uint32_t index, uint8_t variant, Mcg *mcg)
{
    hca_run(hca, WRITE_MCG, index, variant, .mailbox = (uint8_t *)mcg,
            .size = sizeof(*mcg));
}

static unsigned members(const Mcg *mcg)
{
    return be32_to_cpu(mcg->count) & 0xffffff;
}

/* Keys that share a hash go into a chain, from the table's second half. */
static uint32_t attach_key(const HcaQp *qp, uint8_t *key, uint32_t protocol)
{
    Hca *hca = qp->hca;
    uint32_t index;
    Mcg mcg;

    hca_run(hca, MGID_HASH, .variant = protocol, .mailbox = key, .size = 16);
    index = hca->result;
    g_assert_cmpuint(index, <, 1 << 12);
    for (mcg = read_mcg(hca, index); members(&mcg) && memcmp(mcg.key, key, 16);
         mcg = read_mcg(hca, index)) {
        if (!mcg.next) {
            mcg.next = cpu_to_be32(hca->next_mcg++ << 6);
            write_mcg(hca, index, 0, &mcg);
        }
        index = be32_to_cpu(mcg.next) >> 6;
    }
    g_assert_cmpuint(members(&mcg), <, ARRAY_SIZE(mcg.qps));
    memcpy(mcg.key, key, 16);
    mcg.qps[members(&mcg)] = cpu_to_be32(qp->number);
    mcg.count = cpu_to_be32(protocol << 30 | (members(&mcg) + 1));
    write_mcg(hca, index, 0, &mcg);
    return index;
}

uint64_t hca_attach_mac(const HcaQp *qp, const uint8_t *mac)
{
    uint8_t key[16] = { [5] = qp->port, [7] = !(mac[0] & 1) << 1 };
    HcaRule rule = { qp, NIC_PRIORITY };

    memcpy(rule.match.dmac, mac, 6);
    memcpy(key + 10, mac, 6);
    return qp->hca->managed_steering ? hca_attach_rule(&rule) :
                                       attach_key(qp, key, PROTOCOL_ETH);
}

uint64_t hca_attach_group(const HcaQp *qp, const HcaPath *group)
{
    uint8_t gid[16], mac[6];

    path_destination(group, gid, mac);
    return qp->hca->managed_steering ? hca_rule(qp, NIC_PRIORITY, .gid = gid) :
                                       attach_key(qp, gid, PROTOCOL_IB);
}

void hca_detach(const HcaQp *qp, uint64_t id)
{
    unsigned i = 0;
    Mcg mcg;

    if (qp->hca->managed_steering) {
        hca_run(qp->hca, FLOW_DETACH, .input = id);
        return;
    }
    mcg = read_mcg(qp->hca, id);
    while (be32_to_cpu(mcg.qps[i]) != qp->number) {
        g_assert_cmpuint(++i, <, members(&mcg));
    }
    mcg.count = cpu_to_be32(be32_to_cpu(mcg.count) - 1);
    mcg.qps[i] = mcg.qps[members(&mcg)];
    mcg.qps[members(&mcg)] = 0;
    write_mcg(qp->hca, id, 0, &mcg);
}

void hca_set_promiscuous(const HcaQp *qp, bool unicast, bool on)
{
    Mcg mcg = {
        .count = cpu_to_be32(PROTOCOL_ETH << 30 | on),
        .qps = { cpu_to_be32(on ? qp->number : 0) },
    };

    write_mcg(qp->hca, qp->port << 16 | unicast << 1, 1, &mcg);
}
