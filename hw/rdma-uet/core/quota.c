/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How many objects and how much host memory a guest may have */
#include "qemu/osdep.h"
#include "device.h"

/* It holds the netdevs' queues twice over, and full GID tables. */
#define RESERVED_MEMORY (2 * MiB)
/* The page lists of an object with small rings, or of a small region. */
#define SMALL_LISTS (4 * sizeof(uint64_t))

uint32_t ruet_object_limit(const RuetCore *core, enum ruet_kind kind)
{
    if (kind == RUET_KIND_CONTEXT) {
        return MIN(core->objects.doorbell_pages, core->config.max_contexts) - 1;
    }
    return core->objects.kinds[kind]->limit +
           core->objects.kinds[kind]->reserve;
}

static uint64_t quota_reserved_memory(const RuetCore *core)
{
    return MIN(RESERVED_MEMORY, core->config.max_host_memory / 4);
}

uint32_t ruet_quota_advertised(const RuetCore *core, enum ruet_kind id)
{
    const RuetKind *kind = core->objects.kinds[id];
    size_t size = kind->get_size ? kind->get_size(core) : kind->size;
    /* The driver's objects take up to one reserve before a program starts. */
    uint64_t room =
        core->config.max_host_memory - 2 * quota_reserved_memory(core);

    if (!size) {
        return ruet_object_limit(core, id);
    }
    return MIN(kind->limit, room / (size + SMALL_LISTS)) + kind->reserve;
}

/*
 * Half of a reserve is for the objects that the driver has all the time, so
 * that processes can have the whole limit beside those.  The other half always
 * stays free, since a netdev makes new queues before it gives up the old ones.
 */
bool ruet_quota_has_object(RuetContext *ctx, enum ruet_kind kind)
{
    RuetCore *core = ctx->obj.core;
    const RuetObjectTable *table = &core->objects;
    uint32_t limit = ruet_object_limit(core, kind);
    uint32_t count = table->counts[kind];
    uint32_t reserve = table->kinds[kind]->reserve;

    if (count >= limit) {
        return ruet_refuse(core, false, "%s: all %u are in use",
                           ruet_kind_name(core, kind), count);
    }
    if (table->reserve_open) {
        return true;
    }
    if (count >= limit - reserve / 2 ||
        (!ruet_context_is_root(ctx) &&
         count - table->root_counts[kind] >= limit - reserve)) {
        return ruet_refuse(
            core, false,
            "%s: %u are in use, and the rest are the driver's reserve",
            ruet_kind_name(core, kind), count);
    }
    return true;
}

bool ruet_quota_has_memory(RuetCore *core, enum ruet_kind kind, uint64_t size)
{
    uint64_t room = core->config.max_host_memory - core->objects.host_memory;

    if (!core->objects.reserve_open) {
        room -= MIN(room, quota_reserved_memory(core));
    }
    if (size > room) {
        return ruet_refuse(core, false,
                           "%s: %" PRIu64 " more bytes pass max-host-memory",
                           ruet_kind_name(core, kind), size);
    }
    return true;
}
