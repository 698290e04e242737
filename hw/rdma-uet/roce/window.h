/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The send window that a port's RC QPs to one MAC share.
 *
 * On a wire that drops frames when the receiver's socket is full, go-back-N
 * answers each drop with more traffic.  So no more packets are kept in flight
 * than a socket holds, a number that is found by halving on loss.  On a
 * lossless wire the window keeps queues short, so that answers come before
 * timeouts.
 */
#ifndef HW_RDMA_UET_ROCE_WINDOW_H
#define HW_RDMA_UET_ROCE_WINDOW_H

#include "hw/rdma-uet/core/timer.h"

typedef struct RoceWindow RoceWindow;

typedef enum RoceWait {
    ROCE_WAIT_NONE,
    ROCE_WAIT_ROOM,
    ROCE_WAIT_PROBE,
} RoceWait;

/* One QP's part of a window. */
typedef struct RoceShare {
    RoceWindow *window; /* NULL unless the QP can send */
    RuetQp *qp;
    RoceWait wait;
    QTAILQ_ENTRY(RoceShare) waiting;
    uint32_t packets;
    uint32_t epoch; /* if it is not the window's, @packets were written off */
    uint32_t answered_epoch; /* in which the QP last had a response */
    bool may_probe;
} RoceShare;

struct RoceWindow {
    uint64_t key; /* the MAC */
    uint8_t mac[6];
    RuetPort *port;
    uint32_t users;

    uint32_t limit; /* of @size */
    uint32_t size;
    uint32_t used;
    uint32_t growth; /* packets acknowledged since @size last changed */
    QTAILQ_HEAD(, RoceShare) waiters;
    RuetTimer stall;

    uint32_t epoch; /* counts the stalls */
    int64_t probe_until;
    QTAILQ_HEAD(, RoceShare) probers;
    uint32_t prober_count;
    RuetTimer pace;

    int64_t lossy_until; /* for tail-probe.c */
};

/* Gives @qp a share of the window of its path, in place of any other. */
void roce_window_join(RoceShare *share, RuetQp *qp);
/* Gives up the share.  The QP need not have one. */
void roce_window_quit(RoceShare *share);
/* The most that the window can hold on the wire as it is now. */
uint32_t roce_window_limit(RoceWindow *window);

/*
 * Reserves @packets for a QP that has @in_flight already.  Returns how many it
 * may send, which is 1 for a probe.  After 0 the QP is woken when it is worth
 * asking again.
 */
uint32_t roce_window_take(RoceShare *share, uint32_t in_flight,
                          uint32_t packets);
/* Gives back what @share holds beyond @packets. */
void roce_window_trim(RoceShare *share, uint32_t packets);
/* Gives up the place in the queue. */
void roce_window_leave(RoceShare *share);

/* The peer has responded, and has acknowledged @packets, which may be 0. */
void roce_window_answered(RoceShare *share, uint32_t packets);
void roce_window_lost(RoceShare *share);
void roce_window_timed_out(RoceShare *share);

#endif
