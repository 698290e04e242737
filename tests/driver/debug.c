/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Test driver: the host's side of a card, which injects faults and inspects */
#include "qemu/osdep.h"
#include "qobject/qjson.h"
#include "qobject/qnum.h"
#include "debug.h"

void card_faults(Card *card, const char *fmt, ...)
{
    g_autofree char *rules = NULL;
    g_autofree char *error = NULL;
    va_list ap;

    va_start(ap, fmt);
    rules = g_strdup_vprintf(fmt, ap);
    va_end(ap);

    error = bus_set(card->bus, "faults", rules);
    g_assert_cmpstr(error, ==, NULL);
    bus_settle(card->bus);
}

static uint64_t number(QObject *dict, const char *key)
{
    return qnum_get_uint(
        qobject_to(QNum, qdict_get(qobject_to(QDict, dict), key)));
}

void card_link(Card *card, const char *settings)
{
    g_assert_cmpstr(bus_set(card->bus, "link", settings), ==, NULL);
    bus_settle(card->bus);
}

uint64_t fault_count(Card *card, unsigned index, const char *name)
{
    g_autoptr(QList) rules =
        qobject_to(QList, bus_get(card->bus, "fault-counts"));
    const QListEntry *entry = qlist_first(rules);

    g_assert_cmpuint(index, <, qlist_size(rules));
    while (index--) {
        entry = qlist_next(entry);
    }
    return number(entry->value, name);
}

void expect_mistake(Card *card, const char *words)
{
    g_autoptr(QList) list = qobject_to(QList, bus_get(card->bus, "errors"));
    const QListEntry *entry;

    for (entry = qlist_first(list); entry; entry = qlist_next(entry)) {
        QDict *error = qobject_to(QDict, entry->value);

        if (!strcmp(qdict_get_str(error, "kind"), "mistake") &&
            strstr(qdict_get_str(error, "text"), words)) {
            return;
        }
    }
    g_error("wanted '%s'\nin %s", words, qobject_to_json(QOBJECT(list))->str);
}

QDict *card_find(Card *card, const char *report, const char *key,
                 uint64_t value)
{
    g_autoptr(QList) list = qobject_to(QList, bus_get(card->bus, report));
    QListEntry *entry;

    QLIST_FOREACH_ENTRY(list, entry)
    {
        QDict *dict = qobject_to(QDict, entry->value);

        if (qdict_haskey(dict, key) && number(entry->value, key) == value) {
            return qobject_ref(dict);
        }
    }
    return NULL;
}

static bool covers(QObject *got, QObject *want)
{
    QDict *dict = qobject_to(QDict, want);
    QList *list = qobject_to(QList, want);
    const QListEntry *a, *b;

    if (!got || qobject_type(got) != qobject_type(want)) {
        return false;
    }
    if (dict) {
        for (const QDictEntry *e = qdict_first(dict); e;
             e = qdict_next(dict, e)) {
            if (!covers(qdict_get(qobject_to(QDict, got), e->key), e->value)) {
                return false;
            }
        }
        return true;
    }
    if (!list) {
        return qobject_is_equal(got, want);
    }
    a = qlist_first(qobject_to(QList, got));
    for (b = qlist_first(list); a && b && covers(a->value, b->value);
         b = qlist_next(b)) {
        a = qlist_next(a);
    }
    return !a && !b;
}

void expect_json(void *got, const char *fmt, ...)
{
    QObject *want;
    va_list ap;

    va_start(ap, fmt);
    want = qobject_from_vjsonf_nofail(fmt, ap);
    va_end(ap);

    if (!covers(got, want)) {
        g_error("wanted %s\nin %s", qobject_to_json(want)->str,
                got ? qobject_to_json(got)->str : "nothing");
    }
    qobject_unref(want);
    qobject_unref((QObject *)got);
}
