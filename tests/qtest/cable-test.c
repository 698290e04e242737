/* SPDX-License-Identifier: GPL-2.0-or-later */
/* rdma-uet-udp, with a raw QP on its near side and plain sockets on the far */
#include "qemu/osdep.h"
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <netinet/udp.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include "qemu/atomic.h"
#include "qemu/sockets.h"
#include "driver/debug.h"
#include "driver/qemu.h"
#include "driver/steering.h"

#define MAX_ENDS   3
#define VNI        0x123456
#define TIMEOUT_MS 30000

typedef struct Bench {
    Card *card;
    Qp *qp;
    struct sockaddr_in cable;
    int ends[MAX_ENDS];
    bool vxlan;
} Bench;

static const uint8_t vxlan_header[] = { 0x08, 0, 0, 0, 0x12, 0x34, 0x56, 0 };

static int bound_socket(struct sockaddr_in *address)
{
    int fd = socket(AF_INET, SOCK_DGRAM, 0);
    socklen_t size = sizeof(*address);

    g_assert(fd >= 0);
    *address = (struct sockaddr_in){
        .sin_family = AF_INET,
        .sin_addr.s_addr = htonl(INADDR_LOOPBACK),
    };
    g_assert_no_errno(bind(fd, (struct sockaddr *)address, size));
    g_assert_no_errno(getsockname(fd, (struct sockaddr *)address, &size));
    return fd;
}

/* It has its port on every address, and hears only loopback. */
static int wildcard_socket(struct sockaddr_in *address)
{
    int fd = socket(AF_INET, SOCK_DGRAM, 0);
    socklen_t size = sizeof(*address);

    g_assert(fd >= 0);
    *address = (struct sockaddr_in){ .sin_family = AF_INET };
    g_assert_no_errno(
        setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, "lo", sizeof("lo")));
    g_assert_no_errno(bind(fd, (struct sockaddr *)address, size));
    g_assert_no_errno(getsockname(fd, (struct sockaddr *)address, &size));
    address->sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    return fd;
}

typedef int (*SocketFn)(struct sockaddr_in *address);

/* The first @remotes ends are the cable's remotes, and the others strangers. */
static Bench bench_open(unsigned remotes, const char *options,
                        SocketFn make_socket, bool lists_itself)
{
    g_autoptr(GString) backend = g_string_new(NULL);
    Bench bench = { .vxlan = strstr(options, "vni=") };
    int fd = make_socket(&bench.cable);
    BusConfig config = BUS_DEFAULTS;
    Flow flow = { 0 };

    g_string_printf(backend, "-device rdma-uet-udp,id=wire1,fd=%d%s", fd,
                    options);
    for (unsigned i = 0; i < MAX_ENDS; i++) {
        struct sockaddr_in address;

        bench.ends[i] = bound_socket(&address);
        qemu_set_cloexec(bench.ends[i]);
        if (i < remotes) {
            g_string_append_printf(backend, i ? "+127.0.0.1:%u" : ",remote=%u",
                                   ntohs(address.sin_port));
        }
        if (!i && lists_itself) {
            g_string_append_printf(backend, "+%u", ntohs(bench.cable.sin_port));
        }
    }
    config.backend = backend->str;
    bench.card = card_new(&config);
    close(fd);
    bench.qp = raw_qp_new(bench.card->root, 1);
    flow.qp = bench.qp;
    station_mac(config.station, flow.value.dmac);
    memset(flow.mask.dmac, 0xff, sizeof(flow.mask.dmac));
    flow_add(&flow);
    return bench;
}

static Bench bench_new(unsigned remotes, const char *options)
{
    return bench_open(remotes, options, bound_socket, false);
}

static void bench_clear(Bench *bench)
{
    card_free(bench->card);
    for (unsigned i = 0; i < MAX_ENDS; i++) {
        close(bench->ends[i]);
    }
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Bench, bench_clear)

static GByteArray *frame_between(unsigned from, unsigned to, size_t length,
                                 unsigned salt)
{
    Packet packet = packet_between(from, to, NETWORK_IPV4);

    packet.data = pattern(salt);
    packet.length = length;
    return packet_build(&packet);
}

static void send_bytes(Bench *bench, unsigned end, const void *data,
                       size_t size)
{
    g_assert_cmpint(sendto(bench->ends[end], data, size, 0,
                           (struct sockaddr *)&bench->cable,
                           sizeof(bench->cable)),
                    ==, size);
}

