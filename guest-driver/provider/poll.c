// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Polling, by ibv_poll_cq() and by the extended CQ's iterator. */
#include "ruet.h"

#define RUET_VLAN_PRIORITY_SHIFT 13
#define RUET_POLLS_PER_YIELD 8

static inline void ruet_cq_lock(struct ruet_cq *cq)
{
	if (!cq->single_threaded)
		pthread_spin_lock(&cq->lock);
}

static inline void ruet_cq_unlock(struct ruet_cq *cq)
{
	if (!cq->single_threaded)
		pthread_spin_unlock(&cq->lock);
}

/*
 * Ends a poll that found nothing.  If the device asks for it, ring the idle
 * doorbell, at which it may yield this vCPU.  So the lock is released first.
 */
static inline void ruet_cq_unlock_idle(struct ruet_cq *cq)
{
	bool ring = ruet_load(&cq->ring.header->doorbell) &&
		    !(++cq->idle_polls % RUET_POLLS_PER_YIELD);

	ruet_cq_unlock(cq);
	if (ring)
		ruet_doorbell(to_ruet_context(cq->vcq.cq.context),
			      RUET_DB_CQ_IDLE, cq->handle);
}

/*
 * Consumes the oldest CQE, which the caller has read, and finds its wr_id and
 * QP number.  False if it names no queue of this context, which a working
 * device never does.
 */
static inline bool ruet_consume(struct ruet_cq *cq, const struct ruet_cqe *cqe,
				uint64_t *wr_id, uint32_t *qp_num)
{
	struct ruet_context *context = to_ruet_context(cq->vcq.cq.context);
	uint32_t srq = le32toh(cqe->srq);
	struct ruet_queue *queue = ruet_queue_find(context,
						   srq ?: le32toh(cqe->queue));
	bool receive = cqe->opcode & RUET_OP_RECV;
	uint32_t id = le32toh(cqe->id);
	uint16_t flags = le16toh(cqe->flags);
	uint32_t retired = flags & RUET_CQE_RETIRED ? le32toh(cqe->retired) :
						      id + 1;

	*qp_num = le32toh(cqe->queue);
	ruet_cqe_release(&cq->ring);
	if (unlikely(!queue))
		return ruet_refuse(cq->vcq.cq.context, false,
				   "a CQE names the unknown queue %u", *qp_num);

	if (srq) {
		pthread_spin_lock(&queue->srq->lock);
		*wr_id = ruet_shared_retire(&queue->srq->shared, id);
		pthread_spin_unlock(&queue->srq->lock);
		return true;
	}

	if (queue->sq.type_bit == RUET_ON_RU)
		*qp_num = queue->ru_number;
	if (flags & RUET_CQE_NO_REQUEST) {
		*wr_id = 0;
		return true;
	}
	*wr_id = ruet_work_retire_to(receive ? &queue->rq : &queue->sq.work, id,
				     retired);
	return true;
}

static inline unsigned int ruet_wc_flags(const struct ruet_cqe *cqe)
{
	/* ibv_poll_cq(3) defines the checksum flag for IPv4 alone. */
	const uint16_t checked = RUET_CQE_IPV4 | RUET_CQE_L3_OK |
				 RUET_CQE_L4_OK;
	uint16_t flags = le16toh(cqe->flags);

	if (!flags)
		return 0;
	return (flags & RUET_CQE_IMM ? IBV_WC_WITH_IMM : 0) |
	       (flags & RUET_CQE_GRH ? IBV_WC_GRH : 0) |
	       (flags & RUET_CQE_INVALIDATED ? IBV_WC_WITH_INV : 0) |
	       ((flags & checked) == checked ? IBV_WC_IP_CSUM_OK : 0);
}

/* An invalidated key takes the immediate's place, but in host order. */
static inline __be32 ruet_wc_imm(const struct ruet_cqe *cqe)
{
	uint16_t flags = le16toh(cqe->flags);
	__be32 low_half;

	if (flags & RUET_CQE_INVALIDATED)
		return le32toh(cqe->invalidated_key);
	memcpy(&low_half, cqe->imm64 + sizeof(low_half), sizeof(low_half));
	return flags & RUET_CQE_IMM64 ? low_half : cqe->imm;
}

