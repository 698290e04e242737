# SPDX-License-Identifier: GPL-2.0-or-later
rdma_uet_connectx3_files = files('card.c', 'command.c', 'entries.c', 'firmware.c', 'groups.c',
  'icm.c', 'keys.c', 'management.c', 'numbers.c', 'port.c', 'qp.c', 'qp-context.c', 'queues.c',
  'registers.c', 'ring.c', 'rules.c', 'state.c', 'statistics.c', 'wqe.c')
