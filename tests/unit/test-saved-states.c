/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Every state that a release has saved must go on loading, and go on working.
 *
 * Each file in states/ holds the test driver's workload: for both sides, the
 * card's state, the guest's RAM, and the numbers that the driver remembers.
 * "--write FILE" makes the file for a new format.  Likewise "--write-connectx3
 * FILE" makes connectx3-N.ini, with that card's workload in each steering mode.
 *
 * The UET requests in 1.ini give offsets for addresses.  The same release wrote
 * 1-by-address.ini, where they must all succeed.
 */
#include "qemu/osdep.h"
#include <zlib.h>
#include "qapi/error.h"
#include "driver/connectx3-workload.h"
#include "driver/workload.h"
#include "fake/machine.h"
#include "core/state.h"

typedef struct Notes {
    GKeyFile *file;
    const char *group;
    bool reading;
} Notes;

static uint64_t note(Notes *notes, const char *object, const char *field,
                     uint64_t value)
{
    g_autofree char *key = g_strdup_printf("%s.%s", object, field);
    GError *err = NULL;

    if (notes->reading) {
        value = g_key_file_get_uint64(notes->file, notes->group, key, &err);
        g_assert_no_error(err);
    } else {
        g_key_file_set_uint64(notes->file, notes->group, key, value);
    }
    return value;
}

