"""Texts as vectors, from a sentence model on the Hugging Face Hub or in a folder."""

import hashlib
import json
import re
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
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

_TOKENISER = "tokenizer.json"
_POOLING = "1_Pooling/config.json"
_GRAPHS = ("onnx/model.onnx", "model.onnx")
_POOLED = "sentence_embedding"
"""The output of a graph that does its own pooling."""
_ADVICE = "Check its name and the connection, or use a model such as Xenova/all-MiniLM-L6-v2"

_POOLINGS: dict[str, Callable[[Array], Any]] = {
    "cls": lambda states: states[:, 0],
    "lasttoken": lambda states: states[:, -1],
    "max": lambda states: states.max(axis=1),
    "mean": lambda states: states.mean(axis=1),
    "mean_sqrt_len": lambda states: states.sum(axis=1) / np.sqrt(states.shape[1]),
    "weightedmean": lambda states: np.average(states, 1, np.arange(states.shape[1]) + 1),
}


class Embedder:
    """Turns a list of texts into unit vectors. Give it to `Standardise` as `embed`.

    Args:
        model: A name on the Hub, or a folder. It must hold `tokenizer.json`, and ONNX weights as
            `onnx/model.onnx` or `model.onnx`.

    Attributes:
        revision: The commit on the Hub that it first loaded. A pickled copy loads the same.
        digest: Of the files that it first loaded. A pickled copy refuses any others.
    """

    # A pickle of an earlier release has none of these three, and keeps that release's pooling.
    revision: str | None = None
    digest: str | None = None
    _has_own_pooling = False

    def __init__(self, model: str):
        self.model = model
        self._has_own_pooling = True
        self._table: dict[str, Array] = {}

    def __getstate__(self) -> dict[str, Any]:
        loaded = ("_embed_one", "_sentence_model")
        return {name: value for name, value in vars(self).items() if name not in loaded}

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
        loaded = _SentenceModel(self.model, self.revision, has_own_pooling=self._has_own_pooling)
        if self.digest not in (None, loaded.digest):
            raise InputError(
                f"the embedding model {self.model!r} has changed since this model was fitted."
                " Restore its files, or fit again"
            )
        self.revision = loaded.revision
        self.digest = loaded.digest
        return loaded


def _hash(text: str) -> bytes:
    """The cache holds no text."""
    return hashlib.sha256(text.encode(errors="surrogatepass")).digest()


