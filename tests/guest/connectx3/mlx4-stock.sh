# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# Debian's own drivers and tools on connectx3, in a guest that has only the launcher's agent.
#
# fabric short: --nic connectx3
# fabric full-b0: --nic connectx3 --kernel-arg mlx4_core.log_num_mgm_entry_size=10

. lib/scenario.sh
. lib/card.sh

function=/sys/class/infiniband/$FABRIC_DEV/device

nothing_of_ours() {
    fails modinfo rdma_uet
    fails compgen -G '/usr/lib/x86_64-linux-gnu/libuetdv*'
    fails test -e /etc/libibverbs.d/rdma_uet.driver
    # O marks a module from outside the kernel's tree.
    fails grep '(.*O.*)' /proc/modules
}

found_by_pci_id() {
    equal "$(<"$function/vendor"):$(<"$function/device")" 0x15b3:0x1007
    equal "$(modprobe --resolve-alias "$(<"$function/modalias")")" mlx4_core
    shows 'driver: mlx4_en' ethtool -i "$FABRIC_NETDEV"
    shows 'PORT_ACTIVE.*Ethernet' ibv_devinfo -d mlx4_0
}

# The kernel's last argument for it decides.
steering_mode() {
    local wanted flags
    wanted=$(grep -oP 'log_num_mgm_entry_size=\K\S+' /proc/cmdline | tail -n 1)
    equal "$(</sys/module/mlx4_core/parameters/log_num_mgm_entry_size)" "$wanted"
    flags=$(ibv_devinfo -v | grep -c MANAGED_FLOW_STEERING) || true
    equal "$flags" $((wanted < 0))
}

# No warning is about the card or RDMA, but for the three lines that mlx4_en gives every port.
clean_dmesg() {
    local address
    address=$(readlink -f "$function")
    dmesg | grep 'mlx4_en.*Link Up'
    dmesg --level emerg,alert,crit,err,warn |
        sed -E '/: Port .: (Using [0-9]+ [RT]X rings|Initializing port)$/d' >/tmp/complaints
    fails grep -iE "mlx4|infiniband|ib_|rdma|${address##*/}" /tmp/complaints
}

# cm_version 1|2: what rdma_cm uses from now on.
cm_version() {
    local device=/sys/kernel/config/rdma_cm/$FABRIC_DEV types=('' 'IB/RoCE v1' 'RoCE v2')
    mountpoint -q /sys/kernel/config || mount -t configfs none /sys/kernel/config
    mkdir -p "$device"
    echo "${types[$1]}" >"$device/ports/1/default_roce_mode"
}

check nothing-of-ours nothing_of_ours
check found-by-pci-id found_by_pci_id
check steering-mode steering_mode
check ping ping -c 2 -i 0.1 -w 30 "$peer"
check first-gid-is-roce-v1 equal "$(gid_index 1 "$FABRIC_NETDEV" ^fe80 v1)" 0

gids=('' 0 "$FABRIC_GID")
for version in 1 2; do
    for type in rc uc ud; do
        both "v$version/pingpong/$type" "lib/pingpong $type -g ${gids[version]}"
    done
    both "v$version/pingpong/srq" "lib/pingpong srq -q 4 -e -g ${gids[version]}"
    both "v$version/pingpong/xsrq" "ibv_xsrq_pingpong -n 16 -g ${gids[version]}"
    cm_version $version
    pair "v$version/rping" 'rping -s -V -C 5 -S 9000' "rping -c -V -C 5 -S 9000 -a $peer"
done

printf 0x01234567,0x89abcdef >/tmp/payload
for tool in {send,write,read,atomic}_{bw,lat}; do
    both "perftest/$tool" "ib_$tool -F -n 20 -x $FABRIC_GID --payload_file_path=/tmp/payload"
done

check clean-dmesg clean_dmesg
