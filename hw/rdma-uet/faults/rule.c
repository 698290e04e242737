/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The language of fault rules: ACTION[:KEY=VALUE]..., joined by '+' */
#include "qemu/osdep.h"
#include <math.h>
#include "qemu/timer.h"
#include "qapi/error.h"
#include "hw/rdma-uet/core/frame.h"
#include "fault.h"

#define MAX_TIME_NS        (3600 * NANOSECONDS_PER_SECOND)
#define DEFAULT_REORDER_NS SCALE_MS
#define MAX_24             0xffffff

#define KEY(name) BIT(RUET_KEY_##name)
#define WHEN      (KEY(NTH) | KEY(EVERY) | KEY(RATE))
#define ALWAYS    (WHEN | KEY(LIMIT))
#define FILTERS                                                           \
    (KEY(DIR) | KEY(PORT) | KEY(PEER) | KEY(PROTO) | KEY(QP) | KEY(JOB) | \
     KEY(OPCODE))

static const struct {
    const char *name;
    RuetOccasion occasion;
    uint32_t keys; /* besides ALWAYS */
} actions[RUET_DO_COUNT] = {
    [RUET_DO_DROP] = { "drop", RUET_ON_FRAME, FILTERS },
    [RUET_DO_DUPLICATE] = { "duplicate", RUET_ON_FRAME, FILTERS },
    [RUET_DO_REORDER] = { "reorder", RUET_ON_FRAME,
                          FILTERS | KEY(BY) | KEY(TIME) },
    [RUET_DO_DELAY] = { "delay", RUET_ON_FRAME, FILTERS | KEY(TIME) },
    [RUET_DO_CORRUPT] = { "corrupt", RUET_ON_FRAME, FILTERS | KEY(OFFSET) },
    [RUET_DO_ECN] = { "ecn", RUET_ON_FRAME, FILTERS },
    [RUET_DO_FAIL_COMMAND] = { "fail-command", RUET_ON_COMMAND,
                               KEY(COMMAND) | KEY(STATUS) },
    [RUET_DO_STALL_COMMAND] = { "stall-command", RUET_ON_COMMAND,
                                KEY(COMMAND) | KEY(TIME) },
    [RUET_DO_LOSE_INTERRUPT] = { "lose-interrupt", RUET_ON_INTERRUPT,
                                 KEY(VECTOR) },
    [RUET_DO_QP_ERROR] = { "qp-error", RUET_ON_FRAME, FILTERS },
    [RUET_DO_CQ_OVERRUN] = { "cq-overrun", RUET_ON_COMPLETION, KEY(CQ) },
    [RUET_DO_FATAL] = { "fatal", RUET_ON_FRAME, FILTERS | KEY(COMMAND) },
    [RUET_DO_PAUSE_STORM] = { "pause-storm", RUET_ON_SETTING,
                              KEY(PORT) | KEY(PRIORITY) | KEY(TIME) },
};

/* A list of these ends with one that has no name. */
typedef struct Word {
    const char *name;
    uint64_t value;
} Word;

static const Word counts[] = { { "all", UINT64_MAX }, {} };
static const Word commands[] = { { "any", 0 }, {} };

static const Word directions[] = {
    { "tx", BIT(RUET_TX) },
    { "rx", BIT(RUET_RX) },
    { "both", BIT(RUET_TX) | BIT(RUET_RX) },
    {},
};

static const Word protocols[] = {
    { "roce", RUET_PROTO_ROCE },
    { "uet", RUET_PROTO_UET },
    { "other", RUET_PROTO_OTHER },
    {},
};

static const Word packets[] = {
    { "send", RUET_PACKET_SEND },
    { "write", RUET_PACKET_WRITE },
    { "read", RUET_PACKET_READ },
    { "read-response", RUET_PACKET_READ_RESPONSE },
    { "atomic", RUET_PACKET_ATOMIC },
    { "ack", RUET_PACKET_ACK },
    { "nak", RUET_PACKET_NAK },
    {},
};

static const Word statuses[] = {
    { "unsupported", RUET_ERR_UNSUPPORTED },
    { "invalid", RUET_ERR_INVALID },
    { "handle", RUET_ERR_HANDLE },
    { "busy", RUET_ERR_BUSY },
    { "no-resources", RUET_ERR_NO_RESOURCES },
    { "state", RUET_ERR_STATE },
    { "denied", RUET_ERR_DENIED },
    { "dma", RUET_ERR_DMA },
    { "exists", RUET_ERR_EXISTS },
    {},
};

