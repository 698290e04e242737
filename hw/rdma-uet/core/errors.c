/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The last errors of a card */
#include "qemu/osdep.h"
#include "qemu/log.h"
#include "device.h"
#include "hw/rdma-uet/trace.h"

/* Repeats share an entry, so that one mistake cannot push out all the rest. */
static const char *G_GNUC_PRINTF(3, 0)
    errors_keep(RuetCore *core, bool mistake, const char *fmt, va_list ap)
{
    RuetErrors *errors = &core->errors;
    RuetError *entry = &errors->entries[(errors->total - 1) % RUET_KEPT_ERRORS];
    RuetError error = { .mistake = mistake };
    int start = 0;

    if (errors->command) {
        start =
            snprintf(error.text, sizeof(error.text), "%s: ", errors->command);
    }
    vsnprintf(error.text + start, sizeof(error.text) - start, fmt, ap);
    if (strcmp(entry->text, error.text)) {
        entry = &errors->entries[errors->total++ % RUET_KEPT_ERRORS];
        *entry = error;
    }
    entry->time = ruet_now(core);
    entry->count++;
    return entry->text;
}

static void errors_trace_refusal(RuetInput input, const char *text)
{
    switch (input) {
    case RUET_INPUT_REQUEST:
        trace_rdma_uet_refuse_request(text);
        break;
    case RUET_INPUT_REGISTER:
        trace_rdma_uet_refuse_register(text);
        break;
    case RUET_INPUT_DOORBELL:
        trace_rdma_uet_refuse_doorbell(text);
        break;
    case RUET_INPUT_COMMAND:
        trace_rdma_uet_refuse_command(text);
        break;
    case RUET_INPUT_PACKET:
        trace_rdma_uet_refuse_packet(text);
        break;
    case RUET_INPUT_STATE:
        trace_rdma_uet_refuse_state(text);
        break;
    }
}

void ruet_guest_error(RuetCore *core, const char *fmt, ...)
{
    const char *text;
    va_list ap;

    va_start(ap, fmt);
    text = errors_keep(core, true, fmt, ap);
    va_end(ap);

    trace_rdma_uet_guest_error(text);
    errors_trace_refusal(core->errors.input, text);
    qemu_log_mask(LOG_GUEST_ERROR, "%s: %s\n", core->interface->name, text);
}

void ruet_failure(RuetCore *core, const char *fmt, ...)
{
    const char *text;
    va_list ap;

    va_start(ap, fmt);
    text = errors_keep(core, false, fmt, ap);
    va_end(ap);

    trace_rdma_uet_failure(text);
}

bool ruet_check_bits(RuetCore *core, const char *name, uint32_t value,
                     uint32_t known)
{
    return !(value & ~known) ||
           ruet_refuse(core, false, "%s 0x%x: bits 0x%x must be zero", name,
                       value, value & ~known);
}

bool ruet_check_range(RuetCore *core, const char *name, uint32_t value,
                      uint32_t min, uint32_t max)
{
    return (value >= min && value <= max) ||
           ruet_refuse(core, false, "%s %u: must be %u to %u", name, value, min,
                       max);
}

bool ruet_check_unused(RuetCore *core, const char *name, const void *field,
                       size_t start, size_t size)
{
    const uint8_t *bytes = field;

    for (size_t i = start; i < size; i++) {
        if (bytes[i]) {
            return ruet_refuse(core, false, "%s[%zu] 0x%x: must be zero", name,
                               i, bytes[i]);
        }
    }
    return true;
}
