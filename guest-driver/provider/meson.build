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
  'uet-join.c',
  'uet-mr.c',
  'uet-poll.c',
  'uet-post.c',
  'uet-profiles.c',
  'uet-qp.c',
  'uet-query.c',
  'wq.c',
  'wr.c',
  'xrc.c',
)

libuetdv = shared_library(
  'uetdv', provider_sources,
  include_directories: [hardware_abi, shared_with_kernel],
  dependencies: [rdma_core_private, uverbs_abi],
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'libuetdv.map',
  link_depends: 'libuetdv.map',
  version: '1.2.0',
  install: true)

install_symlink('librdma_uet' + provider_suffix,
                pointing_to: '../libuetdv.so.1',
                install_dir: get_option('libdir') / 'libibverbs')
install_data('rdma_uet.driver', install_dir: get_option('sysconfdir') / 'libibverbs.d')
install_headers('uetdv.h', subdir: 'infiniband')

# Each page, and the other calls that it describes.
manual = {
  'alloc_job': ['dealloc_job', 'query_job', 'export_job', 'import_job', 'join_job',
    'query_job_counters'],
  'create_jkey': ['destroy_jkey'],
  'create_qp_ex': [],
  'insert_addr': ['remove_addr', 'query_addr', 'create_ah_ex', 'ah_to_ah_ex'],
  'is_supported': [],
  'post_send': ['post_recv64'],
  'query_device': ['query_gid_ex', 'query_gid_table'],
  'query_qp_semantics': [],
  'reg_mr_ex': ['mr_lkey64', 'mr_rkey64', 'attach_mr', 'detach_mr'],
  'wc_read_job_id': ['wc_read_src_id', 'wc_read_imm64_data'],
  'wc_read_rss_hash': [],
  'wr_atomic': ['wr_fetch_atomic', 'wr_set_imm64'],
  'wr_post': ['wr_send_imm64', 'wr_rdma_read64', 'wr_rdma_write64', 'wr_rdma_write64_imm',
    'wr_rdma_write64_imm32', 'wr_rdma_write64_imm64', 'wr_rdma_write_imm64',
    'wr_atomic_cmp_swp64', 'wr_atomic_fetch_add64', 'wr_set_ru_addr', 'wr_set_job_key',
    'wr_set_sge64', 'wr_set_sge64_list'],
  'wr_set_tag': ['wr_set_delivery', 'wr_set_protocol', 'wr_accept', 'wc_read_tag', 'wc_read_offer'],
}
install_man('man/uetdv.7')
foreach page, calls : manual
  install_man(f'man/uetdv_@page@.3')
  foreach call : calls
    install_symlink(f'uetdv_@call@.3', pointing_to: f'uetdv_@page@.3',
                    install_dir: get_option('mandir') / 'man3')
  endforeach
endforeach

import('pkgconfig').generate(libuetdv, name: 'libuetdv', requires: 'libibverbs',
                             description: 'Direct verbs of the rdma-uet device')

subdir('infiniband')
uetdv = declare_dependency(link_with: libuetdv, include_directories: '.', dependencies: ibverbs)
