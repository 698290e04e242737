/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The commands that describe the card, and that open and close it */
#include "qemu/osdep.h"
#include "qemu/bitmap.h"
#include "qemu/host-utils.h"
#include "net/eth.h"
#include "hw/rdma-uet/core/rss.h"
#include "hw/rdma-uet/roce/packet.h"
#include "command.h"

#define QUERY_SIZE 0x100
/* Doorbell pages of up to 64 KiB */
#define MAX_LOG_PAGE 4
/* Timestamps are in nanoseconds. */
#define CLOCK_MHZ 1000

/* One field of an answer that never changes */
typedef struct Cx3Field {
    uint8_t offset;
    uint8_t size;
    uint64_t value;
} Cx3Field;

static const Cx3Field firmware_fields[] = {
    { 0x00, 2, 1 },    /* pages of firmware area */
    { 0x02, 2, 2 },    /* version 2.42.5000, ... */
    { 0x04, 2, 5000 }, /* ... the last that the real card had */
    { 0x06, 2, 42 },
    { 0x0a, 2, 3 }, /* revision of the command interface */
    { 0x0f, 1, 4 }, /* log of the commands that may await their events */
    { 0x20, 8, CX3_REG_CLEAR_INT },
    { 0x30, 8, CX3_REG_ERRORS },
    { 0x38, 4, CX3_ERROR_WORDS },
};

#define FLAG_RC               BIT_ULL(0)
#define FLAG_UC               BIT_ULL(1)
#define FLAG_UD               BIT_ULL(2)
#define FLAG_XRC              BIT_ULL(3)
#define FLAG_SRQ              BIT_ULL(6)
#define FLAG_LONG_LSO_HEADERS BIT_ULL(15)
#define FLAG_WINDOWS          BIT_ULL(16)
#define FLAG_ATOMICS          BIT_ULL(18)
#define FLAG_UD_PORT_CHECK    BIT_ULL(20)
#define FLAG_UD_MULTICAST     BIT_ULL(21)
#define FLAG_ROCE             BIT_ULL(30)
#define FLAG_UNICAST_LOOPBACK BIT_ULL(32)
#define FLAG_KEEP_FCS         BIT_ULL(34)
#define FLAG_UDP_RSS          BIT_ULL(40)
#define FLAG_B0_STEERING      (BIT_ULL(41) | BIT_ULL(42))
#define FLAG_COUNTERS         BIT_ULL(48)

#define KEYS_WINDOWS_OF_TYPE_2B BIT(1)
#define KEYS_LOCAL_INVALIDATE   BIT(6)
#define KEYS_REMOTE_INVALIDATE  BIT(7)
#define KEYS_WINDOWS_OF_TYPE_2  BIT(9)
#define KEYS_FAST_REGISTRATION  BIT(11)
#define KEYS_ROCE_V2            BIT(19) /* which has nothing to do with keys */

#define MORE_PORT_DIAGNOSTICS BIT(17)
#define MORE_KEEPS_MAC        BIT(22) /* while the port is closed */

/*
 * Most counts are logarithms.  The driver keeps off the first entries of each
 * table, which it takes for the firmware's.
 */
static const Cx3Field firmware_capabilities[] = {
    { 0x10, 1, CX3_LOG_MAX_WQES }, /* in an SRQ */
    { 0x11, 1, CX3_LOG_MAX_WQES }, /* in a QP's ring */
    { 0x12, 1, 6 },                /* reserved QPs */
    { 0x13, 1, 17 },               /* QPs */
    { 0x14, 1, 6 << 4 },           /* reserved SRQs */
    { 0x15, 1, 16 },               /* SRQs */
    { 0x19, 1, CX3_LOG_MAX_CQES },
    { 0x1a, 1, 7 },        /* reserved CQs */
    { 0x1b, 1, 16 },       /* CQs */
    { 0x1d, 1, 19 },       /* regions and windows */
    { 0x1f, 1, 5 },        /* EQs */
    { 0x20, 1, 4 << 4 },   /* reserved MTT entries */
    { 0x22, 1, 8 },        /* reserved MPT entries */
    { 0x29, 1, 7 },        /* reads that a QP sends */
    { 0x2b, 1, 7 },        /* reads that a QP answers */
    { 0x2d, 1, 17 },       /* bytes to segment */
    { 0x2e, 1, 0x10 | 7 }, /* RSS by Toeplitz, and the entries of a table */
    { 0x2f, 1, 21 },       /* reads that the card answers */
    { 0x35, 1, 15 },       /* the delay of an ACK */
    { 0x38, 1, 30 },       /* bytes in a message */
    { 0x40, 8,
      FLAG_RC | FLAG_UC | FLAG_UD | FLAG_XRC | FLAG_SRQ |
          FLAG_LONG_LSO_HEADERS | FLAG_WINDOWS | FLAG_ATOMICS |
          FLAG_UD_PORT_CHECK | FLAG_UD_MULTICAST | FLAG_ROCE |
          FLAG_UNICAST_LOOPBACK | FLAG_KEEP_FCS | FLAG_UDP_RSS |
          FLAG_B0_STEERING | FLAG_COUNTERS },
    { 0x4b, 1, CX3_PAGE_SHIFT }, /* the smallest page */
    { 0x51, 1, RUET_MAX_SGE },   /* of a send */
    { 0x52, 2, CX3_MAX_WQE_SIZE },
    { 0x55, 1, RUET_MAX_SGE }, /* of a receive */
    { 0x56, 2, CX3_MAX_RECV_SIZE },
    { 0x61, 1, 8 }, /* QPs in a group */
    { 0x63, 1, CX3_LOG_MAX_MCGS },
    { 0x64, 1, 4 << 4 }, /* reserved PDs, not as a logarithm */
    { 0x65, 1, 15 },     /* PDs */
    { 0x67, 1, 16 },     /* XRC domains */
    { 0x68, 4, CX3_COUNTERS },
    { 0x76, 1, 0x80 }, /* device-managed steering */
    { 0x77, 1, 56 },   /* QPs in one of its entries */
    /* The bytes of ICM for each context: few, since none is kept there. */
    { 0x80, 8, 0x0010001000100010 },
    { 0x88, 8, 0x0010001000100010 },
    { 0x90, 2, sizeof(uint64_t) }, /* in an MTT entry */
    { 0x92, 2, CX3_MPT_SIZE },
    { 0x94, 4,
      KEYS_WINDOWS_OF_TYPE_2B | KEYS_LOCAL_INVALIDATE | KEYS_REMOTE_INVALIDATE |
          KEYS_WINDOWS_OF_TYPE_2 | KEYS_FAST_REGISTRATION | KEYS_ROCE_V2 },
    { 0x9c, 4, MORE_PORT_DIAGNOSTICS | MORE_KEEPS_MAC },
    { 0xa0, 8, CX3_ICM_SIZE },
};
QEMU_BUILD_BUG_ON(RUET_MAX_READS != 1 << 7 ||
                  RUET_MAX_RSS_TABLE_SIZE != 1 << 7 ||
                  RUET_MSIX_VECTORS != 1 << 5);

