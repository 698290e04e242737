/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Moving a message between packets and guest memory, a whole word at a time.
 *
 * Packets divide a message without regard to its address, so a word can lie in
 * two of them.  The part that comes first is kept in the card until the other
 * is there.  Likewise the message's last word waits for all other packets.
 */
#ifndef HW_RDMA_UET_MESSAGE_H
#define HW_RDMA_UET_MESSAGE_H

#include "key.h"
#include "words.h"

/* Where a message lies: in @sg, or if that is NULL, in @mr from @start on. */
typedef struct RuetBuffer {
    RuetQp *qp;
    const RuetSgList *sg;
    RuetMr *mr;
    uint64_t start;
    uint32_t length;
} RuetBuffer;

/* Bytes of a message that are to be written together.  Zeroed, it is free. */
typedef struct RuetFragment {
    uint32_t offset;
    uint16_t present; /* a bit for each of @bytes */
    uint8_t length;
    uint8_t bytes[2 * RUET_WORD];
} RuetFragment;

/* Each gap in a message takes two, and its end one.  More gaps can tear. */
#define RUET_SPLIT_WORDS 7

typedef struct RuetFragments {
    RuetFragment words[RUET_SPLIT_WORDS];
    RuetFragment end; /* from the last whole word on */
} RuetFragments;

/* The part of a word that has been read for one packet, and is the next's. */
typedef struct RuetReadAhead {
    uint64_t packet;
    uint8_t length;
    uint8_t bytes[RUET_WORD];
} RuetReadAhead;

/* One packet's part of a message, which the caller has checked to fit. */
typedef struct RuetPayload {
    void *data;
    uint32_t offset;
    uint32_t length;
} RuetPayload;

static inline RuetBuffer ruet_sg_buffer(RuetQp *qp, const RuetSgList *sg,
                                        uint32_t length)
{
    return (RuetBuffer){ qp, sg, .length = MIN(length, sg->length) };
}

/*
 * Both return false for a bad key or a DMA error.  @last says that no other
 * packet of the message is missing.
 */
bool ruet_message_store_in_order(const RuetBuffer *buffer, RuetFragment *held,
                                 RuetPayload payload, bool last);
bool ruet_message_store(const RuetBuffer *buffer, RuetFragments *held,
                        RuetPayload payload, bool last);

/* @packet and @next are any numbers that identify this packet and the next. */
bool ruet_message_load(const RuetBuffer *buffer, RuetReadAhead *ahead,
                       RuetPayload payload, uint64_t packet, uint64_t next);

#endif
