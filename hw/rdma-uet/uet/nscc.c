/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * NSCC: a window in bytes that follows ECN marks and queueing delay.
 *
 *                   delay below target       delay at or above it
 *     no mark       proportional increase    fair increase
 *     mark          no change                multiplicative decrease
 *
 * Quick adapt and fast increase deal with large changes.  The constants are
 * those of htsim, the Ultra Ethernet Consortium's simulator, except that fast
 * increase doubles the window in each round trip.
 */
#include "qemu/osdep.h"
#include "qemu/units.h"
#include "nscc.h"

/* With no link model, less delay than this is the host's scheduler at work. */
#define MIN_TARGET_NS SCALE_MS
/* Keeps the products below far from overflow. */
#define MAX_RTT_NS NANOSECONDS_PER_SECOND
/* The steps are tuned for 100 Gbit/s and 12 us, and scale with this product. */
#define REFERENCE_BDP 150000
/*
 * The average delay is over so many samples.  With no link model the window
 * starts far above the path's capacity, so the average has to follow sooner.
 */
#define DELAY_SAMPLES           80
#define UNLIMITED_DELAY_SAMPLES 8

static int64_t nscc_bdp(const UetNscc *nscc, int64_t rtt, uint64_t rate,
                        int64_t limit)
{
    int64_t bdp = ruet_wire_bytes(rtt, rate);

    return MIN(MAX(bdp, 2 * nscc->packet), limit);
}

void uet_nscc_configure(UetNscc *nscc, const RuetLinkSettings *link,
                        uint32_t max_packets)
{
    int64_t limit = nscc->packet * max_packets;
    int64_t rtt, bdp;

    if (!link->rate) {
        nscc->unloaded_rtt = nscc->base_rtt;
        nscc->network_rtt = MAX(nscc->base_rtt, MIN_TARGET_NS);
        nscc->target_delay = nscc->network_rtt;
        nscc->max_window = limit;
        nscc->step = nscc->packet / 2;
        nscc->delay_samples = UNLIMITED_DELAY_SAMPLES;
        return;
    }
    /*
     * A sender that joins a standing queue never measures the round trip
     * without it, and would take more than its share.  So the link's counts.
     */
    rtt = 2 * link->delay + ruet_wire_time(nscc->packet, link->rate);
    nscc->unloaded_rtt = MIN_NON_ZERO(nscc->base_rtt, rtt);
    /*
     * A real buffer holds about one round trip.  A slow link between VMs has a
     * far deeper one, and needs a part of that to ride out the host's delays.
     */
    rtt = MAX(rtt, ruet_wire_time(link->buffer / 8, link->rate));
    nscc->network_rtt = MIN(rtt, MAX_RTT_NS);
    nscc->target_delay = nscc->network_rtt * (link->trim ? 3 : 4) / 4;

    bdp = nscc_bdp(nscc, nscc->network_rtt, link->rate, limit);
    nscc->step = nscc->packet * bdp / REFERENCE_BDP;
    nscc->delay_samples = DELAY_SAMPLES;
    /* The wire itself may be longer than the link says. */
    bdp = MAX(bdp, nscc_bdp(nscc, nscc->base_rtt, link->rate, limit));
    nscc->max_window = MIN(bdp * 3 / 2, limit);
}

void uet_nscc_init(UetNscc *nscc, uint32_t packet, const RuetLinkSettings *link,
                   uint32_t max_packets)
{
    *nscc = (UetNscc){ .packet = packet };
    uet_nscc_configure(nscc, link, max_packets);
    nscc->window = nscc->max_window;
}

static void nscc_resize(UetNscc *nscc, int64_t window)
{
    nscc->window = MIN(MAX(window, nscc->packet), nscc->max_window);
}

/*
 * After heavy congestion, the window becomes what has just got through.
 * Returns true if the other rules are to leave it alone.
 */
static bool nscc_quick_adapt(UetNscc *nscc, int64_t now, int64_t bytes,
                             bool congested)
{
    bool old_news = congested && nscc->bytes_to_ignore > bytes;
    bool adapt;

    nscc->bytes_to_ignore = MAX(nscc->bytes_to_ignore - bytes, 0);
    if (old_news || now < nscc->period_end) {
        return old_news;
    }
    adapt = nscc->period_end && nscc->quick_adapt_due &&
            nscc->period_bytes < nscc->max_window / 8;
    if (adapt) {
        nscc_resize(nscc, MIN(nscc->window, nscc->period_bytes));
        nscc->bytes_to_ignore = nscc->in_flight;
    }
    nscc->period_end = now + nscc->network_rtt + nscc->target_delay;
    nscc->period_bytes = 0;
    nscc->quick_adapt_due = false;
    return adapt;
}

