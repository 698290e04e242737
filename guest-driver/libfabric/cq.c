// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Completion queues.  They grow as needed, and keep errors in their place. */
#include "unsupported.h"

#include <stdio.h>

void uet_cq_push(struct uet_cq *cq, const struct uet_completion *completion)
{
	struct uet_completion *copy = malloc(sizeof(*copy));

	if (copy) {
		*copy = *completion;
		STAILQ_INSERT_TAIL(&cq->completions, copy, link);
		cq->count++;
	} else {
		cq->overrun = true;
	}
	uet_wait_signal(&cq->wait);
}

static void uet_cq_pop(struct uet_cq *cq)
{
	struct uet_completion *first = STAILQ_FIRST(&cq->completions);

	STAILQ_REMOVE_HEAD(&cq->completions, link);
	cq->count--;
	free(first);
}

/* Each format of entry is the start of the next. */
static ssize_t uet_cq_take(struct uet_cq *cq, void *buf, size_t count,
			   fi_addr_t *sources)
{
	const struct uet_completion *first;
	size_t taken = 0;

	if (!cq->count)
		return cq->overrun ? -FI_EOVERRUN : -FI_EAGAIN;
	if (STAILQ_FIRST(&cq->completions)->err)
		return -FI_EAVAIL;

	for (; taken < count && (first = STAILQ_FIRST(&cq->completions)) &&
	       !first->err;
	     taken++) {
		memcpy((char *)buf + taken * cq->entry_size, &first->entry,
		       cq->entry_size);
		if (sources)
			sources[taken] = first->source;
		uet_cq_pop(cq);
	}
	return taken;
}

static ssize_t uet_cq_readfrom(struct fid_cq *fid, void *buf, size_t count,
			       fi_addr_t *sources)
{
	struct uet_cq *cq = uet_of(cq, fid);
	ssize_t result;

	uet_lock(cq->domain);
	if (!cq->count || !count)
		uet_domain_progress(cq->domain);
	result = uet_cq_take(cq, buf, count, sources);
	uet_unlock(cq->domain);
	return result;
}

static ssize_t uet_cq_read(struct fid_cq *fid, void *buf, size_t count)
{
	return uet_cq_readfrom(fid, buf, count, NULL);
}

static bool uet_cq_ready(const struct uet_cq *cq)
{
	return cq->count || cq->overrun || cq->signaled;
}

static ssize_t uet_cq_sreadfrom(struct fid_cq *fid, void *buf, size_t count,
				fi_addr_t *sources, const void *condition,
				int timeout)
{
	int64_t deadline = uet_deadline(timeout);
	struct uet_cq *cq = uet_of(cq, fid);
	ssize_t result;

	uet_lock(cq->domain);
	uet_domain_progress(cq->domain);
	while (!uet_cq_ready(cq) && !uet_deadline_passed(deadline)) {
		uet_wait_arm(&cq->wait, cq->domain);
		if (uet_cq_ready(cq))
			break;
		uet_wait_sleep(&cq->wait, &cq->domain->lock, deadline);
		uet_domain_progress(cq->domain);
	}
	result = uet_cq_take(cq, buf, count, sources);
	if (result == -FI_EAGAIN)
		cq->signaled = false;
	uet_unlock(cq->domain);
	return result;
}

static ssize_t uet_cq_sread(struct fid_cq *fid, void *buf, size_t count,
			    const void *condition, int timeout)
{
	return uet_cq_sreadfrom(fid, buf, count, NULL, condition, timeout);
}

/* The caller's structure may end with err_data_size. */
static ssize_t uet_cq_readerr(struct fid_cq *fid, struct fi_cq_err_entry *buf,
			      uint64_t flags)
{
	struct uet_cq *cq = uet_of(cq, fid);
	const struct uet_completion *first;
	ssize_t result = -FI_EAGAIN;

	uet_lock(cq->domain);
	first = STAILQ_FIRST(&cq->completions);
	if (first && first->err) {
		memcpy(buf, &first->entry, sizeof(first->entry));
		buf->olen = first->overflow;
		buf->err = first->err;
		buf->prov_errno = first->code;
		if (!buf->err_data_size)
			buf->err_data = NULL;
		buf->err_data_size = 0;
		uet_cq_pop(cq);
		result = 1;
	}
	uet_unlock(cq->domain);
	return result;
}