#define NOTE(notes, name, object, field) \
    ((object)->field = note(notes, name, #field, (object)->field))

static void note_pages(Notes *notes, const char *name, Pages *pages)
{
    NOTE(notes, name, pages, base);
    NOTE(notes, name, pages, size);
    NOTE(notes, name, pages, desc.layout);
}

static void note_mr(Notes *notes, const char *name, Mr *mr)
{
    note_pages(notes, name, &mr->pages);
    NOTE(notes, name, mr, key);
    NOTE(notes, name, mr, iova);
    NOTE(notes, name, mr, length);
}

static void note_ring(Notes *notes, const char *name, Ring *ring)
{
    note_pages(notes, name, &ring->pages);
    NOTE(notes, name, ring, handle);
    NOTE(notes, name, ring, entries);
    NOTE(notes, name, ring, stride);
    NOTE(notes, name, ring, index);
}

static void note_qp(Notes *notes, const char *name, Qp *qp)
{
    static const char *const parts[] = { "sq", "rq", "send-cq", "recv-cq" };
    Ring *rings[] = { qp->send, qp->recv, qp->send_cq, qp->recv_cq };

    NOTE(notes, name, qp, handle);
    note_mr(notes, name, qp->mr);
    for (size_t i = 0; i < ARRAY_SIZE(rings); i++) {
        g_autofree char *part = g_strdup_printf("%s.%s", name, parts[i]);

        if (rings[i]) {
            note_ring(notes, part, rings[i]);
        }
    }
}

static void note_side(Notes *notes, Side *side)
{
    NOTE(notes, "card", side->card, cmdq);
    NOTE(notes, "card", side->card, producer);
    NOTE(notes, "card", side->card, ram_used);
    NOTE(notes, "root", side->card->root, pd);
    NOTE(notes, "context", side->ctx, handle);
    NOTE(notes, "context", side->ctx, page);
    NOTE(notes, "context", side->ctx, pd);
    NOTE(notes, "side", side, window_key);
    NOTE(notes, "side", side, device_key);
    NOTE(notes, "side", side, counters);
    NOTE(notes, "side", side, stat_set);
    NOTE(notes, "side", side, last_handle);
    note_qp(notes, "rc", side->rc);
    note_qp(notes, "ru", side->ru);
    if (side->offers) {
        note_qp(notes, "offers", side->offers);
    }
    note_qp(notes, "ud", side->ud);
    note_qp(notes, "xrc", side->xrc);
    note_qp(notes, "wq0", side->wqs[0]);
    note_qp(notes, "wq1", side->wqs[1]);
    note_ring(notes, "events", side->card->events);
    note_ring(notes, "xrc-cq", side->xrc_cq);
    note_ring(notes, "eq", side->eq);
    note_ring(notes, "woken0", side->woken[0]);
    note_ring(notes, "woken1", side->woken[1]);
    note_mr(notes, "fast", side->fast);
    note_mr(notes, "region", side->region);
}

static void note_hca_buffer(Notes *notes, const char *name, HcaBuffer *buffer)
{
    NOTE(notes, name, buffer, base);
    NOTE(notes, name, buffer, size);
}

static void note_hca_mr(Notes *notes, const char *name, HcaMr *mr)
{
    note_hca_buffer(notes, name, &mr->buffer);
    NOTE(notes, name, mr, key);
    NOTE(notes, name, mr, iova);
}

static void note_hca_ring(Notes *notes, const char *name, HcaRing *ring)
{
    note_hca_buffer(notes, name, &ring->buffer);
    NOTE(notes, name, ring, record);
    NOTE(notes, name, ring, offset);
    NOTE(notes, name, ring, entries);
    NOTE(notes, name, ring, stride);
    NOTE(notes, name, ring, number);
    NOTE(notes, name, ring, index);
}

static void note_hca_qp(Notes *notes, unsigned role, HcaQp *qp)
{
    static const char *const parts[] = { "sq", "rq", "send-cq", "recv-cq" };
    HcaRing *rings[] = { &qp->sq, &qp->rq, qp->send_cq, qp->recv_cq };
    g_autofree char *name = g_strdup_printf("qp%u", role);

    NOTE(notes, name, qp, number);
    note_hca_mr(notes, name, qp->mr);
    for (size_t i = 0; i < ARRAY_SIZE(rings); i++) {
        g_autofree char *part = g_strdup_printf("%s.%s", name, parts[i]);

        note_hca_ring(notes, part, rings[i]);
    }
}

static void note_hca_workload(Notes *notes, HcaWorkload *w)
{
    Hca *hca = w->hca;

    NOTE(notes, "card", hca->card, ram_used);
    NOTE(notes, "hca", hca, toggle);
    NOTE(notes, "hca", hca, next_mtt);
    NOTE(notes, "hca", hca, next_mpt);
    NOTE(notes, "hca", hca, next_cq);
    NOTE(notes, "hca", hca, next_qp);
    /* The workload needs no more than one page of each table. */
    hca->mtt_pages[0] = note(notes, "hca", "mtt", hca->mtt_pages[0]);
    hca->mpt_pages[4] = note(notes, "hca", "mpt", hca->mpt_pages[4]);
    NOTE(notes, "workload", w, lent_entry);
    NOTE(notes, "workload", w, window);
    for (HcaRole role = 0; role < HCA_ROLES; role++) {
        note_hca_qp(notes, role, w->qps[role]);
    }
    note_hca_ring(notes, "events", hca->events);
    note_hca_ring(notes, "eq", w->eq);
    note_hca_ring(notes, "srq", w->srq);
    note_hca_mr(notes, "fast", w->fast);
    note_hca_mr(notes, "lent", w->lent);
}

static void write_blob(Notes *notes, const char *key, const void *data,
                       size_t size)
{
    uLongf length = compressBound(size);
    g_autofree uint8_t *packed = g_malloc(length);
    g_autofree char *text = NULL;

    g_assert_cmpint(compress2(packed, &length, data, size, Z_BEST_COMPRESSION),
                    ==, Z_OK);
    text = g_base64_encode(packed, length);
    note(notes, key, "size", size);
    g_key_file_set_value(notes->file, notes->group, key, text);
}

static GByteArray *read_blob(Notes *notes, const char *key)
{
    g_autofree char *text =
        g_key_file_get_value(notes->file, notes->group, key, NULL);
    uLongf size = note(notes, key, "size", 0);
    GByteArray *blob = g_byte_array_set_size(g_byte_array_new(), size);
    gsize length;
    uint8_t *packed = g_base64_decode_inplace(text, &length);

    g_assert_cmpint(uncompress(blob->data, &size, packed, length), ==, Z_OK);
    return blob;
}

static void write_machine(Notes *notes, Card *card)
{
    g_autoptr(GByteArray) state = fake_save(card->bus);
    g_autofree uint8_t *ram = g_malloc(card->ram_used);

    bus_read(card->bus, bus_ram(card->bus), ram, card->ram_used);
    write_blob(notes, "state", state->data, state->len);
    write_blob(notes, "ram", ram, card->ram_used);
}

/* Of today's workload, only the driver's structures are kept, to fill in. */
static void read_machine(Notes *notes, Card *card)
{
    g_autoptr(GByteArray) state = read_blob(notes, "state");
    g_autoptr(GByteArray) ram = read_blob(notes, "ram");

    bus_free(card->bus);
    card->bus = bus_new(&card->config);
    bus_write(card->bus, bus_ram(card->bus), ram->data, ram->len);
    fake_load(card->bus, state, &error_abort);
}

static const char *const groups[] = { "side 0", "side 1" };

static const char *const modes[] = { "B0", "managed" };

static void write_sides(GKeyFile *file)
{
    Workload *workload = workload_begin();

    for (int i = 0; i < 2; i++) {
        Notes notes = { file, groups[i] };

        note_side(&notes, &workload->sides[i]);
        write_machine(&notes, workload->sides[i].card);
    }
    workload_end(workload);
}

static void write_connectx3(GKeyFile *file)
{
    for (int managed = 0; managed < 2; managed++) {
        HcaWorkload *workload = hca_workload_begin(managed);
        Notes notes = { file, modes[managed] };

        note_hca_workload(&notes, workload);
        write_machine(&notes, workload->hca->card);
        hca_workload_end(workload);
    }
}

static int write_file(const char *path, void (*fill)(GKeyFile *file))
{
    g_autoptr(GKeyFile) file = g_key_file_new();

    fill(file);
    g_key_file_set_comment(file, NULL, NULL,
                           " SPDX-License"
                           "-Identifier: GPL-2.0-or-later\n"
                           " Made by test-saved-states --write."
                           " Once released, it never changes.",
                           NULL);
    return g_key_file_save_to_file(file, path, NULL) ? EXIT_SUCCESS :
                                                       EXIT_FAILURE;
}

static GKeyFile *read_file(const char *name)
{
    g_autofree char *path = g_strdup_printf(STATES_FOLDER "/%s.ini", name);
    GKeyFile *file = g_key_file_new();
    GError *err = NULL;

    g_key_file_load_from_file(file, path, G_KEY_FILE_NONE, &err);
    g_assert_no_error(err);
    return file;
}

static void test_file(const void *name)
{
    g_autoptr(GKeyFile) file = read_file(name);
    Workload *workload = workload_begin();

    for (int i = 0; i < 2; i++) {
        Notes notes = { file, groups[i], true };

        if (!g_key_file_has_key(file, groups[i], "offers.handle", NULL)) {
            workload->sides[i].offers = NULL;
        }
        note_side(&notes, &workload->sides[i]);
        read_machine(&notes, workload->sides[i].card);
    }
    workload->by_offset = !strcmp(name, "1");
    workload_end(workload);
}

static void test_connectx3(const void *name)
{
    g_autoptr(GKeyFile) file = read_file(name);

    for (int managed = 0; managed < 2; managed++) {
        HcaWorkload *workload = hca_workload_begin(managed);
        Notes notes = { file, modes[managed], true };

        note_hca_workload(&notes, workload);
        read_machine(&notes, workload->hca->card);
        hca_workload_end(workload);
    }
}

static void add_versions(const char *prefix, unsigned first, GTestDataFunc test)
{
    for (unsigned version = first; version <= RUET_STATE_VERSION; version++) {
        char *name = g_strdup_printf("%s%u", prefix, version);
        g_autofree char *path = g_strconcat("/saved-states/", name, NULL);

        g_test_add_data_func_full(path, name, test, g_free);
    }
}

int main(int argc, char **argv)
{
    if (argc == 3 && !strcmp(argv[1], "--write")) {
        return write_file(argv[2], write_sides);
    }
    if (argc == 3 && !strcmp(argv[1], "--write-connectx3")) {
        return write_file(argv[2], write_connectx3);
    }
    g_test_init(&argc, &argv, NULL);
    add_versions("", 1, test_file);
    add_versions("connectx3-", 2, test_connectx3);
    g_test_add_data_func("/saved-states/1-by-address", "1-by-address",
                         test_file);
    return g_test_run();
}
