// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/*
 * Wait objects.  Two things end a wait: an event of the device, after which the
 * thread makes progress itself, and a signal from a thread that has done so.
 */
#include "ep.h"

#include <poll.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <time.h>
#include <unistd.h>

#define UET_NEVER INT64_MAX
#define UET_NS_PER_MS 1000000

static int uet_wait_watch(struct uet_wait *wait, int fd)
{
	return epoll_ctl(wait->fd, EPOLL_CTL_ADD, fd,
			 &(struct epoll_event){ .events = EPOLLIN });
}

int uet_wait_init(struct uet_wait *wait, enum fi_wait_obj type,
		  struct uet_domain *domain)
{
	int err;

	*wait = (struct uet_wait){ .type = type, .fd = -1, .event = -1 };
	if (type == FI_WAIT_NONE || type == FI_WAIT_YIELD)
		return 0;
	if (type != FI_WAIT_UNSPEC && type != FI_WAIT_FD)
		return -FI_ENOSYS;

	wait->type = FI_WAIT_FD;
	wait->fd = epoll_create1(EPOLL_CLOEXEC);
	wait->event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (wait->fd >= 0 && wait->event >= 0 &&
	    !uet_wait_watch(wait, wait->event) &&
	    !(domain && uet_wait_watch(wait, domain->channel->fd)))
		return 0;

	err = -errno;
	uet_wait_fini(wait);
	return err;
}

void uet_wait_fini(struct uet_wait *wait)
{
	if (wait->fd >= 0)
		close(wait->fd);
	if (wait->event >= 0)
		close(wait->event);
}

int uet_wait_control(struct uet_wait *wait, int command, void *arg)
{
	if (command == FI_GETWAITOBJ) {
		*(enum fi_wait_obj *)arg = wait->type;
		return 0;
	}
	if (command != FI_GETWAIT)
		return -FI_ENOSYS;
	if (wait->fd < 0)
		return -FI_ENODATA;

	*(int *)arg = wait->fd;
	/* The caller may poll it before it has called fi_trywait(). */
	wait->armed = true;
	return 0;
}

void uet_wait_signal(struct uet_wait *wait)
{
	if (!wait->armed)
		return;

	wait->armed = false;
	wait->signals++;
	wait->unwoken = wait->sleepers;
	eventfd_write(wait->event, 1);
}

/* An event disarms its CQ, so whoever takes one arms all again, and polls. */
static void uet_domain_arm(struct uet_domain *domain)
{
	struct ibv_cq *cq;
	struct uet_ep *ep;
	void *unused;

	while (!ibv_get_cq_event(domain->channel, &cq, &unused))
		ibv_ack_cq_events(cq, 1);
	LIST_FOREACH(ep, &domain->eps, link)
	ibv_req_notify_cq(ibv_cq_ex_to_cq(ep->cq), 0);
	uet_domain_progress(domain);
}

void uet_wait_arm(struct uet_wait *wait, struct uet_domain *domain)
{
	eventfd_t unused;

	if (wait->fd < 0) {
		if (domain)
			uet_domain_progress(domain);
		return;
	}
	if (domain)
		uet_domain_arm(domain);
	/* Another thread may not have seen the last signal yet. */
	if (!wait->unwoken)
		eventfd_read(wait->event, &unused);
	wait->armed = true;
}

static int64_t uet_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000LL * UET_NS_PER_MS + now.tv_nsec;
}

int64_t uet_deadline(int timeout)
{
	return timeout < 0 ? UET_NEVER :
			     uet_now() + (int64_t)timeout * UET_NS_PER_MS;
}

bool uet_deadline_passed(int64_t deadline)
{
	return deadline != UET_NEVER && uet_now() >= deadline;
}

void uet_wait_sleep(struct uet_wait *wait, pthread_mutex_t *lock,
		    int64_t deadline)
{
	struct pollfd set = { .fd = wait->fd, .events = POLLIN };
	uint64_t signals = wait->signals;
	int64_t left = deadline == UET_NEVER ?
			       -1 :
			       howmany(MAX(deadline - uet_now(), 0),
				       UET_NS_PER_MS);

	wait->sleepers++;
	pthread_mutex_unlock(lock);
	if (wait->fd >= 0)
		poll(&set, 1, left);
	else
		sched_yield();
	pthread_mutex_lock(lock);
	wait->sleepers--;
	wait->unwoken -= signals != wait->signals;
}
