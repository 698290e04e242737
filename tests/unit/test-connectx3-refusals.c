/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * -device connectx3: each bad command gets its status and a line in the log,
 * and leaves the card as it was.
 */
#include "qemu/osdep.h"
#include "driver/connectx3-workload.h"
#include "driver/debug.h"
#include "fake/machine.h"

/* The objects of test_refusal(), and numbers that nothing has */
enum {
    RC = SPECIAL_QPS + 8,
    CQ = 0x80,
    SRQ = 0x40,
    UNUSED = 0x77,
    UNUSED_QP = 0x900,
};
/* Where a QP's context has this offset in its mailbox */
#define QPC(offset) (8 + (offset))

/* Starts from the latest command with this opcode, if there has been one. */
typedef struct Refusal {
    uint16_t opcode;
    uint32_t modifier;
    uint8_t status;
    const char *words;
    /* A change to the mailbox, or with no size a value for the input */
    uint16_t offset;
    uint8_t size;
    uint64_t value;
    uint8_t variant; /* to flip */
    bool managed_steering;
} Refusal;

static const Refusal refusals[] = {
    { 0x777, 0, HCA_BAD_OPCODE, "unknown command 0x777" },
    { INIT_HCA, 0, HCA_BAD_SYSTEM_STATE, "open already" },
    { QUERY_PORT, 3, HCA_BAD_PARAMETER, "port" },
    { INIT_PORT, 0, HCA_BAD_PARAMETER, "port" },
    { DUMP_ETH_STATS, 3, HCA_BAD_PARAMETER, "port" },
    { DIAG_RPRT, 3, HCA_BAD_PARAMETER, "port" },
    { MOD_STAT_CFG, 3 << 8, HCA_BAD_PARAMETER, "port", .variant = 2 },
    { QUERY_IF_STAT, 256, HCA_BAD_INDEX, "the counter" },
    { MAD_IFC, 3, HCA_BAD_PARAMETER, "port" },
    { MAD_IFC, 1, HCA_BAD_PARAMETER, "DMA error", .value = BUS_HOLE },
    { CONFIG_DEV, 0, HCA_BAD_PARAMETER, "update_flags", 0, 4, 1 },
    { CONFIG_DEV, 0, HCA_BAD_PARAMETER, "roce_v2_udp_dport", 0, 4, 8 },
    { SET_PORT, 3, HCA_BAD_PARAMETER, "port" },
    { SET_PORT, 1, HCA_BAD_PARAMETER, "opcode modifier", .variant = 1 },
    { SET_PORT, 0x701, HCA_BAD_PARAMETER, "no part 0x7" },
    { SET_PORT, 1, HCA_BAD_PARAMETER, "mtu", 0, 8, 0x10000ffffULL },

    { SET_ICM_SIZE, 0, HCA_OVER_LIMIT, "over 2^40", .value = 2 * TiB },
    { MAP_ICM, 0, HCA_BAD_PARAMETER, "count of entries" },
    { MAP_ICM, 257, HCA_BAD_PARAMETER, "count of entries" },
    { MAP_ICM, 1, HCA_BAD_RESOURCE_STATE, "mapped already" },
    { MAP_ICM, 1, HCA_BAD_PARAMETER, "whole pages", 0, 8, 0x800 },
    { MAP_ICM, 1, HCA_BAD_PARAMETER, "below 2^40", 0, 8, TiB },
    { MAP_ICM, 1, HCA_BAD_PARAMETER, "below 2^40", 8, 8, 0xfff },
    { MAP_ICM, 1, HCA_BAD_PARAMETER, "wrap", 8, 8, -HCA_PAGE | 1 },
    /* The first piece is good, and the second is at the same address. */
    { MAP_ICM, 2, HCA_BAD_RESOURCE_STATE, "mapped already", 0, 8, 0 },
    { UNMAP_ICM, 0, HCA_BAD_PARAMETER, "must be some" },
    { UNMAP_ICM, 2, HCA_BAD_PARAMETER, "below 2^40", .value = TiB - HCA_PAGE },

    { SW2HW_MPT, UNUSED, HCA_BAD_INDEX, "belongs in another" },
    { SW2HW_MPT, 0x100, HCA_BAD_RESOURCE_STATE, "has its entry", 8, 4,
      0x80100 },
    { HW2SW_MPT, UNUSED, HCA_BAD_RESOURCE_STATE, "not the card's" },
    { HW2SW_MPT, 1 << 19, HCA_BAD_INDEX, "the MPT entry" },
    { SW2HW_MPT, 0x101, HCA_ICM_ERROR, "not mapped", 0x2c, 8, GiB },
    { SW2HW_MPT, 0x101, HCA_ICM_ERROR, "present bit", 0x2c, 8, 0 },
    { SW2HW_MPT, 0x101, HCA_BAD_PARAMETER, "page_shift", 0x38, 4, 11 },
    { SW2HW_MPT, 0x101, HCA_BAD_PARAMETER, "page_shift", 0x38, 4, 0x10c },
    { SW2HW_MPT, 0x101, HCA_BAD_PARAMETER, "not aligned", 0x38, 4, 30 },
    { SW2HW_MPT, 0x101, HCA_OVER_LIMIT, "memory", 0x18, 8, TiB },
    { SW2HW_MPT, 0x101, HCA_BAD_PARAMETER, "length", 0x18, 8, UINT64_MAX },
    { SW2HW_MPT, 0x101, HCA_BAD_PARAMETER, "access", 2, 1, 0x21 },

    { SW2HW_EQ, 0, HCA_BAD_RESOURCE_STATE, "has its entry" },
    { SW2HW_EQ, 512, HCA_BAD_INDEX, "must be below" },
    { SW2HW_EQ, UNUSED, HCA_BAD_PARAMETER, "vector", 0x17, 1, 32 },
    { SW2HW_EQ, UNUSED, HCA_BAD_PARAMETER, "entries", 0xc, 1, 31 },
    { HW2SW_EQ, 0, HCA_BUSY, "EQ 0x0" },
    { HW2SW_EQ, UNUSED, HCA_BAD_RESOURCE_STATE, "no EQ 0x77" },
    { MAP_EQ, UNUSED, HCA_BAD_RESOURCE, "no EQ 0x77" },

    { SW2HW_CQ, CQ + 0x10000, HCA_BAD_RESOURCE_STATE, "has its entry" },
    { SW2HW_CQ, UNUSED, HCA_BAD_RESOURCE, "no EQ 0x9", 0x17, 1, 9 },
    { SW2HW_CQ, UNUSED, HCA_BAD_PARAMETER, "flags", 0, 4, 1 << 18 },
    { SW2HW_CQ, UNUSED, HCA_BAD_PARAMETER, "not aligned", 0x3f, 1, 1 },
    { SW2HW_CQ, UNUSED, HCA_ICM_ERROR, "not mapped", 0x1c, 4, GiB },
    { HW2SW_CQ, CQ, HCA_BUSY, "CQ 0x80" },
    { MODIFY_CQ, UNUSED, HCA_BAD_RESOURCE, "no CQ 0x77" },
    { MODIFY_CQ, CQ, HCA_BAD_PARAMETER, "opcode modifier", .variant = 2 },
    { MODIFY_CQ, CQ, HCA_ICM_ERROR, "present bit" },

    { SW2HW_SRQ, SRQ, HCA_BAD_RESOURCE_STATE, "has its entry" },
    { SW2HW_SRQ, UNUSED, HCA_BAD_PARAMETER, "stride", 4, 1, 7 },
    { SW2HW_SRQ, UNUSED, HCA_BAD_RESOURCE, "no CQ 0x0", 6, 2, 5 },
    { SW2HW_SRQ, UNUSED, HCA_BAD_INDEX, "PD", 0x18, 4, 1 << 20 },
    { HW2SW_SRQ, SRQ, HCA_BUSY, "SRQ 0x40" },
    { ARM_SRQ, SRQ, HCA_BAD_PARAMETER, "limit", .value = 4 * GiB },
    { ARM_SRQ, UNUSED, HCA_BAD_RESOURCE, "no SRQ 0x77" },
    { QUERY_SRQ, UNUSED, HCA_BAD_RESOURCE, "no SRQ 0x77" },

    { RST2INIT_QP, RC, HCA_BAD_QP_STATE, "must be in RESET" },
    { RST2INIT_QP, RC + (1 << 18), HCA_BAD_RESOURCE_STATE, "has its entry" },
    { RST2INIT_QP, 1, HCA_BAD_INDEX, "reserved" },
    { RST2INIT_QP, UNUSED_QP, HCA_BAD_PARAMETER, "service", QPC(1), 1, 2 },
    { RST2INIT_QP, UNUSED_QP, HCA_BAD_PARAMETER, "RSS", QPC(2), 1, 0x20 },
    { RST2INIT_QP, UNUSED_QP, HCA_BAD_PARAMETER, "stride", QPC(0xa), 1, 0 },
    { RST2INIT_QP, UNUSED_QP, HCA_BAD_PARAMETER, "entries", QPC(0xa), 1, 0x7a },
    { RST2INIT_QP, UNUSED_QP, HCA_BAD_RESOURCE, "no CQ", QPC(0x7c), 4, UNUSED },
    { RST2INIT_QP, UNUSED_QP, HCA_BAD_RESOURCE, "no CQ", QPC(0x9c), 4, UNUSED },
    { RST2INIT_QP, UNUSED_QP, HCA_BAD_RESOURCE, "no SRQ", QPC(0xaf), 1,
      UNUSED },
    { RST2INIT_QP, UNUSED_QP, HCA_ICM_ERROR, "not mapped", QPC(0xcc), 4, GiB },
    { INIT2RTR_QP, RC, HCA_BAD_QP_STATE, "is in RTS: must be in INIT" },
    { INIT2RTR_QP, RC + 1, HCA_BAD_PARAMETER, "mtu", QPC(8), 1, 0xff },
    { INIT2RTR_QP, RC + 1, HCA_BAD_PARAMETER, "MAC index 9", QPC(0x1d), 1, 9 },
    { INIT2RTR_QP, RC + 1, HCA_BAD_PARAMETER, "no such GID", QPC(0x21), 1, 99 },
    { INIT2RTR_QP, RC + 1, HCA_BAD_PARAMETER, "VLAN index 0", QPC(0x18), 1,
      0x40 },
    { INIT2INIT_QP, RC, HCA_BAD_QP_STATE, "must be in INIT" },
    { RTR2RTS_QP, UNUSED_QP, HCA_BAD_QP_STATE, "is in RESET: must be in RTR" },
    { RTS2RTS_QP, RC + 1, HCA_BAD_QP_STATE, "must be in RTS" },
    { RTS2SQD_QP, RC + 1, HCA_BAD_QP_STATE, "must be in RTS" },
    { SQD2SQD_QP, RC, HCA_BAD_QP_STATE, "must be in SQD" },
    { SQD2RTS_QP, RC, HCA_BAD_QP_STATE, "must be in SQD" },
    { SQERR2RTS_QP, RC, HCA_BAD_QP_STATE, "must be in SQE" },
    { TO_ERR_QP, UNUSED_QP, HCA_BAD_QP_STATE, "no QP" },

    { READ_MCG, 1 << 13, HCA_BAD_INDEX, "the entry" },
    { WRITE_MCG, 1, HCA_BAD_INDEX, "next_gid_index", 0, 4, 1 << 19 },
    { WRITE_MCG, 1, HCA_OVER_LIMIT, "members_count", 4, 4, 249 },
    { WRITE_MCG, 3 << 16, HCA_BAD_PARAMETER, "port", .variant = 1 },
    { FLOW_ATTACH, 4, HCA_BAD_SYSTEM_STATE, "B0" },
    { FLOW_DETACH, 0, HCA_BAD_RESOURCE, "no rule", .value = UINT64_MAX },
#define MANAGED .managed_steering = true
    { MGID_HASH, 0, HCA_BAD_SYSTEM_STATE, "device-managed", MANAGED },
    { FLOW_ATTACH, 3, HCA_BAD_PARAMETER, "words", MANAGED },
    { FLOW_ATTACH, 15, HCA_BAD_PARAMETER, "passes the rule's end", MANAGED },
    { FLOW_ATTACH, 16, HCA_BAD_PARAMETER, "0xe003", 0x12, 2, 0xe003, MANAGED },
    { FLOW_ATTACH, 16, HCA_BAD_PARAMETER, "type 9", 2, 1, 9, MANAGED },
    { FLOW_ATTACH, 16, HCA_BAD_PARAMETER, "port", 7, 1, 3, MANAGED },
    { FLOW_DETACH, 0, HCA_BAD_RESOURCE, "no rule", .value = UINT64_MAX,
      MANAGED },
};

