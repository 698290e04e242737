/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Saved state: UET jobs, their keys, and addresses */
#include "qemu/osdep.h"
#include "../uet/uet.h"
#include "visit.h"

void uet_visit_route(RuetStream *s, UetRoute *route)
{
    ruet_visit_path(s, &route->path);
    VISIT_RANGE(s, 8, route->encapsulation, RUET_UET_UDP, RUET_UET_IP);
}

void uet_visit_address(RuetStream *s, UetAddress *address)
{
    uet_visit_route(s, &address->route);
    VISIT(s, 32, address->qpn);
    ruet_stream_require(s, !(address->qpn & RUET_RU_RESERVED),
                        "an address has a QP number with reserved bits");
}

static bool is_filled(const UetJob *job, uint32_t index)
{
    return job->table[index].address.route.path.port;
}

static void visit_entry(RuetStream *s, UetJob *job, UetJobEntry *entry)
{
    const UetAddress *address = &entry->address;

    uet_visit_address(s, &entry->address);
    ruet_stream_require(s, address->route.path.port == job->port,
                        "an address is on another port");
    ruet_visit_address(s, &entry->given.address);
    entry->given.qpn = cpu_to_le32(address->qpn);
    entry->given.encapsulation = address->route.encapsulation;
}

static void visit_table(RuetStream *s, UetJob *job)
{
    uint32_t filled = 0, index = 0;

    for (uint32_t i = 0; !s->loading && i < job->size; i++) {
        filled += is_filled(job, i);
    }
    VISIT_RANGE(s, 32, filled, 0, job->size);
    for (; filled && ruet_stream_ok(s); filled--) {
        while (!s->loading && !is_filled(job, index)) {
            index++;
        }
        VISIT_RANGE(s, 32, index, 0, job->size - 1);
        visit_entry(s, job, &job->table[index++]);
    }
}

void uet_visit_job(RuetStream *s, void *object)
{
    struct ruet_cmd_create_job cmd = { 0 };
    UetJob *job = object;

    if (job) {
        cmd.id = cpu_to_le32(job->id);
        cmd.addresses = cpu_to_le32(job->size);
        cmd.port = job->port->number;
    }
    VISIT_BYTES(s, cmd.id);
    VISIT_BYTES(s, cmd.addresses);
    VISIT_BYTES(s, cmd.port);
    job = ruet_stream_create(s, job, uet_create_job, &cmd);
    if (job) {
        visit_table(s, job);
        ruet_visit_stats(s, job->stats);
    }
}

void uet_visit_job_key(RuetStream *s, void *object)
{
    struct ruet_cmd_create_job_key cmd = { 0 };
    UetJobKey *key = object;

    cmd.pd = ruet_visit_handle(s, key ? key->pd : NULL);
    cmd.job = ruet_visit_handle(s, key ? key->job : NULL);
    ruet_stream_create(s, key, uet_create_job_key, &cmd);
}
