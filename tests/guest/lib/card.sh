# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# Proof that traffic crossed the card. Most outside software falls back to TCP without a word.

has_connectx3() {
    [[ -d /sys/bus/pci/drivers/mlx4_core ]]
}

# Whether this node has one of our cards, and not Soft-RoCE.
has_card() {
    [[ -d /sys/bus/pci/drivers/rdma_uet ]] || has_connectx3
}

# standard_counter NAME: one of those that every InfiniBand port has.
standard_counter() {
    cat "/sys/class/infiniband/$FABRIC_DEV/ports/$FABRIC_PORT/counters/$1"
}

# port_counter NAME: by netlink, since sysfs repeats a value until the next jiffy.
port_counter() {
    local name=$1
    if has_connectx3; then
        case $name in
        rnr_naks_sent) name=rq_num_rnr ;;
        loopback_packets) standard_counter port_rcv_packets && return ;;
        esac
    fi
    rdma statistic show link "$FABRIC_DEV/$FABRIC_PORT" | grep -oP "(?<= $name )[0-9]+"
}

roce_bytes() {
    if has_connectx3; then
        # These count words, and no traffic of the netdev.
        echo $((4 * ($(standard_counter port_xmit_data) + $(standard_counter port_rcv_data))))
    elif has_card; then
        ethtool -S "$FABRIC_NETDEV" | awk '/[rt]x_roce_bytes:/ { sum += $2 } END { print sum }'
    else
        echo 0
    fi
}

uet_bytes() {
    echo $(($(port_counter tx_uet_bytes) + $(port_counter rx_uet_bytes)))
}

# moving COUNTER BYTES COMMAND...: on every node. Fails unless the function COUNTER grows so much.
moving() {
    local before moved status
    before=$($1)
    fabric-barrier
    # The barriers must be reached whatever the command does, or the nodes fall out of step.
    set +e
    (
        set -e
        "${@:3}"
    )
    status=$?
    set -e
    fabric-barrier
    moved=$(($($1) - before))
    if has_card && ((moved < $2)); then
        echo "$1 grew by only $moved, of at least $2"
        return 1
    fi
    return "$status"
}

# over_roce BYTES COMMAND...: at least so much RoCE must pass meanwhile.
over_roce() {
    moving roce_bytes "$@"
}

# over_uet BYTES COMMAND...: the same for UET, and no RoCE may pass.
over_uet() {
    local before
    before=$(roce_bytes)
    moving uet_bytes "$@"
    equal "$(roce_bytes)" "$before"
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
