# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# Unreliable streams far larger than a socket buffer, which is that of an unprivileged user.
#
# fabric short: --socket-buffer 212992
# fabric unix: --wire unix --socket-buffer 100000
# fabric full: --socket-buffer 212992 --timeout 1200

. lib/scenario.sh

printf 0x01234567,0x89abcdef >/tmp/payload
options="-F -x $FABRIC_GID --payload_file_path=/tmp/payload"

if [[ $SCENARIO_FULL ]]; then
    case_timeout=200
    for tool in send_bw send_lat write_bw write_lat; do
        both "UC/$tool" "ib_$tool $options -c UC -a -n 5"
    done
    both UD/send_bw "ib_send_bw $options -c UD -a"
else
    both UC "ib_send_bw $options -c UC -n 200"
    both UD "ib_send_bw $options -c UD -n 500"
fi
