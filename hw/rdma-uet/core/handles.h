/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The table that finds an object by its handle */
#ifndef HW_RDMA_UET_HANDLES_H
#define HW_RDMA_UET_HANDLES_H

#include "typedefs.h"

#define RUET_FIRST_HANDLE 2 /* QP numbers 0 and 1 are InfiniBand's */
#define RUET_HANDLES      (1 << 22)

/* The handles from RUET_FIRST_WQ to before RUET_END_WQ are for WQ ranges. */
#define RUET_WQ_RANGES 8192
#define RUET_FIRST_WQ  (1 << 19)
#define RUET_END_WQ    (RUET_FIRST_WQ + RUET_WQ_RANGES * RUET_WQ_RANGE)

#define RUET_LEAF_HANDLES 512

/* A leaf exists only while it has objects, so an idle card stays small. */
typedef struct RuetHandleLeaf {
    unsigned used;
    RuetObject *objects[RUET_LEAF_HANDLES];
} RuetHandleLeaf;

typedef struct RuetHandles {
    RuetHandleLeaf *leaves[RUET_HANDLES / RUET_LEAF_HANDLES];
} RuetHandles;

/* Takes any number, and returns NULL if no object has it. */
static inline RuetObject *ruet_handles_find(const RuetHandles *handles,
                                            uint32_t handle)
{
    const RuetHandleLeaf *leaf =
        handle < RUET_HANDLES ? handles->leaves[handle / RUET_LEAF_HANDLES] :
                                NULL;

    return leaf ? leaf->objects[handle % RUET_LEAF_HANDLES] : NULL;
}

/* Whether an object other than a WQ can have @handle. */
static inline bool ruet_handle_is_ordinary(uint32_t handle)
{
    return (handle >= RUET_FIRST_HANDLE && handle < RUET_FIRST_WQ) ||
           (handle >= RUET_END_WQ && handle < RUET_HANDLES);
}

void ruet_handles_add(RuetHandles *handles, uint32_t handle, RuetObject *obj);
void ruet_handles_remove(RuetHandles *handles, uint32_t handle);
/* The ordinary handle that follows @handle in the cycle. */
uint32_t ruet_handle_after(uint32_t handle);
/* The first free ordinary handle from @handle on.  There must be one. */
uint32_t ruet_handles_next_free(const RuetHandles *handles, uint32_t handle);

#endif
