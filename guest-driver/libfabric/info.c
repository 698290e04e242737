// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* fi_getinfo(): what the provider offers, narrowed by the caller's hints. */
#include "uet.h"

#define UET_COMM_CAPS (FI_LOCAL_COMM | FI_REMOTE_COMM)
#define UET_MSG_CAPS (FI_SEND | FI_RECV)
#define UET_RMA_CAPS (FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE)
#define UET_PRIMARY_CAPS (FI_MSG | FI_TAGGED | FI_RMA | FI_ATOMIC)
/* These cost nothing, and change nothing for a caller that has not asked. */
#define UET_FREE_CAPS (UET_COMM_CAPS | FI_MULTI_RECV | FI_FENCE)
#define UET_DGRAM_CAPS                                                       \
	(FI_MSG | UET_MSG_CAPS | UET_COMM_CAPS | FI_MULTI_RECV | FI_SOURCE | \
	 FI_DIRECTED_RECV)
#define UET_RDM_CAPS \
	(UET_DGRAM_CAPS | UET_PRIMARY_CAPS | UET_RMA_CAPS | FI_FENCE)
#define UET_TX_CAPS (UET_PRIMARY_CAPS | FI_SEND | FI_READ | FI_WRITE | FI_FENCE)
#define UET_RX_CAPS                                                      \
	(UET_PRIMARY_CAPS | FI_RECV | FI_REMOTE_READ | FI_REMOTE_WRITE | \
	 FI_MULTI_RECV | FI_SOURCE | FI_DIRECTED_RECV)

/* A read may return what a later request wrote, and a long send lands late. */
#define UET_ORDER                                                    \
	(FI_ORDER_SAS | FI_ORDER_SAW | FI_ORDER_RAW | FI_ORDER_WAW | \
	 FI_ORDER_RMA_RAW | FI_ORDER_RMA_WAW | FI_ORDER_ATOMIC_RAR | \
	 FI_ORDER_ATOMIC_RAW | FI_ORDER_ATOMIC_WAR | FI_ORDER_ATOMIC_WAW)

/* Only the first is needed.  The others are used if the caller has them. */
#define UET_MR_MODES \
	(FI_MR_ALLOCATED | FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_PROV_KEY)

#ifdef FI_RESCAN
#define UET_FI_RESCAN FI_RESCAN
#else
#define UET_FI_RESCAN 0
#endif

#define UET_RX_SIZE 4096
#define UET_MAX_OBJECTS 256 /* of each kind that is not counted otherwise */
#define UET_MAX_MRS 65536
#define UET_TAG_FORMAT 0xaaaaaaaaaaaaaaaaULL /* 64 fields of one bit */

/* These read hints->@attr->@field, which is 0 if it is not given. */
#define uet_hint(attr, field) (hints && hints->attr ? hints->attr->field : 0)
#define uet_exceeds(attr, field) (uet_hint(attr, field) > info->attr->field)
#define uet_beyond(attr, field, known) (uet_hint(attr, field) & ~(known))

static uint64_t uet_choose_caps(uint64_t all, const struct fi_info *hints)
{
	uint64_t caps;

	if (!hints)
		return all;

	/* Regions are pinned, so they must exist when they are registered. */
	if (!(uet_hint(domain_attr, mr_mode) & FI_MR_ALLOCATED))
		all &= ~(FI_RMA | FI_ATOMIC | UET_RMA_CAPS);
	caps = hints->caps | uet_hint(tx_attr, caps) | uet_hint(rx_attr, caps) |
	       uet_hint(domain_attr, caps);
	if (caps & ~all)
		return 0;

	if (!(caps & UET_PRIMARY_CAPS))
		caps |= all & UET_PRIMARY_CAPS;
	if (caps & (FI_MSG | FI_TAGGED) && !(caps & UET_MSG_CAPS))
		caps |= UET_MSG_CAPS;
	if (caps & (FI_RMA | FI_ATOMIC) && !(caps & UET_RMA_CAPS))
		caps |= UET_RMA_CAPS;
	return caps | (all & UET_FREE_CAPS);
}

