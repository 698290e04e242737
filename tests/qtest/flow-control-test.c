/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The cable's flow control: between QEMUs whose sockets are small, and against
 * a remote that the test plays.
 */
#include "qemu/osdep.h"
#include <linux/sock_diag.h>
#include <netinet/ip.h>
#include <poll.h>
#include "qemu/sockets.h"
#include "driver/debug.h"
#include "driver/qemu.h"
#include "driver/steering.h"

#define MAX_NODES  4
#define TIMEOUT_MS 60000
/* Sixty frames of this size are several times what the socket holds. */
#define BUFFER_SIZE (64 * KiB)
#define PACKETS     (QP_BUFFER_SIZE / QP_PATH_MTU)
#define MESSAGES    32

/* From docs/cable.md */
#define TTL_OFFER    200
#define TTL_ACCEPTED 168
#define REQUEST      0xc1
#define GRANT        0xc2
#define MESSAGE_SIZE 13

typedef struct Node {
    int fd;
    struct sockaddr_in address;
    Card *card; /* NULL if the test plays the node */
    Qp *raw;
} Node;

typedef struct Mesh {
    Node nodes[MAX_NODES];
    unsigned count;
} Mesh;

static void node_bind(Node *node)
{
    socklen_t size = sizeof(node->address);
    int buffer = BUFFER_SIZE;

    node->fd = qemu_socket(AF_INET, SOCK_DGRAM, 0);
    node->address = (struct sockaddr_in){
        .sin_family = AF_INET,
        .sin_addr.s_addr = htonl(INADDR_LOOPBACK),
    };
    g_assert_no_errno(bind(node->fd, (void *)&node->address, size));
    g_assert_no_errno(getsockname(node->fd, (void *)&node->address, &size));
    g_assert_no_errno(
        setsockopt(node->fd, SOL_SOCKET, SO_RCVBUF, &buffer, sizeof(buffer)));
}

/* Node @index is station @index + 1. */
static void node_start(Mesh *mesh, unsigned index)
{
    g_autoptr(GString) backend = g_string_new(NULL);
    Node *node = &mesh->nodes[index];
    BusConfig config = BUS_DEFAULTS;
    int inherited = dup(node->fd);
    const char *joint = ",remote=";

    g_string_printf(backend, "-device rdma-uet-udp,id=wire1,fd=%d", inherited);
    for (unsigned i = 0; i < mesh->count; i++) {
        if (i != index) {
            g_string_append_printf(backend, "%s%u", joint,
                                   ntohs(mesh->nodes[i].address.sin_port));
            joint = "+";
        }
    }
    config.station = index + 1;
    config.ports = 1;
    config.send_window = 0;
    config.backend = backend->str;
    node->card = card_new(&config);
    node->raw = raw_qp_new(node->card->root, 1);
    close(inherited);
}

static void mesh_clear(Mesh *mesh)
{
    for (unsigned i = 0; i < mesh->count; i++) {
        g_clear_pointer(&mesh->nodes[i].card, card_free);
        close(mesh->nodes[i].fd);
    }
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Mesh, mesh_clear)

static void await_stat(Card *card, enum ruet_stat stat, uint64_t want)
{
    int64_t deadline = g_get_monotonic_time() + TIMEOUT_MS * 1000LL;

    while (card_stat(card, RUET_STATS_PORT, 1, stat) < want &&
           g_get_monotonic_time() < deadline) {
        g_usleep(1000);
    }
    g_assert_cmpuint(card_stat(card, RUET_STATS_PORT, 1, stat), ==, want);
}

static GByteArray *frame_between(unsigned from, unsigned to)
{
    Packet packet = packet_between(from + 1, to + 1, NETWORK_IPV4);

    packet.data = pattern(0);
    packet.length = 1000;
    return packet_build(&packet);
}

static void node_send(Mesh *mesh, unsigned from, unsigned to)
{
    g_autoptr(GByteArray) frame = frame_between(from, to);

    raw_send(mesh->nodes[from].raw, frame, 0);
}

/* The first @cards nodes are QEMUs.  They have met, as they would for ARP. */
static Mesh mesh_new(unsigned count, unsigned cards)
{
    Mesh mesh = { .count = count };

    g_assert(count >= 2 && count <= MAX_NODES);
    for (unsigned i = 0; i < count; i++) {
        node_bind(&mesh.nodes[i]);
    }
    for (unsigned i = 0; i < cards; i++) {
        node_start(&mesh, i);
    }
    for (unsigned round = 1; cards > 1 && round <= 2; round++) {
        for (unsigned i = 0; i < cards; i++) {
            node_send(&mesh, i, 0xfe);
        }
        for (unsigned i = 0; i < cards; i++) {
            await_stat(mesh.nodes[i].card, RUET_STAT_RX_PACKETS,
                       round * (cards - 1ULL));
        }
    }
    return mesh;
}

