"""Models that ca87eb6 exported load with `pickle` alone, and predict as they did."""

import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
from scipy import sparse

from tests.conftest import ROOT

FOLDER = ROOT / "tests" / "stored" / "ca87eb6" / "models"
SHOWN = json.loads((FOLDER / "shown.json").read_text())
"""For each model, some elements and what it gave for them at ca87eb6."""

pytestmark = pytest.mark.filterwarnings("ignore:Trying to unpickle estimator")


@pytest.mark.parametrize("name", SHOWN)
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


@pytest.mark.parametrize("name", ["python-vectors", "river"])
def test_it_loads_in_a_program_that_has_not_imported_poolstream(name):
    program = "import pickle, sys; print(pickle.load(sys.stdin.buffer).classes.tolist())"
    stored = (FOLDER / f"{name}.pkl").read_bytes()
    printed = subprocess.check_output([sys.executable, "-c", program], input=stored)
    assert printed.decode().strip() == str(SHOWN[name]["classes"])
