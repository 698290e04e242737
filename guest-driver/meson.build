# SPDX-License-Identifier: GPL-2.0-or-later
#
# The guest's userland. kernel/ is built by kbuild.

ibverbs = dependency('libibverbs')
rdmacm = dependency('librdmacm')

rdma_core = get_option('rdma_core')
assert(rdma_core != '', 'the provider needs rdma-core\'s source: set -Drdma_core')

# A provider uses headers that rdma-core does not install, and symbols that are versioned by
# the private ABI's number.
rdma_core_headers = meson.current_build_dir() / 'rdma-core'
run_command(files('provider/configure'), rdma_core, rdma_core_headers,
            ibverbs.get_variable('includedir') / 'infiniband', check: true)
rdma_core_private = declare_dependency(
  compile_args: ['-isystem', rdma_core_headers],
  dependencies: [ibverbs, dependency('threads')])
provider_suffix = '-rdmav@0@.so'.format(
  cc.get_define('IBVERBS_PABI_VERSION', prefix: '#include <config.h>',
                dependencies: rdma_core_private))

# For the headers in common/.
shared_with_kernel = include_directories('.')

subdir('uapi/kernel-abi')
subdir('provider')
subdir('tools')

libfabric = dependency('libfabric', required: false)
if libfabric.found() and cc.has_header('rdma/providers/fi_prov.h', dependencies: libfabric)
  subdir('libfabric')
endif
