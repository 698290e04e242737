// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Discovery, jobs, their descriptors and keys, and addresses.  Needs one node
 * with two ports, a second card, and a Soft-RoCE device.
 */
#include "lib/uet-common.h"

#include <fcntl.h>
#include <sys/wait.h>

#define NOBODY 65534
#define ALL_JOB_ATTRS 0x1f

static struct ibv_context *context(void)
{
	return device_get()->context;
}

static struct uetdv_device_attr limits(void)
{
	struct uetdv_device_attr attr;

	check_eq(uetdv_query_device(context(), &attr, sizeof(attr)), 0);
	return attr;
}

static struct ibv_context *other_device(bool ours)
{
	struct ibv_device **each = must(ibv_get_device_list(NULL));

	while (*each && (uetdv_is_supported(*each) != ours ||
			 *each == context()->device))
		each++;
	return must(ibv_open_device(must(*each)));
}

static void capabilities(void)
{
	struct {
		struct uetdv_device_attr attr;
		uint64_t newer;
	} longer = { .newer = 1 };

	check_eq(uetdv_query_device(context(), &longer.attr, sizeof(longer)),
		 0);
	check_eq(longer.newer, 0);
	check_eq(longer.attr.device_cap_flags_ex, 0xffULL << 42);
	check_eq(longer.attr.max_msg_size, 1U << 31);
	check_eq(longer.attr.udp_port, 4793);
	check_eq(uetdv_query_device(context(), &longer.attr, 1), EINVAL);
}

static void limits_hold(void)
{
	struct uetdv_device_attr max = limits();
	struct uetdv_job_attr attr = job_attr(0);
	struct uetdv_job *job;

	attr.max_addr_entries = max.max_addr_entries + 1;
	check_refused(uetdv_alloc_job(context(), &attr, NULL), EINVAL);
	attr.max_addr_entries--;
	job = must(uetdv_alloc_job(context(), &attr, NULL));

	for (uint32_t id = 1; id < max.max_job_ids; id++)
		job_new(id);
	attr = job_attr(max.max_job_ids);
	check_refused(uetdv_alloc_job(context(), &attr, NULL), ENOMEM);

	for (uint32_t i = 0; i < max.max_job_keys; i++)
		must(uetdv_create_jkey(device_get()->pd, job, 0));
	check_refused(uetdv_create_jkey(device_get()->pd, job, 0), ENOMEM);
}

static void gids(void)
{
	struct ibv_gid_entry roce[64], uet[128], one;
	ssize_t count = ibv_query_gid_table(context(), roce, 64, 0);

	check(count >= 3);
	check_eq(uetdv_query_gid_table(context(), uet, 128, 0), 2 * count);
	for (ssize_t i = 0; i < 2 * count; i++) {
		/* So rdma_cm, which reads the kernel's table, never picks UET.
		 */
		check_eq(roce[i / 2].gid_type, IBV_GID_TYPE_ROCE_V2);
		check_eq(uet[i].gid_type, i % 2 ? UETDV_GID_TYPE_UET_IP :
						  UETDV_GID_TYPE_UET_UDP);
		check(!memcmp(&uet[i].gid, &roce[i / 2].gid, sizeof(one.gid)));
		check_eq(uetdv_query_gid_ex(context(), uet[i].port_num,
					    uet[i].gid_index, &one, 0),
			 0);
		check(!memcmp(&one, &uet[i], sizeof(one)));
	}
	check_eq(uetdv_query_gid_table(context(), uet, 2 * count - 1, 0),
		 -EINVAL);
	check_eq(uetdv_query_gid_ex(context(), 1, 60, &one, 0), ENODATA);
	check_eq(uetdv_query_gid_ex(context(), 1, 0, &one, 1), EINVAL);
}

static void foreign_device(void)
{
	struct ibv_qp_init_attr_ex init = { .qp_type = UETDV_QPT_RU };
	struct uetdv_ah_attr_ex address = uet_address(0, 0);
	struct uetdv_mr_init_attr region = region_attr(NULL, 1);
	struct ibv_context *rxe = other_device(false);
	struct ibv_pd *pd = must(ibv_alloc_pd(rxe));
	struct uetdv_job_attr attr = job_attr(1);
	struct uetdv_qp_semantics semantics;
	struct uetdv_device_attr device;
	struct ibv_gid_entry gid;
	struct uetdv_job *job;

	check_eq(uetdv_query_device(rxe, &device, sizeof(device)), EOPNOTSUPP);
	check_eq(uetdv_query_gid_ex(rxe, 1, 0, &gid, 0), EOPNOTSUPP);
	check_eq(uetdv_query_qp_semantics(rxe, UETDV_QPT_RU, 1, 0, &semantics,
					  sizeof(semantics)),
		 EOPNOTSUPP);
	check_refused(uetdv_alloc_job(rxe, &attr, NULL), EOPNOTSUPP);
	check_eq(uetdv_import_job(rxe, 0, &job), EOPNOTSUPP);
	check_refused(uetdv_create_ah_ex(pd, &address), EOPNOTSUPP);
	check_refused(uetdv_create_qp_ex(rxe, &init, NULL), EOPNOTSUPP);
	check_refused(uetdv_reg_mr_ex(pd, &region), EOPNOTSUPP);
}

