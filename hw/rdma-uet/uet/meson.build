# SPDX-License-Identifier: GPL-2.0-or-later
rdma_uet_uet_files = files('atomic.c', 'connectionless.c', 'encap.c', 'fep.c', 'initiator.c',
  'job-state.c', 'job.c', 'nscc.c', 'offer.c', 'operation.c', 'packet.c', 'pdc-report.c',
  'pdc-state.c', 'pdc.c', 'peer.c', 'qp-state.c', 'qp.c', 'read.c', 'receive.c', 'receiver.c',
  'recovery.c', 'region.c', 'request.c', 'response.c', 'send.c', 'sender.c', 'target.c',
  'target-state.c', 'transfer-state.c', 'transfer.c', 'uet.c', 'window-state.c')
