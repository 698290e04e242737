<!-- SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause -->
<!--
  A libvirt domain with the card. To add the card to a domain of your own, take the xmlns:qemu
  attribute, the emulator and the command line.

  For the second VM, swap the two UDP ports, and change the MAC, the name and the disk.
  On a host with KVM, make the domain's type 'kvm'. docs/libvirt.md has the steps.
-->
<domain type='qemu' xmlns:qemu='http://libvirt.org/schemas/domain/qemu/1.0'>
  <name>node0</name>
  <memory unit='GiB'>2</memory>
  <vcpu>2</vcpu>
  <os>
    <type arch='x86_64' machine='q35'>hvm</type>
  </os>
  <features>
    <acpi/>
  </features>
  <devices>
    <emulator>/usr/bin/rdma-uet-qemu</emulator>
    <disk type='file' device='disk'>
      <driver name='qemu' type='qcow2'/>
      <source file='/var/lib/libvirt/images/node0.qcow2'/>
      <target dev='vda' bus='virtio'/>
    </disk>
    <!-- An ordinary NIC, through which the guest can install packages. -->
    <interface type='user'>
      <model type='virtio'/>
    </interface>
    <console type='pty'/>
  </devices>
  <!-- libvirt does not know of these devices, so their root port keeps clear of its slots. -->
  <qemu:commandline>
    <qemu:arg value='-device'/>
    <qemu:arg value='rdma-uet-udp,id=wire0,local=5000,remote=5001'/>
    <qemu:arg value='-device'/>
    <qemu:arg value='pcie-root-port,id=slot0,bus=pcie.0,addr=0x10,chassis=200'/>
    <qemu:arg value='-device'/>
    <qemu:arg value='rdma-uet,id=nic0,bus=slot0,netdev=wire0,mac=52:54:00:77:01:01'/>
  </qemu:commandline>
</domain>
