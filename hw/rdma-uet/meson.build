# SPDX-License-Identifier: GPL-2.0-or-later
# Read by QEMU's build.  The host tests build the folders below qemu/ without it.
foreach folder : ['core', 'roce', 'uet', 'ethernet', 'link', 'faults', 'native', 'connectx3',
                  'qemu']
  subdir(folder)
endforeach

libisal = dependency('libisal', required: false)
if libisal.found()
  rdma_uet_crc = [files('core/crc-isal.c'), libisal]
else
  rdma_uet_crc = [files('core/crc-portable.c'), zlib]
endif

system_ss.add(when: 'CONFIG_RDMA_UET',
              if_true: [rdma_uet_core_files, rdma_uet_crc, rdma_uet_roce_files,
                        rdma_uet_uet_files, rdma_uet_ethernet_files, rdma_uet_faults_files,
                        rdma_uet_link_files, rdma_uet_native_files, rdma_uet_connectx3_files,
                        rdma_uet_qemu_files])
subdir('cable')
