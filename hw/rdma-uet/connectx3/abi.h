/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The ConnectX-3 Pro's programming interface, as far as this card has it.
 *
 * There is no public manual, so these facts are what the mlx4 drivers of Linux
 * and rdma-core rely on.  Every field is big-endian.  A layout is given as the
 * offsets of its fields, with their widths in bits where those are not 32.
 */
#ifndef HW_RDMA_UET_CONNECTX3_ABI_H
#define HW_RDMA_UET_CONNECTX3_ABI_H

#define CX3_PCI_VENDOR_ID 0x15b3
#define CX3_PCI_DEVICE_ID 0x1007

#define CX3_BAR_REGISTERS  0
#define CX3_BAR_DOORBELLS  2
#define CX3_REGISTERS_SIZE 0x100000
#define CX3_PAGE_SHIFT     12
#define CX3_PAGE_SIZE      (1 << CX3_PAGE_SHIFT)
#define CX3_MAILBOX_SIZE   4096
#define CX3_MAD_SIZE       256
/* The size of BAR 2 is given to the driver in MiB. */
#define CX3_MIN_DOORBELL_PAGES 256
/* Queue numbers, and the indices in doorbells, have 24 bits. */
#define CX3_NUMBER_MASK 0xffffff

/* BAR 0.  QUERY_FW tells the driver where the last two are. */
enum {
    CX3_REG_MSIX_TABLE = 0x7c000,
    CX3_REG_MSIX_PBA = 0x7d000,
    CX3_REG_COMMAND = 0x80680,
    CX3_REG_OWNER = 0x8069c,
    CX3_REG_RESET = 0xf0010,
    CX3_REG_SEMAPHORE = 0xf03fc,
    CX3_REG_ERRORS = 0x1f020,    /* CX3_ERROR_WORDS words */
    CX3_REG_CLEAR_INT = 0xf0058, /* two words */
};
#define CX3_ERROR_WORDS 16

/* The words of the command register */
enum {
    CX3_HCR_INPUT = 0, /* two words */
    CX3_HCR_MODIFIER = 2,
    CX3_HCR_OUTPUT = 3,  /* two words */
    CX3_HCR_TOKEN = 5,   /* in the upper half */
    CX3_HCR_CONTROL = 6, /* opcode 0-11, its variant 12-15, status 24-31 */
    CX3_HCR_WORDS
};
#define CX3_HCR_TOGGLE (1 << 21)
#define CX3_HCR_EVENT  (1 << 22)
#define CX3_HCR_GO     (1 << 23)

/* In a page of BAR 2.  The first pages have four EQs' doorbells each. */
enum {
    CX3_DB_SEND = 0x14,
    CX3_DB_CQ = 0x20,  /* two words */
    CX3_DB_EQ = 0x800, /* at steps of 8 bytes */
};
#define CX3_EQ_PAGES        128
#define CX3_DB_CQ_SOLICITED 1
#define CX3_DB_CQ_ANY       2
#define CX3_DB_EQ_ARM       (1U << 31)

