"""Fits and scores keep BLAS to one thread, and give the others back."""

import threading

import numpy as np
import pytest
from sklearn.datasets import load_wine
from sklearn.linear_model import LogisticRegression
from threadpoolctl import ThreadpoolController

from poolstream.agents import Swap
from poolstream.agents.rules import Cover, KernelBlend, Learner, Standardise, Uncertainty
from poolstream.agents.rules.models import space
from poolstream.agents.rules.models.threads import one_thread
from poolstream.sim import Table, simulate

BLAS = ThreadpoolController().select(user_api="blas")
SEEN = []


def threads():
    return {library["num_threads"] for library in BLAS.info()}


@pytest.fixture(autouse=True)
def two_threads():
    SEEN.clear()
    with BLAS.limit(limits=2):
        if threads() != {2}:
            pytest.skip("BLAS has no threads to limit")
        yield
        assert threads() == {2}


class Watched(LogisticRegression):
    def fit(self, X, y):
        SEEN.append(threads())
        return super().fit(X, y)

    def predict_proba(self, X):
        SEEN.append(threads())
        return super().predict_proba(X)


@pytest.mark.parametrize(
    ("rule", "model"), [(Cover, KernelBlend), (Cover, Watched), (Uncertainty, Watched)]
)
def test_a_run_fits_and_scores_on_one_thread(rule, model, monkeypatch):
    def products(rows, others):
        SEEN.append(threads())
        return rows @ others.T

    monkeypatch.setattr(space, "_products", products)
    agent = Swap(rule(Learner(model(), Standardise())), pool_size=20, budget=6)
    simulate(agent, Table(*load_wine(return_X_y=True)))
    assert len(SEEN) > 6
    assert set.union(*SEEN) == {1}


def test_a_fit_to_many_labels_keeps_its_threads():
    xs = np.random.default_rng(0).normal(size=(5000, 2))
    Learner(Watched()).fit(list(zip(xs, xs[:, 0] > 0, strict=True)), seed=0)
    assert SEEN[0] == {2}


def test_threads_that_overlap_give_the_count_back():
    has_entered = threading.Event()
    may_leave = threading.Event()

    def later():
        with one_thread():
            has_entered.set()
            may_leave.wait()

    other = threading.Thread(target=later)
    with one_thread():
        other.start()
        has_entered.wait()
    may_leave.set()
    other.join()
    assert threads() == {2}
