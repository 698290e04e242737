# SPDX-License-Identifier: GPL-2.0-or-later
"""What must hold in a fabric of any size, as bash for every node."""

HELPERS = """
    reach() { until ping -qc1 -W1 "$@" >/dev/null; do :; done; }
    cut() { if ping -qc2 -i0.2 -W0.3 $1 >/dev/null; then echo "$1 answers"; exit 1; fi; }
    others=$(seq 0 $((FABRIC_SIZE - 1)) | grep -vx $FABRIC_RANK)
"""

# Each node pings every other. Then all but node 0 join a group, and node 0 asks until each of
# them has answered a broadcast, an IPv4 multicast and an IPv6 multicast. It calls no barrier.
PROGRAM = """
    echo 0 >/proc/sys/net/ipv4/icmp_echo_ignore_broadcasts
    ((FABRIC_RANK == 0)) || ip address add 239.1.2.3/32 dev $FABRIC_NETDEV autojoin
    for other in $others; do
        reach -M do -s 8972 node$other
        [[ ! $FABRIC_NETDEV2 ]] || reach -I $FABRIC_NETDEV2 node$other-2
    done
    answerers() {
        ping -n -c2 -i0.5 -I $FABRIC_NETDEV "$@" 2>/dev/null | awk '/bytes from/ { print $4 }' \\
            >>/tmp/answers
        grep -v -e '^10.77.1.1:' -e 'fe77:101%' /tmp/answers | sort -u | wc -l
    }
    if ((FABRIC_RANK == 0)); then
        for group in '-b 10.77.1.255' 239.1.2.3 ff02::1; do
            : >/tmp/answers
            until (($(answerers $group) == FABRIC_SIZE - 1)); do :; done
        done
    fi
    echo meshed
"""