static void allocate_and_query(void)
{
	struct uetdv_job_attr attr = job_attr(0xffffff),
			      got = { .comp_mask = ~0 };
	struct uetdv_job *job;

	attr.sgid_index++;
	job = must(uetdv_alloc_job(context(), &attr, &attr));
	check(job->context == context() && job->user_context == &attr);
	check_eq(uetdv_query_job(job, &got), 0);
	check_eq(got.comp_mask, ALL_JOB_ATTRS);
	check_eq(got.id, 0xffffff);
	check_eq(got.max_addr_entries, TABLE_SIZE);
	check_eq(got.port_num, 1);
	check_eq(got.sgid_index, attr.sgid_index);

	got = (struct uetdv_job_attr){ .comp_mask = UETDV_JOB_ATTR_ID };
	check_eq(uetdv_query_job(job, &got), 0);
	check_eq(got.comp_mask, UETDV_JOB_ATTR_ID);
	check_eq(got.max_addr_entries, 0);

	check_refused(uetdv_alloc_job(device_open()->context, &attr, NULL),
		      EEXIST);
	check_eq(uetdv_dealloc_job(job), 0);
	job_new(attr.id);
}

static void bad_attributes(void)
{
	struct uetdv_job_attr bad[7], unknown = job_attr(1);

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		bad[i] = job_attr(1);
	bad[0].id = 1 << 24;
	bad[1].comp_mask &= ~UETDV_JOB_ATTR_MAX_ADDR_ENTRIES;
	bad[2].max_addr_entries = 0;
	bad[3].comp_mask |= UETDV_JOB_ATTR_FLAGS;
	bad[3].flags = 1;
	bad[4].port_num = 3;
	bad[5].sgid_index = 60;
	bad[6].comp_mask &= ~UETDV_JOB_ATTR_ID;
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		check_refused(uetdv_alloc_job(context(), &bad[i], NULL),
			      EINVAL);

	unknown.comp_mask |= ALL_JOB_ATTRS + 1;
	check_refused(uetdv_alloc_job(context(), &unknown, NULL), EOPNOTSUPP);
}

static void unprivileged(void)
{
	struct uetdv_ah_attr_ex address = uet_address(0, 7), got;
	struct uetdv_job_attr attr = job_attr(2);
	struct uetdv_job *job = job_new(1), *imported;
	struct device *dev;
	int fd;

	check_eq(uetdv_insert_addr(job, &address, 0, 0), 0);
	check_eq(uetdv_export_job(job, &fd), 0);
	check_eq(setuid(NOBODY), 0);

	dev = device_open();
	check_refused(uetdv_alloc_job(dev->context, &attr, NULL), EPERM);
	check_eq(uetdv_import_job(dev->context, fd, &imported), 0);
	check_eq(uetdv_insert_addr(imported, &address, 1, 0), EPERM);
	check_eq(uetdv_remove_addr(imported, 0, 0), EPERM);
	check_eq(uetdv_query_addr(imported, 0, &got, 0), 0);
	check_eq(got.remote_qpn, 7);
	must(uetdv_create_jkey(dev->pd, imported, 0));
}

static void descriptors(void)
{
	struct uetdv_job *job = job_new(1), *imported;
	int fd;

	check_eq(uetdv_export_job(job, &fd), 0);
	check_eq(fcntl(fd, F_GETFD), FD_CLOEXEC);
	check_eq(uetdv_import_job(other_device(true), fd, &imported), EINVAL);
	check_eq(uetdv_import_job(context(), context()->cmd_fd, &imported),
		 EINVAL);
	check_eq(uetdv_import_job(context(), context()->async_fd, &imported),
		 EINVAL);
	check_eq(uetdv_import_job(context(), open("/dev/null", O_RDONLY),
				  &imported),
		 EINVAL);
	check_eq(uetdv_import_job(context(), -1, &imported), EBADF);
	close(fd);
	check_eq(uetdv_import_job(context(), fd, &imported), EBADF);
}

