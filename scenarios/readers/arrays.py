"""Features that come as one matrix: .npy, .npz, libsvm, or arrays in memory."""

import io
import math
import re
import zipfile
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib import format as npy
from scipy import sparse

from poolstream.agents.errors import InputError
from poolstream.scenarios.readers.files import File, Kind, parsing, require_small_archive
from poolstream.scenarios.readers.grid import require_cells
from poolstream.scenarios.values import first_few

Matrix = Any
"""A 2-D array of floats, or a `scipy.sparse.csr_array`."""

ARRAY_KINDS = (Kind.NPY, Kind.NPZ, Kind.LIBSVM)
_MAX_SPARSE_COLUMNS = 2**24


def read_arrays(file: File) -> tuple[Any, Any]:
    """The features in an array file, and its labels if it has any."""
    with parsing(file.name, file.kind):
        if file.kind is Kind.NPY:
            return _npy(file.name, io.BytesIO(file.data)), None
        if file.kind is Kind.NPZ:
            xs, ys = _npz(file)
        else:
            xs, ys = _libsvm(file)
    if sparse.issparse(xs) and xs.shape[-1] > _MAX_SPARSE_COLUMNS:
        raise InputError(f"{file.name} has more than the limit of {_MAX_SPARSE_COLUMNS:,} features")
    return xs, ys


def as_matrix(name: str, xs: Any) -> Matrix:
    """`xs` with a row of floats for each element. NaN is a gap, and infinity is refused."""
    with parsing(name, "an array of numbers"):
        if np.iscomplexobj(xs):
            raise InputError(f"{name} holds complex numbers")
        if sparse.issparse(xs):
            matrix = sparse.csr_array(xs, dtype=float)
            entries = matrix.data
        else:
            matrix = entries = np.asarray(xs, float)
    if not matrix.ndim or 0 in matrix.shape:
        raise InputError(f"{name} has the shape {matrix.shape}, and no features")
    matrix = matrix.reshape(matrix.shape[0], -1)
    if np.isinf(entries).any():
        row = (abs(matrix) == np.inf).nonzero()[0][0] + 1
        raise InputError(f"{name}, row {row} holds an infinite number")
    return matrix


def as_labels(name: str, ys: Any) -> pd.Series:
    """`ys` as a column."""
    if isinstance(ys, pd.DataFrame) and ys.shape[1] == 1:
        ys = ys.iloc[:, 0]
    if isinstance(ys, pd.Series | pd.Categorical | pd.Index):
        return pd.Series(ys).reset_index(drop=True)
    labels = np.array(ys, object) if isinstance(ys, list | tuple) else np.asarray(ys)
    if labels.ndim == 0:
        raise InputError(f"{name} needs a label for each row, not {ys!r:.60}")
    if labels.dtype.kind == "S":
        labels = np.char.decode(labels, "utf-8", "replace")
    if labels.dtype.kind == "f":
        labels = labels.astype(float)
    if labels.size != len(labels):
        raise InputError(
            f"the labels of {name} have the shape {labels.shape}. That is multi-label or"
            " multi-output data, and each row needs one label. Of one-hot rows, give argmax(axis=1)"
        )
    return pd.Series(labels.ravel())


def _npy(name: str, source: Any) -> Any:
    """The header is read first, since a small file can claim any shape."""
    if npy.read_magic(source) == (1, 0):
        shape, _, dtype = npy.read_array_header_1_0(source)
    else:
        shape, _, dtype = npy.read_array_header_2_0(source)
    if dtype.hasobject:
        raise InputError(
            f"{name} holds Python objects as a pickle, which could run code and is not read. Save"
            " the array with .astype(float) or .astype(str)"
        )
    require_cells(name, math.prod(shape))
    source.seek(0)
    return npy.read_array(source, allow_pickle=False)


def _npz(file: File) -> tuple[Any, Any]:
    require_small_archive(file)
    archive = zipfile.ZipFile(io.BytesIO(file.data))
    members = {member.removesuffix(".npy").lower(): member for member in archive.namelist()}
    if {"format", "shape", "data"} <= members.keys():  # As scipy.sparse.save_npz writes it.
        matrix = sparse.load_npz(io.BytesIO(file.data))
        require_cells(file.name, max(matrix.shape[0], matrix.nnz))
        if hasattr(matrix, "check_format"):
            matrix.check_format(full_check=True)
        return matrix, None

    def first_of(*keys: str) -> Any:
        for key in keys:
            if key in members:
                return _npy(file.name, archive.open(members[key]))
        return None

    if len(members) == 1:
        return first_of(*members), None
    xs = first_of("x", "features", "embeddings", "data")
    if xs is None:
        known = first_few(list(members), 10)
        raise InputError(f"{file.name} needs arrays named X and y, and has {known}")
    return xs, first_of("y", "labels", "label", "target")


def _libsvm(file: File) -> Any:
    from sklearn.datasets import load_svmlight_file

    require_cells(file.name, file.data.count(b":") + file.data.count(b"\n"))
    if re.search(rb"(?m)^[-+\d.]+,[-+\d]", file.data):
        raise InputError(f"{file.name} is multi-label, and each row needs one label")
    return load_svmlight_file(io.BytesIO(file.data.removeprefix(b"\xef\xbb\xbf")))
