# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# The kernel driver: its netdevs' settings, and unloading and loading it.
#
# fabric: --ports 2 --cpus 2

. lib/scenario.sh

reach() {
    ping -c 1 -w 30 "$@" "$peer"
}

port_shows() {
    shows "$2" ibv_devinfo -d "$FABRIC_DEV" -i "$1"
}

objects() {
    cat /sys/kernel/debug/rdma_uet/*/objects
}

identity() {
    local function
    function=$(readlink -f "/sys/class/infiniband/$FABRIC_DEV/device")
    equal "$(<"$function/vendor"):$(<"$function/device")" 0x1af4:0x10f0
    shows "driver: rdma_uet.*bus-info: ${function##*/}" ethtool -i "$FABRIC_NETDEV"
    shows 'Speed: 40000Mb/s.*Link detected: yes' ethtool "$FABRIC_NETDEV"
    shows "$(<"/sys/class/net/$FABRIC_NETDEV2/address")" ethtool -P "$FABRIC_NETDEV2"
}

queries() {
    shows 'RX:\s+512' ethtool -g "$FABRIC_NETDEV"
    shows 'toeplitz: on' ethtool -x "$FABRIC_NETDEV"
    shows 'IP SA.*IP DA.*src port.*dst port' ethtool -n "$FABRIC_NETDEV" rx-flow-hash udp6
}

bad_settings() {
    fails ethtool -L "$FABRIC_NETDEV" combined 17
    fails ethtool -L "$FABRIC_NETDEV" combined 0
    fails ethtool -X "$FABRIC_NETDEV" hfunc xor
    fails ethtool -X "$FABRIC_NETDEV" equal 17
    fails ip link set "$FABRIC_NETDEV" mtu 65000
    reach
}

# mtu BYTES PATH_MTU: a frame of that size crosses whole, and RoCE's MTU follows.
mtu() {
    ip link set "$FABRIC_NETDEV" mtu "$1"
    fabric-barrier
    reach -M 'do' -s $(($1 - 28))
    port_shows 1 "active_mtu:\\s+$2"
    fabric-barrier
}

# offloads on|off: TCP carries a file intact.
offloads() {
    ethtool -K "$FABRIC_NETDEV" rx "$1" tx "$1" sg "$1" rxhash "$1"
    shows "rx-checksumming: $1.tx-checksumming: $1" ethtool -k "$FABRIC_NETDEV"
    fabric-pair "timeout $case_timeout busybox nc -l -p 5000 -e cat /usr/bin/bash" \
        "timeout $case_timeout cmp /usr/bin/bash - </dev/tcp/$peer/5000"
}

interface_down() {
    ip link set "$FABRIC_NETDEV" down
    port_shows 1 PORT_DOWN
    port_shows 2 PORT_ACTIVE
    fabric-link-up
    port_shows 1 PORT_ACTIVE
    fabric-barrier
    reach
}

reload() {
    rmmod rdma_uet
    fails test -e "/sys/class/infiniband/$FABRIC_DEV"
    fails test -e "/sys/class/net/$FABRIC_NETDEV"
    fabric-link-up
    eventually shows "^$objects_at_boot\$" objects
    fabric-barrier
}

# The driver lets go of a card that a process is still using.
unbind_in_use() {
    local driver=/sys/bus/pci/drivers/rdma_uet function
    function=$(readlink -f "/sys/class/infiniband/$FABRIC_DEV/device")
    ibv_rc_pingpong -g "$FABRIC_GID" -p 18700 &
    eventually shows 'type RC' rdma resource show qp
    echo "${function##*/}" >$driver/unbind
    kill $!
    wait
    echo "${function##*/}" >$driver/bind
    fabric-link-up
    eventually shows "^$objects_at_boot\$" objects
    fabric-barrier
}

# roce_works NAME: also takes note of the names and GID indexes that the card has now.
roce_works() {
    reread_environment
    pair "$1/rping" 'rping -s -V -C 2' "rping -c -V -C 2 -a $peer"
    fabric-barrier
}

objects_at_boot=$(objects)

check ethtool/identity identity
check ethtool/queries queries
check ethtool/bad-settings bad_settings
fabric-barrier
check ethtool/offloads-off offloads off
check ethtool/offloads-on offloads on
check mtu/1500 mtu 1500 1024
both mtu/1500/pingpong "lib/pingpong rc -g $FABRIC_GID -m 1024"
check mtu/9000 mtu 9000 4096
check interface-down interface_down
roce_works interface-down
check reload reload
roce_works reload
check unbind-in-use unbind_in_use
roce_works unbind-in-use
