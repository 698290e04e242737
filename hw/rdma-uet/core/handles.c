/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The table that finds an object by its handle */
#include "qemu/osdep.h"
#include "handles.h"

void ruet_handles_add(RuetHandles *handles, uint32_t handle, RuetObject *obj)
{
    RuetHandleLeaf **leaf = &handles->leaves[handle / RUET_LEAF_HANDLES];

    if (!*leaf) {
        *leaf = g_new0(RuetHandleLeaf, 1);
    }
    (*leaf)->objects[handle % RUET_LEAF_HANDLES] = obj;
    (*leaf)->used++;
}

void ruet_handles_remove(RuetHandles *handles, uint32_t handle)
{
    RuetHandleLeaf **leaf = &handles->leaves[handle / RUET_LEAF_HANDLES];

    (*leaf)->objects[handle % RUET_LEAF_HANDLES] = NULL;
    if (!--(*leaf)->used) {
        g_clear_pointer(leaf, g_free);
    }
}

uint32_t ruet_handle_after(uint32_t handle)
{
    switch (handle + 1) {
    case RUET_FIRST_WQ:
        return RUET_END_WQ;
    case RUET_HANDLES:
        return RUET_FIRST_HANDLE;
    default:
        return handle + 1;
    }
}

/* Skipping the full leaves keeps this to a few thousand steps at most. */
uint32_t ruet_handles_next_free(const RuetHandles *handles, uint32_t handle)
{
    while (ruet_handles_find(handles, handle)) {
        if (handles->leaves[handle / RUET_LEAF_HANDLES]->used ==
            RUET_LEAF_HANDLES) {
            handle |= RUET_LEAF_HANDLES - 1;
        }
        handle = ruet_handle_after(handle);
    }
    return handle;
}
