/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The far ends of a cable, and which MAC is behind which */
#ifndef HW_RDMA_UET_CABLE_REMOTES_H
#define HW_RDMA_UET_CABLE_REMOTES_H

#define CABLE_MAX_REMOTES 255
#define CABLE_MAX_MACS    4096

/* In place of a remote's index */
#define CABLE_EVERYONE -1
#define CABLE_STRANGER -2

typedef union CableAddress {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} CableAddress;

typedef struct CableRemotes {
    CableAddress *list;
    unsigned count;
    GHashTable *macs; /* from a MAC, as a gint64, to an index in @list */
} CableRemotes;

static inline socklen_t cable_address_size(const CableAddress *address)
{
    return address->any.sa_family == AF_INET ? sizeof(address->v4) :
                                               sizeof(address->v6);
}

static inline in_port_t cable_address_port(const CableAddress *address)
{
    return address->any.sa_family == AF_INET ? address->v4.sin_port :
                                               address->v6.sin6_port;
}

bool cable_address_is_loopback(const CableAddress *address);

/* Reads [HOST:]PORT, the value of property @name.  @family may be AF_UNSPEC. */
bool cable_address_parse(CableAddress *address, const char *name,
                         const char *text, int family, Error **errp);

/* Reads a list of addresses that are joined by '+', and leaves @local out. */
bool cable_remotes_init(CableRemotes *remotes, const char *text,
                        const CableAddress *local, Error **errp);
void cable_remotes_finalize(CableRemotes *remotes);

/*
 * Which remote sent from @source.  With @any_port its host is enough, and the
 * result is CABLE_EVERYONE if several remotes are on that host.
 */
int cable_remotes_identify(const CableRemotes *remotes,
                           const CableAddress *source, bool any_port);
void cable_remotes_learn(CableRemotes *remotes, const uint8_t *mac, int remote);
/* The remote that @mac was last heard from, or CABLE_EVERYONE. */
int cable_remotes_route(const CableRemotes *remotes, const uint8_t *mac);

#endif