static GByteArray *datagram_of(Bench *bench, const GByteArray *frame)
{
    GByteArray *datagram = g_byte_array_new();

    g_byte_array_append(datagram, vxlan_header,
                        bench->vxlan ? sizeof(vxlan_header) : 0);
    return g_byte_array_append(datagram, frame->data, frame->len);
}

static void send_frame(Bench *bench, unsigned end, const GByteArray *frame)
{
    g_autoptr(GByteArray) datagram = datagram_of(bench, frame);

    send_bytes(bench, end, datagram->data, datagram->len);
}

/* The next frame that the card gets, or that an end gets, must be @frame. */
static void expect_at_card(Bench *bench, const GByteArray *frame)
{
    struct ruet_cqe cqe;
    int tries = 0;

    while (!slot_take(bench->qp, frame, &cqe)) {
        g_assert_cmpint(tries++, <, BUS_MAX_POLLS);
    }
}

static void expect_at_end(Bench *bench, unsigned end, const GByteArray *frame)
{
    g_autoptr(GByteArray) want = datagram_of(bench, frame);
    struct pollfd waiting = { .fd = bench->ends[end], .events = POLLIN };
    uint8_t got[SLOT_SIZE];
    ssize_t size;

    g_assert_cmpint(poll(&waiting, 1, TIMEOUT_MS), ==, 1);
    size = recv(waiting.fd, got, sizeof(got), 0);
    g_assert_cmpmem(got, size, want->data, want->len);
}

/* Also shows that nothing else was on its way, in either direction. */
static void exchange(Bench *bench, unsigned end)
{
    g_autoptr(GByteArray) in = frame_between(PEER_STATION + end, 1, 77, 1);
    g_autoptr(GByteArray) out = frame_between(1, PEER_STATION + end, 78, 2);

    send_frame(bench, end, in);
    expect_at_card(bench, in);
    raw_send(bench->qp, out, 0);
    expect_at_end(bench, end, out);
}

/* Sends @count frames with one doorbell, from the buffer at *@at onwards. */
static void post_frames(Bench *bench, GByteArray *const *frames, unsigned count,
                        uint64_t *at)
{
    Qp *qp = bench->qp;

    for (unsigned i = 0; i < count; i++) {
        Sge sge = mr_write(qp->mr, *at, frames[i]->data, frames[i]->len);

        qp_push_send(qp, &(Send){ .unsignaled = true, .sge = { sge } });
        *at += frames[i]->len;
    }
    ring_publish(qp->send);
    bus_settle(bench->card->bus);
}

/* Sizes that make GSO batches, end them and start others, from one doorbell. */
static void test_one_frame_a_datagram(const void *options)
{
    static const size_t sizes[] = { 100, 100, 100, 60,  100, 101, 1400, 1400,
                                    18,  18,  900, 900, 899, 899, 900,  30 };
    g_auto(Bench) bench = bench_new(1, options);
    GByteArray *frames[ARRAY_SIZE(sizes)];
    uint64_t at = SLOT_SIZE * SLOT_COUNT;

    for (int i = 0; i < ARRAY_SIZE(sizes); i++) {
        frames[i] = frame_between(1, PEER_STATION, sizes[i], i);
    }
    post_frames(&bench, frames, ARRAY_SIZE(frames), &at);
    for (int i = 0; i < ARRAY_SIZE(sizes); i++) {
        expect_at_end(&bench, 0, frames[i]);
        g_byte_array_unref(frames[i]);
    }
    exchange(&bench, 0);
}

static void test_batch_is_split(const void *options)
{
    g_auto(Bench) bench = bench_new(1, options);
    g_autoptr(GByteArray) batch = g_byte_array_new();
    GByteArray *frames[SLOT_COUNT - 1];
    int size = 0;

    for (int i = 0; i < ARRAY_SIZE(frames); i++) {
        g_autoptr(GByteArray) datagram = NULL;
        bool last = i == ARRAY_SIZE(frames) - 1;

        frames[i] = frame_between(PEER_STATION, 1, last ? 200 : 1000, i);
        datagram = datagram_of(&bench, frames[i]);
        g_byte_array_append(batch, datagram->data, datagram->len);
        size = MAX(size, datagram->len);
    }
    g_assert_no_errno(
        setsockopt(bench.ends[0], SOL_UDP, UDP_SEGMENT, &size, sizeof(size)));
    send_bytes(&bench, 0, batch->data, batch->len);
    for (int i = 0; i < ARRAY_SIZE(frames); i++) {
        expect_at_card(&bench, frames[i]);
        g_byte_array_unref(frames[i]);
    }
}

