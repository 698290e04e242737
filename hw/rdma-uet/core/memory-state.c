/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Device memory, page lists, PDs and regions: their saved state and reports */
#include "qemu/osdep.h"
#include "describe.h"
#include "mw.h"
#include "qp.h"
#include "stream.h"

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

/* A list stays in the stream, where the constructor that needs it reads it. */
void ruet_visit_pages(RuetStream *s, RuetPagesDesc *desc,
                      const RuetPages *pages, uint64_t size)
{
    uint32_t count = 0;

    if (pages) {
        count = DIV_ROUND_UP(size, BIT_ULL(pages->shift));
        desc->addr = pages->base;
        desc->page_shift = pages->shift;
        desc->layout = pages->layout == RUET_PAGES_DIRECTORY ? RUET_PAGES_LIST :
                                                               pages->layout;
    }
    VISIT(s, 8, desc->layout);
    VISIT(s, 8, desc->page_shift);
    desc->count = VISIT(s, 32, count);
    ruet_stream_require(s, desc->layout != RUET_PAGES_DIRECTORY,
                        "pages are stored as a list, never as a directory");

    if (desc->layout != RUET_PAGES_LIST) {
        VISIT(s, 64, desc->addr);
    } else if (pages) {
        for (uint32_t i = 0; i < count; i++) {
            VISIT(s, 64, pages->list[i]);
        }
    } else {
        desc->stored = s->input + ruet_stream_skip(s, count * sizeof(uint64_t));
    }
}

void ruet_visit_translation(RuetStream *s, RuetMrArgs *args, const RuetMr *mr,
                            bool derived)
{
    if (mr) {
        args->iova = mr->given_iova;
        args->length = mr->length;
        args->offset = mr->offset;
    }
    VISIT(s, 64, args->iova);
    VISIT(s, 64, args->length);
    if (!derived) {
        VISIT(s, 32, args->offset);
        ruet_visit_pages(s, &args->pages, mr ? &mr->pages : NULL,
                         mr ? mr->offset + mr->length : 0);
    }
}

void ruet_stream_key_request(RuetStream *s, RuetPd *pd, uint32_t qp_number,
                             const RuetSend *send)
{
    RuetQp qp = { .obj = { .core = s->core, .owner = s->owner }, .pd = pd };

    qp.obj.kind = RUET_KIND_QP;
    qp.obj.number = qp_number;
    if (ruet_stream_restoring(s) && ruet_key_request(&qp, send)) {
        ruet_stream_refused(s);
    }
}

static void mr_visit_registration(RuetStream *s, RuetMr *mr)
{
    RuetMrArgs args = { 0 };
    RuetSend send = { .opcode = RUET_OP_REGISTER_MR };
    bool registered = mr->valid;

    if (!VISIT_BOOL(s, registered)) {
        return;
    }
    ruet_visit_translation(s, &args, s->loading ? NULL : mr, false);
    send.pages = args.pages;
    send.remote_addr = args.iova;
    send.remote_key = mr->key;
    send.region.length = args.length;
    send.region.offset = args.offset;
    send.region.access = mr->access;
    ruet_stream_key_request(s, mr->pd, 0, &send);
}

uint8_t ruet_visit_key_tag(RuetStream *s, uint32_t key)
{
    uint8_t tag = key;

    VISIT(s, 8, tag);
    if (s->loading) {
        s->core->objects.next_key_tag = tag;
    }
    return tag;
}

static void mr_visit(RuetStream *s, void *object)
{
    const RuetExtension *extension = s->core->extension;
    RuetMrArgs args = { 0 };
    RuetMr *mr = object;
    uint8_t tag = ruet_visit_key_tag(s, mr ? mr->key : 0);
    bool extended = mr && mr->extended;

    if (mr) {
        args.access = mr->access;
        args.flags = mr->flags;
        args.pages.count = mr->pages.capacity;
    }
    args.pd = ruet_visit_handle(s, mr ? mr->pd : NULL);
    VISIT(s, 32, args.access);
    VISIT(s, 32, args.flags);
    if (VISIT_RANGE(s, 8, extended, 0, !!extension) && extension) {
        mr = extension->visit_mr(s, mr, &args);
    } else {
        if (!args.flags) {
            ruet_visit_translation(s, &args, mr, false);
        } else if (args.flags == RUET_MR_FAST) {
            VISIT(s, 32, args.pages.count);
        }
        mr = RUET_STREAM_CREATE(s, mr, ruet_mr_create, &args);
    }
    if (mr &&
        ruet_stream_require(s, (uint8_t)mr->key == tag, "its key is taken") &&
        mr->flags == RUET_MR_FAST) {
        mr_visit_registration(s, mr);
    }
}

static const char *mr_type(const RuetMr *mr)
{
    return mr->flags & RUET_MR_PHYSICAL          ? "physical" :
           mr->flags & RUET_MR_FAST              ? "fast" :
           mr->parent                            ? "derived" :
           mr->pages.layout == RUET_PAGES_DEVICE ? "device" :
                                                   "plain";
}

static void mr_describe(Visitor *v, RuetObject *obj)
{
    RuetMr *mr = container_of(obj, RuetMr, obj);

    ruet_put_handle(v, "pd", mr->pd);
    ruet_put_string(v, "type", mr_type(mr));
    ruet_put_bool(v, "valid", mr->valid);
    ruet_put_number(v, "key", mr->key);
    ruet_put_number(v, "iova", mr->iova);
    ruet_put_number(v, "length", mr->length);
    ruet_put_access(v, mr->access);
    ruet_put_handle(v, "parent", mr->parent);
    if (obj->core->extension) {
        obj->core->extension->describe_mr(v, mr);
    }
}

const RuetKind ruet_pd_kind = {
    .id = RUET_KIND_PD,
    .name = "PD",
    .order = 70,
    .limit = 32768,
    .reserve = RUET_RESERVED_OBJECTS,
    .size = sizeof(RuetPd),
    .visit = ruet_visit_plain,
    .report = { "pds", "Protection domains" },
};

const RuetKind ruet_mr_kind = {
    .id = RUET_KIND_MR,
    .name = "MR",
    .order = 90,
    .limit = 1048576,
    .reserve = RUET_RESERVED_OBJECTS,
    .get_size = ruet_mr_size,
    .visit = mr_visit,
    .report = { "mrs", "Memory regions", mr_describe },
};
