/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Having a vCPU that spins on an empty CQ yield its host CPU.
 *
 * On real hardware the card and the CPU that waits for it do not compete.  On
 * a host with few cores they do, and the spinning takes most of the time.  So
 * the vCPU sleeps, as it would in MWAIT, until the card has done something.
 */
#include "qemu/osdep.h"
#include "qemu/main-loop.h"
#include "hw/core/cpu.h"
#include "system/qtest.h"
#include "pci.h"

#define MAX_YIELD_MS 1

static unsigned yield_host_cpus(void)
{
#ifdef CONFIG_LINUX
    cpu_set_t allowed;

    if (!sched_getaffinity(0, sizeof(allowed), &allowed)) {
        return CPU_COUNT(&allowed);
    }
#endif
    return g_get_num_processors();
}

/* The default allows for a peer like this VM, and a thread for each card. */
void rdma_uet_yield_init(Object *obj)
{
    static const Property property = DEFINE_PROP(
        "rest-vcpus", RdmaUetState, config.yield_vcpus, qdev_prop_bool, bool);
    unsigned threads = 1;
    CPUState *cpu;

    qdev_property_add_static(DEVICE(obj), &property);
    CPU_FOREACH(cpu)
    {
        threads++;
    }
    RDMA_UET_BASE(obj)->config.yield_vcpus =
        !qtest_enabled() && 2 * threads > yield_host_cpus();
}

/* Runs outside the doorbell's MMIO.  Any kick of the vCPU ends the wait too. */
static void yield_sleep(CPUState *cpu, run_on_cpu_data data)
{
    RdmaUetState *s = data.host_ptr;

    if (g_slist_find(s->yielding, cpu) && !cpu->stop &&
        !cpu->interrupt_request) {
        qemu_cond_timedwait_bql(cpu->halt_cond, MAX_YIELD_MS);
    }
    s->yielding = g_slist_remove(s->yielding, cpu);
    object_unref(s);
}

void rdma_uet_yield_cpu(void *opaque)
{
    RdmaUetState *s = opaque;

    if (current_cpu && !g_slist_find(s->yielding, current_cpu)) {
        s->yielding = g_slist_prepend(s->yielding, current_cpu);
        object_ref(s);
        async_run_on_cpu(current_cpu, yield_sleep, RUN_ON_CPU_HOST_PTR(s));
    }
}

void rdma_uet_end_yield(void *opaque)
{
    RdmaUetState *s = opaque;

    while (s->yielding) {
        CPUState *cpu = s->yielding->data;

        qemu_cond_broadcast(cpu->halt_cond);
        s->yielding = g_slist_delete_link(s->yielding, s->yielding);
    }
}
