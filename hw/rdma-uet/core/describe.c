/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The pieces that several reports share */
#include "qemu/osdep.h"
#include "describe.h"
#include "stats.h"

void ruet_put_mac(Visitor *v, const char *name, const uint8_t *mac)
{
    g_autofree char *text =
        g_strdup_printf("%02x:%02x:%02x:%02x:%02x:%02x", mac[0], mac[1], mac[2],
                        mac[3], mac[4], mac[5]);

    ruet_put_string(v, name, text);
}

void ruet_put_gid(Visitor *v, const char *name, const uint8_t *gid)
{
    char text[RUET_GID_TEXT];

    ruet_put_string(v, name, ruet_gid_text(gid, text));
}

void ruet_put_access(Visitor *v, uint32_t access)
{
    static const struct {
        uint32_t bit;
        const char *name;
    } rights[] = {
        { RUET_ACCESS_LOCAL_WRITE, "local-write" },
        { RUET_ACCESS_REMOTE_WRITE, "remote-write" },
        { RUET_ACCESS_REMOTE_READ, "remote-read" },
        { RUET_ACCESS_REMOTE_ATOMIC, "remote-atomic" },
        { RUET_ACCESS_MW_BIND, "mw-bind" },
        { RUET_ACCESS_ZERO_BASED, "zero-based" },
        { RUET_ACCESS_FLUSH_GLOBAL, "flush-global" },
        { RUET_ACCESS_FLUSH_PERSISTENT, "flush-persistent" },
    };

    ruet_begin_list(v, "access");
    for (unsigned i = 0; i < ARRAY_SIZE(rights); i++) {
        if (access & rights[i].bit) {
            ruet_put_string(v, NULL, rights[i].name);
        }
    }
    ruet_end_list(v);
}

void ruet_put_path(Visitor *v, const RuetPath *path)
{
    ruet_put_gid(v, "local", path->local.gid);
    ruet_put_gid(v, "remote", path->remote.gid);
    ruet_put_mac(v, "remote-mac", path->remote.mac);
    ruet_put_number(v, "traffic-class", path->traffic_class);
    if (path->roce_v1) {
        ruet_put_number(v, "roce-version", 1);
    }
    if (path->vlan != RUET_NO_VLAN) {
        ruet_put_number(v, "vlan", path->vlan);
    }
}

void ruet_put_timer(Visitor *v, const char *name, RuetCore *core,
                    const RuetTimer *timer)
{
    if (ruet_timer_pending(timer)) {
        ruet_put_number(v, name, MAX(timer->deadline - ruet_now(core), 0));
    }
}

void ruet_put_counters(Visitor *v, const uint64_t *values, bool all)
{
    ruet_begin_dict(v, "counters");
    for (unsigned stat = 0; stat < RUET_STAT_COUNT; stat++) {
        if (all || values[stat]) {
            ruet_put_number(v, ruet_stat_name(stat), values[stat]);
        }
    }
    ruet_end_dict(v);
}

bool ruet_begin_ring(Visitor *v, const char *name, const RuetRing *ring,
                     bool device_produces)
{
    uint32_t theirs;

    /*
     * The card reads the driver's index only when it has to, so its own copy
     * would hide work whose doorbell never rang.
     */
    if (!ring->owner->core->interface->peek_index(ring, &theirs)) {
        theirs = ring->driver_index;
    }
    ruet_begin_dict(v, name);
    ruet_put_number(v, "entries", ring->entries);
    ruet_put_number(v, "stride", ring->stride);
    ruet_put_number(v, device_produces ? "consumer" : "producer", theirs);
    ruet_put_number(v, device_produces ? "producer" : "consumer", ring->index);
    return theirs != ring->index;
}
