/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The language of fault rules: what is refused, and when a rule fires */
#include "qemu/osdep.h"
#include "faults/rule.h"
#include "driver/debug.h"
#include "driver/qp.h"

/* A rule, and what the error says after quoting it. */
static const char *const wrong[][2] = {
    { "", "no action is called ''" },
    { "lose", "no action is called 'lose'; there are drop, duplicate," },
    { "Drop", "no action is called 'Drop'" },
    { "drop:", "'' is not KEY=VALUE" },
    { "drop:rate", "'rate' is not KEY=VALUE" },
    { "drop:rate=1%,port=1", "rate cannot be '1%,port=1'" },
    { "drop:speed=1", "drop has no key 'speed'; it takes nth, every, rate," },
    { "drop:time=1ms", "drop has no key 'time'" },
    { "drop:nth=1:nth=2", "nth is given twice" },
    { "drop:nth=", "nth cannot be ''; it takes 1 to 4294967295" },
    { "drop:nth=0", "nth cannot be '0'" },
    { "drop:nth=-1", "nth cannot be '-1'" },
    { "drop:nth=4294967296", "nth cannot be '4294967296'" },
    { "drop:nth=3rd", "nth cannot be '3rd'" },
    { "drop:every=0", "every cannot be '0'" },
    { "drop:count=0", "count cannot be '0'; it takes 1 to 4294967295, all" },
    { "drop:rate=2", "rate cannot be '2'; it takes 0 to 1, or 0% to 100%" },
    { "drop:rate=100.1%", "rate cannot be '100.1%'" },
    { "drop:rate=-1%", "rate cannot be '-1%'" },
    { "drop:rate=nan", "rate cannot be 'nan'" },
    { "drop:rate=%", "rate cannot be '%'" },
    { "drop:dir=up", "dir cannot be 'up'; it takes tx, rx, both" },
    { "drop:port=0", "port cannot be '0'" },
    { "drop:port=3", "port cannot be '3'" },
    { "drop:port=2", "the card has no such port" },
    { "drop:peer=", "peer cannot be ''" },
    { "drop:peer=52:54:00:12:34", "peer cannot be '52:54:00:12:34'" },
    { "drop:peer=52:54:00:12:34:5g", "peer cannot be '52:54:00:12:34:5g'" },
    { "drop:peer=52:54:00:12:34:567", "peer cannot be '52:54:00:12:34:567'" },
    { "drop:proto=tcp", "proto cannot be 'tcp'" },
    { "drop:qp=0x1000000", "qp cannot be '0x1000000'" },
    { "drop:job=16777216", "job cannot be '16777216'" },
    { "drop:job=1:proto=roce", "only UET has jobs" },
    { "drop:opcode=256", "opcode cannot be '256'; it takes 0 to 255, send," },
    { "drop:opcode=4", "an opcode by number needs proto" },
    { "drop:opcode=ack:proto=other", "only RoCE and UET have opcodes" },
    { "delay", "it needs time" },
    { "delay:time=5", "time cannot be '5'" },
    { "delay:time=0ms", "time cannot be '0ms'" },
    { "delay:time=3601s", "time cannot be '3601s'" },
    { "reorder:by=0", "by cannot be '0'" },
    { "corrupt:offset=9618", "offset cannot be '9618'" },
    { "fail-command:command=MAKE_QP", "command cannot be 'MAKE_QP'" },
    { "fail-command:status=ok", "status cannot be 'ok'" },
    { "fail-command:qp=5", "fail-command has no key 'qp'" },
    { "lose-interrupt:vector=32", "vector cannot be '32'" },
    { "qp-error", "it needs qp, or else nth, every or rate" },
    { "qp-error:qp=5:port=1", "these keys need nth, every or rate" },
    { "qp-error:qp=0x7777", "there is no such QP or WQ" },
    { "cq-overrun", "it needs cq, or else nth, every or rate" },
    { "cq-overrun:cq=2", "there is no such CQ" },
    { "fatal:port=1", "these keys need nth, every or rate" },
    { "fatal:command=any:port=1", "a command passes no packet filter" },
};

#define KEPT "fail-command:nth=99"

static void expect_refusal(Card *card, const char *property, const char *rules,
                           const char *start)
{
    g_autofree char *error = bus_set(card->bus, property, rules);

    g_test_message("%s", error);
    g_assert_nonnull(error);
    g_assert_true(g_str_has_prefix(error, start));
    bus_settle(card->bus);
    expect_report(card, "fault-counts", "[{'rule': %s, 'matched': 1}]", KEPT);
}

static Card *card_with_a_count(void)
{
    BusConfig config = BUS_DEFAULTS;
    Card *card;

    config.ports = 1;
    card = card_new(&config);
    card_faults(card, KEPT);
    card_usage(card);
    return card;
}

/* Nor does the good rule ahead of the wrong one take effect. */
static void test_wrong(void)
{
    g_autoptr(Card) card = card_with_a_count();

    for (unsigned i = 0; i < ARRAY_SIZE(wrong); i++) {
        g_autofree char *rules = g_strconcat("fatal+", wrong[i][0], NULL);
        g_autofree char *start =
            g_strdup_printf("fault rule '%s': %s", wrong[i][0], wrong[i][1]);

        expect_refusal(card, "faults", rules, start);
        expect_refusal(card, "fault-add", rules, start);
    }
    expect_refusal(card, "fault-remove", KEPT "+drop",
                   "fault rule 'drop': it is not set");
    card_faults(card, "%s", "");
    card_check_working(card);
}

