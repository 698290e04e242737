// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* The calls of fi_msg(3). */
#include "ep.h"

static ssize_t uet_recvmsg(struct fid_ep *ep, const struct fi_msg *msg,
			   uint64_t flags)
{
	struct fi_msg_tagged untagged = { msg->msg_iov, msg->desc,
					  msg->iov_count, msg->addr,
					  .context = msg->context };

	return uet_receive(ep, &untagged, FI_MSG | (flags & UET_RX_FLAGS));
}

static ssize_t uet_recvv(struct fid_ep *ep, const struct iovec *iov,
			 void **desc, size_t count, fi_addr_t source,
			 void *context)
{
	struct fi_msg msg = { iov, desc, count, source, context };

	return uet_recvmsg(ep, &msg, uet_rx_flags(ep));
}

static ssize_t uet_recv(struct fid_ep *ep, void *buf, size_t len, void *desc,
			fi_addr_t source, void *context)
{
	return uet_recvv(ep, &(struct iovec){ buf, len }, &desc, 1, source,
			 context);
}

static ssize_t uet_sendmsg(struct fid_ep *ep, const struct fi_msg *msg,
			   uint64_t flags)
{
	struct uet_request request = {
		.flags = FI_MSG | FI_SEND | uet_call_flags(flags),
		.context = msg->context,
		.peer = msg->addr,
		.data = msg->data,
	};

	return uet_transmit(ep, &request, msg->msg_iov, msg->desc,
			    msg->iov_count);
}

static ssize_t uet_sendv(struct fid_ep *ep, const struct iovec *iov,
			 void **desc, size_t count, fi_addr_t peer,
			 void *context)
{
	struct fi_msg msg = { iov, desc, count, peer, .context = context };

	return uet_sendmsg(ep, &msg, uet_tx_flags(ep));
}

static ssize_t uet_send(struct fid_ep *ep, const void *buf, size_t len,
			void *desc, fi_addr_t peer, void *context)
{
	return uet_sendv(ep, &(struct iovec){ (void *)buf, len }, &desc, 1,
			 peer, context);
}

static ssize_t uet_senddata(struct fid_ep *ep, const void *buf, size_t len,
			    void *desc, uint64_t data, fi_addr_t peer,
			    void *context)
{
	struct uet_request request = {
		.flags = FI_MSG | FI_SEND | FI_REMOTE_CQ_DATA |
			 uet_tx_flags(ep),
		.context = context,
		.peer = peer,
		.data = data,
	};

	return uet_transmit_one(ep, &request, buf, len, desc);
}

static ssize_t uet_inject(struct fid_ep *ep, const void *buf, size_t len,
			  fi_addr_t peer)
{
	struct uet_request request = {
		.flags = FI_MSG | FI_SEND | FI_INJECT,
		.peer = peer,
		.silent = true,
	};

	return uet_transmit_one(ep, &request, buf, len, NULL);
}

static ssize_t uet_injectdata(struct fid_ep *ep, const void *buf, size_t len,
			      uint64_t data, fi_addr_t peer)
{
	struct uet_request request = {
		.flags = FI_MSG | FI_SEND | FI_INJECT | FI_REMOTE_CQ_DATA,
		.peer = peer,
		.data = data,
		.silent = true,
	};

	return uet_transmit_one(ep, &request, buf, len, NULL);
}

struct fi_ops_msg uet_msg_ops = {
	.size = sizeof(struct fi_ops_msg),
	.recv = uet_recv,
	.recvv = uet_recvv,
	.recvmsg = uet_recvmsg,
	.send = uet_send,
	.sendv = uet_sendv,
	.sendmsg = uet_sendmsg,
	.inject = uet_inject,
	.senddata = uet_senddata,
	.injectdata = uet_injectdata,
};
