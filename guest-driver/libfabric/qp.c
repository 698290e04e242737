// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* An endpoint's QP, and where each of its completions goes. */
#include "ep.h"

#include <sys/mman.h>
#include <sys/random.h>

#define UET_FIRST_FREE_PORT 32768
#define UET_FREE_PORTS 32768
/* More than both queues hold, since offers and remote CQ data need room too. */
#define UET_CQ_SIZE (2 * (UET_MAX_OPS + UET_MAX_ACCEPTS))
/* With so many entries in a CQ, its endpoints stop polling the device. */
#define UET_MAX_COMPLETIONS (1 << 20)

/* UET's return codes */
#define UET_RC_BAD_INDEX 0x19
#define UET_RC_BAD_PID 0x1a
#define UET_RC_BAD_JOB_ID 0x1b
#define UET_RC_BAD_MKEY 0x1c
#define UET_RC_UNDELIVERABLE 0x1f
#define UET_RC_TOO_LONG 0x22

static int uet_qp_create(struct uet_ep *ep)
{
	struct uet_domain *domain = ep->domain;
	struct uetdv_qp_semantics semantics = {
		.comp_mask = UETDV_QP_SEMANTICS_MASK_USAGE
	};
	struct ibv_qp_init_attr_ex attr = {
		.comp_mask = IBV_QP_INIT_ATTR_PD |
			     IBV_QP_INIT_ATTR_CREATE_FLAGS |
			     IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.qp_type = UETDV_QPT_RU,
		.pd = domain->pd,
		.send_cq = ibv_cq_ex_to_cq(ep->cq),
		.recv_cq = ibv_cq_ex_to_cq(ep->cq),
		.cap.max_send_wr = UET_MAX_OPS + UET_MAX_ACCEPTS,
		.cap.max_recv_wr = UET_RX_SLOTS,
		.cap.max_send_sge = UET_IOV_LIMIT,
		.cap.max_recv_sge = 1,
		.sq_sig_all = 1,
		.create_flags = IBV_QP_CREATE_SOURCE_QPN,
		.source_qpn = UET_QP_NUMBERS | ep->address.port,
		.send_ops_flags = IBV_QP_EX_WITH_SEND |
				  IBV_QP_EX_WITH_SEND_WITH_IMM |
				  IBV_QP_EX_WITH_RDMA_WRITE |
				  IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM |
				  IBV_QP_EX_WITH_RDMA_READ,
	};
	struct uetdv_qp_init_attr uet = {
		.comp_mask = UETDV_QP_INIT_ATTR_JKEY |
			     UETDV_QP_INIT_ATTR_SRC_ID |
			     UETDV_QP_INIT_ATTR_QP_SEMANTICS |
			     UETDV_QP_INIT_ATTR_OFFERS |
			     UETDV_QP_INIT_ATTR_REUSE_SLOTS,
		.job_key = domain->job_key,
		.src_id = uet_job_initiator(&domain->job, &ep->address),
		.qp_semantics = &semantics,
	};
	struct ibv_qp *qp = uetdv_create_qp_ex(domain->job.context, &attr,
					       &uet);

	if (!qp)
		return errno == EEXIST ? -FI_EADDRINUSE : -errno;

	ep->qp = ibv_qp_to_qp_ex(qp);
	return 0;
}

/* A random port makes it unlikely that a stale address names a new endpoint. */
static int uet_qp_create_anywhere(struct uet_ep *ep)
{
	int err = -FI_EADDRINUSE;
	uint16_t start;

	if (getrandom(&start, sizeof(start), 0) < 0)
		return -errno;

	for (int i = 0; i < UET_FREE_PORTS && err == -FI_EADDRINUSE; i++) {
		ep->address.port = UET_FIRST_FREE_PORT +
				   (start + i) % UET_FREE_PORTS;
		err = uet_qp_create(ep);
	}
	return err;
}