static bool rule_parse_rate(const RuetRule *rule, const char *text,
                            uint64_t *value)
{
    const char *unit;
    double rate;

    if (qemu_strtod_finite(text, &unit, &rate) ||
        (*unit && strcmp(unit, "%"))) {
        return false;
    }
    rate /= *unit ? 100 : 1;
    if (rate < 0 || rate > 1) {
        return false;
    }
    *value = rate * RUET_RATE_ALWAYS;
    return true;
}

static bool rule_find_word(const Word *words, const char *text, uint64_t *value)
{
    for (; words && words->name; words++) {
        if (!strcmp(words->name, text)) {
            *value = words->value;
            return true;
        }
    }
    return false;
}

static bool rule_parse_time(const RuetRule *rule, const char *text,
                            uint64_t *value)
{
    static const Word units[] = {
        { "ns", 1 },
        { "us", SCALE_US },
        { "ms", SCALE_MS },
        { "s", NANOSECONDS_PER_SECOND },
        {},
    };
    const char *unit;
    uint64_t scale;
    double time;

    if (qemu_strtod_finite(text, &unit, &time) ||
        !rule_find_word(units, unit, &scale)) {
        return false;
    }
    time *= scale;
    if (time < 1 || time > MAX_TIME_NS) {
        return false;
    }
    *value = llround(time);
    return true;
}

static bool rule_parse_mac(const RuetRule *rule, const char *text,
                           uint64_t *value)
{
    uint8_t mac[6];

    for (unsigned i = 0; i < sizeof(mac); i++, text += 3) {
        if (!g_ascii_isxdigit(text[0]) || !g_ascii_isxdigit(text[1]) ||
            text[2] != (i == sizeof(mac) - 1 ? '\0' : ':')) {
            return false;
        }
        mac[i] =
            g_ascii_xdigit_value(text[0]) << 4 | g_ascii_xdigit_value(text[1]);
    }
    *value = ruet_mac_value(mac);
    return true;
}

static bool rule_parse_command(const RuetRule *rule, const char *text,
                               uint64_t *value)
{
    g_autofree char *name = g_strdelimit(g_ascii_strup(text, -1), "-", '_');

    *value = rule->interface->command_opcode(name);
    return *value;
}

/* A value is one of @words, or what @parse takes, or a number up to @max. */
typedef struct Key {
    const char *name;
    uint64_t min;
    uint64_t max;
    const Word *words;
    bool (*parse)(const RuetRule *rule, const char *text, uint64_t *value);
    const char *form; /* what @parse takes */
} Key;

static const Key keys[RUET_KEY_COUNT] = {
    [RUET_KEY_NTH] = { "nth", 1, UINT32_MAX },
    [RUET_KEY_EVERY] = { "every", 1, UINT32_MAX },
    [RUET_KEY_RATE] = { "rate", .parse = rule_parse_rate,
                        .form = "0 to 1, or 0% to 100%" },
    [RUET_KEY_LIMIT] = { "count", 1, UINT32_MAX, counts },
    [RUET_KEY_DIR] = { "dir", .words = directions },
    [RUET_KEY_PORT] = { "port", 1, RUET_MAX_PORTS },
    [RUET_KEY_PEER] = { "peer", .parse = rule_parse_mac,
                        .form = "a MAC such as 52:54:00:12:34:56" },
    [RUET_KEY_PROTO] = { "proto", .words = protocols },
    [RUET_KEY_QP] = { "qp", 1, MAX_24 },
    [RUET_KEY_JOB] = { "job", 0, MAX_24 },
    [RUET_KEY_OPCODE] = { "opcode", 0, UINT8_MAX, packets },
    [RUET_KEY_COMMAND] = { "command", .words = commands,
                           .parse = rule_parse_command,
                           .form = "a name such as CREATE_QP" },
    [RUET_KEY_CQ] = { "cq", 1, MAX_24 },
    [RUET_KEY_VECTOR] = { "vector", 0, RUET_MSIX_VECTORS - 1 },
    [RUET_KEY_STATUS] = { "status", .words = statuses },
    [RUET_KEY_TIME] = { "time", .parse = rule_parse_time,
                        .form = "1ns to 3600s, in ns, us, ms or s" },
    [RUET_KEY_BY] = { "by", 1, RUET_MAX_HELD },
    [RUET_KEY_OFFSET] = { "offset", 0, RUET_MAX_FRAME - 1 },
    [RUET_KEY_PRIORITY] = { "priority", 0, RUET_PRIORITIES - 1 },
};