static void test_ignored(const void *remotes)
{
    g_auto(Bench) bench = bench_new(GPOINTER_TO_UINT(remotes), "");
    g_autoptr(GByteArray) frame = frame_between(PEER_STATION, 1, 100, 9);

    send_frame(&bench, MAX_ENDS - 1, frame);
    send_bytes(&bench, 0, frame->data, 0);
    send_bytes(&bench, 0, frame->data, ETHERNET_SIZE - 1);
    send_bytes(&bench, 0, pattern(0), 65507);
    exchange(&bench, 0);
}

static void test_learning(void)
{
    g_auto(Bench) bench = bench_new(2, "");
    g_autoptr(GByteArray) out = frame_between(1, PEER_STATION + 1, 100, 3);
    g_autoptr(GByteArray) in = frame_between(PEER_STATION + 1, 1, 100, 4);

    raw_send(bench.qp, out, 0);
    expect_at_end(&bench, 0, out);
    expect_at_end(&bench, 1, out);
    exchange(&bench, 1);
    exchange(&bench, 0);

    /* The station moves. */
    send_frame(&bench, 0, in);
    expect_at_card(&bench, in);
    raw_send(bench.qp, out, 0);
    expect_at_end(&bench, 0, out);
    exchange(&bench, 1);

    memset(out->data, 0xff, 6);
    raw_send(bench.qp, out, 0);
    expect_at_end(&bench, 0, out);
    expect_at_end(&bench, 1, out);
}

static void test_lists_itself(const void *wildcard)
{
    g_auto(Bench) bench =
        bench_open(2, "", wildcard ? wildcard_socket : bound_socket, true);
    g_autoptr(GByteArray) out = frame_between(1, PEER_STATION + 1, 100, 3);

    raw_send(bench.qp, out, 0);
    expect_at_end(&bench, 0, out);
    expect_at_end(&bench, 1, out);
    exchange(&bench, 1);
    exchange(&bench, 0);
    /* The frame that was flooded has not come back. */
    expect_stat(bench.card, RX_PACKETS, 2);
}

static void test_vxlan(void)
{
    g_auto(Bench) bench = bench_new(1, ",vni=" stringify(VNI));
    g_autoptr(GByteArray) frame = frame_between(PEER_STATION, 1, 100, 5);
    g_autoptr(GByteArray) wrong = datagram_of(&bench, frame);

    wrong->data[6] ^= 1;
    send_bytes(&bench, 0, wrong->data, wrong->len);
    wrong->data[6] ^= 1;
    wrong->data[0] = 0;
    send_bytes(&bench, 0, wrong->data, wrong->len);
    send_bytes(&bench, 0, vxlan_header, sizeof(vxlan_header));
    exchange(&bench, 0);

    /* Any port of a remote's host may send. */
    send_frame(&bench, 1, frame);
    expect_at_card(&bench, frame);
}

static void test_link_and_stop(void)
{
    g_auto(Bench) bench = bench_new(1, "");
    g_autoptr(GByteArray) frame = frame_between(PEER_STATION, 1, 100, 6);
    g_autoptr(GByteArray) lost = frame_between(1, PEER_STATION, 100, 7);
    QTestState *qts = qemu_state(bench.card->bus);
    struct ruet_cqe cqe;

    bus_set_link(bench.card->bus, 1, false);
    expect_event(bench.card->events, RUET_EVENT_PORT_CHANGE, 1);
    raw_send(bench.qp, lost, 0);
    bus_settle(bench.card->bus);
    bus_set_link(bench.card->bus, 1, true);
    expect_event(bench.card->events, RUET_EVENT_PORT_CHANGE, 1);
    exchange(&bench, 0);

    qtest_qmp_assert_success(qts, "{'execute': 'stop'}");
    send_frame(&bench, 0, frame);
    bus_settle(bench.card->bus);
    g_assert_false(cq_poll(bench.qp->recv_cq, &cqe));
    qtest_qmp_assert_success(qts, "{'execute': 'cont'}");
    expect_at_card(&bench, frame);
}

static void test_pcap(void)
{
    g_autofree char *path = NULL;
    int fd = g_file_open_tmp("cable-XXXXXX.pcap", &path, NULL);
    g_autofree char *options = g_strconcat(",pcap=", path, NULL);
    g_auto(Bench) bench = bench_new(1, options);
    /* The file's header, and each frame with its own. */
    size_t headers = ETHERNET_SIZE + IPV4_SIZE + UDP_SIZE + 16;

    exchange(&bench, 0);
    g_assert_cmpint(lseek(fd, 0, SEEK_END), ==, 24 + 2 * headers + 77 + 78);
    close(fd);
    unlink(path);
}

