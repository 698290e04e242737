/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The language of link settings: KEY=VALUE, joined by ',' or ':' */
#ifndef HW_RDMA_UET_LINK_SETTINGS_H
#define HW_RDMA_UET_LINK_SETTINGS_H

#include "hw/rdma-uet/core/typedefs.h"
#include "hw/rdma-uet/core/link.h"

#define RUET_LINK_AUTO UINT64_MAX

/* The settings that the user has given for each port.  The rest are "auto". */
typedef struct RuetLinkConfig {
    RuetLinkSettings ports[RUET_MAX_PORTS];
    unsigned last_port; /* the highest that a setting has named, or 0 */
} RuetLinkConfig;

typedef struct RuetLinkUnit RuetLinkUnit;

typedef struct RuetLinkKey {
    const char *name;
    size_t offset; /* in RuetLinkSettings */
    const RuetLinkUnit *units;
    uint64_t min;
    uint64_t max;
    const char *description;
} RuetLinkKey;

/* Ends with one that has no name. */
extern const RuetLinkKey ruet_link_keys[];

void ruet_link_config_init(RuetLinkConfig *config);
/* These two check each value by itself.  A failure changes nothing. */
bool ruet_link_config_parse(RuetLinkConfig *config, const char *text,
                            Error **errp);
bool ruet_link_config_set(RuetLinkConfig *config, const RuetLinkKey *key,
                          const char *text, Error **errp);
/* Checks the values against each other, for a card with so many @ports. */
bool ruet_link_config_check(const RuetLinkConfig *config, unsigned ports,
                            Error **errp);

/* Chooses a value for each setting that is "auto". */
RuetLinkSettings ruet_link_resolve(const RuetLinkSettings *given);
/* One value, or all that are not "auto", as they would be typed. */
char *ruet_link_format_value(const RuetLinkSettings *settings,
                             const RuetLinkKey *key);
char *ruet_link_format(const RuetLinkSettings *given);

void ruet_visit_link_settings(RuetStream *s, RuetLinkSettings *given);

#endif
