/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Forward declarations, so that the core's headers need not nest */
#ifndef HW_RDMA_UET_TYPEDEFS_H
#define HW_RDMA_UET_TYPEDEFS_H

#include "qemu/queue.h"
#include "qapi/visitor.h"
#include "core.h"

typedef enum ruet_status RuetStatus;
typedef enum ruet_wc_status RuetWcStatus;

typedef struct RuetAh RuetAh;
typedef struct RuetCompletion RuetCompletion;
typedef struct RuetContext RuetContext;
typedef struct RuetCq RuetCq;
typedef struct RuetEq RuetEq;
typedef struct RuetFaults RuetFaults;
typedef struct RuetFrame RuetFrame;
typedef struct RuetGid RuetGid;
typedef struct RuetGroup RuetGroup;
typedef struct RuetKind RuetKind;
typedef struct RuetMr RuetMr;
typedef struct RuetMrArgs RuetMrArgs;
typedef struct RuetObject RuetObject;
typedef struct RuetPagesDesc RuetPagesDesc;
typedef struct RuetPath RuetPath;
typedef struct RuetPd RuetPd;
typedef struct RuetPort RuetPort;
typedef struct RuetProtocol RuetProtocol;
typedef struct RuetQp RuetQp;
typedef struct RuetRecv RuetRecv;
typedef struct RuetReport RuetReport;
typedef struct RuetRing RuetRing;
typedef struct RuetRingDesc RuetRingDesc;
typedef struct RuetSend RuetSend;
typedef struct RuetSrq RuetSrq;
typedef struct RuetStatSet RuetStatSet;
typedef struct RuetStream RuetStream;
typedef struct RuetTask RuetTask;
typedef struct RuetTransport RuetTransport;
typedef struct RuetWqRange RuetWqRange;
typedef struct RuetXrcd RuetXrcd;

#endif
