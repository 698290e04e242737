/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What each kind of request does at its target */
#include "qemu/osdep.h"
#include "atomic.h"
#include "offer.h"
#include "read.h"
#include "region.h"
#include "transfer.h"

UetCode uet_operation_refuse(const UetRequest *req, UetCode code)
{
    const UetSes *ses = &req->packet->ses;

    return ruet_refuse(req->port->core, code,
                       "PDC 0x%x: the peer's opcode %u to QP 0x%x of job %u, "
                       "%u bytes at 0x%" PRIx64 ": %s",
                       req->pdc ? req->pdc->id : 0, ses->opcode,
                       uet_ses_qpn(ses), ses->job, ses->length,
                       ses->buffer_offset, uet_code_text(code));
}

UetCode uet_operation_find_qp(RuetPort *port, const UetAccess *access,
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

UetCode uet_operation_buffer(UetQp *qp, const UetAccess *access,
                             uint32_t rights, RuetBuffer *buffer)
{
    *buffer = (RuetBuffer){ .qp = &qp->qp, .length = access->length };
    if (!access->length) {
        return UET_RC_OK;
    }
    return uet_region_resolve(qp, access, rights, &buffer->mr, &buffer->start);
}

/* Without a PDC, nothing is kept from one packet to the next. */
static bool operation_store(const UetRequest *req, const RuetBuffer *buffer)
{
    RuetPayload payload = { (void *)req->packet->payload, req->offset,
                            req->length };
    UetAssembly *message = req->message;

    return ruet_message_store(buffer, &message->held, payload,
                              !req->pdc || message->bytes + req->length >=
                                               buffer->length);
}

static RuetCompletion operation_cqe(const UetAssembly *message)
{
    RuetCompletion cqe = {
        .length = message->access.length,
        .src_id = message->initiator,
        .job_id = message->access.job,
        .opcode = uet_op_is_send(message->opcode) ? RUET_OP_RECV :
                                                    RUET_OP_RECV_WRITE_IMM,
        .flags = RUET_CQE_JOB,
    };

    if (message->has_immediate) {
        cqe.flags |= RUET_CQE_IMM | RUET_CQE_IMM64;
        stq_be_p(cqe.imm64, message->immediate);
    }
    if (uet_op_is_tagged(message->opcode)) {
        cqe.flags |= RUET_CQE_TAG;
        cqe.tag = message->access.key;
    }
    return cqe;
}

static void operation_fail_receive(UetAssembly *message, RuetWcStatus status)
{
    RuetCompletion cqe = operation_cqe(message);

    cqe.length = 0;
    cqe.status = status;
    uet_receive_complete(message->receive, &cqe);
}

static UetCode operation_lack(UetRequest *req, UetNeed need)
{
    req->lacks = need;
    return UET_RC_NO_MATCH;
}

static UetCode operation_claim(UetRequest *req)
{
    UetAssembly *message = req->message;

    if (!message->claimed) {
        message->claimed = uet_receive_claim(req->qp, &message->receive);
    }
    return message->claimed ? UET_RC_OK : operation_lack(req, UET_NEED_RECEIVE);
}

/* Makes sure that a write or an atomic can report its immediate. */
static UetCode operation_prepare_cqe(UetRequest *req)
{
    if (!req->message->has_immediate) {
        return UET_RC_OK;
    }
    if (!(req->qp->flags & RUET_RU_IMM_WITHOUT_RECV)) {
        return operation_claim(req);
    }
    return uet_qp_meets(req->qp, UET_NEED_CQE) ?
               UET_RC_OK :
               operation_lack(req, UET_NEED_CQE);
}

static UetCode operation_run_send(UetRequest *req)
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
        operation_fail_receive(message, RUET_WC_LOC_QP_OP_ERR);
        return UET_RC_HOST_ERROR;
    }
    if (message->access.length > recv->sg.length) {
        ruet_guest_error(
            qp->obj.core,
            "QP 0x%x: receive of %" PRIu64 " bytes: the message has %u",
            qp->obj.handle, recv->sg.length, message->access.length);
        operation_fail_receive(message, RUET_WC_LOC_LEN_ERR);
        return UET_RC_TOO_LONG;
    }
    buffer = ruet_sg_buffer(qp, &recv->sg, message->access.length);
    if (!operation_store(req, &buffer)) {
        operation_fail_receive(message, RUET_WC_LOC_PROT_ERR);
        return UET_RC_HOST_ERROR;
    }
    return UET_RC_OK;
}

