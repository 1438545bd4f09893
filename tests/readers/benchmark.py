"""Time reading a table beside `pandas.read_csv`: python -m tests.readers.benchmark"""

import csv
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from tests.readers.reading import load

ROWS = 300_000
REPEATS = 5


def tables():
    """Each table's name, its frame, and how it is written."""
    rng = np.random.default_rng(0)
    mixed = pd.DataFrame(
        {
            **{f"number {i}": rng.normal(size=ROWS).round(4) for i in range(5)},
            "count": rng.poisson(30, ROWS),
            **{f"category {i}": rng.choice(["north", "south", "east"], ROWS) for i in range(3)},
            "label": rng.choice(["ham", "spam"], ROWS),
        }
    )
    gaps = mixed.mask(rng.random(mixed.shape) < 0.02).assign(id=range(ROWS))
    yield "6 numbers, 4 categories", mixed, {}
    yield "the same with ids and gaps", gaps, {}
    yield "the same with quoted words", mixed, {"quoting": csv.QUOTE_NONNUMERIC}
    yield "the same with decimal commas", mixed, {"sep": ";", "decimal": ","}


def seconds(read):
    start = time.process_time()
    read()
    return time.process_time() - start


def main():
    print(f"{ROWS:,} rows, best of {REPEATS}, processor seconds")
    print(f"{'':30}{'pandas':>8}{'ours':>8}{'ratio':>8}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        for name, frame, options in tables():
            frame.to_csv(path, index=False, **options)
            plain = partial(pd.read_csv, path, **options)
            full = partial(load, path, "label")
            theirs, ours = np.min([(seconds(plain), seconds(full)) for _ in range(REPEATS)], axis=0)
            print(f"{name:30}{theirs:8.2f}{ours:8.2f}{ours / theirs:8.1f}")


if __name__ == "__main__":
    main()
