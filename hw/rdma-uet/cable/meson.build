# SPDX-License-Identifier: GPL-2.0-or-later
# sendmmsg(), GSO and GRO are Linux's.
if host_os == 'linux'
  system_ss.add(when: 'CONFIG_RDMA_UET',
                if_true: files('cable.c', 'credit.c', 'grant.c', 'pace.c', 'queue.c',
                               'receive.c', 'remotes.c', 'socket.c', 'transmit.c'))
else
  system_ss.add(when: 'CONFIG_RDMA_UET', if_true: files('stubs.c'))
endif
