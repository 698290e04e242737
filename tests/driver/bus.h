/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The machine around a card under test.  A program links one of two
 * implementations: QEMU through libqos, or a fake around the bare core.
 * In both, time passes only in bus_advance().
 */
#ifndef RDMA_UET_TEST_BUS_H
#define RDMA_UET_TEST_BUS_H

#include "qemu/units.h"
#include "hw/rdma-uet/abi.h"

#define MS 1000000LL

/* RAM that a test may use, from bus_ram().  It starts zeroed. */
#define BUS_RAM_SIZE (192 * MiB)
/* Nothing answers DMA here. */
#define BUS_HOLE 0x7000000000ULL
/* Calls of bus_settle() after which something is taken not to happen. */
#define BUS_MAX_POLLS 2000

typedef struct Bus Bus;

typedef enum CardKind {
    CARD_RDMA_UET,
    CARD_CONNECTX3
} CardKind;

typedef struct BusConfig {
    CardKind kind;
    uint8_t station; /* of port 1; port 2 is the next */
    uint8_t ports;
    bool cable;     /* joins the two ports, and leaves the test no wire */
    bool root_port; /* under QEMU: the card is behind one */
    /* Under QEMU: options that make netdev wire1, in place of the test's. */
    const char *backend;
    const char *properties; /* under QEMU: more of them, for -device */
    const char *options;    /* under QEMU: the end of the command line */
    uint32_t max_contexts;
    uint32_t send_window;
    uint32_t ack_timeout_floor_ms;
    uint64_t max_host_memory;
    /* Each is the card's default if it is left zero. */
    uint32_t uet_payload_size;
    uint16_t uet_udp_port;
    uint8_t uet_ip_protocol;
    bool uet_no_crc;
    bool device_memory; /* under QEMU the card always has it */
} BusConfig;

#define BUS_DEFAULTS               \
    { .station = 1,                \
      .ports = 2,                  \
      .max_contexts = 4,           \
      .send_window = 16,           \
      .ack_timeout_floor_ms = 250, \
      .max_host_memory = 256 * MiB }

Bus *bus_new(const BusConfig *config);
void bus_free(Bus *bus);

uint64_t bus_ram(Bus *bus);
void bus_read(Bus *bus, uint64_t addr, void *buf, size_t len);
void bus_write(Bus *bus, uint64_t addr, const void *buf, size_t len);

/* Values are numbers, whatever the byte order of the card. */
uint32_t bus_read_register(Bus *bus, uint32_t offset);
void bus_write_register(Bus *bus, uint32_t offset, uint32_t value);
void bus_write_doorbell(Bus *bus, uint32_t offset, uint32_t value);
/* Only connectx3 has such a doorbell. */
void bus_write_doorbell64(Bus *bus, uint32_t offset, uint64_t value);

/* Whether @vector has fired since the last call. */
bool bus_take_interrupt(Bus *bus, unsigned vector);

/* Lets deferred work run.  QEMU may need several calls to finish it. */
void bus_settle(Bus *bus);
void bus_advance(Bus *bus, int64_t ns);

void bus_set_link(Bus *bus, unsigned port, bool up);
/* The card has seen the frame when this returns. */
void bus_inject(Bus *bus, unsigned port, const GByteArray *frame);
/* The oldest frame that the port has sent, or NULL. */
GByteArray *bus_capture(Bus *bus, unsigned port);

#endif
