"""Real scikit-activeml strategies and River models, through swap."""

import sys

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from modAL.uncertainty import classifier_entropy, classifier_margin, margin_sampling
from river import datasets, linear_model, naive_bayes, preprocessing
from skactiveml import pool
from skactiveml.classifier import MixtureModelClassifier, ParzenWindowClassifier, SklearnClassifier
from skactiveml.pool import ProbabilisticAL, UncertaintySampling
from sklearn.datasets import load_iris
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier
from sklearn.linear_model import BayesianRidge, LogisticRegression
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBClassifier

from poolstream.agents import BlackBox, InputError, Live, Pool, Swap, Utility
from poolstream.agents.rules import (
    RiverRule,
    ScoreFunction,
    Uncertainty,
    probe,
    river_table,
    skactiveml_rule,
)
from poolstream.sim import Table, simulate
from tests.drivers import elements, feed

XS, CODES = load_iris(return_X_y=True)
CLASSES = ["a", "b", "c"]
YS = np.array(CLASSES)[CODES]
FOREST = RandomForestClassifier(3)

PATHS = [
    ("UncertaintySampling", LogisticRegression(), Utility),
    ("QueryByCommittee", FOREST, Utility),
    ("GreedyBALD", FOREST, Utility),
    ("CoreSet", None, Utility),
    ("ContrastiveAL", LogisticRegression(), Utility),
    ("TypiClust", None, BlackBox),
    ("GreedySamplingX", None, BlackBox),
    ("MaxHerding", None, BlackBox),
    ("DiscriminativeAL", LogisticRegression(), BlackBox),
    ("Badge", LogisticRegression(), BlackBox),
]


@pytest.mark.parametrize(("name", "model", "path"), PATHS, ids=[name for name, *_ in PATHS])
def test_a_strategy_runs_through_swap_by_the_right_path(name, model, path):
    rule = skactiveml_rule(name, model, classes=CLASSES)
    assert isinstance(rule, path)
    run = simulate(Swap(rule, 6, 5 if path is Utility else 3), Table(XS, YS))
    assert run.finished
    assert run.selected == len(run.output) > 2
    if path is Utility:
        assert probe(rule, XS, YS).dependence is None


@pytest.mark.parametrize(("reference", "path"), [(False, BlackBox), (True, Utility)])
def test_probabilistic_al_takes_a_model_that_counts_no_labels(reference, path):
    strategy = ProbabilisticAL()
    rule = skactiveml_rule(strategy, LogisticRegression(), classes=CLASSES, reference=reference)
    assert isinstance(rule, path)
    assert len(simulate(Pool(rule, 20, 8), Table(XS, YS)).output) == 8
    assert strategy.metric is None
    if reference:
        assert probe(rule, XS, YS).dependence is None


def test_probabilistic_al_works_with_the_default_model(cli):
    cli("compare iris --rule skactiveml:ProbabilisticAL -m 20 -q 6 --agents pool --runs 2 --jobs 1")


@pytest.mark.parametrize(
    ("name", "option"),
    [
        ("ExpectedModelOutputChange", "integration_dict"),
        ("ExpectedModelVarianceReduction", "integration_dict"),
        ("KLDivergenceMaximization", "integration_dict_target_val"),
        ("KLDivergenceMaximization", "integration_dict_cross_entropy"),
    ],
)
def test_each_monte_carlo_integral_makes_a_black_box(name, option):
    for method, path in (("monte_carlo", BlackBox), ("gauss_hermite", Utility)):
        strategy = getattr(pool, name)(**{option: {"method": method}})
        assert isinstance(skactiveml_rule(strategy, BayesianRidge(), reference=True), path)


@pytest.mark.parametrize(
    ("name", "wrong", "right"),
    [
        ("EpistemicUncertaintySampling", FOREST, LogisticRegression()),
        ("FourDs", LogisticRegression(), MixtureModelClassifier()),
        ("RegressionTreeBasedAL", BayesianRidge(), DecisionTreeRegressor(min_samples_leaf=2)),
    ],
)
def test_a_strategy_that_takes_one_kind_of_model_names_it(name, wrong, right):
    with pytest.raises(InputError, match=f"needs a {type(right).__name__}"):
        skactiveml_rule(name, wrong, classes=[0, 1])
    rule = skactiveml_rule(name, right, classes=[0, 1])
    assert len(simulate(Pool(rule, 12, 4), Table(XS[:100], CODES[:100])).output) == 4


def test_a_strategy_that_needs_arguments_says_so():
    with pytest.raises(InputError, match="enforce_mapping"):
        skactiveml_rule("ExpectedErrorReduction", LogisticRegression(), classes=CLASSES)


