# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# The Ultra Ethernet verbs and uet-job on one node, which has a second card.
#
# fabric: --nodes 1 --ports 2 --qemu-arg=-device --qemu-arg=rdma-uet,mac=02:00:00:00:00:02

. lib/scenario.sh

# exits STATUS PATTERN COMMAND...
exits() {
    local output status=0
    output=$("${@:3}" 2>&1) || status=$?
    grep -E -- "$2" <<<"$output" || { echo "$output" && return 1; }
    equal "$status" "$1"
}

unprivileged() {
    equal "$(uet-job -- id -un)" user
    equal "$(uet-job --user nobody -- id -un)" nobody
    uet-job -- grep -E 'CapEff:\s+0+$' /proc/self/status
    exits 1 CAP_NET_ADMIN uet-job -- uet-job --id 2 -- true
}

statuses() {
    exits 7 '^$' uet-job -- sh -c 'exit 7'
    # shellcheck disable=SC2016
    exits 137 '^$' uet-job -- sh -c 'kill -9 $$'
    # shellcheck disable=SC2016
    exits 5 '^$' uet-job --procs 3 -- sh -c 'exit $((UET_JOB_RANK == 1 ? 5 : 0))'
    exits 127 'cannot run' uet-job -- no-such-program
}

bad_options() {
    exits 2 'no command' uet-job
    exits 2 JobID uet-job --id 0x1000000 -- true
    exits 2 'udp or ip' uet-job --encap tcp -- true
    exits 2 'bits 24' uet-job --qpn 0x1000000 -- true
    exits 2 'bits 24' uet-job --qpn 0xffffff --procs 2 -- true
    exits 2 rank uet-job --rank 1 -- true
    exits 2 --hosts env -u FABRIC_SIZE uet-job -- true
    exits 1 'any of the hosts' uet-job --hosts node0-2 -- true
    exits 1 'no rdma-uet device' uet-job --device none -- true
    exits 2 'not in a job' uet_bw
    exits 2 operation uet_bw --op send,
    exits 2 size uet_pingpong --size 3G
    exits 2 count uet_pingpong -n -1
    exits 1 'cannot join' uet-job -- env UET_JOB_FD=0 uet_bw
}

job_count() {
    awk '$1 == "job" { sum += $2 } END { print sum }' /sys/kernel/debug/rdma_uet/*/objects
}

# stopped_by SIGNAL: in the middle of a transfer.
stopped_by() {
    local job
    exec 3< <(exec uet-job -- uet_bw -n 1000000)
    job=$!
    read -r -u 3
    exits 1 'in use' uet-job -- true
    kill "-$1" "$job"
    cat <&3
    eventually shows '^0$' job_count
}

check job/alone uet-job -- uet_pingpong --check --op all -n 3
check job/unprivileged unprivileged
check job/statuses statuses
check job/bad-options bad_options
check job/terminated stopped_by TERM
check job/killed stopped_by KILL

program uet-objects
rdma link add rxe0 type rxe netdev lo
program uet-jobs