#define CAPABILITY_PORTS     0x37
#define CAPABILITY_DOORBELLS 0x49 /* log of the BAR's size in MiB */
#define ADAPTER_BOARD_ID     0xf0
#define PORT_GUID_HIGH       0x14
#define PORT_GUID_LOW        0x1c
#define GET_PORT_GUID        2
#define CONFIG_ROCE_PORT     0x16
#define CONFIG_HAS_ROCE_PORT BIT(3)

static void firmware_put_fields(uint8_t *out, const Cx3Field *fields,
                                size_t count)
{
    for (size_t i = 0; i < count; i++) {
        stn_be_p(out + fields[i].offset, fields[i].size, fields[i].value);
    }
}

static Cx3Status firmware_query(Cx3Call *call)
{
    firmware_put_fields(call->out, firmware_fields,
                        ARRAY_SIZE(firmware_fields));
    return CX3_OK;
}

static Cx3Status firmware_query_capabilities(Cx3Call *call)
{
    uint32_t pages = call->core->objects.doorbell_pages;

    firmware_put_fields(call->out, firmware_capabilities,
                        ARRAY_SIZE(firmware_capabilities));
    call->out[CAPABILITY_PORTS] = call->core->config.ports;
    call->out[CAPABILITY_DOORBELLS] = ctz32(pages / CX3_MIN_DOORBELL_PAGES);
    return CX3_OK;
}

static Cx3Status firmware_query_adapter(Cx3Call *call)
{
    static const char board_id[16] = "RDMA-UET-CX3";

    /* The driver swaps the bytes of each word. */
    for (size_t i = 0; i < sizeof(board_id); i += 4) {
        stl_be_p(call->out + ADAPTER_BOARD_ID + i, ldl_le_p(board_id + i));
    }
    return CX3_OK;
}

/* A modified EUI-64, as in RFC 4291 */
uint64_t cx3_guid(const RuetCore *core, unsigned port)
{
    const uint8_t *mac = core->config.mac[port ? port - 1 : 0];
    uint8_t guid[] = { mac[0] ^ 2, mac[1], mac[2], 0xff,
                       0xfe,       mac[3], mac[4], mac[5] };

    return ldq_be_p(guid);
}

/* The other variant sets the size of pages, which each context gives anyway. */
static Cx3Status firmware_static_config(Cx3Call *call)
{
    const RuetPort *port;
    uint64_t guid;

    if (call->variant != GET_PORT_GUID) {
        call->out_size = 0;
        return CX3_OK;
    }
    port = ruet_port_lookup(call->core, call->modifier >> 8);
    if (!port) {
        return CX3_BAD_PARAMETER;
    }
    guid = cx3_guid(call->core, port->number);
    stl_be_p(call->out + PORT_GUID_HIGH, guid >> 32);
    stl_be_p(call->out + PORT_GUID_LOW, guid);
    return CX3_OK;
}

static bool firmware_check_log(RuetCore *core, const char *name, uint8_t field,
                               unsigned max)
{
    return ruet_check_range(core, name, field & 0x1f, 0, max);
}

