"""Embeddings from a real model, which is a download of 90 MB. `.ci/run` runs these."""

import json
import os
import pickle

import numpy as np
import pandas as pd
import pytest

from poolstream.agents import InputError
from poolstream.agents.rules import Embedder
from poolstream.agents.rules.models import embedding
from poolstream.scenarios import Study
from poolstream.scenarios.datasets import messages

MODEL = "Xenova/all-MiniLM-L6-v2"
downloads = pytest.mark.skipif(
    not os.environ.get("POOLSTREAM_DOWNLOADS"), reason="set POOLSTREAM_DOWNLOADS=1 to fetch a model"
)


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_cache_path", lambda *_, **__: tmp_path)


def test_a_folder_without_a_model_says_what_it_lacks(tmp_path):
    with pytest.raises(InputError, match=r"model\.onnx"):
        Embedder(str(tmp_path))(["hello"])


@downloads
def test_texts_alike_in_meaning_are_near():
    lost, missing, rain = Embedder(MODEL)(
        ["I lost my card", "My card has gone missing", "It rains"]
    )
    assert (lost.shape, np.linalg.norm(lost)) == ((384,), pytest.approx(1))
    assert lost @ missing > 0.7 > 0.2 > lost @ rain


@downloads
def test_a_table_is_embedded_once_and_as_single_texts_are(monkeypatch, capsys):
    texts = [*messages(40)[0], "", "long " * 2000]
    first, second = Embedder(MODEL), Embedder(MODEL)
    singly = first(texts)
    first.learn(texts)
    assert "embedding" in capsys.readouterr().err
    monkeypatch.setattr(embedding._SentenceModel, "embed", None)
    second.learn(texts)
    assert pickle.loads(pickle.dumps(second))(texts) == pytest.approx(singly, abs=1e-5)


@downloads
def test_it_finds_meaning_where_words_are_not_shared():
    animals = "dog cat horse cow sheep goat lion tiger bear wolf fox rabbit mouse deer zebra camel"
    cities = (
        "Paris Rome Oslo Madrid Berlin Vienna Cairo Tokyo Lima Delhi Athens Dublin Prague Seoul"
    )
    rows = [(f"we saw {w} today", y) for y, ws in enumerate([animals, cities]) for w in ws.split()]
    job = {"data": pd.DataFrame(rows, columns=["text", "y"]), "target": "y", "agents": "pool"}
    plain, embedded = (
        Study(**job, pool_size=40, budget=10, embed=model).run(runs=4, jobs=2)["accuracy"].mean()
        for model in (None, MODEL)
    )
    assert embedded > 0.9 > 0.6 > plain


@downloads
def test_select_embeds_too_and_its_journal_reopens(cli):
    lines = [json.dumps({"x": {"text": x}, "y": y}) for x, y in zip(*messages(600), strict=True)]
    line = "select -m 8 -q 5 --patience 50"
    embedded = cli(f"{line} --embed {MODEL} --journal j", input="\n".join(lines)).stdout
    assert embedded != cli(line, input="\n".join(lines)).stdout
    assert (
        cli(f"{line} --embed {MODEL} --journal j", input="").stdout == embedded.splitlines(True)[-1]
    )


@downloads
def test_the_vectors_are_those_of_the_public_file(shared_data):
    texts = pd.read_csv(shared_data / "banking77_test.csv")["text"][::30].tolist()
    theirs = np.load(shared_data / "banking77_test_minilm.npy")[::30]
    assert np.median((Embedder(MODEL)(texts) * theirs).sum(axis=1)) > 0.999
