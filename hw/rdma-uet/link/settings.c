/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The language of link settings */
#include "qemu/osdep.h"
#include <math.h>
#include "qapi/error.h"
#include "hw/rdma-uet/core/stream.h"
#include "settings.h"

#define MAX_BUFFER (64 * MiB)
#define SECOND     NANOSECONDS_PER_SECOND

/* What may follow a number.  A list has the largest first, and ends with {}. */
struct RuetLinkUnit {
    const char *name;
    uint64_t scale;
};

static const RuetLinkUnit rates[] = {
    { "Gbit", RUET_GBIT },   { "Mbit", RUET_MBIT },
    { "kbit", 1000 },        { "bit", 1 },
    { "Gbit/s", RUET_GBIT }, { "Mbit/s", RUET_MBIT },
    { "kbit/s", 1000 },      {},
};
static const RuetLinkUnit sizes[] = {
    { "M", MiB },   { "K", KiB },   { "", 1 },
    { "MiB", MiB }, { "KiB", KiB }, { "MB", MiB },
    { "KB", KiB },  { "B", 1 },     {},
};
static const RuetLinkUnit times[] = {
    { "s", SECOND }, { "ms", SCALE_MS }, { "us", SCALE_US }, { "ns", 1 }, {},
};
static const RuetLinkUnit fractions[] = { { "", RUET_ONE }, {} };
static const RuetLinkUnit counts[] = { { "", 1 }, {} };
/* These two have words in place of numbers. */
static const RuetLinkUnit switches[] = { {} };
static const RuetLinkUnit priorities[] = { {} };

#define KEY(name, member, ...) \
    { name, offsetof(RuetLinkSettings, member), __VA_ARGS__ }

/* A saved state names a key by its index, so new ones go at the end. */
const RuetLinkKey ruet_link_keys[] = {
    KEY("rate", rate, rates, RUET_MBIT, RUET_MAX_RATE,
        "The link's rate, such as 200Mbit, or off"),
    KEY("delay", delay, times, 0, SECOND, "The delay of the last hop"),
    KEY("buffer", buffer, sizes, 16 * KiB, MAX_BUFFER,
        "The last hop's buffer for each priority"),
    KEY("ecn", ecn, switches, 0, 1, "Whether the last hop marks packets"),
    KEY("ecn-min", ecn_min, sizes, 0, MAX_BUFFER,
        "The depth at which marking begins"),
    KEY("ecn-max", ecn_max, sizes, 0, MAX_BUFFER,
        "The depth above which all packets are marked"),
    KEY("ecn-probability", ecn_probability, fractions, 0, RUET_ONE,
        "The chance of a mark at ecn-max"),
    KEY("pfc", pfc, priorities, 0, RUET_ALL_PRIORITIES,
        "The priorities that have PFC"),
    KEY("pause", pause, switches, 0, 1,
        "Whether the last hop sends 802.3x pause frames"),
    KEY("xoff", xoff, sizes, 0, MAX_BUFFER,
        "The depth above which senders are paused"),
    KEY("xon", xon, sizes, 0, MAX_BUFFER, "The depth at which they resume"),
    KEY("headroom", headroom, sizes, 0, MAX_BUFFER,
        "Room beyond the buffer for a lossless priority"),
    KEY("watchdog", watchdog, times, SCALE_MS, 60 * SECOND,
        "The longest that the port stays paused"),
    KEY("trim", trim, switches, 0, 1, "Whether the last hop trims UET packets"),
    KEY("dcqcn", dcqcn.enabled, switches, 0, 1,
        "Whether RoCE is ECN-capable and obeys CNPs"),
    KEY("dcqcn-cnp-interval", dcqcn.cnp_interval, times, 0, SECOND,
        "The least time between a QP's CNPs"),
    KEY("dcqcn-cut-interval", dcqcn.cut_interval, times, 0, 10 * SECOND,
        "The least time between two cuts of a QP's rate"),
    KEY("dcqcn-alpha-interval", dcqcn.alpha_interval, times, SCALE_US,
        10 * SECOND, "The time without a CNP in which alpha decays once"),
    KEY("dcqcn-increase-interval", dcqcn.increase_interval, times, SCALE_US,
        10 * SECOND, "The time between increases of the rate"),
    KEY("dcqcn-byte-counter", dcqcn.byte_counter, sizes, 16 * KiB, GiB,
        "The bytes sent between increases of the rate"),
    KEY("dcqcn-g", dcqcn.gain, fractions, RUET_ONE / 1024, RUET_ONE,
        "The weight of each update of alpha"),
    KEY("dcqcn-fast-steps", dcqcn.fast_steps, counts, 0, 100,
        "The steps of fast recovery"),
    KEY("dcqcn-ai", dcqcn.additive_step, rates, 1000, RUET_MAX_RATE,
        "The step of additive increase"),
    KEY("dcqcn-hai", dcqcn.hyper_step, rates, 1000, RUET_MAX_RATE,
        "The step of hyper increase"),
    KEY("dcqcn-min-rate", dcqcn.min_rate, rates, 100000, RUET_MAX_RATE,
        "The rate below which no CNP takes a QP"),
    KEY("dcqcn-clamp", dcqcn.clamp_target, switches, 0, 1,
        "Whether each cut lowers the target rate, or only the first of a run"),
    KEY("dcqcn-window", dcqcn.window, sizes, 0, GiB,
        "The most that an RC QP has in flight, or 0 for no limit"),
    {},
};
#define KEY_COUNT (ARRAY_SIZE(ruet_link_keys) - 1)
QEMU_BUILD_BUG_ON(KEY_COUNT * sizeof(uint64_t) != sizeof(RuetLinkSettings));

