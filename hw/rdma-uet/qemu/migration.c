/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A card's section of a migration stream or snapshot */
#include "qemu/osdep.h"
#include "qemu/error-report.h"
#include "qapi/error.h"
#include "hw/pci/msix.h"
#include "migration/qemu-file-types.h"
#include "migration/vmstate.h"
#include "hw/rdma-uet/core/state.h"
#include "pci.h"

/* More than PDCs, groups and last hops, which max-host-memory leaves out. */
#define UNCHARGED_SIZE (256 * MiB + RUET_MAX_PORTS * RUET_LINK_MAX_MEMORY)

static RdmaUetState *rdma_uet_of_field(void *core_field)
{
    return container_of((RuetCore **)core_field, RdmaUetState, core);
}

static int rdma_uet_report_error(RdmaUetState *s, Error *err)
{
    error_reportf_err(err,
                      "%s: ", DEVICE(s)->id ?: object_get_typename(OBJECT(s)));
    return -EINVAL;
}

static int rdma_uet_put_core(QEMUFile *f, void *pv, size_t size,
                             const VMStateField *field, JSONWriter *vmdesc)
{
    g_autoptr(GByteArray) stream = g_byte_array_new();
    RdmaUetState *s = rdma_uet_of_field(pv);
    Error *err = NULL;

    if (!ruet_core_save(s->core, stream)) {
        error_setg(&err, "the state is too large to save");
        return rdma_uet_report_error(s, err);
    }
    qemu_put_be32(f, stream->len);
    qemu_put_buffer(f, stream->data, stream->len);
    return 0;
}

/* Memory is taken as the bytes come, and never on the word of the length. */
static bool rdma_uet_read_stream(RdmaUetState *s, QEMUFile *f,
                                 GByteArray *stream, Error **errp)
{
    uint64_t memory = MIN(s->config.max_host_memory, RUET_STATE_MAX_SIZE);
    uint32_t length = qemu_get_be32(f);

    if (length > MIN(2 * memory + UNCHARGED_SIZE, RUET_STATE_MAX_SIZE)) {
        error_setg(errp, "a state of %u bytes passes max-host-memory", length);
        return false;
    }
    while (stream->len < length) {
        size_t start = stream->len, size = MIN(length - start, MiB);

        g_byte_array_set_size(stream, start + size);
        if (qemu_get_buffer(f, stream->data + start, size) != size) {
            error_setg(errp, "the state of %u bytes is cut short", length);
            return false;
        }
    }
    return true;
}

static int rdma_uet_get_core(QEMUFile *f, void *pv, size_t size,
                             const VMStateField *field)
{
    g_autoptr(GByteArray) stream = g_byte_array_new();
    RdmaUetState *s = rdma_uet_of_field(pv);
    Error *err = NULL;

    if (!rdma_uet_read_stream(s, f, stream, &err) ||
        !ruet_core_load(s->core, stream->data, stream->len, &err)) {
        ruet_core_reset(s->core);
        return rdma_uet_report_error(s, err);
    }
    return 0;
}

static const VMStateInfo core_info = {
    .name = "rdma-uet-core",
    .get = rdma_uet_get_core,
    .put = rdma_uet_put_core,
};

static int rdma_uet_pre_save(void *opaque)
{
    RdmaUetState *s = opaque;

    s->links_down = 0;
    for (unsigned i = 0; i < s->config.ports; i++) {
        s->links_down |= qemu_get_queue(s->nics[i].nic)->link_down << i;
    }
    return 0;
}

/* A subsection is left out of a stream if it would hold these values. */
static int rdma_uet_pre_load(void *opaque)
{
    RdmaUetState *s = opaque;

    s->intx_vectors = 0;
    rdma_uet_resize_doorbells(s, rdma_uet_max_doorbell_pages(s));
    return 0;
}

