/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The datagrams that wait to go to one remote */
#include "qemu/osdep.h"
#include "qemu/units.h"
#include "queue.h"

/* The lowest value that Linux's UDP_MAX_SEGMENTS has had. */
#define MAX_BATCH_DATAGRAMS 64

/* An sk_buff, and twice the headers and the skb_shared_info in its buffer. */
#define SKB_OVERHEAD 1280
/* A NIC may use a page for each IP fragment that fits an ordinary MTU. */
#define FRAGMENT_SIZE 1400
#define FRAGMENT_COST (4 * KiB + 512)

/* A queue that has grown beyond this gives its memory back once it is empty. */
#define KEPT_BYTES (512 * KiB)

void cable_queue_init(CableQueue *queue, bool loopback)
{
    *queue = (CableQueue){
        .bytes = g_byte_array_new(),
        .batches = g_array_new(false, false, sizeof(CableBatch)),
        .loopback = loopback,
    };
}

void cable_queue_finalize(CableQueue *queue)
{
    g_byte_array_unref(queue->bytes);
    g_array_unref(queue->batches);
}

/* The loopback device's buffers are rounded up to a power of two. */
static uint32_t cable_datagram_cost(const CableQueue *queue, uint32_t size)
{
    if (queue->loopback) {
        return 2 * size + SKB_OVERHEAD;
    }
    return DIV_ROUND_UP(size, FRAGMENT_SIZE) * FRAGMENT_COST;
}

uint32_t cable_queue_cost(const CableQueue *queue, CableBatch batch)
{
    uint32_t whole = batch.length / batch.datagram_size;
    uint32_t rest = batch.length % batch.datagram_size;

    return whole * cable_datagram_cost(queue, batch.datagram_size) +
           (rest ? cable_datagram_cost(queue, rest) : 0);
}

/*
 * On loopback, a batch's data is in pages that are charged byte by byte.  The
 * margin is for a queueing discipline that takes the batch apart.
 */
static uint32_t cable_batched_charge(const CableQueue *queue, uint32_t size)
{
    return queue->loopback ? size + SKB_OVERHEAD / 2 :
                             cable_datagram_cost(queue, size);
}

uint32_t cable_queue_charge(const CableQueue *queue, CableBatch batch)
{
    uint32_t count = DIV_ROUND_UP(batch.length, batch.datagram_size);

    return MIN(cable_queue_cost(queue, batch),
               MAX(count, 2) *
                   cable_batched_charge(queue, batch.datagram_size));
}

CableBatch cable_queue_afford(const CableQueue *queue, CableBatch batch,
                              uint64_t credit)
{
    uint32_t size = batch.datagram_size;

    if (cable_queue_charge(queue, batch) > credit) {
        batch.length = credit < cable_datagram_cost(queue, size) ?
                           0 :
                           credit / cable_batched_charge(queue, size) * size;
    }
    return batch;
}

uint32_t cable_queue_first_cost(const CableQueue *queue)
{
    const CableBatch *first;

    if (!cable_queue_count(queue)) {
        return 0;
    }
    first = cable_queue_batch(queue, 0);
    return cable_datagram_cost(queue, MIN(first->length, first->datagram_size));
}

static bool cable_batch_takes(const CableBatch *batch, uint16_t size)
{
    return size <= batch->datagram_size &&
           !(batch->length % batch->datagram_size) &&
           batch->length / batch->datagram_size < MAX_BATCH_DATAGRAMS &&
           batch->length + size <= CABLE_MAX_DATAGRAM;
}

uint8_t *cable_queue_push(CableQueue *queue, uint16_t size)
{
    unsigned count = cable_queue_count(queue);
    CableBatch batch = { size, size };
    uint32_t offset = queue->bytes->len;

    if (count && cable_batch_takes(cable_queue_batch(queue, count - 1), size)) {
        cable_queue_batch(queue, count - 1)->length += size;
    } else {
        g_array_append_val(queue->batches, batch);
    }
    queue->cost += cable_datagram_cost(queue, size);
    return g_byte_array_set_size(queue->bytes, offset + size)->data + offset;
}

void cable_queue_pop(CableQueue *queue, CableBatch part)
{
    CableBatch *first = cable_queue_batch(queue, 0);
    uint32_t used = queue->bytes->len;

    queue->cost -= cable_queue_cost(queue, part);
    queue->first_byte += part.length;
    first->length -= part.length;
    queue->first_batch += !first->length;

    if (!queue->cost && used > KEPT_BYTES) {
        cable_queue_finalize(queue);
        cable_queue_init(queue, queue->loopback);
    } else if (!queue->cost || queue->first_byte > MAX(used / 2, KEPT_BYTES)) {
        /* Less is moved than was sent, so the time stays linear. */
        g_byte_array_remove_range(queue->bytes, 0, queue->first_byte);
        g_array_remove_range(queue->batches, 0, queue->first_batch);
        queue->first_byte = queue->first_batch = 0;
    }
}
