# SPDX-License-Identifier: GPL-2.0-or-later
rdma_uet_roce_files = files('atomic.c', 'cnp.c', 'completer.c', 'connection-state.c', 'connection.c',
  'datagram.c', 'dcqcn.c', 'packet.c', 'reply.c', 'requester.c', 'responder.c', 'roce.c',
  'tail-probe.c', 'window.c')
