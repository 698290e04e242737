// SPDX-License-Identifier: GPL-2.0-or-later
/* Under uet-job: spoils the data of rank 1's uet_bw, which must notice. */
#include "lib/uet-common.h"

/* The key of the tools' data region. */
#define DATA_KEY 0x554544415441ULL
#define SPARE_QPN 7
#define ATTEMPTS 100000
#define PAUSE_US 500

int main(void)
{
	int fd = atoi(must(getenv("UET_JOB_FD")));
	struct device *dev = device_get();
	struct uetdv_send_wr wr;
	struct uetdv_job *job;
	struct ru *ru;

	check_eq(uetdv_import_job(dev->context, fd, &job), 0);
	ru = ru_open(must(uetdv_create_jkey(dev->pd, job, 0)), SPARE_QPN);
	wr = ru_wr(ru, IBV_WR_RDMA_WRITE, 8, 1);
	wr.wr.ru_rdma.rkey64 = DATA_KEY;
	wr.wr.ru_rdma.remote_addr = 5000;
	/* Writes fail until the peer has its region. */
	for (int i = 0; i < ATTEMPTS; i++) {
		ru_run(ru, &wr);
		usleep(PAUSE_US);
	}
	return EXIT_SUCCESS;
}
