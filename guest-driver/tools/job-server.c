// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
#include "job-server.h"

#include <pthread.h>
#include <signal.h>

#include "common/job-socket.h"

#define ACCEPT_RETRY_US 10000

struct server {
	int listener;
	int job;
	uid_t user;
};

/* A caller that does not take it only harms itself. */
static void send_job(int connection, int job)
{
	struct ruet_job_message message;
	struct cmsghdr *rights;

	ruet_job_message_init(&message);
	rights = CMSG_FIRSTHDR(&message.header);
	rights->cmsg_level = SOL_SOCKET;
	rights->cmsg_type = SCM_RIGHTS;
	rights->cmsg_len = CMSG_LEN(sizeof(job));
	memcpy(CMSG_DATA(rights), &job, sizeof(job));
	sendmsg(connection, &message.header, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void *serve(void *opaque)
{
	const struct server *server = opaque;

	for (;;) {
		int connection = accept4(server->listener, NULL, NULL,
					 SOCK_CLOEXEC);

		if (connection < 0) {
			usleep(ACCEPT_RETRY_US);
			continue;
		}
		if (ruet_socket_user(connection) == server->user)
			send_job(connection, server->job);
		close(connection);
	}
	return NULL;
}

void serve_job(struct ibv_context *context, uint32_t id, int fd, uid_t user)
{
	static struct server server;
	struct sockaddr_un address;
	socklen_t size = ruet_job_address(&address, context->device, id);
	sigset_t all, original;
	pthread_t thread;

	server = (struct server){
		socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0), fd, user
	};
	if (server.listener < 0 ||
	    bind(server.listener, (struct sockaddr *)&address, size) ||
	    listen(server.listener, SOMAXCONN))
		die(errno, "cannot listen on @%s; try another --id",
		    address.sun_path + 1);

	/* Signals are for the thread that waits for them. */
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &original);
	need_ok(pthread_create(&thread, NULL, serve, &server),
		"start a thread");
	pthread_sigmask(SIG_SETMASK, &original, NULL);
}
