#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
#
# Runs on every node, in the shared folder. One node builds for all.
set -eu

if [ "$FABRIC_RANK" = 0 ]; then
    make
fi
fabric-barrier
./ring
