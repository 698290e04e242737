/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The parts of UET's saved state and reports */
#ifndef HW_RDMA_UET_UET_STATE_H
#define HW_RDMA_UET_UET_STATE_H

#include "hw/rdma-uet/core/describe.h"
#include "hw/rdma-uet/core/stats.h"
#include "hw/rdma-uet/core/stream.h"
#include "qp.h"

/* job-state.c */
extern const RuetKind uet_job_kind, uet_job_key_kind;
void uet_visit_route(RuetStream *s, UetRoute *route);
void uet_visit_address(RuetStream *s, UetAddress *address);
void uet_visit_ah(RuetStream *s, RuetAh *ah);
const RuetPath *uet_describe_ah(Visitor *v, RuetAh *ah);

/* region.c */
RuetMr *uet_visit_mr(RuetStream *s, RuetMr *mr, RuetMrArgs *mr_args);
void uet_describe_mr(Visitor *v, RuetMr *mr);

/* qp-state.c */
void uet_load_begin(RuetStream *s);
void uet_load_end(RuetStream *s);
/* These give each of @qp's loaded requests out once, and else fail the load. */
UetMessage *uet_stream_take_message(RuetStream *s, UetQp *qp, uint32_t index);
UetReceive *uet_stream_take_receive(RuetStream *s, UetQp *qp, uint32_t index);
void uet_visit_qp(RuetStream *s, void *object);
void uet_describe_qp(Visitor *v, RuetQp *base);
const char *uet_qp_waits_for(RuetQp *base);

/* transfer-state.c */
/* Returns whether @message waits for its peer or for a PDC, and so has none. */
bool uet_visit_transfer(RuetStream *s, UetMessage *message);
void uet_visit_offers(RuetStream *s, UetQp *qp);

/* pdc-state.c */
void uet_visit_properties(RuetStream *s);
void uet_visit_card(RuetStream *s);

/* target-state.c */
void uet_visit_access(RuetStream *s, UetAccess *access);
void uet_visit_fragments(RuetStream *s, RuetFragments *held);
void uet_visit_target(RuetStream *s, UetPdc *pdc);

/* window-state.c */
void uet_visit_peer(RuetStream *s, UetPeer *peer);
/* @open has an initiator's open messages, by their index in the ring. */
void uet_visit_sender(RuetStream *s, UetPdc *pdc, GHashTable *open);
void uet_visit_receiver(RuetStream *s, UetPdc *pdc);

/* pdc-report.c */
void uet_describe_pdcs(Visitor *v, RuetCore *core);

#endif
