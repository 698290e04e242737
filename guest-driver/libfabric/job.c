// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* The job that a process belongs to, and the addresses of its endpoints. */
#include "uet.h"

#include <endian.h>
#include <netdb.h>

#define UET_MAX_JOB_ID 0xffffff
#define UET_NO_RANK UINT16_MAX
#define UET_IPV4_IN_GID 12

static uint32_t uet_id_in(const uint8_t *auth_key)
{
	return auth_key[0] | auth_key[1] << 8 | auth_key[2] << 16;
}

static int uet_job_id(const uint8_t *auth_key, size_t size, uint32_t *id)
{
	const char *text = getenv("UET_JOB_ID");
	unsigned long number;
	char *end;

	if (size) {
		if (!auth_key || size != UET_AUTH_KEY_SIZE)
			return -FI_EINVAL;
		*id = uet_id_in(auth_key);
		return 0;
	}
	if (!text) {
		FI_INFO(&uet_provider, FI_LOG_CORE,
			"UET_JOB_ID is not set: run the program under uet-job\n");
		return -FI_ENODATA;
	}
	number = strtoul(text, &end, 10);
	if (end == text || *end || number > UET_MAX_JOB_ID) {
		FI_WARN(&uet_provider, FI_LOG_CORE,
			"UET_JOB_ID '%s' is not a JobID\n", text);
		return -FI_EINVAL;
	}
	*id = number;
	return 0;
}

bool uet_job_admits(const struct uet_job *job, const uint8_t *auth_key,
		    size_t size)
{
	return !size || (auth_key && size == UET_AUTH_KEY_SIZE &&
			 uet_id_in(auth_key) == job->attr.id);
}

/* Returns a positive errno. */
static int uet_job_join(struct uet_job *job, struct ibv_device *device,
			uint32_t id)
{
	struct ibv_gid_entry gid;
	int err;

	job->context = ibv_open_device(device);
	if (!job->context)
		return errno;

	job->attr.comp_mask = UETDV_JOB_ATTR_ID |
			      UETDV_JOB_ATTR_MAX_ADDR_ENTRIES |
			      UETDV_JOB_ATTR_PORT_NUM |
			      UETDV_JOB_ATTR_SGID_INDEX;
	err = uetdv_join_job(job->context, id, &job->dv) ?:
		      uetdv_query_job(job->dv, &job->attr);
	if (err)
		return err;
	err = uetdv_query_gid_ex(job->context, job->attr.port_num,
				 job->attr.sgid_index, &gid, 0);
	if (err)
		return err;

	job->gid = gid.gid;
	return uetdv_query_qp_semantics(job->context, UETDV_QPT_RU,
					job->attr.port_num,
					job->attr.sgid_index, &job->semantics,
					sizeof(job->semantics));
}

int uet_job_open(struct uet_job *job, const char *device,
		 const uint8_t *auth_key, size_t auth_key_size)
{
	struct ibv_device **devices;
	uint32_t id;
	int err = uet_job_id(auth_key, auth_key_size, &id);

	*job = (struct uet_job){};
	if (err)
		return err;

	err = ENODEV;
	devices = ibv_get_device_list(NULL);
	for (struct ibv_device **each = devices; each && *each && err; each++) {
		if (!uetdv_is_supported(*each) ||
		    (device && strcmp(device, ibv_get_device_name(*each))))
			continue;
		err = uet_job_join(job, *each, id);
		if (err) {
			FI_INFO(&uet_provider, FI_LOG_CORE,
				"cannot join job %u on %s: %s\n", id,
				ibv_get_device_name(*each), strerror(err));
			uet_job_close(job);
		}
	}
	if (devices)
		ibv_free_device_list(devices);
	return -err;
}

void uet_job_close(struct uet_job *job)
{
	if (job->dv)
		uetdv_dealloc_job(job->dv);
	if (job->context)
		ibv_close_device(job->context);
	free(job->hosts);
	*job = (struct uet_job){};
}

static int uet_compare_gids(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(union ibv_gid));
}

static int uet_compare_hosts(const void *a, const void *b)
{
	return uet_compare_gids(a, b) ?:
		       uet_of(host, a)->rank - uet_of(host, b)->rank;
}

