/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Saved state: device memory, page lists, regions and windows */
#include "qemu/osdep.h"
#include "../core/mw.h"
#include "../uet/uet.h"
#include "visit.h"

#define BLOCKS      64
#define BLOCK_BYTES (RUET_DEVICE_MEMORY_SIZE / BLOCKS)

/* Small enough to go whole, so that nothing has to track what is written. */
void ruet_visit_device_memory(RuetStream *s)
{
    uint8_t *memory = s->core->config.device_memory;
    uint64_t blocks = 0;

    ruet_stream_subject(s, "device memory", 0);
    for (size_t i = 0; memory && !s->loading && i < BLOCKS; i++) {
        if (!buffer_is_zero(memory + i * BLOCK_BYTES, BLOCK_BYTES)) {
            blocks |= BIT_ULL(i);
        }
    }
    VISIT_RANGE(s, 64, blocks, 0, memory ? UINT64_MAX : 0);
    for (size_t i = 0; i < BLOCKS; i++) {
        if (blocks & BIT_ULL(i)) {
            ruet_visit_bytes(s, memory + i * BLOCK_BYTES, BLOCK_BYTES);
        }
    }
}

/* A list stays in the stream, where the command that needs it reads it. */
void ruet_visit_pages(RuetStream *s, struct ruet_pages *desc,
                      const RuetPages *pages, uint64_t size)
{
    uint32_t count = 0;

    if (pages) {
        count = DIV_ROUND_UP(size, BIT_ULL(pages->shift));
        desc->addr = cpu_to_le64(pages->base);
        desc->page_shift = pages->shift;
        desc->layout = pages->layout == RUET_PAGES_DIRECTORY ? RUET_PAGES_LIST :
                                                               pages->layout;
    }
    VISIT_BYTES(s, desc->layout);
    VISIT_BYTES(s, desc->page_shift);
    desc->count = cpu_to_le32(VISIT(s, 32, count));
    ruet_stream_require(s, desc->layout != RUET_PAGES_DIRECTORY,
                        "pages are stored as a list, never as a directory");

    if (desc->layout != RUET_PAGES_LIST) {
        VISIT_BYTES(s, desc->addr);
    } else if (pages) {
        for (uint32_t i = 0; i < count; i++) {
            VISIT(s, 64, pages->list[i]);
        }
    } else {
        desc->addr = cpu_to_le64(ruet_stream_skip(s, count * sizeof(uint64_t)));
    }
}

static void visit_translation(RuetStream *s, struct ruet_cmd_create_mr *cmd,
                              const RuetMr *mr, bool derived)
{
    if (mr) {
        cmd->iova = cpu_to_le64(mr->given_iova);
        cmd->length = cpu_to_le64(mr->length);
        cmd->offset = cpu_to_le32(mr->offset);
    }
    VISIT_BYTES(s, cmd->iova);
    VISIT_BYTES(s, cmd->length);
    if (!derived) {
        VISIT_BYTES(s, cmd->offset);
        ruet_visit_pages(s, &cmd->pages, mr ? &mr->pages : NULL,
                         mr ? mr->offset + mr->length : 0);
    }
}

/* Repeats a bind or registration for a QP that may be long gone. */
static void repeat_request(RuetStream *s, RuetPd *pd, uint32_t qp_handle,
                           const RuetSend *send)
{
    RuetQp qp = { .obj = { .core = s->core, .owner = s->owner }, .pd = pd };

    qp.obj.kind = RUET_KIND_QP;
    qp.obj.handle = qp_handle;
    if (ruet_stream_restoring(s) && ruet_key_request(&qp, send)) {
        ruet_stream_refused(s);
    }
}

