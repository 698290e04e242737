# SPDX-License-Identifier: GPL-2.0-or-later

# Linked into every program.
sim_helpers = files()

# Each program is built from the file of the same name.
sim_tests = [
]

foreach name : sim_tests
  test(name, executable(name, name + '.c', sim_helpers, dependencies: rdma_uet_core),
       suite: 'sim', kwargs: g_test)
endforeach
