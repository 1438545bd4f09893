import datetime
import json
import shutil
from dataclasses import replace
from itertools import islice, pairwise
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from poolstream.agents import (
    General,
    InputError,
    JournalError,
    Live,
    NoWait,
    PoolstreamError,
    QuantileFilter,
    Secretary,
    Swap,
    UtilityRule,
    Wait,
)
from poolstream.agents.live.codec import decode, encode
from poolstream.sim.demo import highest, uniform
from tests.drivers import elements, feed
from tests.problems import RANDOMISED, TIED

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
def test_reopening_after_every_step_gives_the_undisturbed_run(agent, path, monkeypatch):
    monkeypatch.setattr("poolstream.agents.live.journal._SLACK_BYTES", 0)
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


def test_a_crash_in_the_middle_of_any_write_loses_no_label_and_buys_none_twice(path, tmp_path):
    agent, pairs = Swap(highest, 4, 2), list(islice(elements(uniform, 0), 500))
    images = []
    with Live(agent, journal=path) as live:
        for x, y in pairs:
            images.append(path.read_bytes())
            if ticket := live.offer(x):
                images.append(path.read_bytes())
                live.respond(ticket, y)
    images.append(path.read_bytes())
    crashed = tmp_path / "crashed"
    for before, after in pairwise(images):
        for end in range(len(before), len(after), 9):  # Records are written before the cursor.
            crashed.write_bytes(before + after[len(before) : end])
            with Live(agent, journal=crashed) as again:
                for ticket in again.open_tickets:
                    again.respond(ticket, pairs[again.selections[ticket - 1].position][1])
                if not again.done:
                    feed(again, pairs[again.progress.offered :])
                assert again.selections == live.selections


@pytest.mark.parametrize(
    "agent", [Swap(highest, 10, 2), Secretary(highest, 10, 2, "last"), General(highest, 5, 2)]
)
def test_it_does_not_grow_with_the_stream(agent, path):
    with Live(agent, journal=path, on_drift=None) as live:
        if isinstance(agent, General):
            live.respond(*live.offer_many(np.arange(200.0)).values(), 0)
        for block in (
            -np.arange(30_000.0).reshape(-1, 100) * (-1 if isinstance(agent, General) else 1) + 1000
        ):
            assert not live.offer_many(block)
        expected = state(live)
    assert path.stat().st_size < 100_000
    with Live(agent, journal=path, on_drift=None) as again:
        assert state(again) == expected


def test_two_runs_cannot_share_it(path):
    with Live(AGENTS[0], journal=path), pytest.raises(JournalError, match="in use"):
        Live(AGENTS[0], journal=path)


@pytest.mark.parametrize(
    ("agent", "seed", "message"),
    [
        (Swap(highest, 9, 3), 0, "pool_size=8, not 9"),
        (Swap(highest, 8, 3), 1, "seed=0, not 1"),
        (Secretary(highest, 8, 3), 0, "agent='swap'"),
        (Swap(UtilityRule(lambda history: lambda xs: -xs), 8, 3), 0, "rule has changed"),
        (
            Swap(UtilityRule(lambda history: lambda xs: xs + 0.001 * len(history)), 8, 3),
            0,
            "rule has changed",
        ),
    ],
)
def test_another_agent_or_rule_is_detected_and_the_file_left_alone(
    written, path, agent, seed, message
):
    before = path.read_bytes()
    with pytest.raises(JournalError, match=message):
        Live(agent, seed, path)
    assert path.read_bytes() == before
    Live(written.agent, journal=path).close()


def test_an_unseeded_rule_is_detected(path):
    own = np.random.default_rng(0)
    agent = Swap(
        UtilityRule(lambda history: (lambda c: lambda xs: -abs(xs - c))(own.random())), 8, 3
    )
    with Live(agent, journal=path) as live:
        feed(live, islice(elements(uniform, 0), 9))
    with pytest.raises(JournalError, match="not seeded"):
        Live(agent, journal=path)


def test_a_journal_cut_short_is_refused_until_salvaged(written, path):
    path.write_bytes(path.read_bytes()[:-5])
    with pytest.raises(JournalError, match="cut short"):
        Live(written.agent, journal=path)
    with Live(written.agent, journal=path, salvage=True) as live:
        assert (live.output, list(live.open_tickets)) == (written.output[:2], [3])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: "my notes\n", "not a poolstream journal"),
        (lambda text: text.replace('"version":1', '"version":2'), "format 2"),
        (lambda text: text.replace('{"kind":"select"', "{", 1), "damaged"),
        (lambda text: text.replace('"index"', '"indxe"', 1), "damaged"),
    ],
)
def test_a_file_that_is_not_a_whole_journal_is_left_alone(written, path, spoil, message):
    path.write_text(text := spoil(path.read_text()))
    with pytest.raises(JournalError, match=message):
        Live(written.agent, journal=path)
    assert path.read_text() == text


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
    shutil.copy(Path(__file__).parents[1] / "stored" / "journal-1.jsonl", path)
    with Live(Swap(highest, 4, 2), journal=path) as live:
        assert (live.progress.offered, live.output, live.open_tickets) == (
            8,
            [(0.8, "a")],
            {2: 0.6},
        )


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
    assert decode(json.loads(json.dumps(encode(value)))) == value


@pytest.mark.parametrize("dtype", ["f4", "f8", "i2", "?", "U3", "O"])
def test_arrays_come_back_with_their_type(dtype):
    array = np.array([[0.1, 2], [0, 4]]).astype(dtype)
    again = decode(json.loads(json.dumps(encode(array))))
    assert (again.dtype, again.tolist()) == (array.dtype, array.tolist())
