# SPDX-License-Identifier: GPL-2.0-or-later
#
# Programs that scenarios run. They are installed in the guest's PATH.

guest_test_dependencies = [ibverbs, rdmacm, uetdv, dependency('threads')]

# Linked into every program.
guest_test_helpers = static_library(
  'guest-test',
  'lib/endpoint.c',
  'lib/net.c',
  'lib/packet.c',
  'lib/rules.c',
  'lib/sink.c',
  'lib/test.c',
  'uet-common.c',
  dependencies: guest_test_dependencies)

# Each program is built from the file of the same name.
guest_tests = [
  'aborted-creation',
  'await-reset',
  'checked-traffic',
  'connect-rounds',
  'every-object',
  'flow-actions',
  'flow-match',
  'killed-process',
  'netdev-offloads',
  'netdev-rss',
  'port-statistics',
  'raw-qps',
  'rss-hash',
  'steering-refusals',
  'uet-isolation',
  'uet-jobs',
  'uet-objects',
  'uet-post',
  'uet-scribble',
  'verbs-addresses',
  'verbs-atomics',
  'verbs-destroy',
  'verbs-errors',
  'verbs-events',
  'verbs-keys',
  'verbs-limits',
  'verbs-memory',
  'verbs-post',
  'verbs-queues',
  'verbs-srq',
  'verbs-words',
  'work-queues',
]

foreach name : guest_tests
  executable(name, name + '.c',
             include_directories: hardware_abi,
             link_with: guest_test_helpers,
             dependencies: [guest_test_dependencies, uverbs_abi],
             install: true)
endforeach

# For scripts/bench.
executable('verbs-bench', 'bench/main.c', 'bench/objects.c', 'bench/steer.c', 'bench/traffic.c',
           link_with: guest_test_helpers,
           dependencies: guest_test_dependencies,
           install: true)