typedef enum Cx3Opcode {
    CX3_CMD_QUERY_DEV_CAP = 0x003,
    CX3_CMD_QUERY_FW = 0x004,
    CX3_CMD_QUERY_ADAPTER = 0x006,
    CX3_CMD_INIT_HCA = 0x007,
    CX3_CMD_CLOSE_HCA = 0x008,
    CX3_CMD_INIT_PORT = 0x009,
    CX3_CMD_CLOSE_PORT = 0x00a,
    CX3_CMD_QUERY_HCA = 0x00b,
    CX3_CMD_SET_PORT = 0x00c,
    CX3_CMD_SW2HW_MPT = 0x00d,
    CX3_CMD_HW2SW_MPT = 0x00f,
    CX3_CMD_MAP_EQ = 0x012,
    CX3_CMD_SW2HW_EQ = 0x013,
    CX3_CMD_HW2SW_EQ = 0x014,
    CX3_CMD_SW2HW_CQ = 0x016,
    CX3_CMD_HW2SW_CQ = 0x017,
    CX3_CMD_RST2INIT_QP = 0x019,
    CX3_CMD_INIT2RTR_QP = 0x01a,
    CX3_CMD_RTR2RTS_QP = 0x01b,
    CX3_CMD_RTS2RTS_QP = 0x01c,
    CX3_CMD_SQERR2RTS_QP = 0x01d,
    CX3_CMD_2ERR_QP = 0x01e,
    CX3_CMD_RTS2SQD_QP = 0x01f,
    CX3_CMD_SQD2RTS_QP = 0x020,
    CX3_CMD_2RST_QP = 0x021,
    CX3_CMD_QUERY_QP = 0x022,
    CX3_CMD_CONF_SPECIAL_QP = 0x023,
    CX3_CMD_MAD_IFC = 0x024,
    CX3_CMD_READ_MCG = 0x025,
    CX3_CMD_WRITE_MCG = 0x026,
    CX3_CMD_MGID_HASH = 0x027,
    CX3_CMD_MODIFY_CQ = 0x02c,
    CX3_CMD_INIT2INIT_QP = 0x02d,
    CX3_CMD_SYNC_TPT = 0x02f,
    CX3_CMD_DIAG_RPRT = 0x030,
    CX3_CMD_NOP = 0x031,
    CX3_CMD_MOD_STAT_CFG = 0x034,
    CX3_CMD_SW2HW_SRQ = 0x035,
    CX3_CMD_HW2SW_SRQ = 0x036,
    CX3_CMD_QUERY_SRQ = 0x037,
    CX3_CMD_SQD2SQD_QP = 0x038,
    CX3_CMD_CONFIG_DEV = 0x03a,
    CX3_CMD_ARM_SRQ = 0x040,
    CX3_CMD_QUERY_PORT = 0x043,
    CX3_CMD_SET_VLAN_FLTR = 0x047,
    CX3_CMD_SET_MCAST_FLTR = 0x048,
    CX3_CMD_DUMP_ETH_STATS = 0x049,
    CX3_CMD_HW_HEALTH_CHECK = 0x050,
    CX3_CMD_QUERY_IF_STAT = 0x054,
    CX3_CMD_SET_NODE = 0x05a,
    CX3_CMD_FLOW_ATTACH = 0x065,
    CX3_CMD_FLOW_DETACH = 0x066,
    CX3_CMD_RUN_FW = 0xff6,
    CX3_CMD_UNMAP_ICM = 0xff9,
    CX3_CMD_MAP_ICM = 0xffa,
    CX3_CMD_UNMAP_ICM_AUX = 0xffb,
    CX3_CMD_MAP_ICM_AUX = 0xffc,
    CX3_CMD_SET_ICM_SIZE = 0xffd,
    CX3_CMD_UNMAP_FA = 0xffe,
    CX3_CMD_MAP_FA = 0xfff,
} Cx3Opcode;

typedef enum Cx3Status {
    CX3_OK = 0x00,
    CX3_INTERNAL_ERROR = 0x01,
    CX3_BAD_OPCODE = 0x02,
    CX3_BAD_PARAMETER = 0x03,
    CX3_BAD_SYSTEM_STATE = 0x04,
    CX3_BAD_RESOURCE = 0x05,
    CX3_RESOURCE_BUSY = 0x06,
    CX3_EXCEEDS_LIMIT = 0x08,
    CX3_BAD_RESOURCE_STATE = 0x09,
    CX3_BAD_INDEX = 0x0a,
    CX3_ICM_ERROR = 0x0c,
    CX3_BAD_QP_STATE = 0x10,
    CX3_REGION_BOUND = 0x21,
    CX3_BAD_SIZE = 0x40,
} Cx3Status;

/* INIT_HCA's mailbox.  A size is a logarithm, in a byte's low five bits. */
enum {
    CX3_HCA_CLOCK_MHZ = 0x0c, /* 16, only from QUERY_HCA */
    CX3_HCA_FLAGS = 0x14,
    CX3_HCA_LOG_QPS = 0x37,
    CX3_HCA_LOG_SRQS = 0x4f,
    CX3_HCA_LOG_CQS = 0x57,
    CX3_HCA_ENTRY_SIZES = 0x58,
    CX3_HCA_LOG_MCG_HASH = 0xd7,
    CX3_HCA_LOG_MCGS = 0xdb,
    CX3_HCA_MPT_BASE = 0xf0, /* 64 */
    CX3_HCA_LOG_MPTS = 0xfb,
    CX3_HCA_MTT_BASE = 0x100, /* 64 */
    CX3_HCA_LOG_PAGE = 0x12b, /* of doorbell pages, in units of 4 KiB */
    CX3_HCA_SIZE = 0x200,
};
#define CX3_HCA_MANAGED_STEERING (1 << 6)

