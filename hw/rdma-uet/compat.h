/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What differs between QEMU 10.0 and later releases */
#ifndef HW_RDMA_UET_COMPAT_H
#define HW_RDMA_UET_COMPAT_H

#if __has_include("hw/core/qdev-properties.h")
#include "hw/core/qdev-properties.h"
#else
#include "hw/qdev-properties.h"
#endif

#if __has_include("system/memory_cached.h")
#include "system/memory_cached.h"
#endif

/* The last parameter of class_init.  Work on 10.1 went by the name 10.0.50. */
#if QEMU_VERSION_MAJOR == 10 && QEMU_VERSION_MINOR == 0 && \
    QEMU_VERSION_MICRO < 50
#define RUET_CLASS_DATA void *
#else
#define RUET_CLASS_DATA const void *
#endif

#endif
