/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/*
 * The libfabric provider "uet": see fi_uet(7).
 *
 * One mutex guards a domain and all of its objects.  Functions that a table of
 * operations names take it, and the others expect it to be held.  Those that
 * can fail return 0 or a negative fabric errno.
 */
#ifndef UET_FI_H
#define UET_FI_H

#include <errno.h>
#include <netinet/in.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/queue.h>

#include <infiniband/uetdv.h>
#include <rdma/fabric.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>
#include <rdma/providers/fi_log.h>
#include <rdma/providers/fi_prov.h>

#define UET_NAME "uet"

#define UET_IOV_LIMIT 4
#define UET_INJECT_SIZE 256
/* Messages up to this long are copied, at both ends. */
#define UET_EAGER_SIZE 16384
/* Operations in progress: on an endpoint, and to any one of its peers */
#define UET_MAX_OPS 1024
#define UET_TX_SIZE 768
#define UET_MAX_RECVS (1 << 20)
#define UET_AUTH_KEY_SIZE 3
#define UET_KEY_SIZE 6
/* Set in every key on the wire, so that none is 0 or looks like a verbs key. */
#define UET_KEY_MARK (1ULL << 8 * UET_KEY_SIZE)

#define UET_TX_FLAGS                                      \
	(FI_COMPLETION | FI_INJECT | FI_INJECT_COMPLETE | \
	 FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE | FI_MATCH_COMPLETE)
#define UET_RX_FLAGS (FI_COMPLETION | FI_MULTI_RECV)

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
/* Each of our objects starts with libfabric's. */
#define uet_of(type, object) ((struct uet_##type *)(object))

extern struct fi_provider uet_provider;

union uet_sockaddr {
	struct sockaddr any;
	struct sockaddr_in in;
	struct sockaddr_in6 in6;
};

/* An endpoint's address.  Its port is the low 16 bits of its QP number. */
struct uet_address {
	union ibv_gid gid;
	uint16_t port;
};

#define UET_QP_NUMBERS 0x400000

struct uet_host {
	union ibv_gid gid;
	uint16_t rank; /* the first in the job's table that has this address */
};

struct uet_job {
	struct ibv_context *context;
	struct uetdv_job *dv;
	struct uetdv_job_attr attr;
	union ibv_gid gid;
	struct uetdv_qp_semantics semantics;
	struct uet_host *hosts; /* sorted by address */
	size_t host_count;
};

struct uet_fabric {
	struct fid_fabric fid;
	atomic_uint users;
};

struct uet_domain {
	struct fid_domain fid;
	struct uet_fabric *fabric;
	pthread_mutex_t lock;
	unsigned int users;
	struct uet_job job;
	struct ibv_pd *pd;
	struct uetdv_job_key *job_key;
	struct ibv_comp_channel *channel;
	int mr_mode;
	uint64_t last_key;

	LIST_HEAD(, uet_ep) eps;
};

struct uet_mr {
	struct fid_mr fid;
	struct uet_domain *domain;
	struct ibv_mr *verbs; /* NULL if it is empty */
	uint64_t iova;
	bool writable;
};

struct uet_peer {
	uint32_t initiator; /* names it in the requests that it sends */
	struct uet_address address;
	fi_addr_t index;
	unsigned int inserts;
	struct ibv_ah *ah; /* made on first use */

	LIST_HEAD(, uet_flow) flows;
};

struct uet_av {
	struct fid_av fid;
	struct uet_domain *domain;
	unsigned int users;
	struct uet_peer **peers;
	size_t size;
	size_t first_free; /* no entry before it is empty */
	void *by_address; /* two trees of tsearch(3) */
	void *by_initiator;
};

/* What a thread sleeps on until a queue or counter changes */
struct uet_wait {
	enum fi_wait_obj type;
	int fd; /* an epoll set of @event and the domain's channel */
	int event;
	bool armed;
	uint64_t signals;
	unsigned int sleepers;
	unsigned int unwoken; /* those of them that the last signal is for */
};

struct uet_completion {
	STAILQ_ENTRY(uet_completion) link;
	struct fi_cq_tagged_entry entry;
	fi_addr_t source;
	size_t overflow;
	int err;
	int code; /* UET's */
};

struct uet_cq {
	struct fid_cq fid;
	struct uet_domain *domain;
	unsigned int users;
	size_t entry_size;
	size_t count;
	bool overrun;
	bool signaled;
	struct uet_wait wait;

	STAILQ_HEAD(, uet_completion) completions;
};

struct uet_cntr {
	struct fid_cntr fid;
	struct uet_domain *domain;
	unsigned int users;
	uint64_t value;
	uint64_t errors;
	bool changed; /* since it was last read */
	struct uet_wait wait;
};

