/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The properties that both cards have.  docs/device.md describes them. */
#include "qemu/osdep.h"
#include "qapi/error.h"
#include "net/eth.h"
#include "hw/rdma-uet/faults/faults.h"
#include "hw/rdma-uet/compat.h"
#include "pci.h"

#define MAX_ACK_TIMEOUT_FLOOR_MS 60000
#define MIN_HOST_MEMORY          MiB

static const Property rdma_uet_properties[] = {
    DEFINE_NIC_PROPERTIES(RdmaUetState, nics[0].conf),
    DEFINE_PROP_MACADDR("mac2", RdmaUetState, nics[1].conf.macaddr),
    DEFINE_PROP_NETDEV("netdev2", RdmaUetState, nics[1].conf.peers),
    DEFINE_PROP_UINT8("ports", RdmaUetState, config.ports, 1),
    DEFINE_PROP_UINT32("max-contexts", RdmaUetState, config.max_contexts,
                       RUET_MAX_CONTEXTS),
    DEFINE_PROP_UINT32("send-window", RdmaUetState, config.send_window, 0),
    DEFINE_PROP_UINT32("ack-timeout-floor-ms", RdmaUetState,
                       config.ack_timeout_floor_ms,
                       RUET_DEFAULT_ACK_TIMEOUT_FLOOR_MS),
    DEFINE_PROP_SIZE("max-host-memory", RdmaUetState, config.max_host_memory,
                     RUET_DEFAULT_MAX_HOST_MEMORY),
};

void rdma_uet_add_properties(DeviceClass *dc)
{
    device_class_set_props(dc, rdma_uet_properties);
    rdma_uet_add_fault_properties(OBJECT_CLASS(dc));
    rdma_uet_add_link_properties(OBJECT_CLASS(dc));
}

static bool rdma_uet_check_range(const char *name, uint64_t value, uint64_t min,
                                 uint64_t max, Error **errp)
{
    if (value < min || value > max) {
        error_setg(errp, "%s must be from %" PRIu64 " to %" PRIu64, name, min,
                   max);
        return false;
    }
    return true;
}

static bool rdma_uet_check_port(RdmaUetState *s, unsigned index, Error **errp)
{
    const NICConf *conf = &s->nics[index].conf;
    bool has_mac = memcmp(&conf->macaddr, &(MACAddr){ 0 }, sizeof(MACAddr));
    const char *suffix = index ? "2" : "";

    if (index >= s->config.ports && (conf->peers.queues || has_mac)) {
        error_setg(errp, "%s2 needs ports=2", has_mac ? "mac" : "netdev");
    } else if (conf->peers.queues > 1) {
        error_setg(errp, "netdev%s must have a single queue", suffix);
    } else if (is_multicast_ether_addr(conf->macaddr.a)) {
        error_setg(errp, "mac%s must be a unicast address", suffix);
    } else if (index && has_mac &&
               !memcmp(&conf->macaddr, &s->nics[0].conf.macaddr,
                       sizeof(MACAddr))) {
        error_setg(errp, "mac2 must differ from mac");
    } else if (index && conf->peers.queues &&
               conf->peers.ncs[0] == s->nics[0].conf.peers.ncs[0]) {
        error_setg(errp, "netdev2 must differ from netdev");
    } else {
        return true;
    }
    return false;
}

static bool rdma_uet_check_faults(RdmaUetState *s, Error **errp)
{
    return ruet_faults_check(&s->config, RDMA_UET_BASE_GET_CLASS(s)->interface,
                             s->first_faults ?: "", errp);
}

static bool rdma_uet_check_link(RdmaUetState *s, Error **errp)
{
    ERRP_GUARD();

    if (!ruet_link_config_check(&s->first_link, s->config.ports, errp)) {
        error_prepend(errp, "link: ");
        return false;
    }
    return true;
}

bool rdma_uet_check_properties(RdmaUetState *s, Error **errp)
{
    const RuetConfig *config = &s->config;

    if (config->max_host_memory < MIN_HOST_MEMORY) {
        error_setg(errp, "max-host-memory must be at least 1M");
        return false;
    }
    return rdma_uet_check_range("ports", config->ports, 1, RUET_MAX_PORTS,
                                errp) &&
           rdma_uet_check_range("max-contexts", config->max_contexts, 2,
                                RUET_MAX_CONTEXTS, errp) &&
           (!config->send_window ||
            rdma_uet_check_range("send-window", config->send_window,
                                 RUET_MIN_SEND_WINDOW, RUET_MAX_SEND_WINDOW,
                                 errp)) &&
           rdma_uet_check_range("ack-timeout-floor-ms",
                                config->ack_timeout_floor_ms, 0,
                                MAX_ACK_TIMEOUT_FLOOR_MS, errp) &&
           rdma_uet_check_port(s, 0, errp) && rdma_uet_check_port(s, 1, errp) &&
           rdma_uet_check_faults(s, errp) && rdma_uet_check_link(s, errp);
}