static uint64_t *settings_at(const RuetLinkSettings *settings,
                             const RuetLinkKey *key)
{
    return (uint64_t *)((char *)settings + key->offset);
}

static bool settings_allow(const RuetLinkKey *key, uint64_t value)
{
    return value == RUET_LINK_AUTO ||
           (value >= key->min && value <= key->max) ||
           (!value && key->offset == offsetof(RuetLinkSettings, rate));
}

static char *settings_format(const RuetLinkKey *key, uint64_t value)
{
    const RuetLinkUnit *unit = key->units;
    GString *text;

    if (value == RUET_LINK_AUTO) {
        return g_strdup("auto");
    }
    if (!value && (!unit->name || unit == rates)) {
        return g_strdup("off");
    }
    if (!unit->name && value == key->max) {
        return g_strdup("on");
    }
    if (unit == fractions) {
        return g_strdup_printf("%.4g%%", 100.0 * value / RUET_ONE);
    }
    if (unit->name) {
        while (value % unit->scale) {
            unit++;
        }
        return g_strdup_printf("%" PRIu64 "%s", value / unit->scale,
                               value ? unit->name : "");
    }
    text = g_string_new(NULL);
    for (; value; value &= value - 1) {
        g_string_append_printf(text, "%s%d", text->len ? "+" : "",
                               ctz64(value));
    }
    return g_string_free(text, false);
}

/* As in 3 or 0+3 */
static bool settings_parse_priorities(const char *text, uint64_t *value)
{
    for (*value = 0; *text >= '0' && *text < '0' + RUET_PRIORITIES; text += 2) {
        *value |= 1 << (*text - '0');
        if (text[1] != '+') {
            return !text[1];
        }
    }
    return false;
}

