/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The language of fault rules.  docs/faults.md describes it. */
#ifndef HW_RDMA_UET_RULE_H
#define HW_RDMA_UET_RULE_H

#include "qemu/bitops.h"
#include "hw/rdma-uet/core/typedefs.h"

#define RUET_MAX_RULES     256
#define RUET_MAX_RULE_TEXT 255
/* A rate is a fraction of this. */
#define RUET_RATE_ALWAYS (1ULL << 32)

typedef enum RuetAction {
    RUET_DO_DROP,
    RUET_DO_DUPLICATE,
    RUET_DO_REORDER,
    RUET_DO_DELAY,
    RUET_DO_CORRUPT,
    RUET_DO_ECN,
    RUET_DO_FAIL_COMMAND,
    RUET_DO_STALL_COMMAND,
    RUET_DO_LOSE_INTERRUPT,
    RUET_DO_QP_ERROR,
    RUET_DO_CQ_OVERRUN,
    RUET_DO_FATAL,
    RUET_DO_PAUSE_STORM,
    RUET_DO_COUNT
} RuetAction;

/* What a rule counts, and acts on. */
typedef enum RuetOccasion {
    RUET_ON_SETTING, /* of the rule itself */
    RUET_ON_FRAME,
    RUET_ON_COMMAND,
    RUET_ON_COMPLETION,
    RUET_ON_INTERRUPT,
} RuetOccasion;

typedef enum RuetRuleProtocol {
    RUET_PROTO_OTHER,
    RUET_PROTO_ROCE,
    RUET_PROTO_UET,
} RuetRuleProtocol;

typedef enum RuetRuleKey {
    RUET_KEY_NTH,
    RUET_KEY_EVERY,
    RUET_KEY_RATE,
    RUET_KEY_LIMIT, /* "count" */
    RUET_KEY_DIR,   /* a bit for each RuetDirection */
    RUET_KEY_PORT,
    RUET_KEY_PEER,  /* ruet_mac_value() */
    RUET_KEY_PROTO, /* RuetRuleProtocol */
    RUET_KEY_QP,
    RUET_KEY_JOB,
    RUET_KEY_OPCODE,  /* as on the wire, or a RuetPacketKind */
    RUET_KEY_COMMAND, /* 0 for any */
    RUET_KEY_CQ,
    RUET_KEY_VECTOR,
    RUET_KEY_STATUS,
    RUET_KEY_TIME, /* in nanoseconds */
    RUET_KEY_BY,
    RUET_KEY_OFFSET,
    RUET_KEY_PRIORITY,
    RUET_KEY_COUNT
} RuetRuleKey;

typedef struct RuetRule {
    char text[RUET_MAX_RULE_TEXT + 1];
    const RuetInterface *interface; /* which knows the names of commands */
    RuetAction action;
    RuetOccasion occasion;
    uint32_t given; /* a bit for each key that the text has */
    uint64_t values[RUET_KEY_COUNT];

    uint64_t matched;
    uint64_t fired;
    uint64_t overflowed; /* frames that were dropped, for want of room */
    bool spent;          /* it acts when it is set, and has done so */
    int64_t storm_until;
} RuetRule;

/* An array that owns its RuetRules, which will join @others; or NULL. */
GPtrArray *ruet_rules_parse(const RuetInterface *interface, const char *text,
                            unsigned others, Error **errp);
/* For the name of a RuetProtocol. */
RuetRuleProtocol ruet_rule_protocol(const char *name);

static inline bool ruet_rule_has(const RuetRule *rule, RuetRuleKey key)
{
    return rule->given & BIT(key);
}

/* Whether @value passes the filter @key, if the rule has that. */
static inline bool ruet_rule_admits(const RuetRule *rule, RuetRuleKey key,
                                    uint64_t value)
{
    return !ruet_rule_has(rule, key) || rule->values[key] == value;
}

#endif