static void populate(Hca *hca)
{
    HcaQp *rc =
        hca_qp_start(hca_qp_new(hca, QP_RC, .path = { PEER_STATION, 9 }));
    HcaQp *idle = hca_qp_new(hca, QP_RC, .srq = hca_srq_new(hca, 4, 0, NULL));

    hca_qp_modify(idle, RST2INIT_QP);
    hca_attach_mac(rc, pattern(0));
    /* Its entry is free for the tests, which start from its command. */
    hca_run(hca, HW2SW_MPT, key_index(idle->mr->key), 1);
}

static void test_refusal(const void *data)
{
    const Refusal *refusal = data;
    g_autoptr(Hca) hca = hca_new_cold(NULL);
    g_autoptr(QDict) before = NULL;
    g_autoptr(QDict) after = NULL;
    HcaCommand command;

    hca->managed_steering = refusal->managed_steering;
    hca_start(hca);
    populate(hca);
    before = qobject_to(QDict, bus_get(hca->card->bus, "usage"));

    command = hca_recall(hca, refusal->opcode);
    command.modifier = refusal->modifier;
    command.variant ^= refusal->variant;
    if (refusal->size) {
        stn_be_p(command.mailbox + refusal->offset, refusal->size,
                 refusal->value);
    } else if (refusal->value) {
        command.mailbox = NULL;
        command.input = refusal->value;
    }
    g_assert_cmphex(hca_submit(hca, &command), ==, refusal->status);
    expect_mistake(hca->card, refusal->words);

    after = qobject_to(QDict, bus_get(hca->card->bus, "usage"));
    g_assert_true(qobject_is_equal(QOBJECT(before), QOBJECT(after)));
    hca_check_working(hca);
}

