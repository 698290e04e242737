// SPDX-License-Identifier: GPL-2.0-or-later
/* Building and hashing frames. */
#include "packet.h"

#include <arpa/inet.h>
#include <net/ethernet.h>

/* Each returns the end of what it wrote. */
static uint8_t *put(uint8_t *at, uint64_t value, int size)
{
	while (size--)
		*at++ = value >> 8 * size;
	return at;
}

static uint8_t *put_addresses(uint8_t *at, const struct packet *p)
{
	int family = p->ipv6 ? AF_INET6 : AF_INET, size = p->ipv6 ? 16 : 4;

	check(inet_pton(family, p->src ?: p->ipv6 ? TEST_SRC6 : TEST_SRC4, at));
	check(inet_pton(family,
			p->dst		?:
				p->ipv6 ? TEST_DST6 :
					  TEST_DST4,
			at + size));
	return at + 2 * size;
}

static uint8_t *put_ports(uint8_t *at, const struct packet *p)
{
	at = put(at, p->sport ?: TEST_SPORT, 2);
	return put(at, p->dport ?: TEST_DPORT, 2);
}

void mac_put(uint8_t *bytes, uint64_t mac)
{
	put(bytes, mac, ETH_ALEN);
}

static uint8_t protocol_of(const struct packet *p)
{
	return p->protocol ?: IPPROTO_UDP;
}

static uint32_t sum(const uint8_t *start, const uint8_t *end)
{
	uint32_t total = 0;

	for (size_t i = 0; start + i < end; i++)
		total += start[i] << (i % 2 ? 0 : 8);
	return total;
}

static void put_checksum(uint8_t *at, uint32_t total, bool bad)
{
	while (total >> 16)
		total = (total & 0xffff) + (total >> 16);
	put(at, ~total ^ (bad ? 0x0101 : 0), 2);
}

static uint8_t *put_ipv4(uint8_t *ip, const uint8_t *end,
			 const struct packet *p)
{
	uint8_t *at = put(ip, p->options ? 0x46 : 0x45, 1);

	at = put(at, p->tos, 1);
	at = put(at, end - ip, 2);
	at = put(at, 0, 2);
	at = put(at, p->fragment, 2);
	at = put(at, p->ttl ?: TEST_TTL, 1);
	at = put(at, protocol_of(p), 1);
	at = put(at, 0, 2);
	at = put_addresses(at, p);
	if (p->options)
		at = put(at, IPOPT_NOP * 0x01010101, 4);
	put_checksum(ip + offsetof(struct iphdr, check), sum(ip, at),
		     p->bad_ip_checksum);
	return at;
}

static uint8_t *put_ipv6(uint8_t *ip, const uint8_t *end,
			 const struct packet *p)
{
	uint8_t after_options = p->fragment ? IPPROTO_FRAGMENT : protocol_of(p);
	uint8_t *at = put(ip, 6 << 28 | p->tos << 20 | p->flow_label, 4);

	at = put(at, end - ip - 40, 2);
	at = put(at, p->options ? IPPROTO_DSTOPTS : after_options, 1);
	at = put(at, p->ttl ?: TEST_TTL, 1);
	at = put_addresses(at, p);
	if (p->options) {
		at = put(at, after_options, 1);
		at = put(at, 0, 7);
	}
	if (p->fragment) {
		at = put(at, protocol_of(p) << 8, 2);
		at = put(at,
			 (p->fragment & IP_OFFMASK) << 3 |
				 !!(p->fragment & IP_MF),
			 2);
		at = put(at, 0, 4);
	}
	return at;
}

/* Every protocol gets ports, so that a card that wrongly reads them is caught.
 */
static void put_l4(uint8_t *l4, const uint8_t *end, const struct packet *p)
{
	uint8_t pseudo[32], *at = put_ports(l4, p);
	uint32_t total;

	if (protocol_of(p) == IPPROTO_TCP) {
		at = put(at, 0, 8);
		at = put(at, 0x5010ffff, 4); /* header length, ACK, window */
		put(at, 0, 4);
	} else {
		at = put(at, end - l4, 2);
		put(at, 0, 2);
	}
	total = sum(pseudo, put_addresses(pseudo, p)) + protocol_of(p) +
		(end - l4);
	put_checksum(at, total + sum(l4, end), p->bad_l4_checksum);
}

void frame_build(struct frame *frame, const struct packet *p)
{
	uint8_t *at = frame->data, *end;

	frame->length = p->length ?: TEST_LENGTH;
	end = at + frame->length;
	pattern_fill(at, frame->length, frame->length);
	at = put(at, p->dmac ?: TEST_DMAC, ETH_ALEN);
	at = put(at, p->smac ?: TEST_SMAC, ETH_ALEN);
	for (int i = 0; i < 2 && p->vlans[i]; i++) {
		at = put(at, !i && p->vlans[1] ? ETH_P_8021AD : ETH_P_8021Q, 2);
		at = put(at, p->vlans[i], 2);
	}

	if (p->ethertype)
		put(at, p->ethertype, 2);
	else if (p->ipv6)
		put_l4(put_ipv6(put(at, ETH_P_IPV6, 2), end, p), end, p);
	else
		put_l4(put_ipv4(put(at, ETH_P_IP, 2), end, p), end, p);
}

bool frame_equals(const struct frame *frame, const struct packet *packet)
{
	struct frame built;

	frame_build(&built, packet);
	return frame->length == built.length &&
	       !memcmp(frame->data, built.data, built.length);
}

bool frame_is_test(const uint8_t *data)
{
	uint8_t smac[ETH_ALEN];

	mac_put(smac, TEST_SMAC);
	return !memcmp(data + ETH_ALEN, smac, ETH_ALEN - 1);
}

static bool bit_at(const uint8_t *bytes, size_t index)
{
	return bytes[index / 8] & 0x80 >> index % 8;
}

uint32_t packet_hash(const struct packet *packet, const uint8_t *key,
		     bool ports)
{
	uint8_t input[RSS_KEY_SIZE - 4] = {};
	uint8_t *end = put_addresses(input, packet);
	uint32_t hash = 0;

	if (ports)
		put_ports(end, packet);
	for (size_t i = 0; i < 8 * sizeof(input); i++)
		for (size_t j = 0; bit_at(input, i) && j < 32; j++)
			hash ^= (uint32_t)bit_at(key, i + j) << (31 - j);
	return hash;
}
