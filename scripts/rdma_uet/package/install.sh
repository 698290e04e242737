#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
#
# What `meson install` runs. Its argument is a file with the name of the folder to install. It
# builds nothing, so under sudo it needs no cache of root's own.
set -eu

files=$(cat "$1")
prefix=$MESON_INSTALL_DESTDIR_PREFIX
if [ ! -d "$files" ]; then
    echo "install: $files is no longer in the cache; run meson compile first" >&2
    exit 1
fi
umask 022
mkdir -p "$prefix"
rm -rf "$prefix/lib/rdma-uet" "$prefix/share/doc/rdma-uet"
cp --recursive --no-dereference --remove-destination "$files/." "$prefix"