static void rule_list_add(GString *list, const char *item)
{
    g_string_append_printf(list, "%s%s", list->len ? ", " : "", item);
}

static bool rule_parse_value(const RuetRule *rule, const Key *key,
                             const char *text, uint64_t *value, Error **errp)
{
    g_autoptr(GString) choices = g_string_new(key->form);
    int base = g_str_has_prefix(text, "0x") ? 16 : 10;

    if (rule_find_word(key->words, text, value) ||
        (key->parse && key->parse(rule, text, value)) ||
        (key->max && !parse_uint_full(text, base, value) &&
         *value >= key->min && *value <= key->max)) {
        return true;
    }

    if (key->max) {
        g_string_printf(choices, "%" PRIu64 " to %" PRIu64, key->min, key->max);
    }
    for (const Word *word = key->words; word && word->name; word++) {
        rule_list_add(choices, word->name);
    }
    error_setg(errp, "%s cannot be '%s'; it takes %s", key->name, text,
               choices->str);
    return false;
}

static bool rule_parse_setting(RuetRule *rule, char *setting, Error **errp)
{
    g_autoptr(GString) choices = g_string_new(NULL);
    char *value = strchr(setting, '=');

    if (!value) {
        error_setg(errp, "'%s' is not KEY=VALUE", setting);
        return false;
    }
    *value++ = '\0';
    for (unsigned key = 0; key < RUET_KEY_COUNT; key++) {
        if (!((actions[rule->action].keys | ALWAYS) & BIT(key))) {
            continue;
        }
        if (strcmp(setting, keys[key].name)) {
            rule_list_add(choices, keys[key].name);
            continue;
        }
        if (ruet_rule_has(rule, key)) {
            error_setg(errp, "%s is given twice", setting);
            return false;
        }
        rule->given |= BIT(key);
        return rule_parse_value(rule, &keys[key], value, &rule->values[key],
                                errp);
    }
    error_setg(errp, "%s has no key '%s'; it takes %s",
               actions[rule->action].name, setting, choices->str);
    return false;
}

static bool rule_parse_action(RuetRule *rule, const char *name, Error **errp)
{
    g_autoptr(GString) choices = g_string_new(NULL);

    for (unsigned action = 0; action < RUET_DO_COUNT; action++) {
        if (!strcmp(name, actions[action].name)) {
            rule->action = action;
            rule->occasion = actions[action].occasion;
            return true;
        }
        rule_list_add(choices, actions[action].name);
    }
    error_setg(errp, "no action is called '%s'; there are %s", name,
               choices->str);
    return false;
}

/* Cuts the next field off *@rest.  Only a MAC has colons of its own. */
static char *rule_next_field(char **rest)
{
    int colons = g_str_has_prefix(*rest, "peer=") ? 5 : 0;
    char *field = *rest;
    char *end = strchr(field, ':');

    for (; end && colons; colons--) {
        end = strchr(end + 1, ':');
    }
    *rest = end ? end + 1 : NULL;
    if (end) {
        *end = '\0';
    }
    return field;
}

/* Three actions act at once, unless the rule says when. */
static const char *rule_choose_occasion(RuetRule *rule)
{
    uint32_t target = 0;

    switch (rule->action) {
    case RUET_DO_QP_ERROR:
        target = KEY(QP);
        break;
    case RUET_DO_CQ_OVERRUN:
        target = KEY(CQ);
        break;
    case RUET_DO_FATAL:
        if (ruet_rule_has(rule, RUET_KEY_COMMAND)) {
            rule->occasion = RUET_ON_COMMAND;
            return rule->given & FILTERS ? "a command passes no packet filter" :
                                           NULL;
        }
        break;
    default:
        return NULL;
    }
    if (rule->given == target) {
        rule->occasion = RUET_ON_SETTING;
    } else if (!(rule->given & WHEN)) {
        return rule->given       ? "these keys need nth, every or rate" :
               target == KEY(QP) ? "it needs qp, or else nth, every or rate" :
                                   "it needs cq, or else nth, every or rate";
    }
    return NULL;
}

