/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a script has the guest and the machine do */
#include "qemu/osdep.h"
#include "native/command.h"
#include "core/qp.h"
#include "link/link.h"
#include "connectx3-fixture.h"
#include "dma-checker.h"

#define MAX_RUNS_PER_WAIT 24
#define MAX_WAIT_SHIFT    35
#define SCRIBBLE_ON_EQ    3
/* A card that asks this often to be run again, and does nothing, spins. */
#define MAX_EMPTY_RUNS 16

void fixture_after_entry(Fixture *s)
{
    dma_checker_after_entry(s->card->bus);
    mirror_collect(s);
}

static void write_ram(Fixture *s, uint64_t addr, const void *data, size_t size)
{
    if (size && addr - bus_ram(s->card->bus) <= BUS_RAM_SIZE - size) {
        bus_write(s->card->bus, addr, data, size);
    }
}

/* Unlike the test driver's, this may meet a card that is broken or reset. */
static void fixture_submit(Fixture *s, const struct ruet_command *command)
{
    const NativeCommandQueue *queue =
        ruet_native_queue(fake_core(s->card->bus));
    uint32_t slot = queue->producer % MAX(queue->entries, 1);

    write_ram(s, queue->addr + slot * sizeof(*command), command,
              sizeof(*command));
    bus_write_register(s->card->bus, RUET_REG_CMDQ_PRODUCER,
                       queue->producer + 1);
    fixture_after_entry(s);
}

static void submit_body(Fixture *s, uint32_t context, enum ruet_opcode opcode,
                        const void *body, size_t size)
{
    struct ruet_command command = {
        .opcode = cpu_to_le16(opcode),
        .context = cpu_to_le32(context),
    };

    memcpy(command.body, body, size);
    fixture_submit(s, &command);
}

static void fixture_destroy(Fixture *s, uint32_t handle)
{
    const RuetObject *obj = ruet_object_at(fake_core(s->card->bus), handle);

    if (obj) {
        struct ruet_cmd_object cmd = { cpu_to_le32(handle),
                                       cpu_to_le32(obj->kind) };

        submit_body(s, obj->owner->obj.handle, RUET_CMD_DESTROY, &cmd,
                    sizeof(cmd));
    }
}

/* Every fixture has a QP. */
static Qp *choose_qp(Fixture *s, unsigned which)
{
    while (!s->qps[which % SLOT_LIMIT]) {
        which++;
    }
    return s->qps[which % SLOT_LIMIT];
}

static void post(Ring *ring, const Step *step)
{
    uint8_t entry[MAX_CONST(RUET_MAX_SEND_STRIDE, RUET_MAX_RECV_STRIDE)];

    if (ring) {
        step_read(step, entry, ring->stride);
        ring_push(ring, entry, ring->stride);
        ring_publish(ring);
    }
}

/* The next request would overwrite one that has not completed. */
static bool send_ring_full(Fixture *s, const Qp *qp)
{
    const RuetQp *card_qp =
        ruet_object_find(fake_core(s->card->bus), qp->handle, RUET_KIND_QP);

    return card_qp && qp->send &&
           qp->send->index - card_qp->sq.index >= qp->send->entries;
}

static void scribble(Fixture *s, Step step)
{
    Qp *qp = choose_qp(s, step.which / 4);
    Ring *rings[] = { qp->send ?: qp->recv, qp->recv,
                      qp->recv_cq, [SCRIBBLE_ON_EQ] = s->card->events };
    const Pages *pages = &rings[step.which % 4]->pages;
    uint64_t offset = step_shift(&step) % pages->size;

    pages_write(pages, offset, step.data, MIN(step.size, pages->size - offset));
}

static void access_bar(Fixture *s, const Step *step)
{
    RuetCore *core = fake_core(s->card->bus);
    uint64_t offset = step->which;
    unsigned size;
    Access access;

    step_read(step, &access, sizeof(access));
    size = 1 << (access.odd_size + 2) % 4;
    if (step->action == DO_DOORBELL) {
        offset += le16_to_cpu(access.page) * RUET_DOORBELL_PAGE_SIZE;
        ruet_native_write_doorbell(core, offset, le32_to_cpu(access.value),
                                   size);
    } else if (access.read & 1) {
        ruet_native_read_register(core, offset, size);
    } else {
        ruet_native_write_register(core, offset, le32_to_cpu(access.value),
                                   size);
    }
}