static void uet_describe_endpoint(struct fi_info *info,
				  const struct uet_job *job,
				  enum fi_ep_type type,
				  const struct fi_info *hints)
{
	bool rdm = type == FI_EP_RDM;
	uint64_t order = rdm ? UET_ORDER : 0;
	size_t longest = rdm ? job->semantics.max_rdma_waw_size :
			       job->semantics.max_pdu;

	if (hints)
		order &= uet_hint(tx_attr, msg_order) |
			 uet_hint(rx_attr, msg_order);
	info->caps = uet_choose_caps(rdm ? UET_RDM_CAPS : UET_DGRAM_CAPS,
				     hints);
	*info->tx_attr = (struct fi_tx_attr){
		.caps = info->caps & UET_TX_CAPS,
		.op_flags = uet_hint(tx_attr, op_flags),
		.msg_order = order,
		.inject_size = UET_INJECT_SIZE,
		.size = UET_TX_SIZE,
		.iov_limit = UET_IOV_LIMIT,
		.rma_iov_limit = rdm,
	};
	*info->rx_attr = (struct fi_rx_attr){
		.caps = info->caps & UET_RX_CAPS,
		.op_flags = uet_hint(rx_attr, op_flags),
		.msg_order = order,
		.size = MIN(MAX(uet_hint(rx_attr, size), UET_RX_SIZE),
			    UET_MAX_RECVS),
		.iov_limit = UET_IOV_LIMIT,
	};
	*info->ep_attr = (struct fi_ep_attr){
		.type = type,
		.protocol_version = 1,
		.max_msg_size = longest,
		.max_order_raw_size = order & (FI_ORDER_RAW | FI_ORDER_RMA_RAW |
					       FI_ORDER_ATOMIC_RAW) ?
					      longest :
					      0,
		.max_order_war_size = order & FI_ORDER_ATOMIC_WAR ? longest : 0,
		.max_order_waw_size = order & (FI_ORDER_WAW | FI_ORDER_RMA_WAW |
					       FI_ORDER_ATOMIC_WAW) ?
					      longest :
					      0,
		.mem_tag_format = rdm ? uet_hint(ep_attr, mem_tag_format) ?:
					UET_TAG_FORMAT :
					0,
		.tx_ctx_cnt = 1,
		.rx_ctx_cnt = 1,
	};
}

static void uet_describe_domain(struct fi_info *info,
				const struct fi_info *hints)
{
	*info->domain_attr = (struct fi_domain_attr){
		.domain = uet_hint(domain_attr, domain),
		.threading = uet_hint(domain_attr, threading) ?: FI_THREAD_SAFE,
		.control_progress = uet_hint(domain_attr, control_progress) ?:
					    FI_PROGRESS_AUTO,
		.data_progress = FI_PROGRESS_MANUAL,
		.resource_mgmt = uet_hint(domain_attr, resource_mgmt) ?:
					 FI_RM_ENABLED,
		.av_type = uet_hint(domain_attr, av_type),
		.mr_mode = hints ? uet_hint(domain_attr, mr_mode) &
					   UET_MR_MODES :
				   FI_MR_ALLOCATED,
		.mr_key_size = UET_KEY_SIZE,
		.cq_data_size = sizeof(uint64_t),
		.cq_cnt = UET_MAX_OBJECTS,
		.ep_cnt = UET_MAX_OBJECTS,
		.tx_ctx_cnt = UET_MAX_OBJECTS,
		.rx_ctx_cnt = UET_MAX_OBJECTS,
		.max_ep_tx_ctx = 1,
		.max_ep_rx_ctx = 1,
		.cntr_cnt = UET_MAX_OBJECTS,
		.mr_iov_limit = 1,
		.caps = UET_COMM_CAPS,
		.mr_cnt = UET_MAX_MRS,
	};
}

