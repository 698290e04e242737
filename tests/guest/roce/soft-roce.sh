# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# The card against Soft-RoCE, which judges its wire format and its ICRC.
#
# fabric: --nic rdma-uet,rxe

. lib/scenario.sh

link_local=$(gid_index "$FABRIC_PORT" "$FABRIC_NETDEV" ^fe80)
vlan_up

roles=(card-serves rxe-serves)
for server_rank in 0 1; do
    role=${roles[server_rank]}
    both "$role/rc" "lib/pingpong rc -g $FABRIC_GID -m 4096 -s 10001"
    both "$role/uc" "lib/pingpong uc -g $FABRIC_GID"
    both "$role/ud" "lib/pingpong ud -g $FABRIC_GID"
    both "$role/rc-link-local" "lib/pingpong rc -g $link_local"
    both "$role/rc-vlan" "lib/pingpong rc -g $vlan_gid"
    # Each end asks for as many reads in flight as Soft-RoCE allows.
    both "$role/deep-reads" "ib_read_bw -F -x $FABRIC_GID -s 64 -n 300"
    pair "$role/rping" 'rping -s -V -C 5 -S 9001' "rping -c -V -C 5 -S 9001 -a $peer"
done
