// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Device memory, which a process maps and copies in aligned words. */
#include "ruet.h"

#include <sys/mman.h>

struct ruet_dm {
	struct verbs_dm vdm;
	__le32 *words;
	uint64_t length;
};

static struct ruet_dm *to_ruet_dm(struct ibv_dm *dm)
{
	return container_of(dm, struct ruet_dm, vdm.dm);
}

static int ruet_check_copy(const struct ruet_dm *dm, uint64_t offset,
			   size_t length)
{
	struct ibv_context *context = dm->vdm.dm.context;

	if (ruet_out_of_range(context, offset, 0, dm->length) ||
	    ruet_out_of_range(context, length, 0, dm->length - offset))
		return EFAULT;
	if (ruet_not_equal(context, (offset | length) % sizeof(*dm->words), 0))
		return EINVAL;
	return 0;
}

static int ruet_memcpy_to_dm(struct ibv_dm *ibdm, uint64_t offset,
			     const void *from, size_t length)
{
	struct ruet_dm *dm = to_ruet_dm(ibdm);
	int err = ruet_check_copy(dm, offset, length);
	__le32 word;

	for (size_t i = 0; !err && i < length; i += sizeof(word)) {
		memcpy(&word, (const char *)from + i, sizeof(word));
		mmio_write32_le(&dm->words[(offset + i) / sizeof(word)], word);
	}
	return err;
}

static int ruet_memcpy_from_dm(void *to, struct ibv_dm *ibdm, uint64_t offset,
			       size_t length)
{
	struct ruet_dm *dm = to_ruet_dm(ibdm);
	int err = ruet_check_copy(dm, offset, length);
	__le32 word;

	for (size_t i = 0; !err && i < length; i += sizeof(word)) {
		word = mmio_read32_le(&dm->words[(offset + i) / sizeof(word)]);
		memcpy((char *)to + i, &word, sizeof(word));
	}
	return err;
}

static int ruet_dm_map(struct ruet_dm *dm)
{
	DECLARE_COMMAND_BUFFER(cmd, UVERBS_OBJECT_DM, RUET_IB_METHOD_QUERY_DM,
			       3);
	struct ibv_context *context = dm->vdm.dm.context;
	uint64_t offset;
	int err;

	fill_attr_in_obj(cmd, RUET_IB_ATTR_QUERY_DM_HANDLE, dm->vdm.handle);
	fill_attr_out_ptr(cmd, RUET_IB_ATTR_QUERY_DM_OFFSET, &offset);
	fill_attr_out_ptr(cmd, RUET_IB_ATTR_QUERY_DM_LENGTH, &dm->length);
	err = execute_ioctl(context, cmd);
	if (err)
		return err;

	dm->words = mmap(NULL, dm->length, PROT_READ | PROT_WRITE, MAP_SHARED,
			 context->cmd_fd, offset);
	if (dm->words == MAP_FAILED)
		return errno;

	dm->vdm.dm.memcpy_to_dm = ruet_memcpy_to_dm;
	dm->vdm.dm.memcpy_from_dm = ruet_memcpy_from_dm;
	return 0;
}

static struct ibv_dm *ruet_alloc_dm(struct ibv_context *context,
				    struct ibv_alloc_dm_attr *attr)
{
	struct ruet_dm *dm;
	int err;

	if (ruet_not_equal(context, attr->comp_mask, 0))
		return ruet_fail(EOPNOTSUPP);

	dm = calloc(1, sizeof(*dm));
	if (!dm)
		return NULL;

	err = ibv_cmd_alloc_dm(context, attr, &dm->vdm, NULL);
	if (err)
		goto err_free;

	err = ruet_dm_map(dm);
	if (!err)
		return &dm->vdm.dm;

	ibv_cmd_free_dm(&dm->vdm);
err_free:
	free(dm);
	return ruet_fail(err);
}

static struct ibv_dm *ruet_import_dm(struct ibv_context *context,
				     uint32_t handle)
{
	struct ruet_dm *dm = calloc(1, sizeof(*dm));
	int err;

	if (!dm)
		return NULL;

	dm->vdm.handle = handle;
	dm->vdm.dm = (struct ibv_dm){
		.context = context,
		.comp_mask = IBV_DM_MASK_HANDLE,
		.handle = handle,
	};
	err = ruet_dm_map(dm);
	if (err) {
		free(dm);
		return ruet_fail(err);
	}
	return &dm->vdm.dm;
}

static void ruet_unimport_dm(struct ibv_dm *ibdm)
{
	struct ruet_dm *dm = to_ruet_dm(ibdm);

	munmap(dm->words, dm->length);
	free(dm);
}

static int ruet_free_dm(struct ibv_dm *ibdm)
{
	int err = ibv_cmd_free_dm(&to_ruet_dm(ibdm)->vdm);

	if (!err)
		ruet_unimport_dm(ibdm);
	return err;
}

static struct ibv_mr *ruet_reg_dm_mr(struct ibv_pd *pd, struct ibv_dm *dm,
				     uint64_t offset, size_t length,
				     unsigned int access)
{
	struct verbs_mr *mr = ruet_mr_new();
	int err;

	if (!mr)
		return NULL;

	err = ibv_cmd_reg_dm_mr(pd, &to_ruet_dm(dm)->vdm, offset, length,
				access, mr, NULL);
	if (err) {
		free(mr);
		return ruet_fail(err);
	}
	return &mr->ibv_mr;
}

const struct verbs_context_ops ruet_dm_ops = {
	.alloc_dm = ruet_alloc_dm,
	.free_dm = ruet_free_dm,
	.import_dm = ruet_import_dm,
	.unimport_dm = ruet_unimport_dm,
	.reg_dm_mr = ruet_reg_dm_mr,
};
