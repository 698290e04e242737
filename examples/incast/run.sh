#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
#
# Every other node writes to node 0 at once: see docs/congestion.md.
# Usage: run.sh [roce|uet] [MESSAGES], where each sender has so many messages of 64 KiB.
set -eu -o pipefail

transport=${1:-roce}
messages=${2:-600}

# One end of the transfer from this rank to node 0.
roce() {
    local server=()
    ((FABRIC_RANK == 0)) || server=(node0)
    ib_write_bw -x "$FABRIC_GID" -p $((18000 + $1)) -n "$messages" -N "${server[@]}" |
        awk '$1 == 65536 { printf "%.1f Mbit/s\n", $4 * 8.388608 }'
}

uet() {
    uet-job --id "$1" --hosts "node$1,node0" -- uet_bw --iters "$messages" |
        awk '$3 == 65536 { printf "%.1f Mbit/s\n", $(NF - 1) * 8.388608 }'
}

if [[ $transport != roce && $transport != uet ]]; then
    echo "usage: $0 [roce|uet] [MESSAGES]" >&2
    exit 2
fi

receivers=()
for ((rank = 1; FABRIC_RANK == 0 && rank < FABRIC_SIZE; rank++)); do
    "$transport" "$rank" >/dev/null &
    receivers+=($!)
done
while [[ $transport == roce ]] && (($(ss -Hltn 'sport > 18000' | wc -l) < ${#receivers[@]})); do
    sleep 0.1
done
fabric-barrier
((FABRIC_RANK == 0)) || "$transport" "$FABRIC_RANK"
for receiver in "${receivers[@]}"; do
    wait "$receiver"
done

# The driver of connectx3 has none of these counters.
ethtool -S "$FABRIC_NETDEV" |
    awk '/cnp|ecn|discards|trims|pause_ctrl|storm|retransmits|ack_timeouts/ && $2 { printf "%s %s  ", $1, $2 } END { print "" }'
