# SPDX-License-Identifier: GPL-2.0-or-later

# Linked into every program.
unit_helpers = files()

# Each program is built from the file of the same name.
unit_tests = [
]

foreach name : unit_tests
  test(name, executable(name, name + '.c', unit_helpers, dependencies: rdma_uet_core),
       suite: 'unit', kwargs: g_test)
endforeach
