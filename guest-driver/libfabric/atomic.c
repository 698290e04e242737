// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* The calls of fi_atomic(3). */
#include "ep.h"

/* The smallest payload that a fabric can have */
#define UET_MAX_ATOMIC_BYTES 1024
#define UET_MAX_ELEMENT 16

/* A bit for each group of types */
#define UET_INTEGER 1
#define UET_REAL 2
#define UET_COMPLEX 4
#define UET_ORDERED (UET_INTEGER | UET_REAL)
#define UET_ANY (UET_ORDERED | UET_COMPLEX)

static const struct {
	enum uetdv_atomic_type type;
	uint8_t size;
	uint8_t group;
} uet_types[] = {
	[FI_INT8] = { UETDV_TYPE_INT8, 1, UET_INTEGER },
	[FI_UINT8] = { UETDV_TYPE_UINT8, 1, UET_INTEGER },
	[FI_INT16] = { UETDV_TYPE_INT16, 2, UET_INTEGER },
	[FI_UINT16] = { UETDV_TYPE_UINT16, 2, UET_INTEGER },
	[FI_INT32] = { UETDV_TYPE_INT32, 4, UET_INTEGER },
	[FI_UINT32] = { UETDV_TYPE_UINT32, 4, UET_INTEGER },
	[FI_INT64] = { UETDV_TYPE_INT64, 8, UET_INTEGER },
	[FI_UINT64] = { UETDV_TYPE_UINT64, 8, UET_INTEGER },
	[FI_INT128] = { UETDV_TYPE_INT128, 16, UET_INTEGER },
	[FI_UINT128] = { UETDV_TYPE_UINT128, 16, UET_INTEGER },
	[FI_FLOAT] = { UETDV_TYPE_FLOAT, 4, UET_REAL },
	[FI_DOUBLE] = { UETDV_TYPE_DOUBLE, 8, UET_REAL },
	[FI_FLOAT_COMPLEX] = { UETDV_TYPE_FLOAT_COMPLEX, 8, UET_COMPLEX },
	[FI_DOUBLE_COMPLEX] = { UETDV_TYPE_DOUBLE_COMPLEX, 16, UET_COMPLEX },
};

static const struct {
	enum uetdv_atomic_op op;
	uint8_t groups;
} uet_operations[] = {
	[FI_MIN] = { UETDV_ATOMIC_MIN, UET_ORDERED },
	[FI_MAX] = { UETDV_ATOMIC_MAX, UET_ORDERED },
	[FI_SUM] = { UETDV_ATOMIC_SUM, UET_ANY },
	[FI_PROD] = { UETDV_ATOMIC_PROD, UET_ANY },
	[FI_LOR] = { UETDV_ATOMIC_LOR, UET_ANY },
	[FI_LAND] = { UETDV_ATOMIC_LAND, UET_ANY },
	[FI_BOR] = { UETDV_ATOMIC_BOR, UET_INTEGER },
	[FI_BAND] = { UETDV_ATOMIC_BAND, UET_INTEGER },
	[FI_LXOR] = { UETDV_ATOMIC_LXOR, UET_ANY },
	[FI_BXOR] = { UETDV_ATOMIC_BXOR, UET_INTEGER },
	[FI_ATOMIC_READ] = { UETDV_ATOMIC_READ, UET_ANY },
	[FI_ATOMIC_WRITE] = { UETDV_ATOMIC_WRITE, UET_ANY },
	[FI_CSWAP] = { UETDV_ATOMIC_CSWAP, UET_ANY },
	[FI_CSWAP_NE] = { UETDV_ATOMIC_CSWAP_NE, UET_ANY },
	[FI_CSWAP_LE] = { UETDV_ATOMIC_CSWAP_LE, UET_ORDERED },
	[FI_CSWAP_LT] = { UETDV_ATOMIC_CSWAP_LT, UET_ORDERED },
	[FI_CSWAP_GE] = { UETDV_ATOMIC_CSWAP_GE, UET_ORDERED },
	[FI_CSWAP_GT] = { UETDV_ATOMIC_CSWAP_GT, UET_ORDERED },
	[FI_MSWAP] = { UETDV_ATOMIC_MSWAP, UET_INTEGER },
#if FI_VERSION_GE(FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION), \
		  FI_VERSION(2, 1))
	[FI_DIFF] = { UETDV_ATOMIC_DIFF, UET_ANY },
