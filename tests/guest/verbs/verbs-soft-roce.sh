# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# Atomics, SRQs and invalidation against Soft-RoCE. In every case each node plays both roles.
#
# fabric: --nic rdma-uet,rxe

. lib/scenario.sh

program verbs-atomics
program verbs-srq
program verbs-keys

roles=(card-serves rxe-serves)
for server_rank in 0 1; do
    both "${roles[server_rank]}/srq-pingpong" "lib/pingpong srq -q 4 -g $FABRIC_GID"
    pair "${roles[server_rank]}/rstream" 'rstream -T v -I 1 -C 10 -S 9001' \
        "rstream -T v -I 1 -C 10 -S 9001 -s $peer"
done
