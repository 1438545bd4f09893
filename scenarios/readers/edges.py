"""Graphs. Whatever the format, it becomes a list of edges, perhaps with probabilities."""

import io
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import mode
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from poolstream.agents.errors import InputError
from poolstream.scenarios.readers.columns import ColumnReader
from poolstream.scenarios.readers.files import File, Kind, opened, parsing
from poolstream.scenarios.readers.format import Format
from poolstream.scenarios.readers.grid import count_filled
from poolstream.scenarios.readers.sheet import (
    GRID_KINDS,
    Sheet,
    from_grid,
    from_typed,
    read_grid,
    read_sheet,
)
from poolstream.scenarios.readers.spelling import looks_like_number
from poolstream.scenarios.readers.typed import TypedTable

_MAX_EDGES = 1_000_000
_MAX_NODES = 200_000
_MOST_COMMENTS = 10_000
_ID = r"[ _]?(node)?[ _]?(id)?"
_SOURCE = re.compile(rf"(?i)(source|src|from|sender){_ID}|(node|user|id|vertex)[ _]?[1a]|u")
_TARGET = re.compile(
    rf"(?i)(target|dst|dest|destination|to|receiver){_ID}|(node|user|id|vertex)[ _]?[2b]|v"
)
_PROBABILITY = re.compile(r"(?i)p|prob|probability|chance|weight")


@dataclass(frozen=True)
class _EdgeList:
    """Edges, with the nodes and the direction if the format states them."""

    sheet: Sheet
    nodes: Sequence[str] = ()
    directed: bool | None = None


