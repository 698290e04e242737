/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Device properties: wrong ones stop QEMU by name, and the extremes work */
#include "qemu/osdep.h"
#include "qemu/sockets.h"
#include "qobject/qstring.h"
#include "driver/debug.h"
#include "driver/qemu.h"
#include "driver/qp.h"

/* In each, the last property is the one at fault. */
static const char *const wrong[] = {
    "ports=0",
    "ports=3",
    "max-contexts=1",
    "max-contexts=1025",
    "send-window=1",
    "send-window=4097",
    "ack-timeout-floor-ms=60001",
    "max-host-memory=1048575",
    "uet-payload-size=512",
    "uet-payload-size=3000",
    "uet-payload-size=16384",
    "uet-udp-port=0",
    "uet-udp-port=4791",
    "uet-ip-protocol=17",
    "uet-ip-protocol=58",
    "uet-crc=perhaps",
    "faults=drop:rate=2",
    "faults=drop:port=2",
    "faults=fatal",
    "fault-seed=many",
    "link-rate=200",
    "link-buffer=1G",
    "link-ecn=perhaps",
    "link=buffer=64K:xoff=128K",
    "link=port=2:ecn=on",
    "netdev=missing",
    "mac=nonsense",
    "mac=01:00:5e:00:00:01",
    "ports=1,netdev2=spare",
    "ports=1,mac2=52:54:00:00:00:02",
    "ports=2,mac2=ff:ff:ff:ff:ff:ff",
    "ports=2,mac=52:54:00:00:00:02,mac2=52:54:00:00:00:02",
};

/* QEMU stays stopped, so nothing is sent.  Descriptor 100 is a UDP socket. */
static const char *const wrong_cables[] = {
    "local=1,remote=2,id=spare",
    "id=wire,remote=2,local=0",
    "id=wire,remote=2,local=65536",
    "id=wire,remote=2,local=:1",
    "id=wire,remote=2,local=::1:1",
    "id=wire,remote=2,local=1,fd=0",
    "id=wire,remote=2,fd=0",
    "id=wire,remote=2,fd=999",
    "id=wire,local=1,remote=2,vni=16777216",
    "id=wire,local=1,remote=2,buffer=1K",
    "id=wire,local=1,remote=2,buffer=2G",
    "id=wire,fd=100,remote=",
    "id=wire,fd=100,remote=2+",
    "id=wire,fd=100,remote=2+127.0.0.1:2",
    "id=wire,fd=100,remote=[::1]:2",
    "id=wire,fd=100,remote=2,pcap=/dev/null/file",
};

static void expect_refusal(const char *device, const char *properties)
{
    const char *last = strrchr(properties, ',');
    const char *culprit = last ? last + 1 : properties;
    g_autofree char *name = g_strndup(culprit, strcspn(culprit, "="));
    /* A QEMU that accepts the device quits, and does not hang the test. */
    g_autofree char *script = g_strdup_printf(
        "echo quit | $QTEST_QEMU_BINARY -machine q35 -accel qtest -nodefaults "
        "-display none -S -monitor stdio -netdev hubport,id=spare,hubid=0 "
        "-device '%s,%s'",
        device, properties);
    const char *argv[] = { "sh", "-c", script, NULL };
    g_autofree char *errors = NULL;
    const char *message;
    int status;

    g_assert_true(g_spawn_sync(NULL, (char **)argv, NULL,
                               G_SPAWN_SEARCH_PATH |
                                   G_SPAWN_STDOUT_TO_DEV_NULL |
                                   G_SPAWN_LEAVE_DESCRIPTORS_OPEN,
                               NULL, NULL, NULL, &errors, &status, NULL));
    g_test_message("%s", errors);
    g_assert_true(WIFEXITED(status));
    g_assert_cmpint(WEXITSTATUS(status), ==, 1);
    /* QEMU repeats the whole option ahead of the message proper. */
    message = strstr(errors, properties);
    g_assert_nonnull(message);
    g_assert_nonnull(strstr(message + strlen(properties), name));
}

