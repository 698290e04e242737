/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The rules of jobs, job keys, RU QPs and their regions and requests */
#include "qemu/osdep.h"
#include "driver/uet.h"

static enum ruet_status try_job(Context *ctx, uint32_t id, uint32_t addresses,
                                unsigned port)
{
    struct ruet_cmd_create_job cmd = {
        .id = cpu_to_le32(id),
        .addresses = cpu_to_le32(addresses),
        .port = port,
    };

    return context_command(ctx, RUET_CMD_CREATE_JOB, &cmd, sizeof(cmd));
}

static void test_jobs(Card *card)
{
    Context *root = card->root, *user = context_new(card);
    struct ruet_resp_query_uet limits;
    uint32_t job = job_new(card, 5), key = job_key_new(user, job), most;
    Qp *qp = ru_new(user, key);

    expect_ok(context_command(user, RUET_CMD_QUERY_UET, NULL, 0));
    memcpy(&limits, card->response.bytes, sizeof(limits));
    most = le32_to_cpu(limits.max_job_addresses);
    g_assert_cmpuint(le16_to_cpu(limits.udp_port), ==, 4793);
    expect_status(try_job(user, 6, 1, 1), RUET_ERR_DENIED);
    expect_status(try_job(root, 5, 1, 2), RUET_ERR_EXISTS);
    expect_status(try_job(root, 1 << 24, 1, 1), RUET_ERR_INVALID);
    expect_status(try_job(root, 6, most + 1, 1), RUET_ERR_INVALID);
    expect_status(try_job(root, 6, 1, 3), RUET_ERR_INVALID);
    expect_ok(try_job(root, RUET_MAX_JOB_ID, most, 1));

    expect_status(context_destroy(root, RUET_KIND_JOB, job), RUET_ERR_BUSY);
    expect_status(context_destroy(user, RUET_KIND_JOB_KEY, key), RUET_ERR_BUSY);
    expect_ok(qp_destroy(qp));
    expect_ok(context_destroy(user, RUET_KIND_JOB_KEY, key));
    expect_ok(context_destroy(root, RUET_KIND_JOB, job));
    expect_ok(try_job(root, 5, 0, 1));
}

static void test_address_table(Card *card)
{
    uint32_t job = job_new(card, 5);
    Qp *qp = ru_new(card->root, job_key_new(card->root, job));
    struct ruet_uet_address good = ru_address(1, qp->number, 1, RUET_UET_IP);
    struct ruet_uet_address bad = good;

    expect_status(job_address(card, RUET_CMD_QUERY_JOB_ADDRESS, job, 3, NULL),
                  RUET_ERR_STATE);
    for (unsigned op = RUET_CMD_SET_JOB_ADDRESS;
         op <= RUET_CMD_QUERY_JOB_ADDRESS; op++) {
        expect_status(job_address(card, op, job, JOB_ADDRESSES, &good),
                      RUET_ERR_INVALID);
        expect_status(job_address(card, op, qp->handle, 0, &good),
                      RUET_ERR_HANDLE);
    }
    expect_ok(job_address(card, RUET_CMD_SET_JOB_ADDRESS, job, 3, &good));
    bad.address.port = 2;
    expect_status(job_address(card, RUET_CMD_SET_JOB_ADDRESS, job, 3, &bad),
                  RUET_ERR_INVALID);
    bad = ru_address(1, 1 << 24, 0, 0);
    expect_status(job_address(card, RUET_CMD_SET_JOB_ADDRESS, job, 3, &bad),
                  RUET_ERR_INVALID);
    bad = ru_address(1, 1, 0, 2);
    expect_status(job_address(card, RUET_CMD_SET_JOB_ADDRESS, job, 3, &bad),
                  RUET_ERR_UNSUPPORTED);
    expect_ok(job_address(card, RUET_CMD_QUERY_JOB_ADDRESS, job, 3, NULL));
    g_assert_cmpmem(card->response.bytes, sizeof(good), &good, sizeof(good));

    ru_send(qp, RUET_OP_WRITE, .addr_index = 3);
    expect_send(qp, 0, SUCCESS);
    expect_ok(job_address(card, RUET_CMD_CLEAR_JOB_ADDRESS, job, 3, NULL));
    ru_send(qp, RUET_OP_WRITE, .addr_index = 3);
    expect_send(qp, 0, LOC_QP_OP_ERR);
    ru_send(qp, RUET_OP_WRITE, .addr_index = UINT32_MAX);
    expect_send(qp, 0, LOC_QP_OP_ERR);
    expect_qp_state(qp, RTS);
}

