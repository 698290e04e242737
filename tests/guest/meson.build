# SPDX-License-Identifier: GPL-2.0-or-later
#
# Programs that scenarios run. They are installed in the guest's PATH.

guest_test_dependencies = [ibverbs, rdmacm, uetdv, dependency('libmlx4'), dependency('threads')]

# Older releases of rdma-core lack these operations.
guest_test_args = []
foreach operation : ['atomic_write', 'flush']
  if cc.has_header_symbol('infiniband/verbs.h', 'ibv_wr_' + operation, dependencies: ibverbs)
    guest_test_args += '-DHAVE_WR_' + operation.to_upper()
  endif
endforeach

# Linked into every program.
guest_test_helpers = static_library(
  'guest-test',
  'lib/endpoint.c',
  'lib/net.c',
  'lib/packet.c',
  'lib/rules.c',
  'lib/sink.c',
  'lib/test.c',
  'lib/uet-common.c',
  dependencies: guest_test_dependencies)

# Each program is built from the file of the same name.
guest_tests = [
  'connectx3/mlx4-steering',
  'connectx3/mlx4-verbs',
  'migration/checked-traffic',
  'recovery/aborted-creation',
  'recovery/await-reset',
  'recovery/connect-rounds',
  'recovery/every-object',
  'steering/flow-actions',
  'steering/flow-match',
  'steering/killed-process',
  'steering/netdev-offloads',
  'steering/netdev-rss',
  'steering/port-statistics',
  'steering/raw-qps',
  'steering/rss-hash',
  'steering/steering-refusals',
  'steering/work-queues',
  'uet/uet-isolation',
  'uet/uet-jobs',
  'uet/uet-objects',
  'uet/uet-post',
  'uet/uet-profiles',
  'uet/uet-scribble',
  'verbs/verbs-addresses',
  'verbs/verbs-atomics',
  'verbs/verbs-destroy',
  'verbs/verbs-errors',
  'verbs/verbs-events',
  'verbs/verbs-keys',
  'verbs/verbs-limits',
  'verbs/verbs-memory',
  'verbs/verbs-post',
  'verbs/verbs-queues',
  'verbs/verbs-reasons',
  'verbs/verbs-srq',
  'verbs/verbs-words',
]

foreach name : guest_tests
  executable(name.split('/')[1], name + '.c',
             c_args: guest_test_args,
             include_directories: hardware_abi,
             link_with: guest_test_helpers,
             dependencies: [guest_test_dependencies, uverbs_abi],
             install: true)
endforeach

if is_variable('uet_fi')
  foreach name : ['fi-endpoints', 'fi-memory', 'fi-messages']
    executable(name, 'libfabric' / name + '.c', 'libfabric/end.c',
               link_with: guest_test_helpers,
               dependencies: [guest_test_dependencies, libfabric],
               install: true)
  endforeach
endif

# For scripts/bench.
executable('verbs-bench', 'bench/main.c', 'bench/objects.c', 'bench/steer.c', 'bench/traffic.c',
           link_with: guest_test_helpers,
           dependencies: guest_test_dependencies,
           install: true)
