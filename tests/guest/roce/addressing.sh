# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# RDMA follows its netdev: to a new address or MTU, through a link flap, and into a namespace.
#
# fabric: --ports 2

. lib/scenario.sh

netdev=$FABRIC_NETDEV2
host=$((FABRIC_RANK + 1))

# rping_at NAME ADDRESS: node 0 serves. A message is several packets at any MTU.
rping_at() {
    pair "$1" "rping -s -V -C 3 -S 9000 -a $2" "rping -c -V -C 3 -S 9000 -a $2"
}

# has_gid SUBNET: port 2 has a GID for this node's address in 10.77.SUBNET.0/24.
has_gid() {
    grep -qs "ffff:0a4d:$(printf %02x%02x "$1" "$host")" \
        "/sys/class/infiniband/$FABRIC_DEV"/ports/2/gids/*
}

port_is() {
    [[ $(<"/sys/class/infiniband/$FABRIC_DEV/ports/2/state") == *"$1" ]]
}

readdress() {
    ip address add "10.77.3.$host/24" dev "$netdev"
    ip address delete "10.77.2.$host/24" dev "$netdev"
    eventually has_gid 3
    eventually fails has_gid 2
}

smaller_mtu() {
    ip link set "$netdev" mtu 1280
    ibv_devinfo -d "$FABRIC_DEV" -i 2 | grep 'active_mtu.*1024'
}

flap() {
    ip link set "$netdev" down
    eventually port_is DOWN
    ip link set "$netdev" up
    eventually port_is ACTIVE
    eventually has_gid 3
}

enter_namespace() {
    ip netns add n1
    ip link set "$netdev" netns n1
    ip -n n1 address add "10.77.4.$host/24" dev "$netdev"
    ip -n n1 link set "$netdev" up
    eventually has_gid 4
    eventually port_is ACTIVE
}

leave_namespace() {
    ip netns delete n1
    eventually ip address add "10.77.5.$host/24" dev "$netdev"
    ip link set "$netdev" up
    eventually has_gid 5
    eventually port_is ACTIVE
}

listens() {
    [[ $(ip netns exec n1 rdma resource show cm_id) == *LISTEN* ]]
}

rping_in_namespace() {
    local rping=(timeout "$case_timeout" ip netns exec n1 rping -V -C 10 -a 10.77.4.1)
    if ((FABRIC_RANK == 0)); then
        "${rping[@]}" -s &
        eventually listens || true
        fabric-barrier
        wait $!
    else
        fabric-barrier
        "${rping[@]}" -c
    fi
}

check address/change readdress
rping_at address/rping 10.77.3.1
check mtu/change smaller_mtu
rping_at mtu/rping 10.77.3.1
check link/flap flap
rping_at link/rping 10.77.3.1
check namespace/enter enter_namespace
check namespace/rping rping_in_namespace
check namespace/leave leave_namespace
rping_at namespace/rping-afterwards 10.77.5.1
