# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# The libfabric provider, with libfabric's own tools and with programs that check each call.
#
# fabric: --nodes 2

. lib/scenario.sh
. lib/card.sh

outside_a_job() {
    local output
    output=$(fi_info -l 2>&1; fi_info -p verbs 2>&1 >/dev/null)
    fails fi_info -p uet
    fails grep -i warn <<<"$output"
}

# A process needs neither a descriptor nor a variable of the job's, but must be its user's.
only_its_user() {
    local job
    uet-job --id 7 -- sleep "$case_timeout" &
    job=$!
    export UET_JOB_ID=7
    eventually runuser -u user -- fi_info -p uet
    fails runuser -u nobody -- fi_info -p uet
    kill "$job"
    fails wait "$job"
    fails runuser -u user -- fi_info -p uet
}

pingpong() {
    local command="timeout $case_timeout fi_pingpong -p uet -c -I 5 -e $1"
    uet-job -- fabric-pair "$command" "$command node0"
}

check tools/outside-a-job outside_a_job
check tools/only-its-user only_its_user
check tools/pingpong/rdm over_uet $((5 << 20)) pingpong rdm
check tools/pingpong/dgram over_uet 5000 pingpong dgram

program uet-job -- fi-messages
program uet-job -- fi-memory
uet-job --id 2 -- sleep 600 &
UET_JOB_ID=2 eventually runuser -u user -- fi_info -p uet
program uet-job -- fi-endpoints
kill $!
