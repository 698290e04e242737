/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* rdma-uet hardware ABI: port and QP statistics */
#ifndef HW_RDMA_UET_STATS_H
#define HW_RDMA_UET_STATS_H

#include "hw/rdma-uet/types.h"

/*
 * X(ENUM, name) for each 64-bit statistic, in hardware order: new ones go at
 * the end.  Bytes are those of whole frames, without the FCS.
 */
#define RUET_STATS(X)                                           \
    X(TX_PACKETS, tx_packets)                                   \
    X(TX_BYTES, tx_bytes)                                       \
    X(RX_PACKETS, rx_packets)                                   \
    X(RX_BYTES, rx_bytes)                                       \
    X(TX_ROCE_PACKETS, tx_roce_packets)                         \
    X(TX_ROCE_BYTES, tx_roce_bytes)                             \
    X(RX_ROCE_PACKETS, rx_roce_packets)                         \
    X(RX_ROCE_BYTES, rx_roce_bytes)                             \
    X(LOOPBACK_PACKETS, loopback_packets)                       \
    X(RETRANSMITS, retransmits)                                 \
    X(ACK_TIMEOUTS, ack_timeouts)                               \
    X(DUPLICATE_REQUESTS, duplicate_requests)                   \
    X(OUT_OF_SEQUENCE, out_of_sequence)                         \
    X(SEQUENCE_NAKS_RECEIVED, sequence_naks_received)           \
    X(RNR_NAKS_SENT, rnr_naks_sent)                             \
    X(RNR_NAKS_RECEIVED, rnr_naks_received)                     \
    X(INVALID_REQUESTS, invalid_requests)                       \
    X(ACCESS_ERRORS, access_errors)                             \
    X(ERROR_COMPLETIONS, error_completions)                     \
    X(ICRC_ERRORS, icrc_errors)                                 \
    X(TX_DROP_PORT_DOWN, tx_drop_port_down)                     \
    X(TX_DROP_OVERSIZED, tx_drop_oversized)                     \
    X(TX_DROP_TRUNCATED, tx_drop_truncated)                     \
    X(RX_DROP_PORT_DOWN, rx_drop_port_down)                     \
    X(RX_DROP_OVERSIZED, rx_drop_oversized)                     \
    X(RX_DROP_TRUNCATED, rx_drop_truncated)                     \
    X(RX_DROP_MALFORMED, rx_drop_malformed)                     \
    X(RX_DROP_UNCLAIMED, rx_drop_unclaimed)                     \
    X(RX_DROP_BY_FLOW, rx_drop_by_flow)                         \
    X(RX_DROP_NO_QP, rx_drop_no_qp)                             \
    X(RX_DROP_QP_STATE, rx_drop_qp_state)                       \
    X(RX_DROP_WRONG_PEER, rx_drop_wrong_peer)                   \
    X(RX_DROP_PKEY, rx_drop_pkey)                               \
    X(RX_DROP_QKEY, rx_drop_qkey)                               \
    X(RX_DROP_STALE_RESPONSE, rx_drop_stale_response)           \
    X(RX_DROP_NO_BUFFER, rx_drop_no_buffer)                     \
    X(RX_DROP_SHORT_BUFFER, rx_drop_short_buffer)               \
    X(TX_UET_PACKETS, tx_uet_packets)                           \
    X(TX_UET_BYTES, tx_uet_bytes)                               \
    X(RX_UET_PACKETS, rx_uet_packets)                           \
    X(RX_UET_BYTES, rx_uet_bytes)                               \
    X(UET_CRC_ERRORS, uet_crc_errors)                           \
    X(UET_NACKS_SENT, uet_nacks_sent)                           \
    X(UET_NACKS_RECEIVED, uet_nacks_received)                   \
    X(UET_ECN_ECHOES, uet_ecn_echoes)                           \
    X(UET_PDCS_OPENED, uet_pdcs_opened)                         \
    X(UET_PDCS_CLOSED, uet_pdcs_closed)                         \
    X(UET_PDC_FAILURES, uet_pdc_failures)                       \
    X(RX_DROP_NO_JOB, rx_drop_no_job)                           \
    X(RX_DROP_NO_PDC, rx_drop_no_pdc)                           \
    X(RX_DROP_UET_WINDOW, rx_drop_uet_window)                   \
    X(RX_DROP_UET_LIMIT, rx_drop_uet_limit)                     \
    X(TX_DROP_UET_ANSWER, tx_drop_uet_answer)                   \
    X(TX_ROCE_MULTICAST, tx_roce_multicast)                     \
    X(RX_ROCE_MULTICAST, rx_roce_multicast)                     \
    X(RX_UET_TRIMMED, rx_uet_trimmed)                           \
    X(UET_OFFERS, uet_offers)                                   \
    X(NP_ECN_MARKED_ROCE_PACKETS, np_ecn_marked_roce_packets)   \
    X(NP_CNP_SENT, np_cnp_sent)                                 \
    X(RP_CNP_HANDLED, rp_cnp_handled)                           \
    X(RP_CNP_IGNORED, rp_cnp_ignored)                           \
    X(RX_ECN_MARK, rx_ecn_mark)                                 \
    X(RX_TRIMS_PHY, rx_trims_phy)                               \
    X(RX_DISCARDS_PHY, rx_discards_phy)                         \
    X(RX_PAUSE_CTRL_PHY, rx_pause_ctrl_phy)                     \
    X(TX_PAUSE_CTRL_PHY, tx_pause_ctrl_phy)                     \
    X(TX_PAUSE_STORM_ERROR_EVENTS, tx_pause_storm_error_events) \
    X(RX_PRIO0_PAUSE, rx_prio0_pause)                           \
    X(RX_PRIO1_PAUSE, rx_prio1_pause)                           \
    X(RX_PRIO2_PAUSE, rx_prio2_pause)                           \
    X(RX_PRIO3_PAUSE, rx_prio3_pause)                           \
    X(RX_PRIO4_PAUSE, rx_prio4_pause)                           \
    X(RX_PRIO5_PAUSE, rx_prio5_pause)                           \
    X(RX_PRIO6_PAUSE, rx_prio6_pause)                           \
    X(RX_PRIO7_PAUSE, rx_prio7_pause)                           \
    X(TX_PRIO0_PAUSE, tx_prio0_pause)                           \
    X(TX_PRIO1_PAUSE, tx_prio1_pause)                           \
    X(TX_PRIO2_PAUSE, tx_prio2_pause)                           \
    X(TX_PRIO3_PAUSE, tx_prio3_pause)                           \
    X(TX_PRIO4_PAUSE, tx_prio4_pause)                           \
    X(TX_PRIO5_PAUSE, tx_prio5_pause)                           \
    X(TX_PRIO6_PAUSE, tx_prio6_pause)                           \
    X(TX_PRIO7_PAUSE, tx_prio7_pause)

