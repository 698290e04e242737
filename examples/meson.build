# SPDX-License-Identifier: GPL-2.0-or-later
#
# Example programs. rss-spread is installed in the guest's PATH. Users build the others with make;
# they are here for the compiler's and clang-tidy's checks.

executable('rss-spread', 'rss-spread.c', dependencies: ibverbs, install: true)
executable('ring', 'verbs-ring/ring.c', dependencies: [ibverbs, rdmacm])
executable('alltoall', 'uet-alltoall/alltoall.c', dependencies: uetdv)
