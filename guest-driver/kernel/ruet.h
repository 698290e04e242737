/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The PCI function: what the netdevs and the verbs are both built on. */
#ifndef RUET_H
#define RUET_H

#include <linux/pci.h>
#include <linux/xarray.h>

#include "common/shared.h"
#include "compat.h"

#define RUET_CMDQ_ENTRIES 32
/* The first vector is for asynchronous events, the rest for completions. */
#define RUET_MAX_EQS RUET_MSIX_VECTORS
#define RUET_DM_PAGES (RUET_DEVICE_MEMORY_SIZE >> PAGE_SHIFT)

/**
 * struct ruet_object - an object in the device
 * @context: the context that owns it
 * @handle: its handle, or 0 if it does not exist
 * @number: its doorbell page, key or number, for the kinds that have one
 * @kind: an enum ruet_kind
 * @no_reserve: set before it is created, keeps it out of the device's reserve
 * @notify: gets its events, with interrupts off; see ruet_listen()
 */
struct ruet_object {
	u32 context;
	u32 handle;
	u32 number;
	u16 kind;
	bool no_reserve;
	void (*notify)(struct ruet_object *obj, enum ruet_event event);
};

/**
 * struct ruet_request - a command for ruet_execute()
 * @opcode: an enum ruet_opcode
 * @context: the context to run it in
 * @in: its input
 * @in_size: the size of @in
 * @out: receives the response, if the command succeeds
 * @out_size: the size of @out
 * @atomic: the caller cannot sleep
 * @no_reserve: it may not use what the device keeps for the netdevs and MADs
 */
struct ruet_request {
	u16 opcode;
	u32 context;
	const void *in;
	size_t in_size;
	void *out;
	size_t out_size;
	bool atomic;
	bool no_reserve;
};

struct ruet_cmdq {
	spinlock_t lock; /* all that follows */
	struct ruet_command *slots;
	dma_addr_t dma;
	struct ruet_waiter *waiters[RUET_CMDQ_ENTRIES];
	u32 producer;
	u32 consumer;
	bool stopped; /* see ruet_stopped() */
};

/* A page list, which the device needs only while it creates an object. */
struct ruet_page_list {
	struct ruet_pages pages;
	struct ruet_page_table *tables;
	size_t num_tables;
	__le64 *directory;
	dma_addr_t directory_dma;
};

/* The memory of a ring: a process's if @umem is set, or else the driver's. */
struct ruet_ring_memory {
	struct ruet_ring_desc desc;
	struct ib_umem *umem;
	struct ruet_page_list list;
	void *cpu;
	dma_addr_t dma;
	size_t size; /* if @cpu is coherent memory */
	size_t mapped; /* pages in @list, if it is from vmalloc() instead */
};

struct ruet_eq {
	struct ruet_dev *dev;
	struct ruet_object obj;
	struct ruet_ring_memory memory;
	spinlock_t lock; /* @ring and the flags; held over event handlers */
	struct ruet_ring ring;
	bool waiting; /* the health poll has seen an undelivered event */
	bool overdue; /* the health poll is delivering events */
	int irq; /* 0 with INTx */
	char name[40];
};

struct ruet_limits {
	u64 features;
	u64 max_mr_size;
	u32 max_message_size;
	u32 max_wqes;
	u32 max_cqes;
	u32 max_objects[RUET_KIND_COUNT];
	u16 max_mtu;
	u16 max_rss_table_size;
	u16 gids_per_port;
	u16 max_groups;
	u16 max_fast_mr_pages;
	u8 ports;
	u8 max_reads;
	u8 max_group_qps;
};

struct ruet_recovery {
	struct ruet_work work;
	unsigned int attempts; /* to restart, since the card last worked well */
	unsigned long last; /* when the latest ended, in jiffies */
	bool paused; /* for the PCI core; under the device lock */
};

struct ruet_dev {
	struct pci_dev *pdev;
	void __iomem *registers;
	void __iomem *doorbells; /* the root context's page */
	struct ruet_cmdq cmdq;
	struct ruet_limits limits;

	void __iomem *memory;
	spinlock_t memory_lock; /* @memory_used */
	DECLARE_BITMAP(memory_used, RUET_DM_PAGES);

	struct ruet_eq eqs[RUET_MAX_EQS];
	unsigned int num_eqs;
	int intx_irq; /* serves all EQs, or is 0 with MSI-X */
	struct delayed_work health_poll;
	struct xarray listeners; /* struct ruet_object, by handle */

	struct net_device
		*netdevs[RUET_MAX_PORTS]; /* by port number less one */
	struct ruet_work link_work;

	/* Each restart registers a new ib_device with the same identity. */
	struct ib_device *ibdev;
	char ib_name[IB_DEVICE_NAME_MAX];
	u64 ib_net_cookie; /* identifies its network namespace */
	__be64 guid;
	struct ruet_work flush_work;

	struct ruet_recovery recovery;
	struct dentry *debugfs;
};

static inline void ruet_doorbell(struct ruet_dev *dev, enum ruet_doorbell which,
				 const struct ruet_object *obj)
{
	writel(obj->handle, dev->doorbells + which);
}

static inline unsigned int ruet_num_comp_vectors(const struct ruet_dev *dev)
{
	return dev->num_eqs - 1;
}

/*
 * Whether the device is in reset: it has no objects, does no DMA and refuses
 * commands.  That lasts until the ib_device has been unregistered.
 */
static inline bool ruet_stopped(struct ruet_dev *dev)
{
	/* Pairs with ruet_cmdq_stop(): the device's last CQE is visible. */
	return smp_load_acquire(&dev->cmdq.stopped);
}