static void drain_cq(Fixture *s, Ring *cq)
{
    struct ruet_cqe cqe;

    for (unsigned i = 0; cq && i < cq->entries && cq_poll(cq, &cqe); i++) {
        *(cqe.status ? &s->failures : &s->successes) += 1;
    }
}

static void poll_all(Fixture *s, unsigned arm)
{
    Ring *events = s->card->events;
    struct ruet_eqe eqe;

    for (Slot slot = 0; slot < SLOT_LIMIT; slot++) {
        if (s->qps[slot]) {
            drain_cq(s, s->qps[slot]->send_cq);
            drain_cq(s, s->qps[slot]->recv_cq);
        }
    }
    for (unsigned i = 0; i < events->entries && eq_poll(events, &eqe); i++) {
        fixture_after_entry(s);
    }
    if (arm) {
        context_doorbell(s->user,
                         arm & 1 ? RUET_DB_CQ_ARM : RUET_DB_CQ_ARM_SOLICITED,
                         s->cq->handle);
    }
}

static void set_state(Fixture *s, Qp *qp, uint8_t state)
{
    struct ruet_cmd_modify_wq wq = { cpu_to_le32(qp->handle),
                                     cpu_to_le32(state) };
    struct ruet_cmd_modify_qp cmd = {
        .qp = cpu_to_le32(qp->handle),
        .mask =
            cpu_to_le32(RUET_QP_STATE |
                        (state == RUET_QPS_SQD ? RUET_QP_NOTIFY_DRAINED : 0)),
        .attr.state = state,
    };

    if (qp->send) {
        submit_body(s, qp->ctx->handle, RUET_CMD_MODIFY_QP, &cmd, sizeof(cmd));
    } else {
        submit_body(s, qp->ctx->handle, RUET_CMD_MODIFY_WQ, &wq, sizeof(wq));
    }
}

static void restart_ring(Qp *qp, Ring *ring)
{
    if (ring && ring->handle == qp->handle) {
        ring->index = 0;
        ring_store_index(ring);
    }
}

/* Resets a QP or WQ, and repeats the commands that first brought it up. */
static void restart(Fixture *s, Qp *qp)
{
    GArray *history = s->card->history;

    set_state(s, qp, RUET_QPS_RESET);
    restart_ring(qp, qp->send);
    restart_ring(qp, qp->recv);
    for (unsigned i = 0; i < history->len; i++) {
        const struct ruet_command *command =
            &g_array_index(history, struct ruet_command, i);
        uint16_t opcode = le16_to_cpu(command->opcode);

        if ((opcode == RUET_CMD_MODIFY_QP || opcode == RUET_CMD_MODIFY_WQ) &&
            ldl_le_p(command->body) == qp->handle) {
            fixture_submit(s, command);
        }
    }
    if (qp->type == RUET_QPT_RU) {
        set_state(s, qp, RUET_QPS_RTS);
    }
}

static void let_time_pass(Fixture *s, int64_t ns)
{
    Bus *bus = s->card->bus;
    int64_t end = fake_now(bus) + ns;
    unsigned empty_runs = 0;

    for (int i = 0; i < MAX_RUNS_PER_WAIT; i++) {
        int64_t next = fake_deadline(bus);
        uint64_t work = dma_checker_transfers() + fake_core(bus)->frame_serial;
        bool at_once = next == fake_now(bus);

        fake_step(bus, MIN(next, end));
        fixture_after_entry(s);
        if (next > end) {
            break;
        }
        work -= dma_checker_transfers() + fake_core(bus)->frame_serial;
        empty_runs = at_once && !work ? empty_runs + 1 : 0;
        g_assert_cmpuint(empty_runs, <, MAX_EMPTY_RUNS);
    }
}

static bool comes_to_rest(Fixture *s)
{
    let_time_pass(s, 0);
    return fake_deadline(s->card->bus) > fake_now(s->card->bus);
}