/* Handles and descriptors each keep the job, and so its id. */
static void references(void)
{
	struct uetdv_job_attr attr = job_attr(1);
	struct uetdv_job *job = job_new(1), *imported;
	int fd;

	check_eq(uetdv_export_job(job, &fd), 0);
	check_eq(uetdv_dealloc_job(job), 0);
	check_eq(uetdv_import_job(device_open()->context, fd, &imported), 0);
	close(fd);
	check_refused(uetdv_alloc_job(context(), &attr, NULL), EEXIST);
	check_eq(uetdv_dealloc_job(imported), 0);
	job_new(1);
}

static void exporter_gone(void)
{
	struct ibv_context *exporter = device_open()->context;
	struct uetdv_job_attr attr = job_attr(5);
	struct uetdv_job *early, *late;
	int fd;

	check_eq(uetdv_export_job(must(uetdv_alloc_job(exporter, &attr, NULL)),
				  &fd),
		 0);
	check_eq(uetdv_import_job(context(), fd, &early), 0);
	check_eq(ibv_close_device(exporter), 0);

	check_eq(uetdv_import_job(context(), fd, &late), EINVAL);
	check_eq(uetdv_query_job(early, &attr), 0);
	check_eq(uetdv_dealloc_job(early), 0);
	job_new(5);
}

static void keys(void)
{
	struct ibv_pd *pd = must(ibv_alloc_pd(context()));
	struct uetdv_job *job = job_new(1);
	struct uetdv_job_key *mine =
		must(uetdv_create_jkey(device_get()->pd, job, 0));
	struct uetdv_job_key *other = must(uetdv_create_jkey(pd, job, 0));
	struct ibv_mr *mr = region_new(mine, 0);
	struct ru *ru;

	check(mine->jkey && other->jkey && mine->jkey != other->jkey);
	check_refused(uetdv_create_jkey(pd, job, 1), EINVAL);
	check_refused(uetdv_create_jkey(device_open()->pd, job, 0), EINVAL);
	check_eq(ibv_dealloc_pd(pd), EBUSY);
	check_eq(uetdv_destroy_jkey(other), 0);
	check_eq(ibv_dealloc_pd(pd), 0);

	check_eq(uetdv_destroy_jkey(mine), EBUSY);
	check_eq(ibv_dereg_mr(mr), 0);
	ru = ru_open(mine, 0);
	check_eq(uetdv_destroy_jkey(mine), EBUSY);
	check_eq(ibv_destroy_qp(ru->qp), 0);

	check_eq(uetdv_dealloc_job(job), EBUSY);
	check_eq(uetdv_destroy_jkey(mine), 0);
	check_eq(uetdv_dealloc_job(job), 0);
}

static void table(void)
{
	struct uetdv_ah_attr_ex set = uet_address(0, 1), got;
	struct uetdv_job *job = job_new(1), *shared;
	const unsigned int last = TABLE_SIZE - 1;
	int fd;

	check_eq(uetdv_export_job(job, &fd), 0);
	check_eq(uetdv_import_job(device_open()->context, fd, &shared), 0);
	check_eq(uetdv_query_addr(job, last, &got, 0), EINVAL);
	check_eq(uetdv_insert_addr(job, &set, last, 0), 0);

	set.remote_qpn = ABSOLUTE | 0xabcdef;
	set.ah_attr.grh.sgid_index++;
	set.ah_attr.grh.hop_limit = 9;
	set.ah_attr.grh.traffic_class = 0x20;
	check_eq(uetdv_insert_addr(job, &set, last, 0), 0);
	check_eq(uetdv_query_addr(shared, last, &got, 0), 0);
	check_eq(got.remote_qpn, set.remote_qpn);
	check_eq(got.ah_attr.port_num, 1);
	check_eq(got.ah_attr.grh.sgid_index, set.ah_attr.grh.sgid_index);
	check_eq(got.ah_attr.grh.hop_limit, 9);
	check_eq(got.ah_attr.grh.traffic_class, 0x20);
	check(!memcmp(got.ah_attr.grh.dgid.raw, set.ah_attr.grh.dgid.raw, 16));

	check_eq(uetdv_insert_addr(job, &set, last, 1), EINVAL);
	check_eq(uetdv_query_addr(job, last, &got, 1), EINVAL);
	check_eq(uetdv_remove_addr(job, last, 1), EINVAL);
	check_eq(uetdv_remove_addr(job, last, 0), 0);
	check_eq(uetdv_query_addr(shared, last, &got, 0), EINVAL);
}

