#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
#
# Installed as rdma-uet-qemu. It is a script because libvirt's AppArmor profile lets the daemon run
# programs in /usr/bin, and judges a link by its target. A domain may run no readlink.
self=$0
[ ! -L "$self" ] || self=$(readlink -f -- "$self")
exec "${self%/*}/../lib/rdma-uet/qemu/qemu-system-x86_64" "$@"
