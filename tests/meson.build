# SPDX-License-Identifier: GPL-2.0-or-later
#
# Host tests are compiled as QEMU compiles its own, against its headers and libraries.

qemu_source = qemu_tree / 'source'
qemu_build = qemu_tree / 'build'

qemu_args = [
  '-D_FILE_OFFSET_BITS=64',
  '-fno-strict-aliasing',
  '-fwrapv',
  '-mcx16',
  '-Wvla',
  '-isystem', qemu_source / 'linux-headers',
]
# Our folders come first, since QEMU's tree links to a copy of them.
foreach folder : [
  meson.project_source_root(),
  meson.project_source_root() / 'include',
  meson.project_source_root() / 'hw/rdma-uet',
  qemu_build,
  qemu_source,
  qemu_source / 'include',
  qemu_source / 'host/include' / host_machine.cpu_family(),
  qemu_source / 'host/include/generic',
]
  qemu_args += ['-iquote', folder]
endforeach

libisal = dependency('libisal')
qemuutil = declare_dependency(
  compile_args: qemu_args,
  sources: genh,
  link_args: [
    qemu_build / 'libqom.a',
    qemu_build / 'libevent-loop-base.a',
    qemu_build / 'libqemuutil.a',
  ],
  dependencies: [
    dependency('glib-2.0', include_type: 'system'),
    dependency('threads'),
    cc.find_library('m'),
  ])
qos = declare_dependency(link_args: qemu_build / 'tests/qtest/libqos/libqos.a')

# libqtest tells the architecture from the program's name.
emulator = get_option('qemu')
if emulator == ''
  emulator = meson.project_source_root() / 'scripts/qemu'
endif
emulators = {
  'qemu-system-x86_64': custom_target(
    output: 'qemu-system-x86_64',
    command: ['ln', '--symbolic', '--force', emulator, '@OUTPUT@']),
}

# A build with clang is one for libFuzzer. Only the device is instrumented, which keeps runs quick.
# The depth of the stack varies from run to run, and would make a seeded run do so too.
fuzzing = cc.get_id() == 'clang'
fuzzing_args = not fuzzing ? [] : [
  '-fsanitize=fuzzer-no-link,address,undefined',
  '-fno-sanitize-recover=all',
  '-fno-sanitize-coverage=stack-depth',
]

# The core needs nothing else of the device, but for one of its two files of CRCs.
device_folder = meson.project_source_root() / 'hw/rdma-uet'
bare_core = static_library('rdma-uet-bare-core', rdma_uet_core_files,
                           qemu_source / 'net/checksum.c', qemu_source / 'net/eth.c',
                           c_args: fuzzing_args, dependencies: qemuutil)

# The device without its PCI shell, and all that it needs.
rdma_uet_core = declare_dependency(
  link_with: static_library('rdma-uet-core', device_folder / 'core/crc-isal.c',
                            rdma_uet_roce_files, rdma_uet_uet_files, rdma_uet_ethernet_files,
                            rdma_uet_link_files, rdma_uet_faults_files, rdma_uet_native_files,
                            rdma_uet_connectx3_files,
                            objects: bare_core.extract_all_objects(recursive: false),
                            c_args: fuzzing_args, dependencies: [qemuutil, libisal]),
  dependencies: [qemuutil, libisal])

# For test(..., kwargs: g_test) on a program that uses glib's test framework.
g_test = {'args': ['--tap', '-k'], 'protocol': 'tap', 'timeout': 600}

subdir('qtest')
subdir('fake')
subdir('unit')
subdir('sim')
subdir('fuzz')
