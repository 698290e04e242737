# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
# fabric short: --packages libfabric-bin,ucx-utils,qperf,openmpi-bin,python3-mpi4py
# fabric full: --packages libfabric-bin,ucx-utils,qperf,openmpi-bin,python3-mpi4py --timeout 1500
#
# libfabric, UCX, Open MPI and qperf.

. lib/scenario.sh
. lib/card.sh

case_timeout=$((SCENARIO_FULL ? 400 : 120))
rounds=$((SCENARIO_FULL ? 200 : 10))
export UCX_TLS=rc_verbs,ud_verbs,self UCX_NET_DEVICES=$FABRIC_DEV:$FABRIC_PORT
# fi_pingpong's server hangs up as soon as it has the last message. A client that learns of that
# before it polls its send takes the send for flushed, so have it look at its connections seldom.
export FI_OFI_RXM_CM_PROGRESS_INTERVAL=2000000

# counted NAME BYTES COMMAND: like `both`, and at least BYTES must cross the card.
counted() {
    local limited="timeout --kill-after=5 $case_timeout $3"
    check "$1" over_roce "$2" fabric-pair "$limited" "$limited node0"
}

# libfabric finds the limits by asking for more until it is refused.
fi_info_is_quiet() {
    local before
    before=$(kernel_messages)
    fi_info -p verbs | grep "domain: $FABRIC_DEV\$"
    equal "$(kernel_messages)" "$before"
}

ucx_lists_transports() {
    local listing
    listing=$(ucx_info -d 2>&1)
    grep 'Transport: rc_verbs' <<<"$listing"
    grep 'Transport: ud_verbs' <<<"$listing"
    fails grep ERROR <<<"$listing"
}

# qperf's server names its port before it listens there, so a quick client is rightly rejected.
# A test starts again after that, and after no other failure.
qperf_client() {
    local test attempt output
    for test; do
        for attempt in {1..10}; do
            output=$(qperf node0 -t 1 -cm1 -to 30 "$test" 2>&1) && break
            if [[ $output != *'Event rejected'* ]] || ((attempt == 10)); then
                echo "$output"
                return 1
            fi
            echo '# retry: the client connected before the server listened'
        done
        echo "$output"
    done
}

qperf_tests() {
    export -f qperf_client
    fabric-pair "timeout $case_timeout qperf" \
        "qperf_client $*; status=\$?; qperf node0 quit; exit \$status"
}

mpi() {
    timeout "$case_timeout" fabric-mpirun --mca pml ucx --mca btl self \
        python3 compatibility/collectives.py "$rounds"
}

check libfabric/fi_info fi_info_is_quiet
for type in msg rdm; do
    counted "libfabric/$type" $((rounds << 17)) \
        "fi_pingpong -p verbs -d $FABRIC_DEV -e $type -c -S 65536 -I $rounds"
done

check ucx/ucx_info ucx_lists_transports
# Unless its input is a terminal, ucx_perftest expects to have been started by MPI.
for test in tag_bw ${SCENARIO_FULL:+tag_lat ucp_put_bw ucp_get ucp_am_bw stream_bw}; do
    counted "ucx/$test" $((rounds << 16)) "ucx_perftest -t $test -s 65536 -n $rounds -w 2 </dev/ttyS0"
done
counted ucx/sleep 8000 'ucx_perftest -t tag_lat -E sleep -n 1000 -w 2 </dev/ttyS0'
counted ucx/default-transports $((rounds << 16)) \
    "env -u UCX_TLS -u UCX_NET_DEVICES ucx_perftest -t tag_bw -s 65536 -n $rounds -w 2 </dev/ttyS0"

check qperf over_roce 65536 qperf_tests rc_bw rc_rdma_read_lat ${SCENARIO_FULL:+rc_lat rc_bi_bw \
    rc_rdma_read_bw rc_rdma_write_bw rc_rdma_write_lat rc_rdma_write_poll_lat \
    rc_compare_swap_mr rc_fetch_add_mr ver_rc_compare_swap ver_rc_fetch_add}

check mpi/collectives over_roce $((rounds << 16)) mpi
