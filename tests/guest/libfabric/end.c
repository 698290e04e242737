// SPDX-License-Identifier: GPL-2.0-or-later
/* Opening endpoints, and waiting for their completions. */
#include "end.h"

#define MOMENT_MS 300

struct fi_info *hints_for(uint64_t caps)
{
	struct fi_info *hints = must(fi_allocinfo());

	hints->caps = caps;
	hints->ep_attr->type = FI_EP_RDM;
	hints->tx_attr->msg_order = FI_ORDER_SAS;
	hints->domain_attr->mr_mode = FI_MR_ALLOCATED;
	hints->fabric_attr->prov_name = must(strdup("uet"));
	return hints;
}

static struct fid_cq *bind_cq(struct end *end, uint64_t flags)
{
	struct fi_cq_attr attr = { .format = FI_CQ_FORMAT_TAGGED,
				   .wait_obj = FI_WAIT_FD };
	struct fid_cq *cq;

	check_eq(fi_cq_open(end->domain, &attr, &cq, NULL), 0);
	check_eq(fi_ep_bind(end->ep, &cq->fid, flags), 0);
	return cq;
}

struct end *end_new(const struct fi_info *hints, uint64_t cq_flags)
{
	struct end *end = must(calloc(1, sizeof(*end)));
	struct fi_av_attr av = { .type = hints->domain_attr->av_type };

	check_eq(fi_getinfo(API_VERSION, NULL, NULL, 0, hints, &end->info), 0);
	check_eq(fi_fabric(end->info->fabric_attr, &end->fabric, NULL), 0);
	check_eq(fi_domain(end->fabric, end->info, &end->domain, NULL), 0);
	check_eq(fi_av_open(end->domain, &av, &end->av, NULL), 0);
	check_eq(fi_endpoint(end->domain, end->info, &end->ep, NULL), 0);
	check_eq(fi_ep_bind(end->ep, &end->av->fid, 0), 0);
	end->tx = bind_cq(end, FI_TRANSMIT | cq_flags);
	end->rx = bind_cq(end, FI_RECV | cq_flags);
	return end;
}

struct sockaddr_in end_name(const struct end *end)
{
	struct sockaddr_in name;
	size_t size = sizeof(name);

	check_eq(fi_getname(&end->ep->fid, &name, &size), 0);
	return name;
}

fi_addr_t end_insert(struct end *end, struct sockaddr_in name)
{
	fi_addr_t address;

	check_eq(fi_av_insert(end->av, &name, 1, &address, 0, NULL), 1);
	return address;
}

struct end *end_connect(struct end *end)
{
	struct sockaddr_in mine = end_name(end), theirs;

	check_eq(fi_enable(end->ep), 0);
	peer_exchange(&mine, &theirs, sizeof(mine));
	end->peer = end_insert(end, theirs);
	return end;
}

struct end *end_open(uint64_t caps)
{
	return end_connect(end_new(hints_for(caps), 0));
}

struct fi_cq_err_entry next_entry(struct fid_cq *cq)
{
	struct fi_cq_err_entry entry = {};
	ssize_t result = fi_cq_sread(cq, &entry, 1, NULL, -1);

	if (result == -FI_EAVAIL)
		result = fi_cq_readerr(cq, &entry, 0);
	check_eq(result, 1);
	return entry;
}

struct fi_cq_err_entry next_success(struct fid_cq *cq)
{
	struct fi_cq_err_entry entry = next_entry(cq);

	check_eq(entry.err, 0);
	return entry;
}

void expect_silence(struct fid_cq *cq)
{
	struct fi_cq_tagged_entry entry;

	check_eq(fi_cq_sread(cq, &entry, 1, NULL, MOMENT_MS), -FI_EAGAIN);
}

void *patterned(size_t size, uint32_t seed)
{
	void *data = must(malloc(size + 1));

	pattern_fill(data, size, seed);
	return data;
}