def read_graph(
    data: Any, format: Format, directed: bool | None, columns: Sequence[str] | None = None
) -> nx.Graph:
    """The graph in `data`, a path or a data frame. Edges carry `probability` if the file has one.

    Unless `directed` or the format says, a list is directed if it holds some pair of nodes in both
    orders. `columns` names the two ends, and perhaps the probability. The graph's attributes are
    the `columns` that were read, and `remarks` for the user.
    """
    edges = _read_edges(data, format, directed)
    sheet = edges.sheet
    # A format that lists its nodes may give each undirected edge both ways.
    _require_size(sheet.name, edges=len(sheet.frame) // (2 if edges.nodes else 1))
    used = _columns(sheet) if columns is None else list(map(sheet.find, columns))
    if len(used) not in (2, 3):
        raise InputError("columns: name the two ends, and perhaps the probability")
    pairs = list(zip(_nodes(sheet, used[0]), _nodes(sheet, used[1]), strict=True))
    if directed is None:
        directed = edges.directed
    if directed is None:
        listed = set(pairs)
        directed = any(a != b and (b, a) in listed for a, b in pairs)
    kind = nx.DiGraph if directed else nx.Graph
    graph = kind(columns=used, remarks=list(sheet.remarks))
    graph.add_nodes_from(edges.nodes)
    if len(used) == 2:
        graph.add_edges_from(pairs)
        return graph
    for pair, (line, probability) in zip(
        pairs, _probabilities(sheet, used[2]).items(), strict=True
    ):
        if graph.has_edge(*pair) and graph.edges[pair]["probability"] != probability:
            raise InputError(
                f"{sheet.name}, {sheet.unit} {line}: this edge had another probability"
            )
        graph.add_edge(*pair, probability=probability)
    return graph


def _columns(sheet: Sheet) -> list[str]:
    """The two ends, and the probability if there is one."""
    # networkx ends each line with {} when an edge has no data.
    names = [name for name, cells in sheet.frame.items() if not (cells.astype(str) == "{}").all()]
    sources = list(filter(_SOURCE.fullmatch, names))
    targets = list(filter(_TARGET.fullmatch, names))
    probabilities = list(filter(_PROBABILITY.fullmatch, names))
    if len(sources) == len(targets) == 1:
        return sources + targets + probabilities[:1]
    others = [name for name in names if name not in probabilities]
    if len(others) == 2:
        return others + probabilities[:1]
    if names == ["column 1", "column 2", "column 3"]:
        return names
    raise InputError(
        f"{sheet.name} has the columns {', '.join(names[:30])}. Name the two ends, and perhaps the"
        " probability, with --columns"
    )


def _nodes(sheet: Sheet, column: str) -> list[str]:
    cells = sheet.frame[column]
    sheet.refuse(column, cells.isna() | (cells.astype(str) == ""), "names no node")
    return list(cells.astype(str).str.replace(r"^(\d+)\.0+$", r"\1", regex=True))


def _probabilities(sheet: Sheet, column: str) -> pd.Series:
    remedy = ". To leave this column out, name the two ends with --columns"
    values = ColumnReader(sheet).numbers(column, remedy)
    sheet.refuse(column, ~values.between(0, 1), f"is not a probability from 0 to 1{remedy}")
    return values


def _require_size(name: str, edges: int, nodes: int = 0) -> None:
    if edges > _MAX_EDGES:
        raise InputError(f"{name} has more than the limit of {_MAX_EDGES:,} edges")
    if nodes > _MAX_NODES:
        raise InputError(f"{name} has more than the limit of {_MAX_NODES:,} nodes")


def _read_edges(data: Any, format: Format, directed: bool | None) -> _EdgeList:
    file = opened(data)
    if isinstance(file, File):
        if file.kind in GRID_KINDS:
            return _EdgeList(_written_edges(file, format))
        with parsing(file.name, file.kind):
            if file.kind is Kind.MATRIX_MARKET:
                return _matrix_market(file, format)
            if file.kind is Kind.GRAPHML:
                return _graphml(file, format, directed)
    return _EdgeList(read_sheet(file, format))


def _matrix_market(file: File, format: Format) -> _EdgeList:
    """Nodes are numbered from 1, as in the file. A symmetric matrix is an undirected graph."""
    from scipy import io as matrices
    from scipy import sparse

    rows, columns, entries, *_ = matrices.mminfo(io.BytesIO(file.data))
    _require_size(file.name, entries, rows)
    if rows != columns:
        raise InputError(f"{file.name} is {rows:,} by {columns:,}; a graph's matrix is square")
    matrix = sparse.csr_array(matrices.mmread(io.BytesIO(file.data)))
    sources, targets, weights = sparse.find(matrix)
    edges = {"source": sources + 1, "target": targets + 1, "weight": weights}
    nodes = [str(number) for number in range(1, rows + 1)]
    return _EdgeList(_edge_sheet(file, edges, format), nodes, bool((matrix != matrix.T).nnz))


def _graphml(file: File, format: Format, directed: bool | None) -> _EdgeList:
    _require_size(file.name, file.data.count(b"<edge "), file.data.count(b"<node "))
    graph = nx.read_graphml(io.BytesIO(file.data))
    defaults = graph.graph.get("edge_default", {})
    listed = (graph.to_directed() if directed else graph).edges(data=True)
    edges = [{**defaults, **more, "source": a, "target": b} for a, b, more in listed]
    return _EdgeList(_edge_sheet(file, edges, format), list(graph), graph.is_directed())


def _edge_sheet(file: File, edges: Any, format: Format) -> Sheet:
    frame = pd.DataFrame(edges)
    if "weight" in frame and (frame["weight"] == 1).all():  # Ones only say that edges are there.
        del frame["weight"]
    return replace(from_typed(file.name, TypedTable(frame), format), unit="edge")


def _written_edges(file: File, format: Format) -> Sheet:
    """The edges in a text table or a workbook, without the titles and comments around them."""
    grid = read_grid(file, format)
    _require_size(file.name, len(grid.numbers) - _MOST_COMMENTS)
    rows = _without_comments(grid.rows())
    # Titles above and remarks below have one cell. Between edges, such a line is a fault.
    numbers = [number for number in rows if count_filled(rows[number]) > 1]
    if not numbers:
        raise InputError(f"{file.name} needs two nodes on each line; try --separator")
    first = next((number for number in numbers[:20] if _names_ends(rows[number])), numbers[0])
    if format.header is None:
        below = [rows[number] for number in numbers if number > first]
        format = replace(
            format, header=_is_header(f"{file.name}, line {first}", rows[first], below)
        )
    grid = grid.only(grid.numbers >= first)
    kept = np.isin(grid.numbers, list(rows)) & (grid.numbers <= numbers[-1])
    return from_grid(file.name, grid.only(kept), format, skipped=grid.numbers[~kept].tolist())


def _without_comments(rows: dict[int, list[str]]) -> dict[int, list[str]]:
    """A hashtag can be a node. It is taken for one if its line is shaped like the edges."""
    plain = [cells for cells in rows.values() if not cells[0].startswith(("#", "%"))]
    nodes = {cell for cells in plain for cell in cells[:2]}
    size = mode(map(count_filled, plain or rows.values()))

    def is_comment(cells: list[str]) -> bool:
        if not cells[0].startswith(("#", "%")):
            return False
        word = cells[0][1:]
        is_tag = word[:1].isalpha() and word not in nodes and not _names_ends([word, *cells[1:]])
        return not is_tag or count_filled(cells) != size

    return {number: cells for number, cells in rows.items() if not is_comment(cells)}


def _names_ends(cells: list[str]) -> bool:
    return any(map(_SOURCE.fullmatch, cells)) and any(map(_TARGET.fullmatch, cells))


def _is_header(place: str, first: list[str], rest: list[list[str]]) -> bool:
    """Whether the first row names the ends, or has a word above a column of numbers."""
    if _names_ends(first):
        return True
    for index, cell in enumerate(first[:3]):
        below = [cells[index] for cells in rest[:50] if index < len(cells)]
        if below and not looks_like_number(cell) and all(map(looks_like_number, below)):
            return True
    nodes = {cell for cells in rest for cell in cells[:2]}
    if nodes.isdisjoint(first[:2]) and not looks_like_number(first[0]) and len(rest) > len(nodes):
        raise InputError(
            f"{place}: {first[:2]} could be a header or an edge. Give --header or --no-header"
        )
    return False