/* @step is what a whole window of such ACKs adds. */
static void nscc_grow(UetNscc *nscc, int64_t bytes, int64_t step)
{
    nscc_resize(nscc, nscc->window + DIV_ROUND_UP(step * bytes, nscc->window));
}

static void nscc_increase(UetNscc *nscc, int64_t bytes, int64_t delay)
{
    int64_t target = nscc->target_delay;

    if (nscc->undelayed_bytes > nscc->window) {
        nscc_grow(nscc, bytes, nscc->window);
    } else if (delay < target) {
        nscc_grow(nscc, bytes, 4 * nscc->step * (target - delay) / target);
    } else {
        nscc_grow(nscc, bytes, 5 * nscc->step);
    }
}

static void nscc_decrease(UetNscc *nscc, int64_t now)
{
    int64_t excess = nscc->average_delay - nscc->target_delay;

    if (excess > 0 && now - nscc->decreased_at > nscc->network_rtt) {
        int64_t cut = nscc->window * excess / nscc->average_delay * 4 / 5;

        nscc_resize(nscc, nscc->window - MIN(cut, nscc->window / 2));
        nscc->decreased_at = now;
    }
}

static void nscc_average(UetNscc *nscc, int64_t delay)
{
    nscc->average_delay += (delay - nscc->average_delay) / nscc->delay_samples;
}

/* Returns the queueing delay that the ACK shows, or else the average. */
static int64_t nscc_measure(UetNscc *nscc, const UetSignals *signals)
{
    int64_t rtt = MIN(signals->rtt, MAX_RTT_NS);
    int64_t delay;

    nscc->base_rtt = MIN_NON_ZERO(nscc->base_rtt, rtt);
    if (!rtt || signals->held) {
        return nscc->average_delay;
    }
    delay = rtt - MIN_NON_ZERO(nscc->unloaded_rtt, nscc->base_rtt);
    nscc_average(nscc, delay);
    nscc->quick_adapt_due |= delay > 4 * nscc->target_delay;
    return delay;
}

/* Returns whether the receiver's brake is on. */
static bool nscc_brake(UetNscc *nscc, const UetSignals *signals, int64_t bytes)
{
    if (signals->brake) {
        nscc->saved_window = nscc->saved_window ?: nscc->window;
        nscc_resize(nscc, nscc->window - bytes * signals->brake / 128);
        return true;
    }
    if (signals->restore && nscc->saved_window) {
        nscc_resize(nscc, nscc->saved_window);
    }
    nscc->saved_window = 0;
    return false;
}

void uet_nscc_ack(UetNscc *nscc, int64_t now, const UetSignals *signals)
{
    int64_t bytes = MIN(signals->bytes, nscc->max_window);
    int64_t delay = nscc_measure(nscc, signals);
    bool braking = nscc_brake(nscc, signals, bytes);

    if (signals->marked || delay > nscc->target_delay / 8) {
        nscc->undelayed_bytes = 0;
    } else {
        nscc->undelayed_bytes += bytes;
    }
    nscc->period_bytes += bytes;
    if (nscc_quick_adapt(nscc, now, bytes, signals->marked) || braking) {
        return;
    }

    if (!signals->marked) {
        nscc_increase(nscc, bytes, delay);
    } else if (delay >= nscc->target_delay) {
        nscc_decrease(nscc, now);
    }
    /* The same small step for all, whatever their marks, evens shares out. */
    nscc_grow(nscc, bytes, nscc->step * 3 / 20);
}

void uet_nscc_loss(UetNscc *nscc, uint32_t bytes)
{
    nscc_resize(nscc, nscc->window - bytes);
    nscc->undelayed_bytes = 0;
    nscc->quick_adapt_due = true;
}

void uet_nscc_trimmed(UetNscc *nscc, int64_t now, uint32_t bytes)
{
    nscc_average(nscc, nscc->network_rtt);
    nscc->quick_adapt_due = true;
    if (!nscc_quick_adapt(nscc, now, bytes, true)) {
        uet_nscc_loss(nscc, bytes);
    }
}
