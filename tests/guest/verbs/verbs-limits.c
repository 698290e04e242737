// SPDX-License-Identifier: GPL-2.0-or-later
/* Advertised limits can be reached; what is beyond or unsupported is refused.
 */
#include <fcntl.h>
#include <rdma/rdma_cma.h>

#include "lib/roles.h"

/* Each of up to half a million objects takes a system call. */
#define COUNTING_SECONDS 600

static struct ibv_device_attr limits;
static struct endpoint *ep;
static bool memory_bound;

static struct ibv_context *start(void)
{
	struct ibv_context *context = device_get()->context;
	struct ibv_ah_attr *path;

	check_eq(ibv_query_device(context, &limits), 0);
	ep = endpoint_new(IBV_QPT_UD);
	path = &ep->attr.ah_attr;
	check_eq(ibv_query_gid(context, path->port_num, path->grh.sgid_index,
			       &path->grh.dgid),
		 0);
	return context;
}

static void connectx3(void)
{
	start();
	check(limits.max_qp >= 131072 && limits.max_srq >= 65536);
	check(limits.max_cq >= 65536 && limits.max_cqe >= 4194303);
	check(limits.max_pd >= 32768 && limits.max_mr >= 524288);
	check(limits.max_mcast_grp >= 8192 &&
	      limits.max_mcast_qp_attach >= 248);
}

static void cq_size(void)
{
	struct ibv_context *context = start();
	struct ibv_cq *cq =
		must(ibv_create_cq(context, limits.max_cqe, NULL, NULL, 0));

	check_eq(cq->cqe, limits.max_cqe);
	check_refused(ibv_create_cq(context, limits.max_cqe + 1, NULL, NULL, 0),
		      EINVAL);
	check_eq(ibv_resize_cq(cq, limits.max_cqe + 1), EINVAL);
	check_eq(ibv_resize_cq(cq, 0), EINVAL);
}

static void qp_size(void)
{
	struct ibv_context *context = start();
	struct ibv_qp_cap *cap = &ep->init.cap;
	uint32_t *fields[] = { &cap->max_send_wr, &cap->max_recv_wr,
			       &cap->max_send_sge, &cap->max_recv_sge,
			       &cap->max_inline_data };

	*cap = (struct ibv_qp_cap){ limits.max_qp_wr, limits.max_qp_wr,
				    limits.max_sge, limits.max_sge, 960 };
	must(ibv_create_qp_ex(context, &ep->init));
	check_eq(cap->max_inline_data, 960);
	check_eq(cap->max_send_sge, limits.max_sge);

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		++*fields[i];
		check_refused(ibv_create_qp_ex(context, &ep->init), EINVAL);
		--*fields[i];
	}
}

static struct ibv_srq *srq_of(uint32_t depth, uint32_t sges)
{
	struct ibv_srq_init_attr attr = { .attr = { depth, sges } };

	return ibv_create_srq(device_get()->pd, &attr);
}

static void srq_size(void)
{
	struct ibv_recv_wr wr = {}, *bad;
	struct ibv_srq_attr attr;
	struct ibv_srq *srq;

	start();
	check_refused(srq_of(limits.max_srq_wr + 1, 1), EINVAL);
	check_refused(srq_of(1, limits.max_srq_sge + 1), EINVAL);
	srq = must(srq_of(limits.max_srq_wr, limits.max_srq_sge));
	for (int i = 0; i < limits.max_srq_wr; i++)
		check_eq(ibv_post_srq_recv(srq, &wr, &bad), 0);
	check_eq(ibv_post_srq_recv(srq, &wr, &bad), ENOMEM);

	attr.max_wr = limits.max_srq_wr + 1;
	attr.srq_limit = attr.max_wr;
	check_eq(ibv_modify_srq(srq, &attr, IBV_SRQ_MAX_WR), EINVAL);
	check_eq(ibv_modify_srq(srq, &attr, IBV_SRQ_LIMIT), EINVAL);
}

static void *new_qp(void)
{
	ep->init.cap = (struct ibv_qp_cap){ .max_send_wr = 1 };
	return ibv_create_qp_ex(device_get()->context, &ep->init);
}

static int join(struct ibv_qp *qp, int group)
{
	union ibv_gid gid = { .raw = { 0xff, 0x0e, [14] = group >> 8, group } };

	return ibv_attach_mcast(qp, &gid, 0);
}

/* Fills the first group, and gives each of the others one member. */
static void groups(void)
{
	start();
	for (int i = 0; i < limits.max_mcast_qp_attach; i++) {
		struct ibv_qp *qp = must(new_qp());

		for (int group = 0; group < (i ? 1 : limits.max_mcast_grp);
		     group++)
			check_eq(join(qp, group), 0);
	}
	check_eq(join(must(new_qp()), 0), ENOMEM);
	check_eq(join(must(new_qp()), limits.max_mcast_grp), ENOMEM);
}

