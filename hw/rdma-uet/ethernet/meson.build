# SPDX-License-Identifier: GPL-2.0-or-later
rdma_uet_ethernet_files = files('raw.c', 'segment.c')
