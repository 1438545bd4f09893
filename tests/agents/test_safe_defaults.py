"""Results that must not depend on units, on the form of the input, or on what ran before."""

import pickle
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from river.naive_bayes import GaussianNB as RiverBayes
from scipy import sparse
from skactiveml.pool import ExpectedModelOutputChange
from sklearn.datasets import load_diabetes, load_iris
from sklearn.feature_extraction import DictVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import BayesianRidge, LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from poolstream.agents import (
    InputError,
    Knowledge,
    Live,
    Pool,
    QuantileFilter,
    Swap,
    Utility,
    UtilityRule,
)
from poolstream.agents.elements import as_array
from poolstream.agents.rules import (
    Cover,
    Learner,
    RiverRule,
    Spread,
    Standardise,
    Uncertainty,
    skactiveml_rule,
    stored,
)
from poolstream.agents.rules.models.features import as_list
from poolstream.scenarios.models import MODELS, REGRESSORS
from poolstream.sim import Table, simulate
from poolstream.sim.demo import uniform

IRIS, SPECIES = load_iris(return_X_y=True)
PATIENTS, PROGRESS = load_diabetes(return_X_y=True, scaled=False)


def picks_and_predictions(rule, model, xs, ys):
    """The rows that a pool picks, and what the model of their labels predicts for all rows."""
    xs = as_array(xs)
    learner = Learner(model(), Standardise())
    reference = 20 if rule is Cover else 0
    run = simulate(Pool(rule(learner), 40, 8, reference=reference), Table(xs, ys), seed=0)
    picks = [
        next(row for row, other in enumerate(xs) if np.array_equal(x, other)) for x, _ in run.output
    ]
    return picks, learner.fit(run.output, 0).predict(xs)


@pytest.mark.parametrize("rule", [Spread, Cover])
@pytest.mark.parametrize("model", REGRESSORS)
def test_the_unit_of_a_target_changes_nothing(model, rule):
    picks, predicted = picks_and_predictions(rule, REGRESSORS[model], PATIENTS, PROGRESS)
    for scale, offset in [(1e-9, 0), (1e9, 1e13), (1e200, 0)]:
        target = PROGRESS * scale + offset
        other_picks, other = picks_and_predictions(rule, REGRESSORS[model], PATIENTS, target)
        assert other_picks == picks
        assert np.allclose((other - offset) / scale, predicted, rtol=1e-5)


def as_numbers(xs, scales, offset):
    return (xs + offset) * scales


def as_vectors(xs, scales, offset):
    """A vector is one feature, and has one unit."""
    return [{"size": x[0] * scales[0], "shape": list(x[1:] * scales[1])} for x in xs + offset]


def as_sparse(xs, scales, offset):
    """An offset would fill the matrix in."""
    return sparse.csr_array(np.where(xs > np.median(xs, axis=0), xs, 0) * scales)


@pytest.mark.parametrize("form", [as_numbers, as_vectors, as_sparse])
@pytest.mark.parametrize("covers", [False, True], ids=["own", "cover"])
@pytest.mark.parametrize(
    "model",
    [*MODELS.values(), *REGRESSORS.values()],
    ids=[*MODELS, *(f"{name}-regressor" for name in REGRESSORS)],
)
@pytest.mark.slow
def test_the_unit_of_a_feature_changes_nothing(model, covers, form):
    rule, xs, ys = Uncertainty, IRIS, SPECIES
    if model in REGRESSORS.values():
        rule, xs, ys = Spread, PATIENTS[:150, [0, 2, 3, 8]], PROGRESS[:150]
    rule = Cover if covers else rule
    picks, predicted = picks_and_predictions(rule, model, form(xs, np.ones(4), 0), ys)
    scales = np.array([1e-9, 1e9, 2.54, 1e170])
    other_picks, other = picks_and_predictions(rule, model, form(xs, scales, 273.15), ys)
    assert other_picks == picks
    assert np.allclose(other, predicted, rtol=1e-4)


def test_bags_of_words_get_one_length_whatever_their_columns_units():
    counts = sparse.random_array((30, 400), density=0.02, rng=0, format="csr")
    rows = as_array(counts)
    scaled = as_array(counts * np.logspace(-9, 9, 400))
    found = Standardise()(rows)(rows).toarray()
    assert np.allclose(np.linalg.norm(found, axis=1), 3)
    assert np.allclose(Standardise()(scaled)(scaled).toarray(), found)