/* The data is dropped.  Only the first packet has all of the header. */
static UetCode operation_offer(UetRequest *req)
{
    const UetSes *ses = &req->packet->ses;
    RuetCompletion cqe = operation_cqe(req->message);

    req->message->deferred = true;
    if (!(ses->flags & UET_SES_START)) {
        return UET_RC_OK;
    }
    if (uet_qp_meets(req->qp, UET_NEED_OFFER)) {
        cqe.id = uet_offer_keep(req->qp, &req->arrival->back, ses);
    }
    if (!cqe.id) {
        return operation_lack(req, UET_NEED_OFFER);
    }
    cqe.opcode = RUET_OP_RECV_OFFER;
    uet_count(req->port, &req->qp->qp, ses->job, RUET_STAT_UET_OFFERS, 1);
    uet_receive_notify(req->qp, &cqe);
    return UET_RC_OK;
}

/* The ACCEPT that a restarted deferrable send is for, or NULL. */
static UetMessage *operation_find_accept(const UetRequest *req)
{
    UetMessage *accept =
        uet_transfer_of_restart(&req->arrival->back, &req->message->access);

    return accept && accept->qp == req->qp ? accept : NULL;
}

static bool operation_is_restart(const UetRequest *req)
{
    return uet_op_is_deferrable(req->message->opcode) &&
           req->qp->flags & RUET_RU_OFFERS &&
           (uint32_t)req->message->access.addr;
}

static UetCode operation_run_restart(UetRequest *req)
{
    UetMessage *accept = operation_find_accept(req);
    RuetBuffer buffer;

    if (!accept) {
        return uet_operation_refuse(req, UET_RC_UNDELIVERABLE);
    }
    buffer = ruet_sg_buffer(&req->qp->qp, &accept->send.sg,
                            req->message->access.length);
    if (!operation_store(req, &buffer)) {
        uet_transfer_answered(accept, RUET_WC_LOC_PROT_ERR);
        return UET_RC_HOST_ERROR;
    }
    return UET_RC_OK;
}

static UetCode operation_run_deferrable(UetRequest *req)
{
    UetAssembly *message = req->message;
    const UetReceive *next;

    if (operation_is_restart(req)) {
        return operation_run_restart(req);
    }
    if (message->claimed || !(req->qp->flags & RUET_RU_OFFERS)) {
        return operation_run_send(req);
    }
    next = message->deferred ? NULL : uet_receive_peek(req->qp);
    if (next && next->recv.sg.length >= message->access.length) {
        return operation_run_send(req);
    }
    return operation_offer(req);
}

/* A RUDI packet can run twice, so its region must allow that. */
static UetCode operation_check_rudi(const UetRequest *req)
{
    const UetAccess *access = &req->message->access;
    RuetBuffer buffer;
    UetCode code = uet_operation_buffer(req->qp, access, 0, &buffer);

    if (code == UET_RC_OK && buffer.mr &&
        !(uet_mr_key(buffer.mr) & RUET_KEY_IDEMPOTENT)) {
        return uet_operation_refuse(req, UET_RC_OP_VIOLATION);
    }
    return code;
}

static UetCode operation_run_write(UetRequest *req)
{
    RuetBuffer buffer;
    UetCode code = uet_operation_buffer(req->qp, &req->message->access,
                                        RUET_ACCESS_REMOTE_WRITE, &buffer);

    if (code == UET_RC_OK) {
        code = operation_prepare_cqe(req);
    }
    if (code == UET_RC_OK && !operation_store(req, &buffer)) {
        return UET_RC_HOST_ERROR;
    }
    return code;
}

/* Also sets *@length to the bytes of memory that the atomic covers. */
static UetCode operation_check_atomic(const UetRequest *req, uint32_t *length)
{
    const UetSes *ses = &req->packet->ses;
    UetCode code = uet_atomic_check(ses->atomic_opcode, ses->atomic_type);
    unsigned size;

    if (code != UET_RC_OK) {
        return code;
    }
    size = uet_atomic_size(ses->atomic_type);
    if (uet_atomic_is_conditional(ses->atomic_opcode)) {
        *length = ses->length == UET_CSWAP_SIZE ? size : 0;
    } else {
        *length = ses->length;
    }
    if (req->length != ses->length || !*length || *length % size ||
        *length > RUET_MAX_UET_PAYLOAD ||
        (ses->opcode == UET_OP_FETCHING_ATOMIC && *length != size)) {
        return UET_RC_ATOMIC_SIZE;
    }
    return UET_RC_OK;
}

