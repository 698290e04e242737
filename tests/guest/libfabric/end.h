/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An endpoint of the provider "uet", towards one on the other node. */
#ifndef GUEST_LIBFABRIC_END_H
#define GUEST_LIBFABRIC_END_H

#include <netinet/in.h>

#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>

#include "lib/test.h"

#define API_VERSION FI_VERSION(1, 17)

/* A message of each protocol: copied, and deferred */
#define SHORT 1000
#define LONG 300000

#define NAME(number) ((void *)(uintptr_t)(number))

struct end {
	struct fi_info *info;
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_av *av;
	struct fid_cq *tx;
	struct fid_cq *rx;
	struct fid_ep *ep;
	fi_addr_t peer;
};

/* For an FI_EP_RDM endpoint whose sends keep their order. */
struct fi_info *hints_for(uint64_t caps);
/* Not yet enabled.  @cq_flags are more for the binding of both CQs. */
struct end *end_new(const struct fi_info *hints, uint64_t cq_flags);
/* Enables it, and exchanges addresses with the other node. */
struct end *end_connect(struct end *end);
/* All three of the above. */
struct end *end_open(uint64_t caps);
struct sockaddr_in end_name(const struct end *end);
fi_addr_t end_insert(struct end *end, struct sockaddr_in name);

/* Sleeps until the next completion, which may be an error. */
struct fi_cq_err_entry next_entry(struct fid_cq *cq);
/* The same, for one that must be a success. */
struct fi_cq_err_entry next_success(struct fid_cq *cq);
/* No completion may come within a moment. */
void expect_silence(struct fid_cq *cq);

void *patterned(size_t size, uint32_t seed);

#endif
