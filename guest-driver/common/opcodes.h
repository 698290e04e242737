/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* Translating opcodes and QP types between the verbs and the device. */
#ifndef RUET_COMMON_OPCODES_H
#define RUET_COMMON_OPCODES_H

#include "hw/rdma-uet/abi.h"
#include "portable.h"

enum ruet_op_traits {
	RUET_TAKES_IMM = 1 << 0,
	RUET_TAKES_REMOTE = 1 << 1, /* an address and a key */
	RUET_TAKES_INLINE = 1 << 2,
	RUET_TAKES_ATOMIC = 1 << 3, /* an address, a key and operands */
	RUET_TAKES_INVALIDATE = 1 << 4,
	RUET_NO_DATA = 1 << 5,
	RUET_BUILDER_ONLY = 1 << 6, /* only ibv_wr_*() can post it */
};

struct ruet_op {
	uint8_t opcode; /* enum ruet_send_opcode */
	uint8_t qp_types; /* a bit for each enum ruet_qp_type */
	uint8_t traits;
};

#define RUET_ON_XRC (1 << RUET_QPT_XRC_SEND)
#define RUET_ON_RELIABLE (1 << RUET_QPT_RC | RUET_ON_XRC)
#define RUET_ON_CONNECTED (RUET_ON_RELIABLE | 1 << RUET_QPT_UC)
#define RUET_ON_DATAGRAM (1 << RUET_QPT_UD | 1 << RUET_QPT_GSI)
#define RUET_ON_RAW (1 << RUET_QPT_RAW)
#define RUET_ON_RU (1 << RUET_QPT_RU)

/* Describes a verbs opcode.  Returns NULL if the device does not support it. */
static inline const struct ruet_op *ruet_op(uint32_t wr_opcode)
{
	static const struct ruet_op ops[] = {
		[RUET_VERBS(WR_SEND)] = {
			RUET_OP_SEND,
			RUET_ON_CONNECTED | RUET_ON_DATAGRAM | RUET_ON_RAW |
				RUET_ON_RU,
			RUET_TAKES_INLINE,
		},
		[RUET_VERBS(WR_SEND_WITH_IMM)] = {
			RUET_OP_SEND_IMM,
			RUET_ON_CONNECTED | RUET_ON_DATAGRAM | RUET_ON_RU,
			RUET_TAKES_INLINE | RUET_TAKES_IMM,
		},
		[RUET_VERBS(WR_SEND_WITH_INV)] = {
			RUET_OP_SEND_INVALIDATE, RUET_ON_RELIABLE,
			RUET_TAKES_INLINE | RUET_TAKES_INVALIDATE,
		},
		[RUET_VERBS(WR_RDMA_WRITE)] = {
			RUET_OP_WRITE, RUET_ON_CONNECTED | RUET_ON_RU,
			RUET_TAKES_INLINE | RUET_TAKES_REMOTE,
		},
		[RUET_VERBS(WR_RDMA_WRITE_WITH_IMM)] = {
			RUET_OP_WRITE_IMM, RUET_ON_CONNECTED | RUET_ON_RU,
			RUET_TAKES_INLINE | RUET_TAKES_REMOTE | RUET_TAKES_IMM,
		},
		[RUET_VERBS(WR_RDMA_READ)] = {
			RUET_OP_READ, RUET_ON_RELIABLE | RUET_ON_RU,
			RUET_TAKES_REMOTE,
		},
		[RUET_VERBS(WR_ATOMIC_CMP_AND_SWP)] = {
			RUET_OP_COMPARE_SWAP, RUET_ON_RELIABLE | RUET_ON_RU,
			RUET_TAKES_ATOMIC,
		},
		[RUET_VERBS(WR_ATOMIC_FETCH_AND_ADD)] = {
			RUET_OP_FETCH_ADD, RUET_ON_RELIABLE | RUET_ON_RU,
			RUET_TAKES_ATOMIC,
		},
		[RUET_VERBS(WR_LOCAL_INV)] = {
			RUET_OP_LOCAL_INVALIDATE, RUET_ON_CONNECTED,
			RUET_TAKES_INVALIDATE | RUET_NO_DATA,
		},
#ifdef __KERNEL__
		[IB_WR_REG_MR] = {
			RUET_OP_REGISTER_MR, RUET_ON_CONNECTED, RUET_NO_DATA,
		},
#else
		[IBV_WR_BIND_MW] = {
			RUET_OP_BIND_MW, RUET_ON_CONNECTED, RUET_NO_DATA,
		},
		[IBV_WR_ATOMIC_WRITE] = {
			RUET_OP_ATOMIC_WRITE, RUET_ON_RELIABLE,
			RUET_NO_DATA | RUET_BUILDER_ONLY,
		},
		[IBV_WR_FLUSH] = {
			RUET_OP_FLUSH, RUET_ON_RELIABLE,
			RUET_NO_DATA | RUET_BUILDER_ONLY,
		},
#endif
	};

	if (wr_opcode >= sizeof(ops) / sizeof(*ops) || !ops[wr_opcode].qp_types)
		return NULL;
	return &ops[wr_opcode];
}

