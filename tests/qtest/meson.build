# SPDX-License-Identifier: GPL-2.0-or-later
#
# Read both by our own build and, once grafted, by QEMU's. Ours supplies the
# variables that QEMU's has here: qemuutil, qos and emulators.

# The libqos driver, linked into every program.
rdma_uet_qtest_driver = files()

# Each program's name, and its cases.
rdma_uet_qtests = {
}

rdma_uet_qemu = emulators['qemu-system-x86_64']
rdma_uet_libqtest = get_variable('qemu_source', meson.project_source_root()) / 'tests/qtest'

foreach name, cases : rdma_uet_qtests
  test(name,
       executable(name, cases, rdma_uet_qtest_driver, genh,
                  c_args: ['-iquote', rdma_uet_libqtest],
                  dependencies: [qemuutil, qos, zlib]),
       args: ['--tap', '-k'],
       depends: rdma_uet_qemu,
       env: {'QTEST_QEMU_BINARY': rdma_uet_qemu.full_path()},
       protocol: 'tap',
       suite: 'qtest',
       timeout: 600)
endforeach
