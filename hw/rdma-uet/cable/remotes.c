/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The far ends of a cable, and which MAC is behind which.
 *
 * Every cable of a fabric lists all the others and never passes a frame on,
 * so together they act as one learning switch and cannot form a loop.
 */
#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "qemu/cutils.h"
#include "qemu/sockets.h"
#include "qapi/error.h"
#include "net/eth.h"
#include "remotes.h"
#include "hw/rdma-uet/trace.h"

bool cable_address_is_loopback(const CableAddress *address)
{
    if (address->any.sa_family == AF_INET) {
        return ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT ==
               IN_LOOPBACKNET;
    }
    return IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
}

bool cable_address_parse(CableAddress *address, const char *name,
                         const char *text, int family, Error **errp)
{
    struct addrinfo hints = { .ai_family = family, .ai_socktype = SOCK_DGRAM };
    const char *colon = strrchr(text, ':');
    const char *port = colon ? colon + 1 : text;
    g_autofree char *host = NULL;
    struct addrinfo *found;
    unsigned number;
    int error;

    if (!colon) {
        host = g_strdup(family == AF_INET6 ? "::1" : "127.0.0.1");
    } else if (text[0] == '[' && colon[-1] == ']') {
        host = g_strndup(text + 1, colon - text - 2);
    } else {
        host = g_strndup(text, colon - text);
    }
    if (qemu_strtoui(port, NULL, 10, &number) || !number ||
        number > UINT16_MAX || !*host ||
        (colon && text[0] != '[' && strchr(host, ':'))) {
        error_setg(errp, "%s: '%s' is not [HOST:]PORT", name, text);
        return false;
    }

    error = getaddrinfo(host, port, &hints, &found);
    if (error) {
        error_setg(errp, "%s: %s: %s", name, host, gai_strerror(error));
        return false;
    }
    memcpy(address, found->ai_addr, MIN(found->ai_addrlen, sizeof(*address)));
    freeaddrinfo(found);
    return true;
}

static bool remotes_same_host(const CableAddress *a, const CableAddress *b)
{
    return a->any.sa_family == AF_INET ?
               a->v4.sin_addr.s_addr == b->v4.sin_addr.s_addr :
               IN6_ARE_ADDR_EQUAL(&a->v6.sin6_addr, &b->v6.sin6_addr);
}

/* An address is this host's if a socket can be bound to it. */
static bool remotes_on_this_host(CableAddress address)
{
    int fd = qemu_socket(address.any.sa_family, SOCK_DGRAM, 0);
    bool here;

    if (address.any.sa_family == AF_INET) {
        address.v4.sin_port = 0;
    } else {
        address.v6.sin6_port = 0;
    }
    here = fd >= 0 && !bind(fd, &address.any, cable_address_size(&address));
    if (fd >= 0) {
        close(fd);
    }
    return here;
}

/* A socket that is bound to the wildcard has its port on every address. */
static bool remotes_is_local(const CableAddress *address,
                             const CableAddress *local)
{
    CableAddress wildcard = { .v6.sin6_family = local->any.sa_family };

    return cable_address_port(address) == cable_address_port(local) &&
           (remotes_same_host(address, local) ||
            (remotes_same_host(local, &wildcard) &&
             remotes_on_this_host(*address)));
}

bool cable_remotes_init(CableRemotes *remotes, const char *text,
                        const CableAddress *local, Error **errp)
{
    g_auto(GStrv) words = g_strsplit(text, "+", 0);
    unsigned count = g_strv_length(words);

    if (!count || count > CABLE_MAX_REMOTES) {
        error_setg(errp, "remote must list from 1 to %d addresses",
                   CABLE_MAX_REMOTES);
        return false;
    }
    remotes->list = g_new0(CableAddress, count);
    remotes->macs =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    for (unsigned i = 0; i < count; i++) {
        CableAddress *address = &remotes->list[remotes->count];
        const char *word = words[i];

        if (!cable_address_parse(address, "remote", word, local->any.sa_family,
                                 errp)) {
            return false;
        }
        if (cable_remotes_identify(remotes, address, false) >= 0) {
            error_setg(errp, "remote lists '%s' twice", word);
            return false;
        }
        remotes->count += !remotes_is_local(address, local);
    }
    if (!remotes->count) {
        error_setg(errp, "remote lists only the cable's own address");
        return false;
    }
    return true;
}

void cable_remotes_finalize(CableRemotes *remotes)
{
    g_clear_pointer(&remotes->macs, g_hash_table_destroy);
    g_clear_pointer(&remotes->list, g_free);
}

int cable_remotes_identify(const CableRemotes *remotes,
                           const CableAddress *source, bool any_port)
{
    int found = CABLE_STRANGER;

    for (int i = 0; i < remotes->count; i++) {
        if (!remotes_same_host(&remotes->list[i], source)) {
            continue;
        }
        if (cable_address_port(&remotes->list[i]) ==
            cable_address_port(source)) {
            return i;
        }
        if (any_port) {
            found = found == CABLE_STRANGER ? i : CABLE_EVERYONE;
        }
    }
    return found;
}

static gint64 remotes_mac_key(const uint8_t *mac)
{
    return (gint64)lduw_be_p(mac) << 32 | (uint32_t)ldl_be_p(mac + 2);
}

int cable_remotes_route(const CableRemotes *remotes, const uint8_t *mac)
{
    gint64 key = remotes_mac_key(mac);
    gpointer remote;

    if (remotes->count == 1) {
        return 0;
    }
    return g_hash_table_lookup_extended(remotes->macs, &key, NULL, &remote) ?
               GPOINTER_TO_INT(remote) :
               CABLE_EVERYONE;
}

void cable_remotes_learn(CableRemotes *remotes, const uint8_t *mac, int remote)
{
    gint64 key = remotes_mac_key(mac);

    if (remotes->count == 1 || is_multicast_ether_addr(mac) ||
        cable_remotes_route(remotes, mac) == remote) {
        return;
    }
    /* Forgetting only floods, until each MAC is heard again. */
    if (g_hash_table_size(remotes->macs) >= CABLE_MAX_MACS) {
        g_hash_table_remove_all(remotes->macs);
    }
    trace_rdma_uet_udp_learn(key, remote);
    g_hash_table_insert(remotes->macs, g_memdup2(&key, sizeof(key)),
                        GINT_TO_POINTER(remote));
}
