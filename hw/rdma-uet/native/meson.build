# SPDX-License-Identifier: GPL-2.0-or-later
rdma_uet_native_files = files('card-commands.c', 'command.c', 'decode.c', 'memory-commands.c',
  'native.c', 'queue-commands.c', 'registers.c', 'resize.c', 'ring.c', 'steering-commands.c',
  'uet-commands.c', 'wqe.c')