def test_a_regressor_of_the_users_own_predicts_as_when_fitted_directly():
    xs = PATIENTS[:30]
    ys = PROGRESS[:30] * 1000
    fitted = Learner(BayesianRidge()).fit(list(zip(xs, ys, strict=True)), 0)
    assert (
        fitted.predict(PATIENTS).tolist() == BayesianRidge().fit(xs, ys).predict(PATIENTS).tolist()
    )


def test_the_default_regressor_is_ridge_on_a_standardised_target():
    xs = StandardScaler().fit_transform(PATIENTS[:40])
    ys = PROGRESS[:40] * 1e6
    plain = BayesianRidge().fit(xs, (ys - ys.mean()) / ys.std())
    means, deviations = plain.predict(xs, return_std=True)
    found = REGRESSORS["linear"]().fit(xs, ys).predict(xs, return_std=True)
    assert np.allclose(found, [means * ys.std() + ys.mean(), deviations * ys.std()], rtol=1e-6)


@pytest.mark.parametrize("model", REGRESSORS)
def test_one_huge_label_or_feature_does_not_stop_a_live_run(model, tmp_path):
    agent = Swap(Spread(Learner(REGRESSORS[model](), Standardise())), 5, 5)
    labels = [1.0, 1e160, 2.0, 3.0, 4.0]
    xs = np.random.default_rng(0).random((5000, 2))
    xs[3::7, 0] *= 1e160
    with Live(agent, journal=tmp_path / "run") as live:
        for x in xs:
            if labels and (ticket := live.offer(x)):
                live.respond(ticket, labels.pop(0))
    with Live(agent, journal=tmp_path / "run") as live:
        assert len(live.output) == 5
        assert np.isfinite(live.model.predict(xs[:3])).all()


def test_a_label_that_would_overflow_the_users_regressor_is_refused():
    with pytest.raises(InputError, match="too large for BayesianRidge"):
        Spread(BayesianRidge()).vet_response(1e160, [])


TEXTS = ["a good fine day", "a bad poor day", "so good and fine", "so bad and poor"]
MOODS = ["up", "down", "up", "down"]
SIZES = [{"width": 1, "height": 9}, {"width": 9, "height": 1}] * 2


def model_of(xs, learner=None):
    """As it comes back from a file."""
    learner = learner or Learner(LogisticRegression(), Standardise())
    return pickle.loads(pickle.dumps(learner.fit(list(zip(xs, MOODS, strict=True)), 0)))


def without_layout(model):
    """As models were stored before they kept their layout."""
    del model.layout
    model.__class__ = stored.Fitted
    return pickle.loads(pickle.dumps(model))


@pytest.mark.parametrize("reloaded", [lambda model: model, without_layout], ids=["new", "old"])
class TestInputOfAnotherForm:
    @pytest.mark.parametrize(
        ("learned", "given"),
        [
            ([{"text": text} for text in TEXTS], TEXTS),
            ([{"text": text} for text in TEXTS], np.array(TEXTS)[:, None]),
            ([{"text": text} for text in TEXTS], pd.Series(TEXTS)),
            (TEXTS, pd.DataFrame({"text": TEXTS})),
            ([{"size": size} for size in (1, 9, 2, 8)], np.array([1, 9, 2, 8])),
            ([{"vector": [x, -x]} for x in (1, 9, 2, 8)], np.array([[1, -1], [9, -9]] * 2)),
            (SIZES, pd.DataFrame(SIZES)[["height", "width"]].assign(id=range(4))),
            (SIZES, [{key: str(value) for key, value in x.items()} for x in SIZES]),
            (SIZES, [{"width": 1}, {"height": 1}] * 2),
            ([[1, 9], [9, 1]] * 2, pd.DataFrame(SIZES)),
            ([[1, 9], [9, 1]] * 2, sparse.csr_array([[1, 9], [9, 1]] * 2)),
        ],
    )
    def test_what_can_mean_only_one_thing_works(self, reloaded, learned, given):
        model = reloaded(model_of(learned))
        assert model.predict(given).tolist() == MOODS
        assert model.classes[model.probabilities(given).argmax(axis=1)].tolist() == MOODS

    def test_one_string_or_dict_is_one_element(self, reloaded):
        assert reloaded(model_of(TEXTS)).predict(TEXTS[0]).tolist() == ["up"]
        assert reloaded(model_of(SIZES)).predict(SIZES[0]).tolist() == ["up"]

    @pytest.mark.parametrize(
        "given",
        [
            TEXTS,
            np.array([[1, 9], [9, 1]]),
            [{"Width": 1, "height": 9}],
            pd.DataFrame(SIZES).rename(columns={"width": "w"}),
            [{"width": "wide", "height": 9}],
            {"width": [1, 9], "height": [9, 1]},
        ],
    )
    def test_the_rest_is_refused_with_the_columns(self, reloaded, given):
        model = reloaded(model_of(SIZES))
        for method in (model.predict, model.probabilities):
            with pytest.raises(InputError, match="'height', 'width'"):
                method(given)

    def test_rows_of_another_width_are_refused(self, reloaded):
        with pytest.raises(InputError, match="rows of 2 numbers, and got rows of 3"):
            reloaded(model_of([[1, 9], [9, 1]] * 2)).predict(np.ones((2, 3)))