static void test_init_hca(Hca *hca)
{
    static const struct {
        uint16_t offset;
        uint8_t value;
        const char *words;
    } cases[] = {
        { 0x37, 21, "log_num_qps" },    { 0x4f, 19, "log_num_srqs" },
        { 0x57, 19, "log_num_cqs" },    { 0x58, 0x40, "32 bytes" },
        { 0xd7, 14, "log_mc_hash_sz" }, { 0xdb, 14, "log_mc_table_sz" },
        { 0xfb, 21, "log_mpt_sz" },     { 0x12b, 5, "uar_page_sz" },
    };
    HcaCommand good = hca_recall(hca, INIT_HCA);

    hca_run(hca, CLOSE_HCA);
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        uint8_t box[0x200];

        memcpy(box, good.mailbox, sizeof(box));
        box[cases[i].offset] = cases[i].value;
        g_assert_cmphex(hca_try(hca, INIT_HCA, MAILBOX(box)), ==,
                        HCA_BAD_PARAMETER);
        expect_mistake(hca->card, cases[i].words);
        g_assert_cmphex(hca_try(hca, SYNC_TPT), ==, HCA_BAD_SYSTEM_STATE);
    }
    hca_eq_update(hca->events, true);
    expect_mistake(hca->card, "after INIT_HCA");
    g_assert_cmphex(hca_submit(hca, &good), ==, HCA_OK);
}

static void test_lost_outbox(Hca *hca)
{
    hca->outbox = BUS_HOLE;
    g_assert_cmphex(hca_try(hca, QUERY_FW), ==, HCA_BAD_PARAMETER);
    expect_mistake(hca->card, "DMA error");
    hca_check_working(hca);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < ARRAY_SIZE(refusals); i++) {
        g_autofree char *path =
            g_strdup_printf("/refusals/%x/%zu", refusals[i].opcode, i);

        g_test_add_data_func(path, &refusals[i], test_refusal);
    }
    hca_test("/refusals/init-hca", test_init_hca);
    hca_test("/refusals/lost-outbox", test_lost_outbox);
    return g_test_run();
}
