# SPDX-License-Identifier: GPL-2.0-or-later
#
# One library is both the provider that libibverbs loads and the direct-verbs library that
# applications link.

provider_sources = files(
  'ah.c',
  'context.c',
  'counters.c',
  'cq.c',
  'dm.c',
  'domain.c',
  'flow.c',
  'memory.c',
  'poll.c',
  'post.c',
  'qp.c',
  'queue.c',
  'rss.c',
  'srq.c',
  'uet-addr.c',
  'uet-job.c',
  'uet-mr.c',
  'uet-post.c',
  'uet-qp.c',
  'uet-query.c',
  'wq.c',
  'wr.c',
  'xrc.c',
)

libuetdv = shared_library(
  'uetdv', provider_sources,
  include_directories: hardware_abi,
  dependencies: [rdma_core_private, uverbs_abi],
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'libuetdv.map',
  link_depends: 'libuetdv.map',
  version: '1.1.0',
  install: true)

install_symlink('librdma_uet' + provider_suffix,
                pointing_to: '../libuetdv.so.1',
                install_dir: get_option('libdir') / 'libibverbs')
install_data('rdma_uet.driver', install_dir: get_option('sysconfdir') / 'libibverbs.d')
install_headers('uetdv.h', subdir: 'infiniband')
install_man('man/uetdv.7', 'man/uetdv_is_supported.3', 'man/uetdv_wc_read_rss_hash.3')
import('pkgconfig').generate(libuetdv, name: 'libuetdv', requires: 'libibverbs',
                             description: 'Direct verbs of the rdma-uet device')

subdir('infiniband')
uetdv = declare_dependency(link_with: libuetdv, include_directories: '.', dependencies: ibverbs)
