/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The pieces that reports are made of.  In a list, each @name is NULL. */
#ifndef HW_RDMA_UET_DEBUG_DESCRIBE_H
#define HW_RDMA_UET_DEBUG_DESCRIBE_H

#include "qapi/error.h"
#include "../core/address.h"
#include "../core/ring.h"
#include "../core/timer.h"
#include "names.h"
#include "report.h"

static inline void put_number(Visitor *v, const char *name, uint64_t value)
{
    visit_type_uint64(v, name, &value, &error_abort);
}

static inline void put_bool(Visitor *v, const char *name, bool value)
{
    visit_type_bool(v, name, &value, &error_abort);
}

static inline void put_string(Visitor *v, const char *name, const char *value)
{
    visit_type_str(v, name, (char **)&value, &error_abort);
}

/* Leaves the member out if @obj is NULL. */
static inline void put_handle(Visitor *v, const char *name, const void *obj)
{
    if (obj) {
        put_number(v, name, ((const RuetObject *)obj)->handle);
    }
}

static inline void begin_dict(Visitor *v, const char *name)
{
    visit_start_struct(v, name, NULL, 0, &error_abort);
}

static inline void end_dict(Visitor *v)
{
    visit_end_struct(v, NULL);
}

static inline void begin_list(Visitor *v, const char *name)
{
    visit_start_list(v, name, NULL, 0, &error_abort);
}

static inline void end_list(Visitor *v)
{
    visit_end_list(v, NULL);
}

/* describe.c */
void ruet_put_mac(Visitor *v, const char *name, const uint8_t *mac);
void ruet_put_gid(Visitor *v, const char *name, const uint8_t *gid);
void ruet_put_access(Visitor *v, uint32_t access);
/* Adds "local", "remote" and the like to the dict that is open. */
void ruet_put_path(Visitor *v, const RuetPath *path);
/* The time that is left, if the timer runs. */
void ruet_put_timer(Visitor *v, const char *name, RuetCore *core,
                    const RuetTimer *timer);
/* Those that are not zero, or else @all. */
void ruet_put_counters(Visitor *v, const uint64_t *values, bool all);
/* Opens a dict for the caller to end, and says if the ring holds anything. */
bool ruet_begin_ring(Visitor *v, const char *name, const RuetRing *ring,
                     bool device_produces);

typedef void RuetDescribeFn(Visitor *v, RuetObject *obj);

/* describe-objects.c */
RuetDescribeFn ruet_describe_context, ruet_describe_eq, ruet_describe_gid,
    ruet_describe_mr, ruet_describe_mw, ruet_describe_cq, ruet_describe_ah,
    ruet_describe_srq, ruet_describe_stat_set, ruet_describe_job,
    ruet_describe_job_key;

/* describe-steering.c */
RuetDescribeFn ruet_describe_wq, ruet_describe_rss_table, ruet_describe_flow,
    ruet_describe_counters;
void ruet_describe_groups(Visitor *v, RuetCore *core);

/* describe-transports.c */
RuetDescribeFn ruet_describe_qp;
void ruet_describe_pdcs(Visitor *v, RuetCore *core);

#endif
