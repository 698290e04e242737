/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * How the host schedules the cable's reader.
 *
 * From Linux 6.12, a thread that asks for short slices runs as soon as it
 * wakes, rather than after a spinning vCPU's slice.  That suits single
 * messages.  In a stream it would interrupt the far end's sender after each
 * datagram, so there the reader is a batch thread, which waits its turn.  If
 * that slows the traffic below the rate of a stream, it changes back.
 *
 * A thread that has just run must wait until the vCPU has had its turn too, and
 * Linux may not look again before its next tick.  A lower nice value shortens
 * that turn, so between streams the reader takes one if it is allowed to.
 */
#include "qemu/osdep.h"
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include "qemu/timer.h"
#include "qemu/units.h"
#include "pace.h"

/* The shortest slice that Linux grants, and about its default */
#define SHORT_SLICE_NS (100 * SCALE_US)
#define LONG_SLICE_NS  (3 * SCALE_MS)

#define NICE_BOOST 10

#define PERIOD_NS           (4 * SCALE_MS)
#define STREAM_BYTES_PER_MS (512 * KiB)
/* Small messages that travel in batches are a stream too. */
#define BATCHED_DATAGRAM_BYTES (8 * KiB)

/* The first version of struct sched_attr, which glibc lacks before 2.41 */
typedef struct SchedAttr {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t runtime, deadline, period;
} SchedAttr;

static void cable_pace_apply(CablePace *pace, bool streaming)
{
    int policy = pace->streaming ? SCHED_BATCH : SCHED_OTHER;
    SchedAttr attr = { 0 };

    pace->fixed = syscall(SYS_sched_getattr, 0, &attr, sizeof(attr), 0) ||
                  attr.policy != policy;
    if (pace->fixed) {
        return;
    }
    attr.policy = streaming ? SCHED_BATCH : SCHED_OTHER;
    attr.runtime = streaming ? LONG_SLICE_NS : SHORT_SLICE_NS;
    attr.nice += pace->boost;
    pace->fixed = syscall(SYS_sched_setattr, 0, &attr, 0);
    pace->streaming = streaming;

    pace->boost = streaming ? 0 : MIN(NICE_BOOST, attr.nice - PRIO_MIN);
    attr.nice -= pace->boost;
    if (pace->boost && syscall(SYS_sched_setattr, 0, &attr, 0)) {
        pace->boost = 0;
    }
}

void cable_pace_init(CablePace *pace)
{
    cable_pace_apply(pace, false);
}

void cable_pace_count(CablePace *pace, size_t length, size_t datagram_size)
{
    size_t datagrams = length > datagram_size ? length / datagram_size : 0;

    pace->bytes += MAX(length, datagrams * BATCHED_DATAGRAM_BYTES);
}

void cable_pace_update(CablePace *pace)
{
    int64_t elapsed = get_clock() - pace->since;
    bool streaming;

    if (pace->fixed || elapsed < PERIOD_NS) {
        return;
    }
    streaming = pace->bytes / (elapsed / SCALE_MS) >= STREAM_BYTES_PER_MS;
    pace->since += elapsed;
    pace->bytes = 0;
    if (streaming != pace->streaming) {
        cable_pace_apply(pace, streaming);
    }
}
