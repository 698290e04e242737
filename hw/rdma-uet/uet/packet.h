/* SPDX-License-Identifier: GPL-2.0-or-later */
/* UET headers: packet delivery (PDS) and semantics (SES) */
#ifndef HW_RDMA_UET_UET_PACKET_H
#define HW_RDMA_UET_UET_PACKET_H

#include "hw/rdma-uet/abi.h"

typedef enum UetType {
    UET_RUD = 2,
    UET_ROD = 3,
    UET_RUDI = 4,
    UET_RUDI_RESPONSE = 5,
    UET_UUD = 6,
    UET_ACK = 7,
    UET_ACK_CC = 8,
    UET_ACK_CCX = 9,
    UET_NACK = 10,
    UET_CONTROL = 11,
    UET_NACK_CCX = 12,
    UET_RUD_CC = 13,
    UET_ROD_CC = 14,
} UetType;

enum {
    UET_PDS_SYN = 0x04, /* requests and control packets */
    UET_PDS_ACK_NOW = 0x08,
    UET_PDS_RETX = 0x10,
    UET_PDS_IS_ROD = 0x20, /* control packets */

    UET_PDS_WANT_CLEAR = 0x02, /* ACKs */
    UET_PDS_WANT_CLOSE = 0x04,
    UET_PDS_PROBED = 0x08,
    UET_PDS_MARKED = 0x20, /* NACKs and RUDI responses too */

    UET_PDS_FOR_RUDI = 0x08, /* NACKs */
};

typedef enum UetNext {
    UET_NEXT_NONE = 0,
    UET_NEXT_SMALL = 1,
    UET_NEXT_MEDIUM = 2,
    UET_NEXT_STANDARD = 3,
    UET_NEXT_RESPONSE = 4,
    UET_NEXT_DATA = 5,
} UetNext;

typedef enum UetControl {
    UET_CONTROL_NOOP = 0,
    UET_CONTROL_ACK_REQUEST = 1,
    UET_CONTROL_CLEAR = 2,
    UET_CONTROL_CLEAR_REQUEST = 3,
    UET_CONTROL_CLOSE = 4,
    UET_CONTROL_CLOSE_REQUEST = 5,
    UET_CONTROL_PROBE = 6,
    UET_CONTROL_CREDIT = 7,
    UET_CONTROL_CREDIT_REQUEST = 8,
    UET_CONTROL_NEGOTIATION = 9,
} UetControl;

typedef enum UetNack {
    UET_ACCEPTED = 0x00, /* not on the wire */
    UET_NACK_TRIMMED = 0x01,
    UET_NACK_TRIMMED_LAST_HOP = 0x02,
    UET_NACK_TRIMMED_ACK = 0x03,
    UET_NACK_NO_PDC = 0x04,
    UET_NACK_NO_BUFFER = 0x07,
    UET_NACK_NO_MESSAGE = 0x09,
    UET_NACK_NO_RESOURCE = 0x0a,
    UET_NACK_OUT_OF_WINDOW = 0x0b,
    UET_NACK_OUT_OF_ORDER = 0x0d,
    UET_NACK_INVALID_PDC = 0x0e,
    UET_NACK_PDC_MISMATCH = 0x0f,
    UET_NACK_CLOSING = 0x10,
    UET_NACK_CLOSING_IN_ERROR = 0x11,
    UET_NACK_NOT_RECEIVED = 0x12,
    UET_NACK_RESPONSE_LOST = 0x13,
    UET_NACK_INVALID_SYN = 0x15,
    UET_NACK_MODE_MISMATCH = 0x16,
    UET_NACK_NEW_START_PSN = 0x17,
    UET_NACK_UNEXPECTED = 0x19,
    UET_NACK_INFERRED_LOSS = 0x1a,
    UET_NACK_EXPERIMENTAL_FATAL = 0xff,
} UetNack;

