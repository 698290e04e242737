// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Counters of the operations that an endpoint has completed. */
#include "unsupported.h"

static void uet_cntr_store(struct uet_cntr *cntr, uint64_t *field,
			   uint64_t value)
{
	*field = value;
	cntr->changed = true;
	uet_wait_signal(&cntr->wait);
}

void uet_cntr_count(struct uet_cntr *cntr, bool failed)
{
	if (cntr && failed)
		uet_cntr_store(cntr, &cntr->errors, cntr->errors + 1);
	else if (cntr)
		uet_cntr_store(cntr, &cntr->value, cntr->value + 1);
}

static uint64_t uet_cntr_get(struct uet_cntr *cntr, const uint64_t *field)
{
	uint64_t value;

	uet_lock(cntr->domain);
	uet_domain_progress(cntr->domain);
	value = *field;
	cntr->changed = false;
	uet_unlock(cntr->domain);
	return value;
}

static int uet_cntr_change(struct uet_cntr *cntr, uint64_t *field,
			   uint64_t value, bool add)
{
	uet_lock(cntr->domain);
	uet_cntr_store(cntr, field, add ? *field + value : value);
	uet_unlock(cntr->domain);
	return 0;
}

static uint64_t uet_cntr_read(struct fid_cntr *fid)
{
	return uet_cntr_get(uet_of(cntr, fid), &uet_of(cntr, fid)->value);
}

static uint64_t uet_cntr_readerr(struct fid_cntr *fid)
{
	return uet_cntr_get(uet_of(cntr, fid), &uet_of(cntr, fid)->errors);
}

static int uet_cntr_add(struct fid_cntr *fid, uint64_t value)
{
	return uet_cntr_change(uet_of(cntr, fid), &uet_of(cntr, fid)->value,
			       value, true);
}

static int uet_cntr_set(struct fid_cntr *fid, uint64_t value)
{
	return uet_cntr_change(uet_of(cntr, fid), &uet_of(cntr, fid)->value,
			       value, false);
}

static int uet_cntr_adderr(struct fid_cntr *fid, uint64_t value)
{
	return uet_cntr_change(uet_of(cntr, fid), &uet_of(cntr, fid)->errors,
			       value, true);
}

static int uet_cntr_seterr(struct fid_cntr *fid, uint64_t value)
{
	return uet_cntr_change(uet_of(cntr, fid), &uet_of(cntr, fid)->errors,
			       value, false);
}

/* What a wait would return if it ended now. */
static int uet_cntr_outcome(const struct uet_cntr *cntr, uint64_t threshold,
			    uint64_t errors)
{
	if (cntr->value >= threshold)
		return 0;
	return cntr->errors == errors ? -FI_ETIMEDOUT : -FI_EAVAIL;
}

static int uet_cntr_wait(struct fid_cntr *fid, uint64_t threshold, int timeout)
{
	int64_t deadline = uet_deadline(timeout);
	struct uet_cntr *cntr = uet_of(cntr, fid);
	uint64_t errors;
	int err;

	uet_lock(cntr->domain);
	errors = cntr->errors;
	for (;;) {
		uet_domain_progress(cntr->domain);
		err = uet_cntr_outcome(cntr, threshold, errors);
		if (err != -FI_ETIMEDOUT || uet_deadline_passed(deadline))
			break;
		uet_wait_arm(&cntr->wait, cntr->domain);
		if (uet_cntr_outcome(cntr, threshold, errors) == -FI_ETIMEDOUT)
			uet_wait_sleep(&cntr->wait, &cntr->domain->lock,
				       deadline);
	}
	uet_unlock(cntr->domain);
	return err;
}

int uet_cntr_trywait(struct fid *fid)
{
	struct uet_cntr *cntr = uet_of(cntr, fid);
	bool changed;

	uet_lock(cntr->domain);
	uet_wait_arm(&cntr->wait, cntr->domain);
	changed = cntr->changed;
	cntr->changed = false;
	uet_unlock(cntr->domain);
	return changed ? -FI_EAGAIN : 0;
}

static int uet_cntr_control(struct fid *fid, int command, void *arg)
{
	struct uet_cntr *cntr = uet_of(cntr, fid);
	int err;

	uet_lock(cntr->domain);
	err = uet_wait_control(&cntr->wait, command, arg);
	uet_unlock(cntr->domain);
	return err;
}

static int uet_cntr_close(struct fid *fid)
{
	struct uet_cntr *cntr = uet_of(cntr, fid);
	int err = uet_domain_release(cntr->domain, &cntr->users);

	if (err)
		return err;

	uet_wait_fini(&cntr->wait);
	free(cntr);
	return 0;
}

static struct fi_ops uet_cntr_fid_ops = {
	.size = sizeof(struct fi_ops),
	.close = uet_cntr_close,
	.bind = uet_no_bind,
	.control = uet_cntr_control,
	.ops_open = uet_no_ops_open,
};

static struct fi_ops_cntr uet_cntr_ops = {
	.size = sizeof(struct fi_ops_cntr),
	.read = uet_cntr_read,
	.readerr = uet_cntr_readerr,
	.add = uet_cntr_add,
	.set = uet_cntr_set,
	.wait = uet_cntr_wait,
	.adderr = uet_cntr_adderr,
	.seterr = uet_cntr_seterr,
};

int uet_cntr_open(struct fid_domain *domain, struct fi_cntr_attr *attr,
		  struct fid_cntr **made, void *context)
{
	struct uet_cntr *cntr;
	int err;

	if (attr->events != FI_CNTR_EVENTS_COMP)
		return -FI_ENOSYS;
	if (attr->flags)
		return -FI_EBADFLAGS;
	cntr = calloc(1, sizeof(*cntr));
	err = cntr ? uet_wait_init(&cntr->wait, attr->wait_obj,
				   uet_of(domain, domain)) :
		     -FI_ENOMEM;
	if (err) {
		free(cntr);
		return err;
	}

	cntr->fid.fid = (struct fid){ FI_CLASS_CNTR, context,
				      &uet_cntr_fid_ops };
	cntr->fid.ops = &uet_cntr_ops;
	cntr->domain = uet_of(domain, domain);
	uet_domain_adopt(cntr->domain);
	*made = &cntr->fid;
	return 0;
}
