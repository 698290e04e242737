/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What each kind of request does at its target */
#include "qemu/osdep.h"
#include "operation.h"
#include "region.h"
#include "target.h"

UetCode uet_operation_refuse(const UetRequest *req, UetCode code)
{
    const UetSes *ses = &req->packet->ses;

    return ruet_refuse(req->pdc->port->core, code,
                       "PDC 0x%x: the peer's opcode %u to QP 0x%x of job %u, "
                       "%u bytes at 0x%" PRIx64 ": %s",
                       req->pdc->id, ses->opcode, uet_ses_qpn(ses), ses->job,
                       ses->length, ses->buffer_offset, uet_code_text(code));
}

static UetCode operation_find_qp(RuetPort *port, const UetAccess *access,
                                 UetQp **qp)
{
    *qp = uet_qp_find(port, access->job, access->qpn);
    if (*qp) {
        return (*qp)->qp.state == RUET_QPS_RTS ? UET_RC_OK :
                                                 UET_RC_UNDELIVERABLE;
    }
    return access->qpn & RUET_RU_ABSOLUTE || uet_job_find(port, access->job) ?
               UET_RC_BAD_INDEX :
               UET_RC_BAD_JOB;
}

/* Finds the memory that @access names.  An empty range needs no key. */
static UetCode operation_buffer(UetQp *qp, const UetAccess *access,
                                uint32_t rights, RuetBuffer *buffer)
{
    *buffer = (RuetBuffer){ .qp = &qp->qp, .length = access->length };
    if (!access->length) {
        return UET_RC_OK;
    }
    return uet_region_resolve(qp, access, rights, &buffer->mr, &buffer->start);
}

static bool operation_store(const UetRequest *req, const RuetBuffer *buffer)
{
    RuetPayload payload = { (void *)req->packet->payload, req->offset,
                            req->length };
    UetAssembly *message = req->message;

    return ruet_message_store(buffer, &message->held, payload,
                              message->bytes + req->length >= buffer->length);
}

void uet_operation_complete(UetAssembly *message, RuetWcStatus status)
{
    uint16_t flags = RUET_CQE_JOB;
    RuetCompletion cqe = {
        .length = status ? 0 : message->access.length,
        .src_id = message->initiator,
        .job_id = message->access.job,
        .opcode = message->opcode == UET_OP_WRITE ? RUET_OP_RECV_WRITE_IMM :
                                                    RUET_OP_RECV,
        .status = status,
    };

    if (message->has_immediate) {
        flags |= RUET_CQE_IMM | RUET_CQE_IMM64;
        stq_be_p(cqe.imm64, message->immediate);
    }
    cqe.flags = flags;
    uet_receive_complete(message->receive, &cqe);
}

static UetCode operation_claim(const UetRequest *req)
{
    UetAssembly *message = req->message;

    if (!message->claimed) {
        message->claimed = uet_receive_claim(req->qp, &message->receive);
    }
    return message->claimed ? UET_RC_OK : UET_RC_NO_MATCH;
}

static UetCode operation_run_send(const UetRequest *req)
{
    UetAssembly *message = req->message;
    RuetQp *qp = &req->qp->qp;
    const RuetRecv *recv;
    RuetBuffer buffer;

    if (operation_claim(req) != UET_RC_OK) {
        return UET_RC_NO_MATCH;
    }
    recv = &message->receive->recv;
    if (recv->malformed) {
        uet_operation_complete(message, RUET_WC_LOC_QP_OP_ERR);
        return UET_RC_HOST_ERROR;
    }
    if (message->access.length > recv->sg.length) {
        ruet_guest_error(
            qp->obj.core,
            "QP 0x%x: receive of %" PRIu64 " bytes: the message has %u",
            qp->obj.handle, recv->sg.length, message->access.length);
        uet_operation_complete(message, RUET_WC_LOC_LEN_ERR);
        return UET_RC_TOO_LONG;
    }
    buffer = ruet_sg_buffer(qp, &recv->sg, message->access.length);
    if (!operation_store(req, &buffer)) {
        uet_operation_complete(message, RUET_WC_LOC_PROT_ERR);
        return UET_RC_HOST_ERROR;
    }
    return UET_RC_OK;
}

