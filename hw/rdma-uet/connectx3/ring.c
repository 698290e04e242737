/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * How far the driver has come in each sort of ring.
 *
 * A send ring has no index: an entry is ready when its owner bit has the parity
 * of its lap.  A receive ring and a CQ each have a doorbell record, which is a
 * word of guest memory with the low bits of the index.  An EQ's index comes
 * only with its doorbell.
 */
#include "qemu/osdep.h"
#include "qemu/atomic.h"
#include "qemu/timer.h"
#include "ring.h"

#define MTT_OFFSET_BITS 40
#define MIN_SEND_STRIDE 64
#define MAX_SEND_STRIDE 1024

#define FIRST_WATCH_PERIOD (250 * SCALE_US)
#define LAST_WATCH_PERIOD  (32 * SCALE_MS)
#define WATCHED_AT_ONCE    256

typedef struct Cx3RingLimits {
    const char *name;
    uint32_t max_entries;
    uint32_t min_stride;
    uint32_t max_stride;
} Cx3RingLimits;

static const Cx3RingLimits ring_limits[] = {
    [RUET_RING_SEND] = { "send ring", 1 << CX3_LOG_MAX_WQES, MIN_SEND_STRIDE,
                         MAX_SEND_STRIDE },
    [RUET_RING_RECV] = { "receive ring", 1 << CX3_LOG_MAX_WQES, CX3_SEGMENT,
                         CX3_MAX_RECV_SIZE },
    [RUET_RING_CQ] = { "CQ", 1 << CX3_LOG_MAX_CQES, CX3_ENTRY_SIZE,
                       CX3_ENTRY_SIZE },
    [RUET_RING_EQ] = { "EQ", 1 << CX3_LOG_MAX_CQES, CX3_ENTRY_SIZE,
                       CX3_ENTRY_SIZE },
};

RuetRingDesc cx3_ring_desc(const uint8_t *pages, unsigned log_entries,
                           uint32_t stride)
{
    return (RuetRingDesc){
        .pages = cx3_mtt_pages(extract64(ldq_be_p(pages), 0, MTT_OFFSET_BITS),
                               CX3_PAGE_SHIFT + (pages[0] & 0x3f)),
        .entries = 1U << (log_entries & 0x1f),
        .stride = stride,
    };
}

RuetStatus cx3_ring_init(RuetRing *ring, RuetRingType type,
                         const RuetPagesDesc *pages)
{
    const Cx3RingLimits *limits = &ring_limits[type];
    uint32_t entries = ring->entries, stride = ring->stride;
    RuetCore *core = ring->owner->core;

    if (!is_power_of_2(entries) || entries > limits->max_entries) {
        return ruet_refuse(core, RUET_ERR_INVALID,
                           "%s entries %u: not a power of two up to %u",
                           limits->name, entries, limits->max_entries);
    }
    if (!is_power_of_2(stride) || stride < limits->min_stride ||
        stride > limits->max_stride) {
        return ruet_refuse(core, RUET_ERR_INVALID,
                           "%s stride %u: not a power of two from %u to %u",
                           limits->name, stride, limits->min_stride,
                           limits->max_stride);
    }
    if (ring->offset % CX3_SEGMENT ||
        ring->offset > MAX_SEND_STRIDE << CX3_LOG_MAX_WQES ||
        ring->record % 4) {
        return ruet_refuse(core, RUET_ERR_INVALID,
                           "%s at offset 0x%x, with its record at 0x%" PRIx64
                           ": not aligned, or too far in",
                           limits->name, ring->offset, ring->record);
    }
    return ruet_pages_load(&ring->pages, ring->owner, pages,
                           ring->offset + (uint64_t)entries * stride);
}

static uint64_t ring_entry_offset(const RuetRing *ring, uint32_t index)
{
    return ring->offset +
           (uint64_t)(index & (ring->entries - 1)) * ring->stride;
}

bool cx3_copy_entry(RuetRing *ring, uint32_t index, void *buf, size_t len,
                    RuetCopy how)
{
    return ruet_pages_copy(ring->owner, &ring->pages,
                           ring_entry_offset(ring, index), buf, len, how);
}

/* Only Ethernet drivers spread a request over several entries. */
unsigned cx3_send_slots(const RuetQp *qp, const uint8_t *control)
{
    unsigned size = cx3_wqe_size(control);

    return qp->type == RUET_QPT_RAW && size ?
               DIV_ROUND_UP(size, qp->sq.stride) :
               1;
}

/* Reads the start of a request, or a record.  @quietly is for a report. */
static bool ring_read(const RuetRing *ring, uint64_t addr, void *buf,
                      size_t len, bool quietly)
{
    RuetCore *core = ring->owner->core;

    if (quietly) {
        return ruet_running(core) &&
               core->ops->dma_read(core->opaque, addr, buf, len);
    }
    if (!ruet_dma_read(core, addr, buf, len)) {
        return ruet_running(core) &&
               ruet_refuse(core, false,
                           "%s 0x%x: DMA read of %zu bytes at 0x%" PRIx64
                           " failed",
                           ruet_object_name(ring->owner), ring->owner->number,
                           len, addr);
    }
    smp_mb_acquire(); /* an index or owner bit comes before what it covers */
    return true;
}

