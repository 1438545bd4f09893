"""Spot checks beside an agent, and a daily budget."""

from collections import Counter

import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import LogisticRegression

from poolstream.agents import (
    First,
    InputError,
    Live,
    Lookahead,
    Notes,
    Paced,
    Pool,
    QuantileFilter,
    SpotChecks,
    Swap,
    UtilityRule,
    read_journal,
)
from poolstream.agents.rules import Cover, KernelBlend, Learner, Spread, Uncertainty
from poolstream.sim import Oracle, Poisson, Sampler, Timestamps, simulate
from poolstream.sim.demo import highest, uniform
from tests.daily import DAY, Centres, day_times, learning, run_through, trained


def above_half(pick):
    return int(pick.x > 0.5)


def daily(agent, days, *, seed=0, rush=False, label=above_half, **options):
    rng = np.random.default_rng(seed)
    times = day_times(rng, days, rush=rush)
    live = Live(agent, seed, period=DAY, **{"on_warning": None, "spot_checks": 0.2, **options})
    return run_through(live, rng.random(len(times)).tolist(), times, label), np.array(times)


@pytest.mark.parametrize(("rush", "guess"), [(False, 20), (True, 500), (True, 100_000)])
def test_the_budget_is_spent_as_the_traffic_comes_whatever_the_pool_size(rush, guess):
    live, times = daily(Paced(learning(), guess, 20), days=10, rush=rush)
    assert all(19 <= period.picks <= 20 for period in live.periods()[2:])
    later = [ticket for ticket in live.selections if ticket.time > 2 * DAY]
    assert 30 <= sum(ticket.check is not None for ticket in later) <= 32
    hours = [ticket.time % DAY for ticket in later]
    assert stats.ks_2samp(hours, times % DAY).statistic < 0.15


def test_every_element_is_as_likely_to_be_checked():
    counts = Counter()
    for seed in range(400):
        run = simulate(Paced(trained(), 12, 6), uniform, seed=seed, horizon=12, spot_checks=0.5)
        assert run.selected == 6
        counts.update(ticket.position for ticket in run.tickets if ticket.check)
    assert sum(counts.values()) == 1200
    assert stats.chisquare([counts[position] for position in range(12)]).pvalue > 1e-4


@pytest.mark.parametrize(("driver", "days"), [("simulated", 6000), ("live", 1500)])
def test_on_a_thin_random_stream_the_checks_are_spread_evenly_over_the_day(driver, days):
    """At 6 elements a day, a day with 1 check has it in 6 cases of 7."""
    agent = First(trained(), 6, 1)
    if driver == "live":
        times = day_times(np.random.default_rng(0), days, size=6)
        live = Live(agent, period=DAY, spot_checks=1, on_warning=None)
        tickets = run_through(live, [0.1] * len(times), times, above_half).selections
    else:
        world = {"arrivals": Poisson(6 / DAY), "period": DAY, "periods": days}
        tickets = simulate(agent, uniform, spot_checks=1, **world).tickets
    assert stats.kstest([ticket.time / DAY % 1 for ticket in tickets], "uniform").pvalue > 1e-4
    assert stats.binomtest(len(tickets), days, 6 / 7).pvalue > 1e-4


