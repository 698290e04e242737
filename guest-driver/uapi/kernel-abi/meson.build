# SPDX-License-Identifier: GPL-2.0-or-later
#
# <kernel-abi/rdma_uet-abi.h>, in which DECLARE_DRV_CMD finds the layouts of our uverbs ABI.

uverbs_abi = declare_dependency(
  include_directories: include_directories('..'),
  sources: custom_target(
    input: '../rdma/rdma_uet-abi.h',
    output: '@PLAINNAME@',
    command: ['python3', rdma_core / 'buildlib/make_abi_structs.py', '@INPUT@', '@OUTPUT@']))
