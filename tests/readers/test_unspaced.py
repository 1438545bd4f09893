"""Text in scripts that put no spaces between words."""

import json
import pickle
import shutil

import numpy as np
import pandas as pd
import pytest

from poolstream.agents.elements import as_array
from poolstream.agents.rules import Standardise
from poolstream.scenarios import Study
from tests.conftest import ROOT

SCRIPTS = {
    "chinese": ("今天 觉得 这家 晚上 米饭 包装", "好吃 新鲜 满意", "太慢 冰凉 失望"),
    "japanese": ("きょう この店 ごはん とても 夜は", "おいしい 新鮮 満足", "まずい 冷たい 残念"),
    "thai": ("วันนี้ ร้านนี้ ข้าว มาก", "อร่อย สดใหม่ ชอบ", "แย่ เย็นชืด ผิดหวัง"),
}


def reviews(script):
    rng = np.random.default_rng(0)
    filler, *moods = map(str.split, SCRIPTS[script])
    kinds = [0, 1] * 45
    texts = ["".join([*rng.choice(filler, 4), *rng.choice(moods[kind], 2)]) for kind in kinds]
    return pd.DataFrame({"review": texts, "kind": kinds})


def accuracy(script, **settings):
    study = Study(data=reviews(script), target="kind", agents="first", budget=30, **settings)
    return study.run(runs=3, jobs=1)["accuracy"].mean()


@pytest.mark.parametrize("script", SCRIPTS)
def test_a_model_learns_from_it(script):
    assert accuracy(script) > 0.9


def test_whole_words_leaves_it_unsplit():
    assert accuracy("chinese", whole_words=True) < 0.6


def test_text_with_spaces_is_prepared_alike_either_way():
    texts = as_array(["Grüße aus Köln!", "привет, мир", "안녕 세상", "a_b 12 x", "", "?!"])
    split = Standardise()(texts)(texts)
    whole = Standardise(whole_words=True)(texts)(texts)
    assert np.array_equal(split.toarray(), whole.toarray())


@pytest.fixture
def stored(cli, tmp_path):
    """What release 0.2.0 made of some reviews, and what it showed. It split no such text."""
    shutil.copytree(ROOT / "tests/stored/ca87eb6/unspaced", tmp_path, dirs_exist_ok=True)
    lines = (tmp_path / "reviews.jsonl").read_text("utf-8").splitlines()
    return lines, json.loads((tmp_path / "shown.json").read_text())


def test_an_earlier_releases_study_replays(cli, stored):
    assert "Run 1 of pool: finished" in cli("replay study --run 1 --agent pool").stdout


def test_an_earlier_releases_model_predicts_and_is_exported_as_it_was(cli, stored, tmp_path):
    lines, shown = stored
    cli("export run.journal --out again")
    for path in ("model.pkl", "again/model.pkl"):
        model = pickle.loads((tmp_path / path).read_bytes())
        found = model.probabilities([json.loads(line)["x"] for line in lines[:5]])
        assert np.allclose(found, shown["probabilities"], atol=1e-3)


def test_an_earlier_releases_journal_goes_on_as_it_did(cli, stored):
    lines, shown = stored
    result = cli("select --journal run.journal --input continues", input="\n".join(lines * 20))
    replies = list(map(json.loads, result.stdout.splitlines()))
    assert [reply["position"] for reply in replies if "ticket" in reply] == shown["positions"]
    assert "replay" not in result.stderr
