// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * TCP segmentation by the card.  Node 1 sends, and node 0's kernel, not its
 * card, verifies the checksums.
 */
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <net/if.h>

#include "lib/endpoint.h"
#include "lib/net.h"

#define SERVER_PORT "18602"
#define STREAM_BYTES (512 << 10)
/* An IPv6 option that receivers skip (RFC 4727). */
#define EXPERIMENTAL_OPTION 0x1e

static uint8_t data[STREAM_BYTES];

static const char *netdev(void)
{
	return fabric_setting("NETDEV", 1);
}

static void receive_stream(const struct addrinfo *server)
{
	int listener = tcp_listen(server), fd;

	shell("ethtool -K %s rx off", netdev());
	peer_sync();

	fd = must_fd(accept(listener, NULL, NULL));
	check_eq(recv(fd, data, sizeof(data), MSG_WAITALL), sizeof(data));
	check(pattern_matches(data, sizeof(data), 1));
	check_eq(number_after(shell("nstat -asz"), "TcpInCsumErrors"), 0);
	shell("ethtool -K %s rx on", netdev());
	peer_sync();
}

/* A packet socket sees what the driver is given. */
static int open_tap(void)
{
	struct sockaddr_ll address = { AF_PACKET, htons(ETH_P_ALL),
				       if_nametoindex(netdev()) };
	int fd = must_fd(socket(AF_PACKET, SOCK_RAW | SOCK_NONBLOCK, 0));
	int room = 8 * STREAM_BYTES;

	check_eq(setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &room,
			    sizeof(room)),
		 0);
	check_eq(bind(fd, (struct sockaddr *)&address, sizeof(address)), 0);
	return fd;
}

static bool saw_packet_over_mtu(int tap)
{
	ssize_t mtu = atoi(read_text("/sys/class/net/%s/mtu", netdev()));
	ssize_t length;

	do {
		length = recv(tap, NULL, 0, MSG_TRUNC);
	} while (length >= 0 && length <= ETH_HLEN + mtu);
	return length >= 0;
}

/* What the card refused to send, in all. */
static uint64_t failures(void)
{
	const char *statistics;

	if (!is_connectx3())
		return port_stat(1, "error_completions") +
		       port_stat(1, "tx_drop_oversized");
	statistics = shell("ethtool -S %s", netdev());
	return number_after(statistics, "tx_errors") +
	       number_after(statistics, "tx_dropped");
}

/* Returns whether the card had to cut any packet. */
static bool send_stream(int fd, const struct addrinfo *server)
{
	uint64_t before = failures();
	int tap = open_tap();

	pattern_fill(data, sizeof(data), 1);
	peer_sync();
	check_eq(connect(fd, server->ai_addr, server->ai_addrlen), 0);
	check_eq(send(fd, data, sizeof(data), 0), sizeof(data));
	peer_sync();

	check_eq(failures(), before);
	return saw_packet_over_mtu(tap);
}

/* With @options the headers are too long for the card, and the kernel cuts. */
static void stream(const char *host, bool options)
{
	struct addrinfo *server = tcp_address(host, SERVER_PORT);
	uint8_t header[256] = { 0, sizeof(header) / 8 - 1, EXPERIMENTAL_OPTION,
				sizeof(header) - 4 };
	int fd;

	if (!test_rank()) {
		receive_stream(server);
		return;
	}
	fd = tcp_socket(server);
	if (options)
		check_eq(setsockopt(fd, SOL_IPV6, IPV6_DSTOPTS, header,
				    sizeof(header)),
			 0);
	check_eq(send_stream(fd, server), !options);
}

static void ipv4(void)
{
	stream("node0", false);
}

static void ipv6(void)
{
	stream("node0-v6", false);
}

static void long_headers(void)
{
	stream("node0-v6", true);
}

static const struct test_case cases[] = {
	{ "ipv4", ipv4 },
	{ "ipv6", ipv6 },
	{ "long-headers", long_headers },
};

int main(void)
{
	return test_run("netdev-offloads", cases, ARRAY_SIZE(cases), NULL);
}