static void bad_entries(void)
{
	struct uetdv_ah_attr_ex good = uet_address(0, 1), bad[5];
	struct uetdv_job *job = job_new(1);

	check_eq(uetdv_insert_addr(job, &good, TABLE_SIZE, 0), EINVAL);
	check_eq(uetdv_remove_addr(job, TABLE_SIZE, 0), EINVAL);
	check_eq(uetdv_query_addr(job, UINT32_MAX, &good, 0), EINVAL);

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		bad[i] = good;
	bad[0].ah_attr.port_num = 2;
	bad[1].remote_qpn = 1 << 24;
	bad[2].ah_attr.is_global = 0;
	bad[3].ah_attr.grh.sgid_index = 60;
	bad[4].ah_attr.grh.dgid.raw[12] = 239;
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		check_eq(uetdv_insert_addr(job, &bad[i], 0, 0), EINVAL);
}

static void address_handles(void)
{
	struct uetdv_ah_attr_ex attr = uet_address(0, ABSOLUTE | 0x123456);
	struct ibv_pd *pd = device_get()->pd;
	struct ibv_ah *ah = must(uetdv_create_ah_ex(pd, &attr));
	struct uetdv_ah_ex *ex = must(uetdv_ah_to_ah_ex(ah));

	check(&ex->ah_base == ah && ah->pd == pd);
	check_eq(ex->remote_qpn, attr.remote_qpn);
	check_eq(ibv_destroy_ah(ah), 0);

	attr.remote_qpn = 1 << 30;
	check_refused(uetdv_create_ah_ex(pd, &attr), EINVAL);
	attr.ah_attr.grh.sgid_index /= 2;
	check(!uetdv_ah_to_ah_ex(must(ibv_create_ah(pd, &attr.ah_attr))));
}

/* Leaves every kind of object, each in use by another. */
static int use_everything(void)
{
	struct uetdv_ah_attr_ex address = uet_address(0, 0);
	struct uetdv_job *job;
	struct uetdv_job_key *key = job_join(1, &job);
	struct uetdv_mr_init_attr derived = region_attr(key, 0);
	struct ibv_mr *parent = must(uetdv_reg_mr_ex(key->pd, &derived));
	struct ru *ru = ru_open(key, 0);
	struct uetdv_send_wr wr = ru_wr(ru, IBV_WR_SEND, RU_BYTES, 0);
	int fd;

	derived.comp_mask = UETDV_REG_MR_MASK_CUR_MR;
	derived.cur_mr = parent;
	check_eq(uetdv_attach_mr(ru->qp,
				 must(uetdv_reg_mr_ex(key->pd, &derived))),
		 0);
	must(uetdv_create_ah_ex(key->pd, &address));
	/* It stays in flight, for there is no receive. */
	wr.wr.ru.jkey = must(uetdv_create_jkey(key->pd, job, 0))->jkey;
	check_eq(ru_post(ru, &wr), 0);
	check_eq(uetdv_export_job(job, &fd), 0);
	return fd;
}

/* Of both cards.  Idle transport state holds host memory a while longer. */
static char *object_counts(void)
{
	return shell(
		"grep -hv host_memory /sys/kernel/debug/rdma_uet/*/objects");
}

static void killed(void)
{
	char *before = object_counts();
	pid_t child = fork();
	int status;

	if (!child) {
		use_everything();
		raise(SIGKILL);
	}
	check_eq(waitpid(child, &status, 0), child);
	check_eq(status, SIGKILL);
	check(!strcmp(object_counts(), before));
}

static void device_removed(void)
{
	struct ibv_context *survivor = other_device(true);
	struct uetdv_job *job = job_new(2), *imported;
	struct uetdv_job_attr attr = {};
	int fd = use_everything();

	free(shell(
		"d=$(readlink -f %s/device); echo ${d##*/} >$d/driver/unbind",
		context()->device->ibdev_path));
	check_eq(uetdv_query_job(job, &attr), EIO);
	check_eq(uetdv_import_job(context(), fd, &imported), EIO);
	check_eq(uetdv_import_job(survivor, fd, &imported), EINVAL);
	check_eq(close(fd), 0);
}

static const struct test_case cases[] = {
	{ "capabilities", capabilities },
	{ "limits-hold", limits_hold },
	{ "gids", gids },
	{ "foreign-device", foreign_device },
	{ "allocate-and-query", allocate_and_query },
	{ "bad-attributes", bad_attributes },
	{ "unprivileged", unprivileged },
	{ "descriptors", descriptors },
	{ "references", references },
	{ "exporter-gone", exporter_gone },
	{ "keys", keys },
	{ "table", table },
	{ "bad-entries", bad_entries },
	{ "address-handles", address_handles },
	{ "killed", killed },
	/* Last, since the device does not come back. */
	{ "device-removed", device_removed },
};

int main(void)
{
	return test_run("jobs", cases, ARRAY_SIZE(cases), NULL);
}
