"""Edge lists: two nodes a line, and perhaps a probability."""

import re
from dataclasses import replace
from typing import Any

import networkx as nx

from poolstream.agents.errors import InputError
from poolstream.scenarios.files.columns import Columns
from poolstream.scenarios.files.grid import Line, read_grid
from poolstream.scenarios.files.sheet import Sheet, from_lines, read_sheet
from poolstream.scenarios.files.spelling import looks_like_number
from poolstream.scenarios.settings import Format

MAX_EDGES = 1_000_000
_END = re.compile(
    r"(?i)(source|src|from|target|dst|dest|destination|to|node|user|id|vertex|follower|followee)"
    r"[ _]?(node)?[ _]?(id)?[ _]?[12ab]?"
)
_CHANCE = re.compile(r"(?i)p|prob|probability|weight|column 3")


def read_graph(data: Any, format: Format, directed: bool | None) -> nx.Graph:
    """Edges carry `probability` if the list has one.

    Unless told, the list is directed if it holds some pair of nodes in both orders.
    """
    sheet = _sheet(data, format)
    frame = sheet.frame
    if frame.shape[1] < 2:
        raise InputError(f"{sheet.name} needs two nodes on each line; try --separator")
    if len(frame) > MAX_EDGES:
        raise InputError(f"{sheet.name} has more than the limit of {MAX_EDGES:,} edges")
    named = [name for name in frame.columns if _END.fullmatch(name)]
    ends = sorted(named[-2:], key=_is_head) if len(named) >= 2 else list(frame.columns[:2])
    for name in ends:
        for line in frame.index[frame[name].isna() | (frame[name] == "")][:1]:
            raise InputError(f"{sheet.cell(name, line)} names no node")
    pairs = list(
        zip(
            *(
                frame[name].astype(str).str.replace(r"^(\d+)\.0+$", r"\1", regex=True)
                for name in ends
            ),
            strict=True,
        )
    )
    if directed is None:
        listed = set(pairs)
        directed = any(a != b and (b, a) in listed for a, b in pairs)
    graph = nx.DiGraph() if directed else nx.Graph()
    chances = _chances(sheet, [name for name in frame.columns if name not in ends])
    for line, (a, b), chance in zip(frame.index, pairs, chances, strict=True):
        if graph.get_edge_data(a, b, chance) != chance:
            raise InputError(
                f"{sheet.name}, {sheet.unit} {line}: this edge had another probability"
            )
        graph.add_edge(a, b, **chance)
    return graph


def _is_head(name: str) -> bool:
    return name.lower().startswith(("target", "dst", "dest", "to"))


def _sheet(data: Any, format: Format) -> Sheet:
    if not isinstance(data, str) or data.lower().endswith((".parquet", ".pq")):
        return read_sheet(data, format)
    lines = [line for line in read_grid(data, format) if not line.cells[0].startswith(("#", "%"))]
    edges = [line for line in lines if line.filled > 1]
    if not edges:
        raise InputError(f"{data} needs two nodes on each line; try --separator")
    start = next((i for i, line in enumerate(edges[:20]) if _is_header(line)), 0)
    header = format.header if format.header is not None else _has_header(data, edges[start:])
    # Titles above and remarks below have one cell. Between edges, such a line is a fault.
    body = [line for line in lines if edges[start].number <= line.number <= edges[-1].number]
    return from_lines(data, body, replace(format, header=header))


def _is_header(line: Line) -> bool:
    return sum(bool(_END.fullmatch(cell)) for cell in line.cells) >= 2


def _has_header(name: str, lines: list[Line]) -> bool:
    first, *rest = lines
    if _is_header(first):
        return True
    for i, cell in enumerate(first.cells[:3]):
        below = [line.cells[i] for line in rest[:50] if i < len(line.cells)]
        if below and cell and not looks_like_number(cell) and all(map(looks_like_number, below)):
            return True
    nodes = {cell for line in rest for cell in line.cells[:2]}
    if (
        len(rest) > len(nodes)
        and nodes.isdisjoint(first.cells[:2])
        and not looks_like_number(first.cells[0])
    ):
        raise InputError(
            f"{name}, line {first.number}: {first.cells[:2]} could be a header or an edge."
            " Give --header or --no-header"
        )
    return False


def _chances(sheet: Sheet, others: list[str]) -> list[dict[str, float]]:
    name = next((name for name in others if _CHANCE.fullmatch(name)), None)
    if name is None:
        return [{}] * len(sheet.frame)
    values = Columns(sheet).numbers(name)
    for line in values.index[~values.between(0, 1)][:1]:
        raise InputError(
            f"{sheet.cell(name, line)} is not a probability from 0 to 1."
            " Scale the column, or remove it and give --probability"
        )
    return [{"probability": value} for value in values]