static bool settings_parse_number(const RuetLinkKey *key, const char *text,
                                  uint64_t *value)
{
    const RuetLinkUnit *unit = key->units;
    double number, divisor = 1;
    const char *rest;

    if (qemu_strtod_finite(text, &rest, &number) || number < 0) {
        return false;
    }
    if (unit == fractions && *rest == '%') {
        divisor = 100;
        rest++;
    } else if (unit == fractions && *rest == '/' &&
               (qemu_strtod_finite(rest + 1, &rest, &divisor) || divisor < 1)) {
        return false;
    }
    /* Zero needs no unit. */
    while (unit->name && g_ascii_strcasecmp(unit->name, rest) &&
           (number || *rest)) {
        unit++;
    }
    if (!unit->name || number * unit->scale / divisor > key->max) {
        return false;
    }
    *value = llround(number * unit->scale / divisor);
    return *value || !number;
}

static bool settings_parse_word(const RuetLinkKey *key, const char *text,
                                uint64_t *value)
{
    if (!g_ascii_strcasecmp(text, "auto")) {
        *value = RUET_LINK_AUTO;
    } else if (!g_ascii_strcasecmp(text, "off")) {
        *value = 0;
        return !key->units->name || key->units == rates;
    } else if (!g_ascii_strcasecmp(text, "on")) {
        *value = key->max;
        return !key->units->name;
    } else if (key->units == priorities) {
        return settings_parse_priorities(text, value);
    } else {
        return settings_parse_number(key, text, value);
    }
    return true;
}

static bool settings_parse_value(const RuetLinkKey *key, const char *text,
                                 uint64_t *value, Error **errp)
{
    g_autofree char *min = settings_format(key, key->min);
    g_autofree char *max = settings_format(key, key->max);

    if (settings_parse_word(key, text, value) && settings_allow(key, *value)) {
        return true;
    }
    if (key->units->name) {
        error_setg(errp, "%s cannot be '%s'; it takes %s to %s%s", key->name,
                   text, min, max,
                   key->units == rates ? ", in kbit, Mbit or Gbit" :
                   key->units == times ? ", in ns, us, ms or s" :
                                         "");
    } else {
        error_setg(errp, "%s cannot be '%s'; it takes on or off%s", key->name,
                   text,
                   key->units == priorities ? ", or priorities as in 0+3" : "");
    }
    return false;
}

static const RuetLinkKey *settings_find_key(const char *name, Error **errp)
{
    g_autoptr(GString) names = g_string_new("port");

    for (const RuetLinkKey *key = ruet_link_keys; key->name; key++) {
        if (!g_ascii_strcasecmp(key->name, name)) {
            return key;
        }
        g_string_append_printf(names, ", %s", key->name);
    }
    error_setg(errp, "a link has no setting '%s'; it takes %s", name,
               names->str);
    return NULL;
}

void ruet_link_config_init(RuetLinkConfig *config)
{
    memset(config->ports, 0xff, sizeof(config->ports));
    config->last_port = 0;
}

/* @port is 0 for all. */
static bool settings_assign(RuetLinkConfig *config, unsigned port,
                            const RuetLinkKey *key, const char *text,
                            Error **errp)
{
    uint64_t value;

    if (!key || !settings_parse_value(key, text, &value, errp)) {
        return false;
    }
    for (unsigned i = 0; i < RUET_MAX_PORTS; i++) {
        if (!port || port == i + 1) {
            *settings_at(&config->ports[i], key) = value;
        }
    }
    return true;
}

bool ruet_link_config_set(RuetLinkConfig *config, const RuetLinkKey *key,
                          const char *text, Error **errp)
{
    return settings_assign(config, 0, key, text, errp);
}

/* "port=N" limits the settings that follow it to that port. */
bool ruet_link_config_parse(RuetLinkConfig *config, const char *text,
                            Error **errp)
{
    g_auto(GStrv) items = g_strsplit_set(text, ",:", -1);
    RuetLinkConfig changed = *config;
    unsigned port = 0;

    for (char **item = items; *item; item++) {
        char *value = strchr(g_strstrip(*item), '=');

        if (!value) {
            error_setg(errp, "'%s' is not KEY=VALUE", *item);
            return false;
        }
        *value++ = '\0';
        if (g_ascii_strcasecmp(*item, "port")) {
            if (!settings_assign(&changed, port, settings_find_key(*item, errp),
                                 value, errp)) {
                return false;
            }
        } else if (qemu_strtoui(value, NULL, 10, &port) || !port ||
                   port > RUET_MAX_PORTS) {
            error_setg(errp, "port cannot be '%s'; it takes 1 to %d", value,
                       RUET_MAX_PORTS);
            return false;
        }
        changed.last_port = MAX(changed.last_port, port);
    }
    *config = changed;
    return true;
}

