# SPDX-License-Identifier: GPL-2.0-or-later
rdma_uet_core_files = files('address-state.c', 'address.c', 'announce.c', 'backpressure.c',
  'budget.c', 'context.c', 'cq.c', 'describe.c', 'device.c', 'egress.c', 'errors.c', 'event.c', 'flow-state.c',
  'flow.c', 'frame.c', 'handles.c', 'key.c', 'memory-state.c', 'memory.c', 'message.c',
  'multicast.c', 'mw.c', 'names.c', 'object-state.c', 'object.c', 'pages.c', 'port.c',
  'qp-modify.c', 'qp-state.c', 'qp-step.c', 'qp.c', 'quota.c', 'report.c', 'ring.c', 'rss.c',
  'scheduler.c', 'srq.c', 'state.c', 'stats.c', 'stream.c', 'timer.c', 'toeplitz.c', 'words.c',
  'wq.c', 'wqe.c', 'yield.c')
