/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The subnet management attributes (IBA 14.2.5).  Ethernet has no subnet
 * manager, but the driver learns the card's identity and P_Keys this way.
 */
#include "qemu/osdep.h"
#include "hw/rdma-uet/roce/packet.h"
#include "command.h"

enum {
    MAD_CLASS = 0x01,
    MAD_METHOD = 0x03,
    MAD_STATUS = 0x04,
    MAD_ATTRIBUTE = 0x10,
    MAD_MODIFIER = 0x14,
    MAD_DATA = 0x40,
};

enum {
    ATTRIBUTE_NODE_DESCRIPTION = 0x10,
    ATTRIBUTE_NODE_INFO = 0x11,
    ATTRIBUTE_PORT_INFO = 0x15,
    ATTRIBUTE_PKEY_TABLE = 0x16,
};

#define CLASS_SUBNET       0x01
#define METHOD_GET         0x01
#define METHOD_RESPONSE    0x81
#define STATUS_UNSUPPORTED 0x000c

#define NODE_IS_ADAPTER 1
/* Programs pick their settings for the card by this and the PCI device id. */
#define VENDOR_OUI       0x0002c9
#define PORT_INFO_NUMBER 28
#define PORT_INFO_STATE  32

static void management_node_info(uint8_t *data, const RuetPort *port)
{
    const RuetCore *core = port->core;

    data[0] = data[1] = 1; /* the versions of MADs and of this class */
    data[2] = NODE_IS_ADAPTER;
    data[3] = core->config.ports;
    stq_be_p(data + 4, cx3_guid(core, 0)); /* of the system image */
    stq_be_p(data + 12, cx3_guid(core, 0));
    stq_be_p(data + 20, cx3_guid(core, port->number));
    stw_be_p(data + 28, 1); /* P_Keys */
    stw_be_p(data + 30, CX3_PCI_DEVICE_ID);
    stl_be_p(data + 36, port->number << 24 | VENDOR_OUI);
}

/* Returns whether the card has the attribute. */
static bool management_get(uint8_t *mad, const RuetPort *port)
{
    static const char description[] = "ConnectX-3 Pro, emulated by rdma-uet";
    uint8_t *data = mad + MAD_DATA;

    switch (lduw_be_p(mad + MAD_ATTRIBUTE)) {
    case ATTRIBUTE_NODE_DESCRIPTION:
        memcpy(data, description, sizeof(description));
        return true;
    case ATTRIBUTE_NODE_INFO:
        management_node_info(data, port);
        return true;
    case ATTRIBUTE_PORT_INFO:
        data[PORT_INFO_NUMBER] = port->number;
        data[PORT_INFO_STATE] =
            cx3_port_is_active(port) ? CX3_PORT_ACTIVE : CX3_PORT_DOWN;
        return true;
    case ATTRIBUTE_PKEY_TABLE:
        stw_be_p(data, ldl_be_p(mad + MAD_MODIFIER) ? 0 : ROCE_DEFAULT_PKEY);
        return true;
    default:
        return false;
    }
}

Cx3Status cx3_mad_ifc(Cx3Call *call)
{
    const RuetPort *port = ruet_port_lookup(call->core, call->modifier & 0xff);
    uint8_t *mad = call->out;
    bool known;

    if (!port) {
        return CX3_BAD_PARAMETER;
    }
    memcpy(mad, call->in, MAD_DATA);
    known = mad[MAD_CLASS] == CLASS_SUBNET && mad[MAD_METHOD] == METHOD_GET &&
            management_get(mad, port);
    mad[MAD_METHOD] = METHOD_RESPONSE;
    stw_be_p(mad + MAD_STATUS, known ? 0 : STATUS_UNSUPPORTED);
    return CX3_OK;
}
