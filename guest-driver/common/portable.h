/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/*
 * What the shared data path needs from the kernel or from libibverbs.
 *
 * RUET_VERBS() and ruet_verbs() put that side's prefix on a verbs name.  The
 * loads, stores and fence order memory as the device sees it.
 */
#ifndef RUET_COMMON_PORTABLE_H
#define RUET_COMMON_PORTABLE_H

#ifdef __KERNEL__

#include <rdma/ib_verbs.h>

#define RUET_VERBS(name) IB_##name
#define ruet_verbs(name) ib_##name
#define RUET_VERBS_QPT_XRC_SEND IB_QPT_XRC_INI

#define ruet_logger ib_device
#define ruet_log ibdev_dbg

#define ruet_load(p) READ_ONCE(*(p))
/* The virt_ barriers hold even in a kernel built for one CPU. */
#define ruet_load_acquire(p) virt_load_acquire(p)
/* Pairs with the device's load of an index. */
#define ruet_store_release(p, value) virt_store_release(p, value)

#else

#include <endian.h>
#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <string.h>

#include <infiniband/driver.h>
#include <util/compiler.h>

#include "provider/compat.h"

#define RUET_VERBS(name) IBV_##name
#define ruet_verbs(name) ibv_##name
#define RUET_VERBS_QPT_XRC_SEND IBV_QPT_XRC_SEND

#define ruet_logger ibv_context
#define ruet_log(logger, ...)                                          \
	verbs_err(container_of(logger, struct verbs_context, context), \
		  __VA_ARGS__)

/* This has the compiler check the formats, and keep logging off fast paths. */
/* NOLINTNEXTLINE(readability-redundant-declaration) */
__attribute__((cold, format(printf, 3, 4))) typeof(__verbs_log) __verbs_log;

#define ruet_load(p) __atomic_load_n(p, __ATOMIC_RELAXED)
#define ruet_load_acquire(p) __atomic_load_n(p, __ATOMIC_ACQUIRE)
#define ruet_store_release(p, value) \
	__atomic_store_n(p, value, __ATOMIC_RELEASE)

#define cpu_to_le16 htole16
#define cpu_to_le32 htole32
#define cpu_to_le64 htole64
#define le32_to_cpu le32toh

#endif

static inline void ruet_device_fence(void)
{
#if defined(__KERNEL__)
	/* Orders the store of an index before the load of the doorbell flag. */
	mb();
#elif defined(__x86_64__)
	/*
	 * Compilers use a locked instruction instead, which TCG does not treat
	 * as a fence in a guest with one CPU.
	 */
	__builtin_ia32_mfence();
#else
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
#endif
}

#endif
