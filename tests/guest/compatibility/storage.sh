# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
# fabric short: --packages nvme-cli,fio,nfs-kernel-server
# fabric full: --packages nvme-cli,fio,nfs-kernel-server
# fabric full-soft-roce-target: --packages nvme-cli,fio,nfs-kernel-server --nic rxe,rdma-uet
# fabric full-soft-roce-host: --packages nvme-cli,fio,nfs-kernel-server --nic rdma-uet,rxe
#
# The kernel's own storage protocols: node 0 serves, and node 1 uses.

. lib/scenario.sh
. lib/card.sh

server=10.77.1.1
subsystem=nqn.2014-08.org.example:rdma-uet
nvmet=/sys/kernel/config/nvmet
megabytes=$((SCENARIO_FULL ? 32 : 4))

nvme_serve() {
    local namespace=$nvmet/subsystems/$subsystem/namespaces/1 port=$nvmet/ports/1
    # The long run also gives the kernel's SRQs a user.
    modprobe nvmet-rdma "use_srq=$((SCENARIO_FULL))"
    modprobe brd rd_nr=1 rd_size=65536
    mount -t configfs none /sys/kernel/config
    mkdir "$nvmet/subsystems/$subsystem" "$namespace" "$port"
    echo 1 >"$nvmet/subsystems/$subsystem/attr_allow_any_host"
    echo -n /dev/ram0 >"$namespace/device_path"
    echo 1 >"$namespace/enable"
    echo rdma >"$port/addr_trtype"
    echo ipv4 >"$port/addr_adrfam"
    echo "$server" >"$port/addr_traddr"
    echo 4420 >"$port/addr_trsvcid"
    ln -s "$nvmet/subsystems/$subsystem" "$port/subsystems/"
}

nvme_connect() {
    modprobe nvme-rdma
    nvme connect --transport rdma --traddr "$server" --trsvcid 4420 --nqn "$subsystem" \
        --reconnect-delay 1 --hostnqn nqn.2014-08.org.example:node1 \
        --hostid 00000000-0000-4000-8000-000000000001
    eventually test -b /dev/nvme0n1
}

# Sizes on both sides of the inline limit, so that data goes by send, read and write.
verified_io() {
    fio --name verify --filename /dev/nvme0n1 --size "${megabytes}M" --direct 1 --thread \
        --ioengine libaio --iodepth 16 --rw randwrite --bsrange 512-256k \
        --verify crc32c --verify_fatal 1 --verify_state_save 0 "$@"
}

controller_is() {
    [[ $(</sys/class/nvme/nvme0/state) == "$1" ]]
}

written() {
    awk '{ print $7 }' /sys/block/nvme0*n1/stat | sort -n | tail -n 1
}

writing_since() {
    (($(written) > $1))
}

# flap RANK: that node's link stays down until the host has given the connection up, with writes
# in flight. Both nodes must reach both barriers.
flap() {
    local before status=0
    if ((FABRIC_RANK == 1)); then
        before=$(written)
        verified_io --rate ",$((megabytes * 256))k" &
        eventually writing_since "$before" || status=1
    fi
    fabric-barrier
    on "$1" ip link set "$FABRIC_NETDEV" down
    on 1 eventually controller_is connecting || status=1
    fabric-barrier
    on "$1" ip link set "$FABRIC_NETDEV" up
    if ((FABRIC_RANK == 1)); then
        eventually controller_is live
        wait $!
    fi
    return "$status"
}

nfs_serve() {
    modprobe --all nfsd rpcrdma
    mkdir -p /export /var/lib/nfs/{v4recovery,rpc_pipefs}
    touch /etc/exports /var/lib/nfs/{etab,rmtab}
    mount -t tmpfs export /export
    mount -t nfsd nfsd /proc/fs/nfsd
    exportfs -o rw,fsid=0,no_root_squash,insecure,no_subtree_check 10.77.1.0/24:/export
    rpc.mountd --no-nfs-version 3
    rpc.nfsd --no-nfs-version 3 --grace-time 10 --rdma=20049 2
}

checksums() {
    (cd "$1" && find . -type f -print0 | sort -z | xargs -0 md5sum)
}

nfs_mount() {
    mount -t nfs4 -o "proto=rdma,port=20049,addr=$server" "$server:/" /nfs
}

# It is read back through a new mount, so that no cache can answer.
nfs_copy() {
    modprobe --all nfsv4 rpcrdma
    mkdir -p /nfs /tree
    cp -r /usr/include/infiniband /usr/include/rdma /tree
    head -c "${megabytes}M" /dev/urandom >/tree/large
    nfs_mount
    cp -r /tree /nfs
    umount /nfs
    nfs_mount
    equal "$(checksums /nfs/tree)" "$(checksums /tree)"
    umount /nfs
}

if ((FABRIC_RANK == 1)) && has_card; then
    touch host-has-card
fi
fabric-barrier

check nvme/serve over_roce 0 on 0 nvme_serve
check nvme/connect over_roce 4096 on 1 nvme_connect
check nvme/fio-verify over_roce $((megabytes << 20)) on 1 verified_io
if [[ -e host-has-card ]]; then
    check nvme/link-flap/host over_roce $((megabytes << 20)) flap 1
else
    skip nvme/link-flap/host 'a host on Soft-RoCE never resumes I/O, even against Soft-RoCE'
fi
if [[ $SCENARIO_FULL ]]; then
    check nvme/link-flap/target over_roce $((megabytes << 20)) flap 0
fi
check nvme/disconnect over_roce 0 on 1 nvme disconnect --nqn "$subsystem"
check nfs/serve over_roce 0 on 0 nfs_serve
check nfs/copy-tree over_roce $((megabytes << 21)) on 1 nfs_copy
