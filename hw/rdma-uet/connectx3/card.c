/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The interface's table */
#include "qemu/osdep.h"
#include "qemu/host-utils.h"
#include "hw/rdma-uet/core/describe.h"
#include "hw/rdma-uet/ethernet/ethernet.h"
#include "hw/rdma-uet/faults/faults.h"
#include "hw/rdma-uet/link/link.h"
#include "hw/rdma-uet/roce/roce.h"
#include "command.h"
#include "ring.h"

/* Linux's BIG TCP, which mlx4_en allows, goes up to this. */
#define MAX_SEGMENTED  (512 * KiB)
#define MAX_PAGE_SHIFT 31

static const RuetReport card_reports[] = {
    { "steering", "The hash table of MAC addresses and multicast groups",
      cx3_describe_mcgs, true },
    {},
};

static void *card_init(RuetCore *core)
{
    Cx3Card *card = g_new0(Cx3Card, 1);

    card->core = core;
    card->icm = cx3_icm_new();
    QTAILQ_INIT(&card->watched);
    ruet_reports_add(core, card_reports);
    ruet_faults_init(core);
    return card;
}

void cx3_close(Cx3Card *card)
{
    Cx3State *state = &card->state;

    cx3_groups_clear(card);
    g_clear_pointer(&card->lent_mpts, g_free);
    state->open = false;
    state->special_qps = 0;
    state->cq_overruns = 0;
    memset(state->hca, 0, sizeof(state->hca));
    memset(state->ports, 0, sizeof(state->ports));
}

static void card_reset(RuetCore *core)
{
    Cx3Card *card = cx3_card(core);

    cx3_close(card);
    cx3_icm_clear(card);
    memset(&card->state, 0, sizeof(card->state));
    card->pause.paused = false;
    ruet_timer_stop(core, &card->watch_timer);
    ruet_faults_reset(core);
}

static void card_finalize(RuetCore *core)
{
    Cx3Card *card = cx3_card(core);

    ruet_faults_finalize(core);
    g_tree_destroy(card->icm);
    g_free(card);
}

static void card_describe(Visitor *v, RuetCore *core)
{
    const Cx3Card *card = cx3_card(core);

    ruet_put_number(v, "held-frames", ruet_faults_held_frames(core));
    /* The command register, as a queue with one entry */
    ruet_begin_dict(v, "commands");
    ruet_put_number(v, "entries", 1);
    ruet_put_number(v, "producer",
                    card->state.commands + cx3_command_waits(card));
    ruet_put_number(v, "consumer", card->state.commands);
    ruet_put_bool(v, "stalled", ruet_faults_stalled(core));
    ruet_end_dict(v);
    ruet_put_number(v, "icm-pieces", g_tree_nnodes(card->icm));
    if (card->state.open) {
        ruet_put_string(v, "steering",
                        cx3_managed_steering(card) ? "device-managed" : "b0");
    }
}

/* The order of the protocols is part of the saved state's format. */
static const RuetProtocol *const card_protocols[] = {
    &roce_protocol,
    &ruet_ethernet_protocol,
    &ruet_link_protocol,
    NULL,
};

const RuetInterface cx3_interface = {
    .name = "connectx3",
    .protocols = card_protocols,
    .reports = ruet_fault_reports,
    .max_page_shift = MAX_PAGE_SHIFT,
    .max_segmented = MAX_SEGMENTED,
    .split_addresses = true,
    .late_binding = true,
    .init = card_init,
    .reset = card_reset,
    .finalize = card_finalize,
    .run = cx3_commands_run,
    .visit = cx3_visit,
    .describe = card_describe,
    .command_opcode = cx3_command_opcode,
    .number = cx3_number,
    .find = cx3_find,
    .object_size = sizeof(Cx3Object),
    .forget = cx3_forget,
    .visit_object = cx3_visit_object,
    .visit_ring = cx3_visit_ring,
    .take_interrupt = cx3_take_interrupt,
    .steer = cx3_steer,
    .find_group = cx3_find_group,
    .observe = cx3_observe,
    .read_pages = cx3_read_pages,
    .ring_init = cx3_ring_init,
    .read_index = cx3_read_index,
    .peek_index = cx3_peek_index,
    .want_doorbell = cx3_want_doorbell,
    .fetch_send = cx3_fetch_send,
    .fetch_recv = cx3_fetch_recv,
    .write_completion = cx3_write_completion,
    .write_event = cx3_write_event,
};

uint32_t cx3_doorbell_pages(const RuetConfig *config)
{
    return pow2ceil(CX3_EQ_PAGES + config->max_contexts);
}

RuetCore *cx3_new(const RuetConfig *config, const RuetOps *ops, void *opaque)
{
    RuetCore *core = ruet_core_new(config, &cx3_interface, ops, opaque);

    ruet_core_set_doorbell_pages(core, cx3_doorbell_pages(config));
    return core;
}
