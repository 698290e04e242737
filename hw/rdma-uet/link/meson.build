# SPDX-License-Identifier: GPL-2.0-or-later
rdma_uet_link_files = files('defaults.c', 'link-state.c', 'link.c', 'pause-receive.c',
  'pause-send.c', 'queue.c', 'settings.c')
