# SPDX-License-Identifier: GPL-2.0-or-later

# Each program is built from the file of the same name.
unit_tests = [
  'test-atomics',
  'test-backpressure',
  'test-batching',
  'test-budget',
  'test-commands',
  'test-connectx3-commands',
  'test-connectx3-ethernet',
  'test-connectx3-events',
  'test-connectx3-keys',
  'test-connectx3-migration',
  'test-connectx3-queues',
  'test-connectx3-refusals',
  'test-connectx3-steering',
  'test-connectx3-wire',
  'test-dcqcn',
  'test-dead-peers',
  'test-descriptors',
  'test-device',
  'test-device-faults',
  'test-error-log',
  'test-fault-rules',
  'test-flow',
  'test-garbage',
  'test-keys',
  'test-limits',
  'test-link',
  'test-live-changes',
  'test-memory',
  'test-migration',
  'test-multicast',
  'test-nscc',
  'test-objects',
  'test-pause',
  'test-port',
  'test-pvrdma',
  'test-qp-states',
  'test-queues',
  'test-roce-requester',
  'test-roce-responder',
  'test-roce-unreliable',
  'test-roce-wire',
  'test-rss-hash',
  'test-segments',
  'test-srq',
  'test-stats',
  'test-uet-initiator',
  'test-uet-objects',
  'test-uet-peers',
  'test-uet-profiles',
  'test-uet-target',
  'test-uet-wire',
  'test-whole-words',
  'test-wire-faults',
  'test-wq',
]

unit_programs = {}
foreach name : unit_tests
  unit_programs += {name: files(name + '.c')}
endforeach

# These qtests need only the bus, so they run on the bare core too.
foreach name : ['connectx3-traffic', 'inspect', 'isolation', 'rss', 'traffic', 'uet']
  unit_programs += {'test-' + name: rdma_uet_qtests[f'rdma-uet-@name@-test']}
endforeach

# These run a second time, on a card that migrates at every turn.
migrating = [
  'test-atomics',
  'test-connectx3-commands',
  'test-connectx3-ethernet',
  'test-connectx3-events',
  'test-connectx3-keys',
  'test-connectx3-queues',
  'test-connectx3-traffic',
  'test-connectx3-wire',
  'test-dcqcn',
  'test-keys',
  'test-live-changes',
  'test-pause',
  'test-port',
  'test-qp-states',
  'test-queues',
  'test-roce-requester',
  'test-roce-responder',
  'test-roce-unreliable',
  'test-srq',
  'test-stats',
  'test-uet-initiator',
  'test-uet-objects',
  'test-uet-peers',
  'test-uet-profiles',
  'test-uet-target',
  'test-whole-words',
]

foreach name, sources : unit_programs
  program = executable(name, sources, dependencies: [fake_machine, dependency('zlib')])
  test(name, program, suite: 'unit', kwargs: g_test)
  if name in migrating
    test(name.replace('test-', 'migrating-'), program, env: {'RDMA_UET_MIGRATE': '1'},
         suite: 'unit', kwargs: g_test)
  endif
endforeach

test('test-saved-states',
     executable('test-saved-states', 'test-saved-states.c',
                c_args: '-DSTATES_FOLDER="@0@"'.format(meson.current_source_dir() / 'states'),
                dependencies: [fake_machine, dependency('zlib')]),
     suite: 'unit', kwargs: g_test)

# Every object file of the core is linked, so any use of a higher layer fails here.
test('test-core',
     executable('test-core', 'test-core.c', device_folder / 'core/crc-portable.c',
                link_whole: bare_core,
                dependencies: [qemuutil, dependency('zlib')]),
     suite: 'unit', kwargs: g_test)

# A tool, not a test: prints the UET headers in capture files.
executable('uet-decode', 'uet-decode.c', dependencies: rdma_uet_core)
