# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# Proof that traffic crossed the card. Most outside software falls back to TCP without a word.

# Whether this node has our card, and not Soft-RoCE.
has_card() {
    [[ -d /sys/bus/pci/drivers/rdma_uet ]]
}

# port_counter NAME
port_counter() {
    cat "/sys/class/infiniband/$FABRIC_DEV/ports/$FABRIC_PORT/hw_counters/$1"
}

roce_bytes() {
    has_card || { echo 0 && return; }
    ethtool -S "$FABRIC_NETDEV" | awk '/[rt]x_roce_bytes:/ { sum += $2 } END { print sum }'
}

# over_roce BYTES COMMAND...: on every node. Fails unless at least so much RoCE passed meanwhile.
over_roce() {
    local before moved status
    before=$(roce_bytes)
    fabric-barrier
    # The barriers must be reached whatever the command does, or the nodes fall out of step.
    set +e
    (
        set -e
        "${@:2}"
    )
    status=$?
    set -e
    fabric-barrier
    moved=$(($(roce_bytes) - before))
    if has_card && ((moved < $1)); then
        echo "only $moved bytes of RoCE passed, of at least $1"
        return 1
    fi
    return "$status"
}

# on RANK COMMAND...: does nothing on the other nodes.
on() {
    if ((FABRIC_RANK == $1)); then
        "${@:2}"
    fi
}
