// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Address vectors.  In both kinds, an fi_addr_t is an index. */
#include "unsupported.h"

#include <arpa/inet.h>
#include <search.h>
#include <stdio.h>

/* The kernel waits a second for a neighbour. */
#define UET_RESOLVE_ATTEMPTS 2

static int uet_compare_addresses(const void *a, const void *b)
{
	const struct uet_address *x = &uet_of(peer, a)->address,
				 *y = &uet_of(peer, b)->address;

	return memcmp(&x->gid, &y->gid, sizeof(x->gid)) ?: x->port - y->port;
}

static int uet_compare_initiators(const void *a, const void *b)
{
	uint32_t x = uet_of(peer, a)->initiator, y = uet_of(peer, b)->initiator;

	return (x > y) - (x < y);
}

struct uet_peer *uet_av_peer(const struct uet_av *av, fi_addr_t index)
{
	return index < av->size ? av->peers[index] : NULL;
}

static struct uet_peer *uet_av_find_initiator(const struct uet_av *av,
					      uint32_t initiator)
{
	struct uet_peer **node = tfind(&(struct uet_peer){ initiator },
				       &av->by_initiator,
				       uet_compare_initiators);

	return node ? *node : NULL;
}

fi_addr_t uet_av_source(const struct uet_av *av, uint32_t initiator)
{
	struct uet_peer *peer = uet_av_find_initiator(av, initiator);

	return peer ? peer->index : FI_ADDR_NOTAVAIL;
}

int uet_peer_resolve(struct uet_peer *peer, struct uet_domain *domain)
{
	struct uetdv_ah_attr_ex attr = {
		.ah_attr.is_global = 1,
		.ah_attr.port_num = domain->job.attr.port_num,
		.ah_attr.grh.sgid_index = domain->job.attr.sgid_index,
		.ah_attr.grh.dgid = peer->address.gid,
		.remote_qpn = UET_QP_NUMBERS | peer->address.port,
	};

	for (int i = 0; i < UET_RESOLVE_ATTEMPTS && !peer->ah; i++)
		peer->ah = uetdv_create_ah_ex(domain->pd, &attr);
	if (peer->ah)
		return 0;
	return errno == ENOMEM ? -FI_ENOMEM : -FI_EHOSTUNREACH;
}

void uet_peer_release(struct uet_peer *peer)
{
	if (peer->inserts || !LIST_EMPTY(&peer->flows))
		return;

	if (peer->ah)
		ibv_destroy_ah(peer->ah);
	free(peer);
}

static void uet_av_drop(struct uet_av *av, struct uet_peer *peer)
{
	tdelete(peer, &av->by_address, uet_compare_addresses);
	if (uet_av_find_initiator(av, peer->initiator) == peer)
		tdelete(peer, &av->by_initiator, uet_compare_initiators);
	av->peers[peer->index] = NULL;
	av->first_free = MIN(av->first_free, peer->index);
	peer->inserts = 0;
	uet_peer_release(peer);
}

/* Leaves av->first_free at an empty entry. */
static bool uet_av_make_room(struct uet_av *av)
{
	size_t size = 2 * av->size + 1;
	struct uet_peer **peers;

	while (uet_av_peer(av, av->first_free))
		av->first_free++;
	if (av->first_free < av->size)
		return true;

	peers = reallocarray(av->peers, size, sizeof(void *));
	if (!peers)
		return false;
	for (av->peers = peers; av->size < size; av->size++)
		peers[av->size] = NULL;
	return true;
}

/* An address that is there already keeps its index. */
static int uet_av_add(struct uet_av *av, const struct uet_address *address,
		      fi_addr_t *index)
{
	struct uet_peer wanted = { uet_job_initiator(&av->domain->job, address),
				   *address };
	struct uet_peer **node = tfind(&wanted, &av->by_address,
				       uet_compare_addresses);
	struct uet_peer *peer = node ? *node : NULL;

	if (!peer) {
		peer = uet_av_make_room(av) ? malloc(sizeof(*peer)) : NULL;
		if (!peer)
			return -FI_ENOMEM;

		*peer = wanted;
		peer->index = av->first_free;
		av->peers[peer->index] = peer;
		if (!tsearch(peer, &av->by_address, uet_compare_addresses) ||
		    !tsearch(peer, &av->by_initiator, uet_compare_initiators)) {
			uet_av_drop(av, peer);
			return -FI_ENOMEM;
		}
	}
	peer->inserts++;
	*index = peer->index;
	return 0;
}

