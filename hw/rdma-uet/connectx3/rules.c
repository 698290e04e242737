/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The rules of device-managed steering.  One for frames is a flow of the core,
 * and its id is the flow's handle.  One for a GID adds a QP to a group.
 */
#include "qemu/osdep.h"
#include "command.h"

#define MAX_RULE_SIZE 512
/* The id of a group's rule has this, the group's index, and the QP's number. */
#define ID_OF_GROUP    BIT_ULL(63)
#define ID_INDEX_SHIFT 24

#define ETHERNET_HAS_TYPE 0x29
#define ETHERNET_TYPE     0x2a
#define GID_OFFSET        0x10

/* A field of a flow's key, and where a specification has its value and mask */
typedef struct Cx3SpecField {
    uint8_t key;
    uint8_t size;
    uint8_t value;
    uint8_t mask;
} Cx3SpecField;

typedef struct Cx3Spec {
    uint16_t id;
    uint8_t size;
    uint8_t layer; /* that a frame must have */
    Cx3SpecField fields[3];
} Cx3Spec;

#define FIELD(member, size, value, mask) \
    { offsetof(struct ruet_flow_key, member), size, value, mask }
#define PORT_FIELDS \
    { FIELD(dst_port, 2, 0x0a, 0x0e), FIELD(src_port, 2, 0x12, 0x16) }

static const Cx3Spec rules_specs[] = {
    { CX3_SPEC_ETHERNET,
      0x30,
      0,
      { FIELD(dmac, 6, 0x0a, 0x12), FIELD(smac, 6, 0x1a, 0x22),
        FIELD(vlan_tci, 2, 0x2e, 0x2c) } },
    { CX3_SPEC_IPV4,
      0x18,
      RUET_LAYER_IPV4,
      { FIELD(dst_ip, 4, 0x08, 0x0c), FIELD(src_ip, 4, 0x10, 0x14) } },
    { CX3_SPEC_TCP, 0x18, RUET_LAYER_TCP, PORT_FIELDS },
    { CX3_SPEC_UDP, 0x18, RUET_LAYER_UDP, PORT_FIELDS },
    { CX3_SPEC_GID, 0x30 },
};

typedef struct Cx3Rule {
    RuetFlowArgs flow;
    const uint8_t *gid; /* or NULL */
} Cx3Rule;

static void rules_apply_spec(Cx3Rule *rule, const Cx3Spec *spec,
                             const uint8_t *bytes)
{
    RuetFlowArgs *flow = &rule->flow;

    for (unsigned i = 0; i < ARRAY_SIZE(spec->fields); i++) {
        const Cx3SpecField *field = &spec->fields[i];

        memcpy((uint8_t *)&flow->value + field->key, bytes + field->value,
               field->size);
        memcpy((uint8_t *)&flow->mask + field->key, bytes + field->mask,
               field->size);
    }
    flow->value.layers |= spec->layer;
    flow->mask.layers |= spec->layer;
    if (spec->id == CX3_SPEC_ETHERNET && bytes[ETHERNET_HAS_TYPE]) {
        flow->value.ethertype = lduw_he_p(bytes + ETHERNET_TYPE);
        flow->mask.ethertype = UINT16_MAX;
    }
    if (spec->id == CX3_SPEC_GID) {
        rule->gid = bytes + GID_OFFSET;
    }
}

static bool rules_decode_specs(Cx3Call *call, Cx3Rule *rule)
{
    size_t end = call->modifier * sizeof(uint32_t);

    for (size_t at = CX3_RULE_SIZE; at < end;) {
        const uint8_t *bytes = call->in + at;
        size_t size = bytes[0] * sizeof(uint32_t);
        uint16_t id = lduw_be_p(bytes + 2);
        const Cx3Spec *spec = rules_specs;

        while (spec < rules_specs + ARRAY_SIZE(rules_specs) &&
               (spec->id != id || spec->size != size)) {
            spec++;
        }
        if (spec == rules_specs + ARRAY_SIZE(rules_specs) || size > end - at) {
            return ruet_refuse(
                call->core, false,
                "specification 0x%x of %zu bytes: unknown, or it passes the rule's end",
                id, size);
        }
        rules_apply_spec(rule, spec, bytes);
        at += size;
    }
    return true;
}

