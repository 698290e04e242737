// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The netdev's queues, set with ethtool.  Node 1 opens TCP connections to node
 * 0, and each node predicts the hash and queue of what it receives.
 */
#include <arpa/inet.h>
#include <linux/filter.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <net/if.h>

#include "lib/endpoint.h"
#include "lib/net.h"
#include "lib/packet.h"

#define TABLE_SIZE 128
#define FLOWS 12
#define SERVER_PORT "18601"

static uint8_t key[RSS_KEY_SIZE], table[TABLE_SIZE];

static const char *netdev(void)
{
	return fabric_setting("NETDEV", 1);
}

static void set_key(uint32_t seed)
{
	char text[3 * RSS_KEY_SIZE + 1];

	pattern_fill(key, sizeof(key), seed + test_rank());
	for (size_t i = 0; i < sizeof(key); i++)
		sprintf(text + 3 * i, ":%02x", key[i]);
	shell("ethtool -X %s hkey %s", netdev(), text + 1);
	check(strstr(shell("ethtool -x %s", netdev()), text + 1));
}

static void set_channels(int count)
{
	shell("ethtool -X %s default && ethtool -L %s combined %d", netdev(),
	      netdev(), count);
	for (int i = 0; i < TABLE_SIZE; i++)
		table[i] = i % count;
}

/*
 * A socket for the frames to which the stack was given @hash.  Each is cut to
 * the length of its skb's queue_mapping, which is its queue plus one.
 */
static int watch_hash(uint32_t hash)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, SKF_AD_OFF + SKF_AD_RXHASH),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, hash, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, 0),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, SKF_AD_OFF + SKF_AD_QUEUE),
		BPF_STMT(BPF_RET | BPF_A, 0),
	};
	struct sock_fprog program = { ARRAY_SIZE(code), code };
	struct sockaddr_ll address = { AF_PACKET, htons(ETH_P_ALL),
				       if_nametoindex(netdev()) };
	int fd = must_fd(socket(AF_PACKET, SOCK_RAW | SOCK_NONBLOCK, 0));

	check_eq(setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &program,
			    sizeof(program)),
		 0);
	check_eq(bind(fd, (struct sockaddr *)&address, sizeof(address)), 0);
	return fd;
}

/* Writes the address of one end of a connection, and returns its port. */
static uint16_t describe_end(int fd, bool remote, char *host)
{
	struct sockaddr_storage storage;
	struct sockaddr *address = (struct sockaddr *)&storage;
	socklen_t size = sizeof(storage);
	char port[NI_MAXSERV];

	check_eq(remote ? getpeername(fd, address, &size) :
			  getsockname(fd, address, &size),
		 0);
	check_eq(getnameinfo(address, size, host, NI_MAXHOST, port,
			     sizeof(port), NI_NUMERICHOST | NI_NUMERICSERV),
		 0);
	return atoi(port);
}

/* Returns the queue. */
static int check_connection(int fd, bool ipv6)
{
	char src[NI_MAXHOST], dst[NI_MAXHOST], bytes[64] = {};
	struct packet incoming = { .ipv6 = ipv6, .src = src, .dst = dst };
	uint32_t hash;
	int watcher;

	incoming.sport = describe_end(fd, true, src);
	incoming.dport = describe_end(fd, false, dst);
	hash = packet_hash(&incoming, key, true);
	watcher = watch_hash(hash);
	peer_sync();

	check_eq(send(fd, bytes, 1, 0), 1);
	check_eq(recv(fd, bytes, 1, 0), 1);
	check_eq(recv(watcher, bytes, sizeof(bytes), 0) - 1,
		 table[hash % TABLE_SIZE]);
	close(watcher);
	close(fd);
	return table[hash % TABLE_SIZE];
}

static void run_flows(const char *server, int *flows_on_queue)
{
	struct addrinfo *address = tcp_address(server, SERVER_PORT);
	int listener = test_rank() ? -1 : tcp_listen(address);
	bool ipv6 = address->ai_family == AF_INET6;

	peer_sync();
	for (int i = 0; i < FLOWS; i++) {
		int fd;

		if (listener >= 0)
			fd = must_fd(accept(listener, NULL, NULL));
		else
			fd = tcp_connect(address);
		flows_on_queue[check_connection(fd, ipv6)]++;
	}
	if (listener >= 0)
		close(listener);
	freeaddrinfo(address);
}

static void check_flows(int queues)
{
	char *before = shell("ethtool -S %s", netdev()), *after;
	int flows_on_queue[16] = {};

	run_flows("node0", flows_on_queue);
	run_flows("node0-v6", flows_on_queue);
	after = shell("ethtool -S %s", netdev());
	for (int queue = 0; queue < queues; queue++) {
		char name[32];

		snprintf(name, sizeof(name),
			 is_connectx3() ? "rx%d_packets" :
					  "rx_queue_%d_packets",
			 queue);
		check(number_after(after, name) >=
		      number_after(before, name) + flows_on_queue[queue]);
	}
}

static void new_key_and_table(void)
{
	set_channels(4);
	set_key(10);
	shell("ethtool -X %s weight 1 0 2 1", netdev());
	for (int i = 0; i < TABLE_SIZE; i++)
		table[i] = i < 32 ? 0 : i < 96 ? 2 : 3;
	check_flows(4);

	/* The table names queue 3, and outlasts a change that leaves it room.
	 */
	shell("! ethtool -L %s combined 3 && ethtool -L %s combined 5",
	      netdev(), netdev());
	check_flows(5);
}

static void channels(void)
{
	static const int counts[] = { 16, 3, 1 };

	set_key(20);
	for (size_t i = 0; i < ARRAY_SIZE(counts); i++) {
		const char *now;

		set_channels(counts[i]);
		now = must(strstr(shell("ethtool -l %s", netdev()), "Current"));
		check_eq(number_after(now, "Combined"), counts[i]);
		check_flows(counts[i]);
	}
}

/* mlx4_en's table always cycles through the first 2^N of its rings. */
static void mlx4_rings(void)
{
	int rings = sysconf(_SC_NPROCESSORS_ONLN);

	check(rings > 1);
	shell("ethtool -L %s rx %d tx %d", netdev(), rings, rings);
	for (int used = rings; used; used /= 2) {
		set_key(30 + used);
		shell("ethtool -X %s equal %d", netdev(), used);
		for (int i = 0; i < TABLE_SIZE; i++)
			table[i] = i % used;
		check_flows(used);
	}
	shell("ethtool -X %s equal %d", netdev(), rings);
}

static const struct test_case mlx4_cases[] = {
	{ "rings", mlx4_rings },
};

static const struct test_case cases[] = {
	{ "new-key-and-table", new_key_and_table },
	{ "channels", channels },
};

int main(void)
{
	if (is_connectx3())
		return test_run("netdev-rss", mlx4_cases,
				ARRAY_SIZE(mlx4_cases), NULL);
	return test_run("netdev-rss", cases, ARRAY_SIZE(cases), NULL);
}
