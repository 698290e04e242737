// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Domains: a device, a job on it, and a PD. */
#include "ep.h"
#include "unsupported.h"

#include <fcntl.h>

void uet_domain_progress(struct uet_domain *domain)
{
	struct uet_ep *ep;

	LIST_FOREACH(ep, &domain->eps, link)
	uet_qp_progress(ep);
}

void uet_domain_adopt(struct uet_domain *domain)
{
	uet_lock(domain);
	domain->users++;
	uet_unlock(domain);
}

int uet_domain_release(struct uet_domain *domain, const unsigned int *users)
{
	bool busy;

	uet_lock(domain);
	busy = users && *users;
	domain->users -= !busy;
	uet_unlock(domain);
	return busy ? -FI_EBUSY : 0;
}

static void uet_domain_free(struct uet_domain *domain)
{
	if (domain->channel)
		ibv_destroy_comp_channel(domain->channel);
	if (domain->job_key)
		uetdv_destroy_jkey(domain->job_key);
	if (domain->pd)
		ibv_dealloc_pd(domain->pd);
	uet_job_close(&domain->job);
	pthread_mutex_destroy(&domain->lock);
	free(domain);
}

static int uet_domain_close(struct fid *fid)
{
	struct uet_domain *domain = uet_of(domain, fid);

	if (domain->users)
		return -FI_EBUSY;

	domain->fabric->users--;
	uet_domain_free(domain);
	return 0;
}

/* Every control operation is over when it returns, so none has an event. */
static int uet_domain_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
	if (other->fclass != FI_CLASS_EQ)
		return -FI_EINVAL;
	return flags ? -FI_EBADFLAGS : 0;
}

static struct fi_ops uet_domain_fid_ops = {
	.size = sizeof(struct fi_ops),
	.close = uet_domain_close,
	.bind = uet_domain_bind,
	.control = uet_no_control,
	.ops_open = uet_no_ops_open,
};

static struct fi_ops_domain uet_domain_ops = {
	.size = sizeof(struct fi_ops_domain),
	.av_open = uet_av_open,
	.cq_open = uet_cq_open,
	.endpoint = uet_ep_open,
	.scalable_ep = uet_no_scalable_ep,
	.cntr_open = uet_cntr_open,
	.poll_open = uet_no_poll_open,
	.stx_ctx = uet_no_stx_ctx,
	.srx_ctx = uet_no_srx_ctx,
	.query_atomic = uet_query_atomic,
};

static int uet_domain_init(struct uet_domain *domain,
			   const struct fi_domain_attr *attr)
{
	struct uet_job *job = &domain->job;
	int err =
		uet_job_open(job, attr->name, attr->auth_key, attr->auth_key_size) ?:
			uet_job_list_hosts(job);

	if (err)
		return err;

	domain->mr_mode = attr->mr_mode;
	domain->pd = ibv_alloc_pd(job->context);
	if (!domain->pd)
		return -errno;
	domain->job_key = uetdv_create_jkey(domain->pd, job->dv, 0);
	if (!domain->job_key)
		return -errno;
	domain->channel = ibv_create_comp_channel(job->context);
	if (!domain->channel || fcntl(domain->channel->fd, F_SETFL, O_NONBLOCK))
		return -errno;
	return 0;
}

int uet_domain_open(struct fid_fabric *fabric, struct fi_info *info,
		    struct fid_domain **made, void *context)
{
	struct uet_domain *domain;
	int err;

	if (!info || !info->domain_attr)
		return -FI_EINVAL;
	domain = calloc(1, sizeof(*domain));
	if (!domain)
		return -FI_ENOMEM;

	pthread_mutex_init(&domain->lock, NULL);
	err = uet_domain_init(domain, info->domain_attr);
	if (err) {
		uet_domain_free(domain);
		return err;
	}

	domain->fid.fid = (struct fid){ FI_CLASS_DOMAIN, context,
					&uet_domain_fid_ops };
	domain->fid.ops = &uet_domain_ops;
	domain->fid.mr = &uet_mr_ops;
	domain->fabric = uet_of(fabric, fabric);
	domain->fabric->users++;
	*made = &domain->fid;
	return 0;
}