static int uet_cq_signal(struct fid_cq *fid)
{
	struct uet_cq *cq = uet_of(cq, fid);

	uet_lock(cq->domain);
	cq->signaled = true;
	uet_wait_signal(&cq->wait);
	uet_unlock(cq->domain);
	return 0;
}

const char *uet_strerror(int code, char *buf, size_t len)
{
	static _Thread_local char own[64];

	if (!buf || !len) {
		buf = own;
		len = sizeof(own);
	}
	if (code)
		snprintf(buf, len,
			 "the peer answered with UET's return code 0x%02x",
			 code);
	else
		snprintf(buf, len, "no return code from the peer");
	return buf;
}

static const char *uet_cq_strerror(struct fid_cq *fid, int code,
				   const void *data, char *buf, size_t len)
{
	return uet_strerror(code, buf, len);
}

int uet_cq_trywait(struct fid *fid)
{
	struct uet_cq *cq = uet_of(cq, fid);
	bool ready;

	uet_lock(cq->domain);
	uet_wait_arm(&cq->wait, cq->domain);
	ready = uet_cq_ready(cq);
	cq->signaled = false;
	uet_unlock(cq->domain);
	return ready ? -FI_EAGAIN : 0;
}

static int uet_cq_control(struct fid *fid, int command, void *arg)
{
	struct uet_cq *cq = uet_of(cq, fid);
	int err;

	uet_lock(cq->domain);
	err = uet_wait_control(&cq->wait, command, arg);
	uet_unlock(cq->domain);
	return err;
}

static int uet_cq_close(struct fid *fid)
{
	struct uet_cq *cq = uet_of(cq, fid);
	int err = uet_domain_release(cq->domain, &cq->users);

	if (err)
		return err;

	while (cq->count)
		uet_cq_pop(cq);
	uet_wait_fini(&cq->wait);
	free(cq);
	return 0;
}

static struct fi_ops uet_cq_fid_ops = {
	.size = sizeof(struct fi_ops),
	.close = uet_cq_close,
	.bind = uet_no_bind,
	.control = uet_cq_control,
	.ops_open = uet_no_ops_open,
};

static struct fi_ops_cq uet_cq_ops = {
	.size = sizeof(struct fi_ops_cq),
	.read = uet_cq_read,
	.readfrom = uet_cq_readfrom,
	.readerr = uet_cq_readerr,
	.sread = uet_cq_sread,
	.sreadfrom = uet_cq_sreadfrom,
	.signal = uet_cq_signal,
	.strerror = uet_cq_strerror,
};

int uet_cq_open(struct fid_domain *domain, struct fi_cq_attr *attr,
		struct fid_cq **made, void *context)
{
	static const size_t sizes[] = {
		[FI_CQ_FORMAT_UNSPEC] = sizeof(struct fi_cq_entry),
		[FI_CQ_FORMAT_CONTEXT] = sizeof(struct fi_cq_entry),
		[FI_CQ_FORMAT_MSG] = sizeof(struct fi_cq_msg_entry),
		[FI_CQ_FORMAT_DATA] = sizeof(struct fi_cq_data_entry),
		[FI_CQ_FORMAT_TAGGED] = sizeof(struct fi_cq_tagged_entry),
	};
	struct uet_cq *cq;
	int err;

	if (attr->format >= ARRAY_SIZE(sizes))
		return -FI_EINVAL;
	if (attr->flags & ~FI_AFFINITY)
		return -FI_EBADFLAGS;
	cq = calloc(1, sizeof(*cq));
	err = cq ? uet_wait_init(&cq->wait, attr->wait_obj,
				 uet_of(domain, domain)) :
		   -FI_ENOMEM;
	if (err) {
		free(cq);
		return err;
	}

	attr->format = attr->format ?: FI_CQ_FORMAT_CONTEXT;
	cq->fid.fid = (struct fid){ FI_CLASS_CQ, context, &uet_cq_fid_ops };
	cq->fid.ops = &uet_cq_ops;
	cq->domain = uet_of(domain, domain);
	cq->entry_size = sizes[attr->format];
	STAILQ_INIT(&cq->completions);
	uet_domain_adopt(cq->domain);
	*made = &cq->fid;
	return 0;
}
