// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* The fields that only the completions of RU QPs have. */
#include "uet.h"

/* The current completion if it has @flag, or else one that is all zero. */
static const struct ruet_cqe *ruet_cqe_with(struct ibv_cq_ex *cq, uint16_t flag)
{
	static const struct ruet_cqe none;
	const struct ruet_cqe *cqe;

	if (unlikely(!ruet_is_ours(cq->context)))
		return &none;

	cqe = &to_ruet_cq(ibv_cq_ex_to_cq(cq))->current;
	return le16toh(cqe->flags) & flag ? cqe : &none;
}

__be64 uetdv_wc_read_imm64_data(struct ibv_cq_ex *cq)
{
	__be64 imm;

	memcpy(&imm, ruet_cqe_with(cq, RUET_CQE_IMM64)->imm64, sizeof(imm));
	return imm;
}

uint32_t uetdv_wc_read_job_id(struct ibv_cq_ex *cq)
{
	return le32toh(ruet_cqe_with(cq, RUET_CQE_JOB)->job_id);
}

uint32_t uetdv_wc_read_src_id(struct ibv_cq_ex *cq)
{
	return le32toh(ruet_cqe_with(cq, RUET_CQE_JOB)->src_id);
}

int uetdv_wc_read_tag(struct ibv_cq_ex *cq, uint64_t *tag)
{
	const struct ruet_cqe *cqe = ruet_cqe_with(cq, RUET_CQE_TAG);
	__le64 given;

	if (!cqe->flags)
		return ENODATA;

	memcpy(&given, cqe->tag, sizeof(given));
	*tag = le64toh(given);
	return 0;
}

uint32_t uetdv_wc_read_offer(struct ibv_cq_ex *cq)
{
	return le32toh(ruet_cqe_with(cq, RUET_CQE_NO_REQUEST)->id);
}