static inline enum ruet_verbs(wc_opcode) ruet_wc_opcode(uint8_t cqe_opcode)
{
	static const uint8_t opcodes[256] = {
		[RUET_OP_SEND] = RUET_VERBS(WC_SEND),
		[RUET_OP_SEND_IMM] = RUET_VERBS(WC_SEND),
		[RUET_OP_SEND_INVALIDATE] = RUET_VERBS(WC_SEND),
		[RUET_OP_WRITE] = RUET_VERBS(WC_RDMA_WRITE),
		[RUET_OP_WRITE_IMM] = RUET_VERBS(WC_RDMA_WRITE),
		[RUET_OP_READ] = RUET_VERBS(WC_RDMA_READ),
		[RUET_OP_COMPARE_SWAP] = RUET_VERBS(WC_COMP_SWAP),
		[RUET_OP_FETCH_ADD] = RUET_VERBS(WC_FETCH_ADD),
		[RUET_OP_LOCAL_INVALIDATE] = RUET_VERBS(WC_LOCAL_INV),
		[RUET_OP_BIND_MW] = RUET_VERBS(WC_BIND_MW),
#ifdef __KERNEL__
		[RUET_OP_REGISTER_MR] = IB_WC_REG_MR,
#else
		[RUET_OP_ATOMIC_WRITE] = IBV_WC_ATOMIC_WRITE,
		[RUET_OP_FLUSH] = IBV_WC_FLUSH,
		[RUET_OP_ATOMIC] = IBV_WC_RDMA_WRITE,
		[RUET_OP_FETCH_ATOMIC] = IBV_WC_RDMA_READ,
		[RUET_OP_ACCEPT] = IBV_WC_RDMA_READ,
		[RUET_OP_RECV_OFFER] = IBV_WC_DRIVER1,
#endif
		[RUET_OP_RECV] = RUET_VERBS(WC_RECV),
		[RUET_OP_RECV_WRITE_IMM] = RUET_VERBS(WC_RECV_RDMA_WITH_IMM),
	};

	return opcodes[cqe_opcode];
}

/* The hardware type of a verbs QP type that has rings, or -EOPNOTSUPP. */
static inline int ruet_qp_type(enum ruet_verbs(qp_type) type)
{
	switch (type) {
	case RUET_VERBS(QPT_RC):
		return RUET_QPT_RC;
	case RUET_VERBS(QPT_UC):
		return RUET_QPT_UC;
	case RUET_VERBS(QPT_UD):
		return RUET_QPT_UD;
	case RUET_VERBS(QPT_RAW_PACKET):
		return RUET_QPT_RAW;
	case RUET_VERBS_QPT_XRC_SEND:
		return RUET_QPT_XRC_SEND;
	default:
		return -EOPNOTSUPP;
	}
}

#endif
