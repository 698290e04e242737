/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The send window that a port's RC QPs share.
 *
 * Host UDP drops in silence when the receiver's socket is full, and go-back-N
 * answers each drop with more traffic.  So a port keeps no more packets in
 * flight than a socket holds, and finds that number by halving on loss.
 */
#ifndef HW_RDMA_UET_ROCE_WINDOW_H
#define HW_RDMA_UET_ROCE_WINDOW_H

#include "../core/timer.h"

/* One QP's part of the window. */
typedef struct RoceShare {
    QTAILQ_ENTRY(RoceShare) waiting;
    RuetQp *qp;
    uint32_t packets;
    uint32_t epoch; /* if it is not the window's, @packets were written off */
} RoceShare;

typedef struct RoceWindow {
    RuetCore *core;
    QTAILQ_HEAD(, RoceShare) waiters;
    RuetTimer stall;
    uint32_t size;
    uint32_t used;
    uint32_t growth; /* packets acknowledged since @size last changed */
    uint32_t epoch;
} RoceWindow;

void roce_window_reset(RoceWindow *window, RuetCore *core);

/*
 * Reserves @packets for a QP that has @in_flight already.  After a refusal
 * the QP is woken when it is worth asking again.
 */
bool roce_window_take(RoceWindow *window, RoceShare *share, uint32_t in_flight,
                      uint32_t packets);
/* Gives back what @share holds beyond @packets. */
void roce_window_trim(RoceWindow *window, RoceShare *share, uint32_t packets);
/* Gives up the place in the queue. */
void roce_window_leave(RoceWindow *window, RoceShare *share);

void roce_window_acknowledged(RoceWindow *window, uint32_t packets);
void roce_window_lost(RoceWindow *window);

#endif
