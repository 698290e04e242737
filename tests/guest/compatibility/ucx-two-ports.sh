# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
# fabric: --packages ucx-utils --ports 2
#
# UCX on a card with two ports, which it takes for one device.

. lib/scenario.sh
. lib/card.sh

case_timeout=120

# perftest [VARIABLE=VALUE...]: it succeeds with no warning. Its input must be a terminal, or it
# expects to have been started by MPI.
perftest() {
    local command="timeout -k 5 $case_timeout env $* ucx_perftest -t tag_bw -s 65536 -n 20 -w 2 -f"
    fabric-pair "$command </dev/ttyS0" "$command node0 </dev/ttyS0" 2>&1 | tee /tmp/ucx.out
    equal "${PIPESTATUS[0]}" 0
    fails grep -E 'WARN|ERROR' /tmp/ucx.out
}

check no-variable over_roce $((20 << 16)) perftest
check only-rc perftest UCX_TLS=rc
check only-tcp perftest UCX_TLS=tcp
check second-port perftest "UCX_NET_DEVICES=$FABRIC_DEV2:$FABRIC_PORT2"
