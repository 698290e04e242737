/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The fuzzers' wire.  A frame comes back with its addresses exchanged, so the
 * card is its own peer, and a script finds sequence numbers, keys and PDC ids
 * that are right at any depth.  It can then lose, repeat or alter the frames.
 */
#include "qemu/osdep.h"
#include "qemu/crc32c.h"
#include "core/frame.h"
#include "driver/roce.h"
#include "fixture.h"

#define MAX_QUEUED           64
#define MAX_FRAMES_PER_ENTRY 512
#define CRC_SIZE             4

static void exchange(uint8_t *pair, size_t size)
{
    uint8_t first[16];

    memcpy(first, pair, size);
    memcpy(pair, pair + size, size);
    memcpy(pair + size, first, size);
}

static size_t address_size(const RuetFrame *frame)
{
    return ruet_frame_has(frame, RUET_LAYER_IPV4) ? 4 : 16;
}

static size_t addresses_offset(const RuetFrame *frame)
{
    return frame->l3 + (ruet_frame_has(frame, RUET_LAYER_IPV4) ? 12 : 8);
}

static bool parse_ip(RuetFrame *frame, const GByteArray *bytes)
{
    if (bytes->len < ETHERNET_SIZE) {
        return false;
    }
    ruet_frame_parse(frame, bytes->data, bytes->len);
    /* A GRH has its length and addresses where IPv6 has them. */
    return frame->grh ||
           ruet_frame_has(frame, RUET_LAYER_IPV4 | RUET_LAYER_IPV6);
}

static void seal_crc(Fixture *s, GByteArray *bytes, const RuetFrame *frame)
{
    uint16_t port = be16_to_cpu(frame->key.dst_port);
    bool udp = ruet_frame_has(frame, RUET_LAYER_UDP);
    size_t start = addresses_offset(frame), end = bytes->len - CRC_SIZE;

    if (frame->grh || (udp && port == ROCE_PORT)) {
        /* The test driver knows no second tag. */
        if (frame->l3 <= ETHERNET_SIZE + TAG_SIZE &&
            end >= frame->l4 + udp * UDP_SIZE + BTH_SIZE &&
            (frame->l3 == ETHERNET_SIZE || bytes->data[12] == 0x81)) {
            roce_seal(bytes);
        }
    } else if ((udp ? port == RUET_DEFAULT_UET_UDP_PORT :
                      frame->key.protocol == RUET_DEFAULT_UET_PROTOCOL) &&
               !s->card->config.uet_no_crc && end >= frame->l4) {
        stl_be_p(bytes->data + end,
                 crc32c(UINT32_MAX, bytes->data + start, end - start));
    }
}

static void seal(Fixture *s, GByteArray *bytes, unsigned flags)
{
    RuetFrame frame;
    uint8_t *ip;
    bool ipv4;

    if (!parse_ip(&frame, bytes)) {
        return;
    }
    ip = bytes->data + frame.l3;
    ipv4 = ruet_frame_has(&frame, RUET_LAYER_IPV4);
    if (!(flags & SEAL_NO_IP_LENGTH)) {
        stw_be_p(ip + (ipv4 ? 2 : 4),
                 bytes->len - frame.l3 - (ipv4 ? 0 : IPV6_SIZE));
    }
    if (!(flags & SEAL_NO_UDP_LENGTH) &&
        ruet_frame_has(&frame, RUET_LAYER_UDP)) {
        stw_be_p(bytes->data + frame.l4 + 4, bytes->len - frame.l4);
    }
    if (!(flags & SEAL_NO_CHECKSUMS) && ipv4) {
        ipv4_seal(ip);
    }
    if (!(flags & SEAL_NO_CRC)) {
        seal_crc(s, bytes, &frame);
    }
}

static void reflect(GByteArray *bytes)
{
    RuetFrame frame;

    if (is_multicast_ether_addr(bytes->data)) {
        return;
    }
    exchange(bytes->data, ETH_ALEN);
    if (parse_ip(&frame, bytes)) {
        exchange(bytes->data + addresses_offset(&frame), address_size(&frame));
    }
}

void mirror_collect(Fixture *s)
{
    unsigned count = 0;

    for (unsigned port = 1; port <= s->card->config.ports; port++) {
        GByteArray *bytes;

        while ((bytes = bus_capture(s->card->bus, port))) {
            g_assert_cmpuint(count++, <, MAX_FRAMES_PER_ENTRY);
            if (s->wire.length < MAX_QUEUED) {
                reflect(bytes);
                g_queue_push_tail(&s->wire, bytes);
            } else {
                g_byte_array_unref(bytes);
            }
        }
    }
}

/* Frees @bytes. */
static void deliver(Fixture *s, GByteArray *bytes, unsigned flags)
{
    seal(s, bytes, flags);
    card_inject(s->card, flags & SEAL_SECOND_PORT ? 2 : 1, bytes);
    fixture_after_entry(s);
}

static void carry(Fixture *s, unsigned count, bool as_batch)
{
    for (; count && s->wire.length; count--) {
        GByteArray *bytes = g_queue_pop_head(&s->wire);

        if (as_batch) {
            seal(s, bytes, 0);
            fake_inject_batched(s->card->bus, 1, bytes);
            g_byte_array_unref(bytes);
            fixture_after_entry(s);
        } else {
            deliver(s, bytes, 0);
        }
    }
    if (as_batch) {
        ruet_core_end_batch(fake_core(s->card->bus));
    }
}

static void set_size(GByteArray *bytes, unsigned size)
{
    unsigned old = bytes->len;

    g_byte_array_set_size(bytes, size);
    if (size > old) {
        memset(bytes->data + old, 0, size - old);
    }
}

static GByteArray *invent(Step step)
{
    GByteArray *bytes = g_byte_array_new();
    unsigned size = step_shift(&step) % (RUET_MAX_FRAME + 2);

    g_byte_array_append(bytes, step.data, step.size);
    set_size(bytes, size);
    return bytes;
}

static GByteArray *tamper(GByteArray *bytes, const Step *step)
{
    Tamper change;
    int size;

    step_read(step, &change, sizeof(change));
    size = bytes->len + (int16_t)le16_to_cpu(change.growth);
    set_size(bytes, CLAMP(size, 0, RUET_MAX_FRAME));
    for (size_t i = 0; i < MIN(bytes->len, sizeof(change.flips)); i++) {
        bytes->data[i] ^= change.flips[i];
    }
    return bytes;
}

void mirror_play(Fixture *s, Step step)
{
    unsigned position = step.which % MAX(s->wire.length, 1);
    GByteArray *bytes;

    if (step.action == DO_FRAME) {
        deliver(s, invent(step), step.which);
        return;
    }
    if (!s->wire.length) {
        return;
    }

    switch (step.action) {
    case DO_TAMPER:
        deliver(s, tamper(g_queue_pop_head(&s->wire), &step), step.which);
        break;
    case DO_CARRY:
        carry(s, 1 + step.which % MAX_QUEUED, step.which & CARRY_AS_BATCH);
        break;
    case DO_DROP:
        g_byte_array_unref(g_queue_pop_nth(&s->wire, position));
        break;
    case DO_DUPLICATE:
        bytes = g_queue_peek_nth(&s->wire, position);
        g_queue_push_tail(
            &s->wire, g_byte_array_new_take(g_memdup2(bytes->data, bytes->len),
                                            bytes->len));
        break;
    default:
        deliver(s, g_queue_pop_nth(&s->wire, position), 0);
    }
}