static int rdma_uet_post_load(void *opaque, int version_id)
{
    RdmaUetState *s = opaque;
    Error *err = NULL;

    if (!rdma_uet_resize_doorbells(s, s->doorbell_pages)) {
        error_setg(&err, "the doorbell BAR cannot have %u pages",
                   s->doorbell_pages);
        s->doorbell_pages = rdma_uet_max_doorbell_pages(s);
        ruet_core_reset(s->core);
        return rdma_uet_report_error(s, err);
    }
    rdma_uet_restore_capabilities(s);

    /* As with QEMU's other NICs, a cable that was pulled stays pulled. */
    for (unsigned i = 0; i < s->config.ports; i++) {
        qemu_get_queue(s->nics[i].nic)->link_down = s->links_down >> i & 1;
    }
    return 0;
}

static bool rdma_uet_intx_needed(void *opaque)
{
    RdmaUetState *s = opaque;

    return s->intx_vectors;
}

static const VMStateDescription rdma_uet_vmstate_intx = {
    .name = TYPE_RDMA_UET "/intx",
    .version_id = 1,
    .minimum_version_id = 1,
    .needed = rdma_uet_intx_needed,
    .fields =
        (const VMStateField[]){
            VMSTATE_UINT32(intx_vectors, RdmaUetState),
            VMSTATE_END_OF_LIST(),
        },
};

static bool rdma_uet_doorbells_needed(void *opaque)
{
    RdmaUetState *s = opaque;

    return s->doorbell_pages != rdma_uet_max_doorbell_pages(s);
}

/* The destination has a hot-plugged card on its command line, at full size. */
static const VMStateDescription rdma_uet_vmstate_doorbells = {
    .name = TYPE_RDMA_UET "/doorbells",
    .version_id = 1,
    .minimum_version_id = 1,
    .needed = rdma_uet_doorbells_needed,
    .fields =
        (const VMStateField[]){
            VMSTATE_UINT32(doorbell_pages, RdmaUetState),
            VMSTATE_END_OF_LIST(),
        },
};

static const VMStateDescription *const rdma_uet_subsections[] = {
    &rdma_uet_vmstate_intx,
    &rdma_uet_vmstate_doorbells,
    NULL,
};

/* The core's state has a version of its own, and this one need not follow. */
const VMStateDescription rdma_uet_vmstate = {
    .name = TYPE_RDMA_UET,
    .version_id = 1,
    .minimum_version_id = 1,
    .pre_save = rdma_uet_pre_save,
    .pre_load = rdma_uet_pre_load,
    .post_load = rdma_uet_post_load,
    .fields =
        (const VMStateField[]){
            /* First, since it is the part that names a wrong property. */
            VMSTATE_SINGLE(core, RdmaUetState, 1, core_info, RuetCore *),
            VMSTATE_PCI_DEVICE(parent_obj, RdmaUetState),
            VMSTATE_MSIX(parent_obj, RdmaUetState),
            VMSTATE_UINT32(held_vectors, RdmaUetState),
            VMSTATE_UINT8(links_down, RdmaUetState),
            VMSTATE_END_OF_LIST(),
        },
    .subsections = rdma_uet_subsections,
};

const VMStateDescription connectx3_vmstate = {
    .name = TYPE_CONNECTX3,
    .version_id = 1,
    .minimum_version_id = 1,
    .pre_save = rdma_uet_pre_save,
    .pre_load = rdma_uet_pre_load,
    .post_load = rdma_uet_post_load,
    .fields =
        (const VMStateField[]){
            VMSTATE_SINGLE(core, RdmaUetState, 1, core_info, RuetCore *),
            VMSTATE_PCI_DEVICE(parent_obj, RdmaUetState),
            VMSTATE_MSIX(parent_obj, RdmaUetState),
            VMSTATE_UINT32(held_vectors, RdmaUetState),
            VMSTATE_UINT32(intx_vectors, RdmaUetState),
            VMSTATE_UINT32(doorbell_pages, RdmaUetState),
            VMSTATE_UINT8(links_down, RdmaUetState),
            VMSTATE_END_OF_LIST(),
        },
};
