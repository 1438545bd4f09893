"""Tables that need no file: those that scikit-learn and River ship, and generated messages."""

from dataclasses import replace

import numpy as np
import pandas as pd

from poolstream.agents.errors import InputError
from poolstream.agents.rules.adapters.river import river_table
from poolstream.agents.rules.extras import require
from poolstream.scenarios.readers.dataset import Dataset, make_dataset
from poolstream.scenarios.readers.format import Format
from poolstream.scenarios.readers.sheet import read_sheet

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
        xs, ys = river_table(_river_class(name)())
        return _dataset(name, pd.DataFrame(xs.tolist()).assign(label=ys))
    if name == "messages":
        texts, topics = messages()
        return _dataset(name, pd.DataFrame({"message": texts, "topic": topics}))
    from sklearn import datasets

    bunch = getattr(datasets, f"load_{name.replace('-', '_')}")(as_frame=True)
    if name == "digits":
        frame = (bunch.data / 16).assign(digit=bunch.target)
        return replace(_dataset(name, frame, "classification"), scaled=True)
    if name == "diabetes":
        return _dataset(name, bunch.data.assign(progression=bunch.target), "regression")
    bunch.data["class"] = bunch.target_names[bunch.target]
    return _dataset(name, bunch.data)


def _dataset(name: str, frame: pd.DataFrame, task: str | None = None) -> Dataset:
    """A frame whose last column holds the labels, read as a user's would be."""
    sheet = read_sheet(frame, Format.parse({}), name=name)
    return make_dataset(sheet, frame.columns[-1], task=task)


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
