/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The card without a machine around it.
 *
 * The core has a single thread of control: the caller serialises all calls,
 * and no operation in RuetOps may call back into the core.
 */
#ifndef HW_RDMA_UET_CORE_H
#define HW_RDMA_UET_CORE_H

#include "qemu/units.h"
#include "hw/rdma-uet/abi.h"

#define RUET_MAX_MTU 9600
/* The MTU, an Ethernet header and a VLAN tag. */
#define RUET_MAX_FRAME (RUET_MAX_MTU + 18)

#define RUET_MAX_CONTEXTS    1024
#define RUET_MIN_SEND_WINDOW 2
#define RUET_MAX_SEND_WINDOW 4096
#define RUET_NEVER           INT64_MAX

/* The send window if none is set.  The first fits Linux's default socket. */
#define RUET_LOSSY_WINDOW    16
#define RUET_LOSSLESS_WINDOW 512

#define RUET_DEFAULT_ACK_TIMEOUT_FLOOR_MS 250
#define RUET_DEFAULT_MAX_HOST_MEMORY      (2 * GiB)

typedef struct RuetCore RuetCore;
typedef struct RuetInterface RuetInterface;

/* Ports are numbered from 1, and times are in nanoseconds. */
typedef struct RuetOps {
    /* Neither may tear a naturally aligned word: see words.h. */
    bool (*dma_read)(void *opaque, uint64_t addr, void *buf, size_t len);
    bool (*dma_write)(void *opaque, uint64_t addr, const void *buf, size_t len);
    void (*interrupt)(void *opaque, unsigned vector);
    /*
     * Always takes the frame.  After it returns false, the port sends no
     * more until ruet_core_resume().
     */
    bool (*transmit)(void *opaque, unsigned port, const uint8_t *frame,
                     size_t len);
    /*
     * What the wire knows of the peer at @mac; each may be NULL.  They are as
     * in cable/flow-control.h.  ruet_core_resume() follows a lack of room.
     */
    bool (*has_room)(void *opaque, unsigned port, const uint8_t *mac,
                     bool shared);
    bool (*is_lossless)(void *opaque, unsigned port, const uint8_t *mac);
    bool (*is_stalled)(void *opaque, unsigned port, const uint8_t *mac,
                       uint64_t *probe);
    int64_t (*now)(void *opaque);
    /* Call ruet_core_run() at @deadline, in place of any earlier deadline. */
    void (*set_timer)(void *opaque, int64_t deadline);
    /* Call ruet_core_run() soon: work is left over. */
    void (*defer)(void *opaque);
    /*
     * Only with yield_vcpus.  The CPU that is writing a doorbell may sleep
     * until wake_cpus(), or for a millisecond or so.
     */
    void (*yield_cpu)(void *opaque);
    void (*wake_cpus)(void *opaque);
} RuetOps;

typedef struct RuetConfig {
    uint8_t ports;
    uint8_t mac[RUET_MAX_PORTS][6];
    uint32_t max_contexts; /* and so doorbell pages; includes the root */
    uint32_t send_window;  /* packets in flight to a peer, or 0 to choose */
    uint32_t ack_timeout_floor_ms;
    uint64_t max_host_memory;
    bool yield_vcpus;
    uint8_t *device_memory; /* RUET_DEVICE_MEMORY_SIZE bytes, or NULL */
} RuetConfig;

/* Only an interface calls this.  The links start up. */
RuetCore *ruet_core_new(const RuetConfig *config,
                        const RuetInterface *interface, const RuetOps *ops,
                        void *opaque);
void ruet_core_free(RuetCore *core);
void ruet_core_reset(RuetCore *core);
/* A doorbell BAR with fewer pages than max_contexts lowers that limit. */
void ruet_core_set_doorbell_pages(RuetCore *core, uint32_t pages);

void ruet_core_receive(RuetCore *core, unsigned port, const uint8_t *frame,
                       size_t len);
/*
 * The same for a frame that others follow.  Answers and interrupts wait for
 * the end of the batch, where one can stand for many.
 */
void ruet_core_receive_batched(RuetCore *core, unsigned port,
                               const uint8_t *frame, size_t len);
void ruet_core_end_batch(RuetCore *core);
void ruet_core_resume(RuetCore *core, unsigned port);
void ruet_core_set_link(RuetCore *core, unsigned port, bool up);

/*
 * A stopped core does no DMA.  It notes commands and doorbells, and acts on
 * them in the next ruet_core_run().  The caller holds frames back meanwhile.
 */
void ruet_core_set_stopped(RuetCore *core, bool stopped);

/*
 * Gives @send a broadcast frame from each MAC and VLAN that the port answers
 * to, except its permanent MAC with no tag.  @send may call into the core.
 */
typedef void RuetSendFn(void *opaque, const uint8_t *frame, size_t len);
void ruet_core_announce(RuetCore *core, unsigned port, RuetSendFn *send,
                        void *opaque);

/* Fires due timers and does a bounded amount of pending work. */
void ruet_core_run(RuetCore *core);

uint32_t ruet_core_object_count(const RuetCore *core, enum ruet_kind kind);
uint64_t ruet_core_port_stat(const RuetCore *core, unsigned port,
                             enum ruet_stat stat);

#endif