/* The MTT is a table in ICM of page addresses, each with this bit. */
#define CX3_MTT_PRESENT 1

/* An entry of the MPT, which describes a region or a window */
enum {
    CX3_MPT_FLAGS = 0x00,
    CX3_MPT_QP = 0x04,
    CX3_MPT_KEY = 0x08, /* rotated right by 8 bits */
    CX3_MPT_PD = 0x0c,
    CX3_MPT_START = 0x10,  /* 64 */
    CX3_MPT_LENGTH = 0x18, /* 64 */
    CX3_MPT_MTT = 0x2c,    /* 64: bytes into the MTT */
    CX3_MPT_MTT_COUNT = 0x34,
    CX3_MPT_PAGE_SHIFT = 0x38,
    CX3_MPT_SIZE = 0x40,
};
#define CX3_MPT_REGION       (1 << 8)
#define CX3_MPT_PHYSICAL     (1 << 9)
#define CX3_MPT_LOCAL_WRITE  (1 << 11)
#define CX3_MPT_REMOTE_READ  (1 << 12)
#define CX3_MPT_REMOTE_WRITE (1 << 13)
#define CX3_MPT_ATOMIC       (1 << 14)
#define CX3_MPT_BIND         (1 << 15)
#define CX3_MPT_QP_TYPE_2    (1 << 7)
#define CX3_MPT_PD_FAST      (1 << 27)
/* The first byte of an entry in ICM */
#define CX3_MPT_DRIVER_OWNS 0xf0
#define CX3_MPT_CARD_OWNS   0x00

/*
 * Each queue's context has these 8 bytes: the logarithm of its page size in
 * units of 4 KiB, and in the low 40 bits its offset in the MTT.
 */
enum {
    CX3_EQC_LOG_SIZE = 0x0c, /* 8 */
    CX3_EQC_VECTOR = 0x17,   /* 8 */
    CX3_EQC_PAGES = 0x18,

    CX3_CQC_FLAGS = 0x00,
    CX3_CQC_SIZE_PAGE = 0x0c, /* the size's logarithm, and a doorbell page */
    CX3_CQC_PERIOD = 0x10,    /* 16 */
    CX3_CQC_COUNT = 0x12,     /* 16 */
    CX3_CQC_EQ = 0x17,        /* 8 */
    CX3_CQC_PAGES = 0x18,
    CX3_CQC_RECORD = 0x38, /* 64 */

    CX3_SRQC_LOG_SIZE = 0x00,   /* 8 */
    CX3_SRQC_LOG_STRIDE = 0x04, /* 8, in units of 16 bytes */
    CX3_SRQC_XRCD = 0x06,       /* 16 */
    CX3_SRQC_CQ = 0x08,
    CX3_SRQC_PAGES = 0x10,
    CX3_SRQC_PD = 0x18,
    CX3_SRQC_LIMIT = 0x1c,  /* 16 */
    CX3_SRQC_RECORD = 0x28, /* 64 */

    CX3_QUEUE_CONTEXT_SIZE = 0x40,
};
#define CX3_CQC_TIMESTAMPS       (1 << 19)
#define CX3_MODIFY_CQ_RESIZE     0
#define CX3_MODIFY_CQ_MODERATION 1

