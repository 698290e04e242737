# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# A card with little host memory still has all that it advertises, and the netdev its reserve. The
# GID table can be filled, and its last entry used.
#
# fabric: --nodes 1 --qemu-arg=-global --qemu-arg=rdma-uet.max-host-memory=1M

. lib/scenario.sh

gids=/sys/class/infiniband/$FABRIC_DEV/ports/$FABRIC_PORT/gids

last_gid_is_set() {
    grep -q ':ffff:0a4d:09' "$gids/255"
}

full_gid_table() {
    local used
    used=$(grep -lv '^[0:]*$' "$gids"/* | wc -l)
    for ((i = used; i < 256; i++)); do
        echo "address add 10.77.9.$i/32 dev $FABRIC_NETDEV"
    done | ip -batch -
    eventually last_gid_is_set
}

listening() {
    [[ $(ss -Hltn 'sport = 18515') ]]
}

pingpong_on_last_gid() {
    ibv_rc_pingpong -d "$FABRIC_DEV" -g 255 -n 10 -c &
    eventually listening
    ibv_rc_pingpong -d "$FABRIC_DEV" -g 255 -n 10 -c localhost
    wait $!
}

program verbs-limits counts memory-bound
check gids/fill full_gid_table
check gids/last pingpong_on_last_gid
check gids/uet uet-job -- uet_pingpong --iters 10
