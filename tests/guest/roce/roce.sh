# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# RoCEv2 between two cards: rdma-core's tools, then what those leave out.
#
# fabric: --ports 2

. lib/scenario.sh
. lib/card.sh

# pingpong NAME TYPE OPTIONS
pingpong() {
    both "$1" "lib/pingpong $2 $3"
}

# cm_tools GROUP SERVER: the tools that connect through rdma_cm.
cm_tools() {
    pair "$1/rping" "rping -s -V -C 5 -S 9000 -a $2" "rping -c -V -C 5 -S 9000 -a $2"
    pair "$1/ucmatose" "ucmatose -c 2 -C 5 -b $2" "ucmatose -c 2 -C 5 -s $2"
    pair "$1/udaddy" "udaddy -c 2 -C 5 -b $2" "udaddy -c 2 -C 5 -s $2"
}

check ping ping -c 2 -i 0.1 -w 30 "$peer"

link_local=$(gid_index 1 "$FABRIC_NETDEV" ^fe80)
eventually gid_index 1 "$FABRIC_NETDEV" ^fd77
global=$(gid_index 1 "$FABRIC_NETDEV" ^fd77)
check pingpong/first-gid-is-link-local equal "$link_local" 0
for type in rc uc ud; do
    pingpong "pingpong/$type/ipv4" $type "-g $FABRIC_GID"
    pingpong "pingpong/$type/events" $type "-g $FABRIC_GID -e"
    pingpong "pingpong/$type/link-local" $type "-g $link_local"
done
pingpong pingpong/rc/ipv6 rc "-g $global"

cm_tools cm/ipv4 10.77.1.1
cm_tools cm/ipv6 fd77:0:0:1::1
check cm/rping-within-one-vm rping_within_one_vm

pingpong port-2/rc rc "-i 2 -g $FABRIC_GID2"
pingpong port-2/ud ud "-i 2 -g $FABRIC_GID2"
cm_tools port-2 10.77.2.1

vlan_up
pingpong vlan/rc rc "-g $vlan_gid"
pingpong vlan/ud ud "-g $vlan_gid"
cm_tools vlan 10.77.100.1
fabric-barrier
ip link delete vlan100

both unprivileged/pingpong "fabric-as-user lib/pingpong rc -g $FABRIC_GID -e"
pair unprivileged/rping 'fabric-as-user rping -s -V -C 5' "fabric-as-user rping -c -V -C 5 -a $peer"

program verbs-post
program verbs-events
program verbs-errors