#endif
};

/* @form is 0, FI_FETCH_ATOMIC or FI_COMPARE_ATOMIC. */
static int uet_atomic_valid(enum fi_datatype datatype, enum fi_op op,
			    uint64_t form, size_t *count)
{
	if (datatype >= ARRAY_SIZE(uet_types) ||
	    op >= ARRAY_SIZE(uet_operations) ||
	    !(uet_types[datatype].group & uet_operations[op].groups) ||
	    (uet_operations[op].op >= UETDV_ATOMIC_CSWAP) !=
		    (form == FI_COMPARE_ATOMIC) ||
	    (op == FI_ATOMIC_READ && !form))
		return -FI_EOPNOTSUPP;

	/* UET fetches one element at a time. */
	*count = form ? 1 : UET_MAX_ATOMIC_BYTES / uet_types[datatype].size;
	return 0;
}

int uet_query_atomic(struct fid_domain *domain, enum fi_datatype datatype,
		     enum fi_op op, struct fi_atomic_attr *attr, uint64_t flags)
{
	int err;

	if (flags && flags != FI_FETCH_ATOMIC && flags != FI_COMPARE_ATOMIC)
		return flags & FI_TAGGED ? -FI_EOPNOTSUPP : -FI_EBADFLAGS;

	err = uet_atomic_valid(datatype, op, flags, &attr->count);
	if (!err)
		attr->size = uet_types[datatype].size;
	return err;
}

static int uet_writevalid(struct fid_ep *ep, enum fi_datatype datatype,
			  enum fi_op op, size_t *count)
{
	return uet_atomic_valid(datatype, op, 0, count);
}

static int uet_readwritevalid(struct fid_ep *ep, enum fi_datatype datatype,
			      enum fi_op op, size_t *count)
{
	return uet_atomic_valid(datatype, op, FI_FETCH_ATOMIC, count);
}

static int uet_compwritevalid(struct fid_ep *ep, enum fi_datatype datatype,
			      enum fi_op op, size_t *count)
{
	return uet_atomic_valid(datatype, op, FI_COMPARE_ATOMIC, count);
}

/* Fills in all but the flags, and sets *@count to the most elements allowed. */
static int uet_atomic_request(struct uet_request *request,
			      const struct fi_msg_atomic *msg, uint64_t form,
			      size_t *count)
{
	int err = uet_atomic_valid(msg->datatype, msg->op, form, count);

	if (err)
		return err;
	if (msg->rma_iov_count != 1 || msg->iov_count > UET_IOV_LIMIT)
		return -FI_EINVAL;

	request->context = msg->context;
	request->peer = msg->addr;
	request->data = msg->data;
	request->addr = msg->rma_iov->addr;
	request->key = msg->rma_iov->key;
	request->op = uet_operations[msg->op].op;
	request->type = uet_types[msg->datatype].type;
	return 0;
}

static ssize_t uet_update(struct fid_ep *ep, const struct fi_msg_atomic *msg,
			  uint64_t flags, bool silent)
{
	struct uet_request request = { FI_ATOMIC | FI_WRITE | flags,
				       .silent = silent };
	struct iovec iov[UET_IOV_LIMIT];
	size_t most, total = 0;
	int err = uet_atomic_request(&request, msg, 0, &most);

	if (err)
		return err;

	for (size_t i = 0; i < msg->iov_count; i++) {
		if (msg->msg_iov[i].count > most - total)
			return -FI_EMSGSIZE;
		total += msg->msg_iov[i].count;
		iov[i] = (struct iovec){
			msg->msg_iov[i].addr,
			msg->msg_iov[i].count * uet_types[msg->datatype].size
		};
	}
	return total ? uet_transmit(ep, &request, iov, msg->desc,
				    msg->iov_count) :
		       -FI_EINVAL;
}