int uet_job_list_hosts(struct uet_job *job)
{
	struct uet_host *hosts = calloc(job->attr.max_addr_entries,
					sizeof(*hosts));
	size_t count = 0;

	if (!hosts)
		return -FI_ENOMEM;

	for (uint32_t rank = 0; rank < job->attr.max_addr_entries; rank++) {
		struct uetdv_ah_attr_ex entry;

		if (!uetdv_query_addr(job->dv, rank, &entry, 0))
			hosts[count++] = (struct uet_host){
				entry.ah_attr.grh.dgid, rank
			};
	}
	qsort(hosts, count, sizeof(*hosts), uet_compare_hosts);
	for (size_t i = 0; i < count; i++)
		if (!i ||
		    uet_compare_gids(&hosts[i], &hosts[job->host_count - 1]))
			hosts[job->host_count++] = hosts[i];
	job->hosts = hosts;
	return 0;
}

/* A request names no source QP, but has 32 bits for its sender. */
uint32_t uet_job_initiator(const struct uet_job *job,
			   const struct uet_address *address)
{
	const struct uet_host *host = bsearch(&address->gid, job->hosts,
					      job->host_count, sizeof(*host),
					      uet_compare_gids);

	return (uint32_t)(host ? host->rank : UET_NO_RANK) << 16 |
	       address->port;
}

int uet_job_family(const struct uet_job *job)
{
	struct in6_addr own;

	memcpy(&own, &job->gid, sizeof(own));
	return IN6_IS_ADDR_V4MAPPED(&own) ? AF_INET : AF_INET6;
}

size_t uet_job_address_size(const struct uet_job *job)
{
	return uet_job_family(job) == AF_INET ? sizeof(struct sockaddr_in) :
						sizeof(struct sockaddr_in6);
}

/* A loopback address stands for the job's own on this host. */
bool uet_address_parse(const struct uet_job *job, const void *sockaddr,
		       struct uet_address *address)
{
	union uet_sockaddr given = {};

	memcpy(&given, sockaddr, uet_job_address_size(job));
	address->gid = job->gid;
	if (uet_job_family(job) == AF_INET) {
		if (given.in.sin_addr.s_addr != htobe32(INADDR_LOOPBACK))
			memcpy(&address->gid.raw[UET_IPV4_IN_GID],
			       &given.in.sin_addr, sizeof(given.in.sin_addr));
		address->port = be16toh(given.in.sin_port);
	} else {
		if (!IN6_IS_ADDR_LOOPBACK(&given.in6.sin6_addr))
			memcpy(&address->gid, &given.in6.sin6_addr,
			       sizeof(address->gid));
		address->port = be16toh(given.in6.sin6_port);
	}
	return given.any.sa_family == uet_job_family(job);
}

void uet_address_format(const struct uet_job *job,
			const struct uet_address *address, void *sockaddr,
			size_t *size)
{
	union uet_sockaddr made = { .in6.sin6_family = uet_job_family(job) };

	if (uet_job_family(job) == AF_INET) {
		memcpy(&made.in.sin_addr, &address->gid.raw[UET_IPV4_IN_GID],
		       sizeof(made.in.sin_addr));
		made.in.sin_port = htobe16(address->port);
	} else {
		memcpy(&made.in6.sin6_addr, &address->gid,
		       sizeof(address->gid));
		made.in6.sin6_port = htobe16(address->port);
	}
	if (*size)
		memcpy(sockaddr, &made, MIN(*size, uet_job_address_size(job)));
	*size = uet_job_address_size(job);
}

/* Without a @node, the address is this host's. */
int uet_address_resolve(const struct uet_job *job, const char *node,
			const char *service, uint64_t flags,
			struct uet_address *address)
{
	struct addrinfo hints = {
		.ai_family = uet_job_family(job),
		.ai_socktype = SOCK_DGRAM,
		.ai_flags = flags & FI_NUMERICHOST ? AI_NUMERICHOST : 0,
	};
	struct addrinfo *found;

	if (getaddrinfo(node, service, &hints, &found))
		return -FI_ENODATA;

	uet_address_parse(job, found->ai_addr, address);
	freeaddrinfo(found);
	if (!node)
		address->gid = job->gid;
	return 0;
}
