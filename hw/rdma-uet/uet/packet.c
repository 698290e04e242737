/* SPDX-License-Identifier: GPL-2.0-or-later */
/* UET headers: packet delivery (PDS) and semantics (SES) */
#include "qemu/osdep.h"
#include "qemu/bitops.h"
#include "qemu/bswap.h"
#include "hw/rdma-uet/core/names.h"
#include "packet.h"

#define PROLOGUE_SIZE   2
#define ATOMIC_SIZE     4
#define RENDEZVOUS_SIZE 24
#define SES_VERSION     0xc0
#define LOW_6           0x3f
#define LOW_12          0xfff
#define LOW_14          0x3fff
#define LOW_24          0xffffff

static const uint8_t pds_sizes[32] = {
    [UET_RUD] = 12,     [UET_ROD] = 12,      [UET_ACK] = 12,
    [UET_ACK_CC] = 32,  [UET_ACK_CCX] = 40,  [UET_NACK] = 16,
    [UET_CONTROL] = 16, [UET_NACK_CCX] = 32, [UET_RUD_CC] = 16,
    [UET_ROD_CC] = 16,  [UET_RUDI] = 8,      [UET_RUDI_RESPONSE] = 8,
    [UET_UUD] = 4,
};

static const uint8_t ses_sizes[16] = {
    [UET_NEXT_SMALL] = 20,    [UET_NEXT_MEDIUM] = 32, [UET_NEXT_STANDARD] = 44,
    [UET_NEXT_RESPONSE] = 12, [UET_NEXT_DATA] = 20,
};

static UetNext uet_next_header(const UetPds *pds)
{
    return pds->type == UET_CONTROL ? UET_NEXT_NONE : pds->next;
}

/* Of the header that some opcodes add to a request's. */
static size_t uet_extension_size(const UetPacket *packet)
{
    if (!uet_has_request(&packet->pds)) {
        return 0;
    }
    if (uet_op_is_atomic(packet->ses.opcode)) {
        return ATOMIC_SIZE;
    }
    return uet_op_is_rendezvous(packet->ses.opcode) ? RENDEZVOUS_SIZE : 0;
}

size_t uet_packet_header_size(const UetPacket *packet)
{
    return pds_sizes[packet->pds.type] +
           ses_sizes[uet_next_header(&packet->pds)] +
           uet_extension_size(packet);
}

static void uet_parse_ack_state(UetPds *pds, const uint8_t *p)
{
    pds->cc_type = p[12] >> 4;
    pds->mpr = p[13];
    pds->sack_offset = ldsw_be_p(p + 14);
    pds->sack = ldq_be_p(p + 16);
    if (pds->type == UET_ACK_CC && pds->cc_type == UET_CC_NSCC) {
        pds->service_time = lduw_be_p(p + 24);
        pds->restore = extract8(p[26], 7, 1);
        pds->brake = extract8(p[26], 0, 7);
        pds->received = ldl_be_p(p + 26) & LOW_24;
        pds->out_of_order = lduw_be_p(p + 30);
    }
}

static void uet_parse_pds(UetPds *pds, const uint8_t *p)
{
    pds->psn = ldl_be_p(p + 4);
    pds->source = lduw_be_p(p + 8);
    pds->destination = lduw_be_p(p + 10);
    if (uet_is_nack(pds)) {
        pds->nack_code = p[2];
        pds->payload = ldl_be_p(p + 12);
        return;
    }

    pds->offset = ldsw_be_p(p + 2);
    if (pds->type == UET_ACK_CC || pds->type == UET_ACK_CCX) {
        uet_parse_ack_state(pds, p);
    } else if (pds->type == UET_CONTROL) {
        pds->payload = ldl_be_p(p + 12);
    }
    if (!uet_is_ack(pds) && pds->flags & UET_PDS_SYN) {
        pds->destination &= LOW_12;
    }
}

static void uet_parse_request(UetSes *ses, UetNext form, const uint8_t *p)
{
    ses->flags = p[1];
    ses->pid = lduw_be_p(p + 8) & LOW_12;
    ses->index = lduw_be_p(p + 10) & LOW_12;
    ses->buffer_offset = ldq_be_p(p + 12);
    if (form != UET_NEXT_SMALL) {
        ses->initiator = ldl_be_p(p + 20);
        ses->key = ldq_be_p(p + 24);
    }

    if (form == UET_NEXT_STANDARD) {
        ses->message_id = lduw_be_p(p + 2);
        ses->length = ldl_be_p(p + 40);
        if (ses->flags & UET_SES_START) {
            ses->header_data = ldq_be_p(p + 32);
        } else {
            ses->payload_length = lduw_be_p(p + 34) & LOW_14;
            ses->message_offset = ldl_be_p(p + 36);
        }
        return;
    }

    ses->length = lduw_be_p(p + 2) & LOW_14;
    ses->flags |= UET_SES_START | UET_SES_END;
    if (form == UET_NEXT_SMALL) {
        ses->flags &= ~UET_SES_HEADER_DATA;
        /* The index names a region, of the process's first QP. */
        if (ses->opcode >= UET_OP_WRITE &&
            ses->opcode <= UET_OP_FETCHING_ATOMIC) {
            ses->key = RUET_KEY_OPTIMIZED | ses->index;
            ses->index = 0;
        }
    } else if (ses->flags & UET_SES_HEADER_DATA) {
        ses->header_data = ses->buffer_offset;
        ses->buffer_offset = 0;
    }
}

