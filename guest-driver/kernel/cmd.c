// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The command queue.
 *
 * A command is normally done when the doorbell write returns, so nothing here
 * uses an interrupt.  Whoever holds the lock collects every finished command,
 * so a caller in atomic context never waits for one that was preempted.
 */
#include <linux/iopoll.h>

#include "ruet.h"

#define RUET_CMD_TIMEOUT_US (5 * USEC_PER_SEC)
#define RUET_CMD_POLL_US 200
#define RUET_CMD_ATOMIC_TIMEOUT_US USEC_PER_SEC
#define RUET_CMD_ATOMIC_POLL_US 10

#define RUET_CMDQ_BYTES (RUET_CMDQ_ENTRIES * sizeof(struct ruet_command))

struct ruet_waiter {
	const struct ruet_request *req;
	bool submitted;
	bool done;
	int err;
};

static int ruet_status_to_errno(u8 status)
{
	switch (status) {
	case RUET_OK:
		return 0;
	case RUET_ERR_UNSUPPORTED:
		return -EOPNOTSUPP;
	case RUET_ERR_INVALID:
	case RUET_ERR_HANDLE:
	case RUET_ERR_STATE:
		return -EINVAL;
	case RUET_ERR_BUSY:
		return -EBUSY;
	case RUET_ERR_NO_RESOURCES:
		return -ENOMEM;
	case RUET_ERR_DENIED:
		return -EPERM;
	case RUET_ERR_EXISTS:
		return -EEXIST;
	default:
		return -EIO;
	}
}

static enum ruet_device_state ruet_control(struct ruet_dev *dev,
					   enum ruet_control control)
{
	writel(control, dev->registers + RUET_REG_CONTROL);
	return readl(dev->registers + RUET_REG_STATUS);
}

/* Only a reset guarantees that memory the device was given is safe to free. */
static void ruet_give_up(struct ruet_dev *dev, const char *reason, u16 opcode)
{
	guard(spinlock_irqsave)(&dev->cmdq.lock);

	if (dev->cmdq.dead)
		return;

	dev_err(&dev->pdev->dev, "command %#x %s; stopping the device\n",
		opcode, reason);
	ruet_control(dev, RUET_CONTROL_RESET);
	dev->cmdq.dead = true;
	schedule_work(&dev->link_work);
	schedule_work(&dev->fatal_work);
}

