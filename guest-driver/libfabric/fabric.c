// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* The provider's entry point, and fabrics. */
#include "unsupported.h"

static int uet_fabric_close(struct fid *fid)
{
	if (uet_of(fabric, fid)->users)
		return -FI_EBUSY;

	free(fid);
	return 0;
}

static int uet_trywait(struct fid_fabric *fabric, struct fid **fids, int count)
{
	int err = 0;

	for (int i = 0; i < count && !err; i++) {
		switch (fids[i]->fclass) {
		case FI_CLASS_EQ:
			err = uet_eq_trywait(fids[i]);
			break;
		case FI_CLASS_CQ:
			err = uet_cq_trywait(fids[i]);
			break;
		case FI_CLASS_CNTR:
			err = uet_cntr_trywait(fids[i]);
			break;
		default:
			err = -FI_EINVAL;
		}
	}
	return err;
}

static struct fi_ops uet_fabric_fid_ops = {
	.size = sizeof(struct fi_ops),
	.close = uet_fabric_close,
	.bind = uet_no_bind,
	.control = uet_no_control,
	.ops_open = uet_no_ops_open,
};

static struct fi_ops_fabric uet_fabric_ops = {
	.size = sizeof(struct fi_ops_fabric),
	.domain = uet_domain_open,
	.passive_ep = uet_no_passive_ep,
	.eq_open = uet_eq_open,
	.wait_open = uet_no_wait_open,
	.trywait = uet_trywait,
};

static int uet_fabric_open(struct fi_fabric_attr *attr,
			   struct fid_fabric **made, void *context)
{
	struct uet_fabric *fabric = calloc(1, sizeof(*fabric));

	if (!fabric)
		return -FI_ENOMEM;

	fabric->fid.fid = (struct fid){ FI_CLASS_FABRIC, context,
					&uet_fabric_fid_ops };
	fabric->fid.ops = &uet_fabric_ops;
	*made = &fabric->fid;
	return 0;
}

struct fi_provider uet_provider = {
	.name = UET_NAME,
	.version = FI_VERSION(1, 0),
	.fi_version = FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION),
	.getinfo = uet_getinfo,
	.fabric = uet_fabric_open,
};

__attribute__((visibility("default"))) struct fi_provider *fi_prov_ini(void);

struct fi_provider *fi_prov_ini(void)
{
	return &uet_provider;
}
