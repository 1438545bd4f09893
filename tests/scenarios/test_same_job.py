"""`compare` and `select`, given the same rows, show a model the same features and classes."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.scenarios.test_select import text_of

SPY = """
import json, pathlib
import numpy as np
from scipy import sparse
from sklearn.dummy import DummyClassifier

class Spy(DummyClassifier):
    def fit(self, X, y):
        # How the values of a column with few of them are spaced, which scaling does not change.
        columns = [np.unique(column) for column in sparse.csr_array(X).toarray().T]
        spacing = [((c - c[0]) / np.ptp(c)).round(4).tolist() for c in columns if 2 < len(c) < 5]
        seen = {"features": X.shape[1], "classes": len(set(y)), "spacing": spacing}
        pathlib.Path("seen.json").write_text(json.dumps(seen))
        return super().fit(X, y)
"""
ROWS = range(120)
SIZE = np.random.default_rng(0).integers(40, size=len(ROWS)).tolist()
NOISE = np.random.default_rng(1).normal(size=len(ROWS)).round(3).tolist()
TIMES = [f"2025-01-01T{n // 60:02}:{n % 60:02}:00" for n in ROWS]


def last_fit():
    seen = json.loads(Path("seen.json").read_text())
    Path("seen.json").unlink()
    return seen


@pytest.mark.parametrize(
    ("columns", "options", "features"),
    [
        pytest.param({"noise": NOISE}, "", 2, id="numbers"),
        pytest.param({"code": [n % 3 for n in ROWS]}, "--categorical code", 4, id="categorical"),
        pytest.param({"cost": [f"1,{500 + n % 40}.5" for n in ROWS]}, "", 2, id="thousands"),
        pytest.param({"row_id": list(ROWS)}, "", 1, id="numbered id"),
        pytest.param({"message_id": [f"m{n:04}" for n in ROWS]}, "", 1, id="text id"),
        pytest.param({"when": TIMES}, "", 1, id="timestamp"),
        pytest.param({"noise": NOISE}, "--ignore noise", 1, id="ignore"),
        pytest.param({"noise": NOISE}, "--features size", 1, id="features"),
        pytest.param({"cost": ["1,500", "2,25", "0,7", "3,125"] * 30}, "", 2, id="decimal comma"),
        pytest.param(
            {"cost": ["1,500", "2,250", "700"] * 40}, "--decimal ,", 2, id="given decimal"
        ),
        pytest.param({"weight": [f"{n % 17} kg" for n in ROWS]}, "", 2, id="unit"),
        pytest.param({"y": ["Spam", "ham", "spam", "ham"] * 30}, "", 1, id="case of a class"),
    ],
)
def test_compare_and_select_use_the_same_features_and_classes(cli, columns, options, features):
    Path("fit_spy.py").write_text(SPY)
    table = pd.DataFrame({"size": SIZE, "y": ["spam", "ham"] * 60, **columns})
    table.to_csv("rows.csv", index=False, sep=";")
    job = f"--model fit_spy:Spy -m 30 -q 25 {options}"
    cli(f"compare rows.csv --target y --agents first --runs 1 --jobs 1 {job}")
    simulated = last_fit()
    assert (simulated["features"], simulated["classes"]) == (features, 2)

    lines = [{"y": row.pop("y"), "x": row} for row in table.to_dict("records")]
    cli(f"select --agent first --journal job {job}", input=text_of(*lines))
    cli("export job --out out --trust")
    assert last_fit() == simulated
