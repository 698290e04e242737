// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Opening, binding and closing endpoints. */
#include "ep.h"
#include "unsupported.h"

#include <sys/mman.h>
#include <unistd.h>

#define UET_MIN_MULTI_RECV 64
/* Longer than the device takes to give a silent peer up */
#define UET_LINGER_MS 5000
#define UET_LINGER_POLL_US 200

static int uet_bind_cq(struct uet_ep *ep, struct uet_cq *cq, uint64_t flags)
{
	struct uet_side *sides[] = { flags & FI_TRANSMIT ? &ep->tx : NULL,
				     flags & FI_RECV ? &ep->rx : NULL };

	if (flags & ~(FI_TRANSMIT | FI_RECV | FI_SELECTIVE_COMPLETION))
		return -FI_EBADFLAGS;
	if (cq->domain != ep->domain || (sides[0] && sides[0]->cq) ||
	    (sides[1] && sides[1]->cq))
		return -FI_EINVAL;

	for (size_t i = 0; i < ARRAY_SIZE(sides); i++) {
		if (sides[i]) {
			sides[i]->cq = cq;
			sides[i]->forced_flags =
				flags & FI_SELECTIVE_COMPLETION ? 0 :
								  FI_COMPLETION;
			cq->users++;
		}
	}
	return 0;
}

static int uet_bind_cntr(struct uet_ep *ep, struct uet_cntr *cntr,
			 uint64_t flags)
{
	static const uint64_t events[] = {
		[UET_COUNT_SEND] = FI_SEND,
		[UET_COUNT_RECV] = FI_RECV,
		[UET_COUNT_READ] = FI_READ,
		[UET_COUNT_WRITE] = FI_WRITE,
	};

	if (flags & ~(FI_SEND | FI_RECV | FI_READ | FI_WRITE))
		return -FI_EBADFLAGS;
	for (size_t i = 0; i < UET_COUNTERS; i++)
		if (cntr->domain != ep->domain ||
		    (flags & events[i] && ep->counters[i]))
			return -FI_EINVAL;

	for (size_t i = 0; i < UET_COUNTERS; i++) {
		if (flags & events[i]) {
			ep->counters[i] = cntr;
			cntr->users++;
		}
	}
	return 0;
}

static int uet_bind_object(struct uet_ep *ep, struct fid *other, uint64_t flags)
{
	switch (other->fclass) {
	case FI_CLASS_AV:
		if (ep->av || uet_of(av, other)->domain != ep->domain)
			return -FI_EINVAL;
		ep->av = uet_of(av, other);
		ep->av->users++;
		return 0;
	case FI_CLASS_CQ:
		return uet_bind_cq(ep, uet_of(cq, other), flags);
	case FI_CLASS_CNTR:
		return uet_bind_cntr(ep, uet_of(cntr, other), flags);
	case FI_CLASS_EQ:
		return 0;
	default:
		return -FI_EINVAL;
	}
}

static int uet_ep_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
	struct uet_ep *ep = uet_of(ep, fid);
	int err;

	uet_lock(ep->domain);
	err = ep->enabled ? -FI_EOPBADSTATE : uet_bind_object(ep, other, flags);
	uet_unlock(ep->domain);
	return err;
}

static int uet_ep_enable(struct uet_ep *ep)
{
	if (!ep->av)
		return -FI_ENOAV;
	if (ep->enabled)
		return 0;

	ep->enabled = true;
	LIST_INSERT_HEAD(&ep->domain->eps, ep, link);
	uet_rx_refill(ep);
	/* A thread may be asleep already, on a queue of this domain. */
	return -ibv_req_notify_cq(ibv_cq_ex_to_cq(ep->cq), 0);
}

static int uet_ep_op_flags(struct uet_ep *ep, uint64_t *flags, bool set)
{
	bool transmit = *flags & FI_TRANSMIT;
	struct uet_side *side = transmit ? &ep->tx : &ep->rx;

	if (transmit == !!(*flags & FI_RECV))
		return -FI_EINVAL;

	if (set)
		side->op_flags = *flags &
				 (transmit ? UET_TX_FLAGS : UET_RX_FLAGS);
	else
		*flags = side->op_flags;
	return 0;
}

static int uet_ep_control(struct fid *fid, int command, void *arg)
{
	struct uet_ep *ep = uet_of(ep, fid);
	int err = -FI_ENOSYS;

	uet_lock(ep->domain);
	if (command == FI_ENABLE)
		err = uet_ep_enable(ep);
	else if (command == FI_GETOPSFLAG || command == FI_SETOPSFLAG)
		err = uet_ep_op_flags(ep, arg, command == FI_SETOPSFLAG);
	uet_unlock(ep->domain);
	return err;
}

/* A program cannot tell when its injected messages have gone. */
static void uet_ep_linger(struct uet_ep *ep)
{
	int64_t deadline = uet_deadline(UET_LINGER_MS);

	while (ep->silent_ops && !uet_deadline_passed(deadline)) {
		uet_unlock(ep->domain);
		usleep(UET_LINGER_POLL_US);
		uet_lock(ep->domain);
		uet_qp_progress(ep);
	}
}

static void uet_ep_unbind(struct uet_ep *ep)
{
	if (ep->av)
		ep->av->users--;
	if (ep->tx.cq)
		ep->tx.cq->users--;
	if (ep->rx.cq)
		ep->rx.cq->users--;
	for (size_t i = 0; i < UET_COUNTERS; i++)
		if (ep->counters[i])
			ep->counters[i]->users--;
}

