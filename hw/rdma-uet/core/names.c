/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The ABI's numbers as words */
#include "qemu/osdep.h"
#include <arpa/inet.h>
#include "hw/rdma-uet/abi.h"
#include "names.h"

#define NAME(prefix, name) [RUET_##prefix##_##name] = #name

const char *ruet_qp_state_name(unsigned state)
{
    static const char *const names[] = {
        NAME(QPS, RESET), NAME(QPS, INIT), NAME(QPS, RTR), NAME(QPS, RTS),
        NAME(QPS, SQD),   NAME(QPS, SQE),  NAME(QPS, ERR),
    };

    return ruet_name_in(names, state);
}

const char *ruet_op_name(unsigned opcode)
{
    static const char *const names[] = {
        NAME(OP, SEND),
        NAME(OP, SEND_IMM),
        NAME(OP, WRITE),
        NAME(OP, WRITE_IMM),
        NAME(OP, READ),
        NAME(OP, COMPARE_SWAP),
        NAME(OP, FETCH_ADD),
        NAME(OP, SEND_INVALIDATE),
        NAME(OP, LOCAL_INVALIDATE),
        NAME(OP, BIND_MW),
        NAME(OP, REGISTER_MR),
        NAME(OP, ATOMIC_WRITE),
        NAME(OP, FLUSH),
        NAME(OP, ATOMIC),
        NAME(OP, FETCH_ATOMIC),
        NAME(OP, ACCEPT),
    };

    return opcode & RUET_OP_RECV ? "RECV" : ruet_name_in(names, opcode);
}

const char *ruet_wc_status_name(unsigned status)
{
    static const char *const names[] = {
        NAME(WC, SUCCESS),           NAME(WC, LOC_LEN_ERR),
        NAME(WC, LOC_QP_OP_ERR),     NAME(WC, LOC_PROT_ERR),
        NAME(WC, FLUSH_ERR),         NAME(WC, MW_BIND_ERR),
        NAME(WC, BAD_RESP_ERR),      NAME(WC, LOC_ACCESS_ERR),
        NAME(WC, REM_INV_REQ_ERR),   NAME(WC, REM_ACCESS_ERR),
        NAME(WC, REM_OP_ERR),        NAME(WC, RETRY_EXC_ERR),
        NAME(WC, RNR_RETRY_EXC_ERR),
    };

    return ruet_name_in(names, status);
}

const char *ruet_gid_text(const uint8_t *gid, char text[RUET_GID_TEXT])
{
    struct in6_addr address;

    memcpy(&address, gid, sizeof(address));
    return IN6_IS_ADDR_V4MAPPED(&address) ?
               inet_ntop(AF_INET, gid + 12, text, RUET_GID_TEXT) :
               inet_ntop(AF_INET6, gid, text, RUET_GID_TEXT);
}
