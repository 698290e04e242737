# SPDX-License-Identifier: GPL-2.0-or-later
#
# One library is both the provider that libibverbs loads and the direct-verbs library that
# applications link.

provider_sources = files(
)

libuetdv = shared_library(
  'uetdv', provider_sources,
  include_directories: hardware_abi,
  dependencies: [rdma_core_private, uverbs_abi],
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'libuetdv.map',
  link_depends: 'libuetdv.map',
  version: '1.0.0',
  install: true)

install_symlink('librdma_uet' + provider_suffix,
                pointing_to: '../libuetdv.so.1',
                install_dir: get_option('libdir') / 'libibverbs')
install_data('rdma_uet.driver', install_dir: get_option('sysconfdir') / 'libibverbs.d')
install_headers('uetdv.h', subdir: 'infiniband')
import('pkgconfig').generate(libuetdv, name: 'libuetdv', requires: 'libibverbs',
                             description: 'Direct verbs of the rdma-uet device')

subdir('infiniband')
uetdv = declare_dependency(link_with: libuetdv, include_directories: '.', dependencies: ibverbs)
