"""The blended model: as an estimator, in a `Learner`, and under the rules."""

import pickle
import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits, load_wine, make_friedman1
from sklearn.gaussian_process.kernels import RBF
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

from poolstream.agents import InputError, Knowledge, Pool, Swap, UtilityRule
from poolstream.agents.elements import Elements
from poolstream.agents.rules import (
    Cover,
    KernelBlend,
    KernelBlendRegressor,
    Learner,
    Positive,
    Spread,
    Standardise,
    Uncertainty,
)
from poolstream.agents.rules.models.space import Space
from poolstream.agents.scoring.scorer import Scorer
from poolstream.sim import Table, simulate

ORDER = np.random.default_rng(0).permutation(178)
XS = scale(load_wine().data)[ORDER]
YS = load_wine().target[ORDER]
HISTORY = list(zip(XS[:12], YS[:12], strict=True))
REFERENCE = XS[30:150]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("model", [KernelBlend, KernelBlendRegressor])
def test_it_passes_scikit_learns_checks(model):
    check_estimator(model())


def test_its_predictions_and_spreads_are_a_gaussian_processes():
    ys = XS[:40, 0] + XS[:40, 1] ** 2
    model = KernelBlendRegressor().fit(XS[:40], ys, unlabelled=REFERENCE)
    points = model.space_.place(XS)
    rows, on_graph = np.hsplit(points, [XS.shape[1]])
    parts = [rows @ rows.T, RBF(1)(rows), on_graph @ on_graph.T]
    kernel = np.tensordot(model.blend_, parts, 1) + 0.1
    ridge = KernelRidge(model.noise_, kernel="precomputed").fit(kernel[:40, :40], ys - ys.mean())
    means, spreads = model.predict(XS, return_std=True)
    assert means == pytest.approx(ridge.predict(kernel[:, :40]) + ys.mean(), abs=1e-2)
    precision = np.linalg.inv(kernel[:40, :40] + model.noise_ * np.eye(40))
    variances = np.diag(kernel - kernel[:, :40] @ precision @ kernel[:40]) + model.noise_
    assert np.ptp(np.log(spreads**2 / variances)) < 1e-2


def test_unlabelled_digits_are_worth_ten_points():
    xs, ys = load_digits(return_X_y=True)
    gains = []
    for seed in range(3):
        few, studied, tested = np.split(np.random.default_rng(seed).permutation(1797), [30, 1200])
        alone = KernelBlend().fit(xs[few], ys[few])
        helped = KernelBlend().fit(xs[few], ys[few], unlabelled=xs[studied])
        gains.append(helped.score(xs[tested], ys[tested]) - alone.score(xs[tested], ys[tested]))
    assert np.mean(gains) > 0.1


def expected_calibration_error(chances, is_right):
    bins = np.array_split(np.argsort(chances), 5)
    return np.mean([abs(chances[own].mean() - is_right[own].mean()) for own in bins])


@pytest.mark.parametrize("labels", [60, 400])
def test_its_confidence_on_the_digits_is_how_often_it_is_right(labels):
    xs, ys = load_digits(return_X_y=True)
    chances = []
    is_right = []
    for seed in range(4):
        taught, tested = np.split(np.random.default_rng(seed).permutation(len(ys)), [labels])
        model = KernelBlend().fit(xs[taught], ys[taught])
        chances.extend(model.predict_proba(xs[tested]).max(axis=1))
        is_right.extend(model.predict(xs[tested]) == ys[tested])
    assert expected_calibration_error(np.array(chances), np.array(is_right)) < 0.04


@pytest.mark.parametrize("slope", [0, 1, 4])
def test_its_probabilities_are_near_the_true_ones(slope):
    rng = np.random.default_rng(0)
    xs = rng.normal(size=(2300, 4))
    chances = 1 / (1 + np.exp(-slope * xs[:, 0]))
    model = KernelBlend().fit(xs[:300], rng.random(300) < chances[:300])
    found = model.predict_proba(xs[300:])[:, 1]
    assert expected_calibration_error(found, chances[300:]) < 0.06


def test_its_intervals_cover_as_they_say():
    xs, ys = make_friedman1(2200, noise=1, random_state=0)
    means, spreads = KernelBlendRegressor().fit(xs[:200], ys[:200]).predict(xs[200:], True)
    assert np.mean(abs(means - ys[200:]) < 1.645 * spreads) == pytest.approx(0.9, abs=0.05)


@pytest.mark.parametrize("unit", [1e-200, 1e-3, 1e200])
def test_the_targets_unit_and_origin_change_nothing(unit):
    plain = KernelBlendRegressor().fit(XS[:30, 1:], XS[:30, 0]).predict(XS[:, 1:], True)
    other = KernelBlendRegressor().fit(XS[:30, 1:], unit * (XS[:30, 0] + 5))
    means, spreads = other.predict(XS[:, 1:], return_std=True)
    assert means / unit - 5 == pytest.approx(plain[0], abs=1e-6)
    assert spreads / unit == pytest.approx(plain[1], rel=1e-6)


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_sparse_rows_stay_sparse():
    xs = sparse.random_array((400, 200_000), density=5e-5, format="csr", rng=0)
    peak = peak_bytes(lambda: KernelBlend().fit(xs[:100], np.arange(100) % 2, xs).predict(xs))
    assert peak < 8 * 400 * 200_000 / 20


