# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# What bash scenarios share. Every node runs the same script, so every node must make the same
# calls of `pair` and `fabric-barrier`, in the same order, and report the same cases.

set -u -o pipefail

# Seconds that each side of a `pair` may take.
case_timeout=60
# The rank that is the server of a `pair`.
server_rank=0
# The other node's host name.
# shellcheck disable=SC2034
peer=node$(((FABRIC_RANK + 1) % FABRIC_SIZE))

# listed CASE LINES: whether a line names the case, or a group that holds it.
listed() {
    local name
    while read -r name; do
        [[ $1/ == "$name"/* ]] && return 0
    done <<<"$2"
    return 1
}

# Whether scripts/test was asked for this case, or for all, and has not left it out.
wanted() {
    ! listed "$1" "${SCENARIO_LEFT_OUT-}" || return 1
    [[ -z ${SCENARIO_CASES-} ]] || listed "$1" "$SCENARIO_CASES"
}

# check NAME COMMAND...: a case. It fails if the command does, or any command of a function.
check() {
    wanted "$1" || return 0
    # Bash ignores `set -e` within a condition, so the status is read afterwards.
    (
        set -e
        "${@:2}"
    ) 2>&1
    local status=$?
    if ((status == 0)); then
        printf '\nok %s\n' "$1"
    else
        printf '\nstatus %d from: %s\nnot ok %s\n' "$status" "${*:2}" "$1"
    fi
}

# skip NAME REASON: a case that cannot run in this fabric.
skip() {
    ! wanted "$1" || printf '\nok %s # SKIP %s\n' "$1" "$2"
}

# Ends the scenario before its last line, with the latest status. A plain `exit` there is a failure.
done_testing() {
    local status=$?
    printf '\n# done testing\n'
    exit "$status"
}

# equal ACTUAL EXPECTED
equal() {
    [[ $1 == "$2" ]] || {
        echo "got '$1', expected '$2'"
        return 1
    }
}

# shows PATTERN COMMAND...: the command succeeds, and its output matches the regular expression.
shows() {
    local output
    output=$("${@:2}") && [[ $output =~ $1 ]] && return
    echo "no '$1' from ${*:2}: $output"
    return 1
}

# fails COMMAND...: unlike `! COMMAND`, this counts under `set -e`.
fails() {
    if "$@"; then
        echo "unexpected success: $*"
        return 1
    fi
}

# pair NAME SERVER CLIENT: a case of two command lines. The client starts once the server listens.
pair() {
    local limited="timeout --kill-after=5 $case_timeout bash -c"
    check "$1" fabric-pair "$limited ${2@Q}" "$limited ${3@Q}" "$server_rank"
}

# both NAME COMMAND [HOST]: a `pair` for a tool that is a client if it is given a host.
both() {
    pair "$1" "$2" "$2 ${3:-$peer}"
}

# program NAME: a C program that reports its own cases (see test.h). It fails only if it breaks off.
program() {
    "$@" 2>&1 || printf '\nstatus %d from: %s\nnot ok %s\n' $? "$*" "$1"
}

# eventually COMMAND...: repeat the command until it succeeds, for what the kernel does later.
eventually() {
    local deadline=$((SECONDS + case_timeout))
    until "$@" >/dev/null 2>&1; do
        if ((SECONDS > deadline)); then
            "$@"
            return
        fi
        sleep 0.05
    done
}

# fabric-link-up may have given the card other names and GID indexes.
reread_environment() {
    set -a
    # shellcheck source=/dev/null
    . /run/fabric/environment
    set +a
}

# The kernel's log, less what a guest writes by itself when its host is slow.
kernel_messages() {
    dmesg | sed -E '/\] (hrtimer|clocksource|tsc|sched|perf|random): |hogged CPU/d'
}

# gid_index PORT NETDEV PATTERN [VERSION]: the first GID of that interface whose text matches the
# pattern, for RoCE v2 or the version given.
gid_index() {
    local port=/sys/class/infiniband/$FABRIC_DEV/ports/$1 index netdev
    for ((index = 0; index < 32; index++)); do
        { read -r netdev <"$port/gid_attrs/ndevs/$index"; } 2>/dev/null || continue
        [[ $(<"$port/gid_attrs/types/$index") == *"RoCE ${4:-v2}" ]] || continue
        if [[ $netdev == "$2" && $(<"$port/gids/$index") =~ $3 ]]; then
            echo "$index"
            return
        fi
    done
    return 1
}

# Adds the interface vlan100, with 10.77.100.(rank + 1), and sets `vlan_gid`.
vlan_up() {
    ip link add vlan100 link "$FABRIC_NETDEV" up type vlan id 100
    ip address add "10.77.100.$((FABRIC_RANK + 1))/24" dev vlan100
    eventually gid_index "$FABRIC_PORT" vlan100 :ffff:
    # shellcheck disable=SC2034
    vlan_gid=$(gid_index "$FABRIC_PORT" vlan100 :ffff:)
    fabric-barrier
}
