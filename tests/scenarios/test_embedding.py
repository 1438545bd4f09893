"""Embeddings from tiny made-up models, and from a real one of 90 MB, which `.ci/run` fetches."""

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
from tests.scenarios.tiny_model import TABLE, write_model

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


TEXT = "red green red blue"
STATES = TABLE[[1, 2, 1, 3]]


def unit(row):
    return pytest.approx(row / np.linalg.norm(row), abs=1e-6)


def vector(folder, text=TEXT):
    embedder = Embedder(str(folder))
    embedder.learn([text])
    return embedder([text])[0]


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        (None, STATES.mean(axis=0)),
        ({"pooling_mode": "cls"}, STATES[0]),
        ({"pooling_mode": "cls", "pooling_mode_mean_tokens": True}, STATES[0]),
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, STATES[0]),
        ({"pooling_mode_lasttoken": True}, STATES[3]),
        ({"pooling_mode_max_tokens": True}, STATES.max(axis=0)),
        ({"pooling_mode_weightedmean_tokens": True}, [1, 2, 3, 4] @ STATES),
        ({"pooling_mode": ["cls", "mean_sqrt_len_tokens"]}, np.r_[STATES[0], sum(STATES) / 2]),
    ],
)
def test_a_model_is_pooled_in_its_own_way(config, expected, tmp_path):
    vector(write_model(tmp_path / "mean"))  # The same weights, whose cache must not be used.
    assert vector(write_model(tmp_path / "own", pooling=config)) == unit(expected)


def test_a_graph_that_pools_by_itself_is_left_to(tmp_path):
    assert vector(write_model(tmp_path, pools=True)) == unit(STATES.min(axis=0))


def test_a_model_gets_the_positions_that_it_asks_for(tmp_path):
    folder = write_model(tmp_path, more_input="position_ids", pooling={"pooling_mode": "max"})
    assert vector(folder) == unit((STATES + TABLE).max(axis=0))


def test_a_text_without_tokens_has_a_vector(tmp_path):
    assert vector(write_model(tmp_path), "") == unit(TABLE[0])


@pytest.mark.parametrize(
    ("options", "damaged", "cause"),
    [
        ({"pooling": {"pooling_mode": "attention"}}, None, "pooling 'attention'"),
        ({"more_input": "task_id"}, None, "task_id"),
        ({}, "onnx/model.onnx", "cannot embed"),
        ({}, "tokenizer.json", "cannot embed"),
        ({"pooling": {}}, "1_Pooling/config.json", "cannot embed"),
        ({"weights_file": "model.onnx_data"}, "onnx/model.onnx_data", "cannot embed"),
    ],
)
def test_a_model_that_cannot_be_used_is_refused(options, damaged, cause, tmp_path):
    write_model(tmp_path, **options)
    if damaged:
        (tmp_path / damaged).write_text("oops")
    with pytest.raises(InputError, match=cause):
        vector(tmp_path)


@pytest.mark.parametrize("name", ["model.onnx_data", "model.onnx.data", "Constant_7"])
def test_models_that_differ_only_in_a_file_of_weights_share_no_cache(name, tmp_path):
    for sign in (1, -1):
        folder = write_model(tmp_path / str(sign), table=sign * TABLE, weights_file=name)
        assert vector(folder) == unit(sign * STATES.mean(axis=0))


def test_an_exported_model_refuses_other_weights(cli, tmp_path):
    write_model(tmp_path / "tiny")
    pairs = [("red red green", "warm"), ("blue blue green", "cold")] * 3
    lines = [json.dumps({"x": f"{x} {n}", "y": y}) for n, (x, y) in enumerate(pairs)]
    cli("select --agent first -m 6 -q 6 --embed tiny --journal j", input="\n".join(lines))
    cli("export j --out out --trust")
    saved = (tmp_path / "out" / "model.pkl").read_bytes()
    assert list(pickle.loads(saved).predict(["green red red"])) == ["warm"]
    write_model(tmp_path / "tiny", table=-TABLE)
    with pytest.raises(InputError, match="has changed"):
        pickle.loads(saved).predict(["green red red"])


def test_a_pickle_keeps_to_its_revision_when_the_hub_moves_on(tmp_path, monkeypatch):
    hub = {"main": "first"}
    for revision, table in (("first", TABLE), ("second", -TABLE)):
        write_model(tmp_path / "hub" / revision, table=table, weights_file="model.onnx_data")

    def download(name, revision, allow_patterns, tqdm_class):
        """Like the Hub's cache, a revision's folder holds links to the files that were fetched."""
        revision = revision or hub["main"]
        for file in allow_patterns:
            source = tmp_path / "hub" / revision / file
            link = tmp_path / "snapshots" / revision / file
            if source.exists() and not link.exists():
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(source)
        return str(tmp_path / "snapshots" / revision)

    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    embedder = Embedder("some/model")
    embedder(["red"])
    hub["main"] = "second"
    assert pickle.loads(pickle.dumps(embedder))([TEXT])[0] == unit(STATES.mean(axis=0))
    assert vector("some/model") == unit(-STATES.mean(axis=0))


def test_a_pickle_of_an_earlier_release_embeds_as_it_was_fitted(tmp_path):
    write_model(tmp_path, pooling={"pooling_mode": "cls"}, pools=True)
    old = Embedder.__new__(Embedder)
    vars(old).update(model=str(tmp_path), _table={})
    assert pickle.loads(pickle.dumps(old))([TEXT])[0] == unit(STATES.mean(axis=0))


@downloads
def test_texts_alike_in_meaning_are_near():
    lost, missing, rain = Embedder(MODEL)(
        ["I lost my card", "My card has gone missing", "It rains"]
    )
    assert (lost.shape, np.linalg.norm(lost)) == ((384,), pytest.approx(1))
    assert lost @ missing > 0.7 > 0.2 > lost @ rain


@downloads
def test_a_model_that_is_in_the_cache_loads_in_silence(capfd):
    Embedder(MODEL)(["once"])
    capfd.readouterr()
    Embedder(MODEL)(["twice"])
    assert capfd.readouterr().err == ""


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