bool cx3_open(Cx3Card *card, const uint8_t *hca)
{
    bool managed = ldl_be_p(hca + CX3_HCA_FLAGS) & CX3_HCA_MANAGED_STEERING;
    RuetCore *core = card->core;

    if (hca[CX3_HCA_ENTRY_SIZES] >> 5) {
        return ruet_refuse(core, false, "CQEs and EQEs must have %d bytes",
                           CX3_ENTRY_SIZE);
    }
    if (!firmware_check_log(core, "log_num_qps", hca[CX3_HCA_LOG_QPS],
                            CX3_LOG_MAX_QPS) ||
        !firmware_check_log(core, "log_num_srqs", hca[CX3_HCA_LOG_SRQS],
                            CX3_LOG_MAX_CQS) ||
        !firmware_check_log(core, "log_num_cqs", hca[CX3_HCA_LOG_CQS],
                            CX3_LOG_MAX_CQS) ||
        !firmware_check_log(core, "log_mpt_sz", hca[CX3_HCA_LOG_MPTS],
                            CX3_LOG_MAX_MPTS) ||
        !ruet_check_range(core, "uar_page_sz", hca[CX3_HCA_LOG_PAGE], 0,
                          MAX_LOG_PAGE)) {
        return false;
    }
    if (!managed &&
        (!firmware_check_log(core, "log_mc_table_sz", hca[CX3_HCA_LOG_MCGS],
                             CX3_LOG_MAX_MCGS) ||
         !firmware_check_log(core, "log_mc_hash_sz", hca[CX3_HCA_LOG_MCG_HASH],
                             hca[CX3_HCA_LOG_MCGS] & 0x1f))) {
        return false;
    }
    memcpy(card->state.hca, hca, CX3_HCA_SIZE);
    card->state.open = true;
    card->lent_mpts = bitmap_new(cx3_table_size(card, CX3_HCA_LOG_MPTS));
    return true;
}

static Cx3Status firmware_init_hca(Cx3Call *call)
{
    if (call->card->state.open) {
        return ruet_refuse(call->core, CX3_BAD_SYSTEM_STATE,
                           "the card is open already");
    }
    return cx3_open(call->card, call->in) ? CX3_OK : CX3_BAD_PARAMETER;
}

static Cx3Status firmware_query_hca(Cx3Call *call)
{
    memcpy(call->out, call->card->state.hca, CX3_HCA_SIZE);
    stw_be_p(call->out + CX3_HCA_CLOCK_MHZ, CLOCK_MHZ);
    return CX3_OK;
}

static Cx3Status firmware_close_hca(Cx3Call *call)
{
    RuetCore *core = call->core;

    if (!ruet_objects_reset(core)) {
        return CX3_PAUSED;
    }
    for (unsigned i = 0; i < core->config.ports; i++) {
        ruet_port_reset(&core->ports[i]);
    }
    cx3_close(call->card);
    return CX3_OK;
}

static Cx3Status firmware_config_device(Cx3Call *call)
{
    uint32_t fields = ldl_be_p(call->in);

    if (!ruet_check_range(call->core, "the opcode modifier", call->variant, 0,
                          0) ||
        !ruet_check_bits(call->core, "update_flags", fields,
                         CONFIG_HAS_ROCE_PORT) ||
        (fields && !ruet_check_range(call->core, "roce_v2_udp_dport",
                                     lduw_be_p(call->in + CONFIG_ROCE_PORT),
                                     ROCE_UDP_PORT, ROCE_UDP_PORT))) {
        return CX3_BAD_PARAMETER;
    }
    return CX3_OK;
}

const Cx3Command cx3_firmware_commands[] = {
    { CX3_COMMAND(QUERY_FW, firmware_query), .out_size = QUERY_SIZE,
      .early = true },
    { CX3_COMMAND(RUN_FW, NULL), .early = true },
    { CX3_COMMAND(QUERY_DEV_CAP, firmware_query_capabilities),
      .out_size = QUERY_SIZE, .early = true },
    { CX3_COMMAND(QUERY_ADAPTER, firmware_query_adapter),
      .out_size = QUERY_SIZE, .early = true },
    { CX3_COMMAND(MOD_STAT_CFG, firmware_static_config), .out_size = QUERY_SIZE,
      .early = true },
    { CX3_COMMAND(NOP, NULL), .early = true },
    { CX3_COMMAND(INIT_HCA, firmware_init_hca), .in_size = CX3_HCA_SIZE,
      .early = true },
    { CX3_COMMAND(QUERY_HCA, firmware_query_hca), .out_size = CX3_HCA_SIZE },
    { CX3_COMMAND(CLOSE_HCA, firmware_close_hca) },
    { CX3_COMMAND(CONFIG_DEV, firmware_config_device),
      .in_size = CONFIG_ROCE_PORT + 2 },
    { CX3_COMMAND(HW_HEALTH_CHECK, NULL) },
    /* A node's description is for InfiniBand's subnet manager. */
    { CX3_COMMAND(SET_NODE, NULL) },
    { CX3_COMMAND(MAD_IFC, cx3_mad_ifc), .in_size = CX3_MAD_SIZE,
      .out_size = CX3_MAD_SIZE },
    {},
};
