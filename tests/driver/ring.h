/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Test driver: rings, completion queues and event queues */
#ifndef RDMA_UET_TEST_RING_H
#define RDMA_UET_TEST_RING_H

#include "region.h"

struct Ring {
    Context *ctx;
    uint32_t handle; /* of the object that the ring is part of */
    enum ruet_doorbell doorbell;
    Pages pages;
    uint32_t entries;
    uint32_t stride;
    uint32_t index; /* entries produced or consumed */
};

Ring *ring_new(Context *ctx, uint32_t entries, uint32_t stride,
               enum ruet_doorbell doorbell);
struct ruet_ring_desc ring_desc(const Ring *ring);
/* Writes the next entry, which the device sees after ring_publish(). */
void ring_push(Ring *ring, const void *entry, size_t size);
/* Stores the index in the header, without a doorbell. */
void ring_store_index(Ring *ring);
/* The same, with a doorbell if the device has asked for one. */
void ring_publish(Ring *ring);

/* Entries come back in host byte order.  Only *_wait() lets the card run. */
Ring *cq_new(Context *ctx, uint32_t entries, const Ring *eq);
bool cq_poll(Ring *cq, struct ruet_cqe *cqe);
bool cq_wait(Ring *cq, struct ruet_cqe *cqe);
bool cq_idle(Ring *cq);

Ring *eq_new(Card *card, uint32_t entries, unsigned vector, unsigned flags);
bool eq_poll(Ring *eq, struct ruet_eqe *eqe);
bool eq_wait(Ring *eq, struct ruet_eqe *eqe);
bool eq_idle(Ring *eq);

struct ruet_cqe cq_expect(Ring *cq, uint32_t id, enum ruet_wc_status status,
                          const char *file, int line);

/* These are macros so that a failure names the test's own line. */
#define expect_cqe(cq, want_id, want_status) \
    cq_expect(cq, want_id, want_status, __FILE__, __LINE__)

#define expect_event(eq, want_event, want_handle)       \
    do {                                                \
        struct ruet_eqe eqe_;                           \
        g_assert_true(eq_wait(eq, &eqe_));              \
        g_assert_cmpuint(eqe_.event, ==, want_event);   \
        g_assert_cmpuint(eqe_.handle, ==, want_handle); \
    } while (0)

#endif
