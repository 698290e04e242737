// SPDX-License-Identifier: GPL-2.0-or-later
/* Multicast groups of UD QPs.  The port accepts every multicast MAC. */
#include "verbs.h"

/*
 * ib_core counts an attachment for each LID that a group is given with, and
 * needs each detachment to succeed.  The device knows a group by GID alone.
 */
struct ruet_membership {
	struct list_head link;
	union ib_gid gid;
	unsigned int count;
};

static struct ruet_membership *ruet_find_membership(struct ruet_qp *qp,
						    const union ib_gid *gid)
{
	struct ruet_membership *member;

	list_for_each_entry(member, &qp->groups, link)
		if (!memcmp(&member->gid, gid, sizeof(*gid)))
			return member;
	return NULL;
}

static int ruet_group_command(struct ruet_qp *qp, enum ruet_opcode opcode,
			      const union ib_gid *gid)
{
	struct ruet_cmd_group cmd = { .qp = cpu_to_le32(qp->obj.handle) };

	memcpy(cmd.gid, gid->raw, sizeof(cmd.gid));
	return ruet_modify(to_ruet_dev(qp->ibqp.device), qp->obj.context,
			   opcode, &cmd, sizeof(cmd));
}

static int ruet_attach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid)
{
	struct ruet_qp *qp = to_ruet_qp(ibqp);
	struct ruet_membership *member;
	int err;

	guard(mutex)(&qp->mutex);

	member = ruet_find_membership(qp, gid);
	if (member) {
		member->count++;
		return 0;
	}

	member = kmalloc(sizeof(*member), GFP_KERNEL);
	if (!member)
		return -ENOMEM;

	err = ruet_group_command(qp, RUET_CMD_ATTACH_GROUP, gid);
	if (err) {
		kfree(member);
		return err;
	}

	member->gid = *gid;
	member->count = 1;
	list_add(&member->link, &qp->groups);
	return 0;
}

static int ruet_detach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid)
{
	struct ruet_qp *qp = to_ruet_qp(ibqp);
	struct ruet_membership *member;

	guard(mutex)(&qp->mutex);

	member = ruet_find_membership(qp, gid);
	if (!member)
		return ruet_refuse(ibqp->device, -EINVAL,
				   "the QP is not in group %pI6c", gid->raw);
	if (--member->count)
		return 0;

	/* This must not fail.  Resetting the device leaves the group too. */
	if (ruet_group_command(qp, RUET_CMD_DETACH_GROUP, gid))
		ruet_fail(to_ruet_dev(ibqp->device), "cannot leave a group");
	list_del(&member->link);
	kfree(member);
	return 0;
}

const struct ib_device_ops ruet_multicast_ops = {
	.attach_mcast = ruet_attach_mcast,
	.detach_mcast = ruet_detach_mcast,
};
