/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Multicast groups of UD QPs */
#include "qemu/osdep.h"
#include "driver/peer.h"
#include "driver/shared.h"

static Qp *member_new(Card *card, Network network, unsigned port,
                      unsigned flags)
{
    Qp *qp = qp_new(card->root, RUET_QPT_UD, .port = port, .flags = flags);

    qp_raise(qp, RUET_QPS_RTS);
    for (int id = 0; id < 4; id++) {
        qp_recv_at(qp, id, 0, 200);
    }
    expect_ok(group_command(qp, RUET_CMD_ATTACH_GROUP, 1, network));
    return qp;
}

static void send_to_group(Qp *qp, unsigned n, Network network)
{
    struct ruet_address *address = &qp->attr.address;

    address->sgid_index = network;
    group_address(n, network, address->dgid, address->dmac);
    qp_send(qp, .ah = qp_new_ah(qp), .dest_qpn = RUET_MULTICAST_QPN,
            .qkey = QP_QKEY, .inline_data = pattern(0), .inline_length = 50);
    expect_send(qp, 0, SUCCESS);
}

static void check_delivery(Card *card, Network network)
{
    Qp *a = member_new(card, network, 1, 0);
    Qp *quiet = member_new(card, network, 1, RUET_QP_NO_OWN_MULTICAST);
    Qp *far = member_new(card, network, 2, 0);
    GByteArray *frame;

    expect_ok(group_command(a, RUET_CMD_ATTACH_GROUP, 1, network));
    send_to_group(quiet, 1, network);
    g_assert_cmpuint(expect_recv(a, 0, SUCCESS).src_qpn, ==, quiet->number);
    g_assert_true(mr_holds(a->mr, RUET_GRH_SIZE, pattern(0), 50));
    g_assert_true(cq_idle(a->recv_cq) && cq_idle(quiet->recv_cq) &&
                  cq_idle(far->recv_cq));
    frame = card_capture(card, 1);
    g_assert_nonnull(frame);
    card_inject(card, 2, frame);
    expect_recv(far, 0, SUCCESS);

    send_to_group(a, 2, network);
    send_to_group(a, 1, network);
    expect_recv(a, 1, SUCCESS);
    expect_recv(quiet, 0, SUCCESS);

    expect_ok(group_command(a, RUET_CMD_DETACH_GROUP, 1, network));
    expect_ok(qp_destroy(quiet));
    send_to_group(a, 1, network);
    g_assert_true(cq_idle(a->recv_cq) && cq_idle(quiet->recv_cq));
    card_drain(card, 1);
}

static void test_delivery(Card *card)
{
    check_delivery(card, NETWORK_IPV4);
    check_delivery(card, NETWORK_IPV6);
    /* A port counts a packet once, and only if the group has a member. */
    expect_stat(card, TX_ROCE_MULTICAST, 8);
    expect_stat(card, RX_ROCE_MULTICAST, 6);
    g_assert_cmpuint(port_stat(card, 2, RX_ROCE_MULTICAST), ==, 2);
}

static void test_limits(Card *card)
{
    struct ruet_resp_query_device device;
    Qp *qp = qp_new(card->root, RUET_QPT_UD);

    expect_ok(context_command(card->root, RUET_CMD_QUERY_DEVICE, NULL, 0));
    device = card->response.device;
    for (int n = 0; n <= le16_to_cpu(device.max_groups); n++) {
        expect_status(group_command(qp, RUET_CMD_ATTACH_GROUP, n, NETWORK_IPV6),
                      n < le16_to_cpu(device.max_groups) ?
                          RUET_OK :
                          RUET_ERR_NO_RESOURCES);
    }
    expect_ok(qp_destroy(qp));
    for (int n = 0; n <= device.max_group_qps; n++) {
        qp = qp_new(card->root, RUET_QPT_UD);
        expect_status(group_command(qp, RUET_CMD_ATTACH_GROUP, 1, NETWORK_IPV4),
                      n < device.max_group_qps ? RUET_OK :
                                                 RUET_ERR_NO_RESOURCES);
    }
    expect_status(group_command(qp_new(card->root, RUET_QPT_RC),
                                RUET_CMD_ATTACH_GROUP, 2, NETWORK_IPV4),
                  RUET_ERR_INVALID);
}

static void test_all_attachments(Card *card)
{
    struct ruet_resp_query_device device;
    Context *ctx = context_new(card);
    Qp *first = qp_new(ctx, RUET_QPT_UD);

    expect_ok(context_command(card->root, RUET_CMD_QUERY_DEVICE, NULL, 0));
    device = card->response.device;
    for (int n = 0; n < device.max_group_qps; n++) {
        Qp *qp = n ? qp_new(ctx, RUET_QPT_UD, .mr = first->mr) : first;

        for (int group = 0; group < le16_to_cpu(device.max_groups); group++) {
            expect_ok(
                group_command(qp, RUET_CMD_ATTACH_GROUP, group, NETWORK_IPV6));
        }
        g_array_set_size(card->history, 0);
    }
    expect_ok(context_close(ctx));
    expect_ok(group_command(qp_new(card->root, RUET_QPT_UD),
                            RUET_CMD_ATTACH_GROUP, 0, NETWORK_IPV4));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    card_test("/multicast/delivery", test_delivery);
    card_test("/multicast/limits", test_limits);
    card_test("/multicast/all-attachments", test_all_attachments);
    return g_test_run();
}
