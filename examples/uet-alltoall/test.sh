#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
#
# Runs on every node, in the shared folder: two jobs at once, with the same QP numbers.
set -eu

if [ "$FABRIC_RANK" = 0 ]; then
    make
fi
fabric-barrier
# A job runs as an unprivileged user, whom the shared folder may not admit.
install alltoall /usr/local/bin
uet-job --id 1 -- alltoall &
uet-job --id 2 -- alltoall
wait $!
