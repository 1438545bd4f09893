"""Texts as vectors, from a sentence model on the Hugging Face Hub or in a folder."""

import hashlib
import json
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import closing
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from poolstream.agents.elements import Array
from poolstream.agents.errors import InputError
from poolstream.agents.rules.extras import require

_MOST_TOKENS = 256
_BATCH = 32
_RECENT = 20_000


class Embedder:
    """Turns a list of texts into unit vectors. Give it to `Standardise` as `embed`.

    Args:
        model: A name on the Hub, or a folder. It must hold `tokenizer.json`, and ONNX weights as
            `onnx/model.onnx` or `model.onnx`.
    """

    def __init__(self, model: str):
        self.model = model
        self._table: dict[str, Array] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {"model": self.model, "_table": self._table}

    def __call__(self, texts: list[str]) -> Array:
        vectors = []
        for text in texts:
            if text in self._table:
                vectors.append(self._table[text])
            else:
                vectors.append(self._embed_one(text))
        return np.array(vectors, float)

    def learn(self, texts: Iterable[str]) -> None:
        """Embed a table's texts now, with a progress bar, and keep them here and in the cache."""
        wanted = set(texts) - self._table.keys()
        folder = require("platformdirs", "embed").user_cache_path("poolstream", ensure_exists=True)
        path = folder / f"embeddings-{self._sentence_model.digest}.sqlite"
        try:
            with closing(sqlite3.connect(path, timeout=60)) as cache:
                self._learn(sorted(wanted), cache)
        except sqlite3.DatabaseError as error:
            raise InputError(f"the cache {path} cannot be used ({error}); delete it") from None

    def _learn(self, texts: list[str], cache: sqlite3.Connection) -> None:
        cache.execute("CREATE TABLE IF NOT EXISTS vectors (hash BLOB PRIMARY KEY, vector BLOB)")
        by_length = defaultdict(list)  # Texts of one length need no padding.
        for text in texts:
            found = cache.execute("SELECT vector FROM vectors WHERE hash = ?", [_hash(text)])
            row = found.fetchone()
            if row:
                self._table[text] = np.frombuffer(row[0], np.float32)
            else:
                tokens = self._sentence_model.tokenise(text)
                by_length[len(tokens)].append(text)
        batches = []
        for alike in by_length.values():
            batches += [alike[start : start + _BATCH] for start in range(0, len(alike), _BATCH)]
        tqdm = require("tqdm", "embed").tqdm
        for batch in tqdm(batches, "embedding", unit="batch", disable=not batches, leave=False):
            self._table.update(zip(batch, self._sentence_model.embed(batch), strict=True))
            rows = [(_hash(text), self._table[text].tobytes()) for text in batch]
            with cache:
                cache.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)

    @cached_property
    def _embed_one(self) -> Callable[[str], Array]:
        """New texts go through the model singly, so that their bits never depend on their block."""
        return lru_cache(_RECENT)(lambda text: self._sentence_model.embed([text])[0])

    @cached_property
    def _sentence_model(self) -> "_SentenceModel":
        return _SentenceModel(self.model)


def _hash(text: str) -> bytes:
    """The cache holds no text."""
    return hashlib.sha256(text.encode(errors="surrogatepass")).digest()


class _SentenceModel:
    """A model's tokeniser and weights, loaded. `digest` changes if either does."""

    def __init__(self, model: str):
        onnxruntime = require("onnxruntime", "embed")
        tokenizers = require("tokenizers", "embed")
        weights = _file(model, "onnx/model.onnx") or _file(model, "model.onnx")
        vocabulary = weights and _file(model, "tokenizer.json")
        if weights is None or vocabulary is None:
            raise InputError(
                f"found no onnx/model.onnx and tokenizer.json in {model!r}. Check its name and the"
                " connection, or use a model that has them, such as Xenova/all-MiniLM-L6-v2"
            )
        # A large model keeps its weights in a second file, which must be fetched and hashed too.
        more_weights = _file(model, "onnx/model.onnx_data") or _file(model, "model.onnx_data")
        onnxruntime.disable_telemetry_events()
        self._session = onnxruntime.InferenceSession(weights, providers=["CPUExecutionProvider"])
        tokeniser = tokenizers.Tokenizer.from_file(str(vocabulary))
        tokeniser.padding = None
        tokeniser.truncation = tokenizers.Truncation(max_length=_MOST_TOKENS)
        self._tokeniser = tokeniser.compile()
        pooling = _file(model, "1_Pooling/config.json")
        self._by_first = bool(
            pooling and json.loads(pooling.read_bytes()).get("pooling_mode_cls_token")
        )
        hashed = hashlib.sha256(vocabulary.read_bytes() + bytes([self._by_first]))
        for path in filter(None, [weights, more_weights]):
            with path.open("rb") as file:
                hashlib.file_digest(file, lambda: hashed)
        self.digest = hashed.hexdigest()[:16]

    def tokenise(self, text: str) -> Any:
        """The numbers of a text's tokens."""
        return self._tokeniser.encode(text.encode(errors="replace").decode()).ids

    def embed(self, texts: list[str]) -> Array:
        """A unit vector for each of some texts that have equally many tokens."""
        ids = np.array(list(map(self.tokenise, texts)), np.int64)
        offered = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        inputs = {each.name: offered[each.name] for each in self._session.get_inputs()}
        states = self._session.run(None, inputs)[0]
        if states.ndim == 3:  # A vector for each token.
            states = states[:, 0] if self._by_first else states.mean(axis=1)
        return np.asarray(states / np.linalg.norm(states, axis=1, keepdims=True), np.float32)


def _file(model: str, name: str) -> Path | None:
    """One of a model's files, fetched from the Hub if need be. None if there is none."""
    folder = Path(model).expanduser()
    if folder.is_dir():
        return folder / name if (folder / name).is_file() else None
    hub = require("huggingface_hub", "embed")
    try:
        return Path(hub.hf_hub_download(model, name))
    except (hub.errors.EntryNotFoundError, OSError, ValueError):
        return None
