/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* Hands a job to the processes that call uetdv_join_job(). */
#ifndef UET_TOOLS_JOB_SERVER_H
#define UET_TOOLS_JOB_SERVER_H

#include "util.h"

/* Gives @fd to each process of @user that asks, from a thread of its own. */
void serve_job(struct ibv_context *context, uint32_t id, int fd, uid_t user);

#endif
