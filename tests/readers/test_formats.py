"""Compressed tables, ARFF, libsvm and arrays, and the formats that are refused by name."""

import bz2
import gzip
import lzma
import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

from poolstream.agents import InputError
from tests.readers.reading import load

RNG = np.random.default_rng(0)
X = RNG.normal(size=(24, 3)).round(2)
Y = np.array([-1, 1] * 12)
FRAME = pd.DataFrame(X, columns=[*"abc"]).assign(kind=Y)
CSV = FRAME.to_csv(index=False).encode()


def assert_is_the_matrix(data, matrix=X):
    (vector,) = data.vectors.values()
    assert np.array_equal(vector.toarray() if sparse.issparse(vector) else vector, matrix)
    assert (data.values.shape, data.labels.tolist()) == ((24, 0), Y.tolist())


@pytest.mark.parametrize(("suffix", "packer"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_tables(suffix, packer, saved):
    packed = packer.compress(CSV)
    assert np.array_equal(load(saved(packed, f"small.csv.{suffix}")).values, X)
    with pytest.raises(InputError, match="not readable as an archive"):
        load(saved(packed[:-20], f"cut.csv.{suffix}"))


def test_a_zip_file_needs_a_single_table(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "t.zip", "w") as archive:
        archive.writestr("data/t.jsonl", FRAME.to_json(orient="records", lines=True))
        archive.writestr("__MACOSX/data/._t.jsonl", "")
    assert np.array_equal(load(path).values, X)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("more.csv", CSV)
    with pytest.raises(InputError, match="holds 2 files"):
        load(path)


def test_arff_keeps_its_declared_types(saved):
    header = (
        "% Made up\n@relation demo\n@attribute a numeric\n@attribute size {10,200}\n"
        "@attribute class {up,Köln}\n@attribute note string\n"
        "@attribute on date 'yyyy-MM-dd'\n@data\n"
    )
    rows = [f"{i}.5,200,{('up', 'Köln')[i % 2]},'so, very nice {i}',2024-01-01" for i in range(23)]
    data = load(saved(header + "\n".join([*rows, "?,10,up,?,?"]), "small.arff"), None)
    assert (len(data.labels), data.target, set(data.labels)) == (24, "class", {"up", "Köln"})
    assert (data.values.iloc[0].tolist(), data.texts) == ([0.5, "200", "so, very nice 0"], ["note"])
    with pytest.raises(InputError, match=r"not readable as an ARFF file.*line 9"):
        load(saved(header + "1,2\n", "small.arff"), None)


@pytest.mark.parametrize("name", ["dense.svm", "sparse.svm", "a9a.txt"])
def test_libsvm(name, tmp_path):
    matrix = X.copy()
    if name != "dense.svm":
        matrix[::4, 1] = 0
    dump_svmlight_file(matrix, Y, str(tmp_path / name), zero_based=False)
    data = load(tmp_path / name, None)
    assert_is_the_matrix(data, matrix)
    assert isinstance(data.vectors["X"], sparse.csr_array)


def test_arrays_in_files(tmp_path, saved):
    np.save(xs := tmp_path / "x.npy", X)
    np.save(ys := tmp_path / "y.npy", Y)
    np.savez_compressed(both := tmp_path / "both.npz", X=X, y=Y)
    sparse.save_npz(thin := tmp_path / "thin.npz", sparse.csr_matrix(X))
    assert_is_the_matrix(load(both, None))
    assert_is_the_matrix(load(xs, None, labels=ys))
    assert_is_the_matrix(load(thin, None, labels=ys))
    assert_is_the_matrix(load(xs, labels=saved(CSV)))
    assert_is_the_matrix(load(xs, None, labels=saved("\n".join(map(str, Y)), "y.txt")))
    beside = load(xs, labels=saved(CSV), features=["X", "a"])
    assert (beside.name, list(beside.vectors), list(beside.values)) == ("x.npy", ["X"], ["a"])
    with pytest.raises(InputError, match="--labels"):
        load(xs, None)
    with pytest.raises(InputError, match=r"24 rows of features, and .*table.csv has 23 labels"):
        load(xs, labels=saved(FRAME[1:].to_csv()))


@pytest.mark.parametrize(
    "pair",
    [
        (X, Y),
        (X.tolist(), Y.tolist()),
        (X.reshape(24, 1, 3), Y[:, None]),
        (sparse.coo_matrix(X), pd.Series(Y, index=range(50, 26, -1))),
    ],
)
def test_arrays_in_memory(pair):
    assert_is_the_matrix(load(pair, None))


def test_a_pair_may_hold_a_frame_or_texts_and_rows_with_no_label():
    data = load((FRAME[[*"abc"]][::-1], FRAME["kind"]), None)
    assert (data.target, data.values.to_numpy().tolist()) == ("kind", X[::-1].tolist())
    assert load((["good", "very bad"] * 12, Y), None).texts == ["text"]
    data = load((sparse.csr_array(X), [None, *Y[1:]]), None)
    assert (data.unlabelled, data.vectors["X"].toarray().tolist()) == (1, X[1:].tolist())


@pytest.mark.parametrize(
    ("pair", "message"),
    [
        ((X, Y[1:]), "24 rows of features"),
        ((X, X > 0), "multi-label"),
        ((X, np.eye(2)[Y.clip(0)]), "one-hot rows, give argmax"),
        ((X + np.inf, Y), "row 1 holds an infinite"),
        (([[1], [1, 2]] * 12, Y), "array of numbers"),
        ((X, None), "a label for each row"),
        ((X, Y, Y), "a pair"),
    ],
)
def test_bad_pairs(pair, message):
    with pytest.raises(InputError, match=message):
        load(pair, None)


def test_no_pickle_is_loaded(tmp_path, monkeypatch):
    np.savez(path := tmp_path / "t.npz", X=X, y=Y.astype(object))
    monkeypatch.delattr(pickle, "load")
    with pytest.raises(InputError, match="as a pickle"):
        load(path, None)


@pytest.mark.parametrize(
    ("name", "content", "named"),
    [
        ("t.pkl", pickle.dumps(1), "a pickle"),
        ("t.pkl.gz", gzip.compress(pickle.dumps(1, 0)), "a pickle"),
        ("t.csv", pickle.dumps(1), "a pickle"),
        ("t.xls", b"\xd0\xcf\x11\xe0", ".xls workbook"),
        ("t.ods", b"PK\3\4", "OpenDocument"),
        ("t.h5", b"\x89HDF\r\n", "HDF5"),
        ("t.feather", b"ARROW1\0\0", "Feather"),
        ("t.db", b"SQLite format 3\0", "SQLite"),
        ("t.png", b"\x89PNG\r\n", "an image"),
        ("t.svm", b"1,2 1:0.5\n", "multi-label"),
        ("t.parquet", b"a,b\n", "not readable as a Parquet file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_format_that_is_not_read_is_named(name, content, named, saved):
    with pytest.raises(InputError, match=named):
        load(saved(content, name))
