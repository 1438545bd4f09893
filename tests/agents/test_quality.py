"""The interval and the alarm, on ledgers whose spot checks have a known law."""

import math

import numpy as np
import pytest

from poolstream.agents import NO_LABEL
from poolstream.agents.episodes.quality import Scorecard
from poolstream.agents.ledger import Check, Ledger, State

QUANTITY = {"task": "regression"}


def check(ledger, y=None):
    """A spot check at which the model said 0."""
    ticket = ledger.issue(len(ledger.tickets), 0.0, len(ledger.tickets), Check(0)).ticket
    if y is not None:
        ledger.answer(ticket, y)
    return ticket


def scored(losses, limits=None, estimator=None):
    card = Scorecard(Ledger(), limits or {}, estimator)
    for loss in np.asarray(losses, float).tolist():
        check(card.ledger, loss)
    return card


@pytest.mark.parametrize("estimator", [None, "auto", "gavalda"])
def test_the_interval_holds_the_accuracy_at_all_times(estimator):
    """Without an estimator the model learns, and the truth is its mean accuracy so far."""
    rng = np.random.default_rng(0)
    accuracies = np.full(80, 0.8) if estimator else np.linspace(0.5, 0.95, 80)
    truths = accuracies.cumsum() / np.arange(1, 81)
    missed = 0
    for _ in range(60):
        card = scored([], estimator=estimator)
        ever = False
        for accuracy, truth in zip(accuracies, truths, strict=True):
            check(card.ledger, int(rng.random() > accuracy))
            quality = card.quality
            ever |= not quality.lower <= truth <= quality.upper
        missed += ever
    assert missed <= 3
    assert quality.upper - quality.lower < 0.6


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_the_interval_holds_a_mean_error_in_any_unit(unit):
    rng = np.random.default_rng(0)
    missed = 0
    for _ in range(20):
        card = scored([], QUANTITY)
        ever = False
        for error in rng.lognormal(size=100) * unit:
            check(card.ledger, error)
            quality = card.quality
            ever |= not quality.lower <= math.exp(0.5) * unit <= quality.upper
        missed += ever
        assert quality.upper < math.inf
    assert missed <= 1
    assert quality.measure == "error"


def test_an_error_beyond_the_cap_still_counts():
    quality = scored([1] * 20 + [1000], QUANTITY).quality
    assert quality.mean == pytest.approx(1020 / 21)
    assert quality.lower <= quality.mean < quality.upper


def test_labels_that_are_slow_because_they_are_hard_do_not_flatter_the_model():
    card = scored([0] * 300)
    slow = [check(card.ledger) for _ in range(300)]
    assert (card.quality.mean, card.quality.missing) == (1, 300)
    assert card.quality.lower < 0.5
    for ticket in slow:
        card.ledger.answer(ticket, NO_LABEL, State.EXPIRED)
    assert (card.quality.count, card.quality.missing) == (300, 300)
    assert card.quality.lower > 0.9


@pytest.mark.slow
@pytest.mark.parametrize("rate", [0.05, 0.25, 0.5, None])
def test_at_most_2_percent_of_40_days_without_a_change_raise_the_alarm(rate):
    rng = np.random.default_rng(0)
    if rate is None:
        cards = (scored(rng.lognormal(size=160), QUANTITY) for _ in range(1000))
    else:
        cards = (scored(rng.random(160) < rate) for _ in range(1000))
    assert sum(bool(card.alarms) for card in cards) <= 20


def test_a_drop_raises_the_alarm_and_little_from_before_it_is_kept():
    rng = np.random.default_rng(0)
    cards = [scored(rng.random(140) < np.repeat([0.2, 0.8], [80, 60])) for _ in range(40)]
    first = [card.alarms[0] for card in cards]
    assert np.median([alarm.ticket for alarm in first]) < 100
    assert np.mean([alarm.since >= 78 for alarm in first]) >= 0.9


def test_larger_errors_raise_the_alarm_and_smaller_ones_do_not():
    errors = np.random.default_rng(0).exponential(size=120) * np.repeat([1, 10], 60)
    assert 60 < scored(errors, QUANTITY).alarms[0].ticket < 85
    assert scored(errors[::-1], QUANTITY).alarms == []


def test_errors_that_grow_early_in_a_run_raise_the_alarm():
    rng = np.random.default_rng(0)
    runs = np.abs(rng.normal(size=(50, 60))) * np.repeat([1, 6], [20, 40])
    assert sum(bool(scored(errors, QUANTITY).alarms) for errors in runs) >= 45


def test_corrections_withdraw_an_alarm_and_bring_the_old_labels_back():
    card = scored([0] * 50 + [1] * 10)
    (alarm,) = card.alarms
    assert alarm.since == 51
    assert [y for _, y in card.current_labels] == [1] * 10
    assert card.quality.count == 60 - alarm.ticket
    for ticket in range(51, 61):
        card.ledger.answer(ticket, 0, State.CORRECTED)
    assert card.alarms == []
    assert (len(card.current_labels), card.quality.mean, card.quality.count) == (60, 1, 60)


def test_the_order_in_which_labels_come_raises_no_alarm():
    card = scored([])
    tickets = [check(card.ledger) for _ in range(90)]
    for ticket in sorted(tickets, key=lambda ticket: ticket % 3 == 0):
        card.ledger.answer(ticket, int(ticket % 3 == 0))
        assert card.alarms == []
