// SPDX-License-Identifier: GPL-2.0-or-later
/* Event queues, and the delivery of their events to objects. */
#include <linux/interrupt.h>

#include "ruet.h"

/* The device holds events back while an EQ is full, so any size is safe. */
#define RUET_EQ_ENTRIES 512
#define RUET_ASYNC_EQ 0

static void ruet_dispatch(struct ruet_dev *dev, const struct ruet_eqe *eqe)
{
	struct ruet_object *obj;

	if (eqe->event == RUET_EVENT_PORT_CHANGE) {
		schedule_work(&dev->link_work);
		return;
	}

	/* An event can outlive its object. */
	obj = xa_load(&dev->listeners, le32_to_cpu(eqe->handle));
	if (obj)
		obj->notify(obj, eqe->event);
}

static irqreturn_t ruet_eq_interrupt(int irq, void *data)
{
	struct ruet_eq *eq = data;
	struct ruet_eqe *eqe;

	/* A device that fails raises this vector, but can write no event. */
	if (eq == &eq->dev->eqs[RUET_COMMAND_VECTOR])
		ruet_check_status(eq->dev);
	if (ruet_stopped(eq->dev))
		return IRQ_HANDLED;

	/*
	 * This ends: the device gets no room back until the ring is published.
	 */
	while ((eqe = ruet_ring_peek(&eq->ring, eq->ring.index))) {
		ruet_dispatch(eq->dev, eqe);
		eq->ring.index++;
	}
	if (ruet_ring_publish(&eq->ring))
		ruet_doorbell(eq->dev, RUET_DB_EQ, &eq->obj);
	return IRQ_HANDLED;
}

void ruet_eqs_synchronize(struct ruet_dev *dev)
{
	for (unsigned int i = 0; i < dev->num_eqs; i++)
		synchronize_irq(dev->eqs[i].irq);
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

static int ruet_eq_create(struct ruet_dev *dev, unsigned int vector)
{
	struct ruet_cmd_create_eq cmd = { .vector = cpu_to_le16(vector) };
	struct ruet_eq *eq = &dev->eqs[vector];
	int err;

	*eq = (struct ruet_eq){ .dev = dev };
	eq->irq = pci_irq_vector(dev->pdev, vector);
	if (vector == RUET_ASYNC_EQ) {
		cmd.flags = cpu_to_le16(RUET_EQ_ASYNC);
		snprintf(eq->name, sizeof(eq->name), "ruet-async@%s",
			 pci_name(dev->pdev));
	} else {
		snprintf(eq->name, sizeof(eq->name), "ruet-comp%u@%s",
			 vector - 1, pci_name(dev->pdev));
	}

	err = ruet_ring_alloc(dev, &eq->memory, &eq->ring, RUET_EQ_ENTRIES,
			      sizeof(struct ruet_eqe));
	if (err)
		return err;

	err = request_irq(eq->irq, ruet_eq_interrupt, IRQF_NO_AUTOEN, eq->name,
			  eq);
	if (err)
		goto err_ring;

	cmd.ring = eq->memory.desc;
	err = ruet_create(dev, &eq->obj, RUET_ROOT_CONTEXT, RUET_CMD_CREATE_EQ,
			  &cmd, sizeof(cmd));
	if (err)
		goto err_irq;

	enable_irq(eq->irq);
	return 0;

err_irq:
	free_irq(eq->irq, eq);
err_ring:
	ruet_ring_free(dev, &eq->memory);
	return err;
}

int ruet_eqs_create(struct ruet_dev *dev)
{
	unsigned int wanted = min3(num_online_cpus() + 1, (u32)RUET_MAX_EQS,
				   dev->limits.max_objects[RUET_KIND_EQ]);
	int vectors, err;

	vectors = pci_alloc_irq_vectors(dev->pdev, 2, wanted, PCI_IRQ_MSIX);
	if (vectors < 0)
		return vectors;

	for (; dev->num_eqs < vectors; dev->num_eqs++) {
		err = ruet_eq_create(dev, dev->num_eqs);
		if (err) {
			ruet_eqs_destroy(dev);
			return err;
		}
	}
	return 0;
}

void ruet_eqs_destroy(struct ruet_dev *dev)
{
	while (dev->num_eqs) {
		struct ruet_eq *eq = &dev->eqs[--dev->num_eqs];

		free_irq(eq->irq, eq);
		ruet_destroy(dev, &eq->obj);
		ruet_ring_free(dev, &eq->memory);
	}
	pci_free_irq_vectors(dev->pdev);
}
