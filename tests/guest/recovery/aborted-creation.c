// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Creations that fail after the card has made the object, because the answer
 * cannot be written.  No library does that, so these speak uverbs themselves.
 *
 * The argument names a case.  For those that end in "-busy", the caller has the
 * card refuse the next DESTROY as busy, as if a thread had guessed the handle.
 */
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include <rdma/ib_user_ioctl_verbs.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/rdma_uet-abi.h>
#include <rdma/rdma_uet_ioctl.h>
#include <rdma/rdma_user_ioctl_cmds.h>

#include "hw/rdma-uet/abi.h"
#include "lib/steering.h"
#include "lib/uet-common.h"

#define PAGE 4096

/* A fresh page that may be written, then one that may not, and one that may. */
static uint64_t new_page(void)
{
	char *pages = map_pages(3 * PAGE, 0);

	check_eq(mprotect(pages + PAGE, PAGE, PROT_READ), 0);
	return (uintptr_t)pages;
}

/* A place for an answer, of which only so many bytes can be written. */
static uint64_t cramped(size_t bytes)
{
	return new_page() + PAGE - bytes;
}

/* One of which only the bytes after those can be. */
static uint64_t blocked(size_t bytes)
{
	return new_page() + 2 * PAGE - bytes;
}

static int send_request(const void *request, size_t size)
{
	return write(device_get()->context->cmd_fd, request, size) < 0 ? errno :
									 0;
}

static uint64_t count_of(const char *kind)
{
	return number_after(device_objects(), kind);
}

static int create_srq(uint64_t response)
{
	struct {
		struct ib_uverbs_cmd_hdr header;
		struct ib_uverbs_create_srq core;
		struct ruet_ib_new_ring driver;
	} request = {
		.header = { IB_USER_VERBS_CMD_CREATE_SRQ, sizeof(request) / 4,
			    (sizeof(struct ib_uverbs_create_srq_resp) +
			     sizeof(struct ruet_ib_create_resp)) /
				    4 },
		.core = { .response = response,
			  .pd_handle = device_get()->pd->handle,
			  .max_wr = 1,
			  .max_sge = 1 },
		.driver.ring = { new_page(), 1,
				 sizeof(struct ruet_recv_wqe) +
					 sizeof(struct ruet_sge) },
	};

	return send_request(&request, sizeof(request));
}

static void srq(void)
{
	size_t core = sizeof(struct ib_uverbs_create_srq_resp);

	/* The driver's part of the answer fails, and then ib_core's. */
	check_eq(create_srq(cramped(core)), EFAULT);
	check_eq(create_srq(blocked(core)), EFAULT);
	check_eq(count_of("srq"), 0);
	check_eq(create_srq(new_page()), 0);
	check_eq(count_of("srq"), 1);
}

static int register_mr(uint64_t response, uint32_t kind)
{
	uint64_t page = new_page();
	struct {
		struct ib_uverbs_cmd_hdr header;
		struct ib_uverbs_reg_mr core;
		struct ruet_ib_reg_mr driver;
	} request = {
		.header = { IB_USER_VERBS_CMD_REG_MR, sizeof(request) / 4,
			    (sizeof(struct ib_uverbs_reg_mr_resp) +
			     sizeof(struct ruet_ib_reg_mr_resp)) /
				    4 },
		.core = { response, page, PAGE, page,
			  device_get()->pd->handle },
		.driver.comp_mask = kind,
	};

	return send_request(&request, sizeof(request));
}

static uint64_t pinned_kib(void)
{
	return number_after(read_text("/proc/%d/status", getpid()), "VmPin");
}

static void mr(void)
{
	size_t core = sizeof(struct ib_uverbs_reg_mr_resp);
	uint64_t before = count_of("mr");

	check_eq(register_mr(blocked(core), 0), EFAULT);
	check_eq(register_mr(blocked(core), RUET_IB_MR_UET), EFAULT);
	check_eq(register_mr(cramped(core), RUET_IB_MR_UET), EFAULT);
	check_eq(count_of("mr"), before);
	check_eq(pinned_kib(), 0);
}

/* The region keeps its page until its PD's next deregistration. */
static void mr_busy(void)
{
	uint64_t before = count_of("mr");

	check_eq(register_mr(blocked(sizeof(struct ib_uverbs_reg_mr_resp)), 0),
		 EFAULT);
	check_eq(count_of("mr"), before + 1);
	check_eq(pinned_kib(), PAGE / 1024);
	check_eq(ibv_dereg_mr(region_new(NULL, 0)), 0);
	check_eq(count_of("mr"), before);
	check_eq(pinned_kib(), 0);
}

