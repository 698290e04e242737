# SPDX-License-Identifier: GPL-2.0-or-later
#
# Read both by our own build and, once grafted, by QEMU's. Ours supplies the
# variables that QEMU's has here: qemuutil, qos and emulators.

if 'qemu-system-x86_64' not in emulators
  subdir_done()
endif

# The graft puts tests/driver/ below tests/rdma-uet/, where no meson.build reaches.
rdma_uet_grafted = not is_variable('qemu_source')
rdma_uet_tests = rdma_uet_grafted ? meson.project_source_root() / 'tests/rdma-uet' : '..'

# The test driver, which needs one implementation of bus.h.
rdma_uet_driver = []
foreach name : [
  'card.c',
  'connectx3.c',
  'connectx3-memory.c',
  'connectx3-post.c',
  'connectx3-queues.c',
  'connectx3-steering.c',
  'connectx3-workload.c',
  'debug.c',
  'frame.c',
  'objects.c',
  'peer.c',
  'qp.c',
  'region.c',
  'ring.c',
  'roce.c',
  'shared.c',
  'steering.c',
  'uet.c',
  'workload.c',
]
  rdma_uet_driver += files(rdma_uet_tests / 'driver' / name)
endforeach
rdma_uet_qemu_bus = files(rdma_uet_tests / 'driver/qemu-debug.c', rdma_uet_tests / 'driver/qemu.c')

# Each program's name, and its cases.
rdma_uet_qtests = {
  'rdma-uet-debug-test': files('debug-test.c'),
  'rdma-uet-cable-test': files('cable-test.c'),
  'rdma-uet-connectx3-pci-test': files('connectx3-pci-test.c'),
  'rdma-uet-connectx3-traffic-test': files('connectx3-traffic-test.c'),
  'rdma-uet-flow-control-test': files('flow-control-test.c'),
  'rdma-uet-iommu-test': files('iommu-test.c'),
  'rdma-uet-inspect-test': files('inspect-test.c'),
  'rdma-uet-isolation-test': files('isolation-test.c'),
  'rdma-uet-migration-test': files('migration-test.c'),
  'rdma-uet-pci-test': files('pci-test.c'),
  'rdma-uet-properties-test': files('properties-test.c'),
  'rdma-uet-reentry-test': files('reentry-test.c'),
  'rdma-uet-rss-test': files('rss-test.c'),
  'rdma-uet-slot-test': files('slot-test.c'),
  'rdma-uet-traffic-test': files('traffic-test.c'),
  'rdma-uet-uet-test': files('uet-test.c'),
}

rdma_uet_qemu = emulators['qemu-system-x86_64']
rdma_uet_libqtest = get_variable('qemu_source', meson.project_source_root()) / 'tests/qtest'

rdma_uet_qtest_args = ['-iquote', rdma_uet_libqtest,
                       '-iquote', meson.current_source_dir() / rdma_uet_tests]
rdma_uet_qtest_driver = static_library('rdma-uet-qtest', rdma_uet_driver, rdma_uet_qemu_bus, genh,
                                       c_args: rdma_uet_qtest_args,
                                       dependencies: [qemuutil, qos])

foreach name, cases : rdma_uet_qtests
  test(name,
       executable(name, cases, genh,
                  c_args: rdma_uet_qtest_args,
                  link_with: rdma_uet_qtest_driver,
                  dependencies: [qemuutil, qos]),
       args: ['--tap', '-k'],
       depends: rdma_uet_qemu,
       env: {'QTEST_QEMU_BINARY': rdma_uet_qemu.full_path()},
       protocol: 'tap',
       suite: 'qtest',
       timeout: 600)
endforeach