def test_the_checks_are_spread_over_the_whole_of_a_nightly_batch():
    starts = DAY * np.arange(200) + np.random.default_rng(0).uniform(0, 7200, 200)
    world = {"arrivals": Timestamps(starts.repeat(200)), "period": DAY, "periods": 200}
    tickets = simulate(First(trained(), 200, 5), uniform, spot_checks=1, **world).tickets
    quarters = np.bincount([ticket.position % 200 // 50 for ticket in tickets])
    assert stats.chisquare(quarters).pvalue > 1e-4


@pytest.mark.parametrize("hold", [0, 3.5])
def test_beside_spot_checks_swaps_picks_have_the_pools_law_for_the_smaller_budget(hold):
    """The rule wants what is near a half, so the picks' distances are the least two of four."""
    distances = []
    for seed in range(500):
        options = {"seed": seed, "hold": hold, "spot_checks": 0.5, "oracle": Oracle(label_time=1.5)}
        run = simulate(Swap(trained(), 4, 4), uniform, **options)
        distances.append([2 * abs(t.x - 0.5) for t in run.tickets if not t.check])
    for rank, found in enumerate(np.transpose(distances), start=1):
        assert stats.kstest(found, stats.beta(rank, 5 - rank).cdf).pvalue > 1e-4
    assert "spot checks" in run.why_not_exact[0]


def test_the_model_is_judged_before_it_has_the_label():
    """A nearest neighbour is always right on its own labels, and these are coin flips."""
    from sklearn.neighbors import KNeighborsClassifier

    rng = np.random.default_rng(1)
    rule = Uncertainty(KNeighborsClassifier(1))
    live, _ = daily(First(rule, 500, 20), 5, spot_checks=1, label=lambda _: int(rng.integers(2)))
    assert live.quality.count > 90
    assert 0.35 < live.quality.mean < 0.65


def test_after_labels_are_flipped_the_alarm_rings_and_the_model_recovers(tmp_path):
    def label(pick):
        return above_half(pick) ^ (pick.time > 10 * DAY)

    said = []
    agent = Paced(learning(), 500, 20)
    live, _ = daily(agent, 14, label=label, journal=tmp_path / "j", on_drift=said.append)
    live.close()
    (alarm,) = live.alarms
    assert 10 * DAY < live.ticket(alarm.since).time <= alarm.time < 12 * DAY
    assert len(said) == 1
    assert list(live.model.predict([0.1, 0.9])) == [1, 0]
    assert live.quality.mean > 0.7

    stored = read_journal(tmp_path / "j")
    assert len(stored.labels) == len(stored.tickets) > 270
    assert stored.current_labels == stored.labels[alarm.since - 1 :] == live.current_labels
    assert (stored.quality, stored.alarms) == (live.quality, live.alarms)
    assert stored.periods() == live.periods()
    assert stored.periods(last=5)[0].quality.mean > stored.periods(last=4)[0].quality.mean


def test_from_the_next_period_the_rule_too_is_without_the_old_labels():
    class Counting(Uncertainty):
        def train_on(self, knowledge):
            sizes.append(len(knowledge.history))
            return super().train_on(knowledge)

    sizes = []
    agent = Paced(Counting(learning().learner), 500, 20)
    live, _ = daily(agent, 9, label=lambda p: above_half(p) ^ (p.time > 6 * DAY), on_drift=None)
    assert max(sizes) > 120
    assert len(live.current_labels) - 20 <= sizes[-1] <= len(live.current_labels) < 61


@pytest.mark.parametrize("estimator", [None, "gavalda"])
def test_a_trained_model_is_measured_up_to_a_precision_on_both_drivers(estimator):
    checks = SpotChecks(1, precision=0.1, estimator=estimator)
    stream = Sampler(lambda rng, n: (xs := rng.random(n), (xs > 0.6).astype(int)))
    agent = Paced(trained(), 20_000, 2000)
    run = simulate(agent, stream, spot_checks=checks)
    live = Live(agent, spot_checks=checks)
    xs = np.random.default_rng(0).random(20_000).tolist()
    run_through(live, xs, list(range(20_000)), lambda pick: int(pick.x > 0.6))
    assert live.done
    assert Notes.PRECISE in run.notes
    for quality in (run.quality, live.quality):
        assert quality.count < 1000
        assert quality.lower < 0.9 < quality.upper <= quality.lower * 1.1 / 0.9


def test_a_quantity_has_an_error():
    from sklearn.linear_model import BayesianRidge

    rng = np.random.default_rng(0)
    xs = rng.random((200, 1))
    model = BayesianRidge().fit(xs, 1e4 * xs[:, 0] + rng.normal(0, 100, 200))
    agent = First(Spread(Learner(model, trained=True)), 500, 20)
    live, _ = daily(agent, 3, spot_checks=1, label=lambda pick: 1e4 * pick.x + rng.normal(0, 100))
    assert live.quality.measure == "error"
    assert live.quality.lower < 80 < live.quality.upper < 1000
    assert 60 < live.quality.mean < 130


def test_periods_take_turns_at_a_fraction_of_a_check():
    run = simulate(Paced(trained(), 50, 2), uniform, period=50.5, periods=10, spot_checks=0.2)
    assert [period.picks for period in run.periods] == [2] * 10
    assert sum(period.quality.count for period in run.periods) == 4


@pytest.mark.parametrize(
    ("agent", "checks", "why"),
    [
        (Paced(highest, 9, 3), 0.2, "has none"),
        (Pool(learning(), 9, 3), 0.2, "pool agent"),
        (Lookahead(learning(), 9, 3), 0.2, "precognitive agent"),
        (Paced(learning(), 9, 3), 20, "from 0 to 1"),
        (Paced(learning(), 9, 3), SpotChecks(1, estimator="gavalda"), "learns no more"),
    ],
)
def test_what_cannot_have_spot_checks_is_refused_with_the_reason(agent, checks, why):
    with pytest.raises(InputError, match=why):
        simulate(agent, uniform, spot_checks=checks)


@pytest.mark.parametrize("kind", [Swap, QuantileFilter, Paced, First])
def test_a_period_that_ends_short_is_reported_when_it_ends(kind):
    said = []
    live = Live(kind(highest, 500, 20), period=DAY, on_warning=said.append)
    live.offer_many([0.1, 0.2, 0.3], time=5)
    assert said == []
    live.poll(time=3 * DAY)
    assert f"{Notes.UNSPENT}: {len(live.selections)} of 20 picks" in said[0]
    assert "2 periods went by" in said[1]
    assert [period.picks for period in live.periods()] == [len(live.selections), 0, 0, 0]


@pytest.mark.parametrize("kind", [Swap, Paced])
def test_later_periods_study_what_earlier_ones_saw_and_wait_for_no_reference(kind):
    def fit(history, reference):
        studied.append(reference)
        return lambda xs: np.sin(xs * 1000)

    studied = []
    live = Live(kind(UtilityRule(fit), 10, 2, reference=50), period=300, on_warning=None)
    xs = np.arange(1500.0).tolist()
    run_through(live, xs, xs, lambda pick: 0)
    assert len(studied[-1]) == 50
    assert 900 <= studied[-1].max() < 1200
    assert kind is Paced or min(t.position % 300 for t in live.selections[2:]) < 50


def test_the_model_learns_from_a_bounded_sample_of_all_that_was_offered(tmp_path):
    rng = np.random.default_rng(0)
    xs = np.column_stack([rng.random(12_000), np.arange(12_000) / 12_000])
    agent = Paced(Uncertainty(KernelBlend()), 12_000, 6)
    with Live(agent, journal=tmp_path / "j") as live:
        run_through(live, xs[:7000], list(range(7000)), lambda pick: int(pick.x[0] > 0.5))
    with Live(agent, journal=tmp_path / "j") as live:
        for start in range(7000, 11_000, 500):
            live.offer_many(xs[start : start + 500], time=start)
    sample = read_journal(tmp_path / "j").sample
    assert len(np.unique(sample, axis=0)) == 2000
    assert stats.kstest(sample[:, 1] * 12_000 / live.progress.offered, "uniform").pvalue > 1e-4


def test_elements_that_it_has_only_studied_improve_the_model():
    from sklearn.datasets import load_digits

    xs, ys = load_digits(return_X_y=True)
    known = list(zip(xs[:20], ys[:20].tolist(), strict=True))
    live = Live(Paced(Cover(KernelBlend()), 10_000, 5), known=known)
    before = np.mean(live.model.predict(xs[1200:]) == ys[1200:])
    live.study(xs[20:1200])
    assert np.mean(live.model.predict(xs[1200:]) == ys[1200:]) > before + 0.05


def test_a_model_that_has_no_use_for_a_sample_leaves_none_in_the_journal(tmp_path):
    with Live(Paced(Uncertainty(LogisticRegression()), 99, 2), journal=tmp_path / "j") as live:
        live.offer_many(np.arange(50.0))
    assert len(read_journal(tmp_path / "j").sample) == 0


@pytest.mark.parametrize("hold", [10, 30, 1e6])
def test_the_elements_still_needed_allow_for_a_hold(hold):
    estimates = []
    needed = []
    for seed in range(15):
        live = Live(Swap(highest, 40, 10), seed, hold=hold, on_drift=None)
        xs = np.random.default_rng(seed).random(5000).tolist()
        live.offer_many(xs[:35], times=range(35))
        estimates.append(live.progress.elements_left)
        run_through(live, xs[35:], list(range(35, 5000)), lambda pick: 0)
        needed.append(live.progress.offered - 35)
    assert 0.5 < np.mean(estimates) / np.mean(needed) < 2


@pytest.mark.parametrize("kind", [Paced, Swap])
def test_reopening_changes_nothing_and_the_journal_does_not_grow_with_the_stream(kind, tmp_path):
    """Paced has been through checkpoints by the middle of such a day."""

    def size_after(daily_elements, reopenings):
        agent = kind(Cover(Centres()), 40, 6, reference=20)
        path = tmp_path / f"{daily_elements} {reopenings}"
        xs = np.random.default_rng(0).random(daily_elements * 8 // 5)
        times = np.arange(len(xs)) * DAY / daily_elements
        for part in np.array_split(np.arange(len(xs)), reopenings):
            with Live(agent, journal=path, period=DAY, spot_checks=0.5, on_warning=None) as live:
                run_through(live, xs[part], times[part].tolist(), above_half)
        assert Notes.DISAGREED not in live.notes
        return live.selections, path.stat().st_size

    picks, small = size_after(8000, reopenings=1)
    assert size_after(8000, reopenings=7)[0] == picks
    assert size_after(64_000, reopenings=1)[1] < 2 * small


def test_paced_refits_a_model_less_often_as_its_labels_grow():
    class Counting(Uncertainty):
        def train_on(self, knowledge):
            sizes.append(len(knowledge.history))
            return super().train_on(knowledge)

    sizes = []
    simulate(Paced(Counting(Centres()), 20, 5), uniform, period=20.5, periods=25)
    assert sizes[:5] == [0, 1, 2, 3, 4]
    assert sizes[-4:] == [105, 110, 115, 120]