static void test_limits(void)
{
    g_autoptr(Card) card = card_with_a_count();
    g_autofree char *lengthy =
        g_strdup_printf("drop:nth=%0*d", RUET_MAX_RULE_TEXT, 1);
    g_autoptr(GString) many = g_string_new("ecn");

    expect_refusal(card, "faults", lengthy, "fault rule 'drop:nth=000");
    for (unsigned i = 1; i < RUET_MAX_RULES; i++) {
        g_string_append(many, "+ecn");
    }
    expect_refusal(card, "fault-add", many->str, "a card takes at most 256");
    card_faults(card, "%s", many->str);
}

static void test_editing(void)
{
    g_autoptr(Card) card = card_with_a_count();

    g_assert_null(bus_set(card->bus, "fault-add", "drop+ecn:dir=rx+drop"));
    expect_report(card, "faults", "%s", KEPT "+drop+ecn:dir=rx+drop");
    g_assert_null(bus_set(card->bus, "fault-remove", "drop"));
    expect_report(card, "faults", "%s", KEPT "+ecn:dir=rx");
    expect_fault_count(card, 0, "matched", 1);

    card_faults(card, KEPT);
    expect_fault_count(card, 0, "matched", 0);
    card_faults(card, "%s", "");
    expect_report(card, "fault-counts", "[]");
}

/* An x for each of @count commands that fails. */
static char *failures(Card *card, const char *keys, unsigned count)
{
    char *marks = g_strnfill(count, '.');

    card_faults(card, "fail-command%s", keys);
    for (unsigned i = 0; i < count; i++) {
        if (context_command(card->root, RUET_CMD_QUERY_USAGE, NULL, 0)) {
            marks[i] = 'x';
        }
    }
    return marks;
}

static void test_when(Card *card)
{
    static const char *const cases[][2] = {
        { "", "xxxxxxxxxxxx" },
        { ":count=2", "xx.........." },
        { ":nth=3", "..x........." },
        { ":nth=0xa", ".........x.." },
        { ":nth=010", ".........x.." },
        { ":nth=3:count=4", "..xxxx......" },
        { ":nth=3:count=all", "..xxxxxxxxxx" },
        { ":every=4", "...x...x...x" },
        { ":every=4:nth=1", "x...x...x..." },
        { ":every=4:count=2", "...x...x...." },
        { ":rate=0", "............" },
        { ":rate=100%:nth=5", "....xxxxxxxx" },
    };

    for (unsigned i = 0; i < ARRAY_SIZE(cases); i++) {
        g_autofree char *marks = failures(card, cases[i][0], 12);

        g_assert_cmpstr(marks, ==, cases[i][1]);
        expect_fault_count(card, 0, "matched", 12);
    }
}

/* The bounds are five standard deviations from the mean. */
static void test_rate(Card *card)
{
    for (uint64_t seed = 0; seed < 4; seed++) {
        bus_set_fault_seed(card->bus, seed);
        g_free(failures(card, ":rate=1%", 10000));
        g_assert_cmpuint(fault_count(card, 0, "fired"), >, 50);
        g_assert_cmpuint(fault_count(card, 0, "fired"), <, 150);
        g_free(failures(card, ":rate=0.5", 10000));
        g_assert_cmpuint(fault_count(card, 0, "fired"), >, 4750);
        g_assert_cmpuint(fault_count(card, 0, "fired"), <, 5250);
    }
}

/* Whatever is taken, of random runs of the language's words, can be run. */
static void test_garbage(Card *card)
{
    static const char *const actions[] = {
        "drop",    "duplicate", "reorder",    "delay",          "ecn",
        "corrupt", "qp-error",  "cq-overrun", "lose-interrupt",
    };
    static const char *const pieces[] = {
        ":nth=2", ":every=3", ":rate=.5", ":dir=both", ":time=1us", ":by=2",
        ":peer=", ":",        "=",        "+",         "0x",        "\xff",
    };
    g_autoptr(GRand) rand = g_rand_new_with_seed(7);
    Qp *a = qp_new(card->root, RUET_QPT_RC), *b = qp_new(card->root, a->type);
    unsigned taken = 0;

    for (unsigned round = 0; round < 2000; round++) {
        g_autoptr(GString) text = g_string_new(
            actions[g_rand_int_range(rand, 0, ARRAY_SIZE(actions))]);
        g_autofree char *error = NULL;

        for (int n = g_rand_int_range(rand, 0, 4); n; n--) {
            g_string_append(
                text, pieces[g_rand_int_range(rand, 0, ARRAY_SIZE(pieces))]);
        }
        error = bus_set(card->bus, "faults", text->str);
        if (error) {
            g_assert_true(g_str_has_prefix(error, "fault rule '"));
            continue;
        }
        taken++;
        qp_connect(a, b);
        qp_send(a, RUET_OP_WRITE, .unsignaled = true,
                .sge = { mr_sge(a->mr, 0, 5000) },
                .remote = mr_sge(b->mr, 0, 0));
        bus_advance(card->bus, MS);
        card_faults(card, "%s", "");
        qp_reset(a);
        qp_reset(b);
    }
    g_assert_cmpuint(taken, >, 500);
    bus_advance(card->bus, MS);
    expect_report(card, "state", "{'held-frames': 0}");
    card_check_working(card);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/fault-rules/wrong", test_wrong);
    g_test_add_func("/fault-rules/limits", test_limits);
    g_test_add_func("/fault-rules/editing", test_editing);
    card_test("/fault-rules/when", test_when);
    card_test("/fault-rules/rate", test_rate);
    card_test("/fault-rules/garbage", test_garbage);
    return g_test_run();
}