def test_many_labels_all_count_and_take_bounded_room():
    xs, ys = make_friedman1(3500, random_state=0)
    few = KernelBlendRegressor().fit(xs[:500], ys[:500])
    many = KernelBlendRegressor().fit(xs[:3000], ys[:3000])
    assert many.centres_.shape[0] == few.centres_.shape[0]
    assert many.score(xs[3000:], ys[3000:]) > few.score(xs[3000:], ys[3000:])
    many.predict(xs)
    assert len(pickle.dumps(many)) < 4e6


def test_a_rows_score_does_not_depend_on_its_block_even_among_ties():
    rng = np.random.default_rng(0)
    xs = rng.integers(0, 2, (700, 7)) / 3
    history = [(x, int(x[0] > x[1])) for x in xs[:15]]
    score = Cover(KernelBlend()).train_on(Knowledge(history, 0, xs[15:18], xs[:150]))
    singly = [score(xs[row : row + 1]).item() for row in range(0, 700, 7)]
    assert score(xs)[::7] == pytest.approx(singly, abs=1e-6)


@pytest.mark.parametrize("form", ["strings", "dicts", "frame"])
def test_it_takes_words_by_itself_and_in_a_learner(form):
    texts = [f"{mood} day number {n}" for n in range(20) for mood in ("a good", "the bad")]
    ys = np.array(["good", "bad"] * 20)
    records = [{"note": text, "kind": text[0], "size": None} for text in texts]
    xs = {"strings": texts, "dicts": records, "frame": pd.DataFrame(records)}[form]
    model = KernelBlend().fit(xs[:6], ys[:6], unlabelled=xs[6:20])
    assert model.score(xs[20:], ys[20:]) == 1
    elements = texts if form == "strings" else records
    fitted = Learner(KernelBlend()).fit(list(zip(elements[:6], ys[:6], strict=True)), 0)
    assert fitted.score(xs[20:], ys[20:]) == 1


def test_bad_input_is_named():
    with pytest.raises(InputError, match="noise must be"):
        KernelBlend(noise=0).fit(XS, YS)
    with pytest.raises(InputError, match="three shares"):
        KernelBlend(blend=(0.5, 0.5)).fit(XS, YS)
    with pytest.raises(InputError, match="missing or infinite"):
        Learner(KernelBlend()).fit(HISTORY, 0, np.full((5, 13), np.nan))


def test_a_reference_is_learned_once_and_what_is_kept_changes_no_result():
    learner = Learner(KernelBlend(), Standardise())
    reference = REFERENCE.copy()
    first = learner.fit(HISTORY[:8], 0, reference)
    assert learner.fit(HISTORY, 0, reference.copy()).model.space_ is first.model.space_
    for _ in range(2):
        fresh = replace(learner).fit(HISTORY, 0, reference)
        kept = learner.fit(HISTORY, 0, reference)
        assert np.array_equal(kept.predict_proba(reference), fresh.predict_proba(reference))
        reference[:60] = XS[-60:] * 2
    assert len(pickle.dumps(learner)) < 2000


def test_cover_measures_in_the_blends_space():
    rule = Cover(KernelBlend())
    found = rule.train_on(Knowledge(HISTORY, 0, XS[12:15], REFERENCE))(XS[150:])
    model = KernelBlend().fit_in(Space(REFERENCE), XS[:12], YS[:12])
    points = model.space_.place(XS)
    rows = points[:, :13]
    apart = np.sqrt(cdist(points, points, "sqeuclidean") + 2 - 2 * RBF(1)(rows))
    ranked = np.sort(model.scores(points))
    doubts = np.maximum(1 - ranked[:, -1] + ranked[:, -2], 0.01)
    gaps = np.minimum(apart[:, :15].min(axis=1), apart[30:150, 30:150].max())
    gains = np.maximum(gaps[30:150] - apart[:, 30:150], 0) @ doubts[30:150]
    assert found == pytest.approx((doubts * (doubts * gaps + gains))[150:], abs=1e-5)


@pytest.mark.slow
def test_swap_picks_by_the_pools_law():
    """The pool's law is enumerated, over every reference of one element and pool of three."""
    xs = np.array([[0.0, 0.0], [1.0, 0.3], [2.7, 1.1]])
    ys = [0, 1, 1]
    known = [(np.array([-1.0, 0.2]), 0), (np.array([1.9, 2.0]), 1)]
    rule = Cover(Learner(KernelBlend(), known=known))
    law = np.zeros((3, 3))
    for studied, *pool in np.ndindex(3, 3, 3, 3):
        picks = []
        for _ in range(2):
            history = [(xs[row], ys[row]) for row in picks]
            scores = rule.train_on(Knowledge(history, 0, (), xs[[studied]]))(xs)
            scores[picks] = -np.inf
            picks.append(max(pool, key=scores.__getitem__))
            pool.remove(picks[-1])
        law[tuple(picks)] += 1 / 81
    counts = np.zeros((3, 3))
    for seed in range(400):
        run = simulate(Swap(rule, 3, 2, reference=1), Table(xs, ys), seed=seed)
        counts[tuple(int(x[0]) for x, _ in run.output)] += 1
    assert not counts[law == 0].any()
    assert stats.chisquare(counts[law > 0], 400 * law[law > 0]).pvalue > 0.001


