# SPDX-License-Identifier: GPL-2.0-or-later

sim_programs = {
  'lossy': files('lossy.c', 'atomic.c', 'reliable.c', 'unreliable.c'),
  'uet': files('uet.c'),
  'uet-profiles': files('uet-profiles.c'),
  'congestion': files('congestion.c', 'incast.c'),
  'rss': files('rss.c'),
}

foreach name, sources : sim_programs
  test(name, executable(name, sources, 'seeds.c', dependencies: fake_machine),
       suite: 'sim', kwargs: g_test)
endforeach