/* The region stays the caller's, who misses only its 64-bit key. */
static void uet_mr_busy(void)
{
	uint64_t before = count_of("mr");

	check_eq(register_mr(cramped(sizeof(struct ib_uverbs_reg_mr_resp)),
			     RUET_IB_MR_UET),
		 0);
	check_eq(count_of("mr"), before + 1);
}

static int create_job_key(const struct uetdv_job *job, uint64_t response)
{
	const struct ib_uverbs_attr attrs[] = {
		{ .attr_id = RUET_IB_ATTR_JKEY },
		{ .attr_id = RUET_IB_ATTR_PD,
		  .data = device_get()->pd->handle },
		{ .attr_id = RUET_IB_ATTR_JOB, .data = job->handle },
		{ .attr_id = RUET_IB_ATTR_OUT,
		  .len = sizeof(uint32_t),
		  .data = response },
	};
	struct ib_uverbs_ioctl_hdr *request = (void *)(uintptr_t)new_page();

	request->length = sizeof(*request) + sizeof(attrs);
	request->object_id = RUET_IB_OBJECT_JKEY;
	request->method_id = RUET_IB_METHOD_JKEY_CREATE;
	request->num_attrs = ARRAY_SIZE(attrs);
	memcpy(request->attrs, attrs, sizeof(attrs));
	return ioctl(job->context->cmd_fd, RDMA_VERBS_IOCTL, request) ? errno :
									0;
}

static void job_key(void)
{
	struct uetdv_job *job = job_new(1);

	check_eq(create_job_key(job, cramped(0)), EFAULT);
	check_eq(count_of("job_key"), 0);
	check_eq(uetdv_dealloc_job(job), 0);
	check_eq(ibv_dealloc_pd(device_get()->pd), 0);
}

static void job_key_busy(void)
{
	struct uetdv_job *job = job_new(1);

	check_eq(create_job_key(job, cramped(0)), 0);
	check_eq(count_of("job_key"), 1);
	check_eq(uetdv_dealloc_job(job), EBUSY);
}

static uint32_t open_xrcd(void)
{
	struct ib_uverbs_open_xrcd_resp response = {};
	struct {
		struct ib_uverbs_cmd_hdr header;
		struct ib_uverbs_open_xrcd core;
	} request = {
		.header = { IB_USER_VERBS_CMD_OPEN_XRCD, sizeof(request) / 4,
			    sizeof(response) / 4 },
		.core = { (uintptr_t)&response, -1, O_CREAT },
	};

	check_eq(send_request(&request, sizeof(request)), 0);
	return response.xrcd_handle;
}

static int create_xrc_target(const struct ibv_rwq_ind_table *table)
{
	struct {
		struct ib_uverbs_cmd_hdr header;
		struct ib_uverbs_ex_cmd_hdr extension;
		struct ib_uverbs_ex_create_qp core;
	} request = {
		.header = { IB_USER_VERBS_CMD_FLAG_EXTENDED |
				    IB_USER_VERBS_EX_CMD_CREATE_QP,
			    sizeof(request.core) / 8,
			    sizeof(struct ib_uverbs_ex_create_qp_resp) / 8 },
		.extension.response = new_page(),
		.core.pd_handle = open_xrcd(),
		.core.qp_type = IB_UVERBS_QPT_XRC_TGT,
	};

	if (table) {
		request.core.comp_mask = IB_UVERBS_CREATE_QP_MASK_IND_TABLE;
		request.core.rwq_ind_tbl_handle = table->ind_tbl_handle;
	}
	return send_request(&request, sizeof(request));
}

/* If it were made, destroying it would drop a reference that it never took. */
static void xrc_target_with_table(void)
{
	struct sink *wq = sink_empty_wq();
	struct ibv_rwq_ind_table *table = table_of(&wq, 1);
	uint64_t before = count_of("qp");

	check_eq(create_xrc_target(table), EINVAL);
	check_eq(count_of("qp"), before);
	check_eq(create_xrc_target(NULL), 0);
	check_eq(ibv_destroy_rwq_ind_table(table), 0);
}

static const struct test_case cases[] = {
	{ "srq", srq },
	{ "mr", mr },
	{ "mr-busy", mr_busy },
	{ "uet-mr-busy", uet_mr_busy },
	{ "job-key", job_key },
	{ "job-key-busy", job_key_busy },
	{ "xrc-target-with-table", xrc_target_with_table },
};

int main(int argc, char **argv)
{
	for (size_t i = 0; argc == 2 && i < ARRAY_SIZE(cases); i++) {
		if (!strcmp(argv[1], cases[i].name)) {
			cases[i].run();
			return EXIT_SUCCESS;
		}
	}
	fprintf(stderr, "usage: aborted-creation CASE\n");
	return EXIT_FAILURE;
}
