import datetime
import json
import os
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from poolstream.agents import (
    First,
    General,
    InputError,
    JournalError,
    Live,
    LiveWarning,
    NoWait,
    PoolstreamError,
    QuantileFilter,
    Secretary,
    Swap,
    UtilityRule,
    Wait,
    read_journal,
)
from poolstream.agents.live.journal.codec import decode, encode
from poolstream.agents.protocol import Notes
from poolstream.sim.demo import highest, uniform
from tests.conftest import python
from tests.drivers import elements, feed
from tests.problems import RANDOMISED, TIED

FORMAT_1 = Path(__file__).parents[1] / "stored" / "journal-1.jsonl"
KNOWN = [(0.5, 1)]
CENTRED = UtilityRule(
    lambda history: lambda xs: -abs(xs - 1 + sum(y for _, y in history) % 5 / 20), skips_copies=True
)
AGENTS = [
    Swap(TIED.rule, 6, 4, batch=2),
    Swap(TIED.rule, 6, 4, patience=2),
    Swap(RANDOMISED.rule, 5, 3),
    Secretary(TIED.rule, 6, 3),
    Secretary(TIED.rule, 5, 2, "last"),
    General(RANDOMISED.rule, 4, 2),
    Wait(TIED.rule, 5, 3),
    NoWait(TIED.rule, 5, 2),
    QuantileFilter(TIED.rule, 20, 3),
]


def state(live):
    return replace(live.progress, seconds_left=None), live.selections, live.output, live.notes


@pytest.fixture
def path(tmp_path):
    return tmp_path / "job.journal"


@pytest.fixture
def written(path):
    with Live(Swap(highest, 8, 3), journal=path) as live:
        return feed(live, elements(uniform, 0))


@pytest.mark.parametrize("agent", AGENTS, ids=lambda agent: agent.name)
def test_reopening_after_every_step_gives_the_undisturbed_run(agent, path):
    steady, owed = Live(agent, 3, on_drift=None), {}
    for count, (x, y) in enumerate(elements(TIED.stream, 3)):
        with Live(agent, 3, path, on_drift=None) as live:
            assert state(live) == state(steady)
            if steady.done:
                break
            if owed and count % 4 == 0:
                answer = owed.popitem()
                live.respond(*answer)
                steady.respond(*answer)
            ticket = steady.offer(x)
            assert live.offer(x) == ticket
            owed |= {ticket: y} if ticket else {}
            assert live.open_tickets.keys() == owed.keys()


@pytest.mark.parametrize(("batch", "hold"), [(1, 0), (3, 0), (3, 6)])
def test_the_quantile_filter_goes_on_from_a_checkpoint(batch, hold, path, monkeypatch):
    monkeypatch.setattr("poolstream.agents.live.stepper._CHECKPOINT_AFTER", 0)
    agent = QuantileFilter(CENTRED, 60, 18, batch=batch)
    terms = {"hold": hold, "known": KNOWN, "period": 200}
    steady, checkpoints = Live(agent, 1, **terms), set()
    xs = np.random.default_rng(1).random(400) - np.arange(400) % 200 / 400
    for first in range(0, 400, 8):
        with Live(agent, 1, path, **terms) as live:
            for time, run in product(range(first, first + 8), (live, steady)):
                run.offer(xs[time], time=time)
                if run.open_tickets and time % 3 == 0:
                    run.respond(min(run.open_tickets), time % 2)
                if time % 17 == 0 and run.labels[1:]:
                    run.correct(1, time % 5)
            assert state(live) == state(steady)
        with closing(sqlite3.connect(path)) as database:
            checkpoints |= {*database.execute("SELECT record FROM steps WHERE kind = 'checkpoint'")}
    assert len(checkpoints) >= 2


@pytest.mark.parametrize(
    "agent",
    [
        Swap(highest, 10, 2),
        Secretary(highest, 10, 2, "last"),
        General(highest, 5, 2),
        QuantileFilter(highest, 100, 10),
    ],
    ids=lambda agent: agent.name,
)
def test_it_does_not_grow_with_the_stream(agent, path):
    with Live(agent, journal=path, on_drift=None, wait_forever=True) as live:
        if isinstance(agent, General):
            live.respond(*live.offer_many(np.arange(200.0)).values(), 0)
        for block in (
            -np.arange(30_000.0).reshape(-1, 100) * (-1 if isinstance(agent, General) else 1) + 1000
        ):
            assert not live.offer_many(block)
        expected = state(live)
    assert path.stat().st_size < 100_000
    with Live(agent, journal=path, on_drift=None, wait_forever=True) as again:
        assert state(again) == expected


def test_two_runs_cannot_share_it(path):
    with Live(AGENTS[0], journal=path), pytest.raises(JournalError, match="in use"):
        Live(AGENTS[0], journal=path)


