"""Kills and Ctrl-C at any point leave the picks of an unbroken run."""

import linecache
import multiprocessing
import os
import signal
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from poolstream import agents
from poolstream.agents import (
    Live,
    Paced,
    QuantileFilter,
    Secretary,
    Swap,
    UtilityRule,
    read_journal,
)
from poolstream.agents.live.run import INTERRUPTED
from poolstream.agents.rules import Cover
from tests.daily import Centres, learning

SOURCE = str(Path(agents.__file__).parent)


def fit(history):
    centre = (sum(y for _, y in history) * 0.37) % 1
    return lambda xs: -abs(xs - centre)


RULE = UtilityRule(fit, skips_copies=True)
RUNS = {
    "swap": (Swap(RULE, 8, 4), {"period": 90, "expire": 15}),
    "held": (Swap(RULE, 8, 4, lag=2), {"period": 90, "expire": 15, "hold": 6}),
    "quantile": (QuantileFilter(RULE, 30, 4, batch=2), {"period": 90, "expire": 15}),
    "secretary": (Secretary(RULE, 12, 12), {"expire": 15}),
    "paced": (
        Paced(Cover(Centres()), 90, 6, reference=10),
        {"period": 90, "expire": 15, "spot_checks": 0.34},
    ),
    "checked": (
        Swap(learning(), 6, 6),
        {"period": 90, "expire": 15, "hold": 6, "spot_checks": 0.5},
    ),
}


def opened(name, path):
    agent, terms = RUNS[name]
    return Live(agent, journal=path, on_drift=None, on_warning=None, **terms)


def work(live, length):
    """What to do next depends on the run's own state alone, as it would after a crash."""
    xs = np.random.default_rng(0).random(length)
    while True:
        now = live.progress.offered
        for ticket in live.selections[-8:]:
            if ticket.state == "open" and ticket.ticket % 7 and now > ticket.time + 2:
                y = int(ticket.x > 0.5)
                live.respond(ticket.ticket, y) if ticket.ticket % 5 else live.skip(ticket.ticket)
                break
            if ticket.state == "answered" and ticket.ticket % 3 == 0 and now > ticket.time + 9:
                live.correct(ticket.ticket, 2)
                break
        else:
            if now == length or live.done:
                return live.selections, live.output, live.progress.missed, live.notes, live.quality
            live.offer(xs[now], id=f"e{now}", time=now)


def interrupt_after(lines):
    """Raise as Ctrl-C does, once so many of the package's lines have run."""

    def trace(frame, event, _):
        nonlocal lines
        if not frame.f_code.co_filename.startswith(SOURCE):
            return None
        # A signal cannot land between the end of a `with` block and the release of its lock.
        if event == "line" and "with " not in linecache.getline(
            frame.f_code.co_filename, frame.f_lineno
        ):
            lines -= 1
            if lines == 0:
                raise KeyboardInterrupt
        return trace

    sys.settrace(trace)


@pytest.mark.parametrize(
    ("name", "reopens"),
    [
        ("swap", True),
        ("held", False),
        ("quantile", False),
        pytest.param("paced", False, marks=pytest.mark.slow),
        *(
            pytest.param(name, True, marks=pytest.mark.slow)
            for name in ("held", "quantile", "secretary", "paced", "checked")
        ),
        *(pytest.param(name, False, marks=pytest.mark.slow) for name in ("swap", "secretary")),
    ],
)
def test_ctrl_c_between_any_two_lines_changes_no_pick(name, reopens, tmp_path):
    """The caller either reopens the journal, or carries on with the same `Live`."""
    rng, interrupts, live = np.random.default_rng(0), 0, opened(name, tmp_path / "j")
    while True:
        _ = live.done  # Any mending is not what is interrupted here.
        try:
            interrupt_after(rng.geometric(1 / 1500))
            result = work(live, 270)
            break
        except KeyboardInterrupt:
            interrupts += 1
        finally:
            sys.settrace(None)
        if reopens:
            live.close()
            live = opened(name, tmp_path / "j")
    live.close()
    assert interrupts > 40
    assert result == work(opened(name, None), 270)


def test_without_a_journal_an_interrupted_run_keeps_its_labels_and_says_so():
    class Stop(BaseException):
        pass

    def fragile(history):
        if history and not stopped:
            stopped.append(True)
            raise Stop
        return lambda xs: xs

    stopped, live = [], Live(Swap(UtilityRule(fragile), 2, 2), on_warning=None)
    live.offer_many([0.1, 0.2])
    with pytest.raises(Stop):
        live.respond(live.offer(0.3), "a")
    assert [live.offer(x) for x in (0.1, 0.2, 0.3)] == [None, None, 2]
    assert (live.output, live.notes) == ([(0.3, "a")], [INTERRUPTED])


def child(name, path, length):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    sys.stderr = open(os.devnull, "w")  # noqa: SIM115
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
    with opened(name, path) as live:
        work(live, length)


def kill_after(seconds, sent, name, path):
    process = multiprocessing.get_context("fork").Process(target=child, args=(name, path, 100_000))
    # An interrupt just after the fork would unwind the child into its copy of pytest.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    process.start()
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    time.sleep(seconds)
    os.kill(process.pid, sent)
    process.join(1)
    process.kill()  # Python drops an interrupt that lands in a finaliser.
    process.join()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["swap", "held", "quantile", "paced", "checked"])
def test_hundreds_of_real_kills_and_interrupts_change_no_pick(name, tmp_path):
    """Each life lasts a random time, so some end while the journal is made or reopened.

    On a busy machine, reopening takes most of a short life, so longer ones follow if need be.
    """
    rng = np.random.default_rng(0)
    path = tmp_path / "j"
    opened(name, tmp_path / "imports").close()
    for lives, longest in [(300, 0.06), (100, 0.25), (50, 1)]:
        for life in range(lives):
            sent = signal.SIGINT if life % 2 else signal.SIGKILL
            kill_after(rng.uniform(0.002, longest), sent, name, path)
        reached = read_journal(path).cursor.offered
        if reached > 1000:
            break
    assert 1000 < reached < 100_000
    with opened(name, path) as live:
        assert work(live, reached + 200) == work(opened(name, None), reached + 200)
