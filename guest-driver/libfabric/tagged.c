// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* The calls of fi_tagged(3). */
#include "ep.h"

static ssize_t uet_trecvmsg(struct fid_ep *ep, const struct fi_msg_tagged *msg,
			    uint64_t flags)
{
	return uet_receive(ep, msg,
			   FI_TAGGED | (flags & (UET_RX_FLAGS | FI_PEEK |
						 FI_CLAIM | FI_DISCARD)));
}

static ssize_t uet_trecvv(struct fid_ep *ep, const struct iovec *iov,
			  void **desc, size_t count, fi_addr_t source,
			  uint64_t tag, uint64_t ignore, void *context)
{
	struct fi_msg_tagged msg = { iov, desc,	  count,  source,
				     tag, ignore, context };

	return uet_trecvmsg(ep, &msg, uet_rx_flags(ep) & ~FI_MULTI_RECV);
}

static ssize_t uet_trecv(struct fid_ep *ep, void *buf, size_t len, void *desc,
			 fi_addr_t source, uint64_t tag, uint64_t ignore,
			 void *context)
{
	return uet_trecvv(ep, &(struct iovec){ buf, len }, &desc, 1, source,
			  tag, ignore, context);
}

static ssize_t uet_tsendmsg(struct fid_ep *ep, const struct fi_msg_tagged *msg,
			    uint64_t flags)
{
	struct uet_request request = {
		.flags = FI_TAGGED | FI_SEND | uet_call_flags(flags),
		.context = msg->context,
		.peer = msg->addr,
		.data = msg->data,
		.key = msg->tag,
	};

	return uet_transmit(ep, &request, msg->msg_iov, msg->desc,
			    msg->iov_count);
}

static ssize_t uet_tsendv(struct fid_ep *ep, const struct iovec *iov,
			  void **desc, size_t count, fi_addr_t peer,
			  uint64_t tag, void *context)
{
	struct fi_msg_tagged msg = { iov,  desc, count,
				     peer, tag,	 .context = context };

	return uet_tsendmsg(ep, &msg, uet_tx_flags(ep));
}

static ssize_t uet_tsend(struct fid_ep *ep, const void *buf, size_t len,
			 void *desc, fi_addr_t peer, uint64_t tag,
			 void *context)
{
	return uet_tsendv(ep, &(struct iovec){ (void *)buf, len }, &desc, 1,
			  peer, tag, context);
}

static ssize_t uet_tsenddata(struct fid_ep *ep, const void *buf, size_t len,
			     void *desc, uint64_t data, fi_addr_t peer,
			     uint64_t tag, void *context)
{
	struct uet_request request = {
		.flags = FI_TAGGED | FI_SEND | FI_REMOTE_CQ_DATA |
			 uet_tx_flags(ep),
		.context = context,
		.peer = peer,
		.data = data,
		.key = tag,
	};

	return uet_transmit_one(ep, &request, buf, len, desc);
}

static ssize_t uet_tinject(struct fid_ep *ep, const void *buf, size_t len,
			   fi_addr_t peer, uint64_t tag)
{
	struct uet_request request = {
		.flags = FI_TAGGED | FI_SEND | FI_INJECT,
		.peer = peer,
		.key = tag,
		.silent = true,
	};

	return uet_transmit_one(ep, &request, buf, len, NULL);
}

static ssize_t uet_tinjectdata(struct fid_ep *ep, const void *buf, size_t len,
			       uint64_t data, fi_addr_t peer, uint64_t tag)
{
	struct uet_request request = {
		.flags = FI_TAGGED | FI_SEND | FI_INJECT | FI_REMOTE_CQ_DATA,
		.peer = peer,
		.data = data,
		.key = tag,
		.silent = true,
	};

	return uet_transmit_one(ep, &request, buf, len, NULL);
}

struct fi_ops_tagged uet_tagged_ops = {
	.size = sizeof(struct fi_ops_tagged),
	.recv = uet_trecv,
	.recvv = uet_trecvv,
	.recvmsg = uet_trecvmsg,
	.send = uet_tsend,
	.sendv = uet_tsendv,
	.sendmsg = uet_tsendmsg,
	.inject = uet_tinject,
	.senddata = uet_tsenddata,
	.injectdata = uet_tinjectdata,
};
