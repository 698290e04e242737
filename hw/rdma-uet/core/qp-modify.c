/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Queue pairs: state transitions and attributes (IBA 10.3 and 11.2.4.2) */
#include "qemu/osdep.h"
#include "qp.h"
#include "names.h"
#include "stream.h"

typedef struct AttrField {
    const char *name;
    uint32_t bit;
    uint8_t offset;
    uint8_t size;
    uint32_t min;
    uint32_t max;
} AttrField;

#define ATTR(bit, member, min, max)     \
    { #member,                          \
      RUET_QP_##bit,                    \
      offsetof(RuetQpAttr, member),     \
      sizeof_field(RuetQpAttr, member), \
      min,                              \
      max }

#define ALL_ACCESS                                  \
    (RUET_ACCESS_LOCAL_WRITE | RUET_ACCESS_REMOTE | \
     RUET_ACCESS_FLUSH_PERSISTENT)

/* All but the state, the port and the address, in the order of a saved state */
static const AttrField fields[] = {
    ATTR(ACCESS, access, 0, ALL_ACCESS),
    ATTR(QKEY, qkey, 0, UINT32_MAX),
    ATTR(DEST_QPN, dest_qpn, 0, RUET_QPN_MASK),
    ATTR(RQ_PSN, rq_psn, 0, UINT32_MAX),
    ATTR(SQ_PSN, sq_psn, 0, UINT32_MAX),
    ATTR(PATH_MTU, path_mtu, 1, 5),
    ATTR(TIMEOUT, timeout, 0, 31),
    ATTR(RETRY_COUNT, retry_count, 0, 7),
    ATTR(RNR_RETRY, rnr_retry, 0, 7),
    ATTR(MIN_RNR_TIMER, min_rnr_timer, 0, 31),
    ATTR(MAX_READS, max_reads, 0, RUET_MAX_READS),
    ATTR(MAX_PEER_READS, max_peer_reads, 0, RUET_MAX_READS),
};

/* Any of them may be 0, for a QP that has not been given it yet. */
void ruet_visit_qp_attr(RuetStream *s, RuetQpAttr *attr)
{
    ruet_visit_address(s, &attr->address);
    for (const AttrField *f = fields; f < fields + ARRAY_SIZE(fields); f++) {
        uint8_t *field = (uint8_t *)attr + f->offset;

        stn_he_p(field, f->size,
                 ruet_visit_number(s, 8 * f->size, ldn_he_p(field, f->size), 0,
                                   f->max, f->name));
    }
}

static uint32_t qp_known_mask(void)
{
    uint32_t mask =
        RUET_QP_STATE | RUET_QP_NOTIFY_DRAINED | RUET_QP_PORT | RUET_QP_ADDRESS;

    for (unsigned i = 0; i < ARRAY_SIZE(fields); i++) {
        mask |= fields[i].bit;
    }
    return mask;
}

static RuetStatus qp_check_transition(RuetQp *qp, unsigned to, uint32_t mask)
{
    const RuetQpRules *rules = &qp->transport->rules;
    enum ruet_qp_state from = qp->state;
    uint32_t needed = 0, optional = 0;

    if (to == RUET_QPS_RESET ||
        (to == RUET_QPS_ERR && from != RUET_QPS_RESET)) {
        /* These take no attributes. */
    } else if (from == RUET_QPS_RESET && to == RUET_QPS_INIT) {
        needed = rules->init;
    } else if (from == RUET_QPS_INIT && to == RUET_QPS_INIT) {
        optional = rules->init;
    } else if (from == RUET_QPS_INIT && to == RUET_QPS_RTR) {
        needed = rules->rtr;
        optional = rules->rtr_optional;
    } else if (from == RUET_QPS_RTR && to == RUET_QPS_RTS) {
        needed = rules->rts;
        optional = rules->rts_optional;
    } else if ((from == RUET_QPS_RTS || from == RUET_QPS_SQD ||
                from == RUET_QPS_SQE) &&
               to == RUET_QPS_RTS) {
        optional = rules->rts_optional;
    } else if (from == RUET_QPS_RTS && to == RUET_QPS_SQD && rules->sqd) {
        optional = RUET_QP_NOTIFY_DRAINED;
    } else if (from == RUET_QPS_SQD && to == RUET_QPS_SQD &&
               !ruet_qp_draining(qp)) {
        optional = rules->sqd;
    } else {
        return ruet_refuse(qp->obj.core, RUET_ERR_STATE,
                           "QP 0x%x: state %u: no transition from %s to %s",
                           qp->obj.number, to, ruet_qp_state_name(from),
                           ruet_qp_state_name(to));
    }

    if (needed & ~mask || mask & ~(needed | optional | RUET_QP_STATE)) {
        return ruet_refuse(qp->obj.core, RUET_ERR_INVALID,
                           "QP 0x%x: mask 0x%x: %s to %s needs 0x%x and "
                           "allows 0x%x",
                           qp->obj.number, mask, ruet_qp_state_name(from),
                           ruet_qp_state_name(to), needed, optional);
    }
    return RUET_OK;
}

