/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The settings of a port's link, and the port's part in flow control.
 * link/ fills the settings in; docs/congestion.md describes each.
 */
#ifndef HW_RDMA_UET_CORE_LINK_H
#define HW_RDMA_UET_CORE_LINK_H

#include "qemu/host-utils.h"
#include "qemu/timer.h"

#define RUET_PRIORITIES     8
#define RUET_ALL_PRIORITIES 0xff

#define RUET_MBIT 1000000ULL
#define RUET_GBIT (1000 * RUET_MBIT)
/* What a port reports when its link has no rate */
#define RUET_NOMINAL_RATE (40 * RUET_GBIT)
#define RUET_MAX_RATE     (800 * RUET_GBIT)
/* A fraction is so many parts of this. */
#define RUET_ONE (1 << 20)
/* The preamble, the FCS and the gap that go with each frame */
#define RUET_WIRE_OVERHEAD 24

/* Rates are in bits a second, times in nanoseconds and sizes in bytes. */
typedef struct RuetDcqcnSettings {
    uint64_t enabled;
    uint64_t cnp_interval;
    uint64_t cut_interval;
    uint64_t alpha_interval;
    uint64_t increase_interval;
    uint64_t byte_counter;
    uint64_t gain; /* the paper's g */
    uint64_t fast_steps;
    uint64_t additive_step;
    uint64_t hyper_step;
    uint64_t min_rate;
    uint64_t clamp_target;
    uint64_t window; /* 0 for none */
} RuetDcqcnSettings;

/* All members have one type, so that one table can parse and save them. */
typedef struct RuetLinkSettings {
    uint64_t rate; /* 0 for no limit */
    uint64_t delay;
    uint64_t buffer; /* of each priority */
    uint64_t ecn;
    uint64_t ecn_min;
    uint64_t ecn_max;
    uint64_t ecn_probability;
    uint64_t pfc; /* a bit for each priority */
    uint64_t pause;
    uint64_t xoff;
    uint64_t xon;
    uint64_t headroom;
    uint64_t watchdog;
    uint64_t trim;
    RuetDcqcnSettings dcqcn;
} RuetLinkSettings;

/* What the driver has chosen */
typedef struct RuetPauseConfig {
    uint8_t flags; /* of enum ruet_pause_flags */
    uint8_t pfc;   /* with RUET_PAUSE_OWN_PFC */
} RuetPauseConfig;

static inline uint64_t ruet_link_speed(const RuetLinkSettings *link)
{
    return link->rate ?: RUET_NOMINAL_RATE;
}

/* The time that up to a gigabyte takes at @rate */
static inline int64_t ruet_wire_time(uint64_t bytes, uint64_t rate)
{
    return DIV_ROUND_UP(bytes * 8 * NANOSECONDS_PER_SECOND, rate);
}

/* The bytes that pass at @rate in up to an hour */
static inline uint64_t ruet_wire_bytes(uint64_t ns, uint64_t rate)
{
    return muldiv64(ns, rate / 8000, NANOSECONDS_PER_SECOND / 1000);
}

#endif
