"""Elements that nobody can see, and rules that hang."""

import json
import queue
import threading
import time
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from poolstream.agents import Await, Live, Observe, Select, Swap, UtilityRule
from poolstream.scenarios import Scenario, Study, Trial
from poolstream.scenarios.cli import screen
from poolstream.scenarios.cli.screen import Forecast
from poolstream.sim import Feed, Oracle, Poisson, Regular, Sampler, Schedule, simulate
from poolstream.sim.demo import highest, uniform
from poolstream.sim.source.chunks import RANDOM_ACCESS_FROM, chunks
from tests.problems import LEVEL
from tests.sim.test_world import scripted

DAYS = Schedule([(30, 100), (0, 200)])


def dozing():
    for _ in range(3):
        yield Observe(5)
        yield Await([(yield Select())])


@pytest.mark.parametrize("arrivals", [Regular(10), Poisson(10), Regular(DAYS), Poisson(DAYS)])
@pytest.mark.parametrize("hold", [0, 2000])
def test_passing_over_unseen_elements_changes_nothing(arrivals, hold):
    drawn = []
    counting = Sampler(lambda rng, n: drawn.append(n) or uniform.draw(rng, n))
    world = {"arrivals": arrivals, "oracle": Oracle(1, 100_000.0), "hold": hold}
    run = simulate(scripted(dozing, budget=99), counting, **world)
    assert run.missed > 2_900_000 > 10 * sum(drawn)
    whole = list(islice(chunks([Feed(uniform, arrivals)], 0), 400))
    times = np.concatenate([chunk.times for chunk in whole])
    xs = np.concatenate([chunk.elements.xs for chunk in whole])
    picks = [event.element for event in run.trace.of("select")]
    assert [x for x, _ in run.output] == xs[picks].tolist()
    assert [event.time for event in run.trace.of("select")] == pytest.approx(
        times[picks], rel=1e-12
    )
    assert run.observed + run.missed == times.searchsorted(run.duration * (1 - 1e-12))


def test_the_far_stream_is_poisson_and_independent_with_the_tags_of_a_live_run():
    far = [
        c
        for c in islice(chunks([Feed(uniform, Poisson(5))], 0), 400)
        if c.stop >= RANDOM_ACCESS_FROM
    ]
    gaps = np.diff(np.concatenate([chunk.times for chunk in far[:20]]))
    assert stats.kstest(gaps, "expon", (0, 0.2)).pvalue > LEVEL
    lengths = np.diff([chunk.times[-1] for chunk in far])
    assert stats.kstest(lengths, "gamma", (8192, 0, 0.2)).pvalue > LEVEL
    firsts = np.array([chunk.elements.xs[0] for chunk in far])
    assert stats.kstest(firsts, "uniform").pvalue > LEVEL
    assert stats.pearsonr(firsts[1:], firsts[:-1]).pvalue > LEVEL
    tied = Swap(UtilityRule(lambda history: np.zeros_like), 70_000, 1)
    live = Live(tied, on_drift=None)
    (pick,) = simulate(tied, uniform).trace.of("select")
    assert list(live.offer_many(np.zeros(pick.element + 1))) == [pick.element]


def hanging(history):
    while len(history) == 2:
        time.sleep(0.01)
    return lambda xs: xs


class Hanging(Scenario):
    def trial(self, seed):
        return Trial(UtilityRule(hanging), uniform, {"picks": len})


class HangingJudge(Scenario):
    def trial(self, seed):
        return Trial(highest, uniform, {"picks": lambda output: hanging(output) and len(output)})


@pytest.mark.parametrize("in_thread", [False, True])
def test_a_rule_that_hangs_is_cut_off_and_counted_as_unfinished(in_thread):
    study, found = Study(Hanging, agents="swap,first", pool_size=9, budget=3, time_limit=0.5), []
    thread = threading.Thread(target=lambda: found.append(study.run(runs=1, jobs=1)))
    if in_thread:
        thread.start()
        thread.join()
    else:
        thread.run()
    assert found[0][["finished", "picks"]].values.tolist() == [[False, 2], [True, 3]]
    assert found[0]["reason"][0] == "time limit"


def test_so_is_a_run_whose_judging_hangs():
    study = Study(HangingJudge, agents="swap", pool_size=9, budget=2, time_limit=0.3)
    assert study.run(runs=1, jobs=1)[["reason", "picks"]].values.tolist() == [["time limit", 0]]


def test_a_slow_start_is_not_silent(monkeypatch):
    lines = queue.Queue()
    monkeypatch.setattr(screen, "_FIRST_PAUSE", 0.01)
    monkeypatch.setattr(screen, "tell", lines.put)
    with screen.working("runs"):
        assert lines.get(timeout=30).startswith("Still at work")


def test_a_replay_says_how_long_it_may_take_by_the_stored_run(cli):
    cli("run offers --runs 1 --out study")
    assert "may take" not in cli("replay study").stderr
    runs = Path("study/runs.jsonl")
    entry = json.loads(runs.read_text())
    entry["rows"][0]["effort"] = 90
    runs.write_text(json.dumps(entry) + "\n")
    assert "The replay may take up to 3" in cli("replay study").stderr


def test_a_long_study_says_how_long_it_will_take_from_the_start():
    long = Forecast("runs")
    short = Forecast("runs")
    long.hear(0, 320, now=0)
    short.hear(0, 25, now=0)
    assert long.line(now=3).endswith("At this pace, one core would need over 16 min.")
    for done in range(1, 21):  # The first also waits for the workers to start.
        long.hear(done, 320, now=10 + 2 * done)
        short.hear(done, 25, now=10 + 2 * done)
    assert long.line(now=50) == "20 of 320 runs are done. The rest will take about 10 min."
    assert short.line(now=50) is None
    long.hear(319, 320, now=600)
    assert long.line(now=630) == "319 of 320 runs are done."


def test_a_slow_first_step_gives_no_wild_estimate():
    lines = Forecast("lines")
    lines.hear(1, 40_000, now=0)
    assert lines.line(now=3) == "1 of 40,000 lines are done."
    runs = Forecast("runs")
    runs.hear(0, 100, now=0)
    runs.hear(1, 100, now=6)
    assert runs.line(now=6).endswith("The rest may take up to 9.9 min.")