static bool uet_endpoint_suits(const struct fi_info *info,
			       const struct fi_info *hints)
{
	enum fi_ep_type type = uet_hint(ep_attr, type);
	/* A datagram is never acknowledged. */
	uint64_t lacking = info->ep_attr->type == FI_EP_DGRAM ?
				   FI_DELIVERY_COMPLETE | FI_MATCH_COMPLETE :
				   0;

	return info->caps &&
	       (type == FI_EP_UNSPEC || type == info->ep_attr->type) &&
	       !(uet_hint(ep_attr, protocol) ||
		 uet_exceeds(ep_attr, max_msg_size) ||
		 uet_exceeds(ep_attr, max_order_raw_size) ||
		 uet_exceeds(ep_attr, max_order_war_size) ||
		 uet_exceeds(ep_attr, max_order_waw_size) ||
		 uet_exceeds(ep_attr, tx_ctx_cnt) ||
		 uet_exceeds(ep_attr, rx_ctx_cnt) ||
		 uet_beyond(tx_attr, op_flags, UET_TX_FLAGS & ~lacking) ||
		 uet_beyond(tx_attr, msg_order, info->tx_attr->msg_order) ||
		 uet_hint(tx_attr, comp_order) ||
		 uet_exceeds(tx_attr, inject_size) ||
		 uet_exceeds(tx_attr, size) ||
		 uet_exceeds(tx_attr, iov_limit) ||
		 uet_exceeds(tx_attr, rma_iov_limit) ||
		 uet_beyond(rx_attr, op_flags, UET_RX_FLAGS) ||
		 uet_beyond(rx_attr, msg_order, info->rx_attr->msg_order) ||
		 uet_hint(rx_attr, comp_order) || uet_exceeds(rx_attr, size) ||
		 uet_exceeds(rx_attr, iov_limit));
}

static bool uet_domain_suits(const struct fi_info *info,
			     const struct fi_info *hints)
{
	const char *fabric = uet_hint(fabric_attr, name);
	uint32_t format = hints ? hints->addr_format : FI_FORMAT_UNSPEC;

	return (!fabric || !strcasecmp(fabric, UET_NAME)) &&
	       (format == FI_FORMAT_UNSPEC || format == FI_SOCKADDR ||
		format == info->addr_format) &&
	       !(uet_hint(domain_attr, data_progress) == FI_PROGRESS_AUTO ||
		 uet_exceeds(domain_attr, mr_key_size) ||
		 uet_exceeds(domain_attr, cq_data_size) ||
		 uet_exceeds(domain_attr, max_ep_tx_ctx) ||
		 uet_exceeds(domain_attr, max_ep_rx_ctx) ||
		 uet_exceeds(domain_attr, max_ep_stx_ctx) ||
		 uet_exceeds(domain_attr, max_ep_srx_ctx) ||
		 uet_exceeds(domain_attr, mr_iov_limit) ||
		 uet_exceeds(domain_attr, mr_cnt));
}

struct uet_ends {
	struct uet_address source;
	struct uet_address destination;
	bool has_destination;
};

static bool uet_take_address(const struct uet_job *job, const void *given,
			     size_t size, struct uet_address *address)
{
	return size >= uet_job_address_size(job) &&
	       uet_address_parse(job, given, address);
}

/* The source is the job's own address, or the wildcard that stands for it. */
static bool uet_is_local(const struct uet_job *job,
			 const struct uet_address *address)
{
	union uet_sockaddr any = { .in6.sin6_family = uet_job_family(job) };
	struct uet_address wildcard;

	uet_address_parse(job, &any, &wildcard);
	return !memcmp(&address->gid, &job->gid, sizeof(job->gid)) ||
	       !memcmp(&address->gid, &wildcard.gid, sizeof(job->gid));
}

static bool uet_find_ends(struct uet_ends *ends, const struct uet_job *job,
			  const char *node, const char *service, uint64_t flags,
			  const struct fi_info *hints)
{
	bool named = node || service, names_source = flags & FI_SOURCE;

	*ends = (struct uet_ends){
		.source.gid = job->gid,
		.has_destination = (named && !names_source) ||
				   (hints && hints->dest_addr),
	};
	if (hints && hints->src_addr && !(named && names_source) &&
	    !uet_take_address(job, hints->src_addr, hints->src_addrlen,
			      &ends->source))
		return false;
	if (hints && hints->dest_addr && !(named && !names_source) &&
	    !uet_take_address(job, hints->dest_addr, hints->dest_addrlen,
			      &ends->destination))
		return false;
	if (named && uet_address_resolve(job, node, service, flags,
					 names_source ? &ends->source :
							&ends->destination))
		return false;
	if (!uet_is_local(job, &ends->source))
		return false;

	ends->source.gid = job->gid;
	return true;
}

