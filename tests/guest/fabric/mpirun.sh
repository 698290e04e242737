# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash disable=SC2016
# fabric full-openmpi: --nodes 3 --packages netpipe-openmpi
# fabric full-mpich: --nodes 3 --packages netpipe-mpich2
#
# fabric-mpirun, with each of Debian's MPIs.

. lib/scenario.sh

netpipe=$(type -P NPopenmpi NPmpich2)
mpirun=(timeout --kill-after=20 120 fabric-mpirun)

# ranks_print EXPECTED COMMAND...: mpirun's output, sorted and on one line, is all on node 0.
ranks_print() {
    local output
    output=$("${@:2}" | sort | paste -s -d ' ')
    if ((FABRIC_RANK)); then
        equal "$output" ''
    else
        equal "$output" "$1"
    fi
}

# ends_with STATUS COMMAND...
ends_with() {
    local status=0
    "${@:2}" || status=$?
    equal "$status" "$1"
}

own_variables() {
    export MINE=from$FABRIC_RANK
    ranks_print 'node0:0:from0 node1:1:from1 node2:2:from2' \
        "${mpirun[@]}" sh -c 'echo "$(hostname):$FABRIC_RANK:$MINE"'
}

# Each rank looks for this node's shell among its ancestors.
descendants() {
    export CALLER=$BASHPID
    ranks_print 'found found found' "${mpirun[@]}" sh -c '
        pid=$$
        while [ "$pid" -gt 1 ] && [ "$pid" != "$CALLER" ]; do pid=$(($(ps -o ppid= -p $pid))); done
        [ "$pid" -gt 1 ] && echo found'
}

arguments() {
    local words=('a  b' "it's" '"$HOME" `id`;*' --host -n)
    local line
    line=$(printf '<%s>' "${words[@]}")
    ranks_print "$line $line $line" "${mpirun[@]}" sh -c 'echo "$(printf "<%s>" "$@")"' - "${words[@]}"
}

hostfile() {
    echo node2 >/tmp/hosts
    ranks_print node2 "${mpirun[@]}" -hostfile /tmp/hosts -n 1 hostname
}

nothing_runs() {
    ! pgrep -ax 'sleep|prted|orted|hydra_pmi_proxy'
}

one_rank_fails() {
    ends_with 7 "${mpirun[@]}" sh -c '[ "$FABRIC_RANK" != 1 ] || exit 7'
}

# fails_promptly COMMAND...: with a status of its own, and not that of `timeout`.
fails_promptly() {
    local status=0
    "$@" || status=$?
    ((status != 0 && status != 124 && status != 137))
}

no_mpirun() {
    local status=0 said
    said=$(timeout 120 env PATH=/usr/local/bin fabric-mpirun true 2>&1) || status=$?
    equal "$status" 127
    ((FABRIC_RANK)) || [[ $said == 'fabric-mpirun: no mpirun; add --packages'* ]]
}

# interrupted RANK: that node's call is ended while the ranks run.
interrupted() {
    rm -f /tmp/started
    "${mpirun[@]}" sh -c ': >/tmp/started; exec sleep 1000' &
    if ((FABRIC_RANK == $1)); then
        eventually test -e /tmp/started
        pkill --parent $!
    fi
    fails_promptly wait $!
    eventually nothing_runs
}

check one-process-a-node ranks_print 'node0 node1 node2' "${mpirun[@]}" hostname
check fewer-processes ranks_print 'node0 node1' "${mpirun[@]}" -np 2 hostname
check more-processes ranks_print 'node0 node0 node1 node1 node2 node2' "${mpirun[@]}" -n 6 hostname
check own-hosts ranks_print 'node1 node1 node2' "${mpirun[@]}" -host node1:2,node2:1 -n 3 hostname
check host-by-address ranks_print node1 "${mpirun[@]}" -host 10.77.1.2 -n 1 hostname
check own-hostfile hostfile
check own-variables own_variables
check descendants descendants
check arguments arguments
check as-user ranks_print 'user user user' fabric-as-user "${mpirun[@]}" id -un
check in-a-job ranks_print 'open open open' \
    uet-job -- "${mpirun[@]}" sh -c '[ "$UET_JOB_SIZE" ] && echo open'
check messages "${mpirun[@]}" -n 2 "$netpipe" -i -n 2 -l 65536 -u 65536 -p 0 -o /dev/null
check one-rank-fails one_rank_fails
check no-program fails_promptly "${mpirun[@]}" ./missing
check bad-option fails_promptly "${mpirun[@]}" --no-such-option true
check no-such-host fails_promptly "${mpirun[@]}" -host node7 -n 1 true
check no-mpirun no_mpirun
check interrupted/leader interrupted 0
check interrupted/follower interrupted 1
