# SPDX-License-Identifier: GPL-2.0-or-later
#
# Two machines run our code, each with its own compiler and libraries, so the project is
# configured once for each. The host side builds the guest side inside the guest's system.

project('rdma-uet', 'c',
        version: '0.1.0',
        license: 'GPL-2.0-or-later',
        meson_version: '>=1.5.0',
        default_options: ['buildtype=debugoptimized', 'c_std=gnu11', 'werror=true'])

cc = meson.get_compiler('c')

add_project_arguments(
  '-D_GNU_SOURCE',
  '-Wempty-body',
  '-Wformat-security',
  '-Wimplicit-fallthrough=2',
  '-Wmissing-prototypes',
  '-Wold-style-definition',
  '-Wshadow=local',
  '-Wstrict-prototypes',
  '-Wtype-limits',
  '-Wundef',
  '-Wwrite-strings',
  language: 'c')

hardware_abi = include_directories('include')

if get_option('side') == 'guest'
  subdir('guest-driver')
  subdir('examples')
  subdir('tests/guest')
  subdir_done()
endif

# scripts/test passes a QEMU tree that it has built and locked. Otherwise scripts/build keeps
# QEMU, the guest and the files to install up to date, in its cache.
qemu_tree = get_option('qemu_tree')
if qemu_tree == ''
  build = find_program('scripts/build')
  # Only this one can show its progress, since the next one's output is captured.
  built = custom_target('qemu-and-guest', output: 'qemu-and-guest',
                        command: [build, 'qemu', 'guest'], console: true, build_always_stale: true)
  meson.add_install_script(
    'scripts/rdma_uet/package/install.sh',
    custom_target('prefix', output: 'prefix', command: [build, 'prefix'], capture: true,
                  depends: built, build_always_stale: true, build_by_default: true))
endif

if not get_option('tests')
  subdir_done()
endif

genh = []
if qemu_tree == ''
  qemu_tree = run_command(build, 'qemu-tree', check: true).stdout().strip()
  # Named as a header so that it is made before any source that lists it is compiled.
  genh = custom_target('qemu-tree.h', output: 'qemu-tree.h', command: [build, 'qemu-tree'],
                       capture: true, build_always_stale: true)
endif

executable('udp-stream', 'scripts/rdma_uet/bench/udp-stream.c')

foreach folder : ['core', 'roce', 'uet', 'ethernet', 'link', 'faults', 'native', 'connectx3']
  subdir('hw/rdma-uet' / folder)
endforeach

subdir('tests')
