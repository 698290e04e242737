/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The ABI's numbers as words.  Each function takes any value. */
#ifndef HW_RDMA_UET_NAMES_H
#define HW_RDMA_UET_NAMES_H

const char *ruet_qp_state_name(unsigned state);
/* For the opcodes of work requests and of completions. */
const char *ruet_op_name(unsigned opcode);
const char *ruet_wc_status_name(unsigned status);

#define RUET_GID_TEXT 46
/* As an IPv4 or IPv6 address.  Returns @text. */
const char *ruet_gid_text(const uint8_t *gid, char text[RUET_GID_TEXT]);

#define ruet_name_in(names, value) \
    (((value) < ARRAY_SIZE(names) ? (names)[value] : NULL) ?: "unknown")

#endif
