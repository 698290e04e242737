# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# Open MPI over the libfabric provider.
#
# fabric short: --packages openmpi-bin,python3-mpi4py
# fabric full: --nodes 4 --packages openmpi-bin,python3-mpi4py,netpipe-openmpi --timeout 2400
# fabric full-loss: --nodes 4 --packages openmpi-bin,python3-mpi4py --timeout 2400 --fault '0s loss 1%' --fault '0s inject reorder:rate=5%:by=4'

. lib/scenario.sh
. lib/card.sh

case_timeout=$((SCENARIO_FULL ? 600 : 120))
sizes=(0 1 257 16384 16385 300001 ${SCENARIO_FULL:+4096 1048576 16777216})
readonly tagged=(--mca pml cm --mca mtl ofi --mca mtl_ofi_provider_include uet)
readonly one_sided=(--mca pml ob1 --mca btl 'self,ofi' --mca btl_ofi_provider_include uet
    --mca btl_ofi_mode 2 --mca osc rdma)

mpirun() {
    timeout "$case_timeout" uet-job --id "${job:-1}" -- fabric-mpirun "$@"
}

# The nodes of a fabric-mpirun meet at one port, so the second starts once the first has ranks.
two_jobs() {
    local checks=(python3 libfabric/mpi-checks.py two-sided "${sizes[@]:0:6}")
    local wait_for_second='touch /tmp/first; until [ -e /tmp/second ]; do sleep 0.1; done'
    job=1 mpirun "${tagged[@]}" sh -c "$wait_for_second; exec ${checks[*]}" &
    eventually test -e /tmp/first
    job=2 mpirun "${tagged[@]}" sh -c "touch /tmp/second; exec ${checks[*]}"
    wait $!
}

check two-sided over_uet "${sizes[-1]}" \
    mpirun "${tagged[@]}" python3 libfabric/mpi-checks.py two-sided "${sizes[@]}"
check one-sided over_uet "${sizes[-1]}" \
    mpirun "${one_sided[@]}" python3 libfabric/mpi-checks.py one-sided "${sizes[@]}"

if [[ ! ${SCENARIO_FULL-} ]]; then
    done_testing
fi
check two-jobs over_uet 600000 two_jobs
if command -v NPopenmpi >/dev/null; then
    check netpipe mpirun "${tagged[@]}" -np 2 NPopenmpi -i -n 5 -u 4194304 -o /tmp/np.out
fi