@pytest.mark.parametrize(
    "rule", [Uncertainty(KernelBlend()), Cover(KernelBlend()), Positive(KernelBlend(), 1)]
)
@pytest.mark.parametrize("reference", [0, 1, 110])
def test_with_an_endless_hold_swap_makes_the_pools_picks(rule, reference):
    pool, swap = (
        simulate(agent(rule, 40, 8, reference=reference), Table(XS, YS), hold=np.inf)
        for agent in (Pool, Swap)
    )
    assert len(pool.output) == 8
    assert np.array_equal([x for x, _ in pool.output], [x for x, _ in swap.output])


def test_spread_picks_what_is_far_from_the_labels():
    score = Spread(KernelBlendRegressor()).train([(0.0, 1.0), (1.0, 2.5), (2.0, 2.9)], seed=0)
    assert score(np.array([0.5, 9.0, 1.5])).argmax() == 1


def test_a_blends_default_reference_suits_the_job():
    sizes = [(100, 30), (500, 30), (20, 5), (3, 2)]
    found = [Swap(Cover(KernelBlend()), *size).reference_size for size in sizes]
    assert found == [300, 300, 10, 0]
    assert Swap(Cover(LogisticRegression()), 20, 5).reference_size == 300


def test_a_stored_reference_is_studied_and_none_is_observed():
    rule = Cover(KernelBlend())
    stored = pickle.loads(pickle.dumps(rule.with_reference(REFERENCE)))
    expected = rule.train_on(Knowledge(HISTORY, 0, (), REFERENCE))(XS)
    assert np.array_equal(stored.train(HISTORY, 0)(XS), expected)
    both = rule.with_reference(REFERENCE[:50]).train_on(Knowledge(HISTORY, 0, (), REFERENCE[50:]))
    assert np.array_equal(both(XS), expected)
    assert simulate(Pool(stored, 30, 10), Table(XS, YS)).observed == 30
    with pytest.raises(InputError, match="no use for a reference"):
        UtilityRule(lambda history: abs).with_reference(REFERENCE)


@pytest.mark.parametrize("model", [KernelBlend(), LogisticRegression(), SVC()])
@pytest.mark.parametrize("positive", ["Rare", "rare", None])
def test_positive_finds_a_rare_class(model, positive):
    is_rare = np.arange(500) < 25
    xs = np.random.default_rng(0).normal(size=(500, 3)) + 3 * is_rare[:, None]
    ys = np.where(is_rare, "Rare", "usual")
    known = [(xs[row], str(ys[row])) for row in (0, 100, 101)]
    run = simulate(Pool(Positive(Learner(model, known=known), positive), 500, 10), Table(xs, ys))
    assert sum(y == "Rare" for _, y in run.output) >= 9


def test_positive_has_no_model_until_its_class_has_come():
    rule = Positive(KernelBlend(), "2")
    without = [pair for pair in HISTORY if pair[1] != 2]
    assert rule.cold_start(without) is not None
    assert not rule.train(without, 0)(XS).any()
    assert rule.cold_start(HISTORY) is None
    assert YS[rule.train(HISTORY, 0)(XS).argmax()] == 2
    with pytest.raises(InputError, match="needs a classifier"):
        Positive(KernelBlendRegressor())


@pytest.mark.parametrize("model", [KernelBlend, LogisticRegression])
def test_covers_memory_does_not_grow_with_the_square_of_its_reference(model):
    def peak(size):
        xs = np.random.default_rng(0).normal(size=(size, 2))
        knowledge = Knowledge([(xs[0], "a"), (xs[1], "b")], 0, (), xs)
        return peak_bytes(lambda: Cover(model()).train_on(knowledge)(xs))

    assert peak(6000) < 3 * peak(2000)


def test_cover_places_a_table_once_and_only_if_many_rows_are_scored(monkeypatch):
    xs, ys = load_digits(return_X_y=True)
    sizes = []
    place = Space.place

    def counted(space, rows):
        sizes.append(len(rows))
        return place(space, rows)

    monkeypatch.setattr(Space, "place", counted)
    rule = Cover(KernelBlend())
    picks = list(xs[:12])
    reference = xs[100:200]

    def score(labels, rows):
        history = list(zip(picks[:labels], ys, strict=False))
        scorer = Scorer.fit(rule, Knowledge(history, 0, picks[labels:], reference))
        for part in np.array_split(rows, 5):
            scorer.scores(Elements(xs, np.zeros(len(part)), part, part))

    for labels in (2, 3, 4):
        score(labels, np.arange(200, 250))
    assert max(sizes) == len(reference)
    for labels in (5, 6, 7, 8):  # Labels come back, with no new pick.
        score(labels, np.arange(len(xs)))
    assert sizes.count(len(xs)) == 1
