"""Tables that need no file: those that scikit-learn and River ship, and generated messages."""

from dataclasses import replace

import numpy as np
import pandas as pd

from poolstream.agents.elements import Array
from poolstream.agents.errors import InputError
from poolstream.agents.rules.adapters.river import river_table
from poolstream.agents.rules.extras import require
from poolstream.scenarios.readers.dataset import Dataset, make_dataset
from poolstream.scenarios.readers.format import Format
from poolstream.scenarios.readers.sheet import read_sheet
from poolstream.scenarios.schema import Column, Content, Schema, Task

BUILT_IN = ("digits", "wine", "iris", "breast-cancer", "diabetes", "messages")

_TOPICS = {
    "billing": "invoice refund charged card payment receipt price subscription discount tax",
    "delivery": "parcel courier late tracking address shipped arrived warehouse customs lost",
    "account": "password login locked email username reset verify profile signup code",
    "fault": "crash error broken freezes bug screen slow update battery restart",
}
_FILLER = "hello please help my the is was today again thanks why still need order app yesterday"


def is_built_in(name: object) -> bool:
    """Whether `name` is that of a table here, such as "iris" or "river:Phishing"."""
    return isinstance(name, str) and (name in BUILT_IN or name.startswith("river:"))


def built_in(name: str) -> Dataset:
    """The table of this name."""
    if name.startswith("river:"):
        return _river(name)
    if name == "messages":
        texts, topics = messages()
        frame = pd.DataFrame({"message": texts}, dtype=object)
        return _dataset(name, "topic", frame, np.array(topics, object), Content.TEXT)
    from sklearn import datasets

    bunch = getattr(datasets, f"load_{name.replace('-', '_')}")(as_frame=True)
    labels = bunch.target.to_numpy()
    if name == "digits":
        return replace(_dataset(name, "digit", bunch.data / 16, labels), scaled=True)
    if name == "diabetes":
        return _dataset(name, "progression", bunch.data, labels)
    return _dataset(name, "class", bunch.data, bunch.target_names[labels].astype(object))


def _dataset(
    name: str, target: str, values: pd.DataFrame, labels: Array, content: Content = Content.NUMBERS
) -> Dataset:
    """A table whose columns all hold the same. Labels that are floats are quantities."""
    columns = dict.fromkeys(values, Column(content))
    if labels.dtype.kind == "f":
        schema = Schema(columns, task=Task.REGRESSION)
    else:
        schema = Schema(columns, task=Task.CLASSIFICATION, classes=pd.unique(labels).tolist())
    return Dataset(name, target, values, labels, schema)


def messages(count: int = 2000, seed: int = 0) -> tuple[list[str], list[str]]:
    """Made-up support messages, each a bag of filler and topic words, and their topics."""
    rng = np.random.default_rng(seed)
    topics = rng.choice(list(_TOPICS), count, p=[0.5, 0.25, 0.15, 0.1]).tolist()
    anything = " ".join(_TOPICS.values()).split()
    texts = []
    for topic in topics:
        words = [*rng.choice(_TOPICS[topic].split(), 3), *rng.choice(_FILLER.split(), 4)]
        texts.append(" ".join(rng.permutation([*words, rng.choice(anything)])))
    return texts, topics


def is_download(name: object) -> bool:
    """Whether a name is that of a table which River fetches from the internet."""
    if not is_built_in(name) or name in BUILT_IN:
        return False
    remote = require("river.datasets", "river").base.RemoteDataset
    return issubclass(_river_class(str(name)), remote)


def _river_class(name: str) -> type:
    kind = getattr(require("river.datasets", "river"), name.removeprefix("river:"), None)
    if not isinstance(kind, type):
        raise InputError(f"River has no dataset {name.removeprefix('river:')!r}")
    return kind


def _river(name: str) -> Dataset:
    xs, ys = river_table(_river_class(name)())
    frame = pd.DataFrame(xs.tolist()).assign(label=ys)
    return make_dataset(read_sheet(frame, Format.parse({}), name=name), "label")