static int uet_ep_close(struct fid *fid)
{
	struct uet_ep *ep = uet_of(ep, fid);

	uet_lock(ep->domain);
	uet_ep_linger(ep);
	if (ep->enabled)
		LIST_REMOVE(ep, link);
	uet_qp_close(ep);
	if (ep->pool) {
		uet_tx_fini(ep);
		munmap(ep->pool, sizeof(*ep->pool));
	}
	uet_rx_fini(ep);
	uet_ep_unbind(ep);
	ep->domain->users--;
	uet_unlock(ep->domain);
	free(ep);
	return 0;
}

static int uet_ep_getopt(struct fid *fid, int level, int name, void *value,
			 size_t *size)
{
	size_t room = *size;

	if (level != FI_OPT_ENDPOINT || name != FI_OPT_MIN_MULTI_RECV)
		return -FI_ENOPROTOOPT;

	*size = sizeof(size_t);
	if (room < *size)
		return -FI_ETOOSMALL;
	*(size_t *)value = uet_of(ep, fid)->min_multi_recv;
	return 0;
}

static int uet_ep_setopt(struct fid *fid, int level, int name,
			 const void *value, size_t size)
{
	struct uet_ep *ep = uet_of(ep, fid);

	if (level != FI_OPT_ENDPOINT || name != FI_OPT_MIN_MULTI_RECV)
		return -FI_ENOPROTOOPT;
	if (size != sizeof(size_t))
		return -FI_EINVAL;

	uet_lock(ep->domain);
	ep->min_multi_recv = *(const size_t *)value;
	uet_unlock(ep->domain);
	return 0;
}

static int uet_ep_getname(struct fid *fid, void *addr, size_t *size)
{
	struct uet_ep *ep = uet_of(ep, fid);
	size_t room = *size;

	uet_address_format(&ep->domain->job, &ep->address, addr, size);
	return room < *size ? -FI_ETOOSMALL : 0;
}

static struct fi_ops uet_ep_fid_ops = {
	.size = sizeof(struct fi_ops),
	.close = uet_ep_close,
	.bind = uet_ep_bind,
	.control = uet_ep_control,
	.ops_open = uet_no_ops_open,
};

static struct fi_ops_ep uet_ep_ops = {
	.size = sizeof(struct fi_ops_ep),
	.cancel = uet_cancel,
	.getopt = uet_ep_getopt,
	.setopt = uet_ep_setopt,
	.tx_ctx = uet_no_tx_ctx,
	.rx_ctx = uet_no_rx_ctx,
	.rx_size_left = uet_no_size_left,
	.tx_size_left = uet_no_size_left,
};

static struct fi_ops_cm uet_cm_ops = {
	.size = sizeof(struct fi_ops_cm),
	.setname = uet_no_setname,
	.getname = uet_ep_getname,
	.getpeer = uet_no_getpeer,
	.connect = uet_no_connect,
	.listen = uet_no_listen,
	.accept = uet_no_accept,
	.reject = uet_no_reject,
	.shutdown = uet_no_shutdown,
};

static int uet_ep_configure(struct uet_ep *ep, const struct fi_info *info)
{
	const struct uet_job *job = &ep->domain->job;

	if (!info || !info->ep_attr || !info->tx_attr || !info->rx_attr ||
	    (info->ep_attr->type != FI_EP_RDM &&
	     info->ep_attr->type != FI_EP_DGRAM))
		return -FI_EINVAL;
	if (info->src_addr &&
	    (info->src_addrlen < uet_job_address_size(job) ||
	     !uet_address_parse(job, info->src_addr, &ep->address)))
		return -FI_EINVAL;
	if (!uet_job_admits(job, info->ep_attr->auth_key,
			    info->ep_attr->auth_key_size))
		return -FI_EACCES;

	ep->address.gid = job->gid;
	ep->caps = info->caps;
	ep->order = info->tx_attr->msg_order;
	ep->datagram = info->ep_attr->type == FI_EP_DGRAM;
	ep->max_msg_size = ep->datagram ? job->semantics.max_pdu :
					  job->semantics.max_rdma_waw_size;
	ep->tx.op_flags = info->tx_attr->op_flags & UET_TX_FLAGS;
	ep->rx.op_flags = info->rx_attr->op_flags & UET_RX_FLAGS;
	ep->min_multi_recv = UET_MIN_MULTI_RECV;
	return 0;
}

int uet_ep_open(struct fid_domain *domain, struct fi_info *info,
		struct fid_ep **made, void *context)
{
	struct uet_ep *ep = calloc(1, sizeof(*ep));
	int err;

	if (!ep)
		return -FI_ENOMEM;

	ep->fid = (struct fid_ep){
		.fid = { FI_CLASS_EP, context, &uet_ep_fid_ops },
		.ops = &uet_ep_ops,
		.cm = &uet_cm_ops,
		.msg = &uet_msg_ops,
		.rma = &uet_rma_ops,
		.tagged = &uet_tagged_ops,
		.atomic = &uet_atomic_ops,
	};
	ep->domain = uet_of(domain, domain);
	uet_domain_adopt(ep->domain);
	uet_rx_init(ep);
	err = uet_ep_configure(ep, info) ?: uet_qp_open(ep);
	if (err) {
		uet_ep_close(&ep->fid.fid);
		return err;
	}

	uet_tx_init(ep);
	*made = &ep->fid;
	return 0;
}
