/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Saved state: the messages that are arriving on a PDC, and its reads */
#include "qemu/osdep.h"
#include "read.h"
#include "state.h"
#include "target.h"

void uet_visit_access(RuetStream *s, UetAccess *access)
{
    VISIT(s, 64, access->key);
    VISIT(s, 64, access->addr);
    VISIT(s, 32, access->length);
    VISIT(s, 32, access->job);
    VISIT(s, 32, access->qpn);
    VISIT(s, 16, access->message_id);
}

void uet_visit_fragments(RuetStream *s, RuetFragments *held)
{
    for (unsigned i = 0; i < RUET_SPLIT_WORDS; i++) {
        ruet_visit_fragment(s, &held->words[i]);
    }
    ruet_visit_fragment(s, &held->end);
}

static void target_restore_assembly(RuetStream *s, UetPdc *pdc,
                                    const UetAssembly *saved,
                                    const uint32_t *index)
{
    UetAssembly *message = uet_assembly_new(pdc, saved);
    UetReceive *receive;
    UetQp *qp;

    if (!ruet_stream_require(s, message, "too many messages are arriving") ||
        !index) {
        return;
    }
    qp = uet_qp_find(pdc->port, saved->access.job, saved->access.qpn);
    if (!ruet_stream_require(s, qp, "a message has a receive, but no QP")) {
        return;
    }
    receive = uet_stream_take_receive(s, qp, *index);
    if (receive) {
        uet_receive_assign(receive, &message->receive);
    }
}

static void target_visit_assembly(RuetStream *s, UetPdc *pdc,
                                  UetAssembly *message)
{
    bool has_receive = message->receive;
    uint32_t index = has_receive ? message->receive->index : 0;

    uet_visit_access(s, &message->access);
    VISIT(s, 8, message->opcode);
    VISIT(s, 32, message->initiator);
    VISIT(s, 64, message->bytes);
    VISIT(s, 32, message->expected);
    VISIT_RANGE(s, 8, message->code, UET_RC_OK, UET_MAX_CODE);
    VISIT_BOOL(s, message->has_immediate);
    VISIT(s, 64, message->immediate);
    VISIT_BOOL(s, message->claimed);
    if (s->version >= 2) {
        VISIT_BOOL(s, message->deferred);
    }
    uet_visit_fragments(s, &message->held);
    if (VISIT_RANGE(s, 8, has_receive, 0, message->claimed)) {
        VISIT(s, 32, index);
    }
    if (ruet_stream_restoring(s)) {
        target_restore_assembly(s, pdc, message, has_receive ? &index : NULL);
    }
}

static void target_visit_assemblies(RuetStream *s, UetPdc *pdc)
{
    g_autoptr(GPtrArray) newest_first = g_ptr_array_new();
    uint32_t count = pdc->assembly_count;
    UetAssembly *message;

    QLIST_FOREACH(message, &pdc->assemblies, link) {
        g_ptr_array_add(newest_first, message);
    }
    for (VISIT(s, 16, count); count && ruet_stream_ok(s); count--) {
        target_visit_assembly(s, pdc,
                              s->loading ? &(UetAssembly){ 0 } :
                                           newest_first->pdata[count - 1]);
    }
}

static void target_visit_read(RuetStream *s, UetRead *read)
{
    uet_visit_access(s, &read->access);
    VISIT_RANGE(s, 32, read->offset, 0, read->access.length);
    VISIT_RANGE(s, 32, read->length, 0, read->access.length - read->offset);
}

static void target_visit_reads(RuetStream *s, UetPdc *pdc)
{
    uint32_t count = pdc->reads.length;

    VISIT_RANGE(s, 16, count, 0, UET_MAX_READS);
    for (; count && ruet_stream_restoring(s); count--) {
        g_queue_push_tail(&pdc->reads, g_new0(UetRead, 1));
    }
    for (GList *item = pdc->reads.head; item; item = item->next) {
        target_visit_read(s, item->data);
    }
}

void uet_visit_target(RuetStream *s, UetPdc *pdc)
{
    UetGeneration *generation = &pdc->generation;

    target_visit_assemblies(s, pdc);
    if (s->version < 2) {
        return;
    }
    target_visit_reads(s, pdc);
    VISIT(s, 8, generation->number);
    QEMU_BUILD_BUG_ON(UET_NEED_RECEIVE != 1 || UET_NEED_CQE != 2 ||
                      UET_NEED_OFFER != 3);
    if (VISIT_RANGE(s, 8, generation->disabled_for, UET_NEED_NOTHING,
                    UET_NEED_OFFER)) {
        VISIT(s, 32, generation->job);
        VISIT(s, 32, generation->qpn);
    }
}
