/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What differs between Linux 6.12 and later kernels.  The driver uses the later
 * names.  Kbuild sets each HAVE_ macro by what the headers declare, since
 * stable and vendor kernels take such changes whatever their version.
 */
#ifndef RUET_COMPAT_H
#define RUET_COMPAT_H

#include <linux/workqueue.h>
#include <rdma/ib_umem.h>
#include <rdma/ib_verbs.h>

#ifndef HAVE_DFL_WQ
#define system_dfl_wq system_unbound_wq
#define system_percpu_wq system_wq
#endif

#ifndef HAVE_UMEM_GET_VA
#define ib_umem_get_va ib_umem_get
#endif

#ifdef HAVE_RESIZE_USER_CQ
#define RUET_CQE_TYPE unsigned int
#else
#define RUET_CQE_TYPE int
#define resize_user_cq resize_cq
#endif

/* reg_user_mr() gets a DMA handle, which is NULL as we allocate none. */
#ifdef HAVE_DMAH
#define RUET_DMAH_AND(param) struct ib_dmah *dmah, param
#else
#define RUET_DMAH_AND(param) param
#endif

/* A counter's operations get a port, which the QP already tells. */
#ifdef HAVE_COUNTER_PORT
#define RUET_AND_PORT(param) param, u32 port
#else
#define RUET_AND_PORT(param) param
#endif

#endif
