/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Frames to order, and what they hash to.  Shares no code with the card. */
#ifndef GUEST_PACKET_H
#define GUEST_PACKET_H

#include <netinet/in.h>
#include <netinet/ip.h>

#include "test.h"

#define FRAME_MAX 9100
#define RSS_KEY_SIZE 40

/* What a field that is left zero becomes. */
#define TEST_DMAC 0x020000000001
#define TEST_SMAC 0x02aabbccdd01
#define TEST_SRC4 "192.0.2.1"
#define TEST_DST4 "192.0.2.2"
#define TEST_SRC6 "2001:db8::1"
#define TEST_DST6 "2001:db8::2"
#define TEST_SPORT 1000
#define TEST_DPORT 2000
#define TEST_TTL 64
#define TEST_LENGTH 128

/* The default is UDP in IPv4, with right checksums. */
struct packet {
	uint64_t dmac;
	uint64_t smac; /* frame_is_test() lets only the last byte differ */
	uint16_t vlans[2]; /* the outer tag first */
	uint16_t ethertype; /* for a frame that is not IP */
	bool ipv6;
	bool options; /* IPv4 options, or an IPv6 extension header */
	const char *src;
	const char *dst;
	uint8_t protocol;
	uint8_t tos;
	uint8_t ttl;
	uint16_t fragment; /* IP_DF, IP_MF and the offset */
	uint32_t flow_label;
	uint16_t sport;
	uint16_t dport;
	uint16_t length; /* of the whole frame */
	bool bad_ip_checksum;
	bool bad_l4_checksum;
};

#define PACKET(...) (&(struct packet){ __VA_ARGS__ })

struct frame {
	uint32_t length;
	uint8_t data[FRAME_MAX];
};

void frame_build(struct frame *frame, const struct packet *packet);
bool frame_equals(const struct frame *frame, const struct packet *packet);
/* Tells ours from what the kernels send of their own accord. */
bool frame_is_test(const uint8_t *data);
void mac_put(uint8_t *bytes, uint64_t mac);

/* The Toeplitz hash of the addresses, and of the ports too if @ports. */
uint32_t packet_hash(const struct packet *packet, const uint8_t *key,
		     bool ports);

#endif
