# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# Other scenarios again, on a kernel that checks locking. Any report from it fails the run.
#
# fabric full: --lockdep --ports 2 --packages nvme-cli,fio --timeout 3600

. lib/scenario.sh

# Lockdep turns itself off after a report, and when one of its tables is full.
lockdep_is_on() {
    grep -E 'debug_locks: +1$' /proc/lockdep_stats
}

# rerun SCENARIO [GROUP...]: its short run, or some groups of its cases.
rerun() {
    local groups
    groups=$(printf '%s\n' "${@:2}")
    wanted "$1" || return 0
    SCENARIO_FULL='' SCENARIO_CASES=$groups bash ./*/"$1.sh" | tee /tmp/rerun.log |
        sed -u -E "/^# done testing\$/d; s,^(not )?ok ,&$1/," || echo "not ok $1"
    grep -qx '# done testing' /tmp/rerun.log || echo "not ok $1/ended-early"
    check "$1/lockdep-is-on" lockdep_is_on
    fabric-barrier
    reread_environment
}

rerun verbs
rerun roce
rerun steering
rerun uet
# Without unbind-in-use, where ib_uverbs itself inverts two locks: see docs/debugging.md.
rerun driver ethtool mtu interface-down reload
# These two leave addresses and a listener behind.
rerun addressing
rerun storage nvme