static UetCode operation_run_write(const UetRequest *req)
{
    RuetBuffer buffer;
    UetCode code = operation_buffer(req->qp, &req->message->access,
                                    RUET_ACCESS_REMOTE_WRITE, &buffer);

    if (code == UET_RC_OK && req->message->has_immediate) {
        code = operation_claim(req);
    }
    if (code == UET_RC_OK && !operation_store(req, &buffer)) {
        return UET_RC_HOST_ERROR;
    }
    return code;
}

static UetCode operation_run_read(const UetRequest *req)
{
    const RuetUetConfig *config = uet_config(req->pdc->port->core);
    const UetAccess *access = &req->message->access;
    UetResponse *response = req->response;
    UetPacket reply = {
        .pds = { .type = UET_RUD, .next = UET_NEXT_DATA },
        .length = req->length,
    };
    RuetBuffer buffer;
    UetSlot *slot;
    UetCode code;

    if (access->length <= UET_ACK_DATA && req->length == access->length) {
        code =
            operation_buffer(req->qp, access, RUET_ACCESS_REMOTE_READ, &buffer);
        if (code == UET_RC_OK && req->length &&
            !ruet_mr_copy(buffer.mr, buffer.start, response->data, req->length,
                          RUET_FROM_GUEST)) {
            code = UET_RC_HOST_ERROR;
        }
        response->has_data = code == UET_RC_OK;
        response->data_length = response->has_data ? req->length : 0;
        return code;
    }
    if (req->length > config->payload_size ||
        uet_frame_mtu(config, &req->pdc->route, &reply) > req->pdc->port->mtu) {
        return ruet_refuse(req->pdc->port->core, UET_RC_UNSUPPORTED_SIZE,
                           "QP 0x%x: a read of %u bytes a packet passes "
                           "uet-payload-size or the port's MTU",
                           req->qp->qp.obj.handle, req->length);
    }
    code = operation_buffer(req->qp, access, RUET_ACCESS_REMOTE_READ, &buffer);
    if (code == UET_RC_OK) {
        slot = uet_sender_append(req->pdc, UET_SLOT_READ_DATA);
        slot->read = *access;
        slot->offset = req->offset;
        slot->length = req->length;
        uet_fep_wake(req->pdc);
    }
    return code;
}

static UetCode operation_load(UetPdc *pdc, UetQp *qp, const UetSlot *slot,
                              UetPacket *packet)
{
    RuetPayload payload = { uet_frame_payload(pdc->port->core->tx_frame,
                                              &pdc->route, packet),
                            slot->offset, slot->length };
    uint16_t id = slot->read.message_id;
    uint32_t psn = packet->pds.psn;
    RuetBuffer buffer;
    UetCode code =
        operation_buffer(qp, &slot->read, RUET_ACCESS_REMOTE_READ, &buffer);

    if (code == UET_RC_OK &&
        !ruet_message_load(
            &buffer, &pdc->sender.ahead, payload,
            uet_packet_name(psn, id, slot->offset),
            uet_packet_name(psn + 1, id, slot->offset + slot->length))) {
        return UET_RC_HOST_ERROR;
    }
    return code;
}

void uet_target_build(UetPdc *pdc, const UetSlot *slot, UetPacket *packet)
{
    const UetAccess *access = &slot->read;
    UetQp *qp;
    UetCode code = operation_find_qp(pdc->port, access, &qp);

    packet->pds.next = UET_NEXT_DATA;
    if (code == UET_RC_OK) {
        code = operation_load(pdc, qp, slot, packet);
    }
    packet->length = code == UET_RC_OK ? slot->length : 0;
    packet->ses = (UetSes){
        .opcode = UET_RESPONSE_WITH_DATA,
        .code = code,
        .message_id = access->message_id,
        .read_id = access->message_id,
        .job = access->job,
        .payload_length = packet->length,
        .message_offset = slot->offset,
        .length = code == UET_RC_OK ? access->length : 0,
    };
}

