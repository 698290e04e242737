/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The one table that holds every object of a card, and the contexts */
#ifndef HW_RDMA_UET_OBJECT_H
#define HW_RDMA_UET_OBJECT_H

#include "qemu/bitmap.h"
#include "qemu/bswap.h"
#include "event.h"
#include "handles.h"
#include "quota.h"

/* The first member of every object. */
struct RuetObject {
    RuetCore *core;
    RuetContext *owner;
    /* Undoes the object's links.  Must cope with one that is half built. */
    void (*finalize)(RuetObject *obj);
    QTAILQ_ENTRY(RuetObject) siblings;
    RuetEventSource async;
    uint64_t charged;
    uint32_t handle; /* 0 until it is published */
    uint32_t users;  /* objects that point to this one */
    enum ruet_kind kind;
};

struct RuetContext {
    RuetObject obj;
    QTAILQ_HEAD(, RuetObject) objects[RUET_KIND_COUNT];
    RuetWqRange *wq_range;
    uint32_t page;
};

typedef struct RuetObjectTable {
    RuetHandles handles;
    uint32_t next_handle;
    uint8_t next_key_tag;
    uint32_t counts[RUET_KIND_COUNT];
    uint32_t root_counts[RUET_KIND_COUNT]; /* the root context's part */
    uint64_t host_memory;
    /* The work in hand may use the objects and memory kept for the driver. */
    bool reserve_open;
    RuetContext root;
    RuetContext *by_page[RUET_MAX_CONTEXTS];
    uint32_t usable_pages; /* new contexts get a page below this one */
    DECLARE_BITMAP(wq_ranges, RUET_WQ_RANGES);
    uint32_t next_wq_range;
} RuetObjectTable;

void ruet_objects_init(RuetCore *core);
/* Returns false if the budget is spent before every object has gone. */
bool ruet_objects_reset(RuetCore *core);
const char *ruet_kind_name(enum ruet_kind kind);

/* Makes a zeroed, unpublished object; NULL if that would pass a limit. */
void *ruet_object_new(RuetContext *ctx, enum ruet_kind kind, size_t size,
                      void (*finalize)(RuetObject *obj));
/* Counts @size more bytes of host memory to @obj, until it is freed. */
bool ruet_object_charge(RuetObject *obj, uint64_t size);
void ruet_object_refund(RuetObject *obj, uint64_t size);
/* Gives @obj the next free handle, or @handle, and fills in the response. */
void ruet_object_publish(RuetObject *obj, struct ruet_resp_create *resp);
void ruet_object_publish_at(RuetObject *obj, uint32_t handle,
                            struct ruet_resp_create *resp);
/* Does it all at once.  DESTROY first undoes the long parts step by step. */
void ruet_object_free(RuetObject *obj);
/* The whole of a CREATE for a kind that starts zeroed and uses nothing. */
RuetStatus ruet_object_create_plain(RuetContext *ctx, enum ruet_kind kind,
                                    size_t size, struct ruet_resp_create *resp);

/* The object of any kind that has @handle, or NULL. */
RuetObject *ruet_object_at(RuetCore *core, uint32_t handle);
/* For the wire, which knows no contexts. */
void *ruet_object_find(RuetCore *core, uint32_t handle, enum ruet_kind kind);
/* For the guest: checks the owner too, and logs a miss. */
void *ruet_object_lookup(RuetContext *ctx, uint32_t handle,
                         enum ruet_kind kind);
/* The same for a struct ruet_cmd_object, which must name @kind. */
void *ruet_object_lookup_cmd(RuetContext *ctx, const void *in,
                             enum ruet_kind kind);

/* Notes a use of an object, which then refuses destruction.  NULL is fine. */
static inline void *ruet_object_get(void *obj)
{
    if (obj) {
        ((RuetObject *)obj)->users++;
    }
    return obj;
}

/* Looks up a handle from a command, and notes a use of the object. */
static inline void *ruet_object_use(RuetContext *ctx, ruet_le32 handle,
                                    enum ruet_kind kind)
{
    return ruet_object_get(ruet_object_lookup(ctx, le32_to_cpu(handle), kind));
}

static inline void ruet_object_put(void *obj)
{
    if (obj) {
        ((RuetObject *)obj)->users--;
    }
}

static inline bool ruet_context_is_root(const RuetContext *ctx)
{
    return !ctx->obj.owner;
}

RuetCommandFn ruet_create_context;
RuetCommandFn ruet_destroy;
RuetCommandFn ruet_query_usage;

#endif