/* The caller cleans up after a failure. */
int uet_qp_open(struct uet_ep *ep)
{
	struct uet_domain *domain = ep->domain;
	struct ibv_cq_init_attr_ex attr = {
		.cqe = UET_CQ_SIZE,
		.channel = domain->channel,
		.wc_flags = IBV_WC_EX_WITH_BYTE_LEN | IBV_WC_EX_WITH_IMM,
		.comp_mask = IBV_CQ_INIT_ATTR_MASK_FLAGS,
		.flags = IBV_CREATE_CQ_ATTR_SINGLE_THREADED,
	};
	void *pool = mmap(NULL, sizeof(*ep->pool), PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (pool == MAP_FAILED)
		return -errno;
	ep->pool = pool;
	ep->pool_mr = ibv_reg_mr(domain->pd, pool, sizeof(*ep->pool),
				 IBV_ACCESS_LOCAL_WRITE);
	if (!ep->pool_mr)
		return -errno;
	ep->cq = ibv_create_cq_ex(domain->job.context, &attr);
	if (!ep->cq)
		return -errno;
	return ep->address.port ? uet_qp_create(ep) :
				  uet_qp_create_anywhere(ep);
}

/* The pool stays mapped, for the caller to read. */
void uet_qp_close(struct uet_ep *ep)
{
	if (ep->qp)
		ibv_destroy_qp(&ep->qp->qp_base);
	if (ep->cq)
		ibv_destroy_cq(ibv_cq_ex_to_cq(ep->cq));
	if (ep->pool_mr)
		ibv_dereg_mr(ep->pool_mr);
}

/* Returns a positive fabric errno. */
static int uet_errno_of(enum ibv_wc_status status, uint32_t code)
{
	switch (code) {
	case UET_RC_BAD_INDEX:
	case UET_RC_BAD_PID:
	case UET_RC_UNDELIVERABLE:
		return FI_EHOSTUNREACH;
	case UET_RC_BAD_JOB_ID:
		return FI_EACCES;
	case UET_RC_BAD_MKEY:
		return FI_EKEYREJECTED;
	case UET_RC_TOO_LONG:
		return FI_ETRUNC;
	default:
		break;
	}

	switch (status) {
	case IBV_WC_SUCCESS:
		return 0;
	case IBV_WC_LOC_LEN_ERR:
		return FI_EMSGSIZE;
	case IBV_WC_LOC_PROT_ERR:
	case IBV_WC_REM_ACCESS_ERR:
		return FI_EACCES;
	case IBV_WC_REM_INV_REQ_ERR:
		return FI_EINVAL;
	case IBV_WC_WR_FLUSH_ERR:
		return FI_ECANCELED;
	case IBV_WC_RETRY_EXC_ERR:
		return FI_EHOSTUNREACH;
	default:
		return FI_EIO;
	}
}

static struct uet_header uet_read_header(struct ibv_cq_ex *cq)
{
	struct uet_header header = {
		.length = ibv_wc_read_byte_len(cq),
		.initiator = uetdv_wc_read_src_id(cq),
		.offer = uetdv_wc_read_offer(cq),
	};

	header.flags = uetdv_wc_read_tag(cq, &header.tag) ? FI_MSG : FI_TAGGED;
	if (ibv_wc_read_wc_flags(cq) & IBV_WC_WITH_IMM) {
		header.flags |= FI_REMOTE_CQ_DATA;
		header.data = be64toh(uetdv_wc_read_imm64_data(cq));
	}
	return header;
}

static void uet_report_remote_write(struct uet_ep *ep,
				    const struct uet_header *header)
{
	struct uet_completion completion = {
		.entry.flags = FI_RMA | FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA,
		.entry.len = header->length,
		.entry.data = header->data,
		.source = uet_av_source(ep->av, header->initiator),
	};

	if (ep->rx.cq)
		uet_cq_push(ep->rx.cq, &completion);
}

static void uet_dispatch_receive(struct uet_ep *ep, enum ibv_wc_opcode opcode)
{
	struct uet_header header = uet_read_header(ep->cq);
	unsigned int slot = ep->cq->wr_id;

	if (opcode == IBV_WC_RECV_RDMA_WITH_IMM) {
		uet_report_remote_write(ep, &header);
	} else if (opcode == UETDV_WC_RECV_OFFER) {
		uet_rx_arrive(ep, &header, NULL);
	} else if (ep->cq->status != IBV_WC_WR_FLUSH_ERR) {
		/* After an error, it is the sender who is told. */
		if (!ep->cq->status)
			uet_rx_arrive(ep, &header, ep->pool->rx_slots[slot]);
		ep->idle_rx_slots[ep->idle_rx_count++] = slot;
	}
}

static void uet_dispatch(struct uet_ep *ep)
{
	enum ibv_wc_opcode opcode = ibv_wc_read_opcode(ep->cq);
	uint32_t code = ibv_wc_read_vendor_err(ep->cq);
	int err = uet_errno_of(ep->cq->status, code);
	uintptr_t id = ep->cq->wr_id;

	if (opcode & IBV_WC_RECV)
		uet_dispatch_receive(ep, opcode);
	else if (id & UET_ACCEPT_ID)
		uet_rx_accepted(ep, (struct uet_recv *)(id - UET_ACCEPT_ID),
				err, code);
	else
		uet_tx_complete((struct uet_op *)id, err, code);
}

static bool uet_is_backlogged(const struct uet_side *side)
{
	return side->cq && side->cq->count >= UET_MAX_COMPLETIONS;
}

void uet_qp_progress(struct uet_ep *ep)
{
	struct ibv_poll_cq_attr attr = {};
	int count = 0;

	if (uet_is_backlogged(&ep->tx) || uet_is_backlogged(&ep->rx) ||
	    ibv_start_poll(ep->cq, &attr))
		return;

	/* A thread may sleep next, so take all that the CQ can hold. */
	do {
		uet_dispatch(ep);
	} while (++count < UET_CQ_SIZE && !ibv_next_poll(ep->cq));
	ibv_end_poll(ep->cq);
	uet_rx_refill(ep);
}