/* The element of a vector that has just one, or else NULL. */
static void *uet_only_element(const struct fi_ioc *vector, size_t count)
{
	void *element = NULL;

	for (size_t i = 0; i < count; i++) {
		if (vector[i].count > !element)
			return NULL;
		element = vector[i].count ? vector[i].addr : element;
	}
	return element;
}

/* The device wants room for the result, then the operand, then any @compare. */
static ssize_t uet_fetch(struct fid_ep *ep, const struct fi_msg_atomic *msg,
			 uint64_t form, const uint8_t *compare, void *result,
			 uint64_t flags)
{
	struct uet_request request = { FI_ATOMIC | FI_READ | flags };
	const uint8_t *operand = NULL;
	uint8_t parts[3 * UET_MAX_ELEMENT] = {};
	size_t size, most;
	int err = uet_atomic_request(&request, msg, form, &most);

	if (err)
		return err;
	if (flags & FI_REMOTE_CQ_DATA)
		return -FI_EBADFLAGS;
	if (msg->op != FI_ATOMIC_READ)
		operand = uet_only_element(msg->msg_iov, msg->iov_count);
	if (!result || (!operand && msg->op != FI_ATOMIC_READ) ||
	    (!compare && form == FI_COMPARE_ATOMIC))
		return -FI_EMSGSIZE;

	size = uet_types[msg->datatype].size;
	if (operand)
		memcpy(parts + size, operand, size);
	if (compare)
		memcpy(parts + 2 * size, compare, size);
	/* libfabric's mask has the bits to replace, and UET's those to keep. */
	for (size_t i = 0; msg->op == FI_MSWAP && i < size; i++) {
		parts[size + i] &= parts[2 * size + i];
		parts[2 * size + i] ^= UINT8_MAX;
	}
	request.result = (struct iovec){ result, size };
	return uet_transmit_one(ep, &request, parts, (compare ? 3 : 2) * size,
				NULL);
}

static ssize_t uet_atomicmsg(struct fid_ep *ep, const struct fi_msg_atomic *msg,
			     uint64_t flags)
{
	return uet_update(ep, msg, uet_call_flags(flags), false);
}

static ssize_t uet_atomicv(struct fid_ep *ep, const struct fi_ioc *iov,
			   void **desc, size_t count, fi_addr_t peer,
			   uint64_t addr, uint64_t key,
			   enum fi_datatype datatype, enum fi_op op,
			   void *context)
{
	struct fi_rma_ioc target = { .addr = addr, .key = key };
	struct fi_msg_atomic msg = { iov, desc,	    count, peer,   &target,
				     1,	  datatype, op,	   context };

	return uet_update(ep, &msg, uet_tx_flags(ep), false);
}

static ssize_t uet_atomic(struct fid_ep *ep, const void *buf, size_t count,
			  void *desc, fi_addr_t peer, uint64_t addr,
			  uint64_t key, enum fi_datatype datatype,
			  enum fi_op op, void *context)
{
	return uet_atomicv(ep, &(struct fi_ioc){ (void *)buf, count }, &desc, 1,
			   peer, addr, key, datatype, op, context);
}

static ssize_t uet_inject_atomic(struct fid_ep *ep, const void *buf,
				 size_t count, fi_addr_t peer, uint64_t addr,
				 uint64_t key, enum fi_datatype datatype,
				 enum fi_op op)
{
	struct fi_rma_ioc target = { .addr = addr, .key = key };
	struct fi_ioc operands = { (void *)buf, count };
	struct fi_msg_atomic msg = { &operands, NULL, 1,	peer,
				     &target,	1,    datatype, op };

	return uet_update(ep, &msg, FI_INJECT, true);
}