/* A QP's context.  In a mailbox it follows the mask of optional fields. */
#define CX3_QPC_OFFSET 8
enum {
    CX3_QPC_FLAGS = 0x00, /* the state 28-31, and the service 16-19 */
    CX3_QPC_PD = 0x04,
    CX3_QPC_MTU = 0x08, /* 8: in the top three bits */
    /* 8 each: logarithms of the size in 3-6, and of the stride / 16 in 0-2 */
    CX3_QPC_RQ = 0x09,
    CX3_QPC_SQ = 0x0a,
    CX3_QPC_PAGE = 0x0c,
    CX3_QPC_NUMBER = 0x10,
    CX3_QPC_REMOTE_QP = 0x14,
    CX3_QPC_PATH = 0x18,
    CX3_QPC_RSS_TABLE = 0x3c,    /* the size's logarithm, and the first QP */
    CX3_QPC_RSS_FUNCTION = 0x46, /* 8 */
    CX3_QPC_RSS_FIELDS = 0x47,   /* 8 */
    CX3_QPC_RSS_KEY = 0x48,
    CX3_QPC_REQUESTER = 0x70, /* log reads 21-23, retries 16-18 and 13-15 */
    CX3_QPC_SEND_PSN = 0x78,
    CX3_QPC_SEND_CQ = 0x7c,
    CX3_QPC_UDP_PORT = 0x80,  /* 16 */
    CX3_QPC_RESPONDER = 0x90, /* log reads 21-23, and rights */
    CX3_QPC_RECV_PSN = 0x94,  /* and the RNR timer, in the top byte */
    CX3_QPC_XRCD = 0x98,
    CX3_QPC_RECV_CQ = 0x9c,
    CX3_QPC_RECORD = 0xa0, /* 64 */
    CX3_QPC_QKEY = 0xa8,
    CX3_QPC_SRQ = 0xac,
    CX3_QPC_OPTIONS = 0xc0,
    CX3_QPC_PAGES = 0xc8,
    CX3_QPC_SIZE = 0xf8,
};
#define CX3_QPC_IS_RSS       (1 << 13)
#define CX3_QPC_MIGRATED     (3 << 11)
#define CX3_QPC_NO_RING      0xfc
#define CX3_QPC_MAY_REGISTER (1 << 11)
#define CX3_QPC_ATOMIC       (1 << 13)
#define CX3_QPC_WRITE        (1 << 14)
#define CX3_QPC_READ         (1 << 15)
#define CX3_QPC_HAS_SRQ      (1 << 24)
#define CX3_QPC_KEEP_FCS     (1 << 29)
#define CX3_QPC_KEEP_VLAN    (1 << 30)
#define CX3_RSS_TOEPLITZ     1
#define CX3_RSS_UDP          0x03
#define CX3_RSS_TCP          0x14
#define CX3_RSS_IPV6         0x08
#define CX3_RSS_IPV4         0x20

enum {
    CX3_SERVICE_RC = 0,
    CX3_SERVICE_UC = 1,
    CX3_SERVICE_UD = 3,
    CX3_SERVICE_XRC = 6,
    CX3_SERVICE_MLX = 7, /* the driver builds whole frames */
};

enum {
    CX3_QPS_RESET,
    CX3_QPS_INIT,
    CX3_QPS_RTR,
    CX3_QPS_RTS,
    CX3_QPS_SQE,
    CX3_QPS_SQD,
    CX3_QPS_ERR,
    CX3_QPS_DRAINING,
};

enum {
    CX3_OPTIONAL_ACCESS = 7 << 1,
    CX3_OPTIONAL_QKEY = 1 << 5,
    CX3_OPTIONAL_RNR_TIMER = 1 << 6,
    CX3_OPTIONAL_PATH = 1 << 7,
    CX3_OPTIONAL_MAX_READS = 1 << 8,
    CX3_OPTIONAL_MAX_PEER_READS = 1 << 9,
    CX3_OPTIONAL_RETRY_COUNT = 1 << 12,
    CX3_OPTIONAL_RNR_RETRY = 1 << 13,
    CX3_OPTIONAL_TIMEOUT = 1 << 14,
    CX3_OPTIONAL_PORT = 1 << 16,
};

/* The path in a QP's context.  All but the flow and the addresses are bytes. */
enum {
    CX3_PATH_FLAGS = 0x00,
    CX3_PATH_COUNTER = 0x04,
    CX3_PATH_SMAC_INDEX = 0x05, /* in the low seven bits */
    CX3_PATH_TIMEOUT = 0x08,    /* 3-7, and the link type in 0-2 */
    CX3_PATH_GID_INDEX = 0x09,
    CX3_PATH_HOP_LIMIT = 0x0b,
    CX3_PATH_FLOW = 0x0c, /* the traffic class 20-27, and the flow label */
    CX3_PATH_DGID = 0x10,
    CX3_PATH_PORT = 0x20, /* bit 6, and the priority in 3-5 */
    CX3_PATH_VLAN_INDEX = 0x21,
    CX3_PATH_DMAC = 0x26,
    CX3_PATH_SIZE = 0x2c,
};
#define CX3_PATH_HAS_VLAN (1 << 6)
#define CX3_LINK_ETHERNET 1

