# SPDX-License-Identifier: GPL-2.0-or-later
"""Failed commands, resets, plugging and dying processes leave nothing in card, kernel or QEMU.

The driver itself warns, which fails the run, if the card holds an object when it lets it go.
"""

# fabric short: --nodes 1 --kernel-arg slub_debug=ZPU,kmalloc-*
# fabric full: --nodes 1 --ports 2 --timeout 3600 --kernel-arg slub_debug=ZPU,kmalloc-*
# fabric full-pair: --timeout 3600 --kernel-arg slub_debug=ZPU,kmalloc-*

import contextlib
import itertools
import json
import os
import subprocess
from functools import partial
from pathlib import Path

import accounting
import card
import host
import resets
from scenario import barrier, check

FULL = bool(os.environ["SCENARIO_FULL"])
RANK, SIZE = int(os.environ["FABRIC_RANK"]), int(os.environ["FABRIC_SIZE"])
# The short run fails only some commands of each long sequence.
STRIDE = 1 if FULL else 17
# Room for the allocator, and for the bookkeeping of code that TCG translates late.
QEMU_SLACK_KIB = 2048
ABORTED = ("srq", "mr", "mr-busy", "uet-mr-busy", "job-key", "job-key-busy")


@contextlib.contextmanager
def balanced():
    """Afterwards the card holds the same objects, and no more memory is mapped for it."""
    objects = card.objects()
    with accounting.balanced(accounting.mappings):
        yield
        card.expect_objects(objects)


@contextlib.contextmanager
def unbound():
    card.unbind()
    try:
        yield
    finally:
        if not card.bound():
            card.bind()
        card.configure()


@contextlib.contextmanager
def qemu_balanced():
    def named():
        commands = ("info ramblock", "info qtree -b")
        texts = host.ask(*(("human-monitor-command", {"command-line": x}) for x in commands))
        return [len(text.splitlines()) for text in texts]

    before, things = host.footprint(), named()
    yield
    after = host.footprint()
    print(f"QEMU before: {before}, after: {after}")
    # The short run ends before the allocator has reached its high-water mark.
    assert after["kib"] - before["kib"] < QEMU_SLACK_KIB or not FULL
    assert after["descriptors"] == before["descriptors"]
    assert named() == things


def sweep(rule, action):
    """Repeat an action with a fault on its first command, then on later ones, to its last."""
    for runs, nth in enumerate(itertools.count(1, STRIDE)):
        host.inject(f"{rule}:nth={nth}")
        try:
            action()
        finally:
            fired = host.heal()
        if not fired:
            print(f"{rule}: {runs} runs")
            assert runs
            return


def accounting_works():
    """The other cases would pass if the accounting counted nothing, so check that it counts."""
    with unbound():
        before = accounting.mappings()
    with card.ready("every-object"):
        more = accounting.mappings() - before
        assert more["pinned"] and more["dma_map_sg"] and more["dma_alloc"], more
        assert not FULL or accounting.allocations()["kmalloc in ruet_mr_create"]


def allocations_are(before):
    with unbound():
        accounting.expect_no_more(accounting.allocations, before)


def load_and_unload():
    with contextlib.suppress(OSError):
        card.bind()
        card.open_netdevs()
    if card.bound():
        card.unbind()
    assert not any(card.VERBS.iterdir())


def load(rule):
    with unbound(), accounting.balanced(accounting.mappings):
        sweep(rule, load_and_unload)


def restart():
    """The driver tries again by itself."""

    def reset():
        log = card.Log()
        card.reset()
        log.expect("restarted as")
        # Not the GIDs: ib_core reports one that the card refuses, and goes on without it.
        card.eventually(lambda: "ACTIVE" in (card.port() / "state").read_text(), "the port")

    with unbound(), accounting.balanced(accounting.mappings):
        card.bind()
        card.configure()
        sweep("fail-command", reset)
        card.unbind()


def pinned(process):
    return Path(f"/proc/{process.pid}/status").read_text().split("VmPin:")[1].split()[0]


def next_verb(program):
    print(file=program.stdin, flush=True)
    error, verb = program.stdout.readline().split(maxsplit=1)
    return int(error), verb.strip()


