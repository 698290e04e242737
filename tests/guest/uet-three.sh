# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# One RU QP reaches every peer of its job.
#
# fabric: --nodes 3 --memory 512

. lib/scenario.sh
. lib/card.sh

every_peer() {
    local output
    output=$(uet-job -- "$1" --check --op send,read -n 20)
    on 0 equal "$(awk 'NR > 2 { printf "%s", $1 }' <<<"$output")" 1122
}

check pingpong every_peer uet_pingpong
check bw every_peer uet_bw
