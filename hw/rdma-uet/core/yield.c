/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Finding the CPUs that only wait for the card.
 *
 * Waking a CPU takes longer than a small message does, and a program may have
 * work of its own between polls.  So a CQ asks for idle doorbells only while
 * long messages flow, and a CPU yields only if it rings twice within SPIN_NS.
 */
#include "qemu/osdep.h"
#include "qemu/timer.h"
#include "device.h"
#include "qp.h"

#define LONG_MESSAGE  (16 * KiB)
#define SPIN_NS       (20 * SCALE_US)
#define STREAM_GAP_NS (20 * SCALE_MS)
#define LONG_BACKLOG  16

/* If the ring cannot be written, the next CQE finds that out. */
static void yield_ask_for_doorbells(RuetCq *cq, bool asking)
{
    cq->spin.asking = asking;
    ruet_ring_want_doorbell(&cq->ring, asking);
}

void ruet_spin_completion(RuetCq *cq, uint32_t length)
{
    bool bulk = length >= LONG_MESSAGE;

    if (bulk != cq->spin.asking) {
        yield_ask_for_doorbells(cq, bulk);
    }
    if (bulk) {
        cq->spin.completion_at = ruet_now(cq->obj.core);
    }
}

bool ruet_spin_doorbell(RuetCq *cq)
{
    RuetCore *core = cq->obj.core;
    RuetSpin *spin = &cq->spin;
    int64_t now = ruet_now(core);
    bool nothing_came =
        spin->yielded && spin->frame_serial == core->frame_serial;
    bool spinning = now - spin->doorbell_at < SPIN_NS;

    if (core->stopped) {
        return false;
    }
    spin->yielded = false;
    spin->doorbell_at = now;
    if (!spin->asking || nothing_came ||
        now - spin->completion_at > STREAM_GAP_NS) {
        yield_ask_for_doorbells(cq, false);
        return false;
    }
    /* A CQE may have come since the driver last looked. */
    spin->yielded = spinning && ruet_ring_drained(&cq->ring);
    spin->frame_serial = core->frame_serial;
    return spin->yielded;
}

/* Drivers round a ring up, so a program's own limit may be half of it. */
static uint32_t yield_long_backlog(const RuetQp *qp)
{
    return MAX(qp->sq.entries / 4, LONG_BACKLOG);
}

/* A CPU that is far ahead of the card will soon have nothing to do but poll. */
bool ruet_spin_send_doorbell(RuetQp *qp)
{
    const RuetSpin *spin = qp->send_cq ? &qp->send_cq->spin : NULL;
    RuetCore *core = qp->obj.core;
    uint32_t backlog;

    if (!spin || !spin->asking || core->stopped ||
        ruet_now(core) - spin->completion_at > STREAM_GAP_NS ||
        !ruet_ring_available(&qp->sq, &backlog) ||
        backlog < yield_long_backlog(qp)) {
        return false;
    }
    core->backlogged_qp = qp->obj.handle;
    return true;
}

/* A CPU that woke for each message would spend its time on waking. */
void ruet_spin_progress(RuetCore *core)
{
    RuetQp *qp = ruet_object_find(core, core->backlogged_qp, RUET_KIND_QP);

    if (qp ? qp->sq.driver_index - qp->sq.index <= yield_long_backlog(qp) / 2 :
             core->has_news) {
        core->backlogged_qp = 0;
        core->has_news = false;
        core->ops->wake_cpus(core->opaque);
    }
}
