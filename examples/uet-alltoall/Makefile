# SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
CFLAGS = -Wall
LDLIBS = -luetdv -libverbs

alltoall: alltoall.c
