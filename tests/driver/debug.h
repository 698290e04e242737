/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Test driver: the host's side of a card, which injects faults and inspects */
#ifndef RDMA_UET_TEST_DEBUG_H
#define RDMA_UET_TEST_DEBUG_H

#include "qobject/qdict.h"
#include "qobject/qlist.h"
#include "card.h"

/* Each bus has its own of these three.  Setting returns the error, or NULL. */
QObject *bus_get(Bus *bus, const char *property);
char *bus_set(Bus *bus, const char *property, const char *value);
void bus_set_fault_seed(Bus *bus, uint64_t seed);

/* Replaces the rules, and lets them take effect. */
void G_GNUC_PRINTF(2, 3) card_faults(Card *card, const char *fmt, ...);
/* Changes link settings, which must be good. */
void card_link(Card *card, const char *settings);
/* One of the counts of the rule at @index. */
uint64_t fault_count(Card *card, unsigned index, const char *name);
#define expect_fault_count(card, index, name, value) \
    g_assert_cmpuint(fault_count(card, index, name), ==, value)

/* Asserts that one of the mistakes in the report "errors" has these words. */
void expect_mistake(Card *card, const char *words);

/* The entry of a report that has @value under @key, or NULL. */
QDict *card_find(Card *card, const char *report, const char *key,
                 uint64_t value);

/*
 * Asserts that @got, which it frees, has all that a JSON text has.  Its dicts
 * may have more members, but its lists no more elements.
 */
void G_GNUC_PRINTF(2, 3) expect_json(void *got, const char *fmt, ...);
#define expect_report(card, report, ...) \
    expect_json(bus_get((card)->bus, report), __VA_ARGS__)
#define expect_object(card, report, handle, ...) \
    expect_json(card_find(card, report, "handle", handle), __VA_ARGS__)

#endif