static UetCode operation_check_atomic(const UetRequest *req)
{
    const UetSes *ses = &req->packet->ses;
    bool sum = ses->atomic_opcode == UET_ATOMIC_SUM;

    if (!sum && ses->atomic_opcode != UET_ATOMIC_CSWAP) {
        return UET_RC_ATOMIC_OP;
    }
    if (ses->atomic_type != UET_ATOMIC_UINT64 &&
        ses->atomic_type != UET_ATOMIC_INT64) {
        return UET_RC_ATOMIC_TYPE;
    }
    if (req->length != ses->length ||
        req->length != (sum ? sizeof(uint64_t) : UET_CSWAP_SIZE)) {
        return UET_RC_ATOMIC_SIZE;
    }
    return UET_RC_OK;
}

/* Atomic among the card's own operations, on a little-endian word. */
static UetCode operation_run_atomic(const UetRequest *req)
{
    const uint8_t *operands = req->packet->payload;
    UetAccess access = req->message->access;
    UetCode code = operation_check_atomic(req);
    uint64_t offset, old, word;
    RuetMr *mr;

    access.length = sizeof(word);
    if (code != UET_RC_OK) {
        return uet_operation_refuse(req, code);
    }
    code = uet_region_resolve(req->qp, &access, RUET_ACCESS_REMOTE_ATOMIC, &mr,
                              &offset);
    if (code != UET_RC_OK) {
        return code;
    }
    if ((mr->iova + offset) % sizeof(word)) {
        return uet_operation_refuse(req, UET_RC_ATOMIC_UNALIGNED);
    }
    if (!ruet_mr_copy(mr, offset, &word, sizeof(word), RUET_FROM_GUEST)) {
        return UET_RC_HOST_ERROR;
    }

    old = le64_to_cpu(word);
    if (req->packet->ses.atomic_opcode == UET_ATOMIC_SUM) {
        word = cpu_to_le64(old + ldq_be_p(operands));
    } else if (old == ldq_be_p(operands + UET_CSWAP_COMPARE)) {
        word = cpu_to_le64(ldq_be_p(operands + UET_CSWAP_SWAP));
    }
    if (le64_to_cpu(word) != old &&
        !ruet_mr_copy(mr, offset, &word, sizeof(word), RUET_TO_GUEST)) {
        return UET_RC_HOST_ERROR;
    }
    if (req->message->opcode == UET_OP_FETCHING_ATOMIC) {
        req->response->has_data = true;
        req->response->data_length = sizeof(old);
        stq_be_p(req->response->data, old);
    }
    return UET_RC_OK;
}

UetCode uet_operation_run(UetRequest *req)
{
    const UetSes *ses = &req->packet->ses;
    UetAssembly *message = req->message;
    UetCode code;

    code = operation_find_qp(req->pdc->port, &message->access, &req->qp);
    if (code != UET_RC_OK) {
        return req->qp ? code : uet_operation_refuse(req, code);
    }
    /* The QP has stopped since, and taken its receive back. */
    if (message->claimed && !message->receive) {
        return UET_RC_UNDELIVERABLE;
    }
    if (ses->flags & UET_SES_START && ses->flags & UET_SES_HEADER_DATA) {
        message->has_immediate = true;
        message->immediate = ses->header_data;
    }

    switch (ses->opcode) {
    case UET_OP_NOOP:
        return UET_RC_OK;
    case UET_OP_SEND:
        return operation_run_send(req);
    case UET_OP_WRITE:
        return operation_run_write(req);
    case UET_OP_READ:
        return operation_run_read(req);
    case UET_OP_ATOMIC:
    case UET_OP_FETCHING_ATOMIC:
        return operation_run_atomic(req);
    default:
        return uet_operation_refuse(req, UET_RC_UNSUPPORTED_OP);
    }
}
