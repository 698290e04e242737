/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What differs between Linux 6.1 and later kernels.  The driver uses the later
 * names.  Kbuild sets each HAVE_ macro by what the headers declare, since
 * stable and vendor kernels take such changes whatever their version.
 */
#ifndef RUET_COMPAT_H
#define RUET_COMPAT_H

#include <linux/dma-mapping.h>
#include <linux/ethtool.h>
#include <linux/netdevice.h>
#include <linux/pci.h>
#include <linux/workqueue.h>
#include <rdma/ib_umem.h>
#include <rdma/ib_verbs.h>

#ifdef HAVE_GSO_H
#include <net/gso.h>
#endif

#ifdef HAVE_POOL_HELPERS_H
#include <net/page_pool/helpers.h>
#else
#include <net/page_pool.h>
#endif

/* Workqueues */

#ifndef HAVE_DFL_WQ
#define system_dfl_wq system_unbound_wq
#define system_percpu_wq system_wq
#endif

/**
 * struct ruet_work - work that cannot be queued while it is disabled
 * @dwork: the work
 * @wq: where it runs
 * @lock: makes checking @disabled and queueing one step
 * @disabled: how often it has been disabled and not yet enabled
 *
 * Later kernels keep that count in the work itself.  It starts at 1.
 */
struct ruet_work {
	struct delayed_work dwork;
	struct workqueue_struct *wq;
#ifndef HAVE_DISABLE_WORK
	spinlock_t lock;
	unsigned int disabled;
#endif
};

/* A macro, so that each work has a lockdep class of its own. */
#define RUET_INIT_WORK(work, queue, function)                \
	do {                                                 \
		INIT_DELAYED_WORK(&(work)->dwork, function); \
		(work)->wq = (queue);                        \
		ruet_work_init_disabled(work);               \
	} while (0)

#ifdef HAVE_DISABLE_WORK

static inline void ruet_work_init_disabled(struct ruet_work *work)
{
	disable_delayed_work(&work->dwork);
}

static inline void ruet_work_enable(struct ruet_work *work)
{
	enable_delayed_work(&work->dwork);
}

static inline void ruet_work_disable_sync(struct ruet_work *work)
{
	disable_delayed_work_sync(&work->dwork);
}

static inline void ruet_work_queue(struct ruet_work *work)
{
	queue_delayed_work(work->wq, &work->dwork, 0);
}

static inline void ruet_work_defer(struct ruet_work *work, unsigned long delay)
{
	mod_delayed_work(work->wq, &work->dwork, delay);
}

#else

static inline void ruet_work_init_disabled(struct ruet_work *work)
{
	spin_lock_init(&work->lock);
	work->disabled = 1;
}

static inline void ruet_work_enable(struct ruet_work *work)
{
	guard(spinlock_irqsave)(&work->lock);
	work->disabled--;
}

static inline void ruet_work_disable_sync(struct ruet_work *work)
{
	scoped_guard(spinlock_irqsave, &work->lock)
		work->disabled++;
	cancel_delayed_work_sync(&work->dwork);
}

static inline void ruet_work_queue(struct ruet_work *work)
{
	guard(spinlock_irqsave)(&work->lock);
	if (!work->disabled)
		queue_delayed_work(work->wq, &work->dwork, 0);
}

static inline void ruet_work_defer(struct ruet_work *work, unsigned long delay)
{
	guard(spinlock_irqsave)(&work->lock);
	if (!work->disabled)
		mod_delayed_work(work->wq, &work->dwork, delay);
}

#endif

/* PCI */

#ifndef HAVE_IRQ_INTX
#define PCI_IRQ_INTX PCI_IRQ_LEGACY
#endif

#ifndef HAVE_PCIM_REGION
/* On these kernels, pcim_enable_device() makes every request a managed one. */
#define pcim_request_region pci_request_region
#define pcim_iomap_region ruet_pcim_iomap_region

static inline void __iomem *ruet_pcim_iomap_region(struct pci_dev *pdev,
						   int bar, const char *name)
{
	int err = pcim_iomap_regions(pdev, BIT(bar), name);

	return err ? IOMEM_ERR_PTR(err) : pcim_iomap_table(pdev)[bar];
}
#endif

/* Networking */

#ifdef HAVE_TXQ_COMPLETED_WAKE
#include <net/netdev_queues.h>
#else
static inline void ruet_txq_stop(struct netdev_queue *txq)
{
	netif_tx_stop_queue(txq);
	smp_mb(); /* pairs with netif_txq_completed_wake() */
}

