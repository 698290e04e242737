/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the fake machine offers beyond bus.h */
#ifndef RDMA_UET_TEST_MACHINE_H
#define RDMA_UET_TEST_MACHINE_H

#include "driver/bus.h"
#include "connectx3/connectx3.h"
#include "native/native.h"

RuetCore *fake_core(Bus *bus);

/*
 * A load and a migration each put a new core in the machine.  With
 * RDMA_UET_MIGRATE=N, every Nth register write, doorbell or frame migrates;
 * fewer do as the state grows, lest tests of the limits take quadratic time.
 */
GByteArray *fake_save(Bus *bus);
bool fake_load(Bus *bus, const GByteArray *stream, Error **errp);
/* Also asserts that the new core would save the same bytes. */
void fake_migrate(Bus *bus);

/* Whether the core has had a CPU yield, and not woken it since. */
bool fake_resting(Bus *bus);

int64_t fake_now(Bus *bus);
/* When the core next wants to run: now if it has deferred work. */
int64_t fake_deadline(Bus *bus);
/* Sets the clock and, if the deadline has come, runs the core once. */
void fake_step(Bus *bus, int64_t now);
/* Lets time pass until @port sends.  Returns how long, or -1 after @limit. */
int64_t fake_await_frame(Bus *bus, unsigned port, int64_t limit);

/* A frame of a batch, which the next bus_inject() ends. */
void fake_inject_batched(Bus *bus, unsigned port, const GByteArray *frame);

/* The port takes @frames more frames, and asks for a pause on the last. */
void fake_congest(Bus *bus, unsigned port, unsigned frames);
bool fake_paused(Bus *bus, unsigned port);
void fake_resume(Bus *bus, unsigned port);

/* What the wire says of one station.  It says nothing until a test asks. */
typedef struct FakeRemote {
    bool lossless;
    bool stalled;
    /* Frames that it has room for, if @limited.  After more, fake_resume(). */
    bool limited;
    unsigned room;
} FakeRemote;

FakeRemote *fake_remote(Bus *bus, uint8_t station);

/* Calls @cpu after each DMA, when a CPU might read or write memory. */
void fake_between_dma(Bus *bus, void (*cpu)(void *opaque), void *opaque);

/* Makes DMA that touches the range fail, in place of any earlier range. */
void fake_fail_dma(Bus *bus, uint64_t addr, uint64_t size);
uint64_t fake_dma_count(Bus *bus);
/* The number, as counted above, of the last write to one chosen byte. */
void fake_watch(Bus *bus, unsigned watch, uint64_t addr);
uint64_t fake_watched(Bus *bus, unsigned watch);
#define FAKE_WATCHES 4

#endif