static void uet_parse_response(UetSes *ses, UetNext form, const uint8_t *p)
{
    ses->list = p[0] >> 6;
    ses->code = p[1];
    ses->message_id = lduw_be_p(p + 2);
    if (form == UET_NEXT_RESPONSE) {
        ses->length = ldl_be_p(p + 8);
    } else {
        ses->read_id = lduw_be_p(p + 8);
        ses->payload_length = lduw_be_p(p + 10) & LOW_14;
        ses->length = ldl_be_p(p + 12);
        ses->message_offset = ldl_be_p(p + 16);
    }
}

static void uet_parse_extension(UetSes *ses, const uint8_t *p)
{
    if (uet_op_is_atomic(ses->opcode)) {
        ses->atomic_opcode = p[0];
        ses->atomic_type = p[1];
        ses->atomic_control = p[2];
    } else {
        ses->source.eager_length = ldl_be_p(p);
        ses->source.generation = p[4];
        ses->source.pid = extract32(ldl_be_p(p + 4), 12, 12);
        ses->source.index = extract32(ldl_be_p(p + 4), 0, 12);
        ses->source.offset = ldq_be_p(p + 8);
        ses->source.key = ldq_be_p(p + 16);
    }
}

static bool uet_parse_ses(UetPacket *packet, const uint8_t *p, size_t size)
{
    UetNext form = packet->pds.next;
    UetSes *ses = &packet->ses;

    if (!ses_sizes[form] || size < ses_sizes[form] || p[1] & SES_VERSION) {
        return false;
    }
    ses->opcode = p[0] & LOW_6;
    ses->generation = p[4];
    ses->job = ldl_be_p(p + 4) & LOW_24;
    if (uet_has_request(&packet->pds)) {
        uet_parse_request(ses, form, p);
    } else {
        uet_parse_response(ses, form, p);
    }

    if (size - ses_sizes[form] < uet_extension_size(packet)) {
        return false;
    }
    if (uet_extension_size(packet)) {
        uet_parse_extension(ses, p + ses_sizes[form]);
    }
    return true;
}

bool uet_packet_parse_pds(UetPacket *packet, const uint8_t *data, size_t size)
{
    UetPds *pds = &packet->pds;
    size_t pds_size;

    if (size < PROLOGUE_SIZE) {
        return false;
    }
    *packet = (UetPacket){
        .pds.type = extract16(lduw_be_p(data), 11, 5),
        .pds.next = extract16(lduw_be_p(data), 7, 4),
        .pds.flags = extract16(lduw_be_p(data), 0, 7),
    };
    pds_size = pds_sizes[pds->type];
    if (!pds_size || size < pds_size) {
        return false;
    }
    if (uet_has_pdc(pds)) {
        uet_parse_pds(pds, data);
    } else if (pds->type != UET_UUD) {
        pds->psn = ldl_be_p(data + 4);
    }
    return true;
}

bool uet_packet_parse(UetPacket *packet, const uint8_t *data, size_t size)
{
    size_t pds_size;

    if (!uet_packet_parse_pds(packet, data, size)) {
        return false;
    }
    pds_size = pds_sizes[packet->pds.type];
    if (uet_next_header(&packet->pds) &&
        !uet_parse_ses(packet, data + pds_size, size - pds_size)) {
        return false;
    }
    packet->payload = data + uet_packet_header_size(packet);
    packet->length = data + size - packet->payload;
    return true;
}

