// SPDX-License-Identifier: GPL-2.0-or-later
/* The nodes' addresses, and TCP between them. */
#include "net.h"

#include "test.h"

struct sockaddr_in node_address(int rank)
{
	struct addrinfo hints = { .ai_family = AF_INET }, *found;
	struct sockaddr_in address;
	char host[16];

	snprintf(host, sizeof(host), "node%d", rank);
	check_eq(getaddrinfo(host, NULL, &hints, &found), 0);
	memcpy(&address, found->ai_addr, sizeof(address));
	freeaddrinfo(found);
	return address;
}

struct addrinfo *tcp_address(const char *host, const char *port)
{
	struct addrinfo hints = { .ai_socktype = SOCK_STREAM }, *found;

	check_eq(getaddrinfo(host, port, &hints, &found), 0);
	return found;
}

int tcp_socket(const struct addrinfo *address)
{
	const int type = SOCK_STREAM | SOCK_CLOEXEC;

	return must_fd(socket(address->ai_family, type, 0));
}

int tcp_listen(const struct addrinfo *address)
{
	int fd = tcp_socket(address), on = 1;

	check_eq(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)), 0);
	check_eq(bind(fd, address->ai_addr, address->ai_addrlen), 0);
	check_eq(listen(fd, 1), 0);
	return fd;
}

int tcp_connect(const struct addrinfo *address)
{
	int fd = tcp_socket(address);

	check_eq(connect(fd, address->ai_addr, address->ai_addrlen), 0);
	return fd;
}
