/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/*
 * The abstract socket on which uet-job hands out a job's file descriptor.  It
 * sends one byte with the descriptor to a process of the job's user, and closes
 * any other's connection.
 */
#ifndef RUET_COMMON_JOB_SOCKET_H
#define RUET_COMMON_JOB_SOCKET_H

#include <endian.h>
#include <inttypes.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <infiniband/verbs.h>

/* Returns the length of the address. */
static inline socklen_t ruet_job_address(struct sockaddr_un *address,
					 struct ibv_device *device, uint32_t id)
{
	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	return offsetof(struct sockaddr_un, sun_path) + 1 +
	       snprintf(address->sun_path + 1, sizeof(address->sun_path) - 1,
			"uet-job/%016" PRIx64 "/%" PRIu32,
			(uint64_t)be64toh(ibv_get_device_guid(device)), id);
}

struct ruet_job_message {
	struct msghdr header;
	struct iovec data;
	char control[CMSG_SPACE(sizeof(int))]; /* as aligned as @data */
	char byte;
};

static inline struct msghdr *
ruet_job_message_init(struct ruet_job_message *message)
{
	*message = (struct ruet_job_message){
		.header.msg_iov = &message->data,
		.header.msg_iovlen = 1,
		.header.msg_control = message->control,
		.header.msg_controllen = sizeof(message->control),
		.data = { &message->byte, 1 },
	};
	return &message->header;
}

/* The user at the other end, or -1. */
static inline uid_t ruet_socket_user(int connection)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);

	return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) ?
		       (uid_t)-1 :
		       peer.uid;
}

#endif
