"""The cover rule, and strategies that measure against a reference sample."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from skactiveml import pool as strategies
from sklearn.datasets import load_diabetes, load_digits, load_wine
from sklearn.linear_model import BayesianRidge, LogisticRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.preprocessing import scale

from poolstream.agents import (
    BlackBox,
    InputError,
    Knowledge,
    Live,
    Pool,
    QuantileFilter,
    Swap,
    Utility,
)
from poolstream.agents.rules import Cover, KernelBlend, Learner, Standardise, skactiveml_rule
from poolstream.scenarios import Study
from poolstream.scenarios.live.on_features import on_features
from poolstream.scenarios.schema import Schema
from poolstream.sim import Sampler, Table, simulate
from tests.drivers import elements, feed

ORDER = np.random.default_rng(0).permutation(178)
XS, YS = scale(load_wine().data)[ORDER], load_wine().target[ORDER]
HISTORY, PENDING, REFERENCE = list(zip(XS[:8], YS[:8], strict=True)), XS[8:11], XS[11:80]


def plain_cover(doubt, picks, reference, xs):
    diameter = cdist(reference, reference).max()

    def gap(z):
        return min([diameter, *(np.linalg.norm(z - pick) for pick in picks)])

    def gain(x):
        return sum(doubt(r) * max(gap(r) - np.linalg.norm(x - r), 0) for r in reference)

    return [doubt(x) * (doubt(x) * gap(x) + gain(x)) for x in xs]


def test_a_classifiers_scores_follow_the_formula():
    model = LogisticRegression().fit(XS[:8], YS[:8])
    score = Cover(LogisticRegression()).train_on(Knowledge(HISTORY, 0, PENDING, REFERENCE))

    def doubt(z):
        return 1 - np.diff(np.sort(model.predict_proba([z])[0])[-2:]).item()

    assert np.allclose(score(XS[80:90]), plain_cover(doubt, XS[:11], REFERENCE, XS[80:90]))


@pytest.mark.parametrize("model", [LogisticRegression, KernelBlend])
def test_a_whole_table_scores_as_its_rows_do_whatever_came_before(model):
    reference = XS[11:130]
    picks = [x for x, _ in HISTORY]
    rounds = [(2, 3), (2, 4), (4, 6), (8, 8), (3, 3), (3, 5)]
    states = [Knowledge(HISTORY[:known], 0, picks[known:all_], reference) for known, all_ in rounds]
    expected = [Cover(model()).train_on(state)(XS) for state in states]
    rule = Cover(model())
    scores = [rule.train_on(state) for state in states]
    for i in [0, 1, 2, 3, 1, 0, 5, 4]:
        rows = np.arange(i, len(XS), 1 + i % 3)
        assert np.allclose(scores[i].of_rows(XS, rows), expected[i][rows], atol=1e-5)


@pytest.mark.parametrize(
    ("model", "labels", "fitted"),
    [
        (KernelBlend, 99, 99),
        (KernelBlend, 104, 100),
        (KernelBlend, 105, 105),
        (KernelBlend, 219, 210),
        (LogisticRegression, 104, 104),
    ],
)
def test_past_100_a_blend_takes_labels_in_lots_and_the_rest_count_as_pending(model, labels, fitted):
    xs, ys = load_digits(return_X_y=True)
    xs = xs / 16
    history = list(zip(xs[:labels], ys, strict=False))

    def scores(labelled):
        knowledge = Knowledge(history[:labelled], 0, xs[labelled:labels], xs[300:600])
        return Cover(model()).train_on(knowledge)(xs[600:700])

    assert np.array_equal(scores(labels), scores(fitted))
    assert not np.allclose(scores(labels), scores(fitted - 1))


def test_a_label_within_a_lot_or_out_of_turn_needs_no_fit(monkeypatch):
    fits = []
    fit_in = KernelBlend.fit_in
    monkeypatch.setattr(KernelBlend, "fit_in", lambda *given: fits.append(1) or fit_in(*given))
    history = list(zip(XS[:101], YS, strict=False))
    reference = XS[:110]
    rule = Cover(KernelBlend())
    rule.train_on(Knowledge(history, 0, [XS[101], XS[102]], reference))
    later = Knowledge([*history, (XS[102], YS[102])], 0, [XS[101]], reference)
    scores = rule.train_on(later)(XS[110:])
    assert len(fits) == 1
    assert np.allclose(scores, Cover(KernelBlend()).train_on(later)(XS[110:]))


@pytest.mark.parametrize(
    ("history", "pending"),
    [(HISTORY, XS[141:144]), (list(zip(XS[7::-1], YS, strict=False)), XS[140:143])],
    ids=["other pending picks", "the labels of other picks"],
)
def test_only_the_same_pending_picks_may_come_in_another_order(history, pending):
    reference = XS[11:130]
    rule = Cover(KernelBlend())
    rule.train_on(Knowledge(HISTORY, 0, XS[140:142], reference))
    other = Knowledge(history, 0, pending, reference)
    assert np.allclose(rule.train_on(other)(XS), Cover(KernelBlend()).train_on(other)(XS))


@pytest.mark.parametrize("pending", [PENDING, PENDING[:0]], ids=["pending", "first"])
def test_without_a_model_the_picks_are_kept_apart(pending):
    score = Cover(LogisticRegression()).train_on(Knowledge([], 0, pending, REFERENCE))
    assert np.allclose(score(XS[80:90]), plain_cover(lambda z: 1, pending, REFERENCE, XS[80:90]))


def test_a_regressors_doubt_is_its_spread():
    xs, ys = load_diabetes(return_X_y=True)
    model, history = BayesianRidge().fit(xs[:15], ys[:15]), list(zip(xs, ys[:15], strict=False))
    most = model.predict(xs[20:60], return_std=True)[1].max()
    score = Cover(BayesianRidge()).train_on(Knowledge(history, 0, (), xs[20:60]))

    def doubt(z):
        return min(model.predict([z], return_std=True)[1].item() / most, 1)

    assert np.allclose(score(xs[60:70]), plain_cover(doubt, xs[:15], xs[20:60], xs[60:70]))
    without_spread = Cover(KNeighborsRegressor()).train_on(Knowledge(history, 0, (), xs[20:60]))
    expected = plain_cover(lambda z: 1, xs[:15], xs[20:60], xs[60:70])
    assert np.allclose(without_spread(xs[60:70]), expected)


def test_the_reference_sets_the_scales_of_the_model_too():
    raw = load_wine().data[ORDER]
    fitted = Learner(LogisticRegression(), Standardise()).fit(
        list(zip(raw[:8], YS[:8], strict=True)), 0, raw[8:]
    )
    assert np.allclose(fitted.transform(raw), XS, atol=0.02)


def test_it_makes_the_same_picks_live():
    agent, table = Swap(Cover(LogisticRegression()), 20, 6, lag=3, reference=30), Table(XS, YS)
    live, run = feed(Live(agent), elements(table, 0)), simulate(agent, table)
    assert [s.position for s in live.selections] == [e.element for e in run.trace.of("select")]


@pytest.mark.parametrize("data", ["messages", "diabetes", "river:Phishing", "digits"])
@pytest.mark.parametrize("records", [False, True])
def test_it_takes_every_kind_of_table(data, records):
    sizes = {"pool_size": 40, "budget": 10, "lag": 3, "reference": 40, "records": records}
    (run,) = Study(data=data, rule="cover", agents="swap", **sizes).cells[0].replay(0).values()
    assert (run.finished, run.notes, len({repr(x) for x, _ in run.output})) == (True, [], 10)


def test_the_filters_bar_does_not_sink_under_its_own_picks():
    agent = QuantileFilter(Cover(LogisticRegression()), 100, 25, lag=25, reference=40)
    run = simulate(agent, Table(XS, YS))
    assert run.observed - 40 - agent.window > 2 * 25


def test_it_finds_a_rare_class_that_lies_apart():
    rng = np.random.default_rng(0)
    ys = np.arange(2000) < 20
    table = Table(rng.normal(size=(2000, 3)) + 8 * ys[:, None], ys)
    agent = Swap(Cover(LogisticRegression()), 600, 8, reference=60)
    runs = [simulate(agent, table, seed=seed, hold=np.inf) for seed in range(10)]
    assert all(any(y for _, y in run.output) for run in runs)  # Random picks: 8% of runs.


@pytest.mark.parametrize("name", ["MaxHerding", "ProbCover", "TypiClust", "DiscriminativeAL"])
def test_on_the_reference_a_density_strategy_ranks_as_scikit_activeml_does(name):
    from skactiveml.classifier import SklearnClassifier

    options = {"TypiClust": {"cluster_algo_dict": {"random_state": 0}}}.get(name, {})
    if name == "ProbCover":
        options = {"n_classes": 3, "cluster_algo_dict": {"random_state": 0}}
    make = getattr(strategies, name)
    rule = skactiveml_rule(make(**options), LogisticRegression(), classes=[0, 1, 2], reference=True)
    assert isinstance(rule, Utility)
    ours = rule.train_on(Knowledge(HISTORY, 0, PENDING, REFERENCE))(REFERENCE)
    labels = np.append(YS[:11], np.full(len(REFERENCE), np.nan))
    model = {"discriminator": SklearnClassifier(LogisticRegression())}
    more = model if name == "DiscriminativeAL" else {}

    def agrees(seed):
        _, (theirs,) = make(random_state=seed, **options).query(
            XS[:80], labels, return_utilities=True, **more
        )
        theirs, counted = theirs[11:], np.isfinite(theirs[11:])
        assert len(set(theirs[counted])) > 2
        return (
            ours.argmax() == np.nanargmax(theirs)
            and np.corrcoef(ours[counted], theirs[counted])[0, 1] > 1 - 1e-9
        )

    assert any(map(agrees, range(8)))  # TypiClust picks at random among equally large clusters.


def test_a_strategy_that_cannot_use_a_reference_stays_a_black_box():
    badge = skactiveml_rule("Badge", LogisticRegression(), classes=[0, 1, 2], reference=True)
    assert isinstance(badge, BlackBox)
    with pytest.raises(InputError, match="no use for a reference"):
        Swap(badge, 10, 2, reference=50)


@pytest.mark.parametrize("name", ["TypiClust", "MaxHerding", "GreedySamplingX"])
def test_with_a_reference_swap_runs_a_strategy_at_a_real_pool_size(name):
    sizes = {"pool_size": 300, "budget": 5, "reference": 40, "lag": 2}
    study = Study(data="wine", rule=f"skactiveml:{name}", agents="swap", **sizes)
    assert study.cells[0].replay(0)["swap"].finished


@pytest.mark.parametrize("kind", ["numbers", "table", "records with an id"])
def test_the_rounds_of_an_exact_agent_place_a_block_once(kind):
    """Each candidate is shown to the scores of every earlier round."""
    placed = []

    def counting(known):
        prepared = Standardise()(known) if isinstance(known[0], dict) else np.asarray

        def transform(xs):
            placed.append(len(xs))
            return prepared(xs)

        return transform

    def numbers(rng, n):
        xs = rng.normal(size=(n, 2))
        return xs, xs[:, 0] > 0

    def records(rng, n):
        xs, ys = numbers(rng, n)
        return [{"id": rng.random(), "a": a, "b": b} for a, b in xs.tolist()], ys

    stream = Sampler(numbers)
    rule = Cover(Learner(KernelBlend(), counting))
    if kind == "table":  # It is too large to be placed as a whole.
        stream = Table(*numbers(np.random.default_rng(0), 50_000))
    if kind == "records with an id":
        stream = Sampler(records)
        rule = on_features(rule, Schema(features=["a", "b"]))
    run = simulate(Swap(rule, pool_size=100, budget=25, reference=100), stream)
    assert sum(placed) < 6 * run.observed


def test_a_preparation_that_writes_over_its_input_leaves_the_elements_alone():
    def doubling(known):
        return lambda xs: np.multiply(xs, 2, out=xs)

    stream = Sampler(lambda rng, n: (xs := rng.random((n, 2)), xs[:, 0] > 0.5))
    rule = Cover(Learner(KernelBlend(), doubling))
    run = simulate(Pool(rule, pool_size=30, budget=6, reference=100), stream)
    assert all(x.max() < 1 and y == (x[0] > 0.5) for x, y in run.output)


@pytest.mark.parametrize("model", [KernelBlend(), LogisticRegression()], ids=["blend", "logistic"])
def test_a_buffer_that_the_caller_fills_again_is_scored_again(model):
    crowd = np.random.default_rng(0).normal(size=(150, 2))
    score = Cover(model).train_on(Knowledge([(crowd[0], 0), (crowd[1], 1)], 0, [], crowd))
    buffer = np.tile(crowd, (2, 1))
    before = score(buffer)
    buffer[:] = buffer[::-1]
    assert score(buffer) == pytest.approx(before[::-1])
