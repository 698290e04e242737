/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The datagrams that wait to go to one remote */
#ifndef HW_RDMA_UET_CABLE_QUEUE_H
#define HW_RDMA_UET_CABLE_QUEUE_H

/* The most that a UDP datagram holds over IPv4, and so a GSO batch too. */
#define CABLE_MAX_DATAGRAM 65507

/*
 * Datagrams that the kernel handles as one, under GSO and GRO.  All are of
 * one size, but the last may be shorter.
 */
typedef struct CableBatch {
    uint32_t length;
    uint16_t datagram_size;
} CableBatch;

typedef struct CableQueue {
    GByteArray *bytes;
    GArray *batches; /* of CableBatch, which divide up @bytes */
    /* What comes before these has been sent. */
    uint32_t first_byte;
    uint32_t first_batch;
    uint64_t cost; /* of all that waits */
    bool loopback; /* the remote is on this host */
} CableQueue;

void cable_queue_init(CableQueue *queue, bool loopback);
void cable_queue_finalize(CableQueue *queue);

/*
 * The most that Linux charges the remote's socket for the datagrams of @batch,
 * however they are sent.  Credits are counted in this unit.
 */
uint32_t cable_queue_cost(const CableQueue *queue, CableBatch batch);
/* The same if they are sent together, which may cost less. */
uint32_t cable_queue_charge(const CableQueue *queue, CableBatch batch);
/* The first datagrams of @batch whose charge @credit covers. */
CableBatch cable_queue_afford(const CableQueue *queue, CableBatch batch,
                              uint64_t credit);
/* The cost of the first datagram, or 0 if there is none. */
uint32_t cable_queue_first_cost(const CableQueue *queue);

/* Adds a datagram of @size bytes, for the caller to fill in. */
uint8_t *cable_queue_push(CableQueue *queue, uint16_t size);
/* Removes @part, which is the first batch or some whole datagrams of it. */
void cable_queue_pop(CableQueue *queue, CableBatch part);

static inline unsigned cable_queue_count(const CableQueue *queue)
{
    return queue->batches->len - queue->first_batch;
}

static inline CableBatch *cable_queue_batch(const CableQueue *queue, unsigned n)
{
    return &g_array_index(queue->batches, CableBatch, queue->first_batch + n);
}

#endif
