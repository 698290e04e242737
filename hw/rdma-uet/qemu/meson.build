# SPDX-License-Identifier: GPL-2.0-or-later
rdma_uet_qemu_files = files(
  'connectx3-device.c',
  'debug-properties.c',
  'dma.c',
  'doorbell-bar.c',
  'interrupt.c',
  'link-properties.c',
  'migration.c',
  'native-device.c',
  'nic.c',
  'pci.c',
  'properties.c',
  'yield.c',
)
