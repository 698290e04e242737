// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Event queues, which hold only the events that the program writes. */
#include "unsupported.h"

struct uet_event {
	STAILQ_ENTRY(uet_event) link;
	uint32_t type;
	size_t size;
	uint8_t data[];
};

struct uet_eq {
	struct fid_eq fid;
	struct uet_fabric *fabric;
	pthread_mutex_t lock;
	struct uet_wait wait;

	STAILQ_HEAD(, uet_event) events;
};

static ssize_t uet_eq_take(struct uet_eq *eq, uint32_t *type, void *buf,
			   size_t len, uint64_t flags)
{
	struct uet_event *event = STAILQ_FIRST(&eq->events);

	if (!event)
		return -FI_EAGAIN;
	if (len < event->size)
		return -FI_ETOOSMALL;

	*type = event->type;
	len = event->size;
	memcpy(buf, event->data, len);
	if (!(flags & FI_PEEK)) {
		STAILQ_REMOVE_HEAD(&eq->events, link);
		free(event);
	}
	return len;
}

static ssize_t uet_eq_sread(struct fid_eq *fid, uint32_t *type, void *buf,
			    size_t len, int timeout, uint64_t flags)
{
	int64_t deadline = uet_deadline(timeout);
	struct uet_eq *eq = uet_of(eq, fid);
	ssize_t result;

	pthread_mutex_lock(&eq->lock);
	while (STAILQ_EMPTY(&eq->events) && !uet_deadline_passed(deadline)) {
		uet_wait_arm(&eq->wait, NULL);
		uet_wait_sleep(&eq->wait, &eq->lock, deadline);
	}
	result = uet_eq_take(eq, type, buf, len, flags);
	if (STAILQ_EMPTY(&eq->events))
		uet_wait_arm(&eq->wait, NULL);
	pthread_mutex_unlock(&eq->lock);
	return result;
}

static ssize_t uet_eq_read(struct fid_eq *fid, uint32_t *type, void *buf,
			   size_t len, uint64_t flags)
{
	return uet_eq_sread(fid, type, buf, len, 0, flags);
}

static ssize_t uet_eq_readerr(struct fid_eq *fid, struct fi_eq_err_entry *buf,
			      uint64_t flags)
{
	return -FI_EAGAIN;
}

static ssize_t uet_eq_write(struct fid_eq *fid, uint32_t type, const void *buf,
			    size_t len, uint64_t flags)
{
	struct uet_event *event = malloc(sizeof(*event) + len);
	struct uet_eq *eq = uet_of(eq, fid);

	if (!event)
		return -FI_ENOMEM;

	event->type = type;
	event->size = len;
	memcpy(event->data, buf, len);
	pthread_mutex_lock(&eq->lock);
	STAILQ_INSERT_TAIL(&eq->events, event, link);
	uet_wait_signal(&eq->wait);
	pthread_mutex_unlock(&eq->lock);
	return len;
}

static const char *uet_eq_strerror(struct fid_eq *fid, int code,
				   const void *data, char *buf, size_t len)
{
	return uet_strerror(code, buf, len);
}

int uet_eq_trywait(struct fid *fid)
{
	struct uet_eq *eq = uet_of(eq, fid);
	bool empty;

	pthread_mutex_lock(&eq->lock);
	empty = STAILQ_EMPTY(&eq->events);
	if (empty)
		uet_wait_arm(&eq->wait, NULL);
	pthread_mutex_unlock(&eq->lock);
	return empty ? 0 : -FI_EAGAIN;
}

static int uet_eq_control(struct fid *fid, int command, void *arg)
{
	struct uet_eq *eq = uet_of(eq, fid);
	int err;

	pthread_mutex_lock(&eq->lock);
	err = uet_wait_control(&eq->wait, command, arg);
	pthread_mutex_unlock(&eq->lock);
	return err;
}

static int uet_eq_close(struct fid *fid)
{
	struct uet_eq *eq = uet_of(eq, fid);
	struct uet_event *event;

	while ((event = STAILQ_FIRST(&eq->events))) {
		STAILQ_REMOVE_HEAD(&eq->events, link);
		free(event);
	}
	eq->fabric->users--;
	uet_wait_fini(&eq->wait);
	pthread_mutex_destroy(&eq->lock);
	free(eq);
	return 0;
}

static struct fi_ops uet_eq_fid_ops = {
	.size = sizeof(struct fi_ops),
	.close = uet_eq_close,
	.bind = uet_no_bind,
	.control = uet_eq_control,
	.ops_open = uet_no_ops_open,
};

static struct fi_ops_eq uet_eq_ops = {
	.size = sizeof(struct fi_ops_eq),
	.read = uet_eq_read,
	.readerr = uet_eq_readerr,
	.write = uet_eq_write,
	.sread = uet_eq_sread,
	.strerror = uet_eq_strerror,
};

int uet_eq_open(struct fid_fabric *fabric, struct fi_eq_attr *attr,
		struct fid_eq **made, void *context)
{
	struct uet_eq *eq = calloc(1, sizeof(*eq));
	int err = eq ? uet_wait_init(&eq->wait, attr->wait_obj, NULL) :
		       -FI_ENOMEM;

	if (err) {
		free(eq);
		return err;
	}

	eq->fid.fid = (struct fid){ FI_CLASS_EQ, context, &uet_eq_fid_ops };
	eq->fid.ops = &uet_eq_ops;
	eq->fabric = uet_of(fabric, fabric);
	eq->fabric->users++;
	pthread_mutex_init(&eq->lock, NULL);
	STAILQ_INIT(&eq->events);
	*made = &eq->fid;
	return 0;
}
