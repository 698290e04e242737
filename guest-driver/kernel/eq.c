// SPDX-License-Identifier: GPL-2.0-or-later
/* Event queues, and the delivery of their events to objects. */
#include <linux/interrupt.h>

#include "ruet.h"

/* The device holds events back while an EQ is full, so any size is safe. */
#define RUET_EQ_ENTRIES 512
#define RUET_ASYNC_EQ 0
/* One for asynchronous events, and one for completions. */
#define RUET_MIN_EQS 2
#define RUET_HEALTH_PERIOD (HZ / 2)

static void ruet_dispatch(struct ruet_dev *dev, const struct ruet_eqe *eqe)
{
	struct ruet_object *obj;

	if (eqe->event == RUET_EVENT_PORT_CHANGE) {
		ruet_work_queue(&dev->link_work);
		return;
	}

	/* An event can outlive its object. */
	obj = xa_load(&dev->listeners, le32_to_cpu(eqe->handle));
	if (obj)
		obj->notify(obj, eqe->event);
}

/* The caller holds the EQ's lock. */
static void ruet_eq_drain(struct ruet_eq *eq)
{
	struct ruet_eqe *eqe;

	if (ruet_stopped(eq->dev))
		return;

	/* The loop is bounded, as the device gets no room until it ends. */
	while ((eqe = ruet_ring_peek(&eq->ring, eq->ring.index))) {
		ruet_dispatch(eq->dev, eqe);
		eq->ring.index++;
	}
	eq->waiting = false;
	if (ruet_ring_publish(&eq->ring))
		ruet_doorbell(eq->dev, RUET_DB_EQ, &eq->obj);
}

static irqreturn_t ruet_eq_interrupt(int irq, void *data)
{
	struct ruet_eq *eq = data;

	/* A device that fails raises this vector, but can write no event. */
	if (eq == &eq->dev->eqs[RUET_COMMAND_VECTOR])
		ruet_check_status(eq->dev);

	guard(spinlock_irqsave)(&eq->lock);
	ruet_eq_drain(eq);
	return IRQ_HANDLED;
}

/* Other devices may share the line.  Reading the register lowers it. */
static irqreturn_t ruet_intx_interrupt(int irq, void *data)
{
	struct ruet_dev *dev = data;
	u32 vectors = readl(dev->registers + RUET_REG_INTX_STATUS);

	if (!vectors || PCI_POSSIBLE_ERROR(vectors))
		return IRQ_NONE;

	for (unsigned int i = 0; i < dev->num_eqs; i++)
		if (vectors & BIT(i))
			ruet_eq_interrupt(irq, &dev->eqs[i]);
	return IRQ_HANDLED;
}

/*
 * Delivers the events that have been waiting since the last call, and returns
 * whether there were any.  Newer ones may have their interrupt on its way.
 */
static bool ruet_eq_drain_overdue(struct ruet_eq *eq)
{
	guard(spinlock_irqsave)(&eq->lock);

	if (!eq->waiting) {
		eq->waiting = ruet_ring_peek(&eq->ring, eq->ring.index);
		return false;
	}
	eq->overdue = true;
	ruet_eq_drain(eq);
	eq->overdue = false;
	return true;
}

/* Tells a CQ's handler whether the health poll, not an interrupt, calls it. */
bool ruet_interrupt_was_lost(struct ruet_dev *dev, unsigned int vector)
{
	struct ruet_eq *eq = &dev->eqs[RUET_ASYNC_EQ + 1 + vector];

	lockdep_assert_held(&eq->lock);
	return eq->overdue;
}

/*
 * A CQ raises one event and then waits to be armed again, so a lost interrupt
 * would silence it for good.  This finds such events, and a failed device.
 */
static void ruet_health_poll(struct work_struct *work)
{
	struct ruet_dev *dev = container_of(work, struct ruet_dev,
					    health_poll.work);

	if (ruet_stopped(dev) || !ruet_check_status(dev))
		return;

	for (unsigned int i = 0; i < dev->num_eqs; i++) {
		bool lost;

		/* Softirqs that the handlers raise run in local_bh_enable(). */
		local_bh_disable();
		lost = ruet_eq_drain_overdue(&dev->eqs[i]);
		local_bh_enable();
		if (lost)
			dev_warn_ratelimited(
				&dev->pdev->dev,
				"recovered from a lost interrupt on vector %u\n",
				i);
	}
	queue_delayed_work(system_dfl_wq, &dev->health_poll,
			   RUET_HEALTH_PERIOD);
}

/* Waits for the event handlers that are running. */
void ruet_eqs_synchronize(struct ruet_dev *dev)
{
	for (unsigned int i = 0; i < dev->num_eqs; i++) {
		spin_lock_irq(&dev->eqs[i].lock);
		spin_unlock_irq(&dev->eqs[i].lock);
	}
}

/* Has @notify called for the object's events until it is destroyed. */
int ruet_listen(struct ruet_dev *dev, struct ruet_object *obj,
		void (*notify)(struct ruet_object *obj, enum ruet_event event))
{
	int err;

	obj->notify = notify;
	err = xa_insert(&dev->listeners, obj->handle, obj, GFP_KERNEL);
	if (err)
		obj->notify = NULL;
	return err;
}

void ruet_unlisten(struct ruet_dev *dev, struct ruet_object *obj)
{
	xa_erase(&dev->listeners, obj->handle);
	ruet_eqs_synchronize(dev);
	obj->notify = NULL;
}