static int uet_av_insert(struct fid_av *fid, const void *addr, size_t count,
			 fi_addr_t *indices, uint64_t flags, void *context)
{
	struct uet_av *av = uet_of(av, fid);
	const struct uet_job *job = &av->domain->job;
	int *errors = flags & FI_SYNC_ERR ? context : NULL;
	int inserted = 0;

	if (flags & ~(FI_MORE | FI_SYNC_ERR))
		return -FI_EBADFLAGS;

	uet_lock(av->domain);
	for (size_t i = 0; i < count; i++) {
		fi_addr_t index = FI_ADDR_NOTAVAIL;
		struct uet_address address;
		int err = -FI_EADDRNOTAVAIL;

		if (uet_address_parse(job,
				      (const char *)addr +
					      i * uet_job_address_size(job),
				      &address))
			err = uet_av_add(av, &address, &index);
		inserted += !err;
		if (indices)
			indices[i] = index;
		if (errors)
			errors[i] = -err;
	}
	uet_unlock(av->domain);
	return inserted;
}

static int uet_av_insertsvc(struct fid_av *fid, const char *node,
			    const char *service, fi_addr_t *index,
			    uint64_t flags, void *context)
{
	const struct uet_job *job = &uet_of(av, fid)->domain->job;
	union uet_sockaddr name = {};
	struct uet_address address;
	size_t size = sizeof(name);

	/* A name that is not found stays empty, and so is a bad address. */
	if (!uet_address_resolve(job, node, service, 0, &address))
		uet_address_format(job, &address, &name, &size);
	return uet_av_insert(fid, &name, 1, index, flags, context);
}

static int uet_av_remove(struct fid_av *fid, fi_addr_t *indices, size_t count,
			 uint64_t flags)
{
	struct uet_av *av = uet_of(av, fid);
	int err = 0;

	if (flags)
		return -FI_EBADFLAGS;

	uet_lock(av->domain);
	for (size_t i = 0; i < count; i++) {
		struct uet_peer *peer = uet_av_peer(av, indices[i]);

		if (!peer)
			err = -FI_EINVAL;
		else if (!--peer->inserts)
			uet_av_drop(av, peer);
	}
	uet_unlock(av->domain);
	return err;
}

static int uet_av_lookup(struct fid_av *fid, fi_addr_t index, void *addr,
			 size_t *size)
{
	struct uet_av *av = uet_of(av, fid);
	struct uet_peer *peer;

	uet_lock(av->domain);
	peer = uet_av_peer(av, index);
	if (peer)
		uet_address_format(&av->domain->job, &peer->address, addr,
				   size);
	uet_unlock(av->domain);
	return peer ? 0 : -FI_EINVAL;
}

static const char *uet_av_straddr(struct fid_av *fid, const void *addr,
				  char *buf, size_t *len)
{
	const struct uet_job *job = &uet_of(av, fid)->domain->job;
	char host[INET6_ADDRSTRLEN];
	union uet_sockaddr name = {};

	memcpy(&name, addr, uet_job_address_size(job));
	if (uet_job_family(job) == AF_INET)
		*len = 1 + snprintf(buf, *len, "fi_sockaddr_in://%s:%u",
				    inet_ntop(AF_INET, &name.in.sin_addr, host,
					      sizeof(host)),
				    ntohs(name.in.sin_port));
	else
		*len = 1 + snprintf(buf, *len, "fi_sockaddr_in6://[%s]:%u",
				    inet_ntop(AF_INET6, &name.in6.sin6_addr,
					      host, sizeof(host)),
				    ntohs(name.in6.sin6_port));
	return buf;
}

static int uet_av_close(struct fid *fid)
{
	struct uet_av *av = uet_of(av, fid);
	int err = uet_domain_release(av->domain, &av->users);

	if (err)
		return err;

	for (size_t i = 0; i < av->size; i++)
		if (av->peers[i])
			uet_av_drop(av, av->peers[i]);
	free(av->peers);
	free(av);
	return 0;
}

static struct fi_ops uet_av_fid_ops = {
	.size = sizeof(struct fi_ops),
	.close = uet_av_close,
	.bind = uet_no_bind,
	.control = uet_no_control,
	.ops_open = uet_no_ops_open,
};

static struct fi_ops_av uet_av_ops = {
	.size = sizeof(struct fi_ops_av),
	.insert = uet_av_insert,
	.insertsvc = uet_av_insertsvc,
	.insertsym = uet_no_insertsym,
	.remove = uet_av_remove,
	.lookup = uet_av_lookup,
	.straddr = uet_av_straddr,
};

int uet_av_open(struct fid_domain *domain, struct fi_av_attr *attr,
		struct fid_av **made, void *context)
{
	struct uet_av *av;

	if (!attr || attr->type > FI_AV_TABLE)
		return -FI_EINVAL;
	if (attr->name || attr->rx_ctx_bits || attr->flags & ~FI_SYMMETRIC)
		return -FI_ENOSYS;
	av = calloc(1, sizeof(*av));
	if (!av)
		return -FI_ENOMEM;

	attr->type = attr->type ?: FI_AV_TABLE;
	av->fid.fid = (struct fid){ FI_CLASS_AV, context, &uet_av_fid_ops };
	av->fid.ops = &uet_av_ops;
	av->domain = uet_of(domain, domain);
	uet_domain_adopt(av->domain);
	*made = &av->fid;
	return 0;
}
