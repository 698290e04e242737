/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The one table that holds every object of a card, and the contexts */
#ifndef HW_RDMA_UET_OBJECT_H
#define HW_RDMA_UET_OBJECT_H

#include "qemu/bitmap.h"
#include "event.h"
#include "handles.h"
#include "quota.h"

/* All that the core needs to know of one kind of object */
struct RuetKind {
    enum ruet_kind id;
    const char *name; /* in messages */
    /*
     * Higher than that of each kind that it can use.  Objects are saved in
     * this order and destroyed in the reverse, so it is part of the format.
     */
    unsigned order;
    uint32_t first_format; /* of the saved states that have the kind */
    bool root_only;

    uint32_t limit;   /* without the reserve */
    uint32_t reserve; /* more objects, which only the driver can have */
    /* The host memory that one takes, if that can lower the limit... */
    size_t size;
    /* ... or else a function that gives it. */
    size_t (*get_size)(const RuetCore *core);
    /* Undoes any number of links.  False if the budget is spent first. */
    bool (*dismantle)(RuetObject *obj);

    /* Saves @object.  In a load it is NULL: the function creates it. */
    void (*visit)(RuetStream *s, void *object);
    /* Orders the objects in a save, if not by context and then by age. */
    GCompareFunc compare;
    /* Has a load's next object get @handle, if it draws its own handles. */
    bool (*seek)(RuetContext *ctx, uint32_t handle);

    struct {
        const char *name; /* of the QOM property that lists the objects */
        const char *description;
        void (*describe)(Visitor *v, RuetObject *obj);
    } report;
};

/* The first member of every object. */
struct RuetObject {
    RuetCore *core;
    RuetContext *owner;
    /* Undoes the object's links.  Must cope with one that is half built. */
    void (*finalize)(RuetObject *obj);
    QTAILQ_ENTRY(RuetObject) siblings;
    RuetEventSource async;
    void *interface_state; /* in the same block of memory, and zeroed */
    uint64_t charged;
    uint32_t handle; /* 0 until it is published */
    uint32_t number; /* see RuetInterface.number */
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
    const RuetKind *kinds[RUET_KIND_COUNT]; /* NULL where the card has none */
    GPtrArray *order; /* the same, sorted by RuetKind.order */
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
    uint32_t doorbell_pages; /* the size of the BAR */
    DECLARE_BITMAP(wq_ranges, RUET_WQ_RANGES);
    uint32_t next_wq_range;
} RuetObjectTable;

extern const RuetKind ruet_context_kind;

void ruet_objects_init(RuetCore *core);
/* Returns false if the budget is spent before every object has gone. */
bool ruet_objects_reset(RuetCore *core);
/* @kinds is NULL, or ends with it. */
void ruet_kinds_add(RuetCore *core, const RuetKind *const *kinds);
const char *ruet_kind_name(const RuetCore *core, enum ruet_kind kind);

/* Makes a zeroed, unpublished object; NULL if that would pass a limit. */
void *ruet_object_new(RuetContext *ctx, enum ruet_kind kind, size_t size,
                      void (*finalize)(RuetObject *obj));
/* Counts @size more bytes of host memory to @obj, until it is freed. */
bool ruet_object_charge(RuetObject *obj, uint64_t size);
void ruet_object_refund(RuetObject *obj, uint64_t size);
/* Gives @obj the next free handle, or @handle, and its number. */
void ruet_object_publish(RuetObject *obj);
void ruet_object_publish_at(RuetObject *obj, uint32_t handle);
/* Ends a constructor: publishes @obj if @status is RUET_OK, else frees it. */
RuetStatus ruet_object_finish(RuetObject *obj, RuetStatus status,
                              RuetObject **made);
/* Does it all at once, where ruet_object_destroy() goes step by step. */
void ruet_object_free(RuetObject *obj);
/* Refuses an object that has users.  May return RUET_PAUSED. */
RuetStatus ruet_object_destroy(RuetObject *obj);
/* The same without the check.  False if the budget is spent first. */
bool ruet_object_dismantle(RuetObject *obj);

/*
 * Every constructor has this form.  Its arguments are in host byte order and
 * name other objects by handle; a native command of the same name documents
 * them.  It checks first, then builds, and publishes last.
 *
 * This one is for a kind that starts zeroed and uses nothing.
 */
RuetStatus ruet_object_create_plain(RuetContext *ctx, const RuetKind *kind,
                                    RuetObject **made);
/* A context has no arguments: @args is NULL. */
RuetStatus ruet_context_create(RuetContext *root, const void *args,
                               RuetObject **made);

/* The object of any kind that has @handle, or NULL. */
RuetObject *ruet_object_at(RuetCore *core, uint32_t handle);
/* The same for one kind, in whatever context. */
void *ruet_object_find(RuetCore *core, uint32_t handle, enum ruet_kind kind);
/* For the guest: checks the owner too, and logs a miss. */
void *ruet_object_lookup(RuetContext *ctx, uint32_t handle,
                         enum ruet_kind kind);

/* Notes a use of an object, which then refuses destruction.  NULL is fine. */
static inline void *ruet_object_get(void *obj)
{
    if (obj) {
        ((RuetObject *)obj)->users++;
    }
    return obj;
}

/* Looks up a handle from the guest, and notes a use of the object. */
static inline void *ruet_object_use(RuetContext *ctx, uint32_t handle,
                                    enum ruet_kind kind)
{
    return ruet_object_get(ruet_object_lookup(ctx, handle, kind));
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

#endif
