# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# Our own programs for what is particular to the mlx4 drivers: WQs, RSS QPs and flows, the
# netdev's rings and segmentation, and verbs whose limits differ from rdma-uet's.
#
# fabric short: --nic connectx3 --programs --ports 2 --cpus 2
# fabric full-b0: --nic connectx3 --programs --ports 2 --cpus 4 --kernel-arg mlx4_core.log_num_mgm_entry_size=10

. lib/scenario.sh

if (($(</sys/module/mlx4_core/parameters/log_num_mgm_entry_size) < 0)); then
    program mlx4-steering
else
    program mlx4-steering b0
fi
program mlx4-verbs
program netdev-offloads
program netdev-rss
