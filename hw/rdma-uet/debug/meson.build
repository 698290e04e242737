# SPDX-License-Identifier: GPL-2.0-or-later
rdma_uet_core_files += files(
  'classify.c',
  'describe-objects.c',
  'describe-steering.c',
  'describe-transports.c',
  'describe.c',
  'errors.c',
  'fault-wire.c',
  'fault.c',
  'names.c',
  'report.c',
  'rule.c',
)
