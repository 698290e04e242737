/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Resting a vCPU that spins on an empty CQ.
 *
 * On real hardware the card and the CPU that waits for it do not compete.  On
 * a host with few cores they do, and the spinning takes most of the time.  So
 * the vCPU sleeps, as it would in MWAIT, until the card has done something.
 */
#include "qemu/osdep.h"
#include "qemu/main-loop.h"
#include "hw/core/cpu.h"
#include "pci.h"

#define MAX_REST_MS 1

/* Runs outside the doorbell's MMIO.  Any kick of the vCPU ends the wait too. */
static void rest(CPUState *cpu, run_on_cpu_data data)
{
    RdmaUetState *s = data.host_ptr;

    if (g_slist_find(s->resting, cpu) && !cpu->stop &&
        !cpu->interrupt_request) {
        qemu_cond_timedwait_bql(cpu->halt_cond, MAX_REST_MS);
    }
    s->resting = g_slist_remove(s->resting, cpu);
    object_unref(s);
}

void rdma_uet_rest(void *opaque)
{
    RdmaUetState *s = opaque;

    if (current_cpu && !g_slist_find(s->resting, current_cpu)) {
        s->resting = g_slist_prepend(s->resting, current_cpu);
        object_ref(s);
        async_run_on_cpu(current_cpu, rest, RUN_ON_CPU_HOST_PTR(s));
    }
}

void rdma_uet_rouse(void *opaque)
{
    RdmaUetState *s = opaque;

    while (s->resting) {
        CPUState *cpu = s->resting->data;

        qemu_cond_broadcast(cpu->halt_cond);
        s->resting = g_slist_delete_link(s->resting, s->resting);
    }
}
