# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# Stock tools on every transport, with SRQs and with events. The full run sweeps every size
# on the reliable ones.
#
# fabric short:
# fabric full: --timeout 3600

. lib/scenario.sh

# An emulated CPU takes long to fill the largest buffers with random bytes.
printf 0x01234567,0x89abcdef >/tmp/payload

# perftest VERB NAME OPTIONS: both of the verb's tools.
perftest() {
    local tool
    for tool in "$1_bw" "$1_lat"; do
        both "$tool/$2" "ib_$tool -F -n 5 -x $FABRIC_GID --payload_file_path=/tmp/payload $3"
    done
}

# mckey has no handshake, so the sender repeats until the receiver has had its fill.
mckey_group() {
    local join=(mckey -m 239.1.2.3 -b "10.77.1.$((FABRIC_RANK + 1))" -C 5)
    if ((FABRIC_RANK == 0)); then
        local status=0
        timeout "$case_timeout" "${join[@]}" || status=$?
        touch mckey-done
        return "$status"
    fi
    until [[ -e mckey-done ]]; do
        "${join[@]}" -s
    done
}

if [[ ${SCENARIO_FULL-} ]]; then
    case_timeout=400
    for transport in RC XRC; do
        perftest send "$transport" "-a -c $transport"
        perftest write "$transport" "-a -c $transport"
    done
    perftest send srq '-a --use-srq'
    perftest send events '-a -e'
    perftest read RC -a
    perftest read XRC '-a -c XRC'
    done_testing
fi

perftest send events -e
perftest send srq --use-srq
# lossless.sh has the long bursts of UC.
perftest send UC '-c UC -s 16385'
perftest write UC '-c UC -s 16385'
perftest send UD '-a -c UD'
perftest send XRC '-c XRC'
perftest write XRC '-c XRC'
perftest read events -e
perftest read XRC '-c XRC'
perftest atomic fetch-add ''
perftest atomic compare-swap '-A CMP_AND_SWAP -e'
perftest atomic XRC '-c XRC'

both srq-pingpong "lib/pingpong srq -q 4 -g $FABRIC_GID"
both xsrq-pingpong "ibv_xsrq_pingpong -n 64 -g $FABRIC_GID"
pair rstream 'rstream -T v -I 1 -C 10 -S 9001' "rstream -T v -I 1 -C 10 -S 9001 -s $peer"
check mckey mckey_group
