# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# What a command may count on in a fabric, on either kind of card.
#
# fabric rdma-uet: --ports 2
# fabric rxe: --nic rxe --ports 2 --cpus 2

. lib/scenario.sh

identity() {
    equal "$(id -u)" 0
    equal "$PWD" /mnt/share
    equal "$FABRIC_SIZE" 2
    equal "$HOSTNAME" "node$FABRIC_RANK"
}

path_mtu() {
    ibv_devinfo -d "$FABRIC_DEV" -i "$FABRIC_PORT" | grep -E 'active_mtu:\s+4096'
}

# gid_of DEVICE PORT INDEX NETDEV HOST
gid_of() {
    local port=/sys/class/infiniband/$1/ports/$2 address octets
    read -r address _ < <(getent ahostsv4 "$5")
    IFS=. read -ra octets <<<"$address"
    equal "$(<"$port/gids/$3")" \
        "$(printf '0000:0000:0000:0000:0000:ffff:%02x%02x:%02x%02x' "${octets[@]}")"
    equal "$(<"$port/gid_attrs/types/$3")" 'RoCE v2'
    equal "$(<"$port/gid_attrs/ndevs/$3")" "$4"
}

reach() {
    ping -c 2 -i 0.1 -w 10 "$@"
}

link_local() {
    ip -6 -brief address show dev "$FABRIC_NETDEV" scope link |
        grep -o 'fe80[^/]*' >"link-local.$FABRIC_RANK"
    fabric-barrier
    reach "$(<"link-local.${peer#node}")%$FABRIC_NETDEV"
}

barrier_waits() {
    if ((FABRIC_RANK == 0)); then
        sleep 1
        touch arrived
    fi
    fabric-barrier
    test -e arrived
}

unprivileged() {
    equal "$(fabric-as-user id -un)" user
    equal "$(fabric-as-user bash -c 'ulimit -l')" unlimited
    fabric-as-user test -w /dev/infiniband/rdma_cm
    fabric-as-user ibv_devinfo -d "$FABRIC_DEV" | grep PORT_ACTIVE
}

tools() {
    hash ibv_rc_pingpong rping ib_write_bw ip rdma ethtool modprobe ps strace tcpdump curl \
        udhcpc setpriv lspci
    python3 -c 'import pyverbs.device'
    test -d /usr/share/doc/rdma-core/tests
}

cpu_level() {
    /lib64/ld-linux-x86-64.so.2 --help | grep -F 'x86-64-v3 (supported'
}

# Each server below has a listener that is not the one to wait for, and listens late.
pair_ignores_old_listeners() {
    local old=()
    if ((FABRIC_RANK == 0)); then
        busybox nc -l -p 6000 -e true &
        old+=($!)
        rping -s -p 6001 &
        old+=($!)
        eventually grep -q ':1770 .* 0A ' /proc/net/tcp /proc/net/tcp6
        eventually shows LISTEN rdma resource show cm_id
    fi
    fabric-pair 'sleep 2; timeout 60 rping -s -C 1' 'rping -c -C 1 -a node0'
    ((FABRIC_RANK)) || kill "${old[@]}"
}

# pair_waits_for_port SERVER CLIENT
pair_waits_for_port() {
    fabric-pair --port 6003 "timeout 9 busybox nc -l -p 6002 -e true & sleep 2; timeout 60 $1
        status=\$?; kill \$! 2>/dev/null; wait; exit \$status" "$2"
}

pair_refuses_nonsense() {
    fails fabric-pair --port 65536 true true
    fails fabric-pair --port= true true
    fails fabric-pair true true 2
}

check cpu-level cpu_level
check fabric-pair/old-listeners pair_ignores_old_listeners
check fabric-pair/tcp-port pair_waits_for_port 'busybox nc -l -p 6003 -e true' ': </dev/tcp/node0/6003'
check fabric-pair/rdma-port pair_waits_for_port 'rping -s -C 1 -p 6003' 'rping -c -C 1 -p 6003 -a node0'
check fabric-pair/nonsense pair_refuses_nonsense
check link-local link_local
check identity identity
check path-mtu path_mtu
check gid gid_of "$FABRIC_DEV" "$FABRIC_PORT" "$FABRIC_GID" "$FABRIC_NETDEV" "$HOSTNAME"
check gid-port-2 gid_of "$FABRIC_DEV2" "$FABRIC_PORT2" "$FABRIC_GID2" "$FABRIC_NETDEV2" "$HOSTNAME-2"
check ping/ipv4 reach -I "$FABRIC_NETDEV" "$peer"
check ping/ipv6 reach -I "$FABRIC_NETDEV" "$peer-v6"
check ping/jumbo reach -M 'do' -s 8972 "$peer"
check ping/port-2 reach -I "$FABRIC_NETDEV2" "$peer-2"
check barrier barrier_waits
check unprivileged-user unprivileged
check tools tools
pair rping 'rping -s -V -C 2' "rping -c -V -C 2 -a $peer"