typedef enum UetOpcode {
    UET_OP_NOOP = 0x00,
    UET_OP_WRITE = 0x01,
    UET_OP_READ = 0x02,
    UET_OP_ATOMIC = 0x03,
    UET_OP_FETCHING_ATOMIC = 0x04,
    UET_OP_SEND = 0x05,
    UET_OP_RENDEZVOUS_SEND = 0x06,
    UET_OP_DATAGRAM_SEND = 0x07,
    UET_OP_DEFERRABLE_SEND = 0x08,
    UET_OP_TAGGED_SEND = 0x09,
    UET_OP_RENDEZVOUS_TAGGED = 0x0a,
    UET_OP_DEFERRABLE_TAGGED = 0x0b,
    UET_OP_READY_TO_RESTART = 0x0c,
    UET_OP_MESSAGE_ERROR = 0x0f,

    UET_DEFAULT_RESPONSE = 0,
    UET_RESPONSE = 1,
    UET_RESPONSE_WITH_DATA = 2,
    UET_NO_RESPONSE = 3,
} UetOpcode;

enum {
    UET_SES_START = 0x01,
    UET_SES_END = 0x02,
    UET_SES_HEADER_DATA = 0x04,
    UET_SES_RELATIVE = 0x08,
    UET_SES_INITIATOR_ERROR = 0x10,
};

typedef enum UetCode {
    UET_RC_NULL = 0x00,
    UET_RC_OK = 0x01,
    UET_RC_BAD_GENERATION = 0x02,
    UET_RC_DISABLED_GENERATION = 0x04,
    UET_RC_NO_MATCH = 0x05,
    UET_RC_UNSUPPORTED_OP = 0x06,
    UET_RC_UNSUPPORTED_SIZE = 0x07,
    UET_RC_HOST_ERROR = 0x0e,
    UET_RC_ATOMIC_OP = 0x0f,
    UET_RC_ATOMIC_TYPE = 0x10,
    UET_RC_ATOMIC_SIZE = 0x11,
    UET_RC_ATOMIC_UNALIGNED = 0x12,
    UET_RC_PERMISSION = 0x17,
    UET_RC_OP_VIOLATION = 0x18,
    UET_RC_BAD_INDEX = 0x19,
    UET_RC_BAD_PID = 0x1a,
    UET_RC_BAD_JOB = 0x1b,
    UET_RC_BAD_KEY = 0x1c,
    UET_RC_BAD_ADDRESS = 0x1d,
    UET_RC_UNDELIVERABLE = 0x1f,
    UET_RC_TOO_LONG = 0x22,
    UET_RC_INITIATOR_ERROR = 0x23,
} UetCode;

#define UET_MAX_CODE 0x3f

/* In a response: the target has kept only the header of the message. */
#define UET_LIST_OVERFLOW 1

#define UET_ATOMIC_COHERENT 0x02

#define UET_CC_NSCC       0
#define UET_SERVICE_NS    128    /* the unit of an ACK's service time */
#define UET_NOT_COUNTED   0xffff /* as an ACK's count of packets out of order */
#define UET_SACK_BITS     64
#define UET_SACK_ALIGN    8 /* of the PSN that a SACK starts at */
#define UET_RECEIVED_UNIT 256
#define UET_MPR_UNIT      128

typedef struct UetPds {
    uint8_t type;
    uint8_t next; /* a UetNext, or in control packets a UetControl */
    uint8_t flags;
    uint8_t nack_code;
    uint32_t psn; /* in ACKs, the cumulative one; in RUDI, the packet's id */
    /* From @psn to CLEAR_PSN or ACK_PSN; or a probe's opaque value. */
    int16_t offset;
    uint16_t source;
    uint16_t destination; /* with SYN, the distance from Start_PSN instead */
    uint32_t payload;     /* NACKs and control packets */

    uint8_t cc_type;
    uint8_t mpr;
    int16_t sack_offset;
    uint64_t sack;
    uint16_t service_time;
    uint8_t brake;
    bool restore;      /* the window that the brake has taken, once it is off */
    uint32_t received; /* in UET_RECEIVED_UNIT */
    uint16_t out_of_order;
} UetPds;

