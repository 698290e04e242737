/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The nodes' addresses, and TCP between them.  Any failure ends the case. */
#ifndef GUEST_NET_H
#define GUEST_NET_H

#include <netdb.h>

/* Of the node's first port. */
struct sockaddr_in node_address(int rank);

struct addrinfo *tcp_address(const char *host, const char *port);
/* Each returns a socket. */
int tcp_socket(const struct addrinfo *address);
int tcp_listen(const struct addrinfo *address);
int tcp_connect(const struct addrinfo *address);

#endif
