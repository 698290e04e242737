/* SPDX-License-Identifier: GPL-2.0-or-later */
/* UET jobs, their keys, and addresses: their saved state and reports */
#include "qemu/osdep.h"
#include "state.h"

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

static bool job_is_filled(const UetJob *job, uint32_t index)
{
    return job->table[index].address.route.path.port;
}

static void job_visit_entry(RuetStream *s, UetJob *job, UetJobEntry *entry)
{
    const UetAddress *address = &entry->address;

    uet_visit_address(s, &entry->address);
    ruet_stream_require(s, address->route.path.port == job->port,
                        "an address is on another port");
    ruet_visit_address(s, &entry->given.address);
    entry->given.qpn = address->qpn;
    entry->given.encapsulation = address->route.encapsulation;
}

static void job_visit_table(RuetStream *s, UetJob *job)
{
    uint32_t filled = 0, index = 0;

    for (uint32_t i = 0; !s->loading && i < job->size; i++) {
        filled += job_is_filled(job, i);
    }
    VISIT_RANGE(s, 32, filled, 0, job->size);
    for (; filled && ruet_stream_ok(s); filled--) {
        while (!s->loading && !job_is_filled(job, index)) {
            index++;
        }
        VISIT_RANGE(s, 32, index, 0, job->size - 1);
        job_visit_entry(s, job, &job->table[index++]);
    }
}

static void job_visit(RuetStream *s, void *object)
{
    UetJobArgs args = { 0 };
    UetJob *job = object;

    if (job) {
        args.id = job->id;
        args.addresses = job->size;
        args.port = job->port->number;
    }
    VISIT(s, 32, args.id);
    VISIT(s, 32, args.addresses);
    VISIT(s, 8, args.port);
    job = RUET_STREAM_CREATE(s, job, uet_job_create, &args);
    if (job) {
        job_visit_table(s, job);
        ruet_visit_stats(s, job->stats);
    }
}

static void job_describe(Visitor *v, RuetObject *obj)
{
    UetJob *job = container_of(obj, UetJob, obj);
    uint32_t filled = 0;

    for (uint32_t i = 0; i < job->size; i++) {
        filled += job->table[i].address.route.path.port != NULL;
    }
    ruet_put_number(v, "job", job->id);
    ruet_put_number(v, "port", job->port->number);
    ruet_put_number(v, "table-size", job->size);
    ruet_put_number(v, "addresses", filled);
    ruet_put_counters(v, job->stats, false);
}

const RuetKind uet_job_kind = {
    .id = RUET_KIND_JOB,
    .name = "job",
    .order = 50,
    .root_only = true,
    .limit = 1024,
    .size = sizeof(UetJob),
    .visit = job_visit,
    .report = { "jobs", "UET jobs", job_describe },
};

static void job_key_visit(RuetStream *s, void *object)
{
    UetJobKeyArgs args = { 0 };
    UetJobKey *key = object;

    args.pd = ruet_visit_handle(s, key ? key->pd : NULL);
    args.job = ruet_visit_handle(s, key ? key->job : NULL);
    RUET_STREAM_CREATE(s, key, uet_job_key_create, &args);
}

static void job_key_describe(Visitor *v, RuetObject *obj)
{
    UetJobKey *key = container_of(obj, UetJobKey, obj);

    ruet_put_handle(v, "pd", key->pd);
    ruet_put_number(v, "job", key->job->id);
}

const RuetKind uet_job_key_kind = {
    .id = RUET_KIND_JOB_KEY,
    .name = "job key",
    .order = 80,
    .limit = 8192,
    .size = sizeof(UetJobKey),
    .visit = job_key_visit,
    .report = { "job-keys", "UET job keys", job_key_describe },
};

void uet_visit_ah(RuetStream *s, RuetAh *ah)
{
    uet_visit_address(s, &container_of(ah, UetAh, ah)->address);
}

const RuetPath *uet_describe_ah(Visitor *v, RuetAh *ah)
{
    const UetAddress *address = &container_of(ah, UetAh, ah)->address;

    ruet_put_string(v, "type", "uet");
    ruet_put_number(v, "remote-qp", address->qpn);
    return &address->route.path;
}