static bool socket_full;

/* Refuses each sendmmsg() while the socket is full, and else every other. */
static void *answer_sends(void *listener)
{
    int fd = GPOINTER_TO_INT(listener);
    bool refuse = false;

    for (;;) {
        struct seccomp_notif_resp answer = { 0 };
        struct seccomp_notif call = { 0 };

        /* Either ioctl fails if a signal has interrupted the caller. */
        if (ioctl(fd, SECCOMP_IOCTL_NOTIF_RECV, &call)) {
            g_assert(errno == EINTR || errno == ENOENT);
            continue;
        }
        refuse = !refuse || qatomic_read(&socket_full);
        answer.id = call.id;
        answer.error = refuse ? -EAGAIN : 0;
        answer.flags = refuse ? 0 : SECCOMP_USER_NOTIF_FLAG_CONTINUE;
        ioctl(fd, SECCOMP_IOCTL_NOTIF_SEND, &answer);
    }
    return NULL;
}

/*
 * The loopback device never lets a sender's buffer fill, so a seccomp filter
 * plays the part.  It stays, and each QEMU that starts later inherits it.
 */
static bool intercept_sends(void)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_sendmmsg, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = { ARRAY_SIZE(code), code };
    int fd;

    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    fd = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                 SECCOMP_FILTER_FLAG_NEW_LISTENER, &filter);
    if (fd < 0) {
        return false;
    }
    g_thread_unref(g_thread_new("sends", answer_sends, GINT_TO_POINTER(fd)));
    return true;
}

/* Flooded frames of growing sizes need more messages than one call takes. */
static void check_full_socket(void)
{
    g_auto(Bench) bench = bench_new(MAX_ENDS, "");
    uint64_t at = SLOT_SIZE * SLOT_COUNT;
    GByteArray *frames[32];
    unsigned taken = ARRAY_SIZE(frames) - 2;

    for (int i = 0; i < ARRAY_SIZE(frames); i++) {
        frames[i] = frame_between(1, PEER_STATION, 100 + i, i);
    }
    qatomic_set(&socket_full, true);
    post_frames(&bench, frames, taken, &at);
    expect_report(bench.card, "port-states", "[{'blocked': false}, {}]");

    /* One more waits in the net layer, and the last in the send ring. */
    post_frames(&bench, frames + taken, 2, &at);
    expect_report(bench.card, "port-states",
                  "[{'blocked': true, 'counters': {'tx_packets': %d}}, {}]",
                  taken + 1);

    qatomic_set(&socket_full, false);
    for (int i = 0; i < ARRAY_SIZE(frames); i++) {
        for (unsigned end = 0; end < MAX_ENDS; end++) {
            expect_at_end(&bench, end, frames[i]);
        }
        g_byte_array_unref(frames[i]);
    }
    for (unsigned end = 0; end < MAX_ENDS; end++) {
        exchange(&bench, end);
    }
}

static void test_full_socket(void)
{
    if (intercept_sends()) {
        check_full_socket();
    } else {
        g_test_skip("seccomp has no user notification");
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_data_func("/cable/send/plain", "", test_one_frame_a_datagram);
    g_test_add_data_func("/cable/send/vxlan", ",vni=" stringify(VNI),
                         test_one_frame_a_datagram);
    g_test_add_data_func("/cable/receive/plain", "", test_batch_is_split);
    g_test_add_data_func("/cable/receive/vxlan", ",vni=" stringify(VNI),
                         test_batch_is_split);
    g_test_add_data_func("/cable/ignored/one-remote", GUINT_TO_POINTER(1),
                         test_ignored);
    g_test_add_data_func("/cable/ignored/two-remotes", GUINT_TO_POINTER(2),
                         test_ignored);
    g_test_add_func("/cable/learning", test_learning);
    g_test_add_data_func("/cable/lists-itself/address", NULL,
                         test_lists_itself);
    g_test_add_data_func("/cable/lists-itself/wildcard", "", test_lists_itself);
    g_test_add_func("/cable/vxlan", test_vxlan);
    g_test_add_func("/cable/link-and-stop", test_link_and_stop);
    g_test_add_func("/cable/pcap", test_pcap);
    /* Last, because its filter cannot be taken off. */
    g_test_add_func("/cable/full-socket", test_full_socket);
    return g_test_run();
}