static void test_numbers(Card *card)
{
    Context *ctx = context_new(card);
    uint32_t a = job_key_new(ctx, job_new(card, 1));
    uint32_t b = job_key_new(ctx, job_new(card, 2));
    Qp *assigned = ru_new(ctx, a);

    g_assert_cmphex(assigned->number, <, 1 << 24);
    g_assert_cmpuint(ru_new(ctx, a, RUET_RU_CHOSEN_NUMBER)->number, ==, 0);
    ru_new(ctx, a, .number = assigned->number + 1);
    g_assert_cmphex(ru_new(ctx, a)->number, !=, assigned->number + 1);
    expect_status(ru_status(ctx, a, .number = assigned->number),
                  RUET_ERR_EXISTS);
    expect_ok(ru_status(ctx, b, .number = assigned->number));
    expect_ok(ru_status(ctx, a, .number = RUET_RU_ABSOLUTE));
    expect_status(ru_status(ctx, b, .number = RUET_RU_ABSOLUTE),
                  RUET_ERR_EXISTS);
    expect_status(ru_status(ctx, a, .number = 1 << 24), RUET_ERR_INVALID);
    expect_status(ru_status(ctx, .number = 9), RUET_ERR_INVALID);
    expect_status(ru_status(ctx, 0), RUET_ERR_INVALID);
    expect_status(ru_status(ctx, a, .port = 2), RUET_ERR_INVALID);
    expect_status(ru_status(ctx, a, .flags = 16), RUET_ERR_UNSUPPORTED);
    expect_status(ru_status(card->root, a), RUET_ERR_HANDLE);
    expect_ok(qp_destroy(assigned));
    expect_ok(ru_status(ctx, a, .number = assigned->number));

    ctx->pd = context_create(ctx, RUET_CMD_CREATE_PD, NULL, 0);
    expect_status(ru_status(ctx, a), RUET_ERR_INVALID);
    expect_status(region_status(ctx, .job_key = a), RUET_ERR_INVALID);
}

static Qp *lone_qp(Context *ctx)
{
    return ru_new(ctx, job_key_new(ctx, job_new(ctx->card, 1)));
}

static uint32_t ah_to_nobody(Qp *qp)
{
    return ru_ah(qp->ctx, ru_address(PEER_STATION, 1, 0, RUET_UET_UDP));
}

static void test_states(Card *card)
{
    Qp *qp = lone_qp(card->root);
    uint32_t self = ru_ah_to(qp, qp), nobody = ah_to_nobody(qp);
    struct ruet_cqe cqe;

    expect_qp_state(qp, RTS);
    expect_ok(qp_modify(qp, RUET_QPS_RTS, 0));
    expect_status(qp_modify(qp, RUET_QPS_INIT, 0), RUET_ERR_UNSUPPORTED);
    expect_status(qp_modify(qp, RUET_QPS_RTR, 0), RUET_ERR_UNSUPPORTED);
    expect_status(qp_modify(qp, RUET_QPS_SQD, 0), RUET_ERR_STATE);
    expect_status(qp_modify(qp, RUET_QPS_RTS, RUET_QP_QKEY), RUET_ERR_INVALID);

    qp_recv_at(qp, 9, 0, 8);
    ru_send(qp, .id = 0, .ah = nobody, .unsignaled = true);
    ru_send(qp, RUET_OP_READ, .id = 1, .ah = nobody);
    ru_send(qp, .id = 2, .ah = self, .flags = RUET_SEND_FENCE);
    ru_send(qp, .id = 3, .ah = self);
    expect_ok(qp_modify(qp, RUET_QPS_ERR, 0));
    g_assert_cmpuint(expect_recv(qp, 9, FLUSH_ERR).retired, ==, 1);
    ru_send(qp, .id = 4, .ah = self);
    for (unsigned id = 0; id <= 4; id++) {
        cqe = expect_send(qp, id, FLUSH_ERR);
        g_assert_true(cqe.flags & RUET_CQE_RETIRED);
        g_assert_cmpuint(cqe.retired, ==, id + 1);
    }
    expect_status(qp_modify(qp, RUET_QPS_RTS, 0), RUET_ERR_STATE);

    qp_reset(qp);
    expect_ok(qp_modify(qp, RUET_QPS_RTS, 0));
    ru_send(qp, RUET_OP_WRITE, .id = 5, .ah = self);
    g_assert_cmpuint(expect_send(qp, 5, SUCCESS).retired, ==, 1);
}

