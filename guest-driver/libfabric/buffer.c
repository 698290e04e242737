// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* A program's buffers: copying them, and registering them for one operation. */
#include "ep.h"

int uet_buffer_init(struct uet_buffer *buffer, const struct iovec *iov,
		    void **desc, size_t count)
{
	*buffer = (struct uet_buffer){};
	if (count > UET_IOV_LIMIT)
		return -FI_EINVAL;

	for (size_t i = 0; i < count; i++) {
		if (!iov[i].iov_len)
			continue;
		if (__builtin_add_overflow(buffer->length, iov[i].iov_len,
					   &buffer->length))
			return -FI_EMSGSIZE;
		buffer->mrs[buffer->count] = desc ? desc[i] : NULL;
		buffer->iov[buffer->count++] = iov[i];
	}
	return 0;
}

void uet_buffer_gather(const struct uet_buffer *buffer, void *to)
{
	for (size_t i = 0; i < buffer->count; i++)
		to = mempcpy(to, buffer->iov[i].iov_base,
			     buffer->iov[i].iov_len);
}

void uet_buffer_scatter(const struct uet_buffer *buffer, const void *from,
			size_t length)
{
	for (size_t i = 0; i < buffer->count && length; i++) {
		size_t part = MIN(length, buffer->iov[i].iov_len);

		memcpy(buffer->iov[i].iov_base, from, part);
		from = (const char *)from + part;
		length -= part;
	}
}

static bool uet_mr_covers(const struct uet_mr *mr, const struct iovec *iov,
			  bool write)
{
	size_t offset;

	if (!mr || !mr->verbs || (write && !mr->writable))
		return false;

	offset = (uintptr_t)iov->iov_base - (uintptr_t)mr->verbs->addr;
	return offset <= mr->verbs->length &&
	       iov->iov_len <= mr->verbs->length - offset;
}

bool uet_buffer_is_registered(const struct uet_buffer *buffer, bool write)
{
	for (size_t i = 0; i < buffer->count; i++)
		if (!uet_mr_covers(buffer->mrs[i], &buffer->iov[i], write))
			return false;
	return true;
}

int uet_buffer_pin(struct uet_buffer *buffer, struct uet_domain *domain,
		   size_t length, bool write, struct ibv_sge *sges)
{
	size_t i;

	for (i = 0; i < buffer->count && length; i++) {
		struct iovec part = { buffer->iov[i].iov_base,
				      MIN(length, buffer->iov[i].iov_len) };
		const struct uet_mr *mr = buffer->mrs[i];
		uintptr_t addr = (uintptr_t)part.iov_base;

		length -= part.iov_len;
		if (uet_mr_covers(mr, &part, write)) {
			sges[i] = (struct ibv_sge){
				mr->iova + (addr - (uintptr_t)mr->verbs->addr),
				part.iov_len, mr->verbs->lkey
			};
			continue;
		}
		buffer->pinned[i] =
			ibv_reg_mr(domain->pd, part.iov_base, part.iov_len,
				   write ? IBV_ACCESS_LOCAL_WRITE : 0);
		if (!buffer->pinned[i]) {
			int err = errno;

			FI_WARN(&uet_provider, FI_LOG_EP_DATA,
				"cannot register %zu bytes: %s; is ulimit -l too low?\n",
				part.iov_len, strerror(err));
			uet_buffer_unpin(buffer);
			return -err;
		}
		sges[i] = (struct ibv_sge){ addr, part.iov_len,
					    buffer->pinned[i]->lkey };
	}
	return i;
}

void uet_buffer_unpin(struct uet_buffer *buffer)
{
	for (size_t i = 0; i < buffer->count; i++) {
		if (buffer->pinned[i])
			ibv_dereg_mr(buffer->pinned[i]);
		buffer->pinned[i] = NULL;
	}
}