/* Atomic among the card's own operations */
static UetCode operation_update(const UetRequest *req, const RuetBuffer *buffer)
{
    const UetSes *ses = &req->packet->ses;
    uint8_t op = ses->atomic_opcode, type = ses->atomic_type;
    unsigned size = uet_atomic_size(type), length = buffer->length;
    g_autofree uint8_t *given = g_memdup2(req->packet->payload, ses->length);
    g_autofree uint8_t *old = g_malloc(2 * (size_t)length);
    uint8_t *operands = given + ses->length - length, *result = old + length;

    if (!ruet_mr_copy(buffer->mr, buffer->start, old, length,
                      RUET_FROM_GUEST)) {
        return UET_RC_HOST_ERROR;
    }
    memcpy(result, old, length);
    uet_atomic_swap_bytes(type, given, ses->length);
    for (unsigned at = 0; at < length; at += size) {
        uet_atomic_apply(
            op, type, result + at, operands + at,
            uet_atomic_is_conditional(op) ? operands - UET_MAX_ELEMENT : NULL);
    }
    if (memcmp(result, old, length) &&
        !ruet_mr_copy(buffer->mr, buffer->start, result, length,
                      RUET_TO_GUEST)) {
        return UET_RC_HOST_ERROR;
    }
    if (ses->opcode == UET_OP_FETCHING_ATOMIC) {
        req->response->has_data = true;
        req->response->data_length = size;
        uet_atomic_swap_bytes(type, memcpy(req->response->data, old, size),
                              size);
    }
    return UET_RC_OK;
}

static UetCode operation_run_atomic(UetRequest *req)
{
    const UetSes *ses = &req->packet->ses;
    UetAccess access = req->message->access;
    UetCode code = operation_check_atomic(req, &access.length);
    RuetBuffer buffer;

    if (code != UET_RC_OK) {
        return uet_operation_refuse(req, code);
    }
    code = uet_operation_buffer(req->qp, &access,
                                ses->atomic_opcode == RUET_ATOMIC_READ ?
                                    RUET_ACCESS_REMOTE_READ :
                                    RUET_ACCESS_REMOTE_ATOMIC,
                                &buffer);
    if (code != UET_RC_OK) {
        return code;
    }
    if (access.addr % uet_atomic_alignment(ses->atomic_type)) {
        return uet_operation_refuse(req, UET_RC_ATOMIC_UNALIGNED);
    }
    code = operation_prepare_cqe(req);
    return code == UET_RC_OK ? operation_update(req, &buffer) : code;
}

static UetCode operation_run_on_qp(UetRequest *req)
{
    switch (req->message->opcode) {
    case UET_OP_NOOP:
        return UET_RC_OK;
    case UET_OP_SEND:
    case UET_OP_DATAGRAM_SEND:
    case UET_OP_TAGGED_SEND:
        return operation_run_send(req);
    case UET_OP_DEFERRABLE_SEND:
    case UET_OP_DEFERRABLE_TAGGED:
        return operation_run_deferrable(req);
    case UET_OP_RENDEZVOUS_SEND:
    case UET_OP_RENDEZVOUS_TAGGED:
        if (req->qp->flags & RUET_RU_OFFERS) {
            return operation_offer(req);
        }
        break;
    case UET_OP_WRITE:
        return operation_run_write(req);
    case UET_OP_READ:
        return uet_read_run(req);
    case UET_OP_ATOMIC:
    case UET_OP_FETCHING_ATOMIC:
        return operation_run_atomic(req);
    default:
        break;
    }
    return uet_operation_refuse(req, UET_RC_UNSUPPORTED_OP);
}

UetCode uet_operation_run(UetRequest *req)
{
    const UetRoute *from = &req->arrival->back;
    const UetSes *ses = &req->packet->ses;
    UetAssembly *message = req->message;
    UetCode code;

    /* These name a request of this card's, and no QP. */
    if (ses->opcode == UET_OP_READY_TO_RESTART) {
        code = uet_transfer_restart(from, &message->access);
        return code == UET_RC_OK ? code : uet_operation_refuse(req, code);
    }
    if (ses->opcode == UET_OP_READ && req->pdc &&
        uet_transfer_of_read(from, &message->access)) {
        return uet_read_run(req);
    }

    code = uet_operation_find_qp(req->port, &message->access, &req->qp);
    if (code != UET_RC_OK) {
        return req->qp ? code : uet_operation_refuse(req, code);
    }
    /* The QP has stopped since, and taken its receive back. */
    if ((message->claimed && !message->receive) ||
        (message->deferred && !(req->qp->flags & RUET_RU_OFFERS))) {
        return UET_RC_UNDELIVERABLE;
    }
    if (ses->flags & UET_SES_START && ses->flags & UET_SES_HEADER_DATA) {
        message->has_immediate = true;
        message->immediate = ses->header_data;
    }
    if (req->packet->pds.type == UET_RUDI) {
        code = operation_check_rudi(req);
    }
    return code == UET_RC_OK ? operation_run_on_qp(req) : code;
}

void uet_operation_finish(const UetRequest *req)
{
    UetAssembly *message = req->message;
    RuetCompletion cqe = operation_cqe(message);

    if (message->receive) {
        uet_receive_complete(message->receive, &cqe);
    } else if (!req->qp) {
        return;
    } else if (operation_is_restart(req)) {
        uet_transfer_answered(operation_find_accept(req), RUET_WC_SUCCESS);
    } else if (message->has_immediate && (message->opcode == UET_OP_WRITE ||
                                          uet_op_is_atomic(message->opcode))) {
        uet_receive_notify(req->qp, &cqe);
    }
}