/* The control segment that starts each send request */
enum {
    CX3_WQE_OPCODE = 0x00, /* 0-4, and in bit 31 the parity of the lap */
    CX3_WQE_VLAN = 0x04,   /* 16 */
    CX3_WQE_INSERT = 0x06, /* 8 */
    CX3_WQE_SIZE = 0x07,   /* 8: units of 16 bytes in 0-5 */
    CX3_WQE_FLAGS = 0x08,  /* for XRC, the top 24 bits are the remote SRQ */
    CX3_WQE_IMMEDIATE = 0x0c,
};
#define CX3_SEGMENT         16
#define CX3_MAX_WQE_SIZE    1008
#define CX3_WQE_INSERT_VLAN (1 << 6)
#define CX3_WQE_FENCE       (1 << 6)
#define CX3_WQE_LOOPBACK    (1 << 0)
#define CX3_WQE_SOLICITED   (1 << 1)
#define CX3_WQE_SIGNALED    (3 << 2)
#define CX3_WQE_CHECKSUMS   (3 << 4)
/* A data segment has a length, a key and an address; or this, and data. */
#define CX3_INLINE (1U << 31)
/* This key ends a scatter list. */
#define CX3_END_KEY 0x100
/* The rights that a bind or a registration gives */
#define CX3_WQE_LOCAL_WRITE  (1 << 28)
#define CX3_WQE_REMOTE_READ  (1 << 29)
#define CX3_WQE_REMOTE_WRITE (1 << 30)
#define CX3_WQE_ATOMIC       (1U << 31)
#define CX3_WQE_ZERO_BASED   (1 << 30) /* in a bind's second word */

/* The address segment of a datagram */
enum {
    CX3_AV_PORT_PD = 0x00,   /* the port in 24-25 */
    CX3_AV_GLOBAL = 0x05,    /* 8: bit 7, which only user space sets */
    CX3_AV_GID_INDEX = 0x09, /* 8 */
    CX3_AV_HOP_LIMIT = 0x0b, /* 8 */
    CX3_AV_FLOW = 0x0c,      /* as in a path, with the priority in 29-31 */
    CX3_AV_DGID = 0x10,
    CX3_AV_QP = 0x20,
    CX3_AV_QKEY = 0x24,
    CX3_AV_VLAN = 0x28, /* 16 */
    CX3_AV_DMAC = 0x2a,
    CX3_AV_SIZE = 0x30,
};
#define CX3_AV_HAS_VLAN (1 << 29)

enum {
    CX3_OP_SEND_INVALIDATE = 0x01,
    CX3_OP_WRITE = 0x08,
    CX3_OP_WRITE_IMM = 0x09,
    CX3_OP_SEND = 0x0a,
    CX3_OP_SEND_IMM = 0x0b,
    CX3_OP_LSO = 0x0e,
    CX3_OP_READ = 0x10,
    CX3_OP_COMPARE_SWAP = 0x11,
    CX3_OP_FETCH_ADD = 0x12,
    CX3_OP_MASKED_COMPARE_SWAP = 0x14,
    CX3_OP_MASKED_FETCH_ADD = 0x15,
    CX3_OP_BIND_MW = 0x18,
    CX3_OP_REGISTER_MR = 0x19,
    CX3_OP_LOCAL_INVALIDATE = 0x1b,

    /* Only in CQEs */
    CX3_RECV_WRITE_IMM = 0x00,
    CX3_RECV_SEND = 0x01,
    CX3_RECV_SEND_IMM = 0x02,
    CX3_RECV_SEND_INVALIDATE = 0x03,
    CX3_OP_RESIZE = 0x16,
    CX3_OP_ERROR = 0x1e,
};

/* CQEs and EQEs.  The top bit of the last byte is the parity of the lap. */
#define CX3_ENTRY_SIZE  32
#define CX3_ENTRY_OWNER 0x80
enum {
    CX3_CQE_QP = 0x00,
    CX3_CQE_IMMEDIATE = 0x04, /* or an invalidated key, or the RSS hash */
    CX3_CQE_SOURCE = 0x08,    /* the source QP, or an XRC SRQ */
    CX3_CQE_VLAN = 0x0c,      /* 16 */
    CX3_CQE_TIME_HIGH = 0x0c, /* in place of the VLAN */
    CX3_CQE_SMAC = 0x0e,
    CX3_CQE_CHECKS = 0x10, /* in place of the MAC */
    CX3_CQE_LENGTH = 0x14,
    CX3_CQE_INDEX = 0x18,    /* 16 */
    CX3_CQE_CHECKSUM = 0x1a, /* 16 */
    CX3_CQE_SYNDROME = 0x1b, /* 8, in place of the checksum */
    CX3_CQE_TIME_LOW = 0x1d, /* 16 */
    CX3_CQE_OPCODE = 0x1f,   /* 8 */

