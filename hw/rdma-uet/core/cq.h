/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Completion queues */
#ifndef HW_RDMA_UET_CQ_H
#define HW_RDMA_UET_CQ_H

#include "typedefs.h"

/* False means that the CQ has failed, and the completion is lost. */
bool ruet_cq_push(RuetCq *cq, struct ruet_cqe *cqe, bool solicited);
void ruet_cq_arm(RuetCq *cq, bool solicited_only);

RuetCommandFn ruet_create_cq;
RuetCommandFn ruet_modify_cq;
RuetCommandFn ruet_resize_cq;

#endif
