# SPDX-License-Identifier: GPL-2.0-or-later

# The test driver, which needs one implementation of bus.h.
rdma_uet_driver = files(
  'card.c',
  'debug.c',
  'frame.c',
  'objects.c',
  'peer.c',
  'qp.c',
  'region.c',
  'ring.c',
  'roce.c',
  'scene.c',
  'shared.c',
  'steering.c',
  'uet.c',
)
rdma_uet_qemu_bus = files('qemu-debug.c', 'qemu.c')