class _SentenceModel:
    """A model's tokeniser, weights and pooling, loaded. `digest` changes if any of them does."""

    def __init__(self, model: str, revision: str | None, *, has_own_pooling: bool):
        onnxruntime = require("onnxruntime", "embed")
        tokenizers = require("tokenizers", "embed")
        self._model = model
        self.revision = revision
        folder = self._fetch([_TOKENISER, _POOLING, *_GRAPHS])
        graph = next((name for name in _GRAPHS if (folder / name).is_file()), None)
        if graph is None or not (folder / _TOKENISER).is_file():
            raise InputError(f"found no {_GRAPHS[0]} and {_TOKENISER} in {model!r}. {_ADVICE}")
        with self._blaming_the_model():
            weights = [graph.replace("model.onnx", name) for name in _weights(folder / graph)]
            if weights:
                self._fetch(weights)
            onnxruntime.disable_telemetry_events()
            self._session = onnxruntime.InferenceSession(
                folder / graph, providers=["CPUExecutionProvider"]
            )
            tokeniser = tokenizers.Tokenizer.from_file(str(folder / _TOKENISER))
            tokeniser.padding = None
            tokeniser.truncation = tokenizers.Truncation(max_length=_MOST_TOKENS)
            self._tokeniser = tokeniser.compile()
            config = {}
            if (folder / _POOLING).is_file():
                config = json.loads((folder / _POOLING).read_bytes())
            outputs = [output.name for output in self._session.get_outputs()]
            self._output = outputs[0]
            self._modes = ["cls" if config.get("pooling_mode_cls_token") else "mean"]
            if has_own_pooling:
                self._modes = _pooling_modes(config)
                if _POOLED in outputs:
                    self._output = _POOLED
        hashed = hashlib.sha256(repr([self._output, self._modes]).encode())
        for path in filter(Path.is_file, [folder / name for name in (_TOKENISER, graph, *weights)]):
            with path.open("rb") as file:
                hashlib.file_digest(file, lambda: hashed)
        self.digest = hashed.hexdigest()[:16]

    def tokenise(self, text: str) -> Any:
        """The numbers of a text's tokens. There must be one to pool."""
        ids = self._tokeniser.encode(text.encode(errors="replace").decode()).ids
        return ids if len(ids) else [0]

    def embed(self, texts: list[str]) -> Array:
        """A unit vector for each of some texts that have equally many tokens."""
        ids = np.array(list(map(self.tokenise, texts)), np.int64)
        offered = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
            "position_ids": np.zeros_like(ids) + np.arange(ids.shape[1]),
        }
        wanted = {each.name for each in self._session.get_inputs()}
        inputs = {name: offered[name] for name in wanted & offered.keys()}
        with self._blaming_the_model():
            (states,) = self._session.run([self._output], inputs)
        if states.ndim == 3:  # A vector for each token.
            states = np.hstack([_POOLINGS[mode](states) for mode in self._modes])
        return np.asarray(states / np.linalg.norm(states, axis=1, keepdims=True), np.float32)

    def _fetch(self, names: list[str]) -> Path:
        """The model's folder, with those of some files that it has. All are of one revision."""
        folder = Path(self._model).expanduser()
        if folder.is_dir():
            return folder
        hub = require("huggingface_hub", "embed")
        with self._blaming_the_model():
            found = hub.snapshot_download(
                self._model, revision=self.revision, allow_patterns=names, tqdm_class=_late_bar()
            )
        self.revision = Path(found).name
        return Path(found)

    @contextmanager
    def _blaming_the_model(self) -> Iterator[None]:
        """These libraries' errors have no base class but `Exception`."""
        try:
            yield
        except InputError:
            raise
        except Exception as error:
            cause = " ".join(str(error).split())[:200]
            raise InputError(f"cannot embed with {self._model!r}: {cause}. {_ADVICE}") from None


def _late_bar() -> type:
    """A class of progress bars that show nothing for files that are in the cache already."""

    class LateBar(require("tqdm", "embed").tqdm):  # type: ignore[misc]
        def __init__(self, *args: Any, **options: Any):
            super().__init__(*args, **options | {"delay": 2, "leave": False})

        def display(self, *args: Any, **options: Any) -> Any:
            """A new description is displayed whatever the delay."""
            return self.format_dict["elapsed"] > self.delay and super().display(*args, **options)

    return LateBar


def _weights(graph: Path) -> list[str]:
    """The files in which a large ONNX model keeps its weights, such as `model.onnx_data`.

    A tensor names its file in an entry "location", whose value follows a byte with its length.
    """
    content = graph.read_bytes()
    entries = re.finditer(b"\n\x08location\x12([\x01-\x7f])", content)
    return sorted(
        {content[entry.end() : entry.end() + ord(entry[1])].decode() for entry in entries}
    )


def _pooling_modes(config: dict[str, Any]) -> list[str]:
    """Sentence Transformers writes a mode or a list of them. Its older releases wrote flags."""
    flags = [key for key in config if key.startswith("pooling_mode_") and config[key]]
    flagged = [re.sub("^pooling_mode_|_tokens?$", "", flag) for flag in flags]
    modes = config.get("pooling_mode") or flagged or "mean"
    if isinstance(modes, str):
        modes = [modes]
    modes = [mode.removesuffix("_tokens") for mode in modes]
    for mode in modes:
        if mode not in _POOLINGS:
            raise ValueError(f"its pooling {mode!r} is none of {', '.join(_POOLINGS)}")
    return list(modes)
