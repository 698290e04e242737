/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A test that runs once for each seed */
#include "qemu/osdep.h"
#include "qemu/cutils.h"
#include "seeds.h"

static char report[64];

static void report_seed(int number)
{
    ssize_t written G_GNUC_UNUSED =
        write(STDERR_FILENO, report, strlen(report));

    /* A program would go on after a trap that has been handled. */
    raise(number);
}

static unsigned setting(const char *name, unsigned fallback)
{
    const char *text = getenv(name);

    if (text) {
        g_assert_cmpint(qemu_strtoui(text, NULL, 0, &fallback), ==, 0);
    }
    return fallback;
}

unsigned run_seeds(unsigned usual, void (*run)(uint32_t seed, void *opaque),
                   void *opaque)
{
    const struct sigaction action = {
        .sa_handler = report_seed,
        .sa_flags = SA_RESETHAND,
    };
    unsigned first = setting("RDMA_UET_SIM_SEED", 0);
    unsigned count =
        setting("RDMA_UET_SIM_SEEDS", getenv("RDMA_UET_SIM_SEED") ? 1 : usual);

    /* A failed assertion ends in the one, and g_error() in the other. */
    sigaction(SIGABRT, &action, NULL);
    sigaction(SIGTRAP, &action, NULL);
    for (unsigned seed = first; seed - first < count; seed++) {
        snprintf(report, sizeof(report), "To repeat: RDMA_UET_SIM_SEED=%u\n",
                 seed);
        run(seed, opaque);
    }
    report[0] = '\0';
    return count;
}
