/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The parts of a card's state.
 *
 * An object is stored as the command that would create it, followed by what
 * has changed since.  A load runs that command's handler, so the object meets
 * the checks, limits and charges that a guest's does.  Whatever can be derived
 * is left out and rebuilt.  At every step of a load the card is fit for a
 * reset.
 */
#ifndef HW_RDMA_UET_STATE_VISIT_H
#define HW_RDMA_UET_STATE_VISIT_H

#include "../core/qp.h"
#include "../uet/qp.h"
#include "stream.h"

/* @object is NULL in a load, which makes it at s->handle in s->owner. */
typedef void RuetObjectVisitor(RuetStream *s, void *object);

/* card.c */
void ruet_visit_card(RuetStream *s);
void ruet_visit_stats(RuetStream *s, uint64_t *stats);
/* NULL only if the port is @optional, or the load has failed. */
RuetPort *ruet_visit_port(RuetStream *s, RuetPort *port, bool optional);
void ruet_visit_address(RuetStream *s, struct ruet_address *address);
void ruet_visit_path(RuetStream *s, RuetPath *path);
RuetObjectVisitor ruet_visit_gid, ruet_visit_ah, ruet_visit_stat_set;

/* objects.c */
void ruet_visit_objects(RuetStream *s);
/* Fails the load for what the card has just refused to do. */
void ruet_stream_refused(RuetStream *s);
/* In a load, runs a command as s->owner.  Returns ruet_stream_ok(). */
bool ruet_stream_command(RuetStream *s, RuetCommandFn *run, const void *cmd);
/* Returns @object in a save, what @run makes in a load, or else NULL. */
void *ruet_stream_create(RuetStream *s, void *object, RuetCommandFn *run,
                         const void *cmd);
/* Returns the handle of @object, which may be NULL, for use in a command. */
ruet_le32 ruet_visit_handle(RuetStream *s, const void *object);
/* Returns the object, of any context; or NULL, as for ruet_visit_port(). */
void *ruet_visit_object(RuetStream *s, void *object, enum ruet_kind kind,
                        bool optional);

/* memory.c */
void ruet_visit_device_memory(RuetStream *s);
/* Fills in @desc from the stream.  @pages, in a save, cover @size bytes. */
void ruet_visit_pages(RuetStream *s, struct ruet_pages *desc,
                      const RuetPages *pages, uint64_t size);
RuetObjectVisitor ruet_visit_mr, ruet_visit_mw;

/* queues.c */
void ruet_visit_ring_desc(RuetStream *s, struct ruet_ring_desc *desc,
                          const RuetRing *ring);
/* For a ring that the driver fills. */
void ruet_visit_work_ring(RuetStream *s, RuetRing *ring);
void ruet_visit_events(RuetStream *s);
RuetObjectVisitor ruet_visit_eq, ruet_visit_cq, ruet_visit_srq;

/* qp.c */
void ruet_visit_qp_queues(RuetStream *s, struct ruet_cmd_create_qp *cmd,
                          const RuetQp *qp);
/* What every type of QP has, and a WQ too. */
void ruet_visit_qp_state(RuetStream *s, RuetQp *qp);
void ruet_visit_recv(RuetStream *s, RuetRecv *recv, RuetPd *pd);
/* What a request's completion needs; and then, what its packets need. */
void ruet_visit_send_header(RuetStream *s, RuetSend *send);
void ruet_visit_send_message(RuetStream *s, RuetQp *qp, RuetSend *send);
void ruet_visit_fragment(RuetStream *s, RuetFragment *fragment);
void ruet_visit_read_ahead(RuetStream *s, RuetReadAhead *ahead);
void ruet_visit_sge(RuetStream *s, RuetSge *sge);
void ruet_visit_groups(RuetStream *s);
RuetObjectVisitor ruet_visit_qp;

/* roce.c */
void ruet_visit_connection(RuetStream *s, RuetQp *qp);

/* steering.c */
RuetObjectVisitor ruet_visit_wq, ruet_visit_rss_table, ruet_visit_rss_qp;
RuetObjectVisitor ruet_visit_counters, ruet_visit_flow;

/* uet-jobs.c */
void uet_visit_route(RuetStream *s, UetRoute *route);
void uet_visit_address(RuetStream *s, UetAddress *address);
RuetObjectVisitor uet_visit_job, uet_visit_job_key;

/* uet-qp.c */
void uet_stream_init(RuetStream *s);
void uet_stream_finalize(RuetStream *s);
/* These give each of @qp's loaded requests out once, and else fail the load. */
UetMessage *uet_stream_take_message(RuetStream *s, UetQp *qp, uint32_t index);
UetReceive *uet_stream_take_receive(RuetStream *s, UetQp *qp, uint32_t index);
RuetObjectVisitor uet_visit_qp;

/* uet-pdc.c */
void uet_visit_card(RuetStream *s);
void uet_visit_access(RuetStream *s, UetAccess *access);

/* uet-windows.c */
void uet_visit_peer(RuetStream *s, UetPeer *peer);
/* @open has an initiator's open messages, by their index in the ring. */
void uet_visit_sender(RuetStream *s, UetPdc *pdc, GHashTable *open);
void uet_visit_receiver(RuetStream *s, UetPdc *pdc);

#endif
