/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Forward declarations, so that the core's headers need not nest */
#ifndef HW_RDMA_UET_TYPEDEFS_H
#define HW_RDMA_UET_TYPEDEFS_H

#include "qemu/queue.h"
#include "core.h"

typedef enum ruet_status RuetStatus;
typedef enum ruet_wc_status RuetWcStatus;

typedef struct RuetContext RuetContext;
typedef struct RuetCq RuetCq;
typedef struct RuetEq RuetEq;
typedef struct RuetFrame RuetFrame;
typedef struct RuetGid RuetGid;
typedef struct RuetMr RuetMr;
typedef struct RuetObject RuetObject;
typedef struct RuetPd RuetPd;
typedef struct RuetPort RuetPort;
typedef struct RuetQp RuetQp;
typedef struct RuetSend RuetSend;
typedef struct RuetSrq RuetSrq;
typedef struct RuetStatSet RuetStatSet;
typedef struct RuetWqRange RuetWqRange;
typedef struct UetCard UetCard;
typedef struct UetJobKey UetJobKey;
typedef struct UetQp UetQp;
typedef struct RuetXrcd RuetXrcd;

typedef QTAILQ_HEAD(RuetQpList, RuetQp) RuetQpList;

/*
 * Runs one command.  @in is a private copy of the body, and @out is zeroed.
 * A handler checks first, then builds, then publishes.
 */
typedef RuetStatus RuetCommandFn(RuetContext *ctx, const void *in, void *out);

#endif
