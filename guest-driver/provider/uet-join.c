// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Finding a job by its JobID, for a process that has inherited nothing. */
#include "uet.h"

#include <unistd.h>

#include "common/job-socket.h"

#define RUET_JOIN_SECONDS 60

static int ruet_receive_job(int connection, struct ibv_context *context,
			    uint32_t id, int *fd)
{
	struct timeval limit = { .tv_sec = RUET_JOIN_SECONDS };
	struct ruet_job_message message;
	struct sockaddr_un address;
	socklen_t size = ruet_job_address(&address, context->device, id);
	struct cmsghdr *rights;
	uid_t server;

	if (setsockopt(connection, SOL_SOCKET, SO_SNDTIMEO, &limit,
		       sizeof(limit)) ||
	    setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &limit,
		       sizeof(limit)) ||
	    TEMP_FAILURE_RETRY(
		    connect(connection, (struct sockaddr *)&address, size)))
		return ruet_refuse(context, ENOENT, "no uet-job runs job %u",
				   id);

	/* Anyone can take an abstract name, and offer a job of their own. */
	server = ruet_socket_user(connection);
	if (server && server != geteuid())
		return ruet_refuse(context, EACCES, "job %u is user %u's", id,
				   server);

	if (TEMP_FAILURE_RETRY(recvmsg(connection,
				       ruet_job_message_init(&message),
				       MSG_CMSG_CLOEXEC)) < 0)
		return errno;
	rights = CMSG_FIRSTHDR(&message.header);
	if (!rights || rights->cmsg_type != SCM_RIGHTS)
		return ruet_refuse(context, EACCES, "job %u is another user's",
				   id);

	memcpy(fd, CMSG_DATA(rights), sizeof(*fd));
	return 0;
}

int uetdv_join_job(struct ibv_context *context, uint32_t id,
		   struct uetdv_job **job)
{
	int connection, err, fd = -1;

	if (!ruet_is_ours(context))
		return EOPNOTSUPP;

	connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	if (connection < 0)
		return errno;
	err = ruet_receive_job(connection, context, id, &fd);
	close(connection);
	if (err)
		return err;

	err = uetdv_import_job(context, fd, job);
	close(fd);
	return err;
}