def test_their_margin_ranks_as_ours_does():
    history = list(zip(XS[::10], YS[::10], strict=True))
    theirs = skactiveml_rule(
        UncertaintySampling("margin_sampling"), LogisticRegression(), classes=CLASSES
    )
    ours = Uncertainty(LogisticRegression())
    assert theirs.train(history, 0)(XS) == pytest.approx(1 + ours.train(history, 0)(XS))


@pytest.mark.parametrize(
    ("strategy", "model"),
    [
        ("TypiClust", None),
        (
            UncertaintySampling(),
            ParzenWindowClassifier(classes=[0, 1, 2], metric_dict={"gamma": "mean"}),
        ),
    ],
)
def test_dependent_scores_take_the_black_box_path_and_the_probe_shows_why(strategy, model):
    assert isinstance(skactiveml_rule(strategy, model, classes=CLASSES), BlackBox)
    forced = skactiveml_rule(strategy, model, classes=CLASSES, utility=True)
    assert "black box" in str(probe(forced, XS, YS))


def test_a_fit_error_does_not_become_random_sampling():
    rule = skactiveml_rule(
        "UncertaintySampling", LogisticRegression(solver="none"), classes=CLASSES
    )
    with pytest.raises(ValueError, match="solver"):
        simulate(Swap(rule, 10, 6), Table(XS, YS))


def test_modals_functions_rank_as_ours_do():
    history = list(zip(XS[::10], YS[::10], strict=True))
    for theirs, ours in ((classifier_margin, "margin"), (classifier_entropy, "entropy")):
        expected = Uncertainty(LogisticRegression(), ours).train(history, 0)(XS)
        assert ScoreFunction(theirs, LogisticRegression()).train(history, 0)(XS) == pytest.approx(
            expected
        )
    with pytest.raises(InputError, match="returns picks"):
        ScoreFunction(margin_sampling, LogisticRegression()).train(history, 0)(XS)


def test_a_missing_extra_names_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "skactiveml.pool", None)
    with pytest.raises(InputError, match=r'pip install "\.\[skactiveml\]"'):
        skactiveml_rule("CoreSet", classes=CLASSES)


def test_a_river_model_picks_alike_in_the_simulator_and_live():
    xs, ys = river_table(datasets.Phishing())
    rule = RiverRule(preprocessing.StandardScaler() | linear_model.LogisticRegression())
    agent, table = Swap(rule, 30, 10), Table(xs, ys)
    run = simulate(agent, table)
    assert run.finished
    assert feed(Live(agent), elements(table, 0)).output == run.output
    model = rule.model.clone()
    for x, y in run.output:
        model.learn_one(x, y)
    margins = [-abs(2 * model.predict_proba_one(x)[True] - 1) for x in xs[:50]]
    assert rule.train(run.output, 0)(xs[:50]) == pytest.approx(margins)


def test_an_untrained_multiclass_river_model_ties():
    assert not RiverRule(naive_bayes.GaussianNB()).train([], 0)(XS).any()


@pytest.mark.parametrize("name", ["QueryByCommittee", "GreedyBALD"])
@pytest.mark.parametrize(
    "booster", [XGBClassifier(), LGBMClassifier(), SklearnClassifier(LGBMClassifier())]
)
def test_a_booster_is_no_committee(name, booster):
    with pytest.raises(InputError, match="BaggingClassifier"):
        skactiveml_rule(name, booster, classes=CLASSES)


def test_bagged_boosters_disagree():
    bag = BaggingClassifier(XGBClassifier(n_estimators=3), n_estimators=3)
    rule = skactiveml_rule("QueryByCommittee", bag, classes=CLASSES)
    assert rule.train(list(zip(XS[::4], YS[::4], strict=True)), 0)(XS).max() > 0.01


@pytest.mark.parametrize(
    "model",
    [XGBClassifier(n_estimators=3), LogisticRegression(class_weight={1: 1, 2: 1, 3: 9})],
    ids=["numbers from 0", "weights by label"],
)
def test_a_strategys_model_gets_the_labels_that_it_needs(model):
    rows = [*range(0, 50, 4), *range(100, 150, 4)]  # The middle class has not come yet.
    history = list(zip(XS[rows], CODES[rows] + 1, strict=True))
    theirs = skactiveml_rule(UncertaintySampling("margin_sampling"), model, classes=[1, 2, 3])
    expected = 1 + Uncertainty(model).train(history, 0)(XS)
    assert theirs.train(history, 0)(XS) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("declared", [[1, 2, 3], None])
def test_their_own_models_take_classes_that_do_not_start_at_0(declared):
    def picks(labels, declared):
        model = ParzenWindowClassifier(classes=declared)
        rule = skactiveml_rule("UncertaintySampling", model, classes=np.unique(labels).tolist())
        return simulate(Pool(rule, 20, 6), Table(XS, labels)).trace.of("select")

    assert picks(CODES + 1, declared) == picks(CODES, [0, 1, 2])