/* Short requests are read as if they were standard ones of one packet. */
typedef struct UetSes {
    uint8_t opcode;
    uint8_t flags;
    uint8_t list;
    uint8_t code;
    uint16_t message_id;
    uint16_t read_id;
    uint8_t generation;
    uint32_t job;
    uint16_t pid;
    uint16_t index;
    uint64_t buffer_offset;
    uint32_t initiator;
    uint64_t key;
    uint64_t header_data;
    uint16_t payload_length; /* neither is in a message's first request */
    uint32_t message_offset;
    uint32_t length; /* request_length or modified_length */

    uint8_t atomic_opcode;
    uint8_t atomic_type;
    uint8_t atomic_control;

    /* Where the target of a rendezvous can read the message */
    struct {
        uint32_t eager_length;
        uint8_t generation;
        uint16_t pid;
        uint16_t index;
        uint64_t offset;
        uint64_t key;
    } source;
} UetSes;

typedef struct UetPacket {
    UetPds pds;
    UetSes ses;
    const uint8_t *payload;
    size_t length; /* of the payload */
} UetPacket;

/* False for RUDI and UUD. */
static inline bool uet_has_pdc(const UetPds *pds)
{
    return pds->type < UET_RUDI || pds->type > UET_UUD;
}

static inline bool uet_is_ack(const UetPds *pds)
{
    return pds->type >= UET_ACK && pds->type <= UET_ACK_CCX;
}

static inline bool uet_is_nack(const UetPds *pds)
{
    return pds->type == UET_NACK || pds->type == UET_NACK_CCX;
}

static inline bool uet_is_rod(const UetPds *pds)
{
    return pds->type == UET_CONTROL ?
               pds->flags & UET_PDS_IS_ROD :
               pds->type == UET_ROD || pds->type == UET_ROD_CC;
}

static inline bool uet_has_request(const UetPds *pds)
{
    return pds->type != UET_CONTROL && pds->next >= UET_NEXT_SMALL &&
           pds->next <= UET_NEXT_STANDARD;
}

static inline bool uet_op_is_atomic(uint8_t opcode)
{
    return opcode == UET_OP_ATOMIC || opcode == UET_OP_FETCHING_ATOMIC;
}

static inline bool uet_op_is_deferrable(uint8_t opcode)
{
    return opcode == UET_OP_DEFERRABLE_SEND ||
           opcode == UET_OP_DEFERRABLE_TAGGED;
}

static inline bool uet_op_is_rendezvous(uint8_t opcode)
{
    return opcode == UET_OP_RENDEZVOUS_SEND ||
           opcode == UET_OP_RENDEZVOUS_TAGGED;
}

static inline bool uet_op_is_tagged(uint8_t opcode)
{
    return opcode >= UET_OP_TAGGED_SEND && opcode <= UET_OP_DEFERRABLE_TAGGED;
}

static inline bool uet_op_is_send(uint8_t opcode)
{
    return opcode >= UET_OP_SEND && opcode <= UET_OP_DEFERRABLE_TAGGED;
}

/* The number of the RU QP that a request is for. */
static inline uint32_t uet_ses_qpn(const UetSes *ses)
{
    return (ses->flags & UET_SES_RELATIVE ? 0 : RUET_RU_ABSOLUTE) |
           ses->index << RUET_RU_INDEX_SHIFT | ses->pid;
}

/* False if the headers are cut short, or of a kind that the card lacks. */
bool uet_packet_parse(UetPacket *packet, const uint8_t *data, size_t size);
/* The same for the PDS header alone, which is what trimming leaves. */
bool uet_packet_parse_pds(UetPacket *packet, const uint8_t *data, size_t size);

/* What a response's code means, in a few words. */
const char *uet_code_text(unsigned code);

size_t uet_packet_header_size(const UetPacket *packet);
/* Only for the kinds of header that the card sends, and the plain ACK. */
void uet_packet_write_headers(const UetPacket *packet, uint8_t *data);

#endif