static void test_unsignaled(Card *card)
{
    Qp *qp = lone_qp(card->root);
    uint32_t self = ru_ah_to(qp, qp);

    ru_send(qp, .id = 0, .ah = self);
    ru_send(qp, RUET_OP_WRITE, .id = 1, .ah = self);
    ru_send(qp, .id = 2, .ah = self, .unsignaled = true);
    ru_send(qp, RUET_OP_WRITE, .id = 3, .ah = self);
    g_assert_cmpuint(expect_send(qp, 1, SUCCESS).retired, ==, 0);
    g_assert_true(cq_idle(qp->send_cq));

    qp_recv(qp, 0);
    qp_recv(qp, 1);
    bus_advance(card->bus, 20 * MS);
    g_assert_cmpuint(expect_send(qp, 0, SUCCESS).retired, ==, 2);
    g_assert_cmpuint(expect_send(qp, 3, SUCCESS).retired, ==, 4);
}

static void test_bad_requests(Card *card)
{
    Context *ctx = card->root;
    Qp *qp = lone_qp(ctx), *ud = qp_new(ctx, RUET_QPT_UD);
    Qp *keyless = ru_new(ctx, .number = RUET_RU_ABSOLUTE);
    uint32_t self = ru_ah_to(qp, qp);

    ru_send(qp, RUET_OP_WRITE, .ah = qp_new_ah(ud));
    expect_send(qp, 0, LOC_QP_OP_ERR);
    qp_raise(ud, RUET_QPS_RTS);
    qp_send(ud, .ah = self);
    expect_send(ud, 0, LOC_QP_OP_ERR);
    ru_send(qp, RUET_OP_BIND_MW, .ah = self);
    expect_send(qp, 0, LOC_QP_OP_ERR);
    ru_send(qp, .ah = self, .sge = { { .length = 1 } });
    expect_send(qp, 0, LOC_PROT_ERR);
    ru_send(keyless, RUET_OP_WRITE, .ah = self);
    expect_send(keyless, 0, LOC_QP_OP_ERR);

    /* The message is refused whole, and the QP goes on. */
    qp_recv_at(qp, 1, 0, 4999);
    ru_send(qp, .ah = self, .sge = { mr_sge(keyless->mr, 0, 5000) });
    expect_recv(qp, 1, LOC_LEN_ERR);
    expect_send(qp, 0, REM_INV_REQ_ERR);
    qp_recv(qp, 2, { { .length = 8 } });
    ru_send(qp, .ah = self, .sge = { mr_sge(keyless->mr, 0, 8) });
    expect_recv(qp, 2, LOC_PROT_ERR);
    expect_send(qp, 0, REM_OP_ERR);

    /* IPv4, UDP, PDS, SES and CRC take 88 bytes. */
    card_set_port(card, 1, RUET_PORT_ENABLED, 1500);
    for (unsigned length = 1412; length <= 1413; length++) {
        ru_send(qp, RUET_OP_WRITE, .ah = self, .key = qp->mr->key,
                .addr = qp->mr->iova,
                .sge = { mr_sge(keyless->mr, 0, length) });
    }
    expect_send(qp, 0, SUCCESS);
    expect_send(qp, 0, LOC_LEN_ERR);
    expect_qp_state(qp, RTS);
}

static enum ruet_status try_modify(Context *ctx, const Mr *mr)
{
    struct ruet_cmd_modify_mr cmd = {
        .to.access = cpu_to_le32(ACCESS_ALL),
        .mr = cpu_to_le32(mr->handle),
        .mask = cpu_to_le32(RUET_MR_ACCESS),
    };

    return context_command(ctx, RUET_CMD_MODIFY_MR, &cmd, sizeof(cmd));
}