def test_a_writer_that_gets_past_the_lock_stops_the_first_and_loses_nothing(path):
    agent = First(highest, 5, 5)
    with Live(agent, journal=path) as first:
        first.offer_many([0.1, 0.2, 0.3])
        first.respond(1, "a")
        Path(f"{path}.lock").unlink()
        with Live(agent, journal=path) as second:
            with pytest.raises(JournalError, match="taken over"):
                first.respond(2, "lost")
            second.respond(3, "c")
    assert read_journal(path).labels == [(0.1, "a"), (0.3, "c")]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_can_neither_write_nor_release_it(path):
    with Live(First(highest, 5, 5), journal=path) as live:
        live.offer_many([0.1, 0.2])
        if not (child := os.fork()):
            try:
                with live:
                    live.respond(1, "lost")
            except PoolstreamError:
                os._exit(0)
            finally:
                os._exit(1)
        assert os.waitpid(child, 0)[1] == 0
        with pytest.raises(JournalError, match="in use"):
            Live(live.agent, journal=path)
        live.respond(2, "b")
    assert read_journal(path).labels == [(0.2, "b")]


def test_no_label_is_acknowledged_once_the_file_is_gone(path):
    with Live(First(highest, 5, 5), journal=path) as live:
        live.offer(0.1)
        path.unlink()
        with pytest.raises(JournalError, match="deleted"):
            live.respond(1, "a")


def test_the_main_file_alone_has_every_acknowledged_label(path, tmp_path):
    with Live(First(highest, 5, 5), journal=path) as live:
        live.respond(live.offer(0.1), "a")
        python(f"import shutil; shutil.copy({str(path)!r}, {str(tmp_path / 'copy')!r})")
    assert read_journal(tmp_path / "copy").labels == [(0.1, "a")]


def test_a_new_name_is_forced_to_disk(path, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda file: synced.append((os.fstat(file), path.exists())))
    Live(First(highest, 5, 5), journal=path).close()
    assert any(os.path.samestat(stat, path.parent.stat()) and there for stat, there in synced)


@pytest.mark.parametrize(
    ("agent", "terms", "message"),
    [
        (Swap(highest, 9, 3), {}, "pool_size=8, not 9"),
        (Swap(highest, 8, 2), {}, "budget=3, not 2"),
        (Swap(highest, 8, 3), {"seed": 1}, "seed=0, not 1"),
        (Swap(highest, 8, 3), {"hold": 5}, "hold=None, not 5"),
        (Swap(highest, 8, 3), {"known": KNOWN}, "other starting labels"),
        (Secretary(highest, 8, 3), {}, "agent='swap'"),
    ],
)
def test_other_settings_are_refused_and_the_file_left_alone(written, path, agent, terms, message):
    before = path.read_bytes()
    with pytest.raises(JournalError, match=message):
        Live(agent, journal=path, **terms)
    assert path.read_bytes() == before
    Live(written.agent, journal=path).close()


@pytest.mark.parametrize(
    "fit",
    [
        lambda history: lambda xs: -xs,
        lambda history: lambda xs: xs + 0.001 * len(history),
        lambda history: 1 / 0 if len(history) == 1 else lambda xs: xs,
    ],
    ids=["other picks", "other scores", "a crash"],
)
def test_where_replay_disagrees_the_run_goes_on_from_its_labels(fit, path):
    pairs = elements(uniform, 0)
    with Live(Swap(highest, 8, 4), journal=path) as live:
        while len(live.selections) < 2:
            if (ticket := live.offer(next(pairs)[0])) == 1:
                live.respond(ticket, "a")
    with pytest.warns(LiveWarning, match="new pool"):
        again = Live(Swap(UtilityRule(fit), 8, 4), journal=path)
    with again:
        assert (again.selections, again.progress.waiting_for) == (live.selections, (2,))
        again.respond(2, "b")
    with Live(again.agent, journal=path) as again:
        assert [y for _, y in feed(again, pairs).output][:2] == ["a", "b"]
        assert (len(again.selections), again.notes) == (4, [Notes.DISAGREED])


def test_a_disagreement_does_not_buy_a_pool_of_labels_again(path):
    with Live(NoWait(highest, 4, 2), journal=path) as live:
        live.offer_many([0.1, 0.2, 0.3, 0.4])
        for ticket in (1, 2, 3):
            live.respond(ticket, "a")
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("DELETE FROM steps WHERE number = 1")
    with Live(live.agent, journal=path, on_warning=None) as again:
        assert (again.done, len(again.output), len(again.labels)) == (True, 2, 3)