@pytest.mark.parametrize(
    "learner",
    [
        Learner(LogisticRegression(), Standardise()),
        Learner(make_pipeline(SimpleImputer(), LogisticRegression())),
        Learner(make_pipeline(DictVectorizer(), LogisticRegression()), as_list),
        RiverRule(RiverBayes()),
    ],
    ids=["standardised", "frame", "dicts", "river"],
)
def test_any_model_refuses_a_renamed_or_dropped_column(learner):
    model = model_of(SIZES, learner)
    for given in ([{"w": 1, "height": 9}], [{"height": 9}, {"height": 1}]):
        with pytest.raises(InputError, match="lacks 'width'"):
            model.predict(given)


def test_columns_that_records_left_out_stay_optional():
    model = model_of([{"size": 1, "a": 1}, {"size": 9, "b": 1}] * 2)
    assert model.predict([{"size": 1, "c": 1}, {"size": 9}]).tolist() == ["up", "down"]


def by_value(history):
    return lambda xs: xs


def reshuffled(history):
    return lambda xs: np.sin(xs * 1e4 * (len(history) + 1))


def far_from_picks(history, pending):
    picks = np.array([-1, *(x for x, _ in history), *pending])
    return lambda xs: np.abs(xs[:, None] - picks).min(axis=1)


@pytest.mark.parametrize("options", [{}, {"lag": 5}, {"batch": 10}], ids=str)
@pytest.mark.parametrize("fit", [by_value, reshuffled, far_from_picks])
def test_the_filter_observes_about_what_its_cost_says(fit, options):
    agent = QuantileFilter(UtilityRule(fit, skips_copies=True), 500, 100, **options)
    observed = [simulate(agent, uniform, seed=seed).observed for seed in range(3)]
    assert np.mean(observed) == pytest.approx(agent.cost().observed, rel=0.1)


@pytest.mark.parametrize("hold", [0, 5, 1e6])
def test_the_filters_bar_does_not_sink(hold):
    """The top fifth of a uniform stream has a mean of 0.9, and the top three tenths of 0.85."""
    agent = QuantileFilter(UtilityRule(by_value, skips_copies=True), 500, 100)
    runs = [simulate(agent, uniform, seed=seed, hold=hold) for seed in range(3)]
    assert np.mean([x for run in runs for x, _ in run.output[50:]]) > 0.85


def test_a_checkpoint_of_an_earlier_filter_keeps_every_label(tmp_path, monkeypatch):
    agent = QuantileFilter(UtilityRule(by_value), 400, 40)
    xs = np.random.default_rng(0).random(2000)

    def earlier_state(window):
        return [window._recent, window.batch, list(window._picks), 0]

    def feed(live, values):
        for x in values:
            if ticket := live.offer(x):
                live.respond(ticket, 1)

    with monkeypatch.context() as patch:
        patch.setattr("poolstream.agents.algorithms.quantile._Window.state", earlier_state)
        patch.setattr("poolstream.agents.live.stepper._CHECKPOINT_AFTER", 0)
        with Live(agent, journal=tmp_path / "run") as live:
            feed(live, xs[:250])
            labels = live.labels
    with pytest.warns(Warning, match="new pool.*earlier quantile filter"):
        live = Live(agent, journal=tmp_path / "run")
    with live:
        assert live.labels == labels != []
        feed(live, xs[250:])
        assert len(live.labels) == 40


