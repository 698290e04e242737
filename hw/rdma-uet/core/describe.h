/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The pieces that reports are made of.  In a list, each @name is NULL. */
#ifndef HW_RDMA_UET_DESCRIBE_H
#define HW_RDMA_UET_DESCRIBE_H

#include "qapi/error.h"
#include "device.h"
#include "names.h"

static inline void ruet_put_number(Visitor *v, const char *name, uint64_t value)
{
    visit_type_uint64(v, name, &value, &error_abort);
}

static inline void ruet_put_bool(Visitor *v, const char *name, bool value)
{
    visit_type_bool(v, name, &value, &error_abort);
}

static inline void ruet_put_string(Visitor *v, const char *name,
                                   const char *value)
{
    visit_type_str(v, name, (char **)&value, &error_abort);
}

/* Names @obj as its driver does.  Leaves the member out if it is NULL. */
static inline void ruet_put_handle(Visitor *v, const char *name,
                                   const void *obj)
{
    if (obj) {
        ruet_put_number(v, name, ((const RuetObject *)obj)->number);
    }
}

static inline void ruet_begin_dict(Visitor *v, const char *name)
{
    visit_start_struct(v, name, NULL, 0, &error_abort);
}

static inline void ruet_end_dict(Visitor *v)
{
    visit_end_struct(v, NULL);
}

static inline void ruet_begin_list(Visitor *v, const char *name)
{
    visit_start_list(v, name, NULL, 0, &error_abort);
}

static inline void ruet_end_list(Visitor *v)
{
    visit_end_list(v, NULL);
}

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

#endif