@pytest.mark.parametrize("cut", [5, 4096, 3 * 4096])
def test_a_journal_cut_short_is_refused_until_salvaged(path, cut):
    agent = First(UtilityRule(lambda history: lambda xs: np.zeros(len(xs))), 90, 90)
    with Live(agent, journal=path) as live:
        for number in range(60):
            live.respond(live.offer(f"{number} " * 100), number)
    path.write_bytes(damaged := path.read_bytes()[:-cut])
    with pytest.raises(JournalError, match="cut short"):
        Live(agent, journal=path)
    with Live(agent, journal=path, salvage=True) as again:
        assert len(again.output) >= 40
        assert again.output == live.output[: len(again.output)]
        assert again.offer("more")
    assert Path(f"{path}.damaged").read_bytes() == damaged


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("PRAGMA user_version = 5", "format 5"),
        ("PRAGMA application_id = 0", "not a poolstream journal"),
        ("DELETE FROM answers WHERE number = 3", "labels are gone"),
        ("DROP TABLE facts", "damaged"),
    ],
)
def test_a_database_that_is_not_a_whole_journal_is_left_alone(written, path, statement, message):
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(statement)
    before = path.read_bytes()
    with pytest.raises(JournalError, match=message):
        Live(written.agent, journal=path)
    assert path.read_bytes() == before


def test_a_label_survives_a_rule_that_crashes_on_it(path):
    def fragile(history):
        return 1 / 0 if history else lambda xs: xs

    with Live(Swap(UtilityRule(fragile), 8, 3), journal=path) as live:
        with pytest.raises(ZeroDivisionError):
            feed(live, elements(uniform, 0))
        with pytest.raises(PoolstreamError, match="Reopen the journal"):
            live.offer(0.5)
    with Live(Swap(highest, 8, 3), journal=path) as mended:
        assert len(mended.output) == 1


def test_what_it_cannot_store_is_refused_before_anything_changes(path):
    with Live(NoWait(highest, 2, 1), journal=path) as live:
        ticket = live.offer(0.5)
        with pytest.raises(InputError, match="cannot store"):
            live.respond(ticket, object())
        live.respond(ticket, {"tags": {1, 2}})
        assert not live.open_tickets


def test_a_journal_of_format_1_resumes(path):
    shutil.copy(FORMAT_1, path)
    with Live(Swap(highest, 4, 2), journal=path, on_warning=None) as live:
        shown = live.progress.offered, live.output, live.open_tickets
    assert shown == (8, [(0.8, "a")], {2: 0.6})


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: "my notes\n", "not a poolstream journal"),
        (lambda text: text.replace('"version":1', '"version":7'), "format 7"),
        (lambda text: text.replace('"seed":0', '"seed":1'), "seed=1"),
        (lambda text: text.replace('{"kind":"select"', "{", 1), "damaged"),
        (lambda text: text.replace('"index"', '"indxe"', 1), "damaged"),
        (lambda text: text[:-5], "cut short"),
    ],
)
def test_a_file_of_format_1_that_is_refused_is_left_alone(path, spoil, message):
    path.write_text(text := spoil(FORMAT_1.read_text()))
    with pytest.raises(JournalError, match=message):
        Live(Swap(highest, 4, 2), journal=path)
    assert path.read_text() == text


def test_a_journal_of_format_1_with_an_element_too_deep_to_read_opens(path):
    deep = '{"dict":[["a",' * 400 + "1" + "]]}" * 400
    path.write_text(FORMAT_1.read_text().replace('"<f8",[1],[0.3]', f'"|O",[1],[{deep}]'))
    with Live(Swap(highest, 4, 2), journal=path, on_warning=None) as live:
        assert (live.output, live.open_tickets) == ([(0.8, "a")], {2: 0.6})


def test_a_journal_of_format_1_can_be_salvaged(path):
    path.write_text(FORMAT_1.read_text()[:-5])
    with Live(Swap(highest, 4, 2), journal=path, salvage=True, on_warning=None) as live:
        # The torn record was the second selection.
        assert (live.output, live.open_tickets, live.done) == ([(0.8, "a")], {}, False)


scalars = (
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text() | st.dates()
)
values = st.recursive(
    scalars | st.frozensets(st.integers()) | st.just(datetime.datetime(2024, 1, 2, 3)),
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(scalars, inner),
    max_leaves=8,
)


@given(values)
def test_values_come_back_equal(value):
    assert decode(json.loads(json.dumps(encode(value), allow_nan=False))) == value


@pytest.mark.parametrize("dtype", ["f4", "f8", "i2", "?", "U3", "O"])
def test_arrays_come_back_with_their_type(dtype):
    array = np.array([[0.1, 2], [0, 4]]).astype(dtype)
    again = decode(json.loads(json.dumps(encode(array))))
    assert (again.dtype, again.tolist()) == (array.dtype, array.tolist())