static const char *rule_find_conflict(const RuetRule *rule)
{
    bool has_proto = ruet_rule_has(rule, RUET_KEY_PROTO);
    uint64_t proto = rule->values[RUET_KEY_PROTO];

    if (rule->action == RUET_DO_DELAY && !ruet_rule_has(rule, RUET_KEY_TIME)) {
        return "it needs time";
    }
    if (rule->action == RUET_DO_PAUSE_STORM && rule->given & ALWAYS) {
        return "it begins at once, and takes no nth, every, rate or count";
    }
    if (ruet_rule_has(rule, RUET_KEY_JOB) && has_proto &&
        proto != RUET_PROTO_UET) {
        return "only UET has jobs";
    }
    if (!ruet_rule_has(rule, RUET_KEY_OPCODE)) {
        return NULL;
    }
    if (has_proto && proto == RUET_PROTO_OTHER) {
        return "only RoCE and UET have opcodes";
    }
    return !has_proto && rule->values[RUET_KEY_OPCODE] <= UINT8_MAX ?
               "an opcode by number needs proto" :
               NULL;
}

static void rule_set_default(RuetRule *rule, RuetRuleKey key, uint64_t value)
{
    if (!ruet_rule_has(rule, key)) {
        rule->values[key] = value;
    }
}

static void rule_set_defaults(RuetRule *rule)
{
    bool once = (rule->given & WHEN) == KEY(NTH);

    rule_set_default(rule, RUET_KEY_EVERY, 1);
    rule_set_default(rule, RUET_KEY_NTH, rule->values[RUET_KEY_EVERY]);
    rule_set_default(rule, RUET_KEY_RATE, RUET_RATE_ALWAYS);
    rule_set_default(rule, RUET_KEY_LIMIT, once ? 1 : UINT64_MAX);
    rule_set_default(rule, RUET_KEY_DIR, BIT(RUET_TX));
    rule_set_default(rule, RUET_KEY_STATUS, RUET_ERR_NO_RESOURCES);
    rule_set_default(rule, RUET_KEY_BY, 1);
    if (rule->action == RUET_DO_REORDER) {
        rule_set_default(rule, RUET_KEY_TIME, DEFAULT_REORDER_NS);
    }
}

/* Cuts up @text. */
static bool rule_parse(RuetRule *rule, char *text, Error **errp)
{
    const char *fault;

    if (g_strlcpy(rule->text, text, sizeof(rule->text)) > RUET_MAX_RULE_TEXT) {
        error_setg(errp, "it is longer than %d bytes", RUET_MAX_RULE_TEXT);
        return false;
    }
    if (!rule_parse_action(rule, rule_next_field(&text), errp)) {
        return false;
    }
    while (text) {
        if (!rule_parse_setting(rule, rule_next_field(&text), errp)) {
            return false;
        }
    }
    fault = rule_choose_occasion(rule) ?: rule_find_conflict(rule);
    if (fault) {
        error_setg(errp, "%s", fault);
        return false;
    }
    rule_set_defaults(rule);
    return true;
}

GPtrArray *ruet_rules_parse(const RuetInterface *interface, const char *text,
                            unsigned others, Error **errp)
{
    ERRP_GUARD();
    g_autoptr(GPtrArray) rules = g_ptr_array_new_with_free_func(g_free);
    g_auto(GStrv) texts = g_strsplit(text, "+", RUET_MAX_RULES + 1);

    if (others + g_strv_length(texts) > RUET_MAX_RULES) {
        error_setg(errp, "a card takes at most %d fault rules", RUET_MAX_RULES);
        return NULL;
    }
    for (char **next = texts; *next; next++) {
        RuetRule *rule = g_new0(RuetRule, 1);

        rule->interface = interface;
        g_ptr_array_add(rules, rule);
        if (!rule_parse(rule, *next, errp)) {
            error_prepend(errp, "fault rule '%s': ", rule->text);
            return NULL;
        }
    }
    return g_steal_pointer(&rules);
}

RuetRuleProtocol ruet_rule_protocol(const char *name)
{
    uint64_t value = RUET_PROTO_OTHER;

    rule_find_word(protocols, name, &value);
    return value;
}