static inline uint16_t ruet_wc_vlan(const struct ruet_cqe *cqe)
{
	return le16toh(cqe->flags) & RUET_CQE_VLAN ? le16toh(cqe->vlan_tci) : 0;
}

/*
 * Ethernet has no service level.  In a datagram's completion, ConnectX cards
 * put the packet's type there, and UCX drops what it takes for the wrong type.
 */
static inline uint8_t ruet_wc_sl(const struct ruet_cqe *cqe)
{
	enum {
		IPV6 = 1,
		IPV4 = 2,
		UDP = 8
	};
	uint16_t flags = le16toh(cqe->flags);

	if (flags & RUET_CQE_GRH)
		return UDP | (flags & RUET_CQE_IPV4 ? IPV4 : IPV6);
	return ruet_wc_vlan(cqe) >> RUET_VLAN_PRIORITY_SHIFT;
}

/* Whether the card has been reset or removed, and its last CQE polled. */
static inline bool ruet_cq_finished(struct ruet_cq *cq)
{
	return unlikely(ruet_load_acquire(&cq->ring.header->abandoned)) &&
	       ruet_refuse_if(cq->vcq.cq.context, !ruet_cqe_next(&cq->ring),
			      "the device was reset or removed");
}

static int ruet_poll_cq(struct ibv_cq *ibcq, int max, struct ibv_wc *wc)
{
	struct ruet_cq *cq = to_ruet_cq(ibcq);
	const struct ruet_cqe *cqe;
	int count = 0;

	ruet_cq_lock(cq);
	while (count < max && (cqe = ruet_cqe_next(&cq->ring))) {
		wc[count] = (struct ibv_wc){
			.status = cqe->status,
			.opcode = ruet_wc_opcode(cqe->opcode),
			.vendor_err = cqe->code,
			.byte_len = le32toh(cqe->length),
			.imm_data = ruet_wc_imm(cqe),
			.src_qp = le32toh(cqe->src_qpn),
			.wc_flags = ruet_wc_flags(cqe),
			.sl = ruet_wc_sl(cqe),
		};
		if (unlikely(!ruet_consume(cq, cqe, &wc[count].wr_id,
					   &wc[count].qp_num))) {
			count = count ?: -EIO;
			break;
		}
		count++;
	}
	if (!count && ruet_cq_finished(cq))
		count = -EIO;
	if (count)
		ruet_cq_unlock(cq);
	else
		ruet_cq_unlock_idle(cq);
	return count;
}

static inline struct ruet_cq *ruet_cq_of(struct ibv_cq_ex *cq)
{
	return to_ruet_cq(ibv_cq_ex_to_cq(cq));
}

static inline const struct ruet_cqe *ruet_current(struct ibv_cq_ex *cq)
{
	return &ruet_cq_of(cq)->current;
}

/* Copies the CQE and frees its slot, which a newly posted request may need. */
static int ruet_next_poll(struct ibv_cq_ex *ibcq)
{
	struct ruet_cq *cq = ruet_cq_of(ibcq);
	const struct ruet_cqe *cqe = ruet_cqe_next(&cq->ring);

	if (!cqe)
		return ruet_cq_finished(cq) ? EIO : ENOENT;

	cq->current = *cqe;
	ibcq->status = cqe->status;
	return ruet_consume(cq, cqe, &ibcq->wr_id, &cq->qp_num) ? 0 : EIO;
}

static int ruet_start_poll(struct ibv_cq_ex *cq, struct ibv_poll_cq_attr *attr)
{
	int err;

	if (attr && ruet_not_equal(cq->context, attr->comp_mask, 0))
		return EOPNOTSUPP;

	ruet_cq_lock(ruet_cq_of(cq));
	err = ruet_next_poll(cq);
	if (err)
		ruet_cq_unlock_idle(ruet_cq_of(cq));
	return err;
}