/* Creates a CQ whose completion events come on completion vector @vector. */
int ruet_create_hw_cq(struct ruet_dev *dev, struct ruet_object *obj,
		      u32 context, const struct ruet_ring_memory *memory,
		      unsigned int vector, u32 flags,
		      void (*notify)(struct ruet_object *obj,
				     enum ruet_event event))
{
	struct ruet_cmd_create_cq cmd = {
		.ring = memory->desc,
		.eq = cpu_to_le32(
			dev->eqs[RUET_ASYNC_EQ + 1 + vector].obj.handle),
		.flags = cpu_to_le32(flags),
	};
	int err;

	err = ruet_create(dev, obj, context, RUET_CMD_CREATE_CQ, &cmd,
			  sizeof(cmd));
	if (err)
		return err;

	err = ruet_listen(dev, obj, notify);
	if (err)
		ruet_destroy(dev, obj);
	return err;
}

static int ruet_eq_request_irq(struct ruet_eq *eq, unsigned int vector)
{
	struct pci_dev *pdev = eq->dev->pdev;
	int irq = pci_irq_vector(pdev, vector);
	int err;

	if (vector == RUET_ASYNC_EQ)
		snprintf(eq->name, sizeof(eq->name), "ruet-async@%s",
			 pci_name(pdev));
	else
		snprintf(eq->name, sizeof(eq->name), "ruet-comp%u@%s",
			 vector - 1, pci_name(pdev));

	err = request_irq(irq, ruet_eq_interrupt, 0, eq->name, eq);
	if (!err)
		eq->irq = irq;
	return err;
}

static void ruet_eq_destroy(struct ruet_eq *eq)
{
	if (eq->irq)
		free_irq(eq->irq, eq);
	ruet_destroy(eq->dev, &eq->obj);
	ruet_ring_free(eq->dev, &eq->memory);
}

/* An MSI-X vector is masked until it has a handler, so no event is missed. */
static int ruet_eq_create(struct ruet_dev *dev, unsigned int vector)
{
	struct ruet_cmd_create_eq cmd = { .vector = cpu_to_le16(vector) };
	struct ruet_eq *eq = &dev->eqs[vector];
	int err;

	*eq = (struct ruet_eq){ .dev = dev };
	spin_lock_init(&eq->lock);
	if (vector == RUET_ASYNC_EQ)
		cmd.flags = cpu_to_le16(RUET_EQ_ASYNC);

	err = ruet_ring_alloc(dev, &eq->memory, &eq->ring, RUET_EQ_ENTRIES,
			      sizeof(struct ruet_eqe));
	if (err)
		return err;

	cmd.ring = eq->memory.desc;
	err = ruet_create(dev, &eq->obj, RUET_ROOT_CONTEXT, RUET_CMD_CREATE_EQ,
			  &cmd, sizeof(cmd));
	if (!err && dev->pdev->msix_enabled)
		err = ruet_eq_request_irq(eq, vector);
	if (err)
		ruet_eq_destroy(eq);
	return err;
}

/* Returns the number of EQs to create. */
static int ruet_alloc_vectors(struct ruet_dev *dev)
{
	unsigned int wanted = min3(num_online_cpus() + 1, (u32)RUET_MAX_EQS,
				   dev->limits.max_objects[RUET_KIND_EQ]);
	struct pci_dev *pdev = dev->pdev;
	int ret;

	ret = pci_alloc_irq_vectors(pdev, RUET_MIN_EQS, wanted, PCI_IRQ_MSIX);
	if (ret > 0)
		return ret;

	ret = pci_alloc_irq_vectors(pdev, 1, 1, PCI_IRQ_INTX);
	if (ret < 0) {
		dev_err(&pdev->dev, "neither MSI-X nor INTx is available\n");
		return ret;
	}

	/* The line may be shared, so it is on only while it has our handler. */
	pci_intx(pdev, 0);
	return RUET_MIN_EQS;
}

static int ruet_request_intx(struct ruet_dev *dev)
{
	int irq = pci_irq_vector(dev->pdev, 0);
	int err;

	err = request_irq(irq, ruet_intx_interrupt, IRQF_SHARED, KBUILD_MODNAME,
			  dev);
	if (err)
		return err;

	dev->intx_irq = irq;
	pci_intx(dev->pdev, 1);
	return 0;
}

int ruet_eqs_create(struct ruet_dev *dev)
{
	int count = ruet_alloc_vectors(dev);
	int err;

	if (count < 0)
		return count;

	for (; dev->num_eqs < count; dev->num_eqs++) {
		err = ruet_eq_create(dev, dev->num_eqs);
		if (err)
			goto err_destroy;
	}

	if (!dev->pdev->msix_enabled) {
		err = ruet_request_intx(dev);
		if (err)
			goto err_destroy;
	}

	queue_delayed_work(system_dfl_wq, &dev->health_poll,
			   RUET_HEALTH_PERIOD);
	return 0;

err_destroy:
	ruet_eqs_destroy(dev);
	return err;
}

void ruet_eqs_destroy(struct ruet_dev *dev)
{
	cancel_delayed_work_sync(&dev->health_poll);
	if (dev->intx_irq) {
		pci_intx(dev->pdev, 0);
		free_irq(dev->intx_irq, dev);
		dev->intx_irq = 0;
	}
	while (dev->num_eqs)
		ruet_eq_destroy(&dev->eqs[--dev->num_eqs]);
	pci_free_irq_vectors(dev->pdev);
}

void ruet_eqs_init(struct ruet_dev *dev)
{
	xa_init(&dev->listeners);
	INIT_DELAYED_WORK(&dev->health_poll, ruet_health_poll);
}
