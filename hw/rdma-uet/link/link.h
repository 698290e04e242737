/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The last hop: the switch port in front of each of the card's ports, where an
 * incast queues up.  docs/congestion.md describes the model.
 *
 * Its settings are the host's, and outlast a reset.  They are part of the saved
 * state, as is all that it holds.
 */
#ifndef HW_RDMA_UET_LINK_LINK_H
#define HW_RDMA_UET_LINK_LINK_H

#include "hw/rdma-uet/core/protocol.h"
#include "settings.h"

/* The host memory that all frames in one last hop may take */
#define RUET_LINK_MAX_MEMORY (128 * MiB)

/* To the core it is the protocol of pause frames.  It comes last in a list. */
extern const RuetProtocol ruet_link_protocol;

const RuetLinkConfig *ruet_link_config(const RuetCore *core);
/* A call that fails changes nothing, and none touches guest memory. */
bool ruet_link_configure(RuetCore *core, const RuetLinkConfig *config,
                         Error **errp);
/* The same for a change in the language of settings.h */
bool ruet_link_change(RuetCore *core, const char *text, Error **errp);

/* The driver's choice takes effect. */
void ruet_link_set_pause(RuetPort *port, RuetPauseConfig config);

/*
 * Pauses @priorities in all stations for as long as a frame can, with PFC or,
 * if there are none, with a plain pause frame.  Returns when to do it again.
 */
int64_t ruet_link_pause_all(RuetPort *port, uint8_t priorities);

#endif
