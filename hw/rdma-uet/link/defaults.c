/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The defaults of link settings, which follow the rate and the buffer */
#include "qemu/osdep.h"
#include "settings.h"

static uint64_t defaults_fill(uint64_t *setting, uint64_t fallback)
{
    if (*setting == RUET_LINK_AUTO) {
        *setting = fallback;
    }
    return *setting;
}

/*
 * The paper's times suit 40 Gbit/s.  These keep in proportion to the time that
 * a packet takes.  A link with no rate is taken to lead to a gigabit router.
 */
static void defaults_for_dcqcn(RuetDcqcnSettings *dcqcn, uint64_t rate)
{
    int64_t packet = MAX(ruet_wire_time(4 * KiB, rate), SCALE_US);

    defaults_fill(&dcqcn->enabled, true);
    /* ConnectX's min_time_between_cnps */
    defaults_fill(&dcqcn->cnp_interval, 4 * SCALE_US);
    defaults_fill(&dcqcn->cut_interval, 16 * packet);
    defaults_fill(&dcqcn->alpha_interval, 32 * packet);
    defaults_fill(&dcqcn->increase_interval, 32 * packet);
    defaults_fill(&dcqcn->byte_counter, 256 * KiB);
    defaults_fill(&dcqcn->gain, RUET_ONE / 16);
    defaults_fill(&dcqcn->fast_steps, 5);
    defaults_fill(&dcqcn->additive_step, rate / 200);
    defaults_fill(&dcqcn->hyper_step, rate / 100);
    defaults_fill(&dcqcn->min_rate, MAX(rate / 500, 100000));
    defaults_fill(&dcqcn->clamp_target, false);
}

/*
 * The paper has no window.  But a QP starts at the link's rate, and a host that
 * holds its first CNP up for some milliseconds would let it fill the buffer.
 */
static uint64_t defaults_window(const RuetLinkSettings *link)
{
    if (!link->rate || !link->ecn || !link->dcqcn.enabled) {
        return 0;
    }
    return MAX(link->buffer / 4, 64 * KiB) +
           ruet_wire_bytes(2 * link->delay, link->rate);
}

RuetLinkSettings ruet_link_resolve(const RuetLinkSettings *given)
{
    RuetLinkSettings link = *given;
    uint64_t speed, buffer;

    defaults_fill(&link.rate, 0);
    defaults_fill(&link.delay, 0);
    speed = ruet_link_speed(&link);
    /* The default rides out a time in which the host runs something else. */
    buffer = pow2ceil(ruet_wire_bytes(40 * SCALE_MS, speed));
    buffer = defaults_fill(&link.buffer, CLAMP(buffer, 256 * KiB, 16 * MiB));

    defaults_fill(&link.ecn, false);
    defaults_fill(&link.ecn_min, MIN(buffer / 16, link.ecn_max));
    defaults_fill(&link.ecn_max, MAX(buffer / 4, MIN(link.ecn_min, buffer)));
    defaults_fill(&link.ecn_probability, RUET_ONE / 4);
    defaults_fill(&link.trim, false);

    defaults_fill(&link.pfc, 0);
    defaults_fill(&link.pause, false);
    defaults_fill(&link.xoff, link.xon == RUET_LINK_AUTO ?
                                  buffer / 2 :
                                  CLAMP(link.xon, buffer / 2, buffer));
    defaults_fill(&link.xon, link.xoff * 3 / 4);
    defaults_fill(&link.headroom, 16 * MiB);
    defaults_fill(&link.watchdog,
                  CLAMP(4 * ruet_wire_time(buffer, speed), 500 * SCALE_MS,
                        60 * NANOSECONDS_PER_SECOND));
    defaults_for_dcqcn(&link.dcqcn, link.rate ?: RUET_GBIT);
    defaults_fill(&link.dcqcn.window, defaults_window(&link));
    return link;
}