#define RUET_STAT_ENUM(id, name) RUET_STAT_##id,
enum ruet_stat {
    RUET_STATS(RUET_STAT_ENUM) RUET_STAT_COUNT
};
#undef RUET_STAT_ENUM

enum ruet_stats_scope {
    RUET_STATS_PORT = 0,    /* all that happened on port @which */
    RUET_STATS_UNBOUND = 1, /* the same, less what went to stat sets */
    RUET_STATS_SET = 2,     /* what QPs counted while bound to set @which */
    RUET_STATS_JOB = 3,     /* the UET traffic of the job with handle @which */
};

/* Writes the first @count statistics to @addr; unknown ones as zero. */
struct ruet_cmd_query_stats {
    ruet_le64 addr;
    ruet_le32 which;
    ruet_le16 count; /* at most RUET_MAX_STATS */
    uint8_t scope;
    uint8_t reserved;
};
RUET_ASSERT_SIZE(ruet_cmd_query_stats, 16);

#define RUET_MAX_STATS 512

/* Runs in the QP's context.  Destroying a QP unbinds it. */
struct ruet_cmd_bind_stat_set {
    ruet_le32 qp;
    ruet_le32 stat_set; /* one of the root's, or 0 to unbind */
};
RUET_ASSERT_SIZE(ruet_cmd_bind_stat_set, 8);

#endif
