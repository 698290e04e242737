# SPDX-License-Identifier: GPL-2.0-or-later

# The test driver on a fake machine around the core.
fake_includes = include_directories('..')
fake_machine = declare_dependency(
  link_with: static_library('fake-machine', 'debug.c', 'machine.c', 'uet-peer.c', 'wire.c',
                            rdma_uet_driver,
                            include_directories: fake_includes,
                            dependencies: rdma_uet_core),
  include_directories: fake_includes,
  dependencies: rdma_uet_core)
