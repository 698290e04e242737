// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* The calls of fi_rma(3). */
#include "ep.h"

static ssize_t uet_rma(struct fid_ep *ep, const struct fi_msg_rma *msg,
		       uint64_t flags)
{
	struct uet_request request = {
		.flags = FI_RMA | flags,
		.context = msg->context,
		.peer = msg->addr,
		.data = msg->data,
	};
	size_t length = 0;

	for (size_t i = 0; i < msg->iov_count; i++)
		length += msg->msg_iov[i].iov_len;
	if (msg->rma_iov_count != 1 || length > msg->rma_iov->len)
		return -FI_EINVAL;

	request.addr = msg->rma_iov->addr;
	request.key = msg->rma_iov->key;
	return uet_transmit(ep, &request, msg->msg_iov, msg->desc,
			    msg->iov_count);
}

static ssize_t uet_readmsg(struct fid_ep *ep, const struct fi_msg_rma *msg,
			   uint64_t flags)
{
	return uet_rma(ep, msg, FI_READ | uet_call_flags(flags));
}

static ssize_t uet_readv(struct fid_ep *ep, const struct iovec *iov,
			 void **desc, size_t count, fi_addr_t peer,
			 uint64_t addr, uint64_t key, void *context)
{
	struct uet_request request = {
		.flags = FI_RMA | FI_READ | uet_tx_flags(ep),
		.context = context,
		.peer = peer,
		.addr = addr,
		.key = key,
	};

	return uet_transmit(ep, &request, iov, desc, count);
}

static ssize_t uet_read(struct fid_ep *ep, void *buf, size_t len, void *desc,
			fi_addr_t peer, uint64_t addr, uint64_t key,
			void *context)
{
	return uet_readv(ep, &(struct iovec){ buf, len }, &desc, 1, peer, addr,
			 key, context);
}

static ssize_t uet_writemsg(struct fid_ep *ep, const struct fi_msg_rma *msg,
			    uint64_t flags)
{
	return uet_rma(ep, msg, FI_WRITE | uet_call_flags(flags));
}

static ssize_t uet_writev(struct fid_ep *ep, const struct iovec *iov,
			  void **desc, size_t count, fi_addr_t peer,
			  uint64_t addr, uint64_t key, void *context)
{
	struct uet_request request = {
		.flags = FI_RMA | FI_WRITE | uet_tx_flags(ep),
		.context = context,
		.peer = peer,
		.addr = addr,
		.key = key,
	};

	return uet_transmit(ep, &request, iov, desc, count);
}

static ssize_t uet_write(struct fid_ep *ep, const void *buf, size_t len,
			 void *desc, fi_addr_t peer, uint64_t addr,
			 uint64_t key, void *context)
{
	return uet_writev(ep, &(struct iovec){ (void *)buf, len }, &desc, 1,
			  peer, addr, key, context);
}

static ssize_t uet_writedata(struct fid_ep *ep, const void *buf, size_t len,
			     void *desc, uint64_t data, fi_addr_t peer,
			     uint64_t addr, uint64_t key, void *context)
{
	struct uet_request request = {
		.flags = FI_RMA | FI_WRITE | FI_REMOTE_CQ_DATA |
			 uet_tx_flags(ep),
		.context = context,
		.data = data,
		.peer = peer,
		.addr = addr,
		.key = key,
	};

	return uet_transmit_one(ep, &request, buf, len, desc);
}

static ssize_t uet_inject_write(struct fid_ep *ep, const void *buf, size_t len,
				fi_addr_t peer, uint64_t addr, uint64_t key)
{
	struct uet_request request = {
		.flags = FI_RMA | FI_WRITE | FI_INJECT,
		.peer = peer,
		.addr = addr,
		.key = key,
		.silent = true,
	};

	return uet_transmit_one(ep, &request, buf, len, NULL);
}

static ssize_t uet_inject_writedata(struct fid_ep *ep, const void *buf,
				    size_t len, uint64_t data, fi_addr_t peer,
				    uint64_t addr, uint64_t key)
{
	struct uet_request request = {
		.flags = FI_RMA | FI_WRITE | FI_INJECT | FI_REMOTE_CQ_DATA,
		.data = data,
		.peer = peer,
		.addr = addr,
		.key = key,
		.silent = true,
	};

	return uet_transmit_one(ep, &request, buf, len, NULL);
}

struct fi_ops_rma uet_rma_ops = {
	.size = sizeof(struct fi_ops_rma),
	.read = uet_read,
	.readv = uet_readv,
	.readmsg = uet_readmsg,
	.write = uet_write,
	.writev = uet_writev,
	.writemsg = uet_writemsg,
	.writedata = uet_writedata,
	.inject = uet_inject_write,
	.injectdata = uet_inject_writedata,
};