/* Moves @index past the requests that are ready. */
static bool ring_scan_sends(const RuetRing *ring, uint32_t *index, bool quietly)
{
    const RuetQp *qp = container_of(ring, RuetQp, sq);
    uint32_t end = ring->index + ring->entries;

    while (*index != end) {
        uint64_t addr =
            ruet_pages_address(&ring->pages, ring_entry_offset(ring, *index));
        uint8_t control[8];

        /* The word is aligned, so its size is as new as its owner bit. */
        if (!ring_read(ring, addr, control, sizeof(control), quietly)) {
            return false;
        }
        if (!(control[0] & CX3_ENTRY_OWNER) != !(*index & ring->entries) ||
            (quietly && !cx3_wqe_size(control))) {
            break;
        }
        *index += MIN(cx3_send_slots(qp, control), end - *index);
    }
    return true;
}

/* A consumer index that lags behind what the card knows of is no news. */
static uint32_t ring_extend_consumer(const RuetRing *ring, uint32_t low_bits)
{
    int32_t ahead = sextract32(low_bits - ring->driver_index, 0, 24);

    return ring->driver_index + MAX(ahead, 0);
}

static bool ring_index(const RuetRing *ring, uint32_t *index, bool quietly)
{
    uint32_t record;

    *index = ring->driver_index;
    if (ring->type == RUET_RING_SEND) {
        return ring_scan_sends(ring, index, quietly);
    }
    if (ring->type == RUET_RING_EQ) {
        return true;
    }
    if (!ring_read(ring, ring->record, &record, sizeof(record), quietly)) {
        return false;
    }
    be32_to_cpus(&record);
    *index = ring->type == RUET_RING_CQ ? ring_extend_consumer(ring, record) :
                                          *index + (uint16_t)(record - *index);
    return true;
}

bool cx3_read_index(RuetRing *ring, uint32_t *index)
{
    Cx3Qp *qp = &cx3_object(ring->owner)->qp;

    if (ring->type != RUET_RING_SEND) {
        return ring_index(ring, index, false);
    }
    /* A driver may leave a new ring zeroed, which would look like requests. */
    *index = ring->driver_index;
    if (qp->rung && !ring_index(ring, index, false)) {
        return false;
    }
    qp->rung = qp->rung && *index == ring->index + ring->entries;
    return true;
}

bool cx3_peek_index(const RuetRing *ring, uint32_t *index)
{
    return ring_index(ring, index, true);
}

bool cx3_consume(RuetRing *ring, uint32_t low_bits)
{
    uint32_t index = ring_extend_consumer(ring, low_bits);

    if (index - ring->driver_index > ring->index - ring->driver_index) {
        return ruet_refuse(ring->owner->core, false,
                           "%s 0x%x: consumer index %u: must be at most %u",
                           ruet_object_name(ring->owner), ring->owner->number,
                           index, ring->index);
    }
    ring->driver_index = index;
    return true;
}

static void ring_wake_watched(RuetTimer *timer)
{
    Cx3Card *card = container_of(timer, Cx3Card, watch_timer);
    const Cx3Object *first = QTAILQ_FIRST(&card->watched);

    if (!first) {
        return;
    }
    for (unsigned i = 0; i < WATCHED_AT_ONCE; i++) {
        Cx3Object *own = QTAILQ_FIRST(&card->watched);

        if (i && own == first) {
            break;
        }
        QTAILQ_REMOVE(&card->watched, own, link);
        QTAILQ_INSERT_TAIL(&card->watched, own, link);
        ruet_qp_wake(container_of(own->obj, RuetQp, obj));
    }
    card->watch_period = MIN(2 * card->watch_period, LAST_WATCH_PERIOD);
    ruet_timer_start(card->core, timer, card->watch_period, ring_wake_watched);
}

void cx3_watch(Cx3Object *own, bool watch)
{
    Cx3Card *card = cx3_card(own->obj->core);

    if (QTAILQ_IN_USE(own, link)) {
        QTAILQ_REMOVE(&card->watched, own, link);
    }
    own->qp.watched = watch;
    if (!watch) {
        return;
    }
    QTAILQ_INSERT_HEAD(&card->watched, own, link);
    if (card->watch_period != FIRST_WATCH_PERIOD ||
        !ruet_timer_pending(&card->watch_timer)) {
        card->watch_period = FIRST_WATCH_PERIOD;
        ruet_timer_start(card->core, &card->watch_timer, card->watch_period,
                         ring_wake_watched);
    }
}

/*
 * The driver rings for every send, and never for a receive.  But it waits for
 * a receive that it posts to a failed QP to be flushed.  So the card watches
 * those QPs' records, less often the longer nothing new fails.
 */
bool cx3_want_doorbell(RuetRing *ring, bool want)
{
    if (ring->type == RUET_RING_RECV) {
        cx3_watch(cx3_object(ring->owner), want);
    }
    return true;
}