/* A mirror of either direction gets both. */
static bool rules_decode_type(Cx3Call *call, RuetFlowArgs *flow)
{
    switch (call->in[CX3_RULE_TYPE]) {
    case CX3_RULE_NORMAL:
        flow->type = RUET_FLOW_NORMAL;
        flow->priority = lduw_be_p(call->in + CX3_RULE_PRIORITY);
        return true;
    case CX3_RULE_ALL_DEFAULT:
        flow->type = RUET_FLOW_ALL_DEFAULT;
        break;
    case CX3_RULE_MC_DEFAULT:
        flow->type = RUET_FLOW_MC_DEFAULT;
        break;
    case CX3_RULE_MIRROR_RX:
    case CX3_RULE_MIRROR_TX:
        flow->type = RUET_FLOW_SNIFFER;
        break;
    default:
        return ruet_refuse(call->core, false, "there is no rule of type %u",
                           call->in[CX3_RULE_TYPE]);
    }
    /* These take every frame, whatever their specifications say. */
    memset(&flow->mask, 0, sizeof(flow->mask));
    return true;
}

static Cx3Status rules_attach(Cx3Call *call)
{
    const uint8_t *in = call->in;
    Cx3Rule rule = { .flow = { .qp =
                                   ldl_be_p(in + CX3_RULE_QP) & CX3_NUMBER_MASK,
                               .port = in[CX3_RULE_PORT] } };
    RuetObject *flow = NULL;
    uint32_t index = 0;
    Cx3Status status;

    if (!cx3_managed_steering(call->card)) {
        return ruet_refuse(call->core, CX3_BAD_SYSTEM_STATE,
                           "INIT_HCA has chosen B0 steering");
    }
    if (!ruet_check_range(call->core, "the rule's words", call->modifier,
                          CX3_RULE_SIZE / 4, MAX_RULE_SIZE / 4) ||
        !rules_decode_specs(call, &rule) ||
        !rules_decode_type(call, &rule.flow)) {
        return CX3_BAD_PARAMETER;
    }
    if (rule.gid) {
        status = cx3_group_join(call->card, rule.gid,
                                rule.flow.qp |
                                    (in[CX3_RULE_FLAGS] & CX3_RULE_LOOPBACK ?
                                         0 :
                                         CX3_MCG_NO_LOOPBACK),
                                &index);
        call->result =
            ID_OF_GROUP | (uint64_t)index << ID_INDEX_SHIFT | rule.flow.qp;
    } else {
        status = cx3_status(ruet_flow_create(call->root, &rule.flow, &flow));
        call->result = flow ? flow->handle : 0;
    }
    return status;
}

static Cx3Status rules_detach(Cx3Call *call)
{
    uint64_t id = call->input;
    RuetObject *flow = id <= UINT32_MAX ?
                           ruet_object_find(call->core, id, RUET_KIND_FLOW) :
                           NULL;

    if (flow) {
        return cx3_status(ruet_object_destroy(flow));
    }
    if (id & ID_OF_GROUP && cx3_managed_steering(call->card) &&
        cx3_group_leave(call->card, id >> ID_INDEX_SHIFT,
                        id & CX3_NUMBER_MASK)) {
        return CX3_OK;
    }
    return ruet_refuse(call->core, CX3_BAD_RESOURCE,
                       "there is no rule 0x%" PRIx64, id);
}

const Cx3Command cx3_rule_commands[] = {
    { CX3_COMMAND(FLOW_ATTACH, rules_attach), .in_size = MAX_RULE_SIZE },
    { CX3_COMMAND(FLOW_DETACH, rules_detach) },
    {},
};
