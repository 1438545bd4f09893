"""Models that ca87eb6 exported load with `pickle` alone, and predict as they did."""

import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
import river
from river.naive_bayes import GaussianNB
from scipy import sparse

from poolstream.agents import InputError
from poolstream.agents.rules import RiverRule
from tests.conftest import ROOT

FOLDER = ROOT / "tests" / "stored" / "ca87eb6" / "models"
SHOWN = json.loads((FOLDER / "shown.json").read_text())
"""For each model, some elements and what it gave for them at ca87eb6."""

pytestmark = pytest.mark.filterwarnings("ignore:Trying to unpickle")

needs_its_river = pytest.mark.skipif(
    river.__version__ != "0.27.0",
    reason="River reads only its own release's models; .ci/run tests these with 0.27.0",
)


def stored(names):
    """River's naive Bayes holds compiled state, whose layout changed in its release 0.28."""
    return [
        pytest.param(name, marks=needs_its_river) if name == "river" else name for name in names
    ]


@pytest.mark.parametrize("name", stored(SHOWN))
def test_it_predicts_alike_and_can_be_stored_again(name):
    shown = SHOWN[name]
    xs = shown["xs"]
    if shown.get("sparse"):
        xs = sparse.csr_array(xs)
    with open(FOLDER / f"{name}.pkl", "rb") as file:
        loaded = pickle.load(file)
    for model in (loaded, pickle.loads(pickle.dumps(loaded))):
        assert model.predict(xs).tolist() == pytest.approx(shown["predicted"])
        if "probabilities" in shown:
            assert model.classes.tolist() == shown["classes"]
            assert model.probabilities(xs) == pytest.approx(np.array(shown["probabilities"]))


@pytest.mark.parametrize("name", stored(["python-vectors", "river"]))
def test_it_loads_in_a_program_that_has_not_imported_poolstream(name):
    program = "import pickle, sys; print(pickle.load(sys.stdin.buffer).classes.tolist())"
    pickled = (FOLDER / f"{name}.pkl").read_bytes()
    printed = subprocess.check_output([sys.executable, "-c", program], input=pickled)
    assert printed.decode().strip() == str(SHOWN[name]["classes"])


def test_a_river_model_loads_only_with_the_release_of_river_that_stored_it(monkeypatch):
    history = [({"a": 0.0}, "low"), ({"a": 1.0}, "low"), ({"a": 8.0}, "high"), ({"a": 9.0}, "high")]
    monkeypatch.setattr(river, "__version__", "0.28.0")
    pickled = pickle.dumps(RiverRule(GaussianNB()).fit(history, seed=0))

    monkeypatch.setattr(river, "__version__", "0.28.1")
    assert pickle.loads(pickled).predict([{"a": 7.0}]).tolist() == ["high"]

    monkeypatch.setattr(river, "__version__", "0.27.0")
    with pytest.raises(InputError, match=r"River 0\.27 cannot read\. Install 'river==0\.28\.\*'"):
        pickle.loads(pickled)
