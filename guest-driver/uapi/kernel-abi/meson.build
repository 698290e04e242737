# SPDX-License-Identifier: GPL-2.0-or-later
#
# <kernel-abi/rdma_uet-abi.h>, in which DECLARE_DRV_CMD finds the layouts of our uverbs ABI.

uverbs_abi = declare_dependency(
  include_directories: include_directories('..'),
  sources: custom_target(
    input: ['structs.awk', '../rdma/rdma_uet-abi.h'],
    output: 'rdma_uet-abi.h',
    command: ['awk', '-f', '@INPUT@'],
    capture: true))
