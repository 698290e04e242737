# SPDX-License-Identifier: GPL-2.0-or-later
#
# Example programs. They are installed in the guest's PATH.

executable('rss-spread', 'rss-spread.c', dependencies: ibverbs, install: true)