/* What the kernel has dropped for want of room in the node's socket. */
static uint32_t node_drops(const Node *node)
{
    uint32_t info[SK_MEMINFO_VARS];
    socklen_t size = sizeof(info);

    g_assert_no_errno(
        getsockopt(node->fd, SOL_SOCKET, SO_MEMINFO, info, &size));
    return info[SK_MEMINFO_DROPS];
}

static void node_signal(const Node *node, int signal)
{
    g_assert_no_errno(kill(qtest_pid(qemu_state(node->card->bus)), signal));
}

/* Connects two new QPs, and returns the one on @from. */
static Qp *connect_nodes(Node *from, Node *to, enum ruet_qp_type type,
                         Sge *remote)
{
    Qp *a = qp_new(from->card->root, type), *b = qp_new(to->card->root, type);

    a->attr.retry_count = 0;
    qp_connect(a, b);
    *remote = mr_sge(b->mr, 0, QP_BUFFER_SIZE);
    return a;
}

static void post_writes(Qp *qp, Sge remote, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        qp_push_send(qp,
                     &(Send){ RUET_OP_WRITE, .remote = remote,
                              .sge = { mr_sge(qp->mr, 0, remote.length) } });
    }
    ring_publish(qp->send);
}

static void await_sends(Qp *qp, unsigned count, enum ruet_wc_status status)
{
    int64_t deadline = g_get_monotonic_time() + TIMEOUT_MS * 1000LL;
    struct ruet_cqe cqe;

    while (count) {
        g_assert_cmpint(g_get_monotonic_time(), <, deadline);
        if (cq_wait(qp->send_cq, &cqe)) {
            g_assert_cmpuint(cqe.status, ==, status);
            count--;
        }
    }
}

/* All others burst at node 0, which is not running when they start. */
static void test_incast(const void *data)
{
    unsigned count = GPOINTER_TO_UINT(data);
    g_auto(Mesh) mesh = mesh_new(count, count);
    Node *target = &mesh.nodes[0];
    Sge remotes[MAX_NODES];
    Qp *qps[MAX_NODES];

    for (unsigned i = 1; i < count; i++) {
        qps[i] =
            connect_nodes(&mesh.nodes[i], target, RUET_QPT_UC, &remotes[i]);
    }
    node_signal(target, SIGSTOP);
    for (unsigned i = 1; i < count; i++) {
        post_writes(qps[i], remotes[i], MESSAGES);
    }
    node_signal(target, SIGCONT);
    await_stat(target->card, RUET_STAT_RX_ROCE_PACKETS,
               (count - 1ULL) * MESSAGES * PACKETS);
    expect_stat(target->card, OUT_OF_SEQUENCE, 0);
    g_assert_cmpuint(node_drops(target), ==, 0);
}

static void test_stalled_remote(void)
{
    g_auto(Mesh) mesh = mesh_new(3, 3);
    Node *near = &mesh.nodes[0], *stalled = &mesh.nodes[1];
    Sge to_stalled, to_live, to_burst;
    Qp *waiting = connect_nodes(near, stalled, RUET_QPT_RC, &to_stalled);
    Qp *burst = connect_nodes(near, stalled, RUET_QPT_UC, &to_burst);
    Qp *live = connect_nodes(near, &mesh.nodes[2], RUET_QPT_RC, &to_live);

    qtest_qmp_assert_success(qemu_state(stalled->card->bus),
                             "{'execute': 'stop'}");
    post_writes(waiting, to_stalled, 1);
    post_writes(burst, to_burst, MESSAGES);
    bus_advance(near->card->bus, 10000 * MS);
    post_writes(live, to_live, MESSAGES);
    await_sends(live, MESSAGES, RUET_WC_SUCCESS);
    expect_object(near->card, "qps", burst->handle,
                  "{'send': {'waits-for': 'wire'}}");

    qtest_qmp_assert_success(qemu_state(stalled->card->bus),
                             "{'execute': 'cont'}");
    await_sends(waiting, 1, RUET_WC_SUCCESS);
    await_stat(stalled->card, RUET_STAT_RX_ROCE_PACKETS,
               (MESSAGES + 1ULL) * PACKETS);
}

static void test_gone_remote(const void *data)
{
    unsigned count = GPOINTER_TO_UINT(data);
    g_auto(Mesh) mesh = mesh_new(count, count);
    Node *near = &mesh.nodes[0], *gone = &mesh.nodes[1];
    Sge remote;
    Qp *rc = connect_nodes(near, gone, RUET_QPT_RC, &remote);
    Qp *uc = connect_nodes(near, gone, RUET_QPT_UC, &remote);

    g_clear_pointer(&gone->card, card_free);
    close(gone->fd);
    gone->fd = -1;
    post_writes(uc, remote, MESSAGES);
    await_sends(uc, MESSAGES, RUET_WC_SUCCESS);
    post_writes(rc, remote, 1);
    bus_advance(near->card->bus, 300 * MS);
    await_sends(rc, 1, RUET_WC_RETRY_EXC_ERR);
}

