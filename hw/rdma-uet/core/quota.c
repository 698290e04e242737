/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How many objects and how much host memory a guest may have */
#include "qemu/osdep.h"
#include "cq.h"
#include "device.h"
#include "mw.h"
#include "quota.h"
#include "rss.h"
#include "stats.h"
#include "../uet/job.h"

/* It holds the netdevs' queues twice over, and full GID tables. */
#define RESERVED_MEMORY (2 * MiB)
/* The page lists of an object with small rings, or of a small region. */
#define SMALL_LISTS (4 * sizeof(uint64_t))

typedef struct RuetKindQuota {
    uint32_t limit; /* without the reserve */
    uint32_t reserve;
    size_t size;
} RuetKindQuota;

/*
 * The counts that verbs report are no lower than a ConnectX-3's.  Together the
 * limits are well under the number of handles.
 */
static const RuetKindQuota quotas[RUET_KIND_COUNT] = {
    [RUET_KIND_EQ] = { RUET_MSIX_VECTORS },
    [RUET_KIND_GID] = { RUET_MAX_PORTS * RUET_GIDS_PER_PORT },
    [RUET_KIND_PD] = { 32768, RUET_RESERVED_OBJECTS, sizeof(RuetPd) },
    [RUET_KIND_MR] = { 524288, RUET_RESERVED_OBJECTS, sizeof(RuetMr) },
    [RUET_KIND_CQ] = { 65536, RUET_RESERVED_OBJECTS, sizeof(RuetCq) },
    [RUET_KIND_AH] = { 524288, RUET_RESERVED_OBJECTS, sizeof(UetAh) },
    [RUET_KIND_QP] = { 131072, RUET_RESERVED_OBJECTS },
    [RUET_KIND_STAT_SET] = { 1024, 0, sizeof(RuetStatSet) },
    [RUET_KIND_WQ] = { 131072, RUET_RESERVED_OBJECTS, sizeof(RuetWq) },
    [RUET_KIND_RSS_TABLE] = { 131072, RUET_RESERVED_OBJECTS,
                              sizeof(RuetRssTable) },
    [RUET_KIND_FLOW] = { 8192, RUET_RESERVED_OBJECTS,
                         sizeof(RuetFlow) + RUET_FLOW_INDEX_BYTES },
    [RUET_KIND_COUNTERS] = { 8192, 0, sizeof(RuetCounters) },
    [RUET_KIND_MW] = { 524288, 0, sizeof(RuetMw) },
    [RUET_KIND_SRQ] = { 65536, 0, sizeof(RuetSrq) },
    [RUET_KIND_XRCD] = { 65536, 0, sizeof(RuetXrcd) },
    [RUET_KIND_JOB] = { 1024, 0, sizeof(UetJob) },
    [RUET_KIND_JOB_KEY] = { 8192, 0, sizeof(UetJobKey) },
};

uint32_t ruet_object_limit(const RuetCore *core, enum ruet_kind kind)
{
    if (kind == RUET_KIND_CONTEXT) {
        return core->objects.usable_pages - 1;
    }
    return quotas[kind].limit + quotas[kind].reserve;
}

static uint64_t quota_reserved_memory(const RuetCore *core)
{
    return MIN(RESERVED_MEMORY, core->config.max_host_memory / 4);
}

uint32_t ruet_quota_advertised(const RuetCore *core, enum ruet_kind kind)
{
    size_t size = kind == RUET_KIND_QP ? ruet_qp_max_size() : quotas[kind].size;
    /* The driver's objects take up to one reserve before a program starts. */
    uint64_t room =
        core->config.max_host_memory - 2 * quota_reserved_memory(core);

    if (!size) {
        return ruet_object_limit(core, kind);
    }
    return MIN(quotas[kind].limit, room / (size + SMALL_LISTS)) +
           quotas[kind].reserve;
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
    uint32_t reserve = quotas[kind].reserve;

    if (count >= limit) {
        return ruet_refuse(core, false, "%s: all %u are in use",
                           ruet_kind_name(kind), count);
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
            ruet_kind_name(kind), count);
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
                           ruet_kind_name(kind), size);
    }
    return true;
}