static void *uet_new_address(const struct uet_job *job,
			     const struct uet_address *address, size_t *size)
{
	void *made = malloc(uet_job_address_size(job));

	*size = made ? uet_job_address_size(job) : 0;
	if (made)
		uet_address_format(job, address, made, size);
	return made;
}

/* Fills in the members that are allocated, and returns whether all could be. */
static bool uet_add_names(struct fi_info *info, const struct uet_job *job,
			  const struct uet_ends *ends)
{
	uint32_t id = htole32(job->attr.id);

	info->fabric_attr->name = strdup(UET_NAME);
	info->domain_attr->name =
		strdup(ibv_get_device_name(job->context->device));
	info->domain_attr->auth_key = malloc(UET_AUTH_KEY_SIZE);
	if (info->domain_attr->auth_key) {
		memcpy(info->domain_attr->auth_key, &id, UET_AUTH_KEY_SIZE);
		info->domain_attr->auth_key_size = UET_AUTH_KEY_SIZE;
	}
	info->src_addr = uet_new_address(job, &ends->source,
					 &info->src_addrlen);
	if (ends->has_destination)
		info->dest_addr = uet_new_address(job, &ends->destination,
						  &info->dest_addrlen);
	return info->fabric_attr->name && info->domain_attr->name &&
	       info->domain_attr->auth_key && info->src_addr &&
	       (info->dest_addr || !ends->has_destination);
}

static int uet_list_infos(const struct uet_job *job,
			  const struct uet_ends *ends,
			  const struct fi_info *hints, struct fi_info **list)
{
	static const enum fi_ep_type types[] = { FI_EP_RDM, FI_EP_DGRAM };
	struct fi_info **last = list;

	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		struct fi_info *info = fi_allocinfo();

		if (!info)
			return -FI_ENOMEM;

		info->addr_format = uet_job_family(job) == AF_INET ?
					    FI_SOCKADDR_IN :
					    FI_SOCKADDR_IN6;
		info->fabric_attr->fabric = uet_hint(fabric_attr, fabric);
		uet_describe_endpoint(info, job, types[i], hints);
		uet_describe_domain(info, hints);
		if (!uet_endpoint_suits(info, hints) ||
		    !uet_domain_suits(info, hints)) {
			fi_freeinfo(info);
			continue;
		}
		*last = info;
		last = &info->next;
		if (!uet_add_names(info, job, ends))
			return -FI_ENOMEM;
	}
	return *list ? 0 : -FI_ENODATA;
}

int uet_getinfo(uint32_t version, const char *node, const char *service,
		uint64_t flags, const struct fi_info *hints,
		struct fi_info **info)
{
	const uint8_t *ep_key = uet_hint(ep_attr, auth_key);
	const uint8_t *key = uet_hint(domain_attr, auth_key) ?: ep_key;
	size_t ep_key_size = uet_hint(ep_attr, auth_key_size);
	size_t key_size = uet_hint(domain_attr, auth_key_size) ?: ep_key_size;
	struct uet_ends ends;
	struct uet_job job;
	int err = -FI_ENODATA;

	/*
	 * libfabric's utility providers ask with flags of their own.  One that
	 * was layered over our datagrams would be listed ahead of us.
	 */
	*info = NULL;
	if (FI_VERSION_LT(version, FI_VERSION(1, 5)) ||
	    flags & ~(FI_SOURCE | FI_NUMERICHOST | UET_FI_RESCAN) ||
	    uet_job_open(&job, uet_hint(domain_attr, name), key, key_size))
		return -FI_ENODATA;

	if (uet_job_admits(&job, ep_key, ep_key_size) &&
	    uet_find_ends(&ends, &job, node, service, flags, hints))
		err = uet_list_infos(&job, &ends, hints, info);
	uet_job_close(&job);
	if (err) {
		fi_freeinfo(*info);
		*info = NULL;
	}
	return err;
}
