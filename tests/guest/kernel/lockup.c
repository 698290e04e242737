// SPDX-License-Identifier: GPL-2.0-or-later
/* Loading this module locks up its CPU for good, with interrupts enabled. */
#include <linux/module.h>
#include <linux/preempt.h>
#include <linux/processor.h>

static int __init lockup_init(void)
{
	preempt_disable();
	for (;;)
		cpu_relax();
	return 0;
}
module_init(lockup_init);

MODULE_DESCRIPTION("A soft lock-up, for the launcher's tests");
MODULE_LICENSE("GPL");