static ssize_t uet_fetchmsg(struct fid_ep *ep, const struct fi_msg_atomic *msg,
			    struct fi_ioc *results, void **result_desc,
			    size_t result_count, uint64_t flags)
{
	return uet_fetch(ep, msg, FI_FETCH_ATOMIC, NULL,
			 uet_only_element(results, result_count),
			 uet_call_flags(flags));
}

static ssize_t uet_fetchv(struct fid_ep *ep, const struct fi_ioc *iov,
			  void **desc, size_t count, struct fi_ioc *results,
			  void **result_desc, size_t result_count,
			  fi_addr_t peer, uint64_t addr, uint64_t key,
			  enum fi_datatype datatype, enum fi_op op,
			  void *context)
{
	struct fi_rma_ioc target = { .addr = addr, .key = key };
	struct fi_msg_atomic msg = { iov, desc,	    count, peer,   &target,
				     1,	  datatype, op,	   context };

	return uet_fetchmsg(ep, &msg, results, result_desc, result_count,
			    uet_tx_flags(ep));
}

static ssize_t uet_fetch_one(struct fid_ep *ep, const void *buf, size_t count,
			     void *desc, void *result, void *result_desc,
			     fi_addr_t peer, uint64_t addr, uint64_t key,
			     enum fi_datatype datatype, enum fi_op op,
			     void *context)
{
	struct fi_ioc operand = { (void *)buf, count }, old = { result, count };

	return uet_fetchv(ep, &operand, NULL, 1, &old, NULL, 1, peer, addr, key,
			  datatype, op, context);
}

static ssize_t uet_comparemsg(struct fid_ep *ep,
			      const struct fi_msg_atomic *msg,
			      const struct fi_ioc *compares,
			      void **compare_desc, size_t compare_count,
			      struct fi_ioc *results, void **result_desc,
			      size_t result_count, uint64_t flags)
{
	return uet_fetch(ep, msg, FI_COMPARE_ATOMIC,
			 uet_only_element(compares, compare_count),
			 uet_only_element(results, result_count),
			 uet_call_flags(flags));
}

static ssize_t uet_comparev(struct fid_ep *ep, const struct fi_ioc *iov,
			    void **desc, size_t count,
			    const struct fi_ioc *compares, void **compare_desc,
			    size_t compare_count, struct fi_ioc *results,
			    void **result_desc, size_t result_count,
			    fi_addr_t peer, uint64_t addr, uint64_t key,
			    enum fi_datatype datatype, enum fi_op op,
			    void *context)
{
	struct fi_rma_ioc target = { .addr = addr, .key = key };
	struct fi_msg_atomic msg = { iov, desc,	    count, peer,   &target,
				     1,	  datatype, op,	   context };

	return uet_comparemsg(ep, &msg, compares, compare_desc, compare_count,
			      results, result_desc, result_count,
			      uet_tx_flags(ep));
}

static ssize_t uet_compare_one(struct fid_ep *ep, const void *buf, size_t count,
			       void *desc, const void *compare,
			       void *compare_desc, void *result,
			       void *result_desc, fi_addr_t peer, uint64_t addr,
			       uint64_t key, enum fi_datatype datatype,
			       enum fi_op op, void *context)
{
	struct fi_ioc operand = { (void *)buf, count }, old = { result, count };
	struct fi_ioc compared = { (void *)compare, count };

	return uet_comparev(ep, &operand, NULL, 1, &compared, NULL, 1, &old,
			    NULL, 1, peer, addr, key, datatype, op, context);
}

struct fi_ops_atomic uet_atomic_ops = {
	.size = sizeof(struct fi_ops_atomic),
	.write = uet_atomic,
	.writev = uet_atomicv,
	.writemsg = uet_atomicmsg,
	.inject = uet_inject_atomic,
	.readwrite = uet_fetch_one,
	.readwritev = uet_fetchv,
	.readwritemsg = uet_fetchmsg,
	.compwrite = uet_compare_one,
	.compwritev = uet_comparev,
	.compwritemsg = uet_comparemsg,
	.writevalid = uet_writevalid,
	.readwritevalid = uet_readwritevalid,
	.compwritevalid = uet_compwritevalid,
};