def creation():
    """Each verb fails at each of its commands and changes nothing, and then succeeds."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with balanced(), card.running("every-object", "step", **pipes) as program:
        verb, failures, idle = None, 0, card.objects()
        while verb != "end":
            before = card.objects(), pinned(program)
            for nth in itertools.count(1):
                # ib_core goes on to attach a QP even if it cannot query it first.
                also = "+fail-command:command=ATTACH_GROUP" * (nth == 1)
                host.inject(f"fail-command:nth={nth}{also}")
                error, verb = next_verb(program)
                assert bool(error) == host.heal(), (verb, nth, error)
                if not error:
                    break
                assert (card.objects(), pinned(program)) == before, (verb, nth)
                failures += 1

        made = {kind for kind, count in card.objects().items() if count > idle[kind]}
        assert set(idle) - made == {"eq", "gid", "stat_set"}, made
        print(f"{failures} commands failed")
        print(file=program.stdin, flush=True)
        assert program.stdout.readline() == "ready\n"


def counter_binding():
    """The one kind of object that is made through netlink. It goes with its last QP."""
    link = f"{os.environ['FABRIC_DEV']}/1"
    with balanced(), card.ready("every-object"):
        qps = json.loads(card.run("rdma", "--json", "resource", "show", "qp", "type", "RC"))
        bind = ["rdma", "statistic", "qp", "bind", "link", link, "lqpn", str(qps[0]["lqpn"])]
        for command in ("CREATE_STAT_SET", "BIND_STAT_SET", None):
            host.inject(f"fail-command:command={command}:nth=1" if command else "")
            failed = subprocess.run(bind, check=False).returncode != 0
            assert failed == host.heal() == bool(command)
            assert card.objects()["stat_set"] == (not failed)


def destruction():
    """A card that refuses to destroy something is reset."""

    def kill():
        log = card.Log()
        with card.ready("every-object"):
            pass
        if host.properties("fault-counts")["fault-counts"][0]["fired"]:
            log.expect("restarted as")
            card.await_port()

    with balanced():
        sweep("fail-command:command=DESTROY", kill)


def aborted(name):
    with balanced():
        host.inject("fail-command:command=DESTROY:status=busy:nth=1" * name.endswith("-busy"))
        subprocess.run(["aborted-creation", name], check=True)
        assert host.heal() == name.endswith("-busy")


def plug_cycles():
    def cycle(count):
        for _ in range(count):
            card.plug(card.unplug())
            card.open_netdevs()
        card.unbind()

    log = card.Log()
    with unbound(), accounting.balanced(accounting.mappings):
        cycle(10 if FULL else 1)
        with qemu_balanced():
            cycle(50 if FULL else 2)
    log.expect_clean()


def connect(rounds):
    with contextlib.ExitStack() as stack:
        server = RANK == 0 and stack.enter_context(card.ready("connect-rounds", str(rounds)))
        barrier()
        if RANK == SIZE - 1:
            subprocess.run(["connect-rounds", str(rounds), "node0"], check=True)
        barrier()
        if server:
            card.expect_success(server)


def kill(processes):
    for _ in range(processes):
        with card.ready("every-object"):
            pass


def churn():
    # What is allocated once, at first use, is no leak.
    connect(20 if FULL else 1)
    kill(5 if FULL else 1)
    in_kernel = accounting.balanced(accounting.allocations) if FULL else contextlib.nullcontext()
    with in_kernel, balanced(), qemu_balanced():
        connect(2000 if FULL else 20)
        kill(200 if FULL else 3)


accounting.start()
card.set_parameter("max_recoveries", 1000)
check("ledger", accounting_works)
if SIZE == 2:
    check("churn", churn)
else:
    with unbound():
        allocated = accounting.allocations()
    assert allocated
    if not FULL:
        check("churn", churn)
    check("commands/creation", creation)
    check("commands/counter", counter_binding)
    for case in (*ABORTED, "xrc-target-with-table"):
        check(f"aborted/{case}", partial(aborted, case))
    check("commands/destruction", destruction)
    check("commands/load", partial(load, "fail-command"))
    if FULL:
        check("commands/fatal-load", partial(load, "fatal:command=any"))
        check("commands/restart", restart)
    check("plug-cycles", plug_cycles)
    for case, function in resets.CASES.items():
        check(f"resets/{case}", function)
    check("allocations", partial(allocations_are, allocated))
