"""A report as HTML: a self-contained page, or a notebook's output."""

import base64

import jinja2

from poolstream.agents.text import visible
from poolstream.scenarios.report.record import Report

_MOST_ROWS = 9
"""A longer table is folded away, and only its main rows come before the figures."""


def _shown(value: object) -> object:
    """What a macro has made is markup, and its parts have been through here already."""
    return value if hasattr(value, "__html__") else visible(value)


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("poolstream.scenarios.report", ""),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    finalize=_shown,
)


def render(report: Report, command: str) -> str:
    """Make the page, whose policy lets it load and run nothing. `command` reproduces it."""
    images = [(picture, base64.b64encode(picture.file()).decode()) for picture in report.figures()]
    short_table = report.table.shortened(by=len(report.table.rows) - _MOST_ROWS)
    template = _TEMPLATES.get_template("report.html")
    return template.render(vars(report), short_table=short_table, images=images, command=command)


def for_notebook(report: Report) -> str:
    """Show the table and the verdict."""
    return _TEMPLATES.get_template("table.html").render(report=report)