static void test_wrong(const void *properties)
{
    expect_refusal("rdma-uet", properties);
}

static void test_wrong_cable(const void *properties)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET,
        .sin_addr.s_addr = htonl(INADDR_LOOPBACK),
    };
    int fd = socket(AF_INET, SOCK_DGRAM, 0);

    g_assert(fd >= 0);
    g_assert_no_errno(bind(fd, (struct sockaddr *)&address, sizeof(address)));
    g_assert_no_errno(dup2(fd, 100));
    expect_refusal("rdma-uet-udp", properties);
    close(100);
    close(fd);
}

static void test_extreme(const void *config)
{
    g_autoptr(Card) card = card_new(config);

    expect_ok(context_command(card->root, RUET_CMD_QUERY_DEVICE, NULL, 0));
    g_assert_cmpuint(card->response.device.ports, ==, card->config.ports);
    card_check_working(card);
}

static void test_defaults(void)
{
    QTestState *qts = qtest_init("-machine q35 -nodefaults "
                                 "-device rdma-uet,ports=2 -device rdma-uet");
    g_autofree char *info = qtest_hmp(qts, "info network");
    g_autoptr(GHashTable) macs =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    for (char *p = info; (p = strstr(p, "macaddr=")); p++) {
        g_hash_table_add(macs, g_strndup(p + strlen("macaddr="), 17));
    }
    g_assert_cmpuint(g_hash_table_size(macs), ==, 3);
    qtest_quit(qts);
}

static void expect_text(Card *card, const char *property, const char *want)
{
    g_autoptr(QString) got = qobject_to(QString, bus_get(card->bus, property));

    g_assert_cmpstr(qstring_get_str(got), ==, want);
}

/* They may come in any order, and change while the card runs. */
static void test_link(void)
{
    BusConfig config = BUS_DEFAULTS;
    g_autoptr(Card) card = NULL;
    g_autofree char *error = NULL;

    config.properties = "link-xoff=32M,link=rate=0.2gbit:buffer=32M";
    card = card_new(&config);
    expect_text(card, "link", "rate=200Mbit:buffer=32M:xoff=32M");
    expect_text(card, "link-xon", "24M");

    error = bus_set(card->bus, "link-buffer", "1M");
    g_assert_cmpstr(error, ==, "xoff (32M) cannot be more than buffer (1M)");
    g_assert_null(bus_set(card->bus, "link-rate", "1Gbit"));
    expect_text(card, "link", "rate=1Gbit:buffer=32M:xoff=32M");
    expect_event(card->events, RUET_EVENT_PORT_CHANGE, 1);
}

int main(int argc, char **argv)
{
    static const BusConfig least = {
        .station = 1,
        .ports = 1,
        .max_contexts = 2,
        .send_window = 2,
        .ack_timeout_floor_ms = 0,
        .max_host_memory = 1 * MiB,
    };
    static const BusConfig most = {
        .station = 1,
        .ports = 2,
        .max_contexts = 1024,
        .send_window = 4096,
        .ack_timeout_floor_ms = 60000,
        .max_host_memory = 1 * TiB,
    };

    g_test_init(&argc, &argv, NULL);
    for (int i = 0; i < ARRAY_SIZE(wrong); i++) {
        g_autofree char *path =
            g_strconcat("/properties/wrong/", wrong[i], NULL);

        g_test_add_data_func(path, wrong[i], test_wrong);
    }
    for (int i = 0; i < ARRAY_SIZE(wrong_cables); i++) {
        g_autofree char *path =
            g_strconcat("/properties/wrong-cable/", wrong_cables[i], NULL);

        g_test_add_data_func(path, wrong_cables[i], test_wrong_cable);
    }
    g_test_add_data_func("/properties/least", &least, test_extreme);
    g_test_add_data_func("/properties/most", &most, test_extreme);
    g_test_add_func("/properties/link", test_link);
    g_test_add_func("/properties/defaults", test_defaults);
    return g_test_run();
}
