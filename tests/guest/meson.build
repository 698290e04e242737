# SPDX-License-Identifier: GPL-2.0-or-later
#
# Programs that scenarios run. They are installed in the guest's PATH.

# Linked into every program.
guest_test_helpers = files()

# Each program is built from the file of the same name.
guest_tests = [
]

foreach name : guest_tests
  executable(name, name + '.c', guest_test_helpers,
             include_directories: hardware_abi,
             dependencies: [ibverbs, rdmacm, uetdv, dependency('threads')],
             install: true)
endforeach
