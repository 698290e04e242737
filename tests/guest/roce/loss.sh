# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# Checked transfers between two cards that each lose one frame in a hundred.
#
# fabric short: --device-opts faults=drop:rate=1%
# fabric full: --device-opts faults=drop:rate=1%

. lib/scenario.sh
. lib/card.sh

# Enough for a dozen losses or more, even in the short run.
pings=50 messages=60
if [[ $SCENARIO_FULL ]]; then
    pings=1000 messages=1000 case_timeout=300
fi

# resending COMMAND...: it succeeds, and node 0, which moves the data, has had to send some again.
resending() {
    local counter
    local -A moved
    for counter in tx_packets retransmits ack_timeouts; do
        moved[$counter]=$(port_counter $counter)
    done
    "$@"
    for counter in "${!moved[@]}"; do
        moved[$counter]=$(($(port_counter "$counter") - moved[$counter]))
        echo "$counter ${moved[$counter]}"
    done
    ((FABRIC_RANK != 0 || moved[retransmits] > 0))
}

checked_rping="timeout $case_timeout rping -V -S 65000 -C $pings"
check rping resending fabric-pair "$checked_rping -s" "$checked_rping -c -a $peer"
for mode in '' --ordered; do
    check "uet_bw${mode#-}" resending \
        uet-job -- uet_bw --check $mode --op send,write,read --size 65000 -n $messages
done