static void unsupported(void)
{
	struct ibv_context *context = start();
	struct ibv_pd *pd = device_get()->pd;
	struct ibv_srq_init_attr_ex tags = {
		.attr = { 1, 1 },
		.comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD |
			     IBV_SRQ_INIT_ATTR_CQ | IBV_SRQ_INIT_ATTR_TM,
		.srq_type = IBV_SRQT_TM,
		.pd = pd,
		.cq = ep->recv_cq,
		.tm_cap = { 1, 1 },
	};

	check_refused(ibv_create_srq_ex(context, &tags), EOPNOTSUPP);
	check_refused(ibv_reg_mr(pd, ep->rx, 1, IBV_ACCESS_ON_DEMAND),
		      EOPNOTSUPP);
#ifdef HAVE_WR_FLUSH
	check_refused(ibv_reg_mr(pd, ep->rx, 1,
				 IBV_ACCESS_LOCAL_WRITE |
					 IBV_ACCESS_FLUSH_PERSISTENT),
		      EOPNOTSUPP);
#endif
	check_refused(ibv_reg_dmabuf_mr(pd, 0, 1, 0, STDIN_FILENO, 0),
		      EOPNOTSUPP);
}

static void rdma_resource(void)
{
	static const char *const kinds[] = { "pd", "mr",  "cq",
					     "qp", "srq", "cm_id" };
	struct sockaddr_in any = { .sin_family = AF_INET };
	struct rdma_cm_id *id;

	start();
	must(new_qp());
	must(srq_of(1, 1));
	check_eq(rdma_create_id(NULL, &id, NULL, RDMA_PS_TCP), 0);
	check_eq(rdma_bind_addr(id, (struct sockaddr *)&any), 0);
	check_eq(rdma_listen(id, 1), 0);

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		shell("rdma resource show %s %s | grep 'pid %d '", kinds[i],
		      strcmp(kinds[i], "qp") ? "" : "link \"$FABRIC_DEV\"/-",
		      getpid());
	shell("rdma resource show ctx | grep 'pid %d '", getpid());
}

static void *new_pd(void)
{
	return ibv_alloc_pd(device_get()->context);
}

/* Each change makes the netdev's queues again. */
static void check_netdev_changes(void)
{
	const char *netdev = fabric_setting("NETDEV", 1);
	char *mtu = read_text("/sys/class/net/%s/mtu", netdev);

	shell("ip link set %s mtu 1400", netdev);
	shell("ip link set %s mtu %d", netdev, atoi(mtu));
}

static int exhaust(void *(*create)(void), int most)
{
	int count = 0;

	while (count < most && create())
		count++;
	check(count < most);
	check_eq(errno, ENOMEM);
	return count;
}

/* If host memory is the bound, more may fit than are advertised. */
static void check_count(void *(*create)(void), const int *limit, int used)
{
	alarm(COUNTING_SECONDS);
	start();
	if (memory_bound) {
		check(used + exhaust(create, 16 * *limit) >= *limit);
		exhaust(new_pd, limits.max_pd + 1);
	} else {
		check_eq(used + exhaust(create, *limit + 1), *limit);
	}
	check_netdev_changes();
}

static void *new_mr(void)
{
	return ibv_reg_mr(device_get()->pd, ep->rx, 1, 0);
}

static void *new_mw(void)
{
	return ibv_alloc_mw(device_get()->pd, IBV_MW_TYPE_1);
}

static void *new_cq(void)
{
	return ibv_create_cq(device_get()->context, 1, NULL, NULL, 0);
}

static void *new_srq(void)
{
	return srq_of(1, 1);
}

static void *new_ah(void)
{
	return ibv_create_ah(device_get()->pd, &ep->attr.ah_attr);
}

/* start() makes @used of the kind. */
#define COUNTING_CASE(kind, used)                                  \
	static void count_##kind(void)                             \
	{                                                          \
		check_count(new_##kind, &limits.max_##kind, used); \
	}

COUNTING_CASE(pd, 1)
COUNTING_CASE(mr, 1)
COUNTING_CASE(mw, 0)
COUNTING_CASE(cq, 2)
COUNTING_CASE(qp, 0)
COUNTING_CASE(srq, 0)
COUNTING_CASE(ah, 0)

/* Unlike other QPs of processes, these belong to the card's root context. */
static void *new_xrc_qp(void)
{
	static struct ibv_qp_init_attr_ex init = {
		.qp_type = IBV_QPT_XRC_RECV, .comp_mask = IBV_QP_INIT_ATTR_XRCD
	};
	struct ibv_xrcd_init_attr attr = {
		.comp_mask = IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS,
		.fd = -1,
		.oflags = O_CREAT,
	};

	if (!init.xrcd)
		init.xrcd = must(ibv_open_xrcd(device_get()->context, &attr));
	return ibv_create_qp_ex(device_get()->context, &init);
}

static void count_xrc_qp(void)
{
	alarm(COUNTING_SECONDS);
	start();
	check(exhaust(new_xrc_qp, 2 * limits.max_qp) >= limits.max_qp);
	check_netdev_changes();
}

static const struct test_case cases[] = {
	{ "connectx3", connectx3 },
	{ "cq-size", cq_size },
	{ "qp-size", qp_size },
	{ "srq-size", srq_size },
	{ "groups", groups },
	{ "unsupported", unsupported },
	{ "rdma-resource", rdma_resource },
};

static const struct test_case counting_cases[] = {
	{ "pd", count_pd }, { "mr", count_mr },		{ "mw", count_mw },
	{ "cq", count_cq }, { "qp", count_qp },		{ "srq", count_srq },
	{ "ah", count_ah }, { "xrc-qp", count_xrc_qp },
};

int main(int argc, char **argv)
{
	memory_bound = argc > 2 && !strcmp(argv[2], "memory-bound");
	if (argc > 1 && !strcmp(argv[1], "counts"))
		return test_run("counts", counting_cases,
				ARRAY_SIZE(counting_cases), NULL);
	return test_run("limits", cases, ARRAY_SIZE(cases), NULL);
}
