/* SPDX-License-Identifier: GPL-2.0-or-later */
/* NSCC: a window in bytes that follows ECN marks and queueing delay */
#include "qemu/osdep.h"
#include "qemu/timer.h"
#include "nscc.h"

/* Less delay than this is the host's scheduler at work, and not a queue. */
#define MIN_TARGET_NS SCALE_MS
/* Keeps the products below far from overflow. */
#define MAX_RTT_NS NANOSECONDS_PER_SECOND

void uet_nscc_init(UetNscc *nscc, uint32_t packet, uint32_t max_packets)
{
    *nscc = (UetNscc){
        .packet = packet,
        .max_window = (int64_t)packet * max_packets,
        .window = (int64_t)packet * max_packets,
    };
}

static int64_t nscc_target_delay(const UetNscc *nscc)
{
    return MAX(nscc->base_rtt, MIN_TARGET_NS);
}

static void nscc_resize(UetNscc *nscc, int64_t window)
{
    nscc->window = MIN(MAX(window, nscc->packet), nscc->max_window);
}

static bool nscc_quick_adapt(UetNscc *nscc, int64_t now, int64_t bytes)
{
    bool adapt;

    nscc->period_bytes += bytes;
    if (now < nscc->period_end) {
        return false;
    }
    adapt = nscc->period_end && nscc->quick_adapt_due &&
            nscc->period_bytes < nscc->max_window / 8;
    if (adapt) {
        nscc_resize(nscc, MIN(nscc->window, nscc->period_bytes));
    }
    nscc->period_end = now + nscc->base_rtt + nscc_target_delay(nscc);
    nscc->period_bytes = 0;
    nscc->quick_adapt_due = false;
    return adapt;
}

/* Each rule's step is what a whole window of such ACKs adds. */
static void nscc_increase(UetNscc *nscc, int64_t bytes, int64_t delay)
{
    int64_t target = nscc_target_delay(nscc);
    int64_t step = nscc->packet / 2;

    if (nscc->undelayed_bytes > nscc->window) {
        step = nscc->window;
    } else if (delay < target) {
        step += 2 * nscc->packet * (target - delay) / target;
    }
    nscc_resize(nscc, nscc->window + DIV_ROUND_UP(step * bytes, nscc->window));
}

static void nscc_decrease(UetNscc *nscc, int64_t now, int64_t rtt)
{
    int64_t excess = nscc->average_delay - nscc_target_delay(nscc);

    if (excess > 0 && now - nscc->decreased_at >= rtt) {
        int64_t cut = nscc->window * excess / nscc->average_delay * 4 / 5;

        nscc_resize(nscc, nscc->window - MIN(cut, nscc->window / 2));
        nscc->decreased_at = now;
    }
}

void uet_nscc_ack(UetNscc *nscc, int64_t now, const UetSignals *signals)
{
    int64_t rtt = MIN(signals->rtt, MAX_RTT_NS);
    int64_t delay = nscc->average_delay;
    int64_t bytes = signals->bytes;

    if (rtt) {
        nscc->base_rtt = MIN_NON_ZERO(nscc->base_rtt, rtt);
        delay = rtt - nscc->base_rtt;
        nscc->average_delay += (delay - nscc->average_delay) / 8;
        nscc->quick_adapt_due |= delay > 4 * nscc_target_delay(nscc);
    }
    if (signals->marked || delay > nscc_target_delay(nscc) / 8) {
        nscc->undelayed_bytes = 0;
    } else {
        nscc->undelayed_bytes += bytes;
    }

    if (nscc_quick_adapt(nscc, now, bytes)) {
        return;
    }
    if (signals->brake) {
        nscc_resize(nscc, nscc->window - bytes * signals->brake / 128);
    } else if (!signals->marked) {
        nscc_increase(nscc, bytes, delay);
    } else if (delay >= nscc_target_delay(nscc)) {
        nscc_decrease(nscc, now, nscc->base_rtt + delay);
    }
}

void uet_nscc_loss(UetNscc *nscc, uint32_t bytes)
{
    nscc_resize(nscc, nscc->window - bytes);
    nscc->undelayed_bytes = 0;
    nscc->quick_adapt_due = true;
}
