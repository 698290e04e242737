// SPDX-License-Identifier: GPL-2.0-or-later
/* The PCI driver. */
#include <linux/log2.h>
#include <linux/module.h>

#include "ruet.h"

static int ruet_map_function(struct ruet_dev *dev)
{
	struct pci_dev *pdev = dev->pdev;
	u32 version;
	int err;

	err = pcim_enable_device(pdev);
	if (err)
		return err;

	err = dma_set_mask_and_coherent(&pdev->dev, DMA_BIT_MASK(64));
	if (err)
		return err;
	dma_set_max_seg_size(&pdev->dev, UINT_MAX);

	dev->registers = pcim_iomap_region(pdev, RUET_BAR_REGISTERS,
					   KBUILD_MODNAME);
	if (IS_ERR(dev->registers))
		return PTR_ERR(dev->registers);

	err = pcim_request_region(pdev, RUET_BAR_DOORBELLS, KBUILD_MODNAME);
	if (err)
		return err;
	dev->doorbells = pcim_iomap(pdev, RUET_BAR_DOORBELLS,
				    RUET_DOORBELL_PAGE_SIZE);
	if (!dev->doorbells)
		return -ENOMEM;

	dev->memory = pcim_iomap_region(pdev, RUET_BAR_MEMORY, KBUILD_MODNAME);
	if (IS_ERR(dev->memory))
		return PTR_ERR(dev->memory);

	version = readl(dev->registers + RUET_REG_VERSION);
	if (version != RUET_ABI_VERSION)
		return dev_err_probe(&pdev->dev, -ENODEV,
				     "hardware ABI %u is not supported\n",
				     version);

	pci_set_master(pdev);
	/* ruet_slot_reset() restores this.  After an error it is too late. */
	pci_save_state(pdev);
	return 0;
}

static int ruet_read_limits(struct ruet_dev *dev)
{
	struct ruet_limits *limits = &dev->limits;
	struct ruet_resp_query_device resp;
	int err;

	err = ruet_run(dev, RUET_ROOT_CONTEXT, RUET_CMD_QUERY_DEVICE, NULL, 0,
		       &resp, sizeof(resp));
	if (err)
		return err;

	limits->features = le64_to_cpu(resp.features);
	limits->max_mr_size = le64_to_cpu(resp.max_mr_size);
	limits->max_message_size = le32_to_cpu(resp.max_message_size);
	limits->max_wqes = le32_to_cpu(resp.max_wqes);
	limits->max_cqes = le32_to_cpu(resp.max_cqes);
	limits->max_mtu = le16_to_cpu(resp.max_mtu);
	limits->max_rss_table_size = le16_to_cpu(resp.max_rss_table_size);
	limits->ports = resp.ports;
	limits->gids_per_port = le16_to_cpu(resp.gid_table_size) ?:
					resp.gids_per_port;
	limits->max_reads = resp.max_reads;
	limits->max_group_qps = resp.max_group_qps;
	limits->max_groups = le16_to_cpu(resp.max_groups);
	limits->max_fast_mr_pages = le16_to_cpu(resp.max_fast_mr_pages);
	for (int kind = 0; kind < RUET_KIND_COUNT; kind++)
		limits->max_objects[kind] = le32_to_cpu(resp.max_objects[kind]);

	if (!limits->ports || limits->ports > RUET_MAX_PORTS ||
	    !is_power_of_2(limits->max_wqes) ||
	    !is_power_of_2(limits->max_cqes))
		return dev_err_probe(&dev->pdev->dev, -ENODEV,
				     "the device reports impossible limits\n");
	return 0;
}

static int ruet_probe(struct pci_dev *pdev, const struct pci_device_id *id)
{
	struct ruet_dev *dev;
	int err;

	dev = devm_kzalloc(&pdev->dev, sizeof(*dev), GFP_KERNEL);
	if (!dev)
		return -ENOMEM;

	dev->pdev = pdev;
	pci_set_drvdata(pdev, dev);
	ruet_eqs_init(dev);
	spin_lock_init(&dev->memory_lock);

	/* Each is enabled only while the layer that it reports to exists. */
	RUET_INIT_WORK(&dev->link_work, system_percpu_wq, ruet_link_work);
	RUET_INIT_WORK(&dev->flush_work, system_percpu_wq, ruet_flush_work);
	ruet_recovery_init(dev);

	err = ruet_map_function(dev);
	if (!err)
		err = ruet_cmdq_init(dev);
	if (!err)
		err = ruet_cmdq_start(dev);
	if (err)
		return err;

	err = ruet_read_limits(dev);
	if (err)
		goto err_cmdq;

	err = ruet_eqs_create(dev);
	if (err)
		goto err_cmdq;

	err = ruet_netdevs_create(dev);
	if (err)
		goto err_eqs;

	err = ruet_ib_register(dev);
	if (err)
		goto err_netdevs;

	ruet_debugfs_add(dev);
	ruet_recovery_enable(dev);
	return 0;

err_netdevs:
	ruet_netdevs_destroy(dev);
err_eqs:
	ruet_eqs_destroy(dev);
err_cmdq:
	ruet_cmdq_finish(dev);
	return err;
}

static void ruet_remove(struct pci_dev *pdev)
{
	struct ruet_dev *dev = pci_get_drvdata(pdev);

	ruet_recovery_disable(dev);
	ruet_debugfs_remove(dev);
	/* Verbs go first, so that their clients can still disconnect. */
	ruet_ib_unregister(dev);
	ruet_netdevs_destroy(dev);
	ruet_eqs_destroy(dev);
	ruet_cmdq_finish(dev);
}

/* Stops all DMA before a reboot or kexec, without waiting for any consumer. */
static void ruet_shutdown(struct pci_dev *pdev)
{
	struct ruet_dev *dev = pci_get_drvdata(pdev);

	ruet_recovery_disable(dev);
	ruet_cmdq_stop(dev);
	ruet_netdevs_detach(dev);
}

static const struct pci_device_id ruet_pci_ids[] = {
	{ PCI_DEVICE(RUET_PCI_VENDOR_ID, RUET_PCI_DEVICE_ID) }, {}
};
MODULE_DEVICE_TABLE(pci, ruet_pci_ids);

static struct pci_driver ruet_driver = {
	.name = KBUILD_MODNAME,
	.id_table = ruet_pci_ids,
	.probe = ruet_probe,
	.remove = ruet_remove,
	.shutdown = ruet_shutdown,
	.err_handler = &ruet_error_handlers,
	.driver.pm = pm_sleep_ptr(&ruet_pm_ops),
};

static int __init ruet_init(void)
{
	int err;

	ruet_debugfs_init();
	err = pci_register_driver(&ruet_driver);
	if (err)
		ruet_debugfs_exit();
	return err;
}
module_init(ruet_init);

static void __exit ruet_exit(void)
{
	pci_unregister_driver(&ruet_driver);
	ruet_debugfs_exit();
}
module_exit(ruet_exit);

MODULE_DESCRIPTION("Driver for QEMU's rdma-uet network adapter");
MODULE_LICENSE("GPL");