/* recovery.c */
extern const struct pci_error_handlers ruet_error_handlers;
extern const struct dev_pm_ops ruet_pm_ops;
__printf(2, 3) void ruet_fail(struct ruet_dev *dev, const char *format, ...);
void ruet_recovery_init(struct ruet_dev *dev);
void ruet_recovery_enable(struct ruet_dev *dev);
void ruet_recovery_disable(struct ruet_dev *dev);

/* cmd.c */
int ruet_cmdq_init(struct ruet_dev *dev);
int ruet_cmdq_start(struct ruet_dev *dev);
bool ruet_cmdq_stop(struct ruet_dev *dev);
void ruet_cmdq_finish(struct ruet_dev *dev);
bool ruet_check_status(struct ruet_dev *dev);
int ruet_execute(struct ruet_dev *dev, const struct ruet_request *req);
int ruet_run(struct ruet_dev *dev, u32 context, enum ruet_opcode opcode,
	     const void *in, size_t in_size, void *out, size_t out_size);
int __ruet_create(struct ruet_dev *dev, struct ruet_object *obj, u32 context,
		  enum ruet_opcode opcode, const void *in, size_t size,
		  bool atomic);
void __ruet_destroy(struct ruet_dev *dev, struct ruet_object *obj, bool atomic);
int ruet_try_destroy(struct ruet_dev *dev, struct ruet_object *obj);
void ruet_modify_or_reset(struct ruet_dev *dev, u32 context,
			  enum ruet_opcode opcode, const void *in, size_t size);
int ruet_query_usage(struct ruet_dev *dev, struct ruet_resp_query_usage *usage);
int ruet_resize(struct ruet_dev *dev, const struct ruet_object *obj,
		const struct ruet_ring_memory *memory, bool atomic);
int ruet_query(struct ruet_dev *dev, const struct ruet_object *obj,
	       enum ruet_opcode opcode, void *out, size_t size);
int ruet_query_stats(struct ruet_dev *dev, enum ruet_stats_scope scope,
		     u32 which, u64 values[RUET_STAT_COUNT]);

static inline int ruet_create(struct ruet_dev *dev, struct ruet_object *obj,
			      u32 context, enum ruet_opcode opcode,
			      const void *in, size_t size)
{
	return __ruet_create(dev, obj, context, opcode, in, size, false);
}

static inline void ruet_destroy(struct ruet_dev *dev, struct ruet_object *obj)
{
	__ruet_destroy(dev, obj, false);
}

/* Runs a command that has no response, and may sleep. */
static inline int ruet_modify(struct ruet_dev *dev, u32 context,
			      enum ruet_opcode opcode, const void *in,
			      size_t size)
{
	return ruet_run(dev, context, opcode, in, size, NULL, 0);
}

/* eq.c */
void ruet_eqs_init(struct ruet_dev *dev);
int ruet_eqs_create(struct ruet_dev *dev);
void ruet_eqs_destroy(struct ruet_dev *dev);
void ruet_eqs_synchronize(struct ruet_dev *dev);
bool ruet_interrupt_was_lost(struct ruet_dev *dev, unsigned int vector);
int ruet_listen(struct ruet_dev *dev, struct ruet_object *obj,
		void (*notify)(struct ruet_object *obj, enum ruet_event event));
void ruet_unlisten(struct ruet_dev *dev, struct ruet_object *obj);
int ruet_create_hw_cq(struct ruet_dev *dev, struct ruet_object *obj,
		      u32 context, const struct ruet_ring_memory *memory,
		      unsigned int vector, u32 flags,
		      void (*notify)(struct ruet_object *obj,
				     enum ruet_event event));

/* memory.c */
struct ruet_ib_ring;

int ruet_page_list_build(struct ruet_dev *dev, struct ruet_page_list *list,
			 struct ib_umem *umem, unsigned long page_size);
void ruet_page_list_free(struct ruet_dev *dev, struct ruet_page_list *list);
int ruet_ring_alloc(struct ruet_dev *dev, struct ruet_ring_memory *memory,
		    struct ruet_ring *ring, u32 entries, u32 stride);
struct ib_umem *ruet_pin(struct ruet_dev *dev, u64 addr, u64 size, int access);
int ruet_ring_pin(struct ruet_dev *dev, struct ruet_ring_memory *memory,
		  const struct ruet_ib_ring *user, u32 entries, u32 stride);
void ruet_ring_free(struct ruet_dev *dev, struct ruet_ring_memory *memory);

/* debugfs.c */
void ruet_debugfs_init(void);
void ruet_debugfs_exit(void);
void ruet_debugfs_add(struct ruet_dev *dev);
void ruet_debugfs_remove(struct ruet_dev *dev);

/* netdev.c */
int ruet_netdevs_create(struct ruet_dev *dev);
void ruet_netdevs_destroy(struct ruet_dev *dev);
int ruet_netdevs_attach(struct ruet_dev *dev);
void ruet_netdevs_detach(struct ruet_dev *dev);
void ruet_link_work(struct work_struct *work);

/* verbs.c */
int ruet_ib_register(struct ruet_dev *dev);
void ruet_ib_unregister(struct ruet_dev *dev);
void ruet_ib_report_fatal(struct ruet_dev *dev);

/* flush.c */
void ruet_flush_work(struct work_struct *work);

/* pma.c */
int ruet_process_mad(struct ib_device *ibdev, int flags, u32 port,
		     const struct ib_wc *in_wc, const struct ib_grh *in_grh,
		     const struct ib_mad *in, struct ib_mad *out,
		     size_t *out_size, u16 *out_pkey_index);

/* rss.c */
int ruet_create_hw_rss_table(struct ruet_dev *dev, struct ruet_object *obj,
			     u32 context, const u32 *wqs, u32 size);

#endif
