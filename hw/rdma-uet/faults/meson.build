# SPDX-License-Identifier: GPL-2.0-or-later
rdma_uet_faults_files = files('fault-wire.c', 'fault.c', 'pause-storm.c', 'rule.c')
