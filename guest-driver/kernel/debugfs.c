// SPDX-License-Identifier: GPL-2.0-or-later
/* rdma_uet/<PCI address>/objects: what the device holds, by its own count. */
#include <linux/debugfs.h>
#include <linux/seq_file.h>

#include "ruet.h"

static struct dentry *ruet_debugfs_root;

static const char *const ruet_kind_names[] = {
	[RUET_KIND_CONTEXT] = "context",
	[RUET_KIND_EQ] = "eq",
	[RUET_KIND_GID] = "gid",
	[RUET_KIND_PD] = "pd",
	[RUET_KIND_MR] = "mr",
	[RUET_KIND_CQ] = "cq",
	[RUET_KIND_AH] = "ah",
	[RUET_KIND_QP] = "qp",
	[RUET_KIND_STAT_SET] = "stat_set",
	[RUET_KIND_WQ] = "wq",
	[RUET_KIND_RSS_TABLE] = "rss_table",
	[RUET_KIND_FLOW] = "flow",
	[RUET_KIND_COUNTERS] = "counters",
	[RUET_KIND_MW] = "mw",
	[RUET_KIND_SRQ] = "srq",
	[RUET_KIND_XRCD] = "xrcd",
	[RUET_KIND_JOB] = "job",
	[RUET_KIND_JOB_KEY] = "job_key",
};

static_assert(ARRAY_SIZE(ruet_kind_names) == RUET_KIND_COUNT);

static int ruet_objects_show(struct seq_file *file, void *unused)
{
	struct ruet_resp_query_usage usage;
	int err;

	err = ruet_query_usage(file->private, &usage);
	if (err)
		return err;

	for (int kind = 0; kind < RUET_KIND_COUNT; kind++)
		seq_printf(file, "%s %u\n", ruet_kind_names[kind],
			   le32_to_cpu(usage.objects[kind]));
	seq_printf(file, "host_memory %llu\n", le64_to_cpu(usage.host_memory));
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(ruet_objects);

void ruet_debugfs_add(struct ruet_dev *dev)
{
	dev->debugfs = debugfs_create_dir(pci_name(dev->pdev),
					  ruet_debugfs_root);
	debugfs_create_file("objects", 0400, dev->debugfs, dev,
			    &ruet_objects_fops);
}

void ruet_debugfs_remove(struct ruet_dev *dev)
{
	debugfs_remove(dev->debugfs);
}

void ruet_debugfs_init(void)
{
	ruet_debugfs_root = debugfs_create_dir(KBUILD_MODNAME, NULL);
}

void ruet_debugfs_exit(void)
{
	debugfs_remove(ruet_debugfs_root);
}
