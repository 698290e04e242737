/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Saving and loading a card: the envelope, and the order of the parts */
#include "qemu/osdep.h"
#include "qapi/error.h"
#include "net/eth.h"
#include "crc.h"
#include "memory.h"
#include "multicast.h"
#include "state.h"
#include "stream.h"

#define VERSION_OFFSET 8
#define LENGTH_OFFSET  12
#define HEADER_SIZE    16
#define CRC_SIZE       4

static const uint8_t magic[VERSION_OFFSET] = "rdma-uet";

static void state_match_mac(RuetStream *s, const char *name,
                            const uint8_t *here)
{
    uint8_t mac[ETH_ALEN];

    memcpy(mac, here, sizeof(mac));
    VISIT_BYTES(s, mac);
    if (memcmp(mac, here, sizeof(mac))) {
        ruet_stream_fail(s, "%s differs, and was %02x:%02x:%02x:%02x:%02x:%02x",
                         name, mac[0], mac[1], mac[2], mac[3], mac[4], mac[5]);
    }
}

/* Those that the guest or a peer has seen must be the same on both sides. */
static void state_visit_properties(RuetStream *s)
{
    const RuetConfig *config = &s->core->config;

    ruet_stream_subject(s, "properties", 0);
    ruet_visit_property(s, "ports", config->ports);
    ruet_visit_property(s, "max-contexts", config->max_contexts);
    RUET_EACH_PROTOCOL(s->core, visit_properties, s);
    for (unsigned i = 0; i < config->ports; i++) {
        state_match_mac(s, i ? "mac2" : "mac", config->mac[i]);
    }
}

static void state_visit_all(RuetStream *s)
{
    RuetCore *core = s->core;

    state_visit_properties(s);
    ruet_stream_subject(s, "registers", 0);
    VISIT_RANGE(s, 8, core->state, RUET_DEVICE_RESET, RUET_DEVICE_FAILED);
    core->interface->visit(s);
    for (unsigned i = 0; i < core->config.ports; i++) {
        ruet_visit_port_state(s, &core->ports[i]);
    }
    ruet_visit_device_memory(s);
    ruet_visit_objects(s);
    ruet_visit_groups(s);
    ruet_visit_events(s);
    RUET_EACH_PROTOCOL(core, visit, s);
}

void ruet_state_seal(uint8_t *stream, size_t size)
{
    if (size >= HEADER_SIZE + CRC_SIZE) {
        stl_le_p(stream + LENGTH_OFFSET, size);
        size -= CRC_SIZE;
        stl_le_p(stream + size, ruet_crc32(0, stream, size));
    }
}

bool ruet_core_save(RuetCore *core, GByteArray *stream)
{
    uint8_t header[HEADER_SIZE] = { 0 }, crc[CRC_SIZE] = { 0 };
    size_t start = stream->len;
    RuetStream s = {
        .core = core,
        .version = RUET_STATE_VERSION,
        .now = ruet_now(core),
        .output = stream,
        .size = RUET_STATE_MAX_SIZE,
    };

    /* A reset that is under way has no saved form. */
    ruet_device_catch_up(core);
    memcpy(header, magic, sizeof(magic));
    stl_le_p(header + VERSION_OFFSET, s.version);
    VISIT_BYTES(&s, header);
    state_visit_all(&s);
    VISIT_BYTES(&s, crc);
    if (s.error) {
        error_free(s.error);
        g_byte_array_set_size(stream, start);
        return false;
    }
    ruet_state_seal(stream->data + start, stream->len - start);
    return true;
}

static bool state_check_envelope(const uint8_t *stream, size_t size,
                                 Error **errp)
{
    uint32_t version, length;

    if (size < HEADER_SIZE + CRC_SIZE) {
        error_setg(errp, "the state is cut short at %zu bytes", size);
        return false;
    }
    version = ldl_le_p(stream + VERSION_OFFSET);
    length = ldl_le_p(stream + LENGTH_OFFSET);

    if (memcmp(stream, magic, sizeof(magic))) {
        error_setg(errp, "the state is not that of an rdma-uet card");
    } else if (!version || version > RUET_STATE_VERSION) {
        error_setg(errp, "the state has format %u: this card reads up to %d",
                   version, RUET_STATE_VERSION);
    } else if (length != size) {
        error_setg(errp, "the state has %zu bytes, and should have %u", size,
                   length);
    } else if ((uint32_t)ldl_le_p(stream + size - CRC_SIZE) !=
               ruet_crc32(0, stream, size - CRC_SIZE)) {
        error_setg(errp, "the state does not match its checksum");
    } else {
        return true;
    }
    return false;
}

/*
 * The machine that a load's constructors run in.  They have nothing to read,
 * and the guest's memory already has what they write.
 */
static bool loader_read(void *opaque, uint64_t addr, void *buf, size_t len)
{
    return false;
}

static bool loader_write(void *opaque, uint64_t addr, const void *buf,
                         size_t len)
{
    return true;
}

static int64_t loader_now(void *opaque)
{
    return ((RuetStream *)opaque)->now;
}

static const RuetOps loader_ops = {
    .dma_read = loader_read,
    .dma_write = loader_write,
    .now = loader_now,
};

static bool state_load_parts(RuetCore *core, const uint8_t *stream, size_t size,
                             Error **errp)
{
    const RuetOps *ops = core->ops;
    void *opaque = core->opaque;
    RuetStream s = {
        .core = core,
        .version = ldl_le_p(stream + VERSION_OFFSET),
        .now = ruet_now(core),
        .loading = true,
        .input = stream,
        .size = size - CRC_SIZE,
        .position = HEADER_SIZE,
    };

    core->ops = &loader_ops;
    core->opaque = &s;
    core->objects.reserve_open = true;
    core->errors.input = RUET_INPUT_STATE;
    state_visit_all(&s);
    core->objects.reserve_open = false;
    core->ops = ops;
    core->opaque = opaque;

    ruet_stream_subject(&s, "the state", 0);
    ruet_stream_require(&s, s.position == s.size, "has bytes left over");
    error_propagate(errp, s.error);
    return !s.error;
}

static void state_wipe(RuetCore *core)
{
    ruet_device_reset_now(core);
    RUET_EACH_PROTOCOL(core, wipe, core);
}

bool ruet_core_load(RuetCore *core, const uint8_t *stream, size_t size,
                    Error **errp)
{
    bool link_up[RUET_MAX_PORTS];

    for (unsigned i = 0; i < RUET_MAX_PORTS; i++) {
        link_up[i] = core->ports[i].link_up;
    }
    state_wipe(core);
    if (!state_check_envelope(stream, size, errp) ||
        !state_load_parts(core, stream, size, errp)) {
        state_wipe(core);
        for (unsigned i = 0; i < RUET_MAX_PORTS; i++) {
            core->ports[i].link_up = link_up[i];
        }
        return false;
    }

    /* Every task is awake, and finds out for itself what it waits for. */
    core->timers.programmed = RUET_NEVER;
    core->ops->defer(core->opaque);
    return true;
}
