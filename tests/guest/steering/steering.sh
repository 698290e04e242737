# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# Raw QPs, WQs, RSS, flows, counters and statistics, on two cards of two ports.
#
# fabric: --ports 2

. lib/scenario.sh

mac_of() {
    echo "52:54:00:77:01:0$(($1 + 1))"
}

# Nothing tells the client when the server is ready, so it runs until the server has had enough.
raw_ethernet() {
    local tool=(timeout "$case_timeout" raw_ethernet_bw -F -s 1024 -n 200)
    tool+=(-B "$(mac_of "$FABRIC_RANK")" -E "$(mac_of $((!FABRIC_RANK)))")
    fabric-barrier
    if ((FABRIC_RANK == 0)); then
        trap 'touch raw-server-ended' EXIT
        "${tool[@]}" --server | grep -E '^ 1024 +200 '
    else
        until [[ -e raw-server-ended ]]; do
            "${tool[@]}" --client | grep -E '^ 1024 +200 '
        done
    fi
}

example() {
    local output
    output=$(timeout "$case_timeout" rss-spread)
    echo "$output"
    # The key and the flows are fixed, and so are the shares.
    equal "$(awk '$1 ~ /^[0-9]+$/ { sum += $3; used += $3 > 0 } END { print used, sum }' \
        <<<"$output")" '4 1000'
    grep -qx 'flow counters: 1000 packets, 64000 bytes' <<<"$output"
}

program raw-qps
program work-queues
program rss-hash
program flow-match
program flow-actions
program port-statistics
program killed-process
program netdev-rss
program netdev-offloads
check raw_ethernet_bw raw_ethernet
check example example
program steering-refusals
