# SPDX-License-Identifier: GPL-2.0-or-later

test('lossy',
     executable('lossy', 'lossy.c', 'atomic.c', 'reliable.c', 'unreliable.c', dependencies: fake_machine),
     suite: 'sim', kwargs: g_test)
test('uet', executable('uet', 'uet.c', dependencies: fake_machine), suite: 'sim', kwargs: g_test)
test('rss', executable('rss', 'rss.c', dependencies: fake_machine), suite: 'sim', kwargs: g_test)
