/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* rdma-uet hardware ABI: memory regions and windows */
#ifndef HW_RDMA_UET_COMMANDS_MEMORY_H
#define HW_RDMA_UET_COMMANDS_MEMORY_H

#include "hw/rdma-uet/commands.h"

/* The values are those of enum ibv_access_flags. */
enum ruet_access {
    RUET_ACCESS_LOCAL_WRITE = 1 << 0,
    RUET_ACCESS_REMOTE_WRITE = 1 << 1, /* in an MR, needs LOCAL_WRITE */
    RUET_ACCESS_REMOTE_READ = 1 << 2,
    RUET_ACCESS_REMOTE_ATOMIC = 1 << 3, /* so does this */
    RUET_ACCESS_MW_BIND = 1 << 4,       /* MRs only */
    /* MRs and windows of type 2: the first byte has address 0. */
    RUET_ACCESS_ZERO_BASED = 1 << 5,
    RUET_ACCESS_FLUSH_GLOBAL = 1 << 8,
    RUET_ACCESS_FLUSH_PERSISTENT = 1 << 9, /* QPs only: no memory persists */
};

/* Root only: addresses are bus addresses.  Only @pd and @access are used. */
#define RUET_MR_PHYSICAL (1 << 0)
/*
 * Root only: a region for RUET_OP_REGISTER_MR, of up to pages.count pages,
 * which starts invalid.  Only @pd is used besides.
 */
#define RUET_MR_FAST (1 << 1)

/* The key serves as both lkey and rkey: the handle, then 8 bits that vary. */
struct ruet_cmd_create_mr {
    struct ruet_pages pages;
    ruet_le64 iova; /* the address that requests give for the first byte */
    ruet_le64 length;
    ruet_le32 offset; /* of the first byte in the first page */
    ruet_le32 pd;
    ruet_le32 access;
    ruet_le32 flags;
};
RUET_ASSERT_SIZE(ruet_cmd_create_mr, 48);

/* The values are those of enum ibv_rereg_mr_flags. */
enum ruet_modify_mr_mask {
    RUET_MR_TRANSLATION = 1 << 0, /* pages, iova, length and offset */
    RUET_MR_PD = 1 << 1,
    RUET_MR_ACCESS = 1 << 2,
};

/*
 * Changes a plain region, which keeps its key.  RUET_ERR_BUSY if windows are
 * bound to it; RUET_ERR_INVALID if it is physical or fast, or has to do with a
 * job, a parent, derived regions or an attached QP.
 */
struct ruet_cmd_modify_mr {
    struct ruet_cmd_create_mr to;
    ruet_le32 mr;
    ruet_le32 mask;
};
RUET_ASSERT_SIZE(ruet_cmd_modify_mr, 56);

/*
 * A window starts unbound; each bind chooses the low 8 bits of its key.  One
 * of type 2 (2B) is reached only through the QP that bound it, and must be
 * invalidated before it is bound again.  A bound window keeps its MR busy.
 */
struct ruet_cmd_create_mw {
    ruet_le32 pd;
    ruet_le32 type; /* 1 or 2 */
};
RUET_ASSERT_SIZE(ruet_cmd_create_mw, 8);

#endif
