/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/*
 * Direct verbs: what the rdma-uet device offers beyond libibverbs.  See
 * uetdv(7).
 */
#ifndef INFINIBAND_UETDV_H
#define INFINIBAND_UETDV_H

#include <stdbool.h>
#include <stdint.h>

#include <infiniband/verbs.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Whether @device is an rdma-uet device, so that the other calls work on it. */
bool uetdv_is_supported(struct ibv_device *device);

/*
 * Reads the Toeplitz hash of the current completion's frame; call it between
 * ibv_start_poll() and ibv_end_poll().  Returns 0, ENODATA if the frame was
 * not hashed, or EOPNOTSUPP if @cq belongs to another kind of device.
 */
int uetdv_wc_read_rss_hash(struct ibv_cq_ex *cq, uint32_t *hash);

#ifdef __cplusplus
}
#endif

#endif