/* Copies the fields in @mask from @given to @attr. */
static RuetStatus qp_merge_fields(RuetQp *qp, RuetQpAttr *attr,
                                  const RuetQpAttr *given, uint32_t mask)
{
    for (const AttrField *f = fields; f < fields + ARRAY_SIZE(fields); f++) {
        const uint8_t *from = (const uint8_t *)given + f->offset;
        uint32_t value = ldn_he_p(from, f->size);

        if (!(mask & f->bit)) {
            continue;
        }
        if (value < f->min || value > f->max ||
            (f->bit == RUET_QP_ACCESS && value & ~ALL_ACCESS)) {
            return ruet_refuse(qp->obj.core, RUET_ERR_INVALID,
                               "QP 0x%x: %s %u: must be %u to %u",
                               qp->obj.number, f->name, value, f->min, f->max);
        }
        memcpy((uint8_t *)attr + f->offset, from, f->size);
    }
    return RUET_OK;
}

static RuetStatus qp_check_path(RuetQp *qp, RuetPort *port, RuetPath *path,
                                const RuetQpAttr *attr, uint32_t mask)
{
    RuetCore *core = qp->obj.core;

    if (qp->state == RUET_QPS_SQD && port != qp->port &&
        !(mask & RUET_QP_ADDRESS)) {
        return ruet_refuse(core, RUET_ERR_INVALID,
                           "QP 0x%x: a move to port %u needs an address on it",
                           qp->obj.number, port->number);
    }
    if (mask & RUET_QP_ADDRESS) {
        RuetStatus status = ruet_path_init(path, core, &attr->address);

        if (status) {
            return status;
        }
        if (path->port != port) {
            return ruet_refuse(core, RUET_ERR_INVALID,
                               "QP 0x%x: address on port %u: the QP is on %u",
                               qp->obj.number, path->port->number,
                               port->number);
        }
    }
    return RUET_OK;
}

static RuetStatus qp_set_attributes(RuetQp *qp, const RuetQpAttr *given,
                                    uint32_t mask)
{
    RuetQpAttr attr = qp->attr;
    RuetPath path = qp->path;
    RuetPort *port = qp->port;
    RuetStatus status;

    if (mask & RUET_QP_PORT) {
        port = ruet_port_lookup(qp->obj.core, given->port);
        if (!port) {
            return RUET_ERR_INVALID;
        }
    }
    if (mask & RUET_QP_ADDRESS) {
        attr.address = given->address;
    }
    status = qp_merge_fields(qp, &attr, given, mask);
    if (!status) {
        status = qp_check_path(qp, port, &path, &attr, mask);
    }
    if (!status && qp->transport->reserve) {
        status = qp->transport->reserve(qp, &attr);
    }
    if (!status && mask & RUET_QP_PORT && qp->transport->bind_port) {
        status = qp->transport->bind_port(qp, port);
    }
    if (status) {
        return status;
    }

    qp->attr = attr;
    qp->path = path;
    qp->port = port;
    if (qp->transport->modified) {
        qp->transport->modified(qp, mask);
    }
    return RUET_OK;
}

RuetStatus ruet_qp_modify(RuetQp *qp, uint32_t mask, const RuetQpAttr *attr)
{
    unsigned state = mask & RUET_QP_STATE ? attr->state : qp->state;
    RuetStatus status;

    if (!ruet_check_bits(qp->obj.core, "mask", mask, qp_known_mask())) {
        return RUET_ERR_UNSUPPORTED;
    }
    status = qp->transport->transition ?
                 qp->transport->transition(qp, state, mask) :
                 qp_check_transition(qp, state, mask);
    if (!status) {
        status = qp_set_attributes(qp, attr, mask);
    }
    if (!status) {
        if (state != qp->state) {
            qp->notify_drained = mask & RUET_QP_NOTIFY_DRAINED;
        }
        ruet_qp_set_state(qp, state);
        /* A reset goes through every request that the QP has a record of. */
        ruet_budget_spend(qp->obj.core, qp->obj.charged / 8);
    }
    return status;
}

RuetQpAttr ruet_qp_query(RuetQp *qp)
{
    RuetQpAttr attr = qp->attr;

    attr.state = qp->state;
    attr.draining = ruet_qp_draining(qp);
    attr.port = qp->port ? qp->port->number : 0;
    if (qp->transport->query) {
        qp->transport->query(qp, &attr);
    }
    return attr;
}
