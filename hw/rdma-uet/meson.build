# SPDX-License-Identifier: GPL-2.0-or-later
# Read by QEMU's build.  The host tests build the core's folders without it.
rdma_uet_core_files = []
subdir('core')
subdir('debug')
subdir('roce')
subdir('uet')
subdir('state')

system_ss.add(when: 'CONFIG_RDMA_UET',
              if_true: [files('debug-properties.c', 'dma.c', 'migration.c', 'nic.c', 'pci.c',
                              'properties.c', 'rest.c'),
                        files('doorbell-bar.c', 'interrupt.c'),
                        rdma_uet_core_files, dependency('libisal')])
subdir('cable')
