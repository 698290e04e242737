# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# perftest's tools, at sizes around the path MTU and at one of many packets.
#
# fabric: --timeout 1800

. lib/scenario.sh

# An emulated CPU takes long to fill the largest buffers, and far longer with random bytes.
case_timeout=240
printf 0x01234567,0x89abcdef >/tmp/payload

for size in 1 4095 4096 4097 8388608; do
    for verb in send write read; do
        for tool in "${verb}_bw" "${verb}_lat"; do
            command="ib_$tool -F -n 5 -s $size --payload_file_path=/tmp/payload"
            both "$tool/$size/plain" "$command -x $FABRIC_GID"
            check "$tool/$size/rdma_cm" bash -c "compatibility/perftest-cm timeout -k 5 $case_timeout $command -R"
            if [[ $tool == *_bw ]]; then
                both "$tool/$size/8-qps" "$command -x $FABRIC_GID -q 8"
                both "$tool/$size/both-ways" "$command -x $FABRIC_GID -b"
            fi
        done
    done
done
