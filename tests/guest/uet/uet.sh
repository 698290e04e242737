# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# Ultra Ethernet between two cards: the tools, then what those leave out.
#
# fabric quick: --ports 2
# fabric full: --timeout 1800

. lib/scenario.sh
. lib/card.sh

readonly operations=9 atomics=2

# measures SIZES JOB_OPTIONS TOOL...: every operation at each size, with checking.
measures() {
    local output sizes
    IFS=, read -ra sizes <<<"$1"
    # shellcheck disable=SC2086
    output=$(uet-job $2 -- "${@:3}" --check --op all --size "$1")
    on 0 equal "$(grep -c '^   1 ' <<<"$output")" \
        $(((operations - atomics) * ${#sizes[@]} + atomics))
}

# every_peer TOOL: rank 0's one QP, with one peer on its own node and two on the other.
every_peer() {
    local output
    output=$(uet-job --procs 2 -- "$1" --check --op send,read -n 20)
    on 0 equal "$(awk 'NR > 2 { printf "%s", $1 }' <<<"$output")" 112233
}

two_jobs() {
    uet-job --id 1 -- uet_bw --check --op send,read --size 100K -n 100 &
    uet-job --id 2 -- uet_bw --check --op write-imm,send --size 70K -n 100
    wait $!
}

beside_roce() {
    local before
    before=$(port_counter rx_uet_bytes)
    uet-job -- uet_bw --check --op write,read -n 300 &
    over_roce $((300 * 65536)) fabric-pair \
        "ibv_rc_pingpong -e -c -g $FABRIC_GID -s 65536 -m 4096 -n 300" \
        "ibv_rc_pingpong -e -c -g $FABRIC_GID -s 65536 -m 4096 -n 300 $peer"
    wait $!
    (($(port_counter rx_uet_bytes) - before > 300 * 65536))
}

counters() {
    uet-job --counters -- uet_pingpong -n 100 |
        awk '$1 == "tx_uet_packets" && $2 >= 100 { found = 1 } END { exit !found }'
}

# The rank that notices first may leave before the other has heard it.
other_options() {
    local said=other-options.$FABRIC_RANK
    fabric-barrier
    uet-job -- uet_bw --timeout 15 --iters $((FABRIC_RANK + 1)) >"$said" 2>&1 && echo ran >"$said"
    fabric-barrier
    grep -E 'other options|cannot reach' "$said"
    grep 'other options' other-options.*
}

# Rank 0 leaves without a word, so rank 1 is stopped. A short timeout might beat a slow start.
check_notices() {
    local output status=0 reads='uet_bw --check --op read -n 20000'
    fabric-barrier
    if ((FABRIC_RANK)); then
        uet-job -- sh -c "exec $reads" &
        fabric-barrier
        kill $! || true
        fails wait $!
        return
    fi
    output=$(uet-job -- bash -c "uet-scribble & trap 'kill \$!; wait' EXIT; $reads" 2>&1) ||
        status=$?
    fabric-barrier
    grep 'wrong data' <<<"$output"
    equal "$status" 1
}

if [[ ${SCENARIO_FULL-} ]]; then
    for path in {udp,ip}/{4,6}; do
        for tool in uet_pingpong uet_bw; do
            check "$path/$tool" measures 0,1,4096,4097,1M,64M "--encap ${path%/*} -${path#*/}" \
                "$tool" -n 1
        done
    done
    done_testing
fi

check tools/defaults uet-job -- uet_pingpong
for encap in udp ip; do
    for version in 4 6; do
        options="--encap $encap -$version"
        name=tools/$encap/ipv$version
        check "$name/pingpong" measures 0,1,4097,1M "$options" uet_pingpong -n 2
        check "$name/bw" measures 0,1,4096,100001 "$options" uet_bw -n 40
    done
done
check tools/ordered measures 0,1,100001 '' uet_bw --ordered -n 40
check tools/64M measures 64M '' uet_bw
check tools/unchecked uet-job -- uet_bw --op all --size 5000 -n 300
check tools/second-port uet-job --port 2 -- uet_pingpong -n 10
check tools/named-hosts env -u FABRIC_SIZE uet-job --hosts node1,node0 --qpn 0x80000005 -- \
    uet_pingpong -n 10
check tools/four-ranks/pingpong every_peer uet_pingpong
check tools/four-ranks/bw every_peer uet_bw
check tools/two-jobs two_jobs
check tools/beside-roce beside_roce
check tools/counters counters
check tools/check-notices check_notices
check tools/other-options other_options
fabric-barrier

program uet-post
program uet-isolation
program uet-profiles
