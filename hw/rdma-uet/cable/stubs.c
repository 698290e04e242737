/* SPDX-License-Identifier: GPL-2.0-or-later */
/* For hosts other than Linux, which have no cable */
#include "qemu/osdep.h"
#include "flow-control.h"

UdpCable *cable_attach(NetClientState *backend, Notifier *room)
{
    return NULL;
}

void cable_detach(UdpCable *cable)
{
    g_assert_not_reached();
}

bool cable_has_room(UdpCable *cable, const uint8_t *mac, bool shared)
{
    g_assert_not_reached();
}

bool cable_is_lossless(UdpCable *cable, const uint8_t *mac)
{
    g_assert_not_reached();
}

bool cable_is_stalled(UdpCable *cable, const uint8_t *mac, uint64_t *probe)
{
    g_assert_not_reached();
}
