// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The command queue.
 *
 * A command is normally done when the doorbell write returns, so nothing here
 * uses an interrupt.  Whoever holds the lock collects every finished command,
 * so a caller in atomic context never waits for one that was preempted.
 */
#include <linux/iopoll.h>
#include <linux/module.h>

#include "ruet.h"

#define RUET_CMD_POLL_US 200
#define RUET_CMD_WAIT_PARTS 10
#define RUET_CMD_ATOMIC_TIMEOUT_US USEC_PER_SEC
#define RUET_CMD_ATOMIC_POLL_US 10

#define RUET_CMDQ_BYTES (RUET_CMDQ_ENTRIES * sizeof(struct ruet_command))

static unsigned int command_timeout_ms = 5 * MSEC_PER_SEC;
module_param(command_timeout_ms, uint, 0644);
MODULE_PARM_DESC(command_timeout_ms,
		 "Time after which a command resets the card (default 5000)");

struct ruet_waiter {
	const struct ruet_request *req;
	bool submitted;
	bool done;
	int err;
};

#define RUET_COMMAND(command, ...) \
	[RUET_CMD_##command] = { #command, __VA_ARGS__ }

static const struct {
	const char *name;
	u8 kind; /* of the object that it creates */
} ruet_commands[] = {
	RUET_COMMAND(QUERY_DEVICE),
	RUET_COMMAND(QUERY_USAGE),
	RUET_COMMAND(QUERY_PORT),
	RUET_COMMAND(SET_PORT),
	RUET_COMMAND(QUERY_STATS),
	RUET_COMMAND(DESTROY),
	RUET_COMMAND(RESIZE),
	RUET_COMMAND(CREATE_CONTEXT, RUET_KIND_CONTEXT),
	RUET_COMMAND(CREATE_EQ, RUET_KIND_EQ),
	RUET_COMMAND(CREATE_GID, RUET_KIND_GID),
	RUET_COMMAND(CREATE_PD, RUET_KIND_PD),
	RUET_COMMAND(CREATE_MR, RUET_KIND_MR),
	RUET_COMMAND(CREATE_CQ, RUET_KIND_CQ),
	RUET_COMMAND(CREATE_AH, RUET_KIND_AH),
	RUET_COMMAND(CREATE_STAT_SET, RUET_KIND_STAT_SET),
	RUET_COMMAND(MODIFY_CQ),
	RUET_COMMAND(MODIFY_MR),
	RUET_COMMAND(CREATE_MW, RUET_KIND_MW),
	RUET_COMMAND(CREATE_QP, RUET_KIND_QP),
	RUET_COMMAND(MODIFY_QP),
	RUET_COMMAND(QUERY_QP),
	RUET_COMMAND(BIND_STAT_SET),
	RUET_COMMAND(CREATE_SRQ, RUET_KIND_SRQ),
	RUET_COMMAND(MODIFY_SRQ),
	RUET_COMMAND(QUERY_SRQ),
	RUET_COMMAND(CREATE_XRCD, RUET_KIND_XRCD),
	RUET_COMMAND(ATTACH_GROUP),
	RUET_COMMAND(DETACH_GROUP),
	RUET_COMMAND(CREATE_WQ, RUET_KIND_WQ),
	RUET_COMMAND(MODIFY_WQ),
	RUET_COMMAND(QUERY_WQ),
	RUET_COMMAND(CREATE_RSS_TABLE, RUET_KIND_RSS_TABLE),
	RUET_COMMAND(CREATE_RSS_QP, RUET_KIND_QP),
	RUET_COMMAND(CREATE_FLOW, RUET_KIND_FLOW),
	RUET_COMMAND(CREATE_COUNTERS, RUET_KIND_COUNTERS),
	RUET_COMMAND(QUERY_COUNTERS),
	RUET_COMMAND(CREATE_JOB, RUET_KIND_JOB),
	RUET_COMMAND(SET_JOB_ADDRESS),
	RUET_COMMAND(CLEAR_JOB_ADDRESS),
	RUET_COMMAND(QUERY_JOB_ADDRESS),
	RUET_COMMAND(CREATE_JOB_KEY, RUET_KIND_JOB_KEY),
	RUET_COMMAND(CREATE_UET_AH, RUET_KIND_AH),
	RUET_COMMAND(CREATE_RU_QP, RUET_KIND_QP),
	RUET_COMMAND(CREATE_UET_MR, RUET_KIND_MR),
	RUET_COMMAND(ATTACH_MR),
	RUET_COMMAND(DETACH_MR),
	RUET_COMMAND(QUERY_UET),
};

/* Logs that the device refused a command, and returns the errno for @status. */
static int ruet_refused(struct ruet_dev *dev, u16 opcode, u8 status)
{
	static const struct {
		int err;
		const char *reason;
	} statuses[] = {
		[RUET_ERR_UNSUPPORTED] = { -EOPNOTSUPP, "not supported" },
		[RUET_ERR_INVALID] = { -EINVAL, "a value is invalid" },
		[RUET_ERR_HANDLE] = { -EINVAL, "no such object" },
		[RUET_ERR_BUSY] = { -EBUSY, "the object is in use" },
		[RUET_ERR_NO_RESOURCES] = { -ENOMEM, "a limit is reached" },
		[RUET_ERR_STATE] = { -EINVAL, "not allowed in this state" },
		[RUET_ERR_DENIED] = { -EPERM, "not permitted" },
		[RUET_ERR_DMA] = { -EIO, "DMA failed" },
		[RUET_ERR_EXISTS] = { -EEXIST, "the id or key is taken" },
	};
	bool known = status < ARRAY_SIZE(statuses);

	dev_dbg(&dev->pdev->dev, "the device refused %s with status %u: %s\n",
		ruet_commands[opcode].name, status,
		known ? statuses[status].reason : "unknown");
	return known ? statuses[status].err : -EIO;
}

static enum ruet_device_state ruet_control(struct ruet_dev *dev,
					   enum ruet_control control)
{
	writel(control, dev->registers + RUET_REG_CONTROL);
	return readl(dev->registers + RUET_REG_STATUS);
}

static void ruet_collect(struct ruet_dev *dev)
{
	struct ruet_cmdq *cmdq = &dev->cmdq;

	for (; cmdq->consumer != cmdq->producer; cmdq->consumer++) {
		u32 slot = cmdq->consumer % RUET_CMDQ_ENTRIES;
		struct ruet_waiter *waiter = cmdq->waiters[slot];
		struct ruet_command *cmd = &cmdq->slots[slot];
		u8 status;

		if (!ruet_load_acquire(&cmd->done))
			break;

		status = READ_ONCE(cmd->status);
		if (status != RUET_OK)
			waiter->err = ruet_refused(dev, waiter->req->opcode,
						   status);
		else if (waiter->req->out)
			memcpy(waiter->req->out, cmd->body,
			       waiter->req->out_size);
		waiter->done = true;
	}
}

static void ruet_submit(struct ruet_dev *dev, struct ruet_waiter *waiter)
{
	const struct ruet_request *req = waiter->req;
	struct ruet_cmdq *cmdq = &dev->cmdq;
	u32 slot = cmdq->producer++ % RUET_CMDQ_ENTRIES;
	struct ruet_command *cmd = &cmdq->slots[slot];

	memset(cmd, 0, sizeof(*cmd));
	cmd->opcode = cpu_to_le16(req->opcode);
	cmd->context = cpu_to_le32(req->context);
	if (req->no_reserve && dev->limits.features & RUET_FEATURE_RESERVE)
		cmd->flags = cpu_to_le16(RUET_CMD_NO_RESERVE);
	if (req->in)
		memcpy(cmd->body, req->in, req->in_size);

	cmdq->waiters[slot] = waiter;
	waiter->submitted = true;
	writel(cmdq->producer, dev->registers + RUET_REG_CMDQ_PRODUCER);
}

/* Submits the command if there is room.  Returns true once it has a result. */
static bool ruet_poll_command(struct ruet_dev *dev, struct ruet_waiter *waiter)
{
	struct ruet_cmdq *cmdq = &dev->cmdq;

	guard(spinlock_irqsave)(&cmdq->lock);

	if (waiter->done)
		return true;
	if (cmdq->stopped) {
		dev_dbg(&dev->pdev->dev, "the device is stopped, so %s fails\n",
			ruet_commands[waiter->req->opcode].name);
		waiter->err = -EIO;
		return true;
	}

	if (!waiter->submitted &&
	    cmdq->producer - cmdq->consumer < RUET_CMDQ_ENTRIES)
		ruet_submit(dev, waiter);
	ruet_collect(dev);
	return waiter->done;
}

/* Returns false, and starts a recovery, unless the device is running. */
bool ruet_check_status(struct ruet_dev *dev)
{
	u32 status = readl(dev->registers + RUET_REG_STATUS);

	if (status == RUET_DEVICE_FAILED)
		ruet_fail(dev, "fatal error");
	else if (status != RUET_DEVICE_RUNNING)
		ruet_fail(dev, "unexpected status %#x", status);
	return status == RUET_DEVICE_RUNNING;
}

static bool ruet_still_pending(struct ruet_dev *dev, struct ruet_waiter *waiter)
{
	return !ruet_poll_command(dev, waiter) && ruet_check_status(dev);
}

/*
 * The clock jumps if the host does not run this VM for a while, and then the
 * device has not run either.  So wait in parts: a jump ends only one of them.
 */
static void ruet_wait_sleeping(struct ruet_dev *dev, struct ruet_waiter *waiter,
			       u64 timeout_us)
{
	u64 part_us = div_u64(timeout_us, RUET_CMD_WAIT_PARTS);
	bool pending = true;
	int part;

	for (part = 0; pending && part < RUET_CMD_WAIT_PARTS; part++)
		read_poll_timeout(ruet_still_pending, pending, !pending,
				  RUET_CMD_POLL_US, part_us, false, dev,
				  waiter);
}

int ruet_execute(struct ruet_dev *dev, const struct ruet_request *req)
{
	u64 timeout_us = (u64)(READ_ONCE(command_timeout_ms) ?: 1) *
			 USEC_PER_MSEC;
	struct ruet_waiter waiter = { .req = req };
	bool pending;

	might_sleep_if(!req->atomic);
	if (ruet_poll_command(dev, &waiter))
		return waiter.err;

	if (req->atomic)
		read_poll_timeout_atomic(ruet_still_pending, pending, !pending,
					 RUET_CMD_ATOMIC_POLL_US,
					 min_t(u64, timeout_us,
					       RUET_CMD_ATOMIC_TIMEOUT_US),
					 false, dev, &waiter);
	else
		ruet_wait_sleeping(dev, &waiter, timeout_us);

	while (!ruet_poll_command(dev, &waiter))
		ruet_fail(dev, "command %#x got no answer", req->opcode);
	return waiter.err;
}

/* Runs a command, and may sleep. */
int ruet_run(struct ruet_dev *dev, u32 context, enum ruet_opcode opcode,
	     const void *in, size_t in_size, void *out, size_t out_size)
{
	struct ruet_request req = {
		.opcode = opcode,
		.context = context,
		.in = in,
		.in_size = in_size,
		.out = out,
		.out_size = out_size,
	};

	return ruet_execute(dev, &req);
}

int __ruet_create(struct ruet_dev *dev, struct ruet_object *obj, u32 context,
		  enum ruet_opcode opcode, const void *in, size_t size,
		  bool atomic)
{
	struct ruet_resp_create resp;
	struct ruet_request req = {
		.opcode = opcode,
		.context = context,
		.in = in,
		.in_size = size,
		.out = &resp,
		.out_size = sizeof(resp),
		.atomic = atomic,
		.no_reserve = obj->no_reserve,
	};
	int err;

	err = ruet_execute(dev, &req);
	if (err)
		return err;

	*obj = (struct ruet_object){
		.context = context,
		.handle = le32_to_cpu(resp.handle),
		.number = le32_to_cpu(resp.number),
		.kind = ruet_commands[opcode].kind,
		.no_reserve = req.no_reserve,
	};
	return 0;
}

static int ruet_on_object(struct ruet_dev *dev, const struct ruet_object *obj,
			  struct ruet_request req)
{
	struct ruet_cmd_object cmd = {
		.handle = cpu_to_le32(obj->handle),
		.kind = cpu_to_le32(obj->kind),
	};

	req.context = obj->context;
	req.in = &cmd;
	req.in_size = sizeof(cmd);
	return ruet_execute(dev, &req);
}

/*
 * Cannot fail: afterwards the device does not touch the object's memory, and
 * its events have stopped.  Does nothing to an object that was never created.
 */
void __ruet_destroy(struct ruet_dev *dev, struct ruet_object *obj, bool atomic)
{
	struct ruet_request req = { .opcode = RUET_CMD_DESTROY,
				    .atomic = atomic };

	if (!obj->handle)
		return;

	if (obj->notify)
		ruet_unlisten(dev, obj);
	/* ib_core's use counts rule out every refusal by a healthy device. */
	if (ruet_on_object(dev, obj, req))
		ruet_fail(dev, "command %#x was refused", req.opcode);
	obj->handle = 0;
}

/*
 * For an object that has no events, and may have users that ib_core does not
 * count.  Fails only with -EBUSY, and then leaves the object as it was.
 */
int ruet_try_destroy(struct ruet_dev *dev, struct ruet_object *obj)
{
	struct ruet_request req = { .opcode = RUET_CMD_DESTROY };
	int err = ruet_on_object(dev, obj, req);

	if (err == -EBUSY)
		return err;
	if (err)
		ruet_fail(dev, "command %#x was refused", req.opcode);
	obj->handle = 0;
	return 0;
}

/*
 * Runs a command that must take effect, and that a healthy device never
 * refuses.  If it fails, the device is reset, which stops the object too.
 */
void ruet_modify_or_reset(struct ruet_dev *dev, u32 context,
			  enum ruet_opcode opcode, const void *in, size_t size)
{
	if (ruet_modify(dev, context, opcode, in, size))
		ruet_fail(dev, "command %#x was refused", opcode);
}

/* Set @atomic if the caller holds the spinlock that protects the old ring. */
int ruet_resize(struct ruet_dev *dev, const struct ruet_object *obj,
		const struct ruet_ring_memory *memory, bool atomic)
{
	struct ruet_cmd_resize cmd = {
		.object.handle = cpu_to_le32(obj->handle),
		.object.kind = cpu_to_le32(obj->kind),
		.ring = memory->desc,
	};
	struct ruet_request req = {
		.opcode = RUET_CMD_RESIZE,
		.context = obj->context,
		.in = &cmd,
		.in_size = sizeof(cmd),
		.atomic = atomic,
		.no_reserve = obj->no_reserve,
	};

	return ruet_execute(dev, &req);
}

int ruet_query(struct ruet_dev *dev, const struct ruet_object *obj,
	       enum ruet_opcode opcode, void *out, size_t size)
{
	struct ruet_request req = { .opcode = opcode,
				    .out = out,
				    .out_size = size };

	return ruet_on_object(dev, obj, req);
}

int ruet_query_usage(struct ruet_dev *dev, struct ruet_resp_query_usage *usage)
{
	return ruet_run(dev, RUET_ROOT_CONTEXT, RUET_CMD_QUERY_USAGE, NULL, 0,
			usage, sizeof(*usage));
}

int ruet_query_stats(struct ruet_dev *dev, enum ruet_stats_scope scope,
		     u32 which, u64 values[RUET_STAT_COUNT])
{
	struct ruet_cmd_query_stats cmd = {
		.which = cpu_to_le32(which),
		.count = cpu_to_le16(RUET_STAT_COUNT),
		.scope = scope,
	};
	const size_t size = RUET_STAT_COUNT * sizeof(__le64);
	dma_addr_t dma;
	__le64 *buffer;
	int err;

	buffer = dma_alloc_coherent(&dev->pdev->dev, size, &dma, GFP_KERNEL);
	if (!buffer)
		return -ENOMEM;

	cmd.addr = cpu_to_le64(dma);
	err = ruet_modify(dev, RUET_ROOT_CONTEXT, RUET_CMD_QUERY_STATS, &cmd,
			  sizeof(cmd));
	for (int i = 0; !err && i < RUET_STAT_COUNT; i++)
		values[i] = le64_to_cpu(buffer[i]);

	dma_free_coherent(&dev->pdev->dev, size, buffer, dma);
	return err;
}

int ruet_cmdq_init(struct ruet_dev *dev)
{
	struct ruet_cmdq *cmdq = &dev->cmdq;

	spin_lock_init(&cmdq->lock);
	cmdq->stopped = true;
	cmdq->slots = dmam_alloc_coherent(&dev->pdev->dev, RUET_CMDQ_BYTES,
					  &cmdq->dma, GFP_KERNEL);
	return cmdq->slots ? 0 : -ENOMEM;
}

int ruet_cmdq_start(struct ruet_dev *dev)
{
	struct ruet_cmdq *cmdq = &dev->cmdq;

	/* After a kexec the last kernel's objects are still there. */
	ruet_control(dev, RUET_CONTROL_RESET);
	writel(lower_32_bits(cmdq->dma),
	       dev->registers + RUET_REG_CMDQ_ADDR_LO);
	writel(upper_32_bits(cmdq->dma),
	       dev->registers + RUET_REG_CMDQ_ADDR_HI);
	writel(RUET_CMDQ_ENTRIES, dev->registers + RUET_REG_CMDQ_ENTRIES);
	if (ruet_control(dev, RUET_CONTROL_ENABLE) != RUET_DEVICE_RUNNING) {
		dev_err(&dev->pdev->dev, "the device did not start\n");
		return -EIO;
	}

	guard(spinlock_irqsave)(&cmdq->lock);
	cmdq->producer = 0;
	cmdq->consumer = 0;
	WRITE_ONCE(cmdq->stopped, false);
	return 0;
}

/*
 * Resets the device, after which the memory that it was given is safe to free,
 * and fails the commands that it has not run.  False if it was stopped already.
 */
bool ruet_cmdq_stop(struct ruet_dev *dev)
{
	struct ruet_cmdq *cmdq = &dev->cmdq;

	guard(spinlock_irqsave)(&cmdq->lock);

	if (cmdq->stopped)
		return false;

	ruet_control(dev, RUET_CONTROL_RESET);
	ruet_collect(dev);
	for (; cmdq->consumer != cmdq->producer; cmdq->consumer++) {
		struct ruet_waiter *waiter =
			cmdq->waiters[cmdq->consumer % RUET_CMDQ_ENTRIES];

		waiter->err = -EIO;
		waiter->done = true;
	}

	/* Pairs with ruet_stopped(). */
	smp_store_release(&cmdq->stopped, true);
	ruet_work_queue(&dev->link_work);
	ruet_work_queue(&dev->flush_work);
	return true;
}

/* Stops the device, and first warns of leaked objects that a reset hides. */
void ruet_cmdq_finish(struct ruet_dev *dev)
{
	struct ruet_resp_query_usage usage;

	if (!ruet_query_usage(dev, &usage))
		for (int kind = 0; kind < RUET_KIND_COUNT; kind++)
			dev_WARN_ONCE(&dev->pdev->dev, usage.objects[kind],
				      "objects of kind %d were left\n", kind);
	WARN_ON(!xa_empty(&dev->listeners));
	ruet_cmdq_stop(dev);
}
