# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# Proof that traffic crossed the card. Most outside software falls back to TCP without a word.

# Whether this node has our card, and not Soft-RoCE.
has_card() {
    [[ -d /sys/bus/pci/drivers/rdma_uet ]]
}

# port_counter NAME: by netlink, since sysfs repeats a value until the next jiffy.
port_counter() {
    rdma statistic show link "$FABRIC_DEV/$FABRIC_PORT" | grep -oP "(?<= $1 )[0-9]+"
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

# rping_within_one_vm: both ends are on this node, and the card loops their packets back.
rping_within_one_vm() {
    local before rping=(timeout "${case_timeout:?}" rping -V -C 100)
    before=$(port_counter loopback_packets)
    "${rping[@]}" -s &
    eventually shows LISTEN rdma resource show cm_id
    "${rping[@]}" -c -a "$HOSTNAME"
    wait $!
    (($(port_counter loopback_packets) > before + 100))
}

# on RANK COMMAND...: does nothing on the other nodes.
on() {
    if ((FABRIC_RANK == $1)); then
        "${@:2}"
    fi
}