void fixture_check_awake(Fixture *s)
{
    uint64_t frames;

    if (s->rings_abused || s->privileged || !comes_to_rest(s)) {
        return;
    }
    frames = fake_core(s->card->bus)->frame_serial;
    for (Slot slot = 0; slot < SLOT_LIMIT; slot++) {
        if (s->connectx3 && s->connectx3->qps[slot]) {
            hca_doorbell(s->connectx3->qps[slot]);
            fixture_after_entry(s);
        } else if (s->qps[slot] && s->qps[slot]->send) {
            context_doorbell(s->qps[slot]->ctx, RUET_DB_SEND,
                             s->qps[slot]->handle);
            fixture_after_entry(s);
        }
    }
    comes_to_rest(s);
    g_assert_cmpuint(fake_core(s->card->bus)->frame_serial, ==, frames);
}

/* Whether the step is beyond a process and a peer. */
static bool is_privileged(const Fixture *s, Step step)
{
    return step.action <= DO_POKE || step.action == DO_FAIL_DMA ||
           step.action == DO_ALTER ||
           (step.action == DO_SCRIBBLE && !s->connectx3 &&
            step.which % 4 == SCRIBBLE_ON_EQ);
}

static bool abuses_rings(Step step)
{
    return step.action == DO_SCRIBBLE ||
           (step.action == DO_STATE && step_shift(&step) % 8 == RUET_QPS_RESET);
}

static void play_kernel(Fixture *s, Step step)
{
    uint64_t page = bus_ram(s->card->bus) + step.which * FIXTURE_PAGE;
    struct ruet_command command;
    uint16_t offset;

    dma_checker_unforbid();
    switch (step.action) {
    case DO_COMMAND:
        step_read(&step, &command, sizeof(command));
        fixture_submit(s, &command);
        break;
    case DO_REGISTER:
        access_bar(s, &step);
        break;
    default:
        offset = step_shift(&step);
        write_ram(s, page + offset, step.data, step.size);
    }
}

static void play_guest(Fixture *s, Step step)
{
    Qp *qp = choose_qp(s, step.which);

    switch (step.action) {
    case DO_COMMAND ... DO_POKE:
        play_kernel(s, step);
        break;
    case DO_SEND:
        s->rings_abused |= send_ring_full(s, qp);
        post(qp->send, &step);
        break;
    case DO_RECV:
        post(qp->recv, &step);
        break;
    case DO_SCRIBBLE:
        scribble(s, step);
        break;
    case DO_DOORBELL:
        access_bar(s, &step);
        break;
    case DO_POLL:
        poll_all(s, step.which);
        break;
    case DO_STATE:
        set_state(s, qp, step_shift(&step) % 8);
        break;
    case DO_RESTART:
        restart(s, qp);
        break;
    default:
        fixture_destroy(s, step.which);
    }
}

static void set_link(Bus *bus, Step step)
{
    g_autofree char *text = g_strndup((const char *)step.data ?: "", step.size);

    ruet_link_change(fake_core(bus), text, NULL);
}

void fixture_play(Fixture *s, Step step)
{
    Bus *bus = s->card->bus;

    s->privileged |= is_privileged(s, step);
    s->rings_abused |= abuses_rings(step);
    switch (step.action) {
    case DO_COMMAND ... DO_DESTROY:
        if (s->connectx3) {
            hca_fixture_play(s, step);
        } else {
            play_guest(s, step);
        }
        break;
    case DO_FRAME ... DO_OVERTAKE:
        mirror_play(s, step);
        break;
    case DO_WAIT:
        let_time_pass(s, (1LL << step.which % (MAX_WAIT_SHIFT + 1)) - 1);
        break;
    case DO_LINK:
        bus_set_link(bus, 1 + step.which / 2 % 2, step.which % 2);
        break;
    case DO_CONGEST:
        fake_congest(bus, 1, step.which % 8);
        fake_resume(bus, 1);
        break;
    case DO_FAIL_DMA:
        fake_fail_dma(bus, bus_ram(bus) + step.which * FIXTURE_PAGE,
                      (step_shift(&step) + 1) % 8 * FIXTURE_PAGE);
        break;
    case DO_MIGRATE:
        fake_migrate(bus);
        break;
    case DO_ALTER:
        fixture_alter(s, step);
        break;
    case DO_SET_LINK:
        set_link(bus, step);
        break;
    default:
        g_assert_not_reached();
    }
    fixture_after_entry(s);
    g_assert_true(s->privileged || ruet_running(fake_core(bus)));
}
