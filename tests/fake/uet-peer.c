/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The far end of an RU QP, played by the test packet by packet */
#include "qemu/osdep.h"
#include "qemu/crc32c.h"
#include "uet-peer.h"

#define UET_PORT  4793
#define CRC_SIZE  4
#define CRC_START (ETHERNET_SIZE + 12)

Far *far_new(Card *card, unsigned flags)
{
    Far *far = card_own(card, sizeof(*far));

    far->card = card;
    far->job = job_new(card, FAR_JOB);
    far->qp =
        ru_new(card->root, job_key_new(card->root, far->job), flags,
               .number = 0x003002, .entries = 256, .recv_cq_entries = 512);
    far->ah = ru_ah(card->root,
                    ru_address(PEER_STATION, 1, NETWORK_IPV4, RUET_UET_UDP));
    far->net =
        packet_between(PEER_STATION, card_station(card, 1), NETWORK_IPV4);
    far->net.dst_port = UET_PORT;
    far->net.no_l4_checksum = true;
    far->own_pdc = FAR_PDC;
    return far;
}

static uint32_t crc_of(const GByteArray *frame)
{
    return crc32c(UINT32_MAX, frame->data + CRC_START,
                  frame->len - CRC_START - CRC_SIZE);
}

GByteArray *far_frame(Far *far, const uint8_t *bytes, size_t size)
{
    g_autofree uint8_t *padded = g_malloc0(size + CRC_SIZE);
    Packet net = far->net;
    GByteArray *frame;

    net.data = memcpy(padded, bytes, size);
    net.length = size + CRC_SIZE;
    frame = packet_build(&net);
    stl_be_p(frame->data + frame->len - CRC_SIZE, crc_of(frame));
    return frame;
}

GByteArray *far_build(Far *far, const UetPacket *packet)
{
    size_t header = uet_packet_header_size(packet);
    g_autofree uint8_t *bytes = g_malloc0(header + packet->length);

    uet_packet_write_headers(packet, bytes);
    memcpy(bytes + header,
           packet->payload ?: pattern(packet->ses.message_offset % MiB),
           packet->length);
    return far_frame(far, bytes, header + packet->length);
}

void far_send(Far *far, const UetPacket *packet)
{
    card_inject(far->card, 1, far_build(far, packet));
}

UetPacket far_request(Far *far, uint32_t index, UetOpcode opcode,
                      uint32_t length)
{
    return (UetPacket){
        .pds = {
            .type = UET_RUD,
            .next = UET_NEXT_STANDARD,
            .flags = UET_PDS_ACK_NOW | (far->card_pdc ? 0 : UET_PDS_SYN),
            .psn = FAR_START + index,
            .offset = -1 - index,
            .source = far->own_pdc,
            .destination = far->card_pdc ?: index,
        },
        .ses = {
            .opcode = opcode,
            .flags = UET_SES_RELATIVE | UET_SES_START | UET_SES_END,
            .job = FAR_JOB,
            .pid = 2,
            .index = 3,
            .key = far->qp->mr->key,
            .buffer_offset = far->qp->mr->iova,
            .length = length,
        },
        .length = opcode == UET_OP_READ ? 0 : length,
    };
}

UetPacket far_part(UetPacket packet, unsigned part, unsigned parts)
{
    UetSes *ses = &packet.ses;

    ses->flags &=
        ~((part ? UET_SES_START : 0) | (part + 1 < parts ? UET_SES_END : 0));
    ses->payload_length = ses->length;
    ses->message_offset = part * ses->length;
    ses->length *= parts;
    return packet;
}

UetPacket far_ack(Far *far, uint32_t cack, uint32_t psn)
{
    return (UetPacket){
        .pds = {
            .type = UET_ACK_CC,
            .next = UET_NEXT_RESPONSE,
            .psn = cack,
            .offset = psn - cack,
            .source = far->own_pdc,
            .destination = far->card_pdc,
        },
        .ses.code = UET_RC_OK,
    };
}

void far_control(Far *far, UetControl control, uint32_t index, uint32_t payload)
{
    UetPacket packet = { far_request(far, index, 0, 0).pds };

    packet.pds.type = UET_CONTROL;
    packet.pds.next = control;
    packet.pds.payload = payload;
    far_send(far, &packet);
}

void far_nack(Far *far, const UetPacket *packet, UetNack code)
{
    UetPds nack = {
        .type = UET_NACK,
        .flags = packet->pds.flags & UET_PDS_RETX,
        .nack_code = code,
        .psn = packet->pds.psn,
        .destination = packet->pds.source,
    };

    far_send(far, &(UetPacket){ nack });
}

bool far_take(Far *far)
{
    g_autoptr(GByteArray) frame = NULL;
    Packet *net = &far->got_net;

    bus_settle(far->card->bus);
    frame = bus_capture(far->card->bus, 1);
    if (!frame) {
        return false;
    }
    *net = packet_parse(frame);
    g_assert_cmpmem(net->dmac, 6, far->net.smac, 6);
    g_assert_cmpmem(net->dst, 16, far->net.src, 16);
    g_assert_cmpuint(net->dst_port, ==, UET_PORT);
    g_assert_true(net->dont_fragment && net->no_l4_checksum);
    g_assert_cmphex((uint32_t)ldl_be_p(frame->data + frame->len - CRC_SIZE), ==,
                    crc_of(frame));
    g_assert_true(
        uet_packet_parse(&far->got, net->data, net->length - CRC_SIZE));
    far->got.payload = memcpy(far->data, far->got.payload, far->got.length);
    far->card_pdc = far->got.pds.source ?: far->card_pdc;
    net->data = NULL;
    return true;
}