def test_a_strategy_that_integrates_at_random_is_a_black_box():
    def rule(method):
        strategy = ExpectedModelOutputChange(integration_dict={"method": method})
        return skactiveml_rule(strategy, BayesianRidge(), reference=True)

    assert isinstance(rule("assume_linear"), Utility)
    assert not isinstance(rule("monte_carlo"), Utility)


def picks_of(rule, table):
    return np.array([x for x, _ in simulate(Pool(rule, 60, 10), table, seed=0).output]).tolist()


@pytest.mark.parametrize("kind", [Uncertainty, Cover])
def test_a_rule_follows_a_change_to_its_model(kind):
    table = Table(IRIS, SPECIES)
    model = LogisticRegression(C=1e-3)
    rule = kind(model)
    before = picks_of(rule, table)
    model.set_params(C=1e3)
    assert picks_of(rule, table) == picks_of(kind(LogisticRegression(C=1e3)), table) != before


def test_cover_follows_a_change_to_its_reference():
    reference = IRIS[::5].copy()
    knowledge = Knowledge([(IRIS[0], 0), (IRIS[60], 1)], 0, (), reference)
    rule = Cover(LogisticRegression())
    rule.train_on(knowledge)
    reference[:] = IRIS[1::5]
    expected = Cover(LogisticRegression()).train_on(knowledge)(IRIS)
    assert rule.train_on(knowledge)(IRIS).tolist() == expected.tolist()


def test_what_one_setting_of_a_model_showed_is_not_held_of_another():
    history = list(zip(IRIS[::40], SPECIES[::40], strict=True))
    model = make_pipeline(SimpleImputer(), KNeighborsClassifier(5))
    learner = Learner(model)
    gap = np.array([[np.nan, 1, 1, 1]])
    learner.vet(gap)
    assert learner.fit(history, 0) is None
    model.set_params(kneighborsclassifier__n_neighbors=1, simpleimputer=StandardScaler())
    assert learner.fit(history, 0) is not None
    assert learner.cold_start(history) is None
    with pytest.raises(InputError, match="no imputer"):
        learner.vet(gap)


def test_a_change_to_an_array_reaches_a_new_table_and_not_an_old_one():
    def output(table):
        agent = Pool(UtilityRule(by_value, skips_copies=True), 100, 5)
        return [x for x, _ in simulate(agent, table, seed=0).output]

    xs = np.arange(10.0)
    old = Table(xs, xs)
    assert output(old) == [9, 8, 7, 6, 5]
    xs += 100
    assert output(Table(xs, xs)) == [109, 108, 107, 106, 105]
    assert output(old) == [9, 8, 7, 6, 5]


@pytest.mark.parametrize("kind", [Swap, QuantileFilter])
def test_a_pick_does_not_cost_another_copy_of_the_labels(kind):
    rows = np.random.default_rng(0).random((3000, 5)).tolist()
    records = [dict(zip("abcde", row, strict=True)) for row in rows]

    def bytes_for_a_pick(labels):
        known = [(x, x["a"] > 0.5) for x in records[:labels]]
        rule = Uncertainty(Learner(LogisticRegression(), Standardise(), known))
        live = Live(kind(rule, 20, 10))
        stream = iter(records[labels:])
        used = []
        tracemalloc.start()
        try:
            while len(used) < 5:
                x = next(stream)
                if ticket := live.offer(x):
                    live.respond(ticket, x["a"] > 0.5)
                    used.append(tracemalloc.get_traced_memory()[0])
        finally:
            tracemalloc.stop()
        return (used[4] - used[1]) / 3

    one_copy = 500 * sys.getsizeof(records[0])
    assert bytes_for_a_pick(520) - bytes_for_a_pick(20) < one_copy
