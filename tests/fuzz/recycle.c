/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Each run has a new card on a new machine, so that a finding can be replayed
 * alone.  Page faults in RAM would take most of its time, so the linker's
 * --wrap brings that allocation here for reuse.
 */
#include "qemu/osdep.h"
#include "driver/bus.h"

/* What a fixture uses of RAM, or a little more. */
#define WARM_RAM (384 * KiB)

typeof(munmap) __real_munmap, __wrap_munmap;
/* glibc's name for mmap(), given _FILE_OFFSET_BITS=64 */
typeof(mmap) __real_mmap64, __wrap_mmap64;

static void *spare_ram;

void *__wrap_mmap64(void *addr, size_t size, int protection, int flags, int fd,
                    off_t offset)
{
    if (size == BUS_RAM_SIZE && spare_ram) {
        return g_steal_pointer(&spare_ram);
    }
    return __real_mmap64(addr, size, protection, flags, fd, offset);
}

int __wrap_munmap(void *addr, size_t size)
{
    if (size != BUS_RAM_SIZE || spare_ram) {
        return __real_munmap(addr, size);
    }
    spare_ram = memset(addr, 0, WARM_RAM);
    return madvise(addr + WARM_RAM, size - WARM_RAM, MADV_DONTNEED);
}
