/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Prints what the card's codec makes of the UET frames in pcap files.
 *
 *   uet-decode [--no-crc] FILE...
 */
#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "core/frame.h"
#include "uet/encap.h"

#define PCAP_MAGIC    0xa1b2c3d4
#define FILE_HEADER   24
#define RECORD_HEADER 16

static void print_packet(const UetPacket *packet)
{
    const UetPds *pds = &packet->pds;
    const UetSes *ses = &packet->ses;

    printf("type %u next %u flags 0x%02x psn 0x%x offset %d pdc 0x%x>0x%x",
           pds->type, pds->next, pds->flags, pds->psn, pds->offset, pds->source,
           pds->destination);
    if (uet_is_nack(pds)) {
        printf(" nack 0x%02x", pds->nack_code);
    }
    if (pds->type != UET_CONTROL && pds->next) {
        printf(" | op %u message 0x%x job 0x%x length 0x%x", ses->opcode,
               ses->message_id, ses->job, ses->length);
        if (uet_has_request(pds)) {
            printf(" pid 0x%x index 0x%x initiator 0x%x key 0x%" PRIx64,
                   ses->pid, ses->index, ses->initiator, ses->key);
        } else {
            printf(" list %u code 0x%02x", ses->list, ses->code);
        }
    }
    printf(" | %zu bytes\n", packet->length);
}

static void print_frame(const RuetUetConfig *config, const uint8_t *data,
                        size_t length, size_t number)
{
    enum ruet_stat cause;
    UetArrival arrival;
    RuetFrame frame;

    ruet_frame_parse(&frame, data, length);
    if (!uet_frame_is_uet(config, &frame)) {
        return;
    }
    printf("%zu: ", number);
    if (uet_frame_parse(&arrival, config, &(RuetGid){ 0 }, &frame, &cause)) {
        print_packet(&arrival.packet);
    } else {
        puts(cause == RUET_STAT_UET_CRC_ERRORS ? "bad CRC" :
                                                 "malformed or unsupported");
    }
}

static bool print_file(const RuetUetConfig *config, const char *path)
{
    g_autofree char *data = NULL;
    size_t size, at = FILE_HEADER;

    if (!g_file_get_contents(path, &data, &size, NULL) || size < FILE_HEADER ||
        (uint32_t)ldl_le_p(data) != PCAP_MAGIC) {
        return false;
    }
    for (size_t number = 1; size - at >= RECORD_HEADER; number++) {
        uint32_t length = ldl_le_p(data + at + 8);

        at += RECORD_HEADER;
        if (length < ETH_HLEN || length > size - at) {
            return false;
        }
        print_frame(config, (uint8_t *)data + at, length, number);
        at += length;
    }
    return at == size;
}

int main(int argc, char **argv)
{
    RuetUetConfig config = {
        .udp_port = RUET_DEFAULT_UET_UDP_PORT,
        .ip_protocol = RUET_DEFAULT_UET_PROTOCOL,
        .crc = true,
    };

    for (int i = 1; i < argc; i++) {
        if (!strcmp(argv[i], "--no-crc")) {
            config.crc = false;
        } else if (!print_file(&config, argv[i])) {
            fprintf(stderr, "%s: not a whole little-endian pcap file\n",
                    argv[i]);
            return EXIT_FAILURE;
        }
    }
    return EXIT_SUCCESS;
}
