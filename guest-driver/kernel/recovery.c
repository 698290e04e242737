// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Taking the card through a reset, after a fault, for the PCI core or for
 * sleep.
 *
 * A reset loses every object, so the ib_device goes and a new one comes.  The
 * netdevs stay registered, with their addresses and settings.
 *
 * The PCI and PM cores hold the device lock over their calls, and the first of
 * those disables the work.  So no two functions here run at once.
 */
#include <linux/module.h>

#include "ruet.h"

/* The count of restarts begins again once a card has worked for this long. */
#define RUET_STABLE_PERIOD (60 * HZ)
#define RUET_RETRY_DELAY HZ

static unsigned int max_recoveries = 5;
module_param(max_recoveries, uint, 0644);
MODULE_PARM_DESC(max_recoveries,
		 "Restarts of a card that keeps failing (default 5)");

/* Callable in any context.  On return the device does no more DMA. */
void ruet_fail(struct ruet_dev *dev, const char *format, ...)
{
	struct va_format reason = { .fmt = format };
	va_list args;

	if (!ruet_cmdq_stop(dev))
		return;

	va_start(args, format);
	reason.va = &args;
	dev_err(&dev->pdev->dev, "%pV; the device is stopped\n", &reason);
	va_end(args);
	ruet_work_queue(&dev->recovery.work);
}

/* Undoes ruet_restart(), from any stage and whether or not the device works. */
static void ruet_quiesce(struct ruet_dev *dev)
{
	/* Verbs go first, so that their clients can still disconnect. */
	ruet_ib_unregister(dev);
	ruet_netdevs_detach(dev);
	ruet_eqs_destroy(dev);
	ruet_cmdq_finish(dev);
}

static void ruet_restart(struct ruet_dev *dev)
{
	int err;

	err = ruet_cmdq_start(dev);
	if (!err)
		err = ruet_eqs_create(dev);
	if (!err)
		err = ruet_netdevs_attach(dev);
	if (!err)
		err = ruet_ib_register(dev);
	dev->recovery.last = jiffies;

	if (err) {
		ruet_quiesce(dev);
		dev_err(&dev->pdev->dev, "restart failed: %pe\n", ERR_PTR(err));
		ruet_work_defer(&dev->recovery.work, RUET_RETRY_DELAY);
	} else if (!ruet_stopped(dev)) {
		dev_info(&dev->pdev->dev, "restarted as %s\n",
			 dev_name(&dev->ibdev->dev));
	}
}

static void ruet_recover(struct work_struct *work)
{
	struct ruet_dev *dev = container_of(work, struct ruet_dev,
					    recovery.work.dwork.work);
	struct ruet_recovery *recovery = &dev->recovery;

	if (!ruet_stopped(dev))
		return;

	if (time_is_before_jiffies(recovery->last + RUET_STABLE_PERIOD))
		recovery->attempts = 0;

	ruet_ib_report_fatal(dev);
	ruet_quiesce(dev);
	if (recovery->attempts >= READ_ONCE(max_recoveries)) {
		dev_err(&dev->pdev->dev,
			"giving up after %u restarts; reset the function or bind the driver again\n",
			recovery->attempts);
		return;
	}

	recovery->attempts++;
	ruet_restart(dev);
}

void ruet_recovery_init(struct ruet_dev *dev)
{
	RUET_INIT_WORK(&dev->recovery.work, system_dfl_wq, ruet_recover);
}

/* The work looks at once for a fault that came while it was disabled. */
void ruet_recovery_enable(struct ruet_dev *dev)
{
	ruet_work_enable(&dev->recovery.work);
	ruet_work_queue(&dev->recovery.work);
}

void ruet_recovery_disable(struct ruet_dev *dev)
{
	ruet_work_disable_sync(&dev->recovery.work);
}

/*
 * Gives the card up for a function reset, a PCIe error or system sleep.  These
 * can overlap, and a failed recovery from an error never resumes.  So this and
 * ruet_unpause() do nothing when they are repeated.
 */
static void ruet_pause(struct ruet_dev *dev, const char *fault)
{
	if (dev->recovery.paused)
		return;

	dev->recovery.paused = true;
	ruet_recovery_disable(dev);
	if (fault) {
		ruet_fail(dev, "%s", fault);
		ruet_ib_report_fatal(dev);
	}
	ruet_quiesce(dev);
}

static void ruet_unpause(struct ruet_dev *dev)
{
	if (!dev->recovery.paused)
		return;

	/* Some kernels restore a saved state only once. */
	pci_save_state(dev->pdev);
	dev->recovery.paused = false;
	dev->recovery.attempts = 0;
	ruet_restart(dev);
	ruet_recovery_enable(dev);
}

static void ruet_reset_prepare(struct pci_dev *pdev)
{
	ruet_pause(pci_get_drvdata(pdev), NULL);
}

static void ruet_reset_done(struct pci_dev *pdev)
{
	ruet_unpause(pci_get_drvdata(pdev));
}

/* Even a non-fatal error has lost a transaction, so no queue can be trusted. */
static pci_ers_result_t ruet_error_detected(struct pci_dev *pdev,
					    pci_channel_state_t state)
{
	ruet_pause(pci_get_drvdata(pdev), "PCIe error");
	if (state == pci_channel_io_perm_failure)
		return PCI_ERS_RESULT_DISCONNECT;
	return PCI_ERS_RESULT_NEED_RESET;
}

static pci_ers_result_t ruet_slot_reset(struct pci_dev *pdev)
{
	struct ruet_dev *dev = pci_get_drvdata(pdev);

	if (dev->recovery.paused)
		pci_restore_state(pdev);
	if (readl(dev->registers + RUET_REG_VERSION) != RUET_ABI_VERSION) {
		dev_err(&pdev->dev, "the device does not answer after reset\n");
		return PCI_ERS_RESULT_DISCONNECT;
	}
	return PCI_ERS_RESULT_RECOVERED;
}

const struct pci_error_handlers ruet_error_handlers = {
	.error_detected = ruet_error_detected,
	.slot_reset = ruet_slot_reset,
	.resume = ruet_reset_done,
	.reset_prepare = ruet_reset_prepare,
	.reset_done = ruet_reset_done,
};

static int ruet_pm_suspend(struct device *device)
{
	ruet_pause(dev_get_drvdata(device), NULL);
	return 0;
}

/* A restart that fails is tried again, as after any other reset. */
static int ruet_pm_resume(struct device *device)
{
	ruet_unpause(dev_get_drvdata(device));
	return 0;
}

DEFINE_SIMPLE_DEV_PM_OPS(ruet_pm_ops, ruet_pm_suspend, ruet_pm_resume);
