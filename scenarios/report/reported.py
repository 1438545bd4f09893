"""What a script or a notebook can ask of a study's results and of a plan alike."""

import io
from typing import TYPE_CHECKING

import pandas as pd

from poolstream.scenarios.report import page, text
from poolstream.scenarios.report.record import Report

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Reported:
    """Subclasses write `report`. Printing one shows what the command prints."""

    def report(self) -> Report:
        """Make the report."""
        raise NotImplementedError

    def table(self) -> pd.DataFrame:
        """Return the printed table as a data frame of numbers. Times are in seconds."""
        return self.report().as_frame()

    @property
    def verdict(self) -> list[str]:
        """The recommendation, and the sentences that follow it."""
        return self.report().verdict

    def figures(self) -> "dict[str, Figure]":
        """Draw the report's figures, by name. `savefig` writes one as PDF, SVG or PNG."""
        return {picture.name: picture.figure() for picture in self.report().figures()}

    def __str__(self) -> str:
        buffer = io.StringIO()
        text.Screen(buffer).report(self.report())
        return buffer.getvalue().rstrip()

    def _repr_html_(self) -> str:
        return page.for_notebook(self.report())
