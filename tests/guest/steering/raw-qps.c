// SPDX-License-Identifier: GPL-2.0-or-later
/* Raw Ethernet QPs: privilege, frame sizes and checksums. */
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "lib/steering.h"

#define UNPRIVILEGED_UID 1000
#define ROCE_PORT 4791

static struct sink *receiver(void)
{
	struct sink *sink = sink_qp(1);

	steer_tests(sink->qp, 1);
	return sink;
}

static void become_user_with(uint32_t capabilities)
{
	struct __user_cap_header_struct header = {
		_LINUX_CAPABILITY_VERSION_3
	};
	struct __user_cap_data_struct data[2] = { { capabilities,
						    capabilities } };

	check_eq(prctl(PR_SET_KEEPCAPS, 1), 0);
	check_eq(setuid(UNPRIVILEGED_UID), 0);
	check_eq(syscall(SYS_capset, &header, data), 0);
}

static void with_cap_net_raw(void)
{
	struct sink *sink;

	become_user_with(CAP_TO_MASK(CAP_NET_RAW));
	sink = receiver();
	wire_send(1, PACKET());
	check_eq(sink_take(sink), 1);
}

static void without_cap_net_raw(void)
{
	struct sink *wq = sink_wq();
	struct ibv_wq_init_attr another = wq_attr(ibv_cq_ex_to_cq(wq->cq));
	struct ibv_qp_init_attr_ex attr;

	become_user_with(0);
	check_refused(ibv_create_wq(device_get()->context, &another), EPERM);
	attr = endpoint_new(IBV_QPT_RAW_PACKET)->init;
	check_refused(ibv_create_qp_ex(device_get()->context, &attr), EPERM);
	attr = rss_attr(table_of(&wq, 1), HASH_ALL);
	check_refused(ibv_create_qp_ex(device_get()->context, &attr), EPERM);
}

static bool arrives_whole(struct sink *sink, const struct packet *packet)
{
	wire_send(1, packet);
	return sink_take(sink) == 1 && frame_equals(&sink->last.frame, packet);
}

static void sizes(void)
{
	struct sink *sink = receiver();

	check(arrives_whole(sink, PACKET(.length = 60)));
	check(arrives_whole(sink, PACKET(.length = 1515)));
	check(arrives_whole(sink, PACKET(.length = 9014)));
	check(arrives_whole(sink, PACKET(.length = 9018, .vlans = { 0x6005 })));
	check_eq(sink->last.vlan, 0x6005);
}

static void within_one_card(void)
{
	struct sink *sender = sink_qp(1), *sink = receiver();

	sink_send(sender, PACKET());
	/* A frame that came by cable shows that the card is done with that one.
	 */
	wire_send(1, PACKET(.dmac = TEST_DMAC + 1));
	check_eq(sink_take(sink), 1);
	check(frame_equals(&sink->last.frame, PACKET()));
}

static bool checksums_ok(struct sink *sink, const struct packet *packet)
{
	check(arrives_whole(sink, packet));
	return sink->last.flags & IBV_WC_IP_CSUM_OK;
}

static void checksum_flags(void)
{
	struct sink *sink = receiver();
	struct ibv_device_attr_ex attr;

	check_eq(ibv_query_device_ex(device_get()->context, NULL, &attr), 0);
	check(attr.raw_packet_caps & IBV_RAW_PACKET_CAP_IP_CSUM);
	check(attr.device_cap_flags_ex & IBV_DEVICE_RAW_IP_CSUM);

	check(checksums_ok(sink, PACKET()));
	check(checksums_ok(sink,
			   PACKET(.protocol = IPPROTO_TCP, .length = 129)));
	check(checksums_ok(sink, PACKET(.options = true, .vlans = { 5 })));
	check(!checksums_ok(sink, PACKET(.bad_ip_checksum = true)));
	check(!checksums_ok(sink, PACKET(.bad_l4_checksum = true)));
	check(!checksums_ok(sink, PACKET(.fragment = IP_MF)));
	check(!checksums_ok(sink, PACKET(.ethertype = 0x88b5)));
	/* ibv_poll_cq(3) defines the flag for IPv4 alone. */
	check(!checksums_ok(sink, PACKET(.ipv6 = true)));
}