static void test_regions(Card *card)
{
    Context *ctx = context_new(card);
    uint32_t a = job_key_new(ctx, job_new(card, 1));
    uint32_t b = job_key_new(ctx, job_new(card, 2));
    Qp *of_a = ru_new(ctx, a), *of_b = ru_new(ctx, b);
    Region bound = region_new(ctx, .job_key = a), child;
    Mr *plain = mr_new(ctx, 100, ACCESS_ALL);

    expect_status(try_modify(ctx, &bound.mr), RUET_ERR_INVALID);
    expect_status(region_attach(of_b, &bound.mr), RUET_ERR_INVALID);
    expect_status(region_attach(qp_new(ctx, RUET_QPT_RC), plain),
                  RUET_ERR_INVALID);
    expect_status(region_status(ctx, .parent = &bound.mr, .job_key = b),
                  RUET_ERR_INVALID);
    expect_status(
        region_status(ctx, .parent = plain, .offset = 1, .length = 100),
        RUET_ERR_INVALID);

    child = region_new(ctx, .parent = plain, .length = 100);
    expect_status(try_modify(ctx, &child.mr), RUET_ERR_INVALID);
    expect_status(try_modify(ctx, plain), RUET_ERR_INVALID);
    expect_status(context_destroy(ctx, RUET_KIND_MR, plain->handle),
                  RUET_ERR_BUSY);
    expect_ok(context_destroy(ctx, RUET_KIND_MR, child.mr.handle));
    expect_ok(try_modify(ctx, plain));

    expect_ok(region_attach(of_a, plain));
    expect_status(region_attach(of_b, plain), RUET_ERR_BUSY);
    expect_status(region_detach(of_b, plain), RUET_ERR_INVALID);
    expect_status(try_modify(ctx, plain), RUET_ERR_INVALID);
    expect_status(context_destroy(ctx, RUET_KIND_MR, plain->handle),
                  RUET_ERR_BUSY);
    expect_ok(qp_destroy(of_a));
    expect_ok(context_destroy(ctx, RUET_KIND_MR, plain->handle));
    expect_status(context_destroy(ctx, RUET_KIND_JOB_KEY, a), RUET_ERR_BUSY);

    ctx->pd = context_create(ctx, RUET_CMD_CREATE_PD, NULL, 0);
    expect_status(region_attach(of_b, mr_new(ctx, 1, 0)), RUET_ERR_INVALID);
    expect_status(region_status(ctx, .parent = &bound.mr), RUET_ERR_INVALID);
}

/* No region gets a key that a chosen one of its PD would hide. */
static void test_hidden_keys(Card *card)
{
    Context *ctx = context_new(card);
    Mr *plain = mr_new(ctx, 100, ACCESS_ALL), *parent;
    struct ruet_cmd_modify_mr move = {
        .mr = cpu_to_le32(plain->handle),
        .mask = cpu_to_le32(RUET_MR_PD),
    };
    uint32_t next;

    ctx->pd = context_create(ctx, RUET_CMD_CREATE_PD, NULL, 0);
    region_new(ctx, plain->key);
    move.to.pd = cpu_to_le32(ctx->pd);
    expect_status(context_command(ctx, RUET_CMD_MODIFY_MR, &move, sizeof(move)),
                  RUET_ERR_EXISTS);

    parent = mr_new(ctx, 100, ACCESS_ALL);
    next = parent->handle + 256 + 1;
    for (unsigned tag = 0; tag < 256; tag++) {
        region_new(ctx, next << 8 | tag, .parent = parent);
    }
    expect_status(region_status(ctx, .parent = parent), RUET_ERR_NO_RESOURCES);
    expect_ok(region_status(ctx, .parent = parent));
}

/* A context goes with everything in use, and leaves nothing behind. */
static void test_teardown(Card *card)
{
    uint32_t job = job_new(card, 1);
    struct ruet_resp_query_usage before = card_usage(card), after;
    Context *ctx = context_new(card);
    uint32_t key = job_key_new(ctx, job);
    Qp *qp = ru_new(ctx, key);
    Region parent = region_new(ctx, 7, key);
    Region child = region_new(ctx, 8, .parent = &parent.mr, .length = 1);

    expect_ok(region_attach(qp, &child.mr));
    for (unsigned i = 0; i < 10; i++) {
        ru_send(qp, .ah = i % 2 ? ru_ah_to(qp, qp) : ah_to_nobody(qp),
                .sge = { mr_sge(qp->mr, 0, 20000) });
    }
    expect_ok(context_close(ctx));
    after = card_usage(card);
    g_assert_cmpmem(&after, sizeof(after), &before, sizeof(before));
    bus_advance(card->bus, 3000 * MS);
    expect_stat(card, UET_PDCS_CLOSED, port_stat(card, 1, UET_PDCS_OPENED));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    card_test("/uet-objects/jobs", test_jobs);
    card_test("/uet-objects/address-table", test_address_table);
    card_test("/uet-objects/numbers", test_numbers);
    card_test("/uet-objects/states", test_states);
    card_test("/uet-objects/unsignaled", test_unsignaled);
    card_test("/uet-objects/bad-requests", test_bad_requests);
    card_test("/uet-objects/regions", test_regions);
    card_test("/uet-objects/hidden-keys", test_hidden_keys);
    card_test("/uet-objects/teardown", test_teardown);
    return g_test_run();
}
