# SPDX-License-Identifier: GPL-2.0-or-later
#
# The libfabric provider. It uses only the installed interfaces of libfabric and libuetdv.

uet_fi = shared_module(
  'uet-fi',
  files('atomic.c', 'av.c', 'buffer.c', 'cntr.c', 'cq.c', 'domain.c', 'ep.c', 'eq.c', 'fabric.c',
        'info.c', 'job.c', 'mr.c', 'msg.c', 'qp.c', 'rma.c', 'rx.c', 'tagged.c', 'tx.c',
        'unsupported.c', 'wait.c'),
  dependencies: [libfabric, uetdv, dependency('threads')],
  gnu_symbol_visibility: 'hidden',
  install: true,
  install_dir: get_option('libdir') / 'libfabric')

install_man('fi_uet.7')