static void ruet_collect(struct ruet_cmdq *cmdq)
{
	for (; cmdq->consumer != cmdq->producer; cmdq->consumer++) {
		u32 slot = cmdq->consumer % RUET_CMDQ_ENTRIES;
		struct ruet_waiter *waiter = cmdq->waiters[slot];
		struct ruet_command *cmd = &cmdq->slots[slot];

		if (!ruet_load_acquire(&cmd->done))
			break;

		waiter->err = ruet_status_to_errno(cmd->status);
		if (!waiter->err && waiter->req->out)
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
	if (req->in)
		memcpy(cmd->body, req->in, req->in_size);

	cmdq->waiters[slot] = waiter;
	waiter->submitted = true;
	writel(cmdq->producer, dev->registers + RUET_REG_CMDQ_PRODUCER);
}

/* Moves a command on as far as it can go; true once it has its result. */
static bool ruet_advance(struct ruet_dev *dev, struct ruet_waiter *waiter)
{
	struct ruet_cmdq *cmdq = &dev->cmdq;

	guard(spinlock_irqsave)(&cmdq->lock);

	if (cmdq->dead) {
		if (!waiter->done)
			waiter->err = -EIO;
		return true;
	}

	if (!waiter->submitted &&
	    cmdq->producer - cmdq->consumer < RUET_CMDQ_ENTRIES)
		ruet_submit(dev, waiter);
	ruet_collect(cmdq);
	return waiter->done;
}

static bool ruet_worth_waiting(struct ruet_dev *dev, struct ruet_waiter *waiter)
{
	return !ruet_advance(dev, waiter) &&
	       readl(dev->registers + RUET_REG_STATUS) == RUET_DEVICE_RUNNING;
}

int ruet_execute(struct ruet_dev *dev, const struct ruet_request *req)
{
	struct ruet_waiter waiter = { .req = req };
	bool pending;

	might_sleep_if(!req->atomic);
	if (ruet_advance(dev, &waiter))
		return waiter.err;

	if (req->atomic)
		read_poll_timeout_atomic(ruet_worth_waiting, pending, !pending,
					 RUET_CMD_ATOMIC_POLL_US,
					 RUET_CMD_ATOMIC_TIMEOUT_US, false, dev,
					 &waiter);
	else
		read_poll_timeout(ruet_worth_waiting, pending, !pending,
				  RUET_CMD_POLL_US, RUET_CMD_TIMEOUT_US, false,
				  dev, &waiter);

	while (!ruet_advance(dev, &waiter))
		ruet_give_up(dev, "got no answer", req->opcode);
	return waiter.err;
}

int __ruet_create(struct ruet_dev *dev, struct ruet_object *obj, u32 context,
		  enum ruet_opcode opcode, const void *in, size_t size,
		  bool atomic)
{
	static const u8 kinds[] = {
		[RUET_CMD_CREATE_CONTEXT] = RUET_KIND_CONTEXT,
		[RUET_CMD_CREATE_EQ] = RUET_KIND_EQ,
		[RUET_CMD_CREATE_GID] = RUET_KIND_GID,
		[RUET_CMD_CREATE_PD] = RUET_KIND_PD,
		[RUET_CMD_CREATE_MR] = RUET_KIND_MR,
		[RUET_CMD_CREATE_CQ] = RUET_KIND_CQ,
		[RUET_CMD_CREATE_AH] = RUET_KIND_AH,
		[RUET_CMD_CREATE_STAT_SET] = RUET_KIND_STAT_SET,
		[RUET_CMD_CREATE_MW] = RUET_KIND_MW,
		[RUET_CMD_CREATE_QP] = RUET_KIND_QP,
		[RUET_CMD_CREATE_SRQ] = RUET_KIND_SRQ,
		[RUET_CMD_CREATE_XRCD] = RUET_KIND_XRCD,
		[RUET_CMD_CREATE_JOB] = RUET_KIND_JOB,
		[RUET_CMD_CREATE_JOB_KEY] = RUET_KIND_JOB_KEY,
		[RUET_CMD_CREATE_UET_AH] = RUET_KIND_AH,
		[RUET_CMD_CREATE_RU_QP] = RUET_KIND_QP,
		[RUET_CMD_CREATE_WQ] = RUET_KIND_WQ,
		[RUET_CMD_CREATE_RSS_TABLE] = RUET_KIND_RSS_TABLE,
		[RUET_CMD_CREATE_RSS_QP] = RUET_KIND_QP,
		[RUET_CMD_CREATE_FLOW] = RUET_KIND_FLOW,
		[RUET_CMD_CREATE_COUNTERS] = RUET_KIND_COUNTERS,
	};
	struct ruet_resp_create resp;
	struct ruet_request req = {
		.opcode = opcode,
		.context = context,
		.in = in,
		.in_size = size,
		.out = &resp,
		.out_size = sizeof(resp),
		.atomic = atomic,
	};
	int err;

	err = ruet_execute(dev, &req);
	if (err)
		return err;

	*obj = (struct ruet_object){
		.context = context,
		.handle = le32_to_cpu(resp.handle),
		.number = le32_to_cpu(resp.number),
		.kind = kinds[opcode],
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
		ruet_give_up(dev, "was refused", req.opcode);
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
		ruet_give_up(dev, "was refused", req.opcode);
	obj->handle = 0;
	return 0;
}

/* Does not sleep, as the caller's lock keeps others off the old ring. */
int ruet_resize(struct ruet_dev *dev, const struct ruet_object *obj,
		const struct ruet_ring_memory *memory)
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
		.atomic = true,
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

int ruet_cmdq_start(struct ruet_dev *dev)
{
	struct ruet_cmdq *cmdq = &dev->cmdq;

	spin_lock_init(&cmdq->lock);
	cmdq->slots = dma_alloc_coherent(&dev->pdev->dev, RUET_CMDQ_BYTES,
					 &cmdq->dma, GFP_KERNEL);
	if (!cmdq->slots)
		return -ENOMEM;

	/* After a kexec the last kernel's objects are still there. */
	ruet_control(dev, RUET_CONTROL_RESET);
	writel(lower_32_bits(cmdq->dma),
	       dev->registers + RUET_REG_CMDQ_ADDR_LO);
	writel(upper_32_bits(cmdq->dma),
	       dev->registers + RUET_REG_CMDQ_ADDR_HI);
	writel(RUET_CMDQ_ENTRIES, dev->registers + RUET_REG_CMDQ_ENTRIES);
	if (ruet_control(dev, RUET_CONTROL_ENABLE) != RUET_DEVICE_RUNNING) {
		ruet_cmdq_stop(dev);
		return dev_err_probe(&dev->pdev->dev, -EIO,
				     "the device did not start\n");
	}
	return 0;
}

void ruet_cmdq_stop(struct ruet_dev *dev)
{
	ruet_control(dev, RUET_CONTROL_RESET);
	dma_free_coherent(&dev->pdev->dev, RUET_CMDQ_BYTES, dev->cmdq.slots,
			  dev->cmdq.dma);
}
