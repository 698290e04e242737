/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Receive-side scaling: indirection tables and RSS QPs */
#ifndef HW_RDMA_UET_RSS_H
#define HW_RDMA_UET_RSS_H

#include "qp.h"

bool ruet_qp_is_rss(const RuetQp *qp);
/* Takes an RSS QP from RESET to RTR on @port, as its first flow does. */
RuetStatus ruet_rss_start(RuetQp *qp, RuetPort *port);
/* Hashes @frame, notes the hash in @cqe, and returns the WQ's QP. */
RuetQp *ruet_rss_select(RuetQp *qp, const RuetFrame *frame,
                        struct ruet_cqe *cqe);

RuetCommandFn ruet_create_rss_table;
RuetCommandFn ruet_create_rss_qp;

#endif