static inline bool ruet_txq_start_if(struct netdev_queue *txq, bool has_room)
{
	if (has_room)
		netif_tx_start_queue(txq);
	return has_room;
}

/*
 * Each side changes its state and then reads the other's, with a barrier in
 * between, so a queue cannot stay stopped while it has room.  @room is
 * evaluated again after the barrier.  Some kernels have only the first of these
 * macros, and it is not used there, so that the two always match.
 */
#define netif_txq_maybe_stop(txq, room, stop_below, start_at)           \
	({                                                              \
		(room) >= (stop_below) ||                               \
			(ruet_txq_stop(txq),                            \
			 ruet_txq_start_if(txq, (room) >= (start_at))); \
	})

#define netif_txq_completed_wake(txq, packets, bytes, room, start_at)    \
	do {                                                             \
		netdev_tx_completed_queue(txq, packets, bytes);          \
		smp_mb(); /* pairs with ruet_txq_stop() */               \
		if (netif_tx_queue_stopped(txq) && (room) >= (start_at)) \
			netif_tx_wake_queue(txq);                        \
	} while (0)
#endif

/* A pool that knows its NAPI recycles faster, and its netdev is for reports. */
static inline void ruet_pool_set_owner(struct page_pool_params *params,
				       struct napi_struct *napi,
				       struct net_device *netdev)
{
#ifdef HAVE_POOL_NAPI
	params->napi = napi;
#endif
#ifdef HAVE_POOL_NETDEV
	params->netdev = netdev;
#endif
}

#ifndef HAVE_POOL_SYNC_FOR_CPU
static inline void page_pool_dma_sync_for_cpu(struct page_pool *pool,
					      struct page *page, u32 offset,
					      u32 size)
{
	dma_sync_single_range_for_cpu(pool->p.dev, page_pool_get_dma_addr(page),
				      pool->p.offset + offset, size,
				      pool->p.dma_dir);
}
#endif

#ifndef HAVE_ETHTOOL_PUTS
#define ethtool_puts(data, string) \
	ethtool_sprintf(data, "%.*s", ETH_GSTRING_LEN, string)
#endif

/* ethtool.c has these two.  RUET_RXFH_OP() fits each to struct ethtool_ops. */
struct ethtool_rxfh_param;
int ruet_get_rxfh(struct net_device *netdev, struct ethtool_rxfh_param *rxfh);
int ruet_set_rxfh(struct net_device *netdev, struct ethtool_rxfh_param *rxfh,
		  struct netlink_ext_ack *extack);

#ifdef HAVE_RXFH_PARAM
#define RUET_RXFH_OP(op) op
#else
#define RUET_RXFH_OP(op) op##_by_parts

struct ethtool_rxfh_param {
	u8 hfunc;
	u32 *indir;
	u8 *key;
};

static inline int ruet_get_rxfh_by_parts(struct net_device *netdev, u32 *indir,
					 u8 *key, u8 *hfunc)
{
	struct ethtool_rxfh_param rxfh = { .indir = indir, .key = key };
	int err = ruet_get_rxfh(netdev, &rxfh);

	if (hfunc)
		*hfunc = rxfh.hfunc;
	return err;
}

static inline int ruet_set_rxfh_by_parts(struct net_device *netdev,
					 const u32 *indir, const u8 *key,
					 const u8 hfunc)
{
	struct ethtool_rxfh_param rxfh = { hfunc, (u32 *)indir, (u8 *)key };

	return ruet_set_rxfh(netdev, &rxfh, NULL);
}
#endif

/* Verbs */

/* Programs post an atomic write without the kernel's help. */
#ifndef HAVE_ATOMIC_WRITE
#define IB_DEVICE_ATOMIC_WRITE BIT_ULL(40)
#endif

/* These kernels refuse the access flags, so no flush can be offered. */
#ifndef HAVE_FLUSH
#define IB_ACCESS_FLUSH_GLOBAL 0
#define IB_ACCESS_FLUSH_PERSISTENT 0
#define IB_DEVICE_FLUSH_GLOBAL 0
#endif

#ifndef HAVE_QP_REGISTERED_HANDLER
#define registered_event_handler event_handler
#endif

/* What create_cq() is told of a process.  It is NULL for the kernel's CQs. */
#ifdef HAVE_CQ_BUNDLE
#define RUET_CQ_CALLER struct uverbs_attr_bundle
#define ruet_cq_udata(caller) ((caller) ? &(caller)->driver_udata : NULL)
#else
#define RUET_CQ_CALLER struct ib_udata
#define ruet_cq_udata(caller) (caller)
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
