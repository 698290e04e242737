/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* Operations that the provider lacks, and that libfabric calls unchecked. */
#ifndef UET_FI_UNSUPPORTED_H
#define UET_FI_UNSUPPORTED_H

#include "uet.h"

int uet_no_bind(struct fid *fid, struct fid *other, uint64_t flags);
int uet_no_control(struct fid *fid, int command, void *arg);
int uet_no_ops_open(struct fid *fid, const char *name, uint64_t flags,
		    void **ops, void *context);
int uet_no_passive_ep(struct fid_fabric *fabric, struct fi_info *info,
		      struct fid_pep **pep, void *context);
int uet_no_wait_open(struct fid_fabric *fabric, struct fi_wait_attr *attr,
		     struct fid_wait **set);
int uet_no_scalable_ep(struct fid_domain *domain, struct fi_info *info,
		       struct fid_ep **ep, void *context);
int uet_no_poll_open(struct fid_domain *domain, struct fi_poll_attr *attr,
		     struct fid_poll **set);
int uet_no_stx_ctx(struct fid_domain *domain, struct fi_tx_attr *attr,
		   struct fid_stx **stx, void *context);
int uet_no_srx_ctx(struct fid_domain *domain, struct fi_rx_attr *attr,
		   struct fid_ep **srx, void *context);
int uet_no_tx_ctx(struct fid_ep *ep, int index, struct fi_tx_attr *attr,
		  struct fid_ep **tx, void *context);
int uet_no_rx_ctx(struct fid_ep *ep, int index, struct fi_rx_attr *attr,
		  struct fid_ep **rx, void *context);
ssize_t uet_no_size_left(struct fid_ep *ep);
int uet_no_setname(struct fid *fid, void *addr, size_t len);
int uet_no_getpeer(struct fid_ep *ep, void *addr, size_t *len);
int uet_no_connect(struct fid_ep *ep, const void *addr, const void *param,
		   size_t len);
int uet_no_listen(struct fid_pep *pep);
int uet_no_accept(struct fid_ep *ep, const void *param, size_t len);
int uet_no_reject(struct fid_pep *pep, struct fid *handle, const void *param,
		  size_t len);
int uet_no_shutdown(struct fid_ep *ep, uint64_t flags);
int uet_no_insertsym(struct fid_av *av, const char *node, size_t nodes,
		     const char *service, size_t services, fi_addr_t *indices,
		     uint64_t flags, void *context);

#endif
