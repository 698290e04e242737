# SPDX-License-Identifier: GPL-2.0-or-later
#
# One program holds every target. Without libFuzzer it only plays the inputs that it is given.

fuzz_sources = files(
  'alter.c',
  'connectx3-checker.c',
  'connectx3-fixture.c',
  'connectx3-play.c',
  'connectx3-seeds.c',
  'dma-checker.c',
  'fixture.c',
  'mirror.c',
  'play.c',
  'recycle.c',
  'script.c',
  'seeds.c',
  'target.c',
  'traffic.c',
)

# See dma-checker.c and recycle.c.
fuzz_link_args = []
foreach name : ['ruet_core_new', 'mmap64', 'munmap']
  fuzz_link_args += f'-Wl,--wrap=@name@'
endforeach

if fuzzing
  fuzz_sources += files('mutate.c')
  fuzz_link_args += '-fsanitize=fuzzer,address,undefined'
else
  fuzz_sources += files('replay.c')
  static_library('fuzz-mutate', 'mutate.c', dependencies: fake_machine) # for the linters
endif

executable('rdma-uet-fuzz', fuzz_sources, link_args: fuzz_link_args, dependencies: fake_machine)
