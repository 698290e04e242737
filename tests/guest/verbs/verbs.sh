# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# The verbs beyond plain sends, writes and reads. Libraries probe by failing, so no refusal may
# reach the kernel's log.
#
# fabric short:
# fabric full: --nodes 1 --memory 2048 --timeout 3000

. lib/scenario.sh
. lib/card.sh

# The netdev's GIDs come and go by themselves.
objects() {
    grep -v '^gid\|^host_memory' /sys/kernel/debug/rdma_uet/*/objects
}

nothing_left() {
    [[ $before ]] && equal "$(objects)" "$before"
}

# mlx4_core logs each attempt to free a region that has a window, as ib_core makes them at an exit.
quiet() {
    equal "$(kernel_messages | sed -E '/mlx4_core.*(0xf failed: fw status = 0x21|MWs bound)/d')" ''
}

before=$(objects)
dmesg --clear

if [[ ${SCENARIO_FULL-} ]]; then
    program verbs-limits counts
else
    # The cases under "card" are those that do not run against Soft-RoCE too.
    for name in verbs-{atomics,srq,keys}; do
        program "$name"
        program "$name" card
    done
    program verbs-queues
    program verbs-addresses
    program verbs-destroy
    program verbs-words
    program verbs-memory
    program verbs-limits
fi

check nothing-left eventually nothing_left
check quiet quiet

# Last, since both write to the log, and SMC keeps its connection's objects for minutes.
if [[ ! ${SCENARIO_FULL-} ]]; then
    program verbs-reasons
    check smc-r over_roce $((2 << 20)) python3 verbs/smc.py
fi
