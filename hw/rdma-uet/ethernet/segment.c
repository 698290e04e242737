/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * TCP segmentation for raw QPs.
 *
 * Only a count of segments outlives a step.  Each step reads the headers again
 * and checks them again, so the guest gains nothing by changing them midway.
 */
#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "hw/rdma-uet/core/device.h"
#include "hw/rdma-uet/core/frame.h"
#include "segment.h"

#define IPV4_LENGTH  2
#define IPV4_ID      4
#define IPV6_LENGTH  4
#define TCP_SEQUENCE 4
#define TCP_OFFSET   12
#define TCP_FLAGS    13

/* Where one segment's data is in the message, after the headers. */
typedef struct Segment {
    size_t headers;
    size_t offset;
    size_t length;
    bool last;
} Segment;

/* Returns the rule that the request breaks, if any. */
static const char *segment_locate(Segment *segment, const RuetSend *send,
                                  const RuetFrame *frame, uint32_t number)
{
    uint64_t offset = (uint64_t)number * send->segment_size;
    size_t headers, data;

    if (!ruet_frame_has(frame, RUET_LAYER_TCP) || frame->routed) {
        return "not TCP, or a fragment, or with a routing header";
    }
    headers = frame->l4 + (frame->data[frame->l4 + TCP_OFFSET] >> 4) * 4UL;
    if (headers < frame->l4 + RUET_TCP_HLEN || headers > frame->length) {
        return "the TCP header is too short, or ends too late";
    }
    if (!send->segment_size || headers + send->segment_size > RUET_MAX_FRAME) {
        return "the segment size is 0, or fits no frame";
    }
    data = send->length - headers;
    if (number && offset >= data) {
        return "it has changed since its last segment";
    }

    *segment = (Segment){
        .headers = headers,
        .offset = offset,
        .length = MIN(data - offset, send->segment_size),
        .last = data - offset <= send->segment_size,
    };
    return NULL;
}

static void segment_adjust_headers(uint8_t *data, const RuetFrame *frame,
                                   const Segment *segment, uint32_t number)
{
    size_t ip_length = segment->headers + segment->length - frame->l3;
    uint8_t *ip = data + frame->l3;
    uint8_t *tcp = data + frame->l4;

    if (ruet_frame_has(frame, RUET_LAYER_IPV4)) {
        stw_be_p(ip + IPV4_LENGTH, ip_length);
        stw_be_p(ip + IPV4_ID, lduw_be_p(ip + IPV4_ID) + number);
    } else {
        stw_be_p(ip + IPV6_LENGTH, ip_length - RUET_IPV6_HLEN);
    }
    stl_be_p(tcp + TCP_SEQUENCE,
             ldl_be_p(tcp + TCP_SEQUENCE) + segment->offset);
    if (number) {
        tcp[TCP_FLAGS] &= ~TH_CWR;
    }
    if (!segment->last) {
        tcp[TCP_FLAGS] &= ~(TH_FIN | TH_PUSH);
    }
}

RuetWcStatus ruet_segment_build(RuetQp *qp, const RuetSend *send, bool *last)
{
    size_t prefix = MIN(send->length, RUET_MAX_SEGMENT_HEADERS);
    RuetCore *core = qp->obj.core;
    uint8_t *data = core->tx_frame;
    Segment segment = { 0 };
    const char *fault;
    RuetFrame frame;

    if (send->length < ETH_HLEN ||
        send->length > core->interface->max_segmented) {
        return ruet_refuse(core, RUET_WC_LOC_LEN_ERR,
                           "QP 0x%x: %u bytes to segment: must be %d to %u",
                           qp->obj.number, send->length, ETH_HLEN,
                           core->interface->max_segmented);
    }
    if (!ruet_send_read(qp, send, 0, data, prefix)) {
        return RUET_WC_LOC_PROT_ERR;
    }
    ruet_frame_parse(&frame, data, prefix);
    fault = segment_locate(&segment, send, &frame, qp->segments_sent);
    if (fault) {
        return ruet_refuse(core, RUET_WC_LOC_QP_OP_ERR,
                           "QP 0x%x: send in segments of %u bytes: %s",
                           qp->obj.number, send->segment_size, fault);
    }
    if (!ruet_send_read(qp, send, segment.headers + segment.offset,
                        data + segment.headers, segment.length)) {
        return RUET_WC_LOC_PROT_ERR;
    }

    segment_adjust_headers(data, &frame, &segment, qp->segments_sent);
    core->tx_length = segment.headers + segment.length;
    ruet_frame_set_checksums(data, core->tx_length);
    *last = segment.last;
    return RUET_WC_SUCCESS;
}