static void uet_write_pds(const UetPds *pds, uint8_t *p)
{
    stw_be_p(p, pds->type << 11 | pds->next << 7 | pds->flags);
    stw_be_p(p + 2, uet_is_nack(pds) ? pds->nack_code << 8 : pds->offset);
    if (pds->type != UET_UUD) {
        stl_be_p(p + 4, pds->psn);
    }
    if (!uet_has_pdc(pds)) {
        return;
    }
    stw_be_p(p + 8, pds->source);
    stw_be_p(p + 10, pds->destination);
    if (pds->type == UET_NACK || pds->type == UET_CONTROL) {
        stl_be_p(p + 12, pds->payload);
    } else if (pds->type == UET_ACK_CC) {
        p[12] = pds->cc_type << 4;
        p[13] = pds->mpr;
        stw_be_p(p + 14, pds->sack_offset);
        stq_be_p(p + 16, pds->sack);
        stw_be_p(p + 24, pds->service_time);
        stl_be_p(p + 26, deposit32(pds->received, 24, 8,
                                   pds->restore << 7 | pds->brake));
        stw_be_p(p + 30, pds->out_of_order);
    }
}

static void uet_write_request(const UetSes *ses, uint8_t *p)
{
    p[1] = ses->flags;
    stw_be_p(p + 8, ses->pid);
    stw_be_p(p + 10, ses->index);
    stq_be_p(p + 12, ses->buffer_offset);
    stl_be_p(p + 20, ses->initiator);
    stq_be_p(p + 24, ses->key);
    if (ses->flags & UET_SES_START) {
        stq_be_p(p + 32, ses->header_data);
    } else {
        stl_be_p(p + 32, ses->payload_length);
        stl_be_p(p + 36, ses->message_offset);
    }
    stl_be_p(p + 40, ses->length);
}

static void uet_write_response(const UetSes *ses, UetNext form, uint8_t *p)
{
    p[1] = ses->code;
    if (form == UET_NEXT_RESPONSE) {
        stl_be_p(p + 8, ses->length);
    } else {
        stw_be_p(p + 8, ses->read_id);
        stw_be_p(p + 10, ses->payload_length);
        stl_be_p(p + 12, ses->length);
        stl_be_p(p + 16, ses->message_offset);
    }
}

static void uet_write_extension(const UetSes *ses, uint8_t *p)
{
    if (uet_op_is_atomic(ses->opcode)) {
        p[0] = ses->atomic_opcode;
        p[1] = ses->atomic_type;
        p[2] = ses->atomic_control;
        p[3] = 0;
    } else {
        stl_be_p(p, ses->source.eager_length);
        stl_be_p(p + 4, (uint32_t)ses->source.generation << 24 |
                            ses->source.pid << 12 | ses->source.index);
        stq_be_p(p + 8, ses->source.offset);
        stq_be_p(p + 16, ses->source.key);
    }
}

void uet_packet_write_headers(const UetPacket *packet, uint8_t *data)
{
    UetNext form = uet_next_header(&packet->pds);
    uint8_t *p = data + pds_sizes[packet->pds.type];
    const UetSes *ses = &packet->ses;

    uet_write_pds(&packet->pds, data);
    if (!form) {
        return;
    }

    p[0] = ses->list << 6 | ses->opcode;
    stw_be_p(p + 2, ses->message_id);
    stl_be_p(p + 4, deposit32(ses->job, 24, 8, ses->generation));
    if (form == UET_NEXT_STANDARD) {
        uet_write_request(ses, p);
    } else {
        uet_write_response(ses, form, p);
    }
    if (uet_extension_size(packet)) {
        uet_write_extension(ses, p + ses_sizes[form]);
    }
}

const char *uet_code_text(unsigned code)
{
    static const char *const texts[] = {
        [UET_RC_UNSUPPORTED_OP] = "unsupported opcode",
        [UET_RC_UNSUPPORTED_SIZE] = "unsupported or inconsistent size",
        [UET_RC_HOST_ERROR] = "the target's own buffer is unusable",
        [UET_RC_ATOMIC_OP] = "no such atomic operation, or not on that type",
        [UET_RC_ATOMIC_TYPE] = "unsupported type of atomic",
        [UET_RC_ATOMIC_SIZE] =
            "an atomic must be whole elements in one packet, and fetch or compare just one",
        [UET_RC_ATOMIC_UNALIGNED] = "an atomic must be aligned to its type",
        [UET_RC_PERMISSION] = "the region is for another job or QP",
        [UET_RC_OP_VIOLATION] = "the region lacks the right",
        [UET_RC_BAD_INDEX] = "no such QP",
        [UET_RC_BAD_PID] = "no such process",
        [UET_RC_BAD_JOB] = "no such job",
        [UET_RC_BAD_KEY] = "no such key",
        [UET_RC_BAD_ADDRESS] = "outside the region",
        [UET_RC_UNDELIVERABLE] = "the target's QP is not ready",
        [UET_RC_TOO_LONG] = "longer than the receive",
        [UET_RC_INITIATOR_ERROR] = "the initiator has cut it short",
    };

    return ruet_name_in(texts, code);
}