    CX3_EQE_TYPE = 0x01,    /* 8 */
    CX3_EQE_SUBTYPE = 0x03, /* 8 */
    CX3_EQE_NUMBER = 0x04,
    CX3_EQE_TOKEN = 0x06,  /* 16 */
    CX3_EQE_PORT = 0x0c,   /* in the top four bits */
    CX3_EQE_STATUS = 0x0f, /* 8; also the syndrome of a CQ's error */
    CX3_EQE_OUTPUT = 0x10, /* 64 */
};
#define CX3_CQE_HAS_VLAN   (1 << 29)
#define CX3_CQE_HAS_GRH    (1U << 31)
#define CX3_CQE_IS_SEND    0x40
#define CX3_CHECK_L4_OK    (1 << 2)
#define CX3_CHECK_IPV4     (1 << 22)
#define CX3_CHECK_FRAGMENT (1 << 23)
#define CX3_CHECK_IPV6     (1 << 24)
#define CX3_CHECK_TCP      (1 << 26)
#define CX3_CHECK_UDP      (1 << 27)
#define CX3_CHECK_IP_OK    (1 << 28)

enum {
    CX3_EVENT_COMPLETION = 0x00,
    CX3_EVENT_ESTABLISHED = 0x02,
    CX3_EVENT_SQ_DRAINED = 0x03,
    CX3_EVENT_CQ_ERROR = 0x04,
    CX3_EVENT_QP_FATAL = 0x05,
    CX3_EVENT_PORT_CHANGE = 0x09,
    CX3_EVENT_COMMAND = 0x0a,
    CX3_EVENT_REQUEST_ERROR = 0x10,
    CX3_EVENT_ACCESS_ERROR = 0x11,
    CX3_EVENT_SRQ_ERROR = 0x12,
    CX3_EVENT_LAST_WQE = 0x13,
    CX3_EVENT_SRQ_LIMIT = 0x14,
};
#define CX3_PORT_DOWN   1
#define CX3_PORT_ACTIVE 4

/* SET_PORT's modifier is one of these, shifted left by 8, and the port. */
enum {
    CX3_SET_GENERAL = 0x0,
    CX3_SET_MACS = 0x2,  /* 64-bit entries, with the top bit if valid */
    CX3_SET_VLANS = 0x3, /* 32-bit entries, likewise */
    CX3_SET_GIDS = 0xd,
};
#define CX3_SET_PORT_ETHERNET 1 /* the opcode's variant */
#define CX3_PORT_TABLE_SIZE   128
#define CX3_GID_ENTRY_SIZE    32
#define CX3_GID_VERSION       0x1b /* 8: 2 for RoCEv2 */

/* An entry of the hash table that steers in B0 mode */
enum {
    CX3_MCG_NEXT = 0x00,  /* an index, shifted left by 6 */
    CX3_MCG_COUNT = 0x04, /* with the protocol in the top two bits */
    CX3_MCG_KEY = 0x10,
    CX3_MCG_QPS = 0x20,
};
#define CX3_MCG_ROCE        0
#define CX3_MCG_ETHERNET    1
#define CX3_MCG_NO_LOOPBACK (1 << 30) /* beside a QP's number */

/* A rule of device-managed steering: this header, and then specifications */
enum {
    CX3_RULE_PRIORITY = 0x00, /* 16 */
    CX3_RULE_TYPE = 0x02,     /* 8 */
    CX3_RULE_FLAGS = 0x03,    /* 8 */
    CX3_RULE_PORT = 0x07,     /* 8 */
    CX3_RULE_QP = 0x08,
    CX3_RULE_SIZE = 0x10,
};
#define CX3_RULE_LOOPBACK (1 << 3)

enum {
    CX3_RULE_NORMAL = 0,
    CX3_RULE_ALL_DEFAULT = 1,
    CX3_RULE_MC_DEFAULT = 3,
    CX3_RULE_MIRROR_RX = 4,
    CX3_RULE_MIRROR_TX = 5,
};

/* A specification has its size in words in byte 0, and one of these at 2. */
enum {
    CX3_SPEC_ETHERNET = 0xe001,
    CX3_SPEC_IPV4 = 0xe002,
    CX3_SPEC_TCP = 0xe004,
    CX3_SPEC_GID = 0xe005,
    CX3_SPEC_UDP = 0xe006,
};

#endif
