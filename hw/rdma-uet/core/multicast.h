/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Multicast groups of UD QPs */
#ifndef HW_RDMA_UET_MULTICAST_H
#define HW_RDMA_UET_MULTICAST_H

#include "typedefs.h"

#define RUET_MAX_GROUPS    8192
#define RUET_MAX_GROUP_QPS 248

typedef struct RuetGroup {
    uint8_t gid[16];
    uint32_t count;
    RuetQp *qps[RUET_MAX_GROUP_QPS];
} RuetGroup;

GHashTable *ruet_groups_new(void);
/* All groups, by address.  The caller frees the list. */
GList *ruet_groups_sorted(RuetCore *core);
/* The group that an IP frame is addressed to, if it has members. */
const RuetGroup *ruet_group_match(RuetCore *core, const RuetFrame *frame);
void ruet_groups_leave(RuetQp *qp);

RuetCommandFn ruet_attach_group;
RuetCommandFn ruet_detach_group;

#endif