static bool is_repaired(struct sink *sink, const struct packet *good)
{
	struct packet bad = *good;

	bad.bad_ip_checksum = true;
	bad.bad_l4_checksum = true;
	wire_send_with(1, &bad, IBV_SEND_IP_CSUM);
	return sink_take(sink) == 1 && frame_equals(&sink->last.frame, good);
}

static void checksum_offload(void)
{
	struct sink *sink = receiver();

	check(is_repaired(sink, PACKET()));
	check(is_repaired(sink,
			  PACKET(.protocol = IPPROTO_TCP, .length = 9013)));
	check(is_repaired(sink, PACKET(.options = true, .vlans = { 5 })));
	check(is_repaired(sink, PACKET(.ipv6 = true)));
	check(is_repaired(sink, PACKET(.ipv6 = true, .options = true,
				       .protocol = IPPROTO_TCP)));
}

static void bad_sizes_sent(void)
{
	uint64_t truncated = port_stat(1, "tx_drop_truncated");
	uint64_t oversized = port_stat(1, "tx_drop_oversized");
	struct sink *sender = sink_qp(1), *sink = receiver();

	sink_send(sender, PACKET(.length = 13, .ethertype = 0x88b5));
	sink_send(sender, PACKET(.length = 9015));
	sink_send(sender, PACKET());
	check_eq(port_stat(1, "tx_drop_truncated") - truncated, 1);
	check_eq(port_stat(1, "tx_drop_oversized") - oversized, 1);
	check_eq(sink_take(sink), 1);
}

static void oversized_received(void)
{
	const char *netdev = fabric_setting("NETDEV", 1);
	uint64_t drops = port_stat(1, "rx_drop_oversized");
	struct sink *sink = receiver();

	shell("ip link set %s mtu 1500", netdev);
	wire_send(1, PACKET(.length = 1514));
	wire_send(1, PACKET(.length = 1515));
	shell("ip link set %s mtu 9000", netdev);
	check_eq(sink_take(sink), 1);
	check_eq(sink->last.frame.length, 1514);
	check_eq(port_stat(1, "rx_drop_oversized") - drops, 1);
}

static void truncated_received(void)
{
	uint64_t drops = port_stat(1, "rx_drop_truncated");

	/* Too short for RoCE's transport header and ICRC. */
	wire_send(1, PACKET(.dmac = port_mac(1), .ipv6 = true,
			    .dst = "fd77:0:0:1::1", .dport = ROCE_PORT,
			    .length = 70));
	check_eq(port_stat(1, "rx_drop_truncated") - drops, 1);
}

static void short_buffer(void)
{
	uint64_t drops = port_stat(1, "rx_drop_short_buffer");
	struct sink *sink = sink_empty_qp(1);

	steer_tests(sink->qp, 1);
	sink_post(sink, 0, 100);
	wire_send(1, PACKET(.length = 101));
	check_eq(sink_take(sink), 0);
	check_eq(sink->buffers[0][100], 0);
	check_eq(port_stat(1, "rx_drop_short_buffer") - drops, 1);
	check(arrives_whole(sink, PACKET(.length = 100)));
}

static const struct test_case cases[] = {
	{ "with-cap-net-raw", with_cap_net_raw },
	{ "without-cap-net-raw", without_cap_net_raw },
	{ "sizes", sizes },
	{ "within-one-card", within_one_card },
	{ "checksum-flags", checksum_flags },
	{ "checksum-offload", checksum_offload },
	{ "bad-sizes-sent", bad_sizes_sent },
	{ "oversized-received", oversized_received },
	{ "truncated-received", truncated_received },
	{ "short-buffer", short_buffer },
};

int main(void)
{
	return test_run("raw", cases, ARRAY_SIZE(cases), wire_serve);
}