/* A new QEMU takes over the socket, as in a migration, and sends at once. */
static void test_successor(void)
{
    g_auto(Mesh) mesh = mesh_new(2, 2);
    Node *near = &mesh.nodes[0], *far = &mesh.nodes[1];
    Sge remote;
    Qp *qp;

    card_free(near->card);
    node_start(&mesh, 0);
    qp = connect_nodes(near, far, RUET_QPT_UC, &remote);
    post_writes(qp, remote, MESSAGES);
    await_stat(far->card, RUET_STAT_RX_ROCE_PACKETS, 1ULL * MESSAGES * PACKETS);
    g_assert_cmpuint(node_drops(far), ==, 0);
}

/* From node 1, which the test plays, to node 0. */
static void play_send(Mesh *mesh, int ttl, const void *data, size_t size)
{
    int fd = mesh->nodes[1].fd;

    g_assert_no_errno(setsockopt(fd, SOL_IP, IP_TTL, &ttl, sizeof(ttl)));
    g_assert_cmpint(sendto(fd, data, size, 0, (void *)&mesh->nodes[0].address,
                           sizeof(struct sockaddr_in)),
                    ==, size);
}

/* Takes a datagram, and returns its size.  The start is left in @message. */
static ssize_t play_take(Mesh *mesh, uint8_t *message)
{
    struct pollfd waiting = { .fd = mesh->nodes[1].fd, .events = POLLIN };

    g_assert_cmpint(poll(&waiting, 1, TIMEOUT_MS), ==, 1);
    return recv(waiting.fd, message, MESSAGE_SIZE, MSG_TRUNC);
}

/* Returns the position of the next datagram, which must be a request. */
static uint32_t play_take_request(Mesh *mesh)
{
    uint8_t message[MESSAGE_SIZE];

    g_assert_cmpint(play_take(mesh, message), ==, MESSAGE_SIZE);
    g_assert_cmphex(message[0], ==, REQUEST);
    return ldl_be_p(message + 1);
}

static void play_grant(Mesh *mesh, uint32_t position, uint32_t window)
{
    uint8_t message[MESSAGE_SIZE] = { GRANT };

    stl_be_p(message + 1, position);
    stl_be_p(message + 5, window);
    play_send(mesh, TTL_ACCEPTED, message, sizeof(message));
}

static void play_await_frame(Mesh *mesh)
{
    uint8_t message[MESSAGE_SIZE];

    while (play_take(mesh, message) == MESSAGE_SIZE) {
        g_assert_cmphex(message[0], ==, REQUEST);
    }
}

/* A frame waits for credit, however many requests and grants are lost. */
static void test_lost_messages(void)
{
    g_auto(Mesh) mesh = mesh_new(2, 1);
    g_autoptr(GByteArray) frame = frame_between(1, 0);
    uint32_t position;

    play_send(&mesh, TTL_OFFER, frame->data, frame->len);
    play_grant(&mesh, play_take_request(&mesh), 0);
    play_take_request(&mesh);
    node_send(&mesh, 0, 1);
    play_take_request(&mesh);
    position = play_take_request(&mesh);

    /* Nor does a grant count that answers no request. */
    play_grant(&mesh, position + GiB, MiB);
    play_take_request(&mesh);
    position = play_take_request(&mesh);
    play_grant(&mesh, position, MiB);
    play_await_frame(&mesh);
    expect_stat(mesh.nodes[0].card, RX_PACKETS, 1);
    expect_stat(mesh.nodes[0].card, RX_DROP_TRUNCATED, 0);

    /* A remote that no longer marks its frames is no longer waited for. */
    play_send(&mesh, IPDEFTTL, frame->data, frame->len);
    await_stat(mesh.nodes[0].card, RUET_STAT_RX_PACKETS, 2);
    for (unsigned i = 0; i < 1000; i++) {
        node_send(&mesh, 0, 1);
        play_await_frame(&mesh);
    }
}

/* A remote that has never shown the mark gets every frame, and nothing else. */
static void test_silent_remote(void)
{
    g_auto(Mesh) mesh = mesh_new(2, 1);
    uint8_t start[MESSAGE_SIZE];

    for (unsigned i = 0; i < 100; i++) {
        node_send(&mesh, 0, 1);
        g_assert_cmpint(play_take(&mesh, start), >, 1000);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_data_func("/flow-control/incast/1", GUINT_TO_POINTER(2),
                         test_incast);
    g_test_add_data_func("/flow-control/incast/3", GUINT_TO_POINTER(4),
                         test_incast);
    g_test_add_func("/flow-control/stalled", test_stalled_remote);
    g_test_add_data_func("/flow-control/gone/only-remote", GUINT_TO_POINTER(2),
                         test_gone_remote);
    g_test_add_data_func("/flow-control/gone/one-of-two", GUINT_TO_POINTER(3),
                         test_gone_remote);
    g_test_add_func("/flow-control/successor", test_successor);
    g_test_add_func("/flow-control/lost-messages", test_lost_messages);
    g_test_add_func("/flow-control/silent-remote", test_silent_remote);
    return g_test_run();
}
