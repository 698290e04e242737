# SPDX-License-Identifier: GPL-2.0-or-later
rdma_uet_core_files += files(
  'card.c',
  'memory.c',
  'objects.c',
  'qp.c',
  'queues.c',
  'roce.c',
  'state.c',
  'steering.c',
  'stream.c',
  'uet-jobs.c',
  'uet-pdc.c',
  'uet-qp.c',
  'uet-windows.c',
)
