/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Multicast groups of UD QPs */
#ifndef HW_RDMA_UET_MULTICAST_H
#define HW_RDMA_UET_MULTICAST_H

#include "typedefs.h"

#define RUET_MAX_GROUPS    8192
#define RUET_MAX_GROUP_QPS 248

struct RuetGroup {
    uint8_t gid[16];
    uint32_t count;
    RuetQp *qps[RUET_MAX_GROUP_QPS];
};

GHashTable *ruet_groups_new(void);
uint32_t ruet_group_count(RuetCore *core);
/* The group that an IP frame is addressed to, if it has members. */
const RuetGroup *ruet_group_match(RuetPort *port, const RuetFrame *frame);
void ruet_groups_leave(RuetQp *qp);

RuetStatus ruet_group_attach(RuetQp *qp, const uint8_t *gid);
RuetStatus ruet_group_detach(RuetQp *qp, const uint8_t *gid);

void ruet_visit_groups(RuetStream *s);
void ruet_describe_groups(Visitor *v, RuetCore *core);

#endif