static bool settings_in_order(const RuetLinkSettings *link, const char *low,
                              const char *high, Error **errp)
{
    const RuetLinkKey *a = settings_find_key(low, &error_abort);
    const RuetLinkKey *b = settings_find_key(high, &error_abort);
    g_autofree char *a_text = ruet_link_format_value(link, a);
    g_autofree char *b_text = ruet_link_format_value(link, b);

    if (*settings_at(link, a) > *settings_at(link, b)) {
        error_setg(errp, "%s (%s) cannot be more than %s (%s)", low, a_text,
                   high, b_text);
        return false;
    }
    return true;
}

static bool settings_check(const RuetLinkSettings *given, Error **errp)
{
    RuetLinkSettings link = ruet_link_resolve(given);

    return settings_in_order(&link, "ecn-min", "buffer", errp) &&
           settings_in_order(&link, "ecn-max", "buffer", errp) &&
           settings_in_order(&link, "ecn-min", "ecn-max", errp) &&
           settings_in_order(&link, "xoff", "buffer", errp) &&
           settings_in_order(&link, "xon", "xoff", errp);
}

bool ruet_link_config_check(const RuetLinkConfig *config, unsigned ports,
                            Error **errp)
{
    if (config->last_port > ports) {
        error_setg(errp, "the card has no port %u", config->last_port);
        return false;
    }
    for (unsigned i = 0; i < ports; i++) {
        if (!settings_check(&config->ports[i], errp)) {
            return false;
        }
    }
    return true;
}

char *ruet_link_format_value(const RuetLinkSettings *settings,
                             const RuetLinkKey *key)
{
    return settings_format(key, *settings_at(settings, key));
}

char *ruet_link_format(const RuetLinkSettings *given)
{
    GString *text = g_string_new(NULL);

    for (const RuetLinkKey *key = ruet_link_keys; key->name; key++) {
        g_autofree char *value = ruet_link_format_value(given, key);

        if (*settings_at(given, key) != RUET_LINK_AUTO) {
            g_string_append_printf(text, "%s%s=%s", text->len ? ":" : "",
                                   key->name, value);
        }
    }
    return g_string_free(text, false);
}

/* Only those that were given, so that a release may add more. */
void ruet_visit_link_settings(RuetStream *s, RuetLinkSettings *given)
{
    RuetLinkSettings settings = *given;
    Error *error = NULL;
    uint64_t present = 0;

    for (unsigned i = 0; i < KEY_COUNT; i++) {
        present |= (uint64_t)(*settings_at(given, &ruet_link_keys[i]) !=
                              RUET_LINK_AUTO)
                   << i;
    }
    VISIT_RANGE(s, 64, present, 0, BIT_ULL(KEY_COUNT) - 1);
    for (unsigned i = 0; i < KEY_COUNT; i++) {
        const RuetLinkKey *key = &ruet_link_keys[i];
        uint64_t *value = settings_at(&settings, key);

        *value = present & BIT_ULL(i) ?
                     ruet_visit_number(s, 64, *value, 0, key->max, key->name) :
                     RUET_LINK_AUTO;
        if (!settings_allow(key, *value)) {
            ruet_stream_fail(s, "%s is too low", key->name);
        }
    }
    if (ruet_stream_restoring(s) && !settings_check(&settings, &error)) {
        ruet_stream_fail(s, "%s", error_get_pretty(error));
        error_free(error);
    }
    if (ruet_stream_restoring(s)) {
        *given = settings;
    }
}
