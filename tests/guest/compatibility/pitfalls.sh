# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# Failures that users have reported on other software devices, and that no other scenario covers.
# ../README.md lists them all.
#
# fabric short:
# fabric full: --timeout 1800
# fabric full-alone: --nodes 1

. lib/scenario.sh
. lib/card.sh

rounds=$((SCENARIO_FULL ? 2000 : 10))

resources() {
    rdma resource show
    has_connectx3 || cat /sys/kernel/debug/rdma_uet/*/objects
}

resources_are() {
    equal "$(resources)" "$1"
}

# The server is told to stop, since `rping -P` has no end of its own.
connect_and_close() {
    local before round
    before=$(resources)
    if ((FABRIC_RANK == 0)); then
        rping -s -P >/dev/null 2>&1 &
        eventually shows LISTEN rdma resource show cm_id
    fi
    fabric-barrier
    for ((round = 0; FABRIC_RANK && round < rounds; round++)); do
        timeout "$case_timeout" rping -c -a node0 -C 1 >/dev/null
    done
    fabric-barrier
    ((FABRIC_RANK)) || kill $!
    eventually resources_are "$before"
}

few_receives() {
    local before stream="timeout $case_timeout ib_send_bw -F -n 500 -s 4096"
    before=$(port_counter rnr_naks_sent)
    fabric-pair "$stream -r 2" "$stream -t 128 node0"
    ((FABRIC_RANK || $(port_counter rnr_naks_sent) > before))
}

pci_parent() {
    shows '/0000:..:..\..$' readlink -f "/sys/class/infiniband/$FABRIC_DEV/device"
}

if ((FABRIC_SIZE == 1)); then
    check rping-within-one-vm rping_within_one_vm
    done_testing
fi

for size in 1 1023 1024 1025 4097; do
    both "around-the-mtu/$size" "ib_write_lat -F -n 5 -m 1024 -s $size"
done
check few-receives few_receives
check pci-parent pci_parent
check connect-and-close connect_and_close