static void ruet_end_poll(struct ibv_cq_ex *cq)
{
	ruet_cq_unlock(ruet_cq_of(cq));
}

static enum ibv_wc_opcode ruet_read_opcode(struct ibv_cq_ex *cq)
{
	return ruet_wc_opcode(ruet_current(cq)->opcode);
}

static uint32_t ruet_read_byte_len(struct ibv_cq_ex *cq)
{
	return le32toh(ruet_current(cq)->length);
}

static __be32 ruet_read_imm_data(struct ibv_cq_ex *cq)
{
	return ruet_wc_imm(ruet_current(cq));
}

static uint32_t ruet_read_qp_num(struct ibv_cq_ex *cq)
{
	return ruet_cq_of(cq)->qp_num;
}

static uint32_t ruet_read_src_qp(struct ibv_cq_ex *cq)
{
	return le32toh(ruet_current(cq)->src_qpn);
}

static unsigned int ruet_read_wc_flags(struct ibv_cq_ex *cq)
{
	return ruet_wc_flags(ruet_current(cq));
}

static uint8_t ruet_read_sl(struct ibv_cq_ex *cq)
{
	return ruet_wc_sl(ruet_current(cq));
}

static uint16_t ruet_read_cvlan(struct ibv_cq_ex *cq)
{
	return ruet_wc_vlan(ruet_current(cq));
}

static uint32_t ruet_read_flow_tag(struct ibv_cq_ex *cq)
{
	const struct ruet_cqe *cqe = ruet_current(cq);

	return le16toh(cqe->flags) & RUET_CQE_FLOW_TAG ?
		       le32toh(cqe->flow_tag) :
		       0;
}

static uint64_t ruet_read_completion_ts(struct ibv_cq_ex *cq)
{
	return le64toh(ruet_current(cq)->timestamp);
}

static uint32_t ruet_read_vendor_err(struct ibv_cq_ex *cq)
{
	return ruet_current(cq)->code;
}

/* Ethernet has no LIDs. */
static uint32_t ruet_read_zero32(struct ibv_cq_ex *cq)
{
	return 0;
}

static uint8_t ruet_read_zero8(struct ibv_cq_ex *cq)
{
	return 0;
}

void ruet_cq_init_ex(struct ruet_cq *cq)
{
	struct ibv_cq_ex *ex = &cq->vcq.cq_ex;

	ex->start_poll = ruet_start_poll;
	ex->next_poll = ruet_next_poll;
	ex->end_poll = ruet_end_poll;
	ex->read_opcode = ruet_read_opcode;
	ex->read_vendor_err = ruet_read_vendor_err;
	ex->read_byte_len = ruet_read_byte_len;
	ex->read_imm_data = ruet_read_imm_data;
	ex->read_qp_num = ruet_read_qp_num;
	ex->read_src_qp = ruet_read_src_qp;
	ex->read_wc_flags = ruet_read_wc_flags;
	ex->read_slid = ruet_read_zero32;
	ex->read_sl = ruet_read_sl;
	ex->read_dlid_path_bits = ruet_read_zero8;
	ex->read_cvlan = ruet_read_cvlan;
	ex->read_flow_tag = ruet_read_flow_tag;
	ex->read_completion_ts = ruet_read_completion_ts;
}

int uetdv_wc_read_rss_hash(struct ibv_cq_ex *cq, uint32_t *hash)
{
	const struct ruet_cqe *cqe;

	if (!ruet_is_ours(cq->context))
		return EOPNOTSUPP;

	cqe = ruet_current(cq);
	if (!(le16toh(cqe->flags) & (RUET_CQE_HASH_L3 | RUET_CQE_HASH_L4)))
		return ENODATA;

	*hash = le32toh(cqe->rss_hash);
	return 0;
}

const struct verbs_context_ops ruet_poll_ops = {
	.poll_cq = ruet_poll_cq,
};
