/* SPDX-License-Identifier: GPL-2.0-or-later */
/* GIDs, paths and address handles: their saved state and reports */
#include "qemu/osdep.h"
#include "address.h"
#include "describe.h"
#include "memory.h"
#include "stream.h"

#define MAX_PRIORITY 7

/* As the driver gave it.  The card only hands it back. */
void ruet_visit_address(RuetStream *s, RuetAddress *address)
{
    VISIT_BYTES(s, address->dgid);
    VISIT_BYTES(s, address->dmac);
    VISIT(s, 8, address->port);
    VISIT(s, 8, address->sgid_index);
    VISIT(s, 32, address->flow_label);
    VISIT(s, 8, address->hop_limit);
    VISIT(s, 8, address->traffic_class);
    VISIT(s, 8, address->sl);
}

/* A path outlives its GID, so no command could make it again. */
void ruet_visit_path(RuetStream *s, RuetPath *path)
{
    path->port = ruet_visit_port(s, path->port, false);
    VISIT_BYTES(s, path->local.gid);
    VISIT_BYTES(s, path->local.mac);
    VISIT_BYTES(s, path->remote.gid);
    VISIT_BYTES(s, path->remote.mac);
    VISIT_RANGE(s, 32, path->flow_label, 0, RUET_MAX_FLOW_LABEL);
    VISIT(s, 16, path->vlan);
    ruet_stream_require(
        s, path->vlan <= RUET_VLAN_ID_MASK || path->vlan == RUET_NO_VLAN,
        "the VLAN id has more than 12 bits");
    VISIT_RANGE(s, 8, path->priority, 0, MAX_PRIORITY);
    VISIT(s, 8, path->hop_limit);
    VISIT(s, 8, path->traffic_class);
    VISIT_BOOL(s, path->ipv4);
    if (s->core->interface->split_addresses) {
        VISIT_RANGE(s, 8, path->roce_v1, 0, !path->ipv4);
        VISIT(s, 16, path->src_port);
    }
}

static void gid_visit(RuetStream *s, void *object)
{
    RuetGidArgs args = { 0 };
    RuetGid *gid = object;

    if (gid) {
        args = (RuetGidArgs){ gid->endpoint, gid->vlan, gid->port->number,
                              gid->index, gid->roce_v1 };
    }
    VISIT_BYTES(s, args.endpoint.gid);
    VISIT_BYTES(s, args.endpoint.mac);
    VISIT(s, 16, args.vlan);
    VISIT(s, 8, args.port);
    VISIT(s, 8, args.index);
    if (s->core->interface->split_addresses) {
        VISIT_BOOL(s, args.roce_v1);
    }
    RUET_STREAM_CREATE(s, gid, ruet_gid_create, &args);
}

static void gid_describe(Visitor *v, RuetObject *obj)
{
    RuetGid *gid = container_of(obj, RuetGid, obj);

    ruet_put_number(v, "port", gid->port->number);
    ruet_put_number(v, "index", gid->index);
    ruet_put_gid(v, "address", gid->endpoint.gid);
    if (obj->core->interface->split_addresses) {
        ruet_put_number(v, "roce-version", gid->roce_v1 ? 1 : 2);
        return;
    }
    ruet_put_mac(v, "mac", gid->endpoint.mac);
    if (gid->vlan != RUET_NO_VLAN) {
        ruet_put_number(v, "vlan", gid->vlan);
    }
}

const RuetKind ruet_gid_kind = {
    .id = RUET_KIND_GID,
    .name = "GID",
    .order = 30,
    .root_only = true,
    .limit = RUET_MAX_PORTS * RUET_GIDS_PER_PORT,
    .visit = gid_visit,
    .report = { "gids", "GID table entries", gid_describe },
};

static size_t ah_max_size(const RuetCore *core)
{
    return core->extension ? core->extension->ah_size : sizeof(RuetAh);
}

static void ah_visit(RuetStream *s, void *object)
{
    RuetAh *ah = object;
    RuetPd *pd = ruet_visit_object(s, ah ? ah->pd : NULL, RUET_KIND_PD, false);
    bool extended = ah && !ah->path.port;

    VISIT_RANGE(s, 8, extended, 0, !!s->core->extension);
    if (!ruet_stream_require(s, pd && pd->obj.owner == s->owner,
                             "the PD is another context's")) {
        return;
    }
    if (!ah) {
        ah = ruet_ah_new(pd, extended ? ah_max_size(s->core) : sizeof(RuetAh));
        if (!ah) {
            ruet_stream_refused(s);
            return;
        }
        ruet_object_publish(&ah->obj);
    }
    if (extended) {
        s->core->extension->visit_ah(s, ah);
    } else {
        ruet_visit_path(s, &ah->path);
    }
}

static void ah_describe(Visitor *v, RuetObject *obj)
{
    RuetAh *ah = container_of(obj, RuetAh, obj);
    const RuetPath *path = &ah->path;

    ruet_put_handle(v, "pd", ah->pd);
    if (path->port) {
        ruet_put_string(v, "type", "roce");
    } else {
        path = obj->core->extension->describe_ah(v, ah);
    }
    ruet_put_number(v, "port", path->port->number);
    ruet_put_path(v, path);
}

const RuetKind ruet_ah_kind = {
    .id = RUET_KIND_AH,
    .name = "AH",
    .order = 180,
    .limit = 524288,
    .reserve = RUET_RESERVED_OBJECTS,
    .get_size = ah_max_size,
    .visit = ah_visit,
    .report = { "ahs", "Address handles", ah_describe },
};