/* job.c */
/* @device may be NULL.  Without an @auth_key, the environment names the job. */
int uet_job_open(struct uet_job *job, const char *device,
		 const uint8_t *auth_key, size_t auth_key_size);
void uet_job_close(struct uet_job *job);
int uet_job_list_hosts(struct uet_job *job);
bool uet_job_admits(const struct uet_job *job, const uint8_t *auth_key,
		    size_t size);
uint32_t uet_job_initiator(const struct uet_job *job,
			   const struct uet_address *address);
int uet_job_family(const struct uet_job *job);
size_t uet_job_address_size(const struct uet_job *job);
bool uet_address_parse(const struct uet_job *job, const void *sockaddr,
		       struct uet_address *address);
/* Writes up to *@size bytes, and sets that to the size of the whole. */
void uet_address_format(const struct uet_job *job,
			const struct uet_address *address, void *sockaddr,
			size_t *size);
int uet_address_resolve(const struct uet_job *job, const char *node,
			const char *service, uint64_t flags,
			struct uet_address *address);

/* info.c */
int uet_getinfo(uint32_t version, const char *node, const char *service,
		uint64_t flags, const struct fi_info *hints,
		struct fi_info **info);

/* domain.c */
int uet_domain_open(struct fid_fabric *fabric, struct fi_info *info,
		    struct fid_domain **domain, void *context);
void uet_domain_progress(struct uet_domain *domain);
/* These take the lock.  The second fails while the object has @users. */
void uet_domain_adopt(struct uet_domain *domain);
int uet_domain_release(struct uet_domain *domain, const unsigned int *users);

static inline void uet_lock(struct uet_domain *domain)
{
	pthread_mutex_lock(&domain->lock);
}

static inline void uet_unlock(struct uet_domain *domain)
{
	pthread_mutex_unlock(&domain->lock);
}

/* mr.c */
extern struct fi_ops_mr uet_mr_ops;

/* av.c */
int uet_av_open(struct fid_domain *domain, struct fi_av_attr *attr,
		struct fid_av **av, void *context);
struct uet_peer *uet_av_peer(const struct uet_av *av, fi_addr_t index);
fi_addr_t uet_av_source(const struct uet_av *av, uint32_t initiator);
int uet_peer_resolve(struct uet_peer *peer, struct uet_domain *domain);
/* Frees a peer that has been removed, once no operation uses it. */
void uet_peer_release(struct uet_peer *peer);

/* wait.c */
/* @domain is NULL for a queue that no traffic fills. */
int uet_wait_init(struct uet_wait *wait, enum fi_wait_obj type,
		  struct uet_domain *domain);
void uet_wait_fini(struct uet_wait *wait);
int uet_wait_control(struct uet_wait *wait, int command, void *arg);
void uet_wait_signal(struct uet_wait *wait);
/* Whatever happens from now on makes wait->fd readable. */
void uet_wait_arm(struct uet_wait *wait, struct uet_domain *domain);
/* @timeout is in milliseconds, or negative for none. */
int64_t uet_deadline(int timeout);
bool uet_deadline_passed(int64_t deadline);
/* Drops @lock meanwhile.  It may return early. */
void uet_wait_sleep(struct uet_wait *wait, pthread_mutex_t *lock,
		    int64_t deadline);

/* eq.c, cq.c and cntr.c.  The functions for fi_trywait() take the lock. */
int uet_eq_open(struct fid_fabric *fabric, struct fi_eq_attr *attr,
		struct fid_eq **eq, void *context);
int uet_eq_trywait(struct fid *fid);
int uet_cq_open(struct fid_domain *domain, struct fi_cq_attr *attr,
		struct fid_cq **cq, void *context);
int uet_cq_trywait(struct fid *fid);
void uet_cq_push(struct uet_cq *cq, const struct uet_completion *completion);
const char *uet_strerror(int code, char *buf, size_t len);
int uet_cntr_open(struct fid_domain *domain, struct fi_cntr_attr *attr,
		  struct fid_cntr **cntr, void *context);
int uet_cntr_trywait(struct fid *fid);
/* @cntr may be NULL. */
void uet_cntr_count(struct uet_cntr *cntr, bool failed);

/* ep.c and atomic.c */
int uet_ep_open(struct fid_domain *domain, struct fi_info *info,
		struct fid_ep **ep, void *context);
int uet_query_atomic(struct fid_domain *domain, enum fi_datatype datatype,
		     enum fi_op op, struct fi_atomic_attr *attr,
		     uint64_t flags);

#endif