static void visit_registration(RuetStream *s, RuetMr *mr)
{
    struct ruet_cmd_create_mr cmd = { 0 };
    RuetSend send = { .opcode = RUET_OP_REGISTER_MR };
    bool registered = mr->valid;

    if (!VISIT_BOOL(s, registered)) {
        return;
    }
    visit_translation(s, &cmd, s->loading ? NULL : mr, false);
    send.pages = cmd.pages;
    send.remote_addr = le64_to_cpu(cmd.iova);
    send.remote_key = mr->key;
    send.region.length = le64_to_cpu(cmd.length);
    send.region.offset = le32_to_cpu(cmd.offset);
    send.region.access = mr->access;
    repeat_request(s, mr->pd, 0, &send);
}

/* A key is the object's handle, and the tag that the card draws next. */
static uint8_t visit_tag(RuetStream *s, uint32_t key)
{
    uint8_t tag = key;

    VISIT(s, 8, tag);
    if (s->loading) {
        s->core->objects.next_key_tag = tag;
    }
    return tag;
}

void ruet_visit_mr(RuetStream *s, void *object)
{
    struct ruet_cmd_create_uet_mr cmd = { 0 };
    RuetMr *mr = object;
    uint8_t tag = visit_tag(s, mr ? mr->key : 0);
    bool uet = mr && mr->uet.key;

    if (mr) {
        cmd.mr.access = cpu_to_le32(mr->access);
        cmd.mr.flags = cpu_to_le32(mr->flags);
        cmd.mr.pages.count = cpu_to_le32(mr->pages.capacity);
        cmd.key = cpu_to_le64(mr->uet.chosen ? mr->uet.key : 0);
    }
    cmd.mr.pd = ruet_visit_handle(s, mr ? mr->pd : NULL);
    VISIT_BYTES(s, cmd.mr.access);
    VISIT_BYTES(s, cmd.mr.flags);
    if (VISIT_BOOL(s, uet)) {
        VISIT_BYTES(s, cmd.key);
        cmd.job_key = ruet_visit_handle(s, mr ? mr->uet.job_key : NULL);
        cmd.parent = ruet_visit_handle(s, mr ? mr->parent : NULL);
    }
    if (!cmd.mr.flags) {
        visit_translation(s, &cmd.mr, mr, cmd.parent);
    } else if (le32_to_cpu(cmd.mr.flags) == RUET_MR_FAST) {
        VISIT_BYTES(s, cmd.mr.pages.count);
    }

    mr = uet ? ruet_stream_create(s, mr, uet_create_mr, &cmd) :
               ruet_stream_create(s, mr, ruet_create_mr, &cmd.mr);
    if (mr &&
        ruet_stream_require(s, (uint8_t)mr->key == tag, "its key is taken") &&
        mr->flags == RUET_MR_FAST) {
        visit_registration(s, mr);
    }
}

static void visit_binding(RuetStream *s, RuetMw *mw)
{
    RuetMr *mr = ruet_visit_object(s, mw->mr, RUET_KIND_MR, true);
    RuetSend send = { .opcode = RUET_OP_BIND_MW, .remote_key = mw->key };
    uint64_t offset = mw->offset;
    uint32_t qp = mw->qp;

    if (!mr) {
        return;
    }
    send.region.length = mw->length;
    send.region.access = mw->access;
    VISIT(s, 32, qp);
    VISIT(s, 32, send.region.access);
    VISIT(s, 64, offset);
    VISIT_RANGE(s, 64, send.region.length, 1, UINT64_MAX);
    send.region.mr_key = mr->key;
    send.remote_addr = mr->iova + offset;
    repeat_request(s, mw->pd, qp, &send);
}

void ruet_visit_mw(RuetStream *s, void *object)
{
    RuetMw *mw = object;
    struct ruet_cmd_create_mw cmd = { .type = cpu_to_le32(mw ? mw->type : 0) };

    visit_tag(s, mw ? mw->key : 0);
    cmd.pd = ruet_visit_handle(s, mw ? mw->pd : NULL);
    VISIT_BYTES(s, cmd.type);
    mw = ruet_stream_create(s, mw, ruet_create_mw, &cmd);
    if (mw) {
        visit_binding(s, mw);
    }
}
